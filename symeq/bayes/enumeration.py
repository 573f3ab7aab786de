"""Weighing every model, where there are few enough."""

import itertools
import math

import numpy as np

from symeq.arrays import Ints
from symeq.bayes.prior import PosteriorScore
from symeq.bayes.walk import Scored
from symeq.search.problem import Problem
from symeq.search.scs import Family
from symeq.search.space import measure

# Up to this many models, and multiply-adds to measure them, take about a tenth of a second.
_ENUMERABLE, _WORK = 70_000, 1e9
# So many of each size are scored whatever their fit, to be ranked as rivals.
_ALWAYS_SCORED = 64
# All the models that score this far below the best hold under a millionth of the probability.
_NEGLIGIBLE = 25.0


def is_enumerable(problem: Problem, families: list[Family], largest: int) -> bool:
    most = min(_ENUMERABLE, _WORK / (largest**2 * problem.height + 1))
    counts = (
        math.comb(len(family.candidates), free)
        for family in families
        for free in range(largest - len(family.constraints.required) + 1)
    )
    return all(total <= max(most, len(families)) for total in itertools.accumulate(counts))


def every_model(family: Family, largest: int) -> list[Ints]:
    """One array for each size."""
    required, groups = np.array(family.constraints.required, np.int64), []
    subsets = np.zeros((1, 0), np.int64)
    for size in range(min(largest - len(required), len(family.candidates)) + 1):
        if size:
            parents, added = np.nonzero(subsets.max(axis=1, initial=-1)[:, None] < np.arange(len(family.candidates)))
            subsets = np.column_stack([subsets[parents], added])
        groups.append(np.column_stack([np.tile(required, (len(subsets), 1)), family.candidates[subsets]]))
    return groups


def weigh_all(
    problem: Problem, families: list[Family], judge: PosteriorScore, largest: int
) -> tuple[list[Scored], int]:
    """The allowed models that matter, by family and size and in order of rss, and how many were measured."""
    groups, best, count = [], -math.inf, 0
    for family in families:
        for models in every_model(family, largest):
            rss, count = measure(problem, family.constraints, models), count + len(models)
            order = np.argsort(rss, kind="stable")[: np.isfinite(rss).sum()]
            if len(order) > _ALWAYS_SCORED:
                marks = rss[order[::_ALWAYS_SCORED]]
                bounds = judge.bound(family.constraints.required, models.shape[1], marks)
                order = order[: _ALWAYS_SCORED * max(int((bounds > best - _NEGLIGIBLE).sum()), 1)]
            models = np.sort(models[order], axis=1)
            scores = judge.score(models, rss[order])
            groups.append(Scored(models, rss[order], scores, scores))
            best = scores.max(initial=best)
    return groups, count
