"""Time series as users pass them, as checked runs in time order."""

import datetime
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from symeq.arrays import Floats
from symeq.columns import as_array, as_floats, as_numbers
from symeq.errors import InputError, SymeqError
from symeq.options import listing, name_of
from symeq.tables import Table

MOST_STATES = 50
Input = Floats | Callable[[float], float]
"""One value for each time of a run, or a function of time."""


@dataclass(frozen=True, eq=False)
class Run:
    times: Floats
    states: Floats
    """(times, states), NaN where blank."""
    derivatives: Floats
    """Measured first derivatives, laid out like `states`."""
    inputs: tuple[Input, ...]


@dataclass(frozen=True, eq=False)
class Trajectories:
    runs: tuple[Run, ...]
    time: str
    origin: str | None
    """The timestamp of time zero, if the times were timestamps. They are then in seconds."""
    states: tuple[str, ...]
    inputs: tuple[str, ...]


def _clock(values: Any, name: str) -> np.ndarray:
    """Times as numbers, or as numpy's timestamps or durations."""
    array = as_array(values, name)
    if array.dtype == object and any(isinstance(value, datetime.date) for value in array[:10]):
        utc = [
            value.astimezone(datetime.UTC).replace(tzinfo=None) if getattr(value, "tzinfo", None) else value
            for value in array
        ]
        return np.array(utc, "datetime64[us]")
    if array.dtype == object and any(isinstance(value, datetime.timedelta) for value in array[:10]):
        return array.astype("timedelta64[us]")
    return array if array.dtype.kind in "mM" else as_numbers(array, name)


def read_times(values: Any, name: str, origin: str | None) -> Floats:
    """Times as floats. Timestamps become seconds since `origin`, and durations seconds."""
    clock = _clock(values, name)
    if clock.dtype.kind == "M":
        if origin is None:
            raise InputError(f"{name!r} holds timestamps, but the other times are plain numbers. Use one kind.")
        clock = clock - np.datetime64(origin)
    times = clock / np.timedelta64(1, "s") if clock.dtype.kind == "m" else as_floats(clock, name)
    if np.isnan(times).any():
        raise InputError(f"{name!r} is missing in row {int(np.argmax(np.isnan(times)))}. Drop rows without a time.")
    return times


def _is_several(t: Any, X: Any) -> bool:
    """Whether X is a list of runs, as opposed to one run's list of rows."""
    if isinstance(X, np.ndarray):
        return X.ndim == 3
    if not isinstance(X, list | tuple) or not len(X):
        return False
    times_per_run = isinstance(t, list | tuple) and len(t) > 0 and np.ndim(t[0]) == 1
    return times_per_run or isinstance(X[0], Mapping) or hasattr(X[0], "columns") or np.ndim(X[0]) == 2


def _per_run(given: Any, count: int, role: str) -> list[Any]:
    """An argument that is either the same for every run or a list with one entry for each."""
    nested = isinstance(given, list | tuple | np.ndarray) and len(given) > 0
    if not (nested and (callable(given[0]) or isinstance(given[0], Mapping) or np.ndim(given[0]) > 0)):
        return [given] * count
    if len(given) != count:
        raise InputError(f"`{role}` has {len(given)} entries for {count} runs. Give one for each run.")
    return list(given)


def _named(given: Any, role: str) -> dict[str, Any]:
    """{name: values or a column's name}. A plain list names columns."""
    if given is None:
        return {}
    if isinstance(given, Mapping):
        return {name_of(name): values for name, values in given.items()}
    names = [given] if isinstance(given, str | sympy.Symbol) else given
    if not isinstance(names, Sequence) or not all(isinstance(name, str | sympy.Symbol) for name in names):
        raise InputError(f'`{role}` must be a dict such as {{"u": values}}, or the names of columns.')
    return {name_of(name): name for name in names}


def _named_per_run(given: Any, count: int, several: bool, role: str) -> list[dict[str, Any]]:
    if not several:
        return [_named(given, role)]
    if not isinstance(given, Mapping):
        return [_named(each, role) for each in _per_run(given, count, role)]
    spread = {name: _per_run(values, count, name) for name, values in _named(given, role).items()}
    return [{name: values[run] for name, values in spread.items()} for run in range(count)]


def _column(table: Table, given: Any, role: str) -> Floats:
    if isinstance(given, float | int) and not table.is_name(given):
        return np.full(table.length, float(given))
    name, values = table.beside(given, role)
    return as_floats(as_numbers(values, name), name)


