"""Laplace's approximation: near its best fit, a nonlinear model is the linear one spanned by its Jacobian.

The parameters get the Zellner-Siow prior of that linear model. It does not depend on their units or on how the
model is parametrised, and a model that is linear anyway has the same evidence as it has in `fit`.
"""

import math
from dataclasses import dataclass

import numpy as np

from symeq.arrays import Flags, Floats, norms
from symeq.bayes.evidence import ZellnerSiow
from symeq.search.problem import EXACT_RSS

# A singular value of the unit Jacobian this small is a direction that the data do not see.
_UNSEEN = 1e-11
# A parameter with more than this share in such a direction is not determined.
_INVOLVED = 1e-4
_IN_SPAN = 1e-20


@dataclass(frozen=True)
class Judge:
    """The log evidence of models of one response under one weighting of its rows."""

    evidence: ZellnerSiow
    log_jacobian: float
    rounding: float
    """The unit rss below which no fit counts as better."""

    @classmethod
    def of(cls, response: Floats, scales: Floats, known_noise: bool, rounding: float = EXACT_RSS) -> "Judge":
        length = float(norms((response * scales)[:, None])[0]) or 1.0
        unit, constant = response * scales / length, scales / norms(scales[:, None])
        offset = float(unit @ constant)
        centred = max(float(np.sum((unit - offset * constant) ** 2)), EXACT_RSS)
        evidence = ZellnerSiow(len(response), length, offset, centred, known_noise)
        return cls(evidence, float(np.log(scales).sum()), rounding)

    def __call__(self, size: int, intercept: bool, rss: float) -> float:
        unit_rss = max(rss / self.evidence.length / self.evidence.length, self.rounding)
        return float(self.evidence(size, intercept, np.array([unit_rss]))[0]) + self.log_jacobian


@dataclass(frozen=True, eq=False)
class Tangent:
    rank: int
    root: Floats
    """C such that C Cᵀ is the covariance, within the directions that the data see."""
    undetermined: Flags
    condition: float
    log_evidence: float
    gain: float
    """The rss that a Gauss-Newton step would still remove."""

    @classmethod
    def at(cls, triangle: Floats, judge: Judge) -> "Tangent":
        """`triangle` is the QR factor of the scaled [Jacobian, 1, residuals]."""
        jacobian, constant, residuals = triangle[:, :-2], triangle[:, -2] / norms(triangle[:, -2:-1]), triangle[:, -1]
        lengths = norms(jacobian)
        lengths[lengths == 0] = 1.0
        left, singular, right = np.linalg.svd(jacobian / lengths, full_matrices=False)
        rank = int((singular > _UNSEEN).sum())
        left, right = left[:, :rank], right[:rank]
        intercept = bool(np.sum((constant - left @ (constant @ left)) ** 2) < _IN_SPAN)
        rss, freedom = float(residuals @ residuals), judge.evidence.rows - rank
        variance = 1.0 if judge.evidence.known_noise else rss / freedom if freedom else math.nan
        root = right.T / singular[:rank] / lengths[:, None] * math.sqrt(variance)
        return cls(
            rank,
            root,
            1 - np.sum(right**2, axis=0) > _INVOLVED**2,
            float(singular[0] / max(singular[-1], 1e-300)) if len(singular) else 1.0,
            judge(rank, intercept, rss),
            float(np.sum((residuals @ left) ** 2)),
        )
