"""From an expression with parameters to their values."""

import math
import numbers
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sympy

from symeq.bayes import surgeon
from symeq.errors import InputError
from symeq.learn.laws.calibration import Calibration, Task, calibrate
from symeq.learn.laws.report import all_rows, build_law, removals
from symeq.learn.laws.scatter import check_options
from symeq.learn.observations import Observations
from symeq.options import listing, name_of
from symeq.parallel import Runner, serial_blas
from symeq.results.law import Law, Removal
from symeq.results.records import FrozenMap
from symeq.tables import Table
from symeq.terms.template import Template

_MOST_PARAMETERS = 200
_PRUNING_TRIES = 5


def fit_template(
    template: sympy.Expr | Iterable[sympy.Expr],
    X: Any,
    y: Any,
    *,
    start: Mapping[Any, float] | None = None,
    bounds: Mapping[Any, tuple[float | None, float | None]] | None = None,
    prune: bool = False,
    names: Sequence[Any] | None = None,
    sigma: Any = None,
    weights: Any = None,
    noise: str = "auto",
    time_limit: float | None = None,
    executor: Executor | None = None,
) -> Law:
    """Fit the parameters of an expression by least squares, or rank several expressions by their evidence.

    Args:
        template: A sympy expression, or a list of equally likely ones. Symbols that name no column are parameters.
        X, y, names, sigma, weights, noise: As in `fit`.
        start: {parameter: value}, for any of them. Other starts are tried too, and win if clearly better.
        bounds: {parameter: (lowest, highest)}, with None for no limit. A symbol's declared sign is a bound too.
        prune: Whether to set parameters to zero, least salient first, while the evidence rises.
        time_limit: Seconds, shared evenly among the templates, after which the best fit so far is marked incomplete.
        executor: Where to fit several templates. By default, one after another.

    >>> x, v, K = sympy.symbols("x v K")
    >>> dose = np.linspace(0.1, 5, 20)
    >>> law = fit_template(v * x / (K + x), {"x": dose}, 3 * dose / (0.5 + dose))
    >>> round(law.parameters[v], 6), round(law.parameters[K], 6)
    (3.0, 0.5)
    """
    check_options(noise, sigma, time_limit)
    deadline = time.time() + (time_limit or math.inf)
    table, expressions = Table.read(X, names), _expressions(template)
    used = sympy.Tuple(*expressions).free_symbols
    data = Observations.read(table, y, [symbol for symbol in used if symbol.name in table.columns], sigma, weights)
    templates = [_template(expr, data, table) for expr in expressions]
    parameters = sorted(used - set(data.symbols), key=str)
    limits = _bounds(bounds, parameters)
    task = Task(all_rows(data), _start(start, parameters, limits), limits, noise, sigma is not None, Runner())
    with serial_blas(), np.errstate(all="ignore"):
        work, turns = partial(_fit, task, prune, deadline, templates), range(len(templates))
        outcomes = Runner(executor).map(work, turns) if executor else list(map(work, turns))
        undefined = [each.expr for each, outcome in zip(templates, outcomes, strict=True) if outcome is None]
        if len(undefined) == len(templates):
            raise InputError(
                f"The template {listing(undefined)} is undefined or overflows on some rows at every start that was "
                "tried. Check its domain against the data, or give `start` and `bounds`."
            )
        fits = [outcome for outcome in outcomes if outcome is not None]
        best, pruning, _ = max(fits, key=lambda outcome: outcome.fit.log_evidence)
        messages = [f"Left out because undefined at every start: {listing(undefined)}."] if undefined else []
        return build_law(
            data,
            task.block,
            data.symbols,
            list({fit.form.template: fit.form for fit in [*(each.fit for each in fits), best]}.values()),
            known_noise=task.known_noise,
            stopped_by="time limit" if any(each.late for each in fits) else "convergence test",
            work=len(templates) + len(pruning),
            settings={
                "noise": noise,
                "weighted": weights is not None,
                "start": FrozenMap(task.start),
                "bounds": FrozenMap(limits),
                "prune": bool(prune),
                "time_limit": None if time_limit is None else float(time_limit),
            },
            pruning=pruning,
            messages=[*messages, *_at_bounds(best, limits)],
        )


class _Outcome(NamedTuple):
    fit: Calibration
    pruning: tuple[Removal, ...]
    late: bool


