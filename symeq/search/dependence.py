"""Columns that repeat each other, or that are exact combinations of others."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import scipy

from symeq.arrays import Floats, Ints
from symeq.search.orthogonal import DEPENDENT
from symeq.search.problem import Problem

# Merely near-parallel columns, such as high powers on a narrow range, cancel only with huge coefficients.
_LARGEST_IDENTITY_COEFFICIENT = 1e3
_NEGLIGIBLE_COEFFICIENT = 1e-7
# Rounding of the data leaves an identity this exact; a chance near-dependence rarely gets this far.
_IDENTITY = 1e-14


def independent_columns(problem: Problem, order: Sequence[int]) -> list[int]:
    """The columns of `order` that are not combinations of earlier ones."""
    basis = np.empty((min(len(order), problem.height), problem.height))
    kept: list[int] = []
    for column in order:
        if len(kept) == len(basis):
            break
        rest, known = problem.columns[column, : problem.height], basis[: len(kept)]
        for _ in range(2):  # Gram-Schmidt needs a second pass to stay orthogonal.
            rest = rest - (known @ rest) @ known
        length = np.sqrt(rest @ rest)
        if length >= DEPENDENT:
            basis[len(kept)] = rest / length
            kept.append(column)
    return kept


def duplicates(problem: Problem, order: Sequence[int]) -> dict[int, int]:
    """Each column that is a multiple of one earlier in `order`, and that earlier column."""
    columns = problem.columns[list(order)]
    # Multiples have the same shadow on any direction, so sorting by one brings them together.
    shadows = np.abs(columns @ np.cos(np.arange(columns.shape[1]) ** 2.0))
    ranked = np.argsort(shadows, kind="stable")
    found: dict[int, int] = {}
    for group in np.split(ranked, np.flatnonzero(np.diff(shadows[ranked]) > 1e-10) + 1):
        places = np.sort(group)
        while len(places) > 1:
            first, others = columns[places[0]], columns[places[1:]]
            same = np.linalg.norm(others - np.outer(others @ first, first), axis=1) < DEPENDENT
            found.update({order[place]: order[places[0]] for place in places[1:][same]})
            places = places[1:][~same]
    return found


def _combination(triangle: Floats, used: Ints, column: int) -> Floats:
    """The weights on `used` of a later column of the triangle, if it is their combination."""
    if not len(used):
        return np.zeros(0)
    return scipy.linalg.solve_triangular(triangle[np.ix_(used, used)], triangle[used, column], check_finite=False)


def identities(problem: Problem, wanted: Callable[[int], bool], most: int) -> list[tuple[int, list[int], Floats]]:
    """Up to `most` exact relations (a wanted column, earlier columns, coefficients in the original units)."""
    # More columns than rows combine into anything.
    count = min(problem.terms, problem.height)
    triangle = problem.matrix if problem.height > problem.terms else problem.triangle(range(count))
    dependent = np.abs(triangle.diagonal()[:count]) < DEPENDENT
    found = []
    for column in itertools.islice(filter(wanted, np.flatnonzero(dependent).tolist()), 4 * most):
        earlier = np.flatnonzero(~dependent[:column])
        used = earlier[np.abs(_combination(triangle, earlier, column)) > _NEGLIGIBLE_COEFFICIENT].tolist()
        own = problem.triangle([*used, column])
        weights = _combination(own, np.arange(len(used)), len(used))
        size = np.abs(weights).sum()
        if size < _LARGEST_IDENTITY_COEFFICIENT and abs(own[-2, -2]) < _IDENTITY * (1 + size) * (1 + len(used)):
            found.append((column, used, weights * problem.scales[column] / problem.scales[used]))
        if len(found) == most:
            break
    return found


def same_span(problem: Problem, first: Sequence[int], second: Sequence[int]) -> bool:
    """Whether two models of one size make the same predictions, whatever the response."""
    others, size = sorted({*second} - {*first}), len(first)
    outside = problem.triangle([*first, *others])[size:, size:-1]
    return size < problem.height and bool((np.linalg.norm(outside, axis=0) < DEPENDENT).all())
