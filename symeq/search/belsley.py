"""Belsley's decomposition of each coefficient's variance over the singular directions of the columns."""

import numpy as np

from symeq.arrays import EPSILON, Floats

# Belsley's threshold: from this condition index up, a direction is a near-dependence.
HARMFUL_INDEX = 30.0


def variance_proportions(unit_columns: Floats) -> tuple[Floats, Floats]:
    """The condition indices, rising, and (columns, indices): the share of each variance that each causes."""
    if not unit_columns.size:
        return np.zeros(0), np.zeros((0, 0))
    _, singular, directions = np.linalg.svd(unit_columns, full_matrices=len(unit_columns) < unit_columns.shape[1])
    singular = np.maximum(np.pad(singular, (0, len(directions) - len(singular))), EPSILON)
    parts = (directions.T / singular) ** 2
    return singular[0] / singular, parts / parts.sum(axis=1, keepdims=True)


def entanglement(unit_columns: Floats) -> Floats:
    """Per column, the share of its variance due to the near-dependences, or else to the weakest direction."""
    indices, proportions = variance_proportions(unit_columns)
    return proportions[:, indices >= min(HARMFUL_INDEX, indices[-1])].sum(axis=1)
