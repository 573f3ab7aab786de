"""Names for the array types used throughout."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

EPSILON = float(np.finfo(np.float64).eps)
# Larger values would overflow when squared and summed, so a term that reaches them counts as undefined.
LARGEST_VALUE = 1e150


def frozen(values: ArrayLike) -> Floats:
    """A read-only float copy, for the fields of immutable results."""
    copy = np.array(values, dtype=np.float64)
    copy.flags.writeable = False
    return copy


def norms(matrix: Floats) -> Floats:
    """The length of each column, without overflow or underflow of the squares."""
    largest = np.abs(matrix).max(axis=0, initial=0.0)
    return largest * np.linalg.norm(matrix / np.where(largest > 0, largest, 1.0), axis=0)


def covariance_root(covariance: Floats) -> Floats:
    """A matrix C with C Cᵀ = covariance, whatever the units. Variances may be zero."""
    errors = np.sqrt(np.diag(covariance))
    units = np.where(errors > 0, errors, 1.0)
    spreads, axes = np.linalg.eigh(covariance / units / units[:, None])
    return errors[:, None] * axes * np.sqrt(np.maximum(spreads, 0.0))
