"""From measured trajectories to their differential equations."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from symeq.arrays import Floats
from symeq.dynamics.grid import Grid
from symeq.dynamics.identify import identify
from symeq.dynamics.setting import Setting
from symeq.dynamics.smoothing import smooth
from symeq.errors import InputError, SymeqError, warn
from symeq.learn.ode_differences import fit_differences
from symeq.learn.ode_fractions import add_fractions
from symeq.learn.ode_result import shooting_result
from symeq.learn.ode_spikes import without_spikes
from symeq.learn.ode_templates import first_parameters
from symeq.learn.ode_terms import Wishes, make_library, state_orders
from symeq.learn.ode_undefined import without_undefined
from symeq.learn.rules import make_rules
from symeq.options import check_choice, check_positive, check_time_limit, listing, name_of
from symeq.parallel import Runner, serial_blas
from symeq.progress import progress
from symeq.results.records import FrozenMap
from symeq.results.system import ODESystem
from symeq.terms.basis import Basis
from symeq.trajectories import Trajectories, read_trajectories

METHODS = ("auto", "finite-difference", "scs")
# Fewer readings than this per state cannot tell noise from signal.
_FEWEST_READINGS = 4
# The filter keeps several matrices of states by states for each sample. These limits hold it to about 8 GB.
_MOST_SAMPLES, _MOST_CELLS = 5_000_000, 50_000_000


def fit_ode(
    t: Any,
    X: Any,
    *,
    basis: Basis | Iterable[Any] | Mapping[Any, Any] | None = None,
    names: Sequence[Any] | None = None,
    order: int | Mapping[Any, int] | None = None,
    inputs: Any = None,
    derivatives: Any = None,
    known: Mapping[Any, Any] | None = None,
    template: Mapping[Any, Any] | None = None,
    start: Mapping[Any, float] | None = None,
    rational: bool = False,
    require: Mapping[Any, Iterable[Any]] | None = None,
    sigma: float | Sequence[float] | Mapping[Any, float] | None = None,
    max_terms: int | None = None,
    method: str = "auto",
    criterion: str = "evidence",
    time_limit: float | None = None,
    executor: Executor | None = None,
) -> ODESystem:
    """Find the most probable differential equations behind noisy measurements of their states.

    Args:
        t: The times, or the name of their column. Steps may be uneven, and timestamps count in seconds.
        X: An array of shape (times, states), a dict of columns or a frame, in which single cells may be blank.
            For several runs, give lists for `t` and `X`. Numeric columns without another role are the states,
            unless a `basis` or `template` is given that does not use them.
        basis: The candidate terms, or {state: its own}. By default, the monomials of the states and inputs up
            to degree 4, or less where there are many.
        names: The names of an array's columns. By default x0, x1, ...
        order: The order of the equations, or {state: order}. With 2, the states are x and x_t. By default, one
            more than the highest derivative in the basis.
        inputs: {name: values at `t`, a function of time, or a column's name}, or a list of columns' names.
        derivatives: {state: its measured derivative at `t`, or that column's name}.
        known: {state: its right-hand side}. If the state has its own `basis`, more terms are learnt on top.
        template: Like `known`, but symbols that name nothing in the data are parameters to fit.
        start: {parameter: first guess}, for those of `template` that need one.
        rational: Whether to also try saturating terms such as V x / (K + x) and V x² / (K + x²).
        require: {state: terms that its equation must hold}.
        sigma: The standard deviation of the measurement noise: one for all, one per state, or {state: value}.
        max_terms: The most terms in one equation.
        method: "auto" treats the true states as unknown. "finite-difference" regresses plain differences, as
            the paper does, and "scs" also uses the paper's elimination and stop rule.
        criterion: As in `fit`, for the two methods that use differences.
        time_limit: Seconds after which the best system so far is returned, marked incomplete.
        executor: Where to run the chunks of the search. By default, threads on all cores.

    >>> t = np.linspace(0, 5, 50)
    >>> fit_ode(t, {"x": 3 * np.exp(-t / 2)}).terms
    ((x,),)
    """
    check_choice("method", method, METHODS)
    check_time_limit(time_limit)
    if method == "auto" and criterion != "evidence":
        raise InputError('Other criteria than the evidence need method="finite-difference" or "scs".')
    if method != "auto" and (template or rational):
        raise InputError('`template` and `rational` need method="auto".')
    runner, wishes = Runner.within(time_limit, executor), Wishes.read(basis, known, template, require)
    data = read_trajectories(t, X, names, inputs, derivatives, wishes.is_state)
    orders = state_orders(data, order, wishes)
    _check_size(sum(len(run.times) for run in data.runs), sum(orders))
    library, bases, required = make_library(data, orders, wishes)
    rules = [
        make_rules(
            terms, require=kept, max_terms=max_terms, criterion=criterion, method="scs" if method == "scs" else "auto"
        )
        for terms, kept in zip(bases, required, strict=True)
    ]
    settings: Mapping[str, Any] = FrozenMap(
        {
            "order": tuple(map(int, orders)),
            "require": tuple(map(tuple, required)),
            "rational": bool(rational),
            "noise_given": sigma is not None,
            "max_terms": None if max_terms is None else int(max_terms),
            "method": method,
            "criterion": criterion,
            "time_limit": None if time_limit is None else float(time_limit),
        }
    )
    with serial_blas(), progress("Fitting equations", unit="steps"):
        grid, spikes = without_spikes(Grid.of(data.runs, orders), [state.name for state in library.states])
        _check_enough(grid, data, orders)
        setting = Setting(grid, library, smooth(grid), _given_noise(sigma, data, orders))
        parameters = first_parameters(setting, _starts(start), runner)
        setting, rules, messages = without_undefined(setting, rules, parameters)
        if method == "auto":
            found = identify(setting, rules, parameters, runner)
            if found is None:
                raise SymeqError(
                    "No candidate could be integrated between the samples without blowing up. The sampling is too "
                    "coarse for these dynamics, or the known terms are wrong."
                )
            found = add_fractions(found, rules, runner) if rational else found
            system = shooting_result(found, data.origin, settings, not runner.expired)
        else:
            system = fit_differences(setting, rules, data.origin, settings, runner)
    system = replace(system, warnings=(*spikes, *messages, *system.warnings))
    for message in system.warnings:
        warn(message)
    return system


def _starts(start: Mapping[Any, float] | None) -> dict[str, float]:
    values = {name_of(name): value for name, value in dict(start or {}).items()}
    if bad := [
        name for name, value in values.items() if not (isinstance(value, numbers.Real) and math.isfinite(value))
    ]:
        raise InputError(f"The start of {listing(bad)} must be a finite number.")
    return {name: float(value) for name, value in values.items()}


def _check_size(samples: int, states: int) -> None:
    if samples > (most := min(_MOST_SAMPLES, _MOST_CELLS // states**2)):
        raise InputError(
            f"There are {samples:,} samples. With this many states the limit is {most:,}. Average neighbouring "
            "samples, or fit a part of the record."
        )


def _check_enough(grid: Grid, data: Trajectories, orders: Sequence[int]) -> None:
    counts = np.isfinite(grid.values).sum(axis=0)[grid.parents < 0]
    spare = counts.sum() - len(grid.segments) * sum(orders)
    for state, count, order in zip(data.states, counts, orders, strict=True):
        if count < order + _FEWEST_READINGS or spare < _FEWEST_READINGS * len(orders):
            runs = "Run 0 has" if len(data.runs) == 1 else f"Runs 0 to {len(data.runs) - 1} have"
            raise InputError(
                f"{runs} too few points: {count} of {state!r}. Each run uses up {order} to fix its start, "
                f"and the fit needs {_FEWEST_READINGS} more."
            )


def _given_noise(sigma: Any, data: Trajectories, orders: Sequence[int]) -> Floats:
    if isinstance(sigma, Mapping):
        given = {name_of(name): value for name, value in sigma.items()}
    else:
        values = [] if sigma is None else [sigma] * len(orders) if np.ndim(sigma) == 0 else list(sigma)
        given = dict(
            zip(data.states if len(values) == len(orders) else map(str, range(len(values))), values, strict=True)
        )
    if not given.keys() <= set(data.states):
        raise InputError(f"`sigma` must be one number, or one for each of the states {listing(data.states)}.")
    for value in given.values():
        check_positive("sigma", value)
    noise = np.full(sum(orders), math.nan)
    noise[np.cumsum([0, *orders[:-1]])] = [given.get(state, math.nan) for state in data.states]
    return noise