def _fit(task: Task, prune: bool, deadline: float, templates: Sequence[Template], turn: int) -> _Outcome | None:
    """`deadline` is on the calendar's clock, the only one that the machines of a cluster share."""
    task = replace(task, runner=Runner.within((deadline - time.time()) / (len(templates) - turn)))
    with np.errstate(all="ignore"):
        fit = calibrate(task, templates[turn])
        if fit is None:
            return None
        fit, cuts = surgeon.prune(fit, task.runner, tries=_PRUNING_TRIES) if prune else (fit, [])
    return _Outcome(fit, removals(cuts, fit), task.runner.expired)


def _expressions(template: Any) -> list[sympy.Expr]:
    given = list(template) if isinstance(template, Iterable) and not isinstance(template, str) else [template]
    if not given or not all(isinstance(expr, sympy.Expr) for expr in given):
        raise InputError(
            f"The template must be a sympy expression or a list of them, not {template!r}. Text is never parsed: "
            "build it from sympy.symbols, without a left-hand side."
        )
    return list(dict.fromkeys(given))


def _template(expr: sympy.Expr, data: Observations, table: Table) -> Template:
    names = [symbol.name for symbol in expr.free_symbols - set(data.symbols)]
    if not names:
        raise InputError(
            f"The template {expr} has no parameters: a parameter is a symbol that names no column. "
            "Put a symbol in place of each unknown number."
        )
    if not data.symbols and len(names) > 1:
        remedy = "Use their names as symbols." if table.named else "Name an array's columns with names=[...]."
        raise InputError(f"The template {expr} uses none of the columns {listing(table.names)}. {remedy}")
    if len(set(names)) < len(names):
        raise InputError(f"The template {expr} has two different symbols of one name. Declare each symbol once.")
    if len(names) > min(data.count, _MOST_PARAMETERS):
        raise InputError(
            f"The template has {len(names)} parameters for {data.count:,} rows. It may have no more than there are "
            f"rows, and at most {_MOST_PARAMETERS}."
        )
    return Template.of(expr, data.symbols)


def _by_name(option: str, given: Any, parameters: Sequence[sympy.Symbol]) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"`{option}` must be a dict with parameters as its keys, not {given!r}.")
    named = {name_of(key): value for key, value in (given or {}).items()}
    if unknown := sorted(named.keys() - {parameter.name for parameter in parameters}):
        raise InputError(f"`{option}` names {listing(unknown)}, but the parameters are {listing(parameters)}.")
    return named


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) or (isinstance(value, sympy.Expr) and bool(value.is_comparable))


def _bounds(given: Any, parameters: Sequence[sympy.Symbol]) -> dict[str, tuple[float, float]]:
    limits = {parameter.name: (0.0, math.inf) for parameter in parameters if parameter.is_nonnegative}
    limits |= {parameter.name: (-math.inf, 0.0) for parameter in parameters if parameter.is_nonpositive}
    for name, pair in _by_name("bounds", given, parameters).items():
        ends = list(pair) if isinstance(pair, Iterable) else []
        if len(ends) != 2 or not all(end is None or _is_number(end) for end in ends):
            raise InputError(f"The bounds of {name} must be (lowest, highest), with None for no limit, not {pair!r}.")
        lower, upper = limits.get(name, (-math.inf, math.inf))
        lower = lower if ends[0] is None else max(float(ends[0]), lower)
        upper = upper if ends[1] is None else min(float(ends[1]), upper)
        if not lower < upper:
            raise InputError(f"The bounds {pair!r} leave {name} no room. To fix it, put a number in its place.")
        limits[name] = (lower, upper)
    return limits


def _start(
    given: Any, parameters: Sequence[sympy.Symbol], limits: Mapping[str, tuple[float, float]]
) -> dict[str, float]:
    start = _by_name("start", given, parameters)
    for name, value in start.items():
        lower, upper = limits.get(name, (-math.inf, math.inf))
        if not (_is_number(value) and math.isfinite(value) and lower <= value <= upper):
            raise InputError(f"The start of {name} must be a finite number from {lower} to {upper}, not {value!r}.")
    return {name: float(value) for name, value in start.items()}


def _at_bounds(fit: Calibration, limits: Mapping[str, tuple[float, float]]) -> list[str]:
    errors = np.nan_to_num(np.linalg.norm(fit.root, axis=1))
    stuck = [
        parameter
        for parameter, value, error in zip(fit.parameters, fit.point, errors, strict=True)
        if any(abs(value - end) <= 1e-4 * error for end in limits.get(parameter.name, ()))
    ]
    return [f"At a bound, where standard errors and the evidence are rough: {listing(stuck)}."] if stuck else []
