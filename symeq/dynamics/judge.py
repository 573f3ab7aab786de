"""The posterior score of a system of equations, from its linearised regression.

One prior scale shared by all weights would be set by the strongest term and drop the weak ones. So each weight
has a Cauchy prior at the scale where its term is as large as its equation's rate, integrated by Laplace's method.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symeq.arrays import LARGEST_VALUE, Floats, Ints
from symeq.dynamics.offer import SystemPrior
from symeq.dynamics.shooting import Linearised
from symeq.search.problem import Model
from symeq.search.space import Constraints, measure

# For the search's caps only: how much cheaper than the current terms a rival's may be, and the least one costs.
_SLACK, _CHEAPEST_TERM = 4.0, 3.0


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
        lengths = problem.scales * np.append(self.prior.scales[self._columns], 1.0)
        scaled = problem.columns * np.minimum(lengths, LARGEST_VALUE)[:, None]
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
        # Enough to stay invertible: a Gram matrix is rounded at its largest entries.
        gram[:, diagonal, diagonal] += 1e-14 * (gram[:, diagonal, diagonal] + variance)
        weights = np.linalg.solve(gram, self._gram[-1][models][:, :, None])[:, :, 0]
        gram[:, diagonal, diagonal] += variance * 2 / math.pi  # A weight that the data cannot see keeps its prior.
        occam = 0.5 * (np.linalg.slogdet(gram)[1] - models.shape[1] * np.log(variance[:, 0] * 2 / math.pi))
        return occam + np.log1p(weights**2).sum(axis=1) - self.prior(self._columns[models])

    def score(self, models: Ints, rss: Floats) -> Floats:
        return self._log_likelihood(rss) - self._price(models, rss)

    @cached_property
    def _current_price(self) -> float:
        model = np.array([self.current], np.int64)
        rss = np.fmin(measure(self.linearised.problem, Constraints(), model), 1.0)
        return float(self._price(model, rss)[0])

    def bound(self, required: Model, size: int, rss: Floats) -> Floats:
        """A working bound, not a proof: prices differ between terms."""
        extra, mean = size - len(self.current), self._current_price / max(len(self.current), 1)
        price = self._current_price + extra * (_CHEAPEST_TERM if extra > 0 else 1.3 * mean)
        return self._log_likelihood(rss) - price + _SLACK
