"""The posterior score of a system of equations, from its linearised regression.

One prior scale shared by all weights would be set by the strongest term and drop the weak ones. So each weight
has a Cauchy prior at the scale where its term is as large as its equation's rate, integrated by Laplace's method.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symeq.arrays import Floats, Ints
from symeq.bayes.prior import ModelPrior
from symeq.dynamics.shooting import Linearised
from symeq.search.problem import Model

# For the search's caps only: how much cheaper than the current terms a rival's may be, and the least one costs.
_SLACK, _CHEAPEST_TERM = 4.0, 3.0


@dataclass(frozen=True, eq=False)
class SystemPrior:
    """Each equation has its own prior over its terms. Arrays are by the library's columns."""

    by_column: Floats
    by_size: Floats
    """(equations, sizes)"""
    members: Floats
    """(columns, equations): one where the column counts towards the equation's size."""
    scales: Floats
    kinds: Ints
    """Columns of one kind are the same term in different equations."""
    refunds: Floats
    """What a column gets back if its term is already in another equation."""

    @classmethod
    def of(cls, priors: list[ModelPrior], scales: Floats, kinds: Ints, refunds: Floats) -> "SystemPrior":
        """The columns of the equations come one after another. Any further ones are parameters."""
        by_column, members = np.zeros(len(scales)), np.zeros((len(scales), len(priors)))
        by_size, start = np.full((len(priors), len(scales) + 1), -np.inf), 0
        for equation, prior in enumerate(priors):
            own = slice(start, start := start + len(prior.by_column))
            by_column[own], members[own, equation] = prior.by_column, prior.counted
            by_size[equation, : len(prior.by_size)] = prior.by_size
        return cls(by_column, by_size, members, scales, kinds, refunds)

    def __call__(self, models: Ints) -> Floats:
        sizes = self.members[models].sum(axis=1).astype(np.int64)
        alone = self.by_column[models].sum(axis=1) + self.by_size[np.arange(len(self.by_size)), sizes].sum(axis=1)
        kinds = self.kinds[models]
        repeated = np.tril(kinds[:, :, None] == kinds[:, None, :], -1).any(axis=2)
        return alone + (self.refunds[models] * repeated).sum(axis=1)


@dataclass(frozen=True, eq=False)
class SystemJudge:
    """Models are numbered by their place in the linearised columns."""

    linearised: Linearised
    prior: SystemPrior
    current: Model

    @cached_property
    def _columns(self) -> Ints:
        return np.array(self.linearised.columns, np.int64)

    @cached_property
    def _gram(self) -> Floats:
        """Of the columns in units of their prior scale, and the response."""
        problem = self.linearised.problem
        scaled = problem.columns * (problem.scales * np.append(self.prior.scales[self._columns], 1.0))[:, None]
        return scaled @ scaled.T

    def variance(self, rss: Floats) -> Floats:
        """The likeliest factor on the noise variance."""
        problem = self.linearised.problem
        return np.maximum(rss * problem.scales[-1] ** 2 / problem.rows, self.linearised.lowest_scale**2)

    def _log_likelihood(self, rss: Floats) -> Floats:
        problem, variance = self.linearised.problem, self.variance(rss)
        return -0.5 * (rss * problem.scales[-1] ** 2 / variance + problem.rows * np.log(variance))

    def _price(self, models: Ints, rss: Floats) -> Floats:
        gram = self._gram[models[:, :, None], models[:, None, :]]
        diagonal = np.arange(models.shape[1])
        variance = self.variance(rss)[:, None]
        gram[:, diagonal, diagonal] *= 1 + 1e-14  # A Gram matrix is rounded at its largest entries.
        weights = np.linalg.solve(gram, self._gram[-1][models][:, :, None])[:, :, 0]
        gram[:, diagonal, diagonal] += variance * 2 / math.pi  # A weight that the data cannot see keeps its prior.
        occam = 0.5 * (np.linalg.slogdet(gram)[1] - models.shape[1] * np.log(variance[:, 0] * 2 / math.pi))
        return occam + np.log1p(weights**2).sum(axis=1) - self.prior(self._columns[models])

    def score(self, models: Ints, rss: Floats) -> Floats:
        return self._log_likelihood(rss) - self._price(models, rss)

    @cached_property
    def _current_price(self) -> float:
        lowest = np.array([self.linearised.problem.lowest_rss])
        return float(self._price(np.array([self.current], np.int64), lowest)[0])

    def bound(self, required: Model, size: int, rss: Floats) -> Floats:
        """A working bound, not a proof: prices differ between terms."""
        extra, mean = size - len(self.current), self._current_price / max(len(self.current), 1)
        price = self._current_price + extra * (_CHEAPEST_TERM if extra > 0 else 1.3 * mean)
        return self._log_likelihood(rss) - price + _SLACK