def _read_run(
    table: Table, times: Floats, states: Sequence[str], inputs: Mapping[str, Any], derivatives: Mapping[str, Any]
) -> Run:
    if unknown := derivatives.keys() - set(states):
        raise InputError(f"`derivatives` names {listing(unknown)}, but the states are {listing(states)}.")
    values = np.column_stack([_column(table, name, name) for name in states])
    slopes = np.full_like(values, np.nan)
    for name, given in derivatives.items():
        slopes[:, states.index(name)] = _column(table, given, f"the derivative of {name}")
    order = np.argsort(times, kind="stable")
    repeats = np.flatnonzero(np.diff(times[order]) == 0)
    # A row that merely repeats the states, as solvers write at events, gives way to the later one.
    for first, second in zip(order[repeats], order[repeats + 1], strict=True):
        if not np.array_equal(values[first], values[second], equal_nan=True):
            raise InputError(
                f"The time {times[first]:.15g} is repeated, in rows {first} and {second}. Average such rows, or "
                "pass separate experiments as a list of runs."
            )
    order = np.delete(order, repeats)
    if len(order) < 2:
        raise InputError("It has one time only. A run needs at least 2.")
    signals = [given if callable(given) else _column(table, given, name)[order] for name, given in inputs.items()]
    for name, signal in zip(inputs, signals, strict=True):
        if not callable(signal) and np.isnan(signal).all():
            raise InputError(f"The input {name!r} is entirely blank.")
    return Run(times[order], values[order], slopes[order], tuple(signals))


def _state_names(table: Table, taken: set[str], wanted: Callable[[str], bool]) -> list[str]:
    names = [name for name in table.names if name not in taken]
    names = [name for name in names if wanted(name)] or names
    numeric = set(table.variables(excluding=set(table.names) - set(names), keep_blank=True))
    if not numeric:
        raise InputError("The data has no numeric column to be a state.")
    return [name for name in names if name in numeric]


def read_trajectories(
    t: Any,
    X: Any,
    names: Sequence[Any] | None = None,
    inputs: Any = None,
    derivatives: Any = None,
    is_state: Callable[[str], bool] = lambda _: True,
) -> Trajectories:
    """One run or several. The states are the numeric columns that have no other role and pass `is_state`."""
    several = _is_several(t, X)
    data = list(X) if several else [X]
    clocks = _per_run(t, len(data), "t") if several else [t]
    signals = _named_per_run(inputs, len(data), several, "inputs")
    slopes = _named_per_run(derivatives, len(data), several, "derivatives")
    runs: list[Run] = []
    time, origin, states = "t", None, []
    for number, (values, clock, signal, slope) in enumerate(zip(data, clocks, signals, slopes, strict=True)):
        try:
            table = Table.read(values, names)
            name, clock = table.beside(clock, "t")
            given = (name, *signal, *signal.values(), *slope.values())
            found = _state_names(table, {name_of(each) for each in given if table.is_name(each)}, is_state)
            if not runs:
                stamps = _clock(clock, name)
                time, states = name, found
                origin = str(np.nanmin(stamps)) if stamps.dtype.kind == "M" else None
            if set(found) != set(states) or signal.keys() != signals[0].keys():
                raise InputError(
                    f"It has the columns {listing([*found, *signal])}, but run 0 has "
                    f"{listing([*states, *signals[0]])}. Every run needs the same ones."
                )
            ordered = {key: signal[key] for key in signals[0]}
            runs.append(_read_run(table, read_times(clock, name, origin), states, ordered, slope))
        except SymeqError as error:
            raise InputError(f"Run {number}: {error}") from None
    counts = sum(np.isfinite(run.states).sum(axis=0) for run in runs)
    if empty := [name for name, count in zip(states, np.atleast_1d(counts), strict=True) if count == 0]:
        raise InputError(f"The state {listing(empty)} has no measurements in any run. Leave it out, or measure it.")
    if len(states) > MOST_STATES:
        raise InputError(f"There are {len(states)} states, and the limit is {MOST_STATES}. Rows must be times.")
    stacked = np.vstack([run.states for run in runs]).T
    for (first, one), (second, other) in itertools.combinations(zip(states, stacked, strict=True), 2):
        if np.array_equal(one, other, equal_nan=True) and np.nanmin(one) < np.nanmax(one):
            raise InputError(
                f"The states {first!r} and {second!r} are identical, so no data can tell their terms apart. Leave one "
                "out. Columns that are control inputs or derivatives go in `inputs` and `derivatives`."
            )
    return Trajectories(tuple(runs), time, origin, tuple(states), tuple(signals[0]))
