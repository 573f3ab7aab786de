"""Polynomials that a system conserves, to within the uncertainty of its coefficients.

The rate of a candidate Σ c[m] m(x) is a sum of distinct terms, each with a coefficient that is linear in c and
linear in the system's weights. The candidate is conserved if the weights could make all those vanish.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import scipy
import sympy

from symeq.arrays import Floats
from symeq.terms.basis import monomials

# A conserved quantity is rejected by chance this rarely.
_LEVEL = 1e-4
# Coefficients are taken as exact to no better than this.
_ROUNDING = 1e-9
_SIMPLEST_DENOMINATOR = 12


@dataclass(frozen=True, eq=False)
class _Rates:
    parts: Floats
    """(weights + 1, terms, candidates). The last layer is the rate at the fitted weights."""
    covariance: Floats

    def spread(self, mixture: Floats) -> Floats:
        """The covariance of the terms' coefficients."""
        slopes = (self.parts[:-1] @ mixture).T
        rounding = _ROUNDING * (np.abs(self.parts[-1]) @ np.abs(mixture)) + 1e-150
        return slopes @ self.covariance @ slopes.T + np.diag(rounding**2)

    def whitener(self, mixture: Floats) -> Floats:
        spread = self.spread(mixture)
        scales = np.sqrt(np.diag(spread))
        values, vectors = np.linalg.eigh(spread / np.outer(scales, scales))
        return (vectors / np.sqrt(np.maximum(values, 1e-12))).T / scales

    def is_conserved(self, mixture: Floats) -> bool:
        misses = self.whitener(mixture) @ self.parts[-1] @ mixture
        touched = np.count_nonzero(np.abs(self.parts[-1]) @ np.abs(mixture))
        return bool(misses @ misses <= scipy.special.chdtri(max(touched, 1), _LEVEL))

    def refit(self, mixture: Floats, lead: int, free: list[int], weighted: bool) -> Floats:
        rates = (self.whitener(mixture) if weighted else np.eye(self.parts.shape[1])) @ self.parts[-1]
        fitted = np.zeros_like(mixture)
        fitted[lead], fitted[free] = 1.0, np.linalg.lstsq(rates[:, free], -rates[:, lead])[0]
        return fitted


def _collect(
    states: Sequence[sympy.Symbol],
    fields: Sequence[Sequence[sympy.Expr]],
    candidates: Sequence[sympy.Expr],
    sizes: dict[sympy.Symbol, float],
) -> Floats:
    """(fields, terms, candidates), in units in which the states and each candidate are near one."""
    places: dict[sympy.Expr, int] = {}
    cells = []
    addends = [[sympy.Add.make_args(sympy.expand(rate)) if rate != 0 else () for rate in field] for field in fields]
    for column, candidate in enumerate(candidates):
        for at, state in enumerate(states):
            if slope := candidate.diff(state):
                for layer, field in enumerate(addends):
                    for addend in field[at]:
                        number, term = (slope * addend).as_independent(*addend.free_symbols, *states, as_Add=False)
                        cells.append((layer, places.setdefault(term, len(places)), column, float(number)))
    parts = np.zeros((len(fields), max(len(places), 1), len(candidates)))
    for layer, row, column, number in cells:
        parts[layer, row, column] += number
    parts /= np.array([float(candidate.xreplace(sizes)) for candidate in candidates])
    largest = np.abs(parts[-1]).max(axis=1, keepdims=True)
    return parts / np.where(largest > 0, largest, 1.0)


def _led_by(rates: _Rates, lead: int, free: list[int]) -> Floats | None:
    """A conserved mixture of `lead` and as few of `free` as will do."""
    mixture = rates.refit(np.zeros(rates.parts.shape[2]), lead, free, weighted=False)
    miss = rates.parts[-1] @ mixture
    if miss @ miss > 30 * np.trace(rates.spread(mixture)):
        return None
    # A stray share, however small, leaves a term that nothing cancels. So try the supports from the smallest.
    ranked = sorted(free, key=lambda column: -abs(mixture[column]) * np.linalg.norm(rates.parts[-1][:, column]))
    for count in range(len(ranked) + 1):
        trial = rates.refit(mixture, lead, ranked[:count], weighted=False)
        trial = rates.refit(trial, lead, ranked[:count], weighted=True)
        if rates.is_conserved(trial):
            return trial
    return None


def find_invariants(
    states: Sequence[sympy.Symbol],
    rhs: Sequence[sympy.Expr],
    slopes: Sequence[Sequence[sympy.Expr]],
    covariance: Floats,
    sizes: Floats,
    degree: int,
) -> list[sympy.Expr]:
    """`slopes[k]` is the derivative of `rhs` to weight k. Products of those found are left out."""
    candidates = list(monomials(states, degree)[1:])
    scale = dict(zip(states, sizes.tolist(), strict=True))
    units = np.array([float(candidate.xreplace(scale)) for candidate in candidates])
    rates = _Rates(_collect(states, [*slopes, rhs], candidates, scale), covariance)
    free: list[int] = []
    found, leads = [], {sympy.S.One}
    for lead, candidate in enumerate(candidates):
        if any(candidate == first * second for first, second in itertools.combinations_with_replacement(leads, 2)):
            leads.add(candidate)
            continue
        mixture = _led_by(rates, lead, free)
        if mixture is None:
            free.append(lead)
            continue
        leads.add(candidate)
        used = np.flatnonzero(mixture)
        values = mixture / units * units[used[0]] / mixture[used[0]]
        simple = [Fraction(value).limit_denominator(_SIMPLEST_DENOMINATOR) for value in values[used].tolist()]
        rounded = np.zeros_like(values)
        rounded[used] = [float(value) for value in simple]
        exact = all(simple) and rates.is_conserved(rounded * units)
        numbers = map(sympy.Rational, simple) if exact else (sympy.S.One, *map(sympy.Float, values[used[1:]]))
        found.append(sympy.Add(*(number * candidates[at] for number, at in zip(numbers, used, strict=True))))
    return found
