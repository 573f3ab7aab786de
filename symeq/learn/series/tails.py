"""Regression under Student's noise, so that holidays and faults do not bend an equation."""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy

from symeq.arrays import Floats
from symeq.bayes.rules import Rules
from symeq.learn.noise import ConstantNoise, weighted_fit
from symeq.learn.observations import Observations
from symeq.learn.regression import Regression
from symeq.parallel import Runner
from symeq.results.records import Noise
from symeq.rows import Block
from symeq.search.problem import EXACT_RSS
from symeq.terms.design import Design

# Degrees of freedom: the customary robust choice, which costs little when the tails are lighter.
_FREEDOM = 4.0
# The gain in log likelihood over normal noise from which the tails count as heavy.
_PRICE = 2.0
_REWEIGHTINGS = 12


@dataclass(frozen=True, eq=False)
class HeavyTailedNoise:
    """Rows weighted by their distance from a fitted response. Least squares then gives Student's estimate."""

    design: Design
    coefficients: Floats
    width: float
    scatter: float
    """The root mean square of the residuals."""

    # How much larger the variance of the estimate is than the weighted problem suggests.
    INFLATION = (_FREEDOM + 3) / (_FREEDOM + 1)

    def scales(self, block: Block) -> Floats:
        return _scales(block.response - self.coefficients @ self.design(block.values), self.width)

    def record(self, scale: float) -> Noise:
        return Noise("heavy-tailed", self.scatter)


def _scales(residuals: Floats, width: float) -> Floats:
    return np.sqrt((_FREEDOM + 1) / (_FREEDOM + (residuals / width) ** 2))


def estimate_tails(design: Design, sample: Block) -> HeavyTailedNoise | None:
    """By expectation-maximisation. None if normal noise does as well, or if most rows fit exactly."""
    matrix, response, rows = design(sample.values), sample.response, len(sample)
    scales, widths = np.ones(rows), []
    for _ in range(_REWEIGHTINGS):
        coefficients = weighted_fit(matrix, response, scales) if design.terms else np.zeros(0)
        residuals = response - coefficients @ matrix
        widths.append(math.sqrt(np.mean((residuals * scales) ** 2)))
        if not widths[-1] > 1e-6 * widths[0]:
            return None
        scales = _scales(residuals, widths[-1])
    normal = -rows * (math.log(math.sqrt(2 * math.pi) * widths[0]) + 0.5)
    peak = -scipy.special.betaln(_FREEDOM / 2, 0.5) - math.log(math.sqrt(_FREEDOM) * widths[-1])
    student = rows * peak - (_FREEDOM + 1) / 2 * np.log1p((residuals / widths[-1]) ** 2 / _FREEDOM).sum()
    scatter = math.sqrt(residuals @ residuals / (rows - len(coefficients)))
    return HeavyTailedNoise(design, coefficients, widths[-1], scatter) if student > normal + _PRICE else None


def regress_robustly(data: Observations, design: Design, rules: Rules, runner: Runner) -> Regression:
    """Search under normal noise, and again with the rows reweighted if the residuals have heavy tails."""
    plain = Regression.run(data.rows, design, ConstantNoise(), rules, runner)
    if plain.winner.rss < EXACT_RSS or runner.expired:
        return plain
    if (noise := estimate_tails(design.subset(plain.winner.columns), data.sample)) is None:
        return plain
    robust = Regression.run(data.rows, design, noise, rules, runner)
    if robust.selection.timed_out:
        return replace(plain, selection=replace(plain.selection, timed_out=True))
    return replace(robust, noise=estimate_tails(design.subset(robust.winner.columns), data.sample) or noise)
