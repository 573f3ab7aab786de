"""From a periodic series to one equation for each step of its period."""

import time as timing
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from symeq.arrays import Floats, frozen
from symeq.errors import InputError, warn
from symeq.learn.series.baseline import nearest_baseline
from symeq.learn.series.dictionary import Sources, Transform, check_basis, default_terms, given_terms, polynomial
from symeq.learn.series.errors import error_power, optimism, past_errors
from symeq.learn.series.step import FEWEST_PERIODS, Step
from symeq.learn.series.trials import is_evident, try_priors
from symeq.options import check_count, check_time_limit, listing
from symeq.parallel import Runner, serial_blas
from symeq.progress import advance, progress
from symeq.results.forecast import Forecast
from symeq.results.records import FrozenMap
from symeq.terms.basis import Basis
from symeq.terms.series import Series

# By default terms read back this many periods, which for days is a week, but at most a quarter of the series.
_CYCLES = 7
_LONGEST_PERIOD, _MOST_CYCLES = 1000, 1000
# So many steps are tried first, to choose the baseline and the prior and to size the errors.
_TRIAL_STEPS = 10


def fit_forecast(
    series: Any,
    period: int,
    exogenous: Any = None,
    *,
    time: Any = None,
    lags: int | None = None,
    primitives: Sequence[Transform] | None = None,
    degree: int | None = None,
    basis: Basis | Iterable[Any] | None = None,
    max_terms: int | None = None,
    time_limit: float | None = None,
    executor: Executor | None = None,
) -> Forecast:
    """Learn a sparse equation for each step of the next period, from the past and from outside series.

    Args:
        series: Evenly spaced values, oldest first, with blanks for gaps. It is called `s` unless it has a name,
            as a pandas or polars series or a dict of one column does. Its last value ends a period.
        period: The number of steps in a period, all forecast at once. 1 gives one equation for the next value.
        exogenous: {name: values} or a frame: outside series that are known over the forecast too. One that
            holds only 0 and 1 is a flag, which may also change the coefficients of other terms.
        time: The dates of the values, if they are not the series' index. Dates bring calendar effects.
        lags: How many values before a period the terms may read. By default, seven periods.
        primitives: `Primitive`s, or functions of a symbol such as `sympy.log`, applied to the main lags. By
            default, given 30 periods, the square, and √x and x√x of series that stay well above zero.
        degree: Use every monomial of the lags up to this degree, as in a NARX model, and no other terms.
        basis: Use these terms instead, written with `lag`. Each step takes those that are known by then.
        max_terms: The most terms in an equation. With the default terms it is 25.
        time_limit: Seconds, shared among the steps, after which the best equations so far are returned.
        executor: Where to run the chunks of the search. By default, threads on all cores.

    >>> values = [1.0]
    >>> for _ in range(40):
    ...     values.append(0.5 + 0.9 * values[-1])
    >>> fit_forecast(values, period=1, lags=1, degree=2)
    s[t] = 0.5 + 0.9*s[t-1]
    """
    check_count("period", period)
    check_time_limit(time_limit)
    if primitives is not None and not isinstance(primitives, Iterable):
        raise InputError("`primitives` must be a list of functions of a symbol, such as [sympy.log].")
    if sum(option is not None for option in (primitives, degree, basis)) > 1:
        raise InputError("`primitives`, `degree` and `basis` each say what the terms are. Give one of them.")
    runner, own = Runner.within(time_limit, executor), Series.read(series, "s", time)
    given = None if basis is None else Basis(basis)
    sources = _sources(own, own.outside(exogenous), int(period), lags, given)
    if degree is not None:
        check_count("degree", degree)
        given = polynomial(sources, degree)
    settings = {"period": int(period), "lags": sources.lags, "time_limit": time_limit and float(time_limit)}
    dictionaries = [
        default_terms(sources, at, primitives) if given is None else given_terms(sources, at, given)
        for at in range(period)
    ]

    def plain_step(at: int) -> Step:
        return Step.of(sources, at, dictionaries[at], max_terms, given is None)

    def step(at: int) -> Step:
        return plain_step(at).starting_from(baseline(at)) if baseline else plain_step(at)

    tried = np.unique(np.linspace(0, period - 1, _TRIAL_STEPS).round().astype(int)).tolist() if given is None else []
    with serial_blas(), progress("Forecasting", len(tried) + period, "steps"):
        baseline = nearest_baseline(sources, tried)
        if baseline and not is_evident(baseline, tried, plain_step, _share(runner, 0.1)):
            baseline = None
        loose, unseen = try_priors(map(step, tried), _share(runner, 0.25))
        fits = []
        for at in range(period):
            fits.append(step(at).fit(loose, settings, _share(runner, 1 / (period - at))))
            advance(1, "steps")
    equations, residuals = tuple(fit.equation for fit in fits), np.column_stack([fit.residuals for fit in fits])
    forecasts = own.values[-residuals.size :].reshape(residuals.shape) - residuals
    errors, forecasts = past_errors(equations, residuals, forecasts, optimism(unseen, residuals[:, tried]))
    power = error_power(errors, forecasts)
    order = {name: place for place, name in enumerate(sources.series)}
    used = {symbol: dictionaries[at].windows[symbol] for at, each in enumerate(equations) for symbol in each.symbols}
    undefined = dict.fromkeys(term for fit in fits for term in fit.undefined)
    messages = (
        [f"Left out of the steps where they are undefined or too large: {listing(undefined)}."] if undefined else []
    )
    for message in messages:
        warn(message)
    return Forecast(
        name=own.name,
        equations=equations,
        windows=FrozenMap(sorted(used.items(), key=lambda pair: (order[pair[1].series], pair[1].count, pair[1].lag))),
        exogenous=tuple(sources.outside),
        clock=own.clock and own.clock.shifted(len(own.values)),
        errors=frozen(errors),
        warnings=tuple(messages),
        error_power=power,
        error_levels=frozen(forecasts) if power else None,
        fills_gaps=given is None,
    )


