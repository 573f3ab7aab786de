"""matplotlib plots of a regression. Each takes axes, or makes them, and returns them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy
import sympy

from symeq.arrays import Floats
from symeq.errors import InputError, SymeqError
from symeq.results.predictions import freedom, mean_error
from symeq.results.text import plot_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from symeq.results.equation import Equation

_DATA: dict[str, Any] = {"linestyle": "", "marker": "o", "markersize": 3, "markeredgewidth": 0, "alpha": 0.6}
_BAND: dict[str, Any] = {"alpha": 0.25, "linewidth": 0}
GUIDE: dict[str, Any] = {"color": "0.3", "linewidth": 1}
_MOST_TERMS_SHOWN, _CURVE_POINTS = 20, 400
# More points than this make a vector file slow to open.
_MOST_VECTOR_POINTS = 5000
# Evidence further than this below the best is drawn on a log scale.
_LINEAR_NATS = 10


def axes(ax: "Axes | None", **options: Any) -> "Axes":
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError:
        raise SymeqError('Plots need matplotlib. Install it with: pip install "symeq[plot]"') from None
    return pyplot.figure(layout="constrained").add_subplot(**options)


def scatter(ax: "Axes", *coordinates: Floats, **options: Any) -> None:
    ax.plot(*coordinates, **_DATA | options, rasterized=len(coordinates[0]) > _MOST_VECTOR_POINTS)


def plot_fit(ax: "Axes | None", equation: "Equation", values: Floats, measured: Floats) -> "Axes":
    ax, response = axes(ax), plot_label(equation.response)
    used = [place for place, symbol in enumerate(equation.symbols) if symbol in equation._needed]
    if len(used) != 1:
        predicted = equation._evaluate(values)
        scatter(ax, predicted, measured)
        ax.axline((float(np.nanmin(predicted)),) * 2, slope=1, **GUIDE)
        ax.set(xlabel=f"predicted {response}", ylabel=f"measured {response}")
        return ax
    given, grid = values[used[0]], np.zeros((len(values), _CURVE_POINTS))
    # Half the points follow the data, for when they crowd at one end.
    shares = np.linspace(0, 1, _CURVE_POINTS // 2)
    grid[:] = np.sort(
        [*np.nanquantile(given, shares), *np.nanmin(given) + shares * (np.nanmax(given) - np.nanmin(given))]
    )
    curve, reach = (
        equation._evaluate(grid),
        mean_error(equation, grid) * scipy.special.stdtrit(freedom(equation), 0.975),
    )
    scatter(ax, given, measured, label="data", color="0.3")
    (line,) = ax.plot(grid[0], curve, label="equation")
    ax.fill_between(grid[0], curve - reach, curve + reach, **_BAND, color=line.get_color(), label="95% confidence band")
    ax.set(xlabel=plot_label(equation.symbols[used[0]]), ylabel=response)
    ax.legend(frameon=False)
    return ax


def plot_residuals(ax: "Axes | None", equation: "Equation", values: Floats, measured: Floats) -> "Axes":
    ax, predicted = axes(ax), equation._evaluate(values)
    scatter(ax, predicted, measured - predicted)
    ax.axhline(0, **GUIDE)
    ax.set(xlabel=f"predicted {plot_label(equation.response)}", ylabel="measured − predicted")
    return ax


def plot_evidence(ax: "Axes | None", by_size: Mapping[int, float], chosen: int) -> "Axes":
    finite = {size: value for size, value in sorted(by_size.items()) if np.isfinite(value)}
    if not finite:
        raise InputError("This result was not found by a search over model sizes. See its `ranking` instead.")
    ax, best = axes(ax), max(finite.values())
    (line,) = ax.plot(list(finite), np.array(list(finite.values())) - best, marker="o", markersize=4)
    if chosen in finite:
        ax.plot(
            chosen, finite[chosen] - best, "o", ms=11, mfc="none", color=line.get_color(), label="most probable model"
        )
        ax.legend(frameon=False, loc="lower right")
    ax.locator_params(axis="x", integer=True)
    if best - min(finite.values()) > 3 * _LINEAR_NATS:
        ax.set_yscale("symlog", linthresh=_LINEAR_NATS, linscale=1.5)
        ax.yaxis.set_major_formatter(lambda value, _: f"{value:g}".replace("-", "−"))
        ax.set_ylim(1.3 * (min(finite.values()) - best), _LINEAR_NATS / 10)
    ax.set(xlabel="number of terms", ylabel="log evidence, relative to the best")
    return ax


def plot_ratings(
    ax: "Axes | None", ratings: Mapping[int, Floats], terms: Sequence[sympy.Expr], variables: Sequence[sympy.Symbol]
) -> "Axes":
    if not ratings:
        raise InputError("This result has no term ratings: only the search of a basis by size makes them.")
    ax, sizes = axes(ax), sorted(ratings)
    table = np.column_stack([ratings[size] for size in sizes])
    shown = np.sort(np.argsort(-table.sum(axis=1), kind="stable")[:_MOST_TERMS_SHOWN])
    image = ax.imshow(table[shown], cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    ticks = range(0, len(sizes), -(-len(sizes) // _MOST_TERMS_SHOWN))
    ax.set_xticks(ticks, [str(sizes[tick]) for tick in ticks])
    ax.set_yticks(range(len(shown)), [plot_label(terms[at], variables) for at in shown])
    ax.set(xlabel="number of terms")
    ax.figure.colorbar(image, ax=ax, label="rating")
    return ax


def plot_inclusion(ax: "Axes | None", bars: Sequence[tuple[str, float, bool]]) -> "Axes":
    """From (label, probability, whether it is in the model)."""
    if not bars:
        raise InputError("This result has no inclusion probabilities: only a choice among terms makes them.")
    count = max(_MOST_TERMS_SHOWN, sum(chosen for *_, chosen in bars))
    ax, shown = axes(ax), sorted(bars, key=lambda bar: (not bar[2], -bar[1]))[:count]
    for chosen, colour, label in ((True, "C0", "in the model"), (False, "0.65", "left out")):
        if places := [place for place, bar in enumerate(shown) if bar[2] == chosen]:
            ax.barh(places, [shown[place][1] for place in places], color=colour, label=label)
    ax.set_yticks(range(len(shown)), [label for label, *_ in shown])
    ax.set(xlim=(0, 1), ylim=(len(shown) - 0.4, -0.6), xlabel="inclusion probability")
    ax.legend(loc="lower right")
    return ax
