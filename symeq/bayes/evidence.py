"""The exact evidence of a linear model under the Zellner-Siow prior.

Coefficients are N(0, g σ² (KᵀK)⁻¹), with g inverse-gamma(1/2, N/2), which makes them Cauchy. The noise
variance has Jeffreys's prior unless error bars give it. The evidence then depends on a model only through
its size and its rss. An intercept stays out of that prior, or a large offset would raise the price of every
other term. It has its own Cauchy prior, as wide as the response's root mean square.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from symeq.arrays import EPSILON, Floats
from symeq.jit import kernel
from symeq.search.problem import Problem

# The integral over log g stops where its integrand is this many nats below its peak.
_NEGLIGIBLE = 18.0


class Evidence(Protocol):
    def __call__(self, size: int, intercept: bool, rss: Floats) -> Floats:
        """The log evidence of models of `size` columns, an intercept counted, from their unit rss."""


@kernel
def _mix_over_g(
    rows: float, freedom: float, size: float, known: bool, explained: Floats, rss: Floats, out: Floats
) -> None:
    """log ∫ (1 + g)^(-size/2) L(rss + explained / (1 + g)) p(g) dg, by the trapezoid rule in log g.

    L(s) is exp(-s/2) for known noise and s^(-freedom/2) otherwise.
    """
    step = 0.5 * math.sqrt(2 / (size + 2))
    for model in range(len(rss)):
        signal = explained[model] if known else explained[model] / rss[model] * abs(freedom - size)
        centre = math.log((signal + rows) / (size + 1))
        peak, mass = -math.inf, 0.0
        for direction in (-1.0, 1.0):
            log_g = centre + direction * step / 2
            while True:
                g = math.exp(log_g)
                shrunk = explained[model] / (1 + g)
                misfit = shrunk if known else freedom * math.log1p(shrunk / rss[model])
                value = -0.5 * (size * math.log1p(g) + misfit + log_g + rows / g)
                if not value > peak - _NEGLIGIBLE:
                    break
                if value > peak:
                    mass, peak = mass * math.exp(peak - value), value
                mass += math.exp(value - peak)
                log_g += direction * step
        floor = rss[model] if known else freedom * math.log(rss[model])
        out[model] = peak + math.log(mass * step) + 0.5 * (math.log(rows / (2 * math.pi)) - floor)


@dataclass(frozen=True)
class ZellnerSiow:
    rows: int
    length: float
    """|y|, the unit of the problem's response."""
    offset: float = 0.0
    """The unit response's component along the intercept."""
    centred: float = 1.0
    """The unit rss of the intercept alone."""
    known_noise: bool = False
    """Whether the rows were divided by their true error bars."""

    @classmethod
    def of(cls, problem: Problem, intercept: int | None, known_noise: bool = False) -> "ZellnerSiow":
        offset, centred = 0.0, 1.0
        if intercept is not None:
            offset = float(problem.matrix[:, intercept] @ problem.response)
            centred = float(np.sum((problem.response - offset * problem.matrix[:, intercept]) ** 2))
        return cls(problem.rows, float(problem.scales[-1]), offset, max(centred, EPSILON**2), known_noise)

    def __call__(self, size: int, intercept: bool, rss: Floats) -> Floats:
        freedom, unit = self.rows - intercept, self.length**2 if self.known_noise else 1.0
        explained = np.maximum((self.centred if intercept else 1.0) - rss, 0.0)
        out = np.empty(len(rss))
        _mix_over_g(
            float(self.rows),
            float(freedom),
            float(size - intercept),
            self.known_noise,
            explained * unit,
            rss * unit,
            out,
        )
        if self.known_noise:
            out -= freedom / 2 * math.log(2 * math.pi)
        else:
            out += math.lgamma(max(freedom, 1) / 2) - freedom * math.log(math.sqrt(math.pi) * self.length)
        if intercept:
            # The data fix the intercept far better than its prior does, so the prior counts as locally flat.
            out -= math.log(math.pi * self.length * (1 + self.offset**2))
        return out
