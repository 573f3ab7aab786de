"""The paper's own procedure, as published."""

import math
from dataclasses import replace

import numpy as np

from symeq.arrays import Ints
from symeq.bayes.criteria import empirical_evidence
from symeq.bayes.evidence import ZellnerSiow
from symeq.bayes.posterior import Posterior, nonempty, score_models, summarise
from symeq.bayes.prior import ModelPrior, PosteriorScore
from symeq.bayes.rules import Rules
from symeq.parallel import Runner
from symeq.search.problem import Problem
from symeq.search.rating import Rated, published_search
from symeq.search.scs import Family


def weigh_as_published(
    problem: Problem,
    rules: Rules,
    families: list[Family],
    judge: PosteriorScore,
    largest: int,
    runner: Runner,
) -> tuple[Posterior, Rated]:
    """Algorithm 3 on centred data, then one criterion over what it listed."""
    centred, constraints = families[-1], families[0].constraints
    rated = published_search(problem, centred.constraints, centred.candidates, largest, runner)
    listed: list[Ints] = [leaders.found().models for leaders in rated.leaders]
    if rules.criterion == "rating":
        listed = [np.sort(np.concatenate([centred.constraints.required, rated.chosen]).astype(np.int64))[None]]
    groups = []
    for models in listed:
        group = score_models(problem, constraints, judge, models)
        scores = group.scores
        if rules.criterion == "empirical":
            pairs = zip(group.models.tolist(), group.rss, strict=True)
            scores = np.array([empirical_evidence(problem, rules.intercept, tuple(m), rss) for m, rss in pairs])
            scores += judge.prior(group.models)
        groups.append(replace(group, scores=scores, log_mass=scores))
    posterior = summarise(problem, nonempty(groups), rules.complexity)
    if len(families) > 1:
        posterior = _without_idle_intercept(problem, rules, posterior)
    return posterior, rated


def _without_idle_intercept(problem: Problem, rules: Rules, posterior: Posterior) -> Posterior:
    """Centring puts a constant in every model. Keep it only where the default evidence wants it."""
    assert rules.intercept is not None
    counted = np.zeros(problem.terms, np.bool_)
    prior = ModelPrior.sparse(counted, np.zeros(problem.terms), 0, rules.complexity, rules.intercept)
    judge = PosteriorScore(ZellnerSiow.of(problem, rules.intercept, rules.known_noise), prior, rules.intercept)
    ranking = []
    for candidate in posterior.ranking:
        model = np.array([candidate.columns], np.int64)
        bare = score_models(problem, rules.constraints, judge, model[model != rules.intercept][None])
        if bare.scores.max(initial=-math.inf) > score_models(problem, rules.constraints, judge, model).scores[0]:
            candidate = replace(candidate, columns=tuple(bare.models[0].tolist()), rss=float(bare.rss[0]))
        ranking.append(candidate)
    inclusion = posterior.inclusion.copy()
    inclusion[rules.intercept] = sum(each.probability for each in ranking if rules.intercept in each.columns)
    return replace(posterior, ranking=tuple(ranking), inclusion=inclusion)
