"""Kernel ridge regression that tunes itself by its leave-one-out error."""

import math

import numpy as np
import scipy

from symeq.arrays import Floats

_WIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0)
_RIDGES = np.geomspace(1e-3, 10, 9)


def similarities(first: Floats, second: Floats, width: float) -> Floats:
    return np.exp(-scipy.spatial.distance.cdist(first, second, "sqeuclidean") / (width * first.shape[1]))


def fit_smoother(features: Floats, targets: Floats) -> tuple[float, Floats]:
    """The width and the weights such that similarities(new, features, width) @ weights predicts centred targets."""
    best = math.inf, 1.0, np.zeros(targets.shape)
    for width in _WIDTHS:
        values, vectors = np.linalg.eigh(similarities(features, features, width))
        for ridge in _RIDGES:
            shrunk = vectors / (values + ridge)
            weights = shrunk @ (vectors.T @ targets)
            error = float(np.sum((weights / np.sum(shrunk * vectors, axis=1)[:, None]) ** 2))
            best = min(best, (error, width, weights), key=lambda option: option[0])
    return best[1:]
