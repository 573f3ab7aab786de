"""Covariances and precisions as users give them."""

from typing import Any

import numpy as np

from symeq.arrays import EPSILON, Floats
from symeq.errors import InputError
from symeq.waiting import interruptible

# This takes 200 MB a copy, and seconds to factor.
LARGEST_MATRIX = 5000
_ASYMMETRY = 1e-8


def finite_array(given: Any, name: str) -> Floats:
    """A number or an array of numbers, as floats."""
    try:
        array = np.asarray(given).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"`{name}` must be a real number or an array of them, not {type(given).__name__}.") from None
    if not np.isfinite(array).all():
        raise InputError(f"`{name}` holds a blank or an infinity. Give finite numbers.")
    return array


@interruptible
def positive_definite(given: Any, name: str, size: int, entry: str) -> Floats:
    """A positive number, a diagonal as a vector, or a full matrix, with one line for each `entry`."""
    array = finite_array(given, name)
    if array.shape not in ((), (size,), (size, size)):
        raise InputError(f"`{name}` has shape {array.shape}, but needs one line for each {entry}: {size:,} in all.")
    if array.ndim == 2 and size > LARGEST_MATRIX:
        raise InputError(f"`{name}` has {size:,} rows, and the limit for a full matrix is {LARGEST_MATRIX:,}.")
    diagonal = np.diag(array) if array.ndim == 2 else array
    if (diagonal <= 0).any():
        raise InputError(f"`{name}` is not positive definite: its diagonal holds {diagonal.min():g}. Make it positive.")
    if array.ndim < 2:
        return array
    unit = array / np.sqrt(diagonal) / np.sqrt(diagonal)[:, None]
    if np.abs(unit - unit.T).max() > _ASYMMETRY:
        raise InputError(f"`{name}` is not symmetric, so it is not positive definite. Give the whole matrix.")
    try:
        # The shift refuses a singular matrix that rounding has left barely positive.
        np.linalg.cholesky(unit - 4 * size * EPSILON * np.eye(size))
    except np.linalg.LinAlgError:
        raise InputError(
            f"`{name}` is not positive definite: it has an eigenvalue of zero or less. Check its entries, or add "
            "a small amount to its diagonal."
        ) from None
    return (array + array.T) / 2
