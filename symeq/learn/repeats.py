"""Rows that stand for several observations each."""

from typing import Any

import numpy as np

from symeq.arrays import Floats
from symeq.errors import InputError
from symeq.learn.matrices import finite_array
from symeq.learn.observations import Observations

_MOST_CELLS = 100_000_000


def distinct_rows(data: Observations, terms: int) -> int | None:
    """How many rows differ, where that may be few enough for the terms to interpolate."""
    block = data.sample
    if len(block) < data.count or len(np.unique(block.response)) >= min(data.count, 2 * terms):
        return None
    return len({row.tobytes() for row in np.vstack([block.values, block.response]).T})


def repeat_rows(X: np.ndarray, y: np.ndarray, counts: Any) -> tuple[np.ndarray, np.ndarray, Floats | None]:
    """Each row as often as its count, rounded up, and the weights that make up for the rounding, if any."""
    if counts is None:
        return X, y, None
    counts = finite_array(counts, "sample_weight")
    if counts.shape not in ((), (len(X),)):
        raise InputError(f"`sample_weight` has shape {counts.shape}. Give one value for each of the {len(X):,} rows.")
    counts = np.broadcast_to(counts, len(X))
    if (counts < 0).any() or not counts.any():
        raise InputError("`sample_weight` counts repeats, so no weight may be negative and not all may be zero.")
    copies = np.ceil(counts)
    if copies.sum() > len(X) and copies.sum() * X.shape[1] > _MOST_CELLS:
        raise InputError(
            f"`sample_weight` counts repeats, and {copies.sum():,.0f} rows are too many: the limit on rows times "
            f"columns is {_MOST_CELLS:,}. If the weights are relative, divide them by their largest."
        )
    picks = np.arange(len(X)).repeat(copies.astype(np.int64))
    return X[picks], y[picks], None if (copies == counts).all() else counts[picks] / copies[picks]
