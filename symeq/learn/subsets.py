"""The exact search on a plain matrix."""

from concurrent.futures import Executor
from typing import Any

import numpy as np

from symeq.arrays import LARGEST_VALUE
from symeq.errors import InputError
from symeq.options import check_count
from symeq.parallel import Runner, serial_blas
from symeq.search.exact import best_of_each_size
from symeq.search.problem import Problem
from symeq.tables import as_matrix

_MOST_LISTED = 100_000


def best_subsets(
    K: Any, y: Any, max_terms: int = 8, top: int = 10, *, executor: Executor | None = None
) -> dict[int, list[tuple[tuple[int, ...], float]]]:
    """The subsets of K's columns that fit y best by least squares, exactly, for every size.

    K and y are taken as they are: no intercept and no centring. Subsets whose columns are linearly dependent
    are not listed. The time can grow exponentially with `max_terms`; Ctrl-C stops it.

    Args:
        K: Shape (rows, columns). There may be more columns than rows.
        y: Shape (rows,).
        max_terms: The largest size.
        top: How many subsets to list for each size.
        executor: Where to run the chunks of the search. By default, threads on all cores.

    Returns:
        {size: [(column indices, residual sum of squares), ...]}, best first.

    >>> found = best_subsets([[1, 0], [0, 1], [0, 0]], [3, 4, 0], max_terms=1)
    >>> [(columns, round(rss, 9)) for columns, rss in found[1]]
    [((1,), 9.0), ((0,), 16.0)]
    """
    check_count("max_terms", max_terms)
    check_count("top", top)
    if top > _MOST_LISTED:
        raise InputError(f"`top` is {top:,}, and the limit is {_MOST_LISTED:,}.")
    both, response = as_matrix(K, "K", spare=1), as_matrix(y, "y")
    if response.shape != (len(both), 1):
        raise InputError(f"y must hold one value for each of K's {len(both):,} rows, but its shape is {np.shape(y)}.")
    both[:, -1:] = response
    with serial_blas():
        problem = Problem.from_factor(both, len(both))
        if not 1 / LARGEST_VALUE < problem.scales[-1] < LARGEST_VALUE:
            raise InputError(f"y is too large or too small to square (beyond {LARGEST_VALUE:g}). Change its unit.")
        found = best_of_each_size(problem, min(max_terms, problem.rows, problem.terms), top, Runner(executor))
    unit = problem.scales[-1] ** 2
    return {
        size: list(zip(map(tuple, leaders.models.tolist()), (leaders.rss * unit).tolist(), strict=True))
        for size, leaders in found.items()
    }
