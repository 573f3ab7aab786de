"""How likely each model is before the data are seen."""

import math
from dataclasses import dataclass

import numpy as np

from symeq.arrays import Flags, Floats, Ints
from symeq.bayes.evidence import Evidence
from symeq.search.problem import Model

# Prior odds of an intercept, and of "no variable matters" against each other size. With these, pure noise
# yields a term in under 5% of trials, however small the basis.
_INTERCEPT_ODDS = 1 / 6
_NOTHING_ODDS = 6.0
# The prior price of proportional noise, in nats: constant noise is the simpler account.
PROPORTIONAL_PRICE = 3.0


def _log_symmetric_sums(log_weights: Floats, largest: int) -> Floats:
    """For each size up to `largest`, the log of the summed products of weights over all subsets."""
    sums = np.full(largest + 1, -np.inf)
    sums[0] = 0.0
    running = np.zeros(len(log_weights) + 1)
    for size in range(1, min(largest, len(log_weights)) + 1):
        running = np.concatenate([[-np.inf], np.logaddexp.accumulate(running[:-1] + log_weights)])
        sums[size] = running[-1]
    return sums


@dataclass(frozen=True, eq=False)
class ModelPrior:
    """log prior = by_size[number of counted columns] + the sum of by_column."""

    by_column: Floats
    by_size: Floats
    counted: Flags
    """The columns that are free to come and go, the intercept aside."""

    @classmethod
    def uniform(cls, counted: Flags, log_odds: Floats, largest: int) -> "ModelPrior":
        """Every model equally likely, apart from the user's odds per term."""
        return cls(log_odds, np.zeros(largest + 1), counted)

    @classmethod
    def sparse(
        cls, counted: Flags, log_odds: Floats, largest: int, costs: Floats, free_intercept: int | None
    ) -> "ModelPrior":
        """Every size equally likely. Within a size, a term's weight is exp(-cost)."""
        by_size = -_log_symmetric_sums(-costs[counted], largest)
        by_size[np.isinf(by_size)] = -np.inf
        by_size[0] += math.log(_NOTHING_ODDS)
        by_column = log_odds - np.where(counted, costs, 0.0)
        if free_intercept is not None:
            by_column[free_intercept] += math.log(_INTERCEPT_ODDS)
        return cls(by_column, by_size, counted)

    def __call__(self, models: Ints) -> Floats:
        return self.by_column[models].sum(axis=1) + self.by_size[self.counted[models].sum(axis=1)]

    def highest(self, required: Model, size: int) -> float:
        """The most that a model of this size can have, if it adds only counted columns to `required`."""
        free = size - len(required)
        best = np.sort(self.by_column[self.counted])[::-1][:free]
        return float(self.by_column[list(required)].sum() + best.sum() + self.by_size[free])


@dataclass(frozen=True, eq=False)
class PosteriorScore:
    """Log evidence plus log prior: the search's judge."""

    evidence: Evidence
    prior: ModelPrior
    intercept: int | None

    def log_evidence(self, models: Ints, rss: Floats) -> Floats:
        out = np.full(len(rss), -np.inf)
        has_intercept = (models == self.intercept).any(axis=1)
        for intercept in (False, True):
            picks = (has_intercept == intercept) & np.isfinite(rss)
            if picks.any():
                out[picks] = self.evidence(models.shape[1], intercept, rss[picks])
        return out

    def score(self, models: Ints, rss: Floats) -> Floats:
        return self.log_evidence(models, rss) + self.prior(models)

    def bound(self, required: Model, size: int, rss: Floats) -> Floats:
        return self.evidence(size, self.intercept in required, rss) + self.prior.highest(required, size)
