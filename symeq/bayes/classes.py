"""Choosing the terms of log-odds: the search proposes on the reweighted problem, the Laplace evidence decides."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from symeq.arrays import Floats
from symeq.bayes.logistic import Labelled, Mode, find_mode, reweighted_problem
from symeq.bayes.prior import ModelPrior
from symeq.bayes.rules import Rules
from symeq.bayes.selection import Selection, select
from symeq.parallel import Runner
from symeq.search.dependence import independent_columns, same_span
from symeq.search.problem import Model, Problem
from symeq.search.updating import Factor

# Proposals refitted at each turn, and at the end, when their probabilities matter too.
_PROPOSALS, _RIVALS = 4, 12
# Single additions and deletions tried, as the quadratic form misjudges large coefficients.
_NEIGHBOURS = 2
# There are many searches, and none of them is a proof for the logistic model.
_BUDGET_SHARE = 0.01
_MOST_SWEEPS = 20
_PROGRESS = 1e-2
# Two classes' coefficients within this many standard errors may be one.
_ALIKE = 3.0
# From four times this many rows, the climb starts where it ends on a sample of this size.
_SAMPLE = 5000


@dataclass(frozen=True)
class _Priced:
    """Minus half of χ², less a price for each term."""

    unit: float
    price: float

    def __call__(self, size: int, intercept: bool, rss: Floats) -> Floats:
        return -self.unit * rss / 2 - self.price * size


@dataclass(frozen=True, eq=False)
class Refit:
    """One equation's model, fitted together with the others as they stand."""

    columns: Model
    coefficients: Floats
    covariance: Floats
    log_evidence: float
    deviance: float
    score: float


@dataclass(frozen=True, eq=False)
class Choice:
    """The outcome for one equation, given the terms of the others."""

    ranking: tuple[Refit, ...]
    log_mass: float
    inclusion: Floats
    problem: Problem
    selection: Selection


