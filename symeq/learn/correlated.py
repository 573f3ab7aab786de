"""Regression with noise that is correlated between rows: by a given covariance, or in time."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from symeq.arrays import Floats, Ints
from symeq.bayes.autoregression import Autoregression, most_evident, restricted_likelihood
from symeq.bayes.rules import Rules
from symeq.errors import InputError
from symeq.learn.matrices import positive_definite
from symeq.learn.noise import ConstantNoise, CorrelatedNoise
from symeq.learn.observations import Observations
from symeq.learn.regression import Regression
from symeq.parallel import Runner
from symeq.results.records import Noise
from symeq.rows import Block
from symeq.search.problem import EXACT_RSS
from symeq.terms.design import Design

_ROUNDS = 5


@dataclass(frozen=True, eq=False)
class GivenCorrelation(CorrelatedNoise):
    """The rows must come as one block, scaled by their error bars."""

    correlation: Floats = field(kw_only=True)
    _roots: dict[bytes, Floats] = field(default_factory=dict)

    def _root(self, positions: Ints) -> Floats:
        if (key := positions.tobytes()) not in self._roots:
            self._roots[key] = scipy.linalg.cholesky(self.correlation[np.ix_(positions, positions)], lower=True)
        return self._roots[key]

    def decorrelate(self, positions: Ints, matrix: Floats) -> Floats:
        return scipy.linalg.solve_triangular(self._root(positions), matrix.T, lower=True, check_finite=False).T

    def log_jacobian(self, positions: Ints) -> float:
        return -float(np.log(np.diag(self._root(positions))).sum())


def read_covariance(covariance: Any, rows: int) -> tuple[Floats, GivenCorrelation]:
    """The error bars, and what remains of the covariance once the rows are divided by them."""
    matrix = positive_definite(covariance, "noise_covariance", rows, "row of the data")
    if matrix.ndim != 2:
        raise InputError("`noise_covariance` must be a square matrix. Give independent error bars as `sigma`.")
    sigma = np.sqrt(np.diag(matrix))
    return sigma, GivenCorrelation(known=True, correlation=matrix / sigma / sigma[:, None])


@dataclass(frozen=True)
class AutocorrelatedNoise(CorrelatedNoise):
    """Each block starts afresh, which costs a few rows' information in tens of thousands."""

    process: Autoregression = field(default_factory=Autoregression)

    def decorrelate(self, positions: Ints, matrix: Floats) -> Floats:
        return self.process.whiten(positions, matrix)

    def log_jacobian(self, positions: Ints) -> float:
        return self.process.log_jacobian(positions)

    def record(self, scale: float) -> Noise:
        plain = super().record(scale)
        if not self.process.partials:
            return plain
        return replace(
            plain, kind="known" if self.known else "autocorrelated", autoregression=self.process.coefficients
        )


def _head(share: float, block: Block) -> Block:
    return block[np.arange(int(np.ceil(share * len(block))))]


def with_consecutive_sample(data: Observations) -> Observations:
    """Rows at even steps would hide the correlation of neighbours."""
    return replace(data, sample=Block.join(data.rows.map(partial(_head, len(data.sample) / data.count))))


def regress_in_time(data: Observations, design: Design, rules: Rules, runner: Runner) -> Regression:
    """Choose the terms and the autoregression of the noise in turn, until the terms repeat."""
    latest = Regression.run(data.rows, design, ConstantNoise(rules.known_noise), rules, runner)
    sample, tried = data.sample, set()
    runs: list[Regression] = []
    while len(runs) < _ROUNDS and (terms := latest.winner.columns) not in tried and not runner.expired:
        if latest.winner.rss < EXACT_RSS or len(terms) >= len(sample):
            break
        tried.add(terms)
        matrix = np.vstack([design.subset(terms)(sample.values, sample.scales), sample.response * sample.scales])
        process = most_evident(partial(restricted_likelihood, matrix, sample.positions, rules.known_noise), len(sample))
        latest = Regression.run(data.rows, design, AutocorrelatedNoise(rules.known_noise, process), rules, runner)
        runs.append(latest)
    if runner.expired:
        # A search cut short may have found less than the one before it, and the noise is not settled.
        return max(runs, key=lambda run: run.log_mass, default=latest).cut_short()
    return latest
