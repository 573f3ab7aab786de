"""Exact constants: which estimates are better explained as integers, simple fractions or multiples of π.

An arbitrary real has a density of 1/|c|, up to a constant, and a simple number has a mass that falls with its
numerator and denominator. Their ratio weighs each candidate. Any one estimate may land near a simple number by
chance, so the first snap needs strong evidence. Later ones need less, since round constants come together.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy

from symeq.arrays import Flags, Floats
from symeq.results.forms import Parametrised

# An integer's Bayes factor is this times the likelihood's density there.
_INTEGER_MASS = 0.8
_PI_SHARE = 0.25
_LARGEST_DENOMINATOR, _LARGEST_NUMERATOR = 12, 100
# No evidence moves a value further than this many standard errors.
_FURTHEST = 3.5
# Sevenths and elevenths are rarer in laws than halves, thirds and fifths.
_ROUND_DENOMINATORS, _OTHER_SHARE = 3600, 0.1
# The share of a model's numbers that are simple is Beta(a, b): usually none, but a first one promises more.
_SIMPLE, _ARBITRARY = 0.2, 2.5
# A coefficient of 1 is often there by construction, so it is likelier, and says little about other numbers.
_ONE_BOOST, _ONE_COUNTS = 3.0, 0.05
_ONES = {sympy.S.One, sympy.S.NegativeOne}
# Two coefficients are often equal by construction, so a repeat says little about whether their value is simple.
_REPEAT_ODDS = 2.0
# On exact data, the arithmetic is less certain than the residuals claim.
_ARITHMETIC = 1e-11
# A variance that earlier snaps have cut to this share is mostly rounding.
_RESOLVED = 1e-11


@dataclass(frozen=True, eq=False)
class Snapped:
    values: Floats
    covariance: Floats
    exact: dict[int, sympy.Expr]
    amplitudes: Flags
    """Values that multiply a nonlinear term, as a in a x^b. They follow the others by factors, not by steps."""
    chi_squared: float = 0.0
    """How much worse the fit has become, in units of the noise variance."""

    @cached_property
    def simple_count(self) -> float:
        """How much the values that are exact so far say about the others."""
        sizes = list(map(abs, self.exact.values()))
        return _ONE_COUNTS * sizes.count(1) + len(set(sizes) - {1})

    def variance(self, place: int) -> float:
        return float(self.covariance[place, place] + (_ARITHMETIC * self.values[place]) ** 2)

    def fixing(self, place: int, number: sympy.Expr) -> "Snapped":
        """The least-squares values of the others, once this one is given."""
        variance, shift = self.variance(place), float(number) - self.values[place]
        slopes = self.covariance[place] / variance
        values, covariance = self.values + slopes * shift, self.covariance - variance * np.outer(slopes, slopes)
        growth = np.exp(np.divide(slopes * shift, self.values, out=np.zeros(len(values)), where=self.amplitudes))
        values, covariance = (
            np.where(self.amplitudes, self.values * growth, values),
            covariance * np.outer(growth, growth),
        )
        values[place], covariance[place], covariance[:, place] = float(number), 0.0, 0.0
        np.fill_diagonal(covariance, np.maximum(np.diag(covariance), 0.0))
        chi_squared = self.chi_squared + float(shift**2 / variance)
        return Snapped(values, covariance, self.exact | {place: number}, self.amplitudes, chi_squared)


def _simple_numbers(value: float) -> Iterator[tuple[int, int, bool]]:
    """(p, q, whether times π): for each denominator, the nearest to a positive value."""
    for q in range(1, _LARGEST_DENOMINATOR + 1):
        for has_pi, most in ((False, math.inf if q == 1 else _LARGEST_NUMERATOR), (True, _LARGEST_DENOMINATOR)):
            p = round(value * q / math.pi**has_pi)
            if 0 < p <= most and math.gcd(p, q) == 1:
                yield p, q, has_pi
    if _LARGEST_DENOMINATOR < round(min(1 / value, 1e9)) <= _LARGEST_NUMERATOR:
        yield 1, round(1 / value), False


def _best_candidate(state: Snapped, start: Snapped, place: int, freedom: float) -> tuple[float, sympy.Expr] | None:
    """The likeliest simple number, with its Bayes factor against the arbitrary reals and the other candidates."""
    value, variance = float(state.values[place]), state.variance(place)
    if not (value and _RESOLVED * start.variance(place) < variance < math.inf):
        return None
    error, reach = math.sqrt(variance), _FURTHEST * math.sqrt(start.variance(place))
    factors = {}
    for p, q, has_pi in _simple_numbers(abs(value)):
        number = math.copysign(p / q * math.pi**has_pi, value)
        distance = abs(number - value) / error
        if distance <= _FURTHEST and abs(number - start.values[place]) <= reach:
            # Student's density, as the noise level is itself an estimate.
            density = math.exp(-(freedom + 1) / 2 * math.log1p(distance**2 / freedom)) / (error * math.tau**0.5)
            mass = _INTEGER_MASS * _PI_SHARE**has_pi / (q**2 * max(min(p, q) - 1, 1))
            factors[p, q, has_pi] = mass * density * (_OTHER_SHARE if _ROUND_DENOMINATORS % q else 1.0)
    if not factors:
        return None
    p, q, has_pi = best = max(factors, key=factors.__getitem__)
    return factors.pop(best) / (1 + sum(factors.values())), _number(p if value > 0 else -p, q, has_pi)


def _number(p: int, q: int, has_pi: bool) -> sympy.Expr:
    return sympy.Rational(p, q) * sympy.pi if has_pi else sympy.Rational(p, q)


def _prior_odds(number: sympy.Expr, state: Snapped) -> float:
    against = _ARBITRARY + len(state.values) - len(state.exact) - 1
    if number in _ONES:
        return _ONE_BOOST * (_SIMPLE + len(state.exact)) / against
    return min((_SIMPLE + state.simple_count) / against, 1.0)


def _amplitudes(form: Parametrised, values: Floats, covariance: Floats) -> Flags:
    """Which parameters multiply a term that holds others, and are clearly not zero."""
    parameters = set(form.values)
    groups = (term.free_symbols & parameters for term in sympy.Add.make_args(form.expr))
    entangled = set().union(*(group for group in groups if len(group) > 1))
    inside = [form.expr.diff(own).free_symbols & parameters if own in entangled else None for own in form.values]
    multiplies = [bool(others and own not in others) for own, others in zip(form.values, inside, strict=True)]
    return np.array(multiplies, np.bool_) & (np.diag(covariance) < values**2)


def snap(form: Parametrised, covariance: Floats, freedom: float) -> Snapped:
    """Fix the best-supported value, refit, and repeat. The answer is the most probable stop on that path.

    `covariance` is that of the form's values, and `freedom` the degrees of freedom behind it.
    """
    values = np.array([float(value) for value in form.values.values()])
    exact = {place: value for place, value in enumerate(form.values.values()) if isinstance(value, sympy.Expr)}
    best = state = start = Snapped(values, covariance, exact, _amplitudes(form, values, covariance))
    score = best_score = 0.0
    while True:
        options = [
            (found[0] * _prior_odds(found[1], state), place, found[1])
            for place in range(len(values))
            if place not in state.exact and (found := _best_candidate(state, start, place, min(max(freedom, 1), 1e9)))
        ]
        if not options:
            return best
        odds, place, number = max(options, key=lambda option: option[0])
        if number not in _ONES and abs(number) in map(abs, state.exact.values()):
            odds = min(odds, _REPEAT_ODDS)
        state, score = state.fixing(place, number), score + math.log(odds)
        if score > best_score:
            best, best_score = state, score
