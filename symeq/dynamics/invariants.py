"""Polynomials that a system conserves, to within the uncertainty of its coefficients.

The rate of a candidate Σ c[m] m(x) is a sum of distinct terms, each with a coefficient that is linear in c and
linear in the system's weights. The candidate is conserved if the weights could make all those vanish.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
import scipy
import sympy

from symeq.arrays import Floats, covariance_root, norms
from symeq.bayes.curve import solve_scaled
from symeq.errors import InputError
from symeq.search.compression import compress
from symeq.search.orthogonal import DEPENDENT
from symeq.terms.basis import complexity, monomials

# A conserved quantity is rejected by chance this rarely.
_LEVEL = 1e-4
# Coefficients are taken as exact to no better than this.
_ROUNDING = 1e-9
_SIMPLEST_DENOMINATOR = 12
# A rate this many times its own variance is plainly not zero, which spares the full test.
_PLAINLY = 30.0
# Supports tested in full, of those that are not plainly too small.
_SUPPORTS = 30
MOST_CANDIDATES = 2000


@dataclass(frozen=True, eq=False)
class _Rates:
    """The coefficients of the distinct terms in a mixture's rate."""

    fitted: Floats
    """(terms, candidates), at the fitted weights."""
    slopes: "scipy.sparse.coo_array"
    """(terms * weights, candidates): their derivatives to the weights."""
    covariance: Floats

    def _moves(self, mixture: Floats) -> "scipy.sparse.csr_array":
        """(terms, weights)"""
        weights = len(self.covariance)
        places = np.divmod(self.slopes.row, max(weights, 1))
        return scipy.sparse.csr_array(
            (self.slopes.data * mixture[self.slopes.col], places), (len(self.fitted), weights)
        )

    def could_vanish(self, mixture: Floats, miss: float) -> bool:
        """`miss` is the length of its rate."""
        moves = self._moves(mixture)
        variance = (moves.T @ moves).multiply(self.covariance).sum() + (
            _ROUNDING * np.abs(mixture) @ self._lengths
        ) ** 2
        return bool(miss**2 <= _PLAINLY * variance)

    @cached_property
    def _lengths(self) -> Floats:
        return norms(self.fitted)

    @cached_property
    def _root(self) -> Floats:
        return covariance_root(self.covariance)

    def whitened(self, mixture: Floats) -> Floats:
        """The columns that `mixture` uses, on the terms that they touch, in units of its rate's errors."""
        used = self.fitted[:, mixture != 0]
        rows = np.flatnonzero(used.any(axis=1))
        errors = self._moves(mixture)[rows] @ self._root
        floors = _ROUNDING * np.abs(used[rows]) @ np.abs(mixture[mixture != 0]) + 1e-6 * norms(errors.T) + 1e-100
        directions, sizes, _ = np.linalg.svd(errors / floors[:, None], full_matrices=False)
        scaled = used[rows] / floors[:, None]
        return scaled - directions * (1 - 1 / np.hypot(1, sizes)) @ (directions.T @ scaled)

    def is_conserved(self, mixture: Floats) -> bool:
        misses = self.whitened(mixture) @ mixture[mixture != 0]
        return bool(misses @ misses <= scipy.special.chdtri(max(len(misses), 1), _LEVEL))

    def conserved_part(self, mixture: Floats, lead: int) -> Floats | None:
        """A conserved mixture of `lead` and as few of the others as will do."""
        # A stray share, however small, leaves a term that nothing cancels. So try the supports from the smallest.
        others = np.flatnonzero(mixture[:lead])
        ranked = others[np.argsort(-np.abs(mixture[others]) * self._lengths[others], kind="stable")]
        triangle, tests = np.asarray(np.linalg.qr(self.fitted[:, [*ranked, lead]], mode="r")), 0
        for count in range(len(ranked) + 1):
            trial = np.zeros_like(mixture)
            trial[lead], trial[ranked[:count]] = 1.0, np.linalg.solve(triangle[:count, :count], -triangle[:count, -1])
            if not self.could_vanish(trial, float(np.linalg.norm(triangle[count:, -1]))):
                continue
            whitened = self.whitened(trial)
            trial[np.flatnonzero(trial[:lead])] = solve_scaled(whitened[:, :-1].T, -whitened[:, -1])
            if self.is_conserved(trial):
                return trial
            if (tests := tests + 1) == _SUPPORTS:
                break
        return None