class _Climb:
    def __init__(self, data: Labelled, rules: Rules, runner: Runner) -> None:
        self.data, self.given_rules, self.runner = data, rules, runner
        self.rules = replace(rules, known_noise=True, budget=rules.budget * _BUDGET_SHARE)
        self.mode = find_mode(data, [()] * len(data.members))
        # Which columns are free, and so the prior, is the same for every equation and every reweighting.
        problem, first = self.search(0, replace(self.rules, walk_steps=0), Runner(deadline=-math.inf))
        self.prior: ModelPrior = first.judge.prior
        self.largest = first.largest
        self.required = tuple(sorted(independent_columns(problem, rules.constraints.required)))
        self.movable = self.prior.counted.copy()
        if rules.intercept is not None and rules.intercept not in rules.constraints.required:
            self.movable[rules.intercept] = np.isfinite(rules.log_odds[rules.intercept])
        self.mode = find_mode(data, [self.required] * len(data.members))
        self.best = self.score(self.mode)

    def search(self, equation: int, rules: Rules, runner: Runner) -> tuple[Problem, Selection]:
        problem, price = reweighted_problem(self.data, self.mode, equation)
        return problem, select(problem, rules, runner, _Priced(problem.scales[-1] ** 2, price))

    def is_allowed(self, model: Model) -> bool:
        conflicts = self.rules.constraints.conflicts
        return len(model) <= self.largest and (conflicts is None or not conflicts[np.ix_(model, model)].any())

    def score(self, mode: Mode) -> float:
        signs = self.rules.constraints.signs
        if signs is not None and (mode.estimates()[0] * signs[list(sum(mode.models, ()))] < 0).any():
            return -math.inf
        return mode.log_evidence + self.log_prior(mode.models)

    def log_prior(self, models: Sequence[Model]) -> float:
        return sum(float(self.prior(np.array([model], np.int64))[0]) for model in models)

    def challenger(self, models: Sequence[Model]) -> Mode:
        """Fitted only as far as it may prove better than the present models."""
        return find_mode(self.data, models, self.mode, aim=self.best - self.log_prior(models))

    def swapped(self, equation: int, model: Model) -> list[Model]:
        return [model if at == equation else own for at, own in enumerate(self.mode.models)]

    def accept(self, mode: Mode) -> bool:
        """Move there if it is better."""
        score = self.score(mode)
        if better := score > self.best + _PROGRESS and mode.models != self.mode.models:
            self.mode, self.best = mode, score
        return better

    def proposals(self, equation: int, problem: Problem, selection: Selection, count: int) -> list[Model]:
        """The search's best models and the likeliest single changes, without the present model's equivalents."""
        current, factor = self.mode.models[equation], Factor(problem)
        for column in current:
            factor.add(column)
        models = [candidate.columns for candidate in selection.posterior.ranking[:count]]
        rss = np.where(self.movable, factor.additions()[0], np.inf)
        additions = np.argsort(rss * problem.scales[-1] ** 2 / 2 - self.prior.by_column, kind="stable")[:_NEIGHBOURS]
        models += [tuple(sorted((*current, column))) for column in additions.tolist() if np.isfinite(rss[column])]
        weakest = [current[at] for at in np.argsort(factor.deletions()) if self.movable[current[at]]] if current else []
        models += [tuple(column for column in current if column != weak) for weak in weakest[:_NEIGHBOURS]]
        return [
            model
            for model in dict.fromkeys(models)
            if self.is_allowed(model) and not (len(model) == len(current) and same_span(problem, model, current))
        ]

    def improve(self, equation: int) -> bool:
        rules = replace(self.rules, walk_steps=0)
        if len(self.data.members) > 1:
            # They take many turns to settle, so the exact search waits for the last. One that grew at once would
            # take terms only to stand in for those that the others still lack.
            most = min(2 * len(self.mode.models[equation]) + 2, self.largest)
            rules = replace(rules, method="add-del", max_terms=most)
        models = self.proposals(equation, *self.search(equation, rules, self.runner), _PROPOSALS)
        trials = (self.challenger(self.swapped(equation, model)) for model in models if not self.runner.expired)
        return sum(map(self.accept, trials)) > 0

    def shift(self, column: int) -> bool:
        """Adding a term to every class changes no probability. Try the amount that cancels it in the most."""
        models = self.mode.models
        holders = [at for at, model in enumerate(models) if column in model]
        if 2 * len(holders) < len(models) or len(models) == 1 or self.runner.expired:
            return False
        coefficients, covariance = self.mode.estimates()
        places = np.flatnonzero(np.array(sum(models, ())) == column)
        values, spread = coefficients[places], covariance[np.ix_(places, places)]
        variances = np.add.outer(np.diag(spread), np.diag(spread)) - 2 * spread
        alike = np.subtract.outer(values, values) ** 2 <= _ALIKE**2 * variances
        cancelled = np.array(holders)[alike[np.argmax(alike.sum(axis=1))]]
        shifted = [
            tuple(sorted({*m, column} - ({column} if at in cancelled else set()))) for at, m in enumerate(models)
        ]
        rank = np.linalg.matrix_rank
        units = self.data.coordinates / np.maximum(np.linalg.norm(self.data.coordinates, axis=0), 1e-300)
        if len(models) - len(cancelled) > len(holders) or not all(
            self.is_allowed(model) and (not model or rank(units[:, model], 1e-12) == len(model)) for model in shifted
        ):
            return False
        return self.accept(self.challenger(shifted))

    def start_from_sample(self) -> None:
        rehearsal = _Climb(self.data.sample(_SAMPLE), self.given_rules, self.runner)
        rehearsal.run()
        self.accept(find_mode(self.data, rehearsal.mode.models))

    def run(self) -> None:
        for _ in range(_MOST_SWEEPS):
            changes = sum(self.improve(at) for at in range(len(self.data.members)) if not self.runner.expired)
            changes += sum(self.shift(at) for at in sorted(set(sum(self.mode.models, ()))) if self.movable[at])
            if not changes:
                break

    def _summary(self, equation: int, mode: Mode) -> Refit:
        coefficients, covariance = mode.estimates()
        own = mode.owners == equation
        return Refit(
            mode.models[equation],
            coefficients[own],
            covariance[np.ix_(own, own)],
            mode.log_evidence,
            -2 * mode.log_likelihood,
            self.score(mode),
        )

    def weigh(self, equation: int) -> Choice | None:
        """The rivals of one equation. None if one of them proved better, and took its place."""
        problem, selection = self.search(equation, self.rules, self.runner)
        refits = [self._summary(equation, self.mode)]
        for model in self.proposals(equation, problem, selection, _RIVALS):
            if self.runner.expired:
                break
            if self.accept(mode := find_mode(self.data, self.swapped(equation, model), self.mode)):
                return None
            refits.append(self._summary(equation, mode))
        refits[1:] = sorted((each for each in refits[1:] if each.score > -math.inf), key=lambda each: -each.score)
        return Choice(tuple(refits), *_normalise(problem, refits, selection), problem, selection)


def _normalise(problem: Problem, refits: list[Refit], selection: Selection) -> tuple[float, Floats]:
    """The log of all models' summed scores, and each term's share of it.

    The models not refitted keep the search's own probabilities, scaled as the refits scaled those next to them.
    """
    top = refits[0].score
    masses = {each.columns: math.exp(each.score - top) for each in refits}
    chosen, rest, inclusion = refits[0].columns, 1.0, selection.posterior.inclusion.copy()
    pairs = []
    for candidate in selection.posterior.ranking:
        model = candidate.columns
        if model in masses or (len(model) == len(chosen) and same_span(problem, model, chosen)):
            pairs.append((masses.get(model, 1.0), candidate.probability))
            rest -= candidate.probability
            inclusion[list(model)] -= candidate.probability
    refitted, proposed = np.sum(pairs[len(pairs) // 2 :] or [(0.0, 0.0)], axis=0)
    scale = refitted / proposed if proposed > 0 and rest > 1e-9 else 0.0
    inclusion = scale * np.clip(inclusion, 0.0, max(rest, 0.0))
    for model, mass in masses.items():
        inclusion[list(model)] += mass
    total = sum(masses.values()) + scale * rest
    return top + math.log(total), inclusion / total


def select_log_odds(data: Labelled, rules: Rules, runner: Runner) -> list[Choice]:
    """One choice for each equation. Its first model's score is minus infinity if no model keeps the signs."""
    climb = _Climb(data, rules, runner)
    if len(data.counts) >= 4 * _SAMPLE:
        climb.start_from_sample()
    while True:
        climb.run()
        climb.mode = find_mode(data, climb.mode.models, climb.mode, tolerance=1e-16)
        choices = [choice for at in range(len(data.members)) if (choice := climb.weigh(at))]
        if len(choices) == len(data.members):
            return choices
