"""From scored models to their probabilities, and each term's."""

import math
from dataclasses import dataclass, replace

import numpy as np

from symeq.arrays import Floats, Ints
from symeq.bayes.prior import PosteriorScore
from symeq.bayes.walk import Scored
from symeq.errors import InputError
from symeq.search.dependence import same_span
from symeq.search.problem import EXACT_RSS, Model, Problem
from symeq.search.space import Constraints, measure

_RANKED = 30
# Equivalent models differ in rss by rounding alone.
_SAME_RSS = 1e-6


@dataclass(frozen=True)
class Candidate:
    columns: Model
    rss: float
    score: float
    probability: float


@dataclass(frozen=True, eq=False)
class Posterior:
    ranking: tuple[Candidate, ...]
    inclusion: Floats
    log_mass: float
    """The log of the sum of all scores: the evidence for the basis as a whole."""
    best_by_size: tuple[Candidate, ...]

    def mixed_with(self, other: "Posterior", share: float) -> "Posterior":
        """The same models, with `share` of the probability decided by another account of the same data."""
        chances = {candidate.columns: candidate.probability for candidate in other.ranking}
        ranking = [
            replace(each, probability=(1 - share) * each.probability + share * chances.get(each.columns, 0.0))
            for each in self.ranking
        ]
        ranking.sort(key=lambda candidate: -candidate.probability)
        return replace(self, ranking=tuple(ranking), inclusion=(1 - share) * self.inclusion + share * other.inclusion)


def score_models(problem: Problem, constraints: Constraints, judge: PosteriorScore, models: Ints) -> Scored:
    """The allowed ones among the rows of `models`, scored."""
    rss = measure(problem, constraints, models)
    models, rss = models[np.isfinite(rss)], rss[np.isfinite(rss)]
    scores = judge.score(models, rss)
    return Scored(models, rss, scores, scores)


def _merge_equivalents(problem: Problem, ranking: list[Candidate], costs: Floats) -> list[Candidate]:
    """Models that span the same space are one hypothesis, which the simplest of them stands for."""
    sums = np.sort([candidate.rss for candidate in ranking])
    if (np.diff(sums) > _SAME_RSS * sums[1:]).all() and sums[1:].min(initial=1.0) > EXACT_RSS:
        return ranking
    merged: list[Candidate] = []
    for candidate in ranking:
        for place, known in enumerate(merged):
            if (
                len(known.columns) == len(candidate.columns)
                and (math.isclose(known.rss, candidate.rss, rel_tol=_SAME_RSS) or known.rss + candidate.rss < EXACT_RSS)
                and same_span(problem, known.columns, candidate.columns)
            ):
                simplest = min(known, candidate, key=lambda each: (costs[list(each.columns)].sum(), each.columns))
                merged[place] = replace(simplest, probability=known.probability + candidate.probability)
                break
        else:
            merged.append(candidate)
    return sorted(merged, key=lambda candidate: -candidate.probability)


def nonempty(groups: list[Scored]) -> list[Scored]:
    groups = [group for group in groups if len(group.rss)]
    if not groups:
        raise InputError("No model meets the constraints on these data. Relax `signs`, `exclusive` or `require`.")
    return groups


def summarise(problem: Problem, groups: list[Scored], costs: Floats) -> Posterior:
    """Normalise over all the groups."""
    groups = [group for group in groups if len(group.rss)]
    scores = np.concatenate([group.scores for group in groups])
    best = np.argsort(-scores, kind="stable")[: 2 * _RANKED]
    log_mass = float(np.logaddexp.reduce(np.concatenate([group.log_mass for group in groups])))
    inclusion = np.zeros(problem.terms)
    for group in groups:
        chances = np.exp(group.log_mass - log_mass).repeat(group.models.shape[1])
        inclusion += np.bincount(group.models.ravel(), chances, problem.terms)
    # A sampled model's own score can exceed the mass that its few visits gave it.
    log_mass = max(log_mass, float(np.logaddexp.reduce(scores)))

    def candidate(group: Scored, row: int) -> Candidate:
        score = float(group.scores[row])
        return Candidate(tuple(group.models[row].tolist()), float(group.rss[row]), score, math.exp(score - log_mass))

    starts = np.cumsum([0] + [len(group.rss) for group in groups])
    owners = np.searchsorted(starts, best, side="right") - 1
    ranking = [candidate(groups[owner], at - starts[owner]) for at, owner in zip(best, owners, strict=True)]
    ranking = [each for place, each in enumerate(ranking) if place == 0 or each.score > -math.inf]
    leaders = sorted((candidate(group, int(np.argmax(group.scores))) for group in groups), key=lambda c: c.score)
    by_size = {len(leader.columns): leader for leader in leaders}
    return Posterior(
        tuple(_merge_equivalents(problem, ranking, costs)[:_RANKED]),
        np.minimum(inclusion, 1.0),
        log_mass,
        tuple(by_size[size] for size in sorted(by_size)),
    )
