"""A recent value of the series that every step starts from, so that its terms need only explain the change.

A few periods cannot show, one step at a time, that a series trends or wanders. All the steps together can.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import sympy

from symeq.arrays import frozen
from symeq.learn.series.dictionary import Sources
from symeq.results.equation import Equation
from symeq.results.records import FrozenMap, Rival
from symeq.terms.lags import Window, read_windows

Baseline = Callable[[int], Window]
"""Its window at each step."""

# From this many periods on, each step can find its own.
_ENOUGH_PERIODS = 100


def nearest_baseline(sources: Sources, steps: Sequence[int]) -> Baseline | None:
    """The one that leaves the least scatter at these steps.

    None if a constant leaves less, or a multiple of the last period, as it does in steady growth.
    """
    own, period, values = sources.own, sources.period, sources.series[sources.own]

    def latest(count: int) -> Baseline:
        return lambda step: Window(own, step + 1, count)

    def seasonal(_: int) -> Window:
        return Window(own, period)

    def scatter(baseline: Baseline | None, multiplied: bool = False) -> float:
        total = 0.0
        for step in steps:
            times = sources.times(step)
            start = read_windows([baseline(step)], sources.filled, times)[0] if baseline else np.zeros(len(times))
            known = ~np.isnan(start + values[times])
            start, later = start[known], values[times][known]
            term, change = start if multiplied else np.ones(len(start)), later - start
            total += np.sum((change - term * (term @ change) / (term @ term or 1.0)) ** 2) / max(len(term) - 1, 1)
        return total

    if period == 1 or sources.lags < period or not steps or len(sources.times(0)) >= _ENOUGH_PERIODS:
        return None
    options = [latest(1), latest(round(period / 4)), latest(period), seasonal]
    with np.errstate(all="ignore"):
        best = min((each for each in options if sources.readable([each(0)], 0)), key=scatter)
        return best if scatter(best) < min(scatter(None), scatter(seasonal, multiplied=True)) else None


def with_baseline(equation: Equation, symbol: sympy.Symbol) -> Equation:
    """The equation of a series, from that of its change since `symbol`."""

    def raised(rival: Rival) -> Rival:
        terms = rival.terms if symbol in rival.terms else (*rival.terms, symbol)
        extra = (0, len(terms) - len(rival.terms))
        coefficients = np.pad(rival.coefficients, extra) + [term == symbol for term in terms]
        covariance = np.pad(rival.covariance, extra)
        return replace(rival, terms=terms, coefficients=frozen(coefficients), covariance=frozen(covariance))

    ranking = tuple(map(raised, equation.ranking))
    return replace(
        equation,
        terms=ranking[0].terms,
        coefficients=ranking[0].coefficients,
        covariance=ranking[0].covariance,
        ranking=ranking,
        inclusion=FrozenMap({**equation.inclusion, symbol: 1.0}),
        exact=FrozenMap({} if symbol in equation.terms else {symbol: sympy.S.One}),
        settings=FrozenMap({**equation.settings, "baseline": symbol}),
    )
