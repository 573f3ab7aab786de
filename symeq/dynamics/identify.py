"""Finding the system: from each start, polish a model, search about it, and repeat until the terms settle."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from symeq.arrays import Floats
from symeq.bayes.posterior import Posterior, summarise
from symeq.bayes.prior import ModelPrior
from symeq.bayes.selection import Rules
from symeq.bayes.walk import Scored
from symeq.dynamics.coarse import coarse_start
from symeq.dynamics.judge import SystemPrior
from symeq.dynamics.polish import Polished, polish
from symeq.dynamics.proposals import SIMPLE, Offer, Proposals
from symeq.dynamics.shooting import Estimate, Linearised, Setting, linearise
from symeq.dynamics.starts import WeakForm
from symeq.parallel import Runner
from symeq.search.problem import Model

# Nats of prior per degree of a term. Trajectories cover little of their space, so high powers mimic low ones.
_COMPLEXITY_PRICE = 1.0
_MOVES, _TRIES = 12, 3
# A start is seldom right, so it is polished only far enough to search from.
_FIRST_ITERATIONS, _ITERATIONS = 8, 20
# A start still this many nats per reading behind after two moves will not catch up.
_HOPELESS = 0.05
# Samples that differ from their neighbours by this share of their spread are too coarse to smooth.
_ROUGH = 0.75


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
    complexity = np.concatenate([*(own.complexity for own in rules), np.zeros(extra)])
    import os
    E=lambda k,d: float(os.environ.get(k,d))
    costs, priors = E("CP",1) * np.maximum(complexity, E("C0",1)), []
    for (start, stop), own in zip(itertools.pairwise(starts), rules, strict=True):
        largest = stop - start if own.max_terms is None else own.max_terms - len(own.constraints.required)
        odds = np.where(free[start:stop], own.log_odds - E("DEC",1), 0.0)
        priors.append(ModelPrior.sparse(free[start:stop], odds, min(largest, stop - start), costs[start:stop], None))
    sizes = np.where(weak.term_sizes > 0, weak.term_sizes, 1.0)
    scales = np.append(setting.rate_sizes[library.equations] / sizes, np.abs(weak.known.parameters))
    kinds = np.append(weak.features.expressions, -1 - np.arange(extra))
    return Offer(
        SystemPrior.of(priors, np.where(scales > 0, scales, 1.0), kinds, E("RF",1)*(costs - E("CP",1))),
        (*required, *range(len(library.terms), library.width)),
        free,
        complexity,
        np.concatenate([library.equations, np.full(extra, -1)]),
    )


def _starts(weak: WeakForm, rules: Sequence[Rules], offer: Offer, runner: Runner) -> Iterator[Estimate | None]:
    """From the likeliest to help, since most fits need only the first."""
    setting = weak.setting
    simple = tuple(sorted({*np.flatnonzero(offer.free & (offer.complexity <= SIMPLE)).tolist(), *offer.required}))
    if setting.roughness > _ROUGH:
        yield coarse_start(setting, simple, weak.weights, runner)
    # Windows about as long as the states take to change.
    samples = float(np.min(setting.spreads / setting.rate_sizes)) / setting.typical_step
    width = int(np.clip(samples, 2, max(2, setting.freedom / len(setting.spreads) / 30)))
    yield weak.guess(rules, width, math.inf)
    yield weak.guess(rules, 2 * width, SIMPLE)
    if _ROUGH >= setting.roughness > _ROUGH / 2:
        yield coarse_start(setting, simple, weak.weights, runner)
    yield weak.guess(rules, width, SIMPLE, sparse=False)
    yield weak.guess(rules, max(width // 3, 1), SIMPLE + 1)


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
        polished, tried = self.polish(start, start.model, _FIRST_ITERATIONS), set[Model]()
        if polished is None:
            return None
        for move in range(_MOVES):
            best = self.best.polished if self.best else None
            if best and polished.model == best.model and polished.score < best.score + 1:
                break
            if best and best.follows and move > 1 and polished.score < best.score - _HOPELESS * self.setting.freedom:
                break
            peak = self.search(polished)
            if self.runner.expired:
                break
            tried |= {polished.model} if polished.settled else set()
            for model in self.promising(peak, tried, -1.0 if polished.follows else -8.0)[:_TRIES]:
                tried.add(model)
                moved = self.polish(polished.resumed, model, _ITERATIONS, polished.score)
                if moved and moved.score > polished.score:
                    polished = moved
                    break
            else:
                break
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
    explorer, ends = _Explorer(setting, offer, runner), []
    for start in _starts(weak, rules, offer, runner):
        if start is None:
            continue
        ends.append(explorer.ascend(start))
        if explorer.best is None:
            continue
        polished = explorer.best.polished
        # A model whose terms the start already held, or are simple and few, needs no second opinion.
        new = {*polished.model} - {*start.model}
        expected = len(new) <= len(polished.model) / 4 and all(offer.complexity[column] <= SIMPLE for column in new)
        clear = expected and explorer.posterior().ranking[0].probability > 0.5
        if runner.expired or (polished.follows and clear) or ends.count(polished.model) >= 3 - polished.follows:
            break
    return Identified(explorer.best, explorer.posterior(), offer) if explorer.best else None
