"""The linear model with Gaussian parameters and noise of any precision (Strijov's 2014 theorem).

Parameters are N(w₀, A⁻¹) and noise is N(0, B⁻¹). A precision is a number, a diagonal as a vector, or a matrix.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from symeq.arrays import Floats
from symeq.bayes.rules import Rules
from symeq.bayes.selection import select
from symeq.parallel import Runner
from symeq.search.problem import EXACT_RSS, Problem, compress
from symeq.waiting import interruptible

_MOST_UPDATES = 2000
_SETTLED = 1e-9
# A term that the data determine to under this share is switched off: its best precision is infinite.
_SWITCHED_OFF = 1e-8
# The share of the usual budget for a search that only has to find the winner, not prove it.
_BUDGET_SHARE = 0.01


@interruptible
def whiten(precision: Floats, matrix: Floats) -> tuple[Floats, float]:
    """The rows of `matrix` with unit noise, and half the log determinant of the precision."""
    if precision.ndim == 2:
        root = np.linalg.cholesky(precision).T
        return root @ matrix, float(np.log(np.diag(root)).sum())
    root = np.sqrt(np.broadcast_to(precision, len(matrix)))
    return root[:, None] * matrix, float(np.log(root).sum())


@interruptible
def spread(precision: Floats) -> Floats:
    """A matrix C whose C Cᵀ is the covariance, or its diagonal. An infinite precision gives zero."""
    if precision.ndim == 2:
        return np.asarray(np.linalg.inv(np.linalg.cholesky(precision).T), np.float64)
    return precision**-0.5


@interruptible
def stretch(root: Floats, values: Floats) -> Floats:
    """A `spread` times a vector or a matrix."""
    return root @ values if root.ndim == 2 else (root * values.T).T


@dataclass(frozen=True, eq=False)
class Whitened:
    """y - K w₀ = K (w - w₀) + noise, where the noise is independent with precision β."""

    matrix: Floats
    response: Floats
    rows: int
    log_jacobian: float

    @classmethod
    def of(cls, both: Floats, log_jacobian: float) -> "Whitened":
        """From the whitened [K, y - K w₀]."""
        factor = compress(np.array(both, order="F"))
        return cls(factor[:, :-1], factor[:, -1], len(both), log_jacobian)

    @property
    def problem(self) -> Problem:
        return Problem.from_factor(np.column_stack([self.matrix, self.response]), self.rows)

    @interruptible
    def spectrum(self, root: Floats) -> "Spectrum":
        """`root` is a `spread` of the prior."""
        scaled = self.matrix @ root if root.ndim == 2 else self.matrix * root
        left, singular, right = np.linalg.svd(scaled, full_matrices=False)
        along = left.T @ self.response
        return Spectrum(self, singular, right, along, float(np.sum((self.response - left @ along) ** 2)))

    def next_beta(self, determined: float, rss: float) -> float:
        """MacKay's update, β = (m - γ) / RSS, stopped short of rounding."""
        return max(self.rows - determined, 1e-12) / max(rss, EXACT_RSS * float(self.response @ self.response), 1e-200)


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The singular directions of the model in parameters of prior N(0, I/α). Each is a problem of its own."""

    data: Whitened
    singular: Floats
    right: Floats
    along: Floats
    """The response's component in each direction."""
    rest: float
    """Its squared length outside them."""

    def _strengths(self, alpha: float, beta: float) -> Floats:
        return beta / alpha * self.singular**2

    def determined(self, alpha: float, beta: float) -> Floats:
        """How far the data rather than the prior fix each direction. The sum is MacKay's γ."""
        strengths = self._strengths(alpha, beta)
        return strengths / (1 + strengths)

    def mean(self, alpha: float, beta: float) -> Floats:
        return self.right.T @ (beta / alpha * self.singular * self.along / (1 + self._strengths(alpha, beta)))

    def rss(self, alpha: float, beta: float) -> float:
        return self.rest + float(np.sum((self.along / (1 + self._strengths(alpha, beta))) ** 2))

    @interruptible
    def covariance_root(self, alpha: float, beta: float) -> Floats:
        narrowed = self.right.T / np.sqrt(1 + self._strengths(alpha, beta)) @ self.right
        if len(self.right) < len(narrowed):  # The data say nothing about the other directions.
            narrowed += np.eye(len(narrowed)) - self.right.T @ self.right
        return narrowed / math.sqrt(alpha)

    def log_evidence(self, alpha: float, beta: float) -> float:
        strengths = self._strengths(alpha, beta)
        misfit = beta * (self.rest + np.sum(self.along**2 / (1 + strengths)))
        normal = self.data.rows * math.log(beta / (2 * math.pi))
        return float(self.data.log_jacobian + (normal - np.log1p(strengths).sum() - misfit) / 2)

    def maximise(self, alpha: float | None, beta: float | None) -> tuple[float, float]:
        """Those of α and β that are None, at the highest evidence."""
        total, strongest = self.rest + float(self.along @ self.along), float(self.singular.max(initial=0.0)) ** 2
        noise = beta or self.data.next_beta(0.0, total)
        # A weak prior is the safe start, since a strong one is a local maximum wherever terms are collinear.
        prior = alpha or 1e-16 * noise * strongest or 1.0
        for _ in range(_MOST_UPDATES):
            last, determined = (prior, noise), float(self.determined(prior, noise).sum())
            if alpha is None and determined > _SWITCHED_OFF:
                prior = determined / max(float(np.sum(self.mean(*last) ** 2)), 1e-200)
            noise = beta or self.data.next_beta(determined, self.rss(*last))
            if np.allclose((prior, noise), last, rtol=_SETTLED, atol=0):
                break
        return prior, noise


def _evident_terms(data: Whitened, beta: float | None) -> list[int]:
    """The model that `fit` would choose."""
    size, whitened = data.matrix.shape[1], replace(data, response=data.response * math.sqrt(beta or 1.0))
    rules = Rules(np.ones(size), np.zeros(size), known_noise=beta is not None, walk_steps=0)
    rules = replace(rules, budget=rules.budget * _BUDGET_SHARE)
    return list(select(whitened.problem, rules, Runner()).posterior.ranking[0].columns)


def maximise_per_term(data: Whitened, beta: float | None) -> tuple[Floats, float]:
    """One α for each term, infinite for those switched off, and β if it is None."""
    lengths = np.linalg.norm(data.matrix, axis=0)
    variances = np.divide(1.0, lengths**2, out=np.zeros(len(lengths)), where=lengths > 0)
    if len(lengths) >= data.rows:  # The evidence is then highest where some of the terms interpolate the noise.
        variances[np.setdiff1d(range(len(lengths)), _evident_terms(data, beta))] = 0.0
    alpha, noise = data.spectrum(np.sqrt(variances)).maximise(None, beta)
    variances /= alpha
    height = -math.inf
    for _ in range(_MOST_UPDATES):
        kept = np.flatnonzero(variances)
        spectrum = replace(data, matrix=data.matrix[:, kept]).spectrum(np.sqrt(variances[kept]))
        last, height = height, spectrum.log_evidence(1.0, noise)
        if abs(height - last) < _SETTLED:
            break
        determined = spectrum.determined(1.0, noise) @ spectrum.right**2
        growth = spectrum.mean(1.0, noise) ** 2 / np.maximum(determined, 1e-300)
        variances[kept] *= np.where((determined < _SWITCHED_OFF) & (growth < 1), 0.0, growth)
        noise = beta or data.next_beta(float(determined.sum()), spectrum.rss(1.0, noise))
    with np.errstate(divide="ignore"):
        return 1 / variances, noise
