"""The other ways of ranking models, each on the scale of a log evidence."""

import math
from dataclasses import dataclass

import numpy as np

from symeq.arrays import Floats
from symeq.search.problem import Model, Problem

# The paper's gamma prior on the noise precision of standardised data.
_SHAPE, _SCALE = 3.0, 0.5


def log_likelihood(rows: int, length: float, rss: Floats, known_noise: bool = False) -> Floats:
    """The Gaussian maximum, for a response of this length and unit rss."""
    if known_noise:
        return -0.5 * (rss * length**2 + rows * math.log(2 * math.pi))
    return -rows / 2 * (np.log(2 * math.pi * rss / rows) + 2 * math.log(length) + 1)


@dataclass(frozen=True)
class InformationCriterion:
    """-AIC/2, -BIC/2, or a rising function of adjusted R²."""

    name: str
    rows: int
    length: float
    known_noise: bool = False

    def __call__(self, size: int, intercept: bool, rss: Floats) -> Floats:
        if self.name == "adjusted_r2":
            return log_likelihood(self.rows, self.length, rss * self.rows / max(self.rows - size, 1e-9))
        price = 1.0 if self.name == "aic" else math.log(self.rows) / 2
        return log_likelihood(self.rows, self.length, rss, self.known_noise) - price * size


def empirical_evidence(problem: Problem, intercept: int | None, model: Model, rss: float) -> float:
    """The paper's equation 9 on standardised data, with its prior centred on the least-squares estimate."""
    rows, columns = problem.rows, problem.matrix[:, [column for column in model if column != intercept]]
    response = problem.response
    if intercept is not None:
        constant = problem.matrix[:, intercept]
        columns = columns - np.outer(constant, constant @ columns)
        response = response - constant * (constant @ response)
    size = columns.shape[1]
    standard_rss = rows * rss / max(float(response @ response), rss)
    precision = (1 - size / rows) / standard_rss
    eigenvalues = rows * np.linalg.svd(columns / np.linalg.norm(columns, axis=0), compute_uv=False) ** 2
    # With the prior centred on the estimate, the paper's ξ is the rss itself.
    return float(
        -0.5 * np.log1p(eigenvalues / precision).sum()
        - rows / 2 * math.log(2 * math.pi)
        - (rows / 2 + _SHAPE) * math.log(standard_rss / 2 + 1 / _SCALE)
        - _SHAPE * math.log(_SCALE)
        + math.lgamma(rows / 2 + _SHAPE)
        - math.lgamma(_SHAPE)
    )