def _sources(own: Series, outside: dict[str, Floats], period: int, lags: int | None, basis: Basis | None) -> Sources:
    length = len(own.values)
    if own.name in outside:
        raise InputError(f"{own.name!r} is both the series and an outside series, whose future is known. Rename one.")
    if blank := [name for name, values in {own.name: own.values, **outside}.items() if np.isnan(values).all()]:
        raise InputError(f"{blank[0]!r} is entirely blank. Leave it out.")
    effects = own.clock.effects(length) if own.clock else {}
    learnable = own.clock.cycles_within(length) if own.clock and basis is None else set(effects)
    calendar = {name: values for name, values in effects.items() if name in learnable - {own.name, *outside}}
    series = {own.name: own.values} | outside | calendar
    if basis is not None:
        if lags is not None:
            raise InputError("The basis already says what the lags are. Leave out `lags`.")
        lags = check_basis(basis, own.name, series)
    elif lags is None:
        lags = period * min(_CYCLES, max(length // period // 4, 1))
    check_count("lags", lags)
    if length < (needed := lags + FEWEST_PERIODS * period):
        raise InputError(
            f"The series has {length:,} values, which is shorter than its {lags:,} lags and the {FEWEST_PERIODS} "
            f"periods to learn from. Give at least {needed:,} values, or lower `lags` or `period`."
        )
    if period > _LONGEST_PERIOD or (basis is None and lags > _MOST_CYCLES * period):
        raise InputError(
            f"The limits are a period of {_LONGEST_PERIOD:,} steps and lags of {_MOST_CYCLES:,} periods. "
            "Resample the series more coarsely."
        )
    return Sources(own.name, series, frozenset(calendar), period, int(lags))


def _share(runner: Runner, share: float) -> Runner:
    """With this share of the time that is left."""
    now = timing.monotonic()
    return replace(runner, deadline=now + share * (runner.deadline - now))
