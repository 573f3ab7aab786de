"""Columns that repeat each other, or that are exact combinations of others."""

from collections.abc import Sequence

import numpy as np

from symeq.arrays import Floats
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


def identities(problem: Problem, order: Sequence[int], most: int) -> list[tuple[int, list[int], Floats]]:
    """Up to `most` exact relations (column, earlier columns, coefficients in the original units)."""
    kept = independent_columns(problem, order)
    position = {column: place for place, column in enumerate(order)}
    found = []
    for column in [column for column in order if column not in set(kept)][: 4 * most]:
        earlier = [other for other in kept if position[other] < position[column]]
        if len(earlier) >= problem.height:  # So many columns combine into anything.
            break
        target = problem.matrix[:, column]
        weights = np.linalg.lstsq(problem.matrix[:, earlier], target)[0]
        used = [other for other, w in zip(earlier, weights, strict=True) if abs(w) > _NEGLIGIBLE_COEFFICIENT]
        weights = np.linalg.lstsq(problem.matrix[:, used], target)[0]
        size = np.abs(weights).sum()
        error = np.linalg.norm(problem.matrix[:, used] @ weights - target)
        if size < _LARGEST_IDENTITY_COEFFICIENT and error < _IDENTITY * (1 + size) * (1 + len(used)):
            found.append((column, used, weights * problem.scales[column] / problem.scales[used]))
    return found[:most]


def same_span(problem: Problem, first: Sequence[int], second: Sequence[int]) -> bool:
    """Whether two models of one size make the same predictions, whatever the response."""
    return len(independent_columns(problem, [*first, *second])) == len(first) < problem.height
