"""Stationary autoregressive noise: how to whiten it, and how to estimate it from an evidence."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from symeq.arrays import Floats, Ints

_HIGHEST_ORDER = 6
_ROWS_PER_ORDER = 10
# The bound on artanh of a partial autocorrelation, which keeps it below 0.99999.
_STRONGEST = 6.0


@dataclass(frozen=True)
class Autoregression:
    """Noise of unit variance. After a gap in the rows' `positions`, it starts afresh."""

    partials: tuple[float, ...] = ()
    """The partial autocorrelations. Any values between -1 and 1 give a stationary process."""

    def _predictors(self) -> list[tuple[Floats, float]]:
        """Levinson's recursion: per number of known rows, their weights (latest first) and the error's scatter."""
        predictors = [(np.zeros(0), 1.0)]
        for partial in self.partials:
            weights, scatter = predictors[-1]
            predictors.append(
                (np.append(weights - partial * weights[::-1], partial), scatter * math.sqrt(1 - partial**2))
            )
        return predictors

    @property
    def coefficients(self) -> tuple[float, ...]:
        """φ in e[t] = φ₁ e[t-1] + φ₂ e[t-2] + ... + independent noise."""
        return tuple(self._predictors()[-1][0].tolist())

    def _known_rows(self, positions: Ints) -> Ints:
        places = np.arange(len(positions))
        starts = np.where(np.diff(positions, prepend=-2) == 1, 0, places)
        return np.minimum(places - np.maximum.accumulate(starts), len(self.partials))

    def whiten(self, positions: Ints, matrix: Floats) -> Floats:
        """Each series along the last axis, as its standardised errors of prediction."""
        known, predictors = self._known_rows(positions), self._predictors()
        starts = [np.flatnonzero(known == count) for count in range(len(self.partials))]
        filters = [np.r_[1.0, -weights] / scatter for weights, scatter in predictors]
        out = np.empty(matrix.shape)
        for at in np.ndindex(matrix.shape[:-1] if len(positions) else (0,)):
            series = matrix[at]
            out[at] = np.convolve(series, filters[-1])[: len(series)]
            for rows, taps in zip(starts, filters, strict=False):
                out[at][rows] = series[rows[:, None] - np.arange(len(taps))] @ taps
        return out

    def log_jacobian(self, positions: Ints) -> float:
        return -float(np.log([scatter for _, scatter in self._predictors()])[self._known_rows(positions)].sum())


def most_evident(log_evidence: Callable[[Autoregression], float], rows: int) -> Autoregression:
    """Raise the order while the evidence gains more than BIC's price for it, looking one order further."""

    def process(angles: Floats) -> Autoregression:
        return Autoregression(tuple(np.tanh(angles).tolist()))

    best, best_score, angles = Autoregression(), log_evidence(Autoregression()), np.zeros(0)
    for order in range(1, min(_HIGHEST_ORDER, max(rows // _ROWS_PER_ORDER, 1)) + 1):
        found = scipy.optimize.minimize(
            lambda angles: -log_evidence(process(angles)) / rows,
            np.append(angles, 0.0),
            bounds=[(-_STRONGEST, _STRONGEST)] * order,
            options={"eps": 1e-6},
        )
        angles, score = found.x, -found.fun * rows - order * math.log(rows) / 2
        if score > best_score:
            best, best_score = process(angles), score
        elif order > len(best.partials) + 1:
            break
    return best


def restricted_likelihood(matrix: Floats, positions: Ints, known_noise: bool, noise: Autoregression) -> float:
    """The log evidence under a flat prior, up to a constant. `matrix` holds independent terms, then the response.

    The plain likelihood would underrate the correlation, since smooth terms absorb part of it.
    """
    lengths = np.maximum(np.abs(np.diag(np.linalg.qr(noise.whiten(positions, matrix).T, mode="r"))), 1e-300)
    misfit = lengths[-1] ** 2 / 2 if known_noise else (len(positions) - len(matrix) + 1) * math.log(lengths[-1])
    return float(noise.log_jacobian(positions) - np.log(lengths[:-1]).sum() - misfit)
