"""The starts, inputs and times that users give to a system's methods, checked."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy

from symeq.arrays import Floats
from symeq.columns import as_floats, as_numbers
from symeq.dynamics.simulate import Rates, SampledInput
from symeq.errors import InputError
from symeq.options import listing, name_of
from symeq.terms.functions import Functions
from symeq.trajectories import read_times

if TYPE_CHECKING:
    from symeq.results.system import ODESystem


def read_start(system: "ODESystem", x0: Any) -> Floats:
    names = [state.name for state in system.states]
    if hasattr(x0, "keys"):
        given = {name_of(key): value for key, value in x0.items()}
        # Keys that are plain numbers, as in a pandas Series without labels, name nothing.
        unlabelled = all(key.isdigit() and key not in names for key in given)
        x0 = list(given.values()) if unlabelled else [given.get(name, math.nan) for name in names]
    start = as_floats(as_numbers(np.atleast_1d(x0), "x0"), "x0")
    if len(start) != len(names) or np.isnan(start).any():
        raise InputError(f"`x0` needs one value for each state: {listing(names, len(names))}.")
    return start.copy()


def read_spreads(system: "ODESystem", spreads: Any) -> Floats:
    """Standard deviations from one for all, one per state, or a dict. Those not given are zero."""
    names = [state.name for state in system.states]
    if isinstance(spreads, Mapping) and set(map(name_of, spreads)) <= set(names):
        given = {name_of(key): value for key, value in spreads.items()}
        spreads = [given.get(name, 0.0) for name in names]
    values = as_floats(as_numbers(np.atleast_1d(0.0 if spreads is None else spreads), "x0_error"), "x0_error")
    if len(values) not in (1, len(names)) or (values < 0).any():
        raise InputError(f"`x0_error` needs one value of at least 0, or one for each of {listing(names)}.")
    return np.nan_to_num(np.broadcast_to(values, len(names)))


def read_drivers(system: "ODESystem", inputs: Mapping[Any, Any] | None, times: Floats | None) -> tuple[Any, ...]:
    given = {name_of(name): value for name, value in ({} if inputs is None else inputs).items()}
    used = sympy.Tuple(*system.rhs).free_symbols
    if missing := [symbol.name for symbol in system.inputs if symbol in used and symbol.name not in given]:
        raise InputError(f"The system is driven by {listing(missing)}. Pass inputs={{{missing[0]!r}: ...}}.")
    functions: list[Any] = []
    for symbol in system.inputs:
        value = given.get(symbol.name, 0.0)
        if not callable(value):
            values = as_floats(as_numbers(np.atleast_1d(value), symbol.name), symbol.name)
            if np.isnan(values).all() or (len(values) != 1 and (times is None or len(values) != len(times))):
                choices = "a number or a function of time" + ("" if times is None else ", or one value per time")
                raise InputError(f"The input {symbol.name!r} must be {choices}. It has {len(values)} values.")
            value = values[0] if times is None or len(values) == 1 else SampledInput(times, values)
        functions.append(value)
    return tuple(functions)


def read_schedule(
    system: "ODESystem", functions: Functions, t: Any, inputs: Mapping[Any, Any] | None
) -> tuple[Rates, Floats, float]:
    """The rates with their inputs, the times, and the longest step to take."""
    times = read_times(t, "t", system.time_origin)
    steps = np.diff(times)
    if not len(times) or not ((steps > 0).all() or (steps < 0).all()):
        raise InputError("`t` must hold times that only rise or only fall, starting with the time of `x0`.")
    rates = Rates(functions, read_drivers(system, inputs, times))
    # A solver that lengthens its steps while all is quiet would stride over a pulse.
    longest = float(np.abs(steps).mean()) if len(steps) and any(map(callable, rates.inputs)) else math.inf
    return rates, times, longest