def _rates_of(
    states: Sequence[sympy.Symbol],
    fields: Sequence[Sequence[sympy.Expr]],
    candidates: Sequence[sympy.Expr],
    units: Floats,
    covariance: Floats,
) -> _Rates:
    """Of the candidates divided by their `units`. The last of `fields` is the system, the others its slopes."""
    addends: dict[sympy.Symbol, list[tuple[int, float, sympy.Expr]]] = {state: [] for state in states}
    for layer, field in enumerate(fields):
        for state, rate in zip(states, field, strict=True):
            for addend in sympy.Add.make_args(sympy.expand(rate)) if rate != 0 else ():
                number, term = addend.as_independent(*addend.free_symbols, state, as_Add=False)
                addends[state].append((layer, float(number), term))
    places: dict[sympy.Expr, int] = {}
    cells = [
        (layer, places.setdefault(lower * term, len(places)), column, int(power) * number / units[column])
        for column, candidate in enumerate(candidates)
        for state, power in candidate.as_powers_dict().items()
        for lower in [candidate / state]
        for layer, number, term in addends[state]
    ]
    *indices, values = np.reshape(cells, (-1, 4)).T
    (layers, rows, columns), weights = np.array(indices, np.int64), len(covariance)
    fitted, own = np.zeros((max(len(places), 1), len(candidates))), layers == weights
    np.add.at(fitted, (rows[own], columns[own]), values[own])
    largest = np.abs(fitted).max(axis=1)
    largest[largest == 0] = 1.0
    entries = (values / largest[rows])[~own], ((rows * weights + layers)[~own], columns[~own])
    slopes = scipy.sparse.coo_array(entries, (len(fitted) * max(weights, 1), len(candidates)))
    return _Rates(fitted / largest[:, None], slopes, covariance)


def _conserved_mixtures(rates: _Rates, candidates: Sequence[sympy.Expr]) -> Iterator[Floats]:
    """Each candidate's rate is regressed on those of the earlier ones that lead no conserved mixture."""
    factor, free = compress(rates.fitted), list[int]()
    basis, triangle = np.empty(factor.T.shape), np.zeros((len(candidates), len(candidates)))
    leads: list[sympy.Expr] = []
    products: set[sympy.Expr] = set()
    for lead, candidate in enumerate(candidates):
        if candidate not in products:
            count, rest, mixture = len(free), factor[:, lead], np.zeros(len(candidates))
            shares = np.zeros(count)
            for _ in range(2):  # Gram-Schmidt needs a second pass to stay orthogonal.
                along = basis[:count] @ rest
                shares, rest = shares + along, rest - along @ basis[:count]
            mixture[lead], miss = 1.0, float(np.linalg.norm(rest))
            mixture[free] = scipy.linalg.solve_triangular(triangle[:count, :count], -shares, check_finite=False)
            conserved = rates.conserved_part(mixture, lead) if rates.could_vanish(mixture, miss) else None
            if conserved is None:
                if miss > DEPENDENT * np.linalg.norm(shares):
                    basis[count], triangle[:count, count], triangle[count, count] = rest / miss, shares, miss
                    free.append(lead)
                continue
            yield conserved
        leads.append(candidate)
        room = complexity(candidates[-1]) - complexity(candidate)
        products.update(candidate * other for other in leads if complexity(other) <= room)


def find_invariants(
    states: Sequence[sympy.Symbol],
    rhs: Sequence[sympy.Expr],
    slopes: Sequence[Sequence[sympy.Expr]],
    covariance: Floats,
    sizes: Floats,
    degree: int,
) -> list[sympy.Expr]:
    """`slopes[k]` is the derivative of `rhs` to weight k. Products of those found are left out."""
    if (count := math.comb(len(states) + degree, len(states)) - 1) > MOST_CANDIDATES:
        raise InputError(f"There are {count:,} monomials to try, and the limit is {MOST_CANDIDATES:,}. Lower `degree`.")
    candidates = list(monomials(states, degree)[1:])
    scale = dict(zip(states, sizes.tolist(), strict=True))
    units = np.array([float(candidate.xreplace(scale)) for candidate in candidates])
    rates, found = _rates_of(states, [*slopes, rhs], candidates, units, covariance), []
    for mixture in _conserved_mixtures(rates, candidates):
        used = np.flatnonzero(mixture)
        values = mixture / units * units[used[0]] / mixture[used[0]]
        simple = [Fraction(value).limit_denominator(_SIMPLEST_DENOMINATOR) for value in values[used].tolist()]
        rounded = np.zeros_like(values)
        rounded[used] = [float(value) for value in simple]
        exact = all(simple) and rates.is_conserved(rounded * units)
        numbers = map(sympy.Rational, simple) if exact else (sympy.S.One, *map(sympy.Float, values[used[1:]]))
        found.append(sympy.Add(*(number * candidates[at] for number, at in zip(numbers, used, strict=True))))
    return found
