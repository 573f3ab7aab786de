"""matplotlib plots of a system of differential equations."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy

from symeq.columns import as_floats
from symeq.errors import InputError, SimulationError, warn
from symeq.options import listing, name_of
from symeq.results.plots import GUIDE, axes, scatter
from symeq.results.text import plot_label
from symeq.tables import Table
from symeq.trajectories import read_times

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from symeq.results.system import ODESystem

_CURVE_POINTS, _FIELD_POINTS = 1000, 60
# A phase portrait reaches this share of the data's extent beyond them.
_MARGIN = 0.15


def _places(system: "ODESystem", states: Sequence[Any]) -> list[int]:
    names = [state.name for state in system.states]
    wanted = [name_of(state) for state in ([states] if isinstance(states, str | sympy.Symbol) else states)]
    if not wanted or not set(wanted) <= set(names):
        raise InputError(f"`states` has {listing(wanted) or 'nothing'}, but the states are {listing(names)}.")
    return [names.index(name) for name in wanted]


def plot_simulation(
    ax: "Axes | None", system: "ODESystem", t: Any, X: Any, x0: Any, inputs: Any, states: Sequence[Any] | None
) -> "Axes":
    table, orders = Table.read(X), system.settings["order"]
    if not table.named:
        table = Table.read(X, [system.states[first] for first in np.cumsum([0, *orders[:-1]])])
    times = read_times(table.beside(t, "t")[1], "t", system.time_origin)
    data = {s.name: as_floats(table.numbers(s.name), s.name) for s in system._variables if s.name in table.columns}
    inputs = {s.name: data[s.name] for s in system.inputs if s.name in data} | dict(inputs or {})
    if x0 is None:
        first = np.array([data.get(state.name, [np.nan])[0] for state in system.states])
        # Runs often share their times, so the fitted run is also known by where it starts.
        reach = 6 * np.array([system.noise.get(state, np.inf) for state in system.states]) + 1e-6 * system._sizes
        runs = (path[0] for own, path in zip(system.times, system.denoised, strict=True) if np.array_equal(own, times))
        x0 = next((start for start in runs if not (np.abs(start - first) > reach).any()), first)
    fine = times if inputs or len(times) >= _CURVE_POINTS else np.linspace(times[0], times[-1], _CURVE_POINTS)
    try:
        path = system.simulate(x0, fine, inputs)
    except SimulationError as error:
        path = error.path
        warn(f"The simulation is drawn only in part. {error}")
    places = _places(system, [state for state in system.states if state.name in data] if states is None else states)
    ax = axes(ax)
    for place in places:
        state = system.states[place]
        (line,) = ax.plot(fine[: len(path)], path[:, place], linewidth=1.2, label=plot_label(state))
        if state.name in data:
            scatter(ax, times, data[state.name], color=line.get_color(), alpha=0.4)
    ax.set(xlabel=plot_label(system.time), ylabel=plot_label(system.states[places[0]]) if len(places) == 1 else None)
    if len(places) > 1:
        ax.legend()
    return ax


def plot_phase(
    ax: "Axes | None", system: "ODESystem", states: Sequence[Any] | None, inputs: Mapping[Any, float] | None
) -> "Axes":
    places = _places(system, system.states[:2] if states is None else states)
    if len(places) not in ((1,) if len(system.states) == 1 else (2, 3)):
        raise InputError(f"A phase portrait shows two or three states, not {len(places)}.")
    ax = axes(ax, projection="3d" if len(places) == 3 else None)
    if (ax.name == "3d") != (len(places) == 3):
        raise InputError('Three states need axes with projection="3d", and two need plain axes.')
    data = np.vstack(system.denoised)
    margin = _MARGIN * np.where(np.ptp(data, axis=0) > 0, np.ptp(data, axis=0), system._sizes)
    low, high = data.min(axis=0) - margin, data.max(axis=0) + margin
    used = sympy.Tuple(*system.rhs).free_symbols
    is_autonomous = system.time not in used and (inputs is not None or not used & set(system.inputs))
    grids = np.linspace(low, high, _FIELD_POINTS).T
    labels = [plot_label(system.states[place]) for place in places]
    if len(places) == 1:
        ax.plot(grids[0], system.lambdify(inputs)(system.times[0][0], grids)[0])
        ax.axhline(0, **GUIDE)
        labels.append(f"{labels[0]}′")
    else:
        if len(system.states) == 2 and is_autonomous:
            mesh = np.array(np.meshgrid(*grids[places]))
            field = system.lambdify(inputs)(0.0, mesh[np.argsort(places)])[places]
            ax.streamplot(mesh[0], mesh[1], field[0], field[1], color="0.75", linewidth=0.7, arrowsize=0.8, zorder=1)
            ax.set(xlim=grids[places[0], [0, -1]], ylim=grids[places[1], [0, -1]])
        for path in system.denoised:
            ax.plot(*path.T[places], color="C0", linewidth=1)
    for fixed in system.fixed_points(inputs) if is_autonomous else ():
        point = np.array(list(fixed.point.values()))
        if ((low <= point) & (point <= high)).all():
            fill = {"stable": "full", "unstable": "none"}.get(fixed.stability, "left")
            label = None if fixed.stability in ax.get_legend_handles_labels()[1] else fixed.stability
            ax.plot(*[*point[places], 0.0][: len(labels)], "o", color="C3", fillstyle=fill, label=label)
    ax.set(**dict(zip(("xlabel", "ylabel", "zlabel"), labels, strict=False)))
    if ax.get_legend_handles_labels()[1]:
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False, handletextpad=0)
    return ax
