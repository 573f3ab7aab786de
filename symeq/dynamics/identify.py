"""Finding the system: from each start, polish a model, search about it, and repeat until the terms settle."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from symeq.arrays import Floats
from symeq.bayes.posterior import Posterior, summarise
from symeq.bayes.prior import ModelPrior
from symeq.bayes.selection import Rules
from symeq.bayes.walk import Scored
from symeq.dynamics.judge import SystemPrior
from symeq.dynamics.polish import Polished, polish
from symeq.dynamics.proposals import Offer, Proposals
from symeq.dynamics.shooting import Estimate, Linearised, Setting, linearise
from symeq.dynamics.starts import WeakForm
from symeq.parallel import Runner
from symeq.search.problem import Model

# Nats of prior per degree of a term. Trajectories cover little of their space, so high powers mimic low ones.
_COMPLEXITY_PRICE = 1.0
_MOVES = 12
# A drift that takes up more degrees of freedom than this shows a model that cannot follow the data.
DRIFT_FREEDOM = 4.0


@dataclass(frozen=True, eq=False)
class Peak:
    """A polished model, with the search about it."""

    polished: Polished
    linearised: Linearised
    proposals: list[Scored]


@dataclass(frozen=True, eq=False)
class Identified:
    peak: Peak
    posterior: Posterior
    offer: Offer


def _offer(setting: Setting, weak: WeakForm, rules: Sequence[Rules]) -> Offer:
    library = setting.library
    extra = len(library.parameters)
    free = np.concatenate([*(np.isfinite(own.log_odds) for own in rules), np.zeros(extra, np.bool_)])
    starts = np.cumsum([0, *(len(own.complexity) for own in rules)])
    required = [start + c for start, own in zip(starts.tolist(), rules, strict=False) for c in own.constraints.required]
    free[required] = False
    priors = []
    for start, own in zip(starts, rules, strict=False):
        counted = free[start : start + len(own.complexity)]
        largest = len(counted) if own.max_terms is None else own.max_terms - len(own.constraints.required)
        odds = np.where(counted, own.log_odds, 0.0)
        priors.append(
            ModelPrior.sparse(counted, odds, min(largest, len(counted)), _COMPLEXITY_PRICE * own.complexity, None)
        )
    scales = setting.rate_sizes[library.equations] / np.where(weak.term_sizes > 0, weak.term_sizes, 1.0)
    parameters = np.abs(weak.known.parameters)
    return Offer(
        SystemPrior.of(priors, np.concatenate([scales, np.where(parameters > 0, parameters, 1.0)])),
        (*required, *range(len(library.terms), library.width)),
        free,
        np.concatenate([*(own.complexity for own in rules), np.zeros(extra)]),
        np.concatenate([library.equations, np.full(extra, -1)]),
    )


def _starts(weak: WeakForm, rules: Sequence[Rules]) -> Iterator[Estimate]:
    """From the likeliest to help, since most fits need only the first."""
    setting = weak.setting
    # Windows a few times shorter than the time the states take to change.
    samples = float(np.min(setting.spreads / setting.rate_sizes)) / setting.typical_step
    width = int(np.clip(samples, 2, max(2, setting.freedom / len(setting.spreads) / 30)))
    yield weak.guess(rules, width, math.inf)
    yield weak.guess(rules, 2 * width, 2.0)
    yield weak.guess(rules, width, 2.0, sparse=False)
    yield weak.guess(rules, max(width // 3, 1), 3.0)
    yield weak.guess(rules, width, 1.0, sparse=False)


class _Explorer:
    def __init__(self, setting: Setting, offer: Offer, runner: Runner) -> None:
        self.setting, self.offer, self.runner = setting, offer, runner
        self.scores: dict[Model, float] = {}
        self.best: Peak | None = None

    def polish(self, estimate: Estimate, model: Model, iterations: int, rival: float = -math.inf) -> Polished | None:
        polished = polish(self.setting, self.offer.prior, estimate, model, iterations, 0.5, self.runner, rival)
        self.scores[model] = max(self.scores.get(model, -math.inf), polished.score if polished else -math.inf)
        return polished

    def search(self, polished: Polished) -> Peak:
        everything = tuple(range(self.setting.library.width))
        linearised = linearise(self.setting, polished.estimate, polished.linearised.filter, everything, None)
        peak = Peak(polished, linearised, Proposals(linearised, self.offer, polished.model, self.runner).run())
        if self.best is None or polished.score > self.best.polished.score:
            self.best = peak
        return peak

    def promising(self, peak: Peak, tried: set[Model], least: float) -> list[Model]:
        gains = {
            tuple(sorted({*model, *self.offer.required})): gain
            for group in peak.proposals
            for model, gain in zip(group.models.tolist(), group.scores.tolist(), strict=True)
            if gain > least
        }
        return sorted(gains.keys() - tried, key=lambda model: (-gains[model], model))

    def ascend(self, start: Estimate) -> Model | None:
        """The model at which this start ends."""
        polished, tried = self.polish(start, start.model, 8), {start.model}
        if polished is None:
            return None
        for _ in range(_MOVES):
            if (
                self.best
                and polished.model == self.best.polished.model
                and polished.score < self.best.polished.score + 1
            ):
                break
            peak = self.search(polished)
            if self.runner.expired:
                break
            drifting = polished.drift_freedom.max() > DRIFT_FREEDOM
            for model in self.promising(peak, tried, -8.0 if drifting else -1.0)[:3]:
                tried.add(model)
                moved = self.polish(polished.stepped, model, 10, polished.score)
                if moved and moved.score > polished.score:
                    polished = moved
                    break
            else:
                again = None if polished.settled else self.polish(polished.stepped, polished.model, 10)
                if again is None or again.score < polished.score + 0.5:
                    break
                polished, tried = again, {again.model}
        return polished.model

    def posterior(self) -> Posterior:
        """Models that were polished count by their own score rather than the linearised one."""
        assert self.best is not None
        origin, required = self.best.polished.score, set(self.offer.required)
        groups = []
        for group in self.best.proposals:
            models = [tuple(sorted({*model, *required})) for model in group.models.tolist()]
            scores = np.array(
                [
                    self.scores.get(model, origin + gain) - origin
                    for model, gain in zip(models, group.scores, strict=True)
                ]
            )
            # A model that was never polished cannot displace the one that was.
            scores = np.where([model == self.best.polished.model for model in models], 0.0, np.minimum(scores, -1e-6))
            groups.append(replace(group, scores=scores, log_mass=scores))
        return summarise(self.best.linearised.problem, groups, self.offer.complexity)


def identify(setting: Setting, rules: Sequence[Rules], parameters: Floats, runner: Runner) -> Identified | None:
    """None if no start could be integrated."""
    weak = WeakForm(setting, parameters)
    offer = _offer(setting, weak, rules)
    explorer, begun, ends = _Explorer(setting, offer, runner), set(), []
    for start in _starts(weak, rules):
        if start.model in begun:
            continue
        begun.add(start.model)
        ends.append(explorer.ascend(start))
        if explorer.best is None:
            continue
        polished = explorer.best.polished
        follows = polished.settled and polished.drift_freedom.max() < DRIFT_FREEDOM
        clear = explorer.posterior().ranking[0].probability > 0.8
        if runner.expired or (follows and clear) or ends.count(polished.model) >= (2 if follows else 3):
            break
    return Identified(explorer.best, explorer.posterior(), offer) if explorer.best else None
