"""Climbing from one start: polish a model, search about it, and move while the true score rises."""

import math
from dataclasses import dataclass, replace

import numpy as np

from symeq.bayes.posterior import Posterior
from symeq.dynamics.discrepancy import tolerant_proposals
from symeq.dynamics.estimate import Estimate
from symeq.dynamics.offer import SIMPLE, Offer
from symeq.dynamics.polish import Polished, polish
from symeq.dynamics.proposals import Proposals
from symeq.dynamics.screen import promising_columns
from symeq.dynamics.setting import Setting
from symeq.dynamics.shooting import linearise
from symeq.parallel import Runner
from symeq.search.problem import Model

_MOVES, _TRIES = 12, 3
# A start is seldom right, so it is polished only far enough to search from.
_FIRST_ITERATIONS, _ITERATIONS = 8, 20
# A start still this many nats per reading behind after two moves will not catch up.
_HOPELESS = 0.05
# A lead, in nats, over every single deletion or swap, beyond which the whole search has nothing to add.
_CLEAR_LEAD = 12.0
# Rivals this close are polished too before the winner is named.
_CLOSE = 4.0
# A drift that gains fewer nats than this is chance, and is not reported.
_CHANCE_DRIFT = 3.0
# Terms count as traces of a systematic error only if steps stray by less than this share without them.
_SMALL_ERROR = 0.1
# With fewer readings than this, noise and drift are hard to tell apart.
_FEW_READINGS = 200
# A move from a model of this many terms takes seconds, and sheds only a few of them.
UNWIELDY = 120
# Past the time limit, other terms are still weighed if that takes fewer multiply-adds than this.
_LATE_WORK = 2e9


@dataclass(frozen=True, eq=False)
class Peak:
    """A polished model, with the search about it."""

    polished: Polished
    proposals: Proposals


@dataclass(frozen=True, eq=False)
class Identified:
    polished: Polished
    proposals: Proposals
    posterior: Posterior
    offer: Offer
    setting: Setting


class Explorer:
    def __init__(self, setting: Setting, offer: Offer, runner: Runner) -> None:
        self.setting, self.offer, self.runner = setting, offer, runner
        self.scores: dict[Model, float] = {}
        self.best: Peak | None = None

    def polish(self, estimate: Estimate, model: Model, iterations: int, rival: float = -math.inf) -> Polished | None:
        polished = polish(self.setting, self.offer.prior, estimate, model, iterations, 0.5, self.runner, rival)
        self.scores[model] = max(self.scores.get(model, -math.inf), polished.score if polished else -math.inf)
        return polished

    def search(self, polished: Polished) -> Peak:
        columns = promising_columns(self.setting, self.offer, polished)
        linearised = polished.linearised
        if not self.runner.expired or self.setting.freedom * len(columns) ** 2 < _LATE_WORK:
            linearised = linearise(self.setting, polished.estimate, linearised.filter, columns, None)
        peak = Peak(polished, Proposals(linearised, self.offer, polished.model, self.runner))
        peak.proposals.look_near()
        if self.best is None or polished.score > self.best.polished.score:
            self.best = peak
        return peak

    def move(self, peak: Peak, tried: set[Model], tries: int) -> Polished | None:
        """The first of the most promising models that really scores better."""
        polished, gains = peak.polished, peak.proposals.gains()
        # A drift hides how much a better model would gain.
        least = -1.0 if polished.follows else -8.0
        promising = [model for model, gain in gains.items() if gain > least and model not in tried]
        for model in sorted(promising, key=gains.__getitem__, reverse=True)[:tries]:
            tried.add(model)
            moved = self.polish(polished.resumed, model, _ITERATIONS, polished.score)
            if moved and moved.score > polished.score + (0.5 if model == polished.model else 0.0):
                return moved
        return None

    def is_plain(self, peak: Peak) -> bool:
        """Whether the model follows the data, and no other term can stand in for one of its own."""
        model = set(peak.polished.model)
        stand_ins = (gain for other, gain in peak.proposals.gains().items() if not model <= set(other))
        return peak.polished.follows and max(stand_ins, default=-math.inf) < -_CLEAR_LEAD

    def is_lost(self, polished: Polished) -> bool:
        """Whether most states go far off course, as they do when others that drive them are not measured."""
        return not polished.follows and bool(np.median(self.setting.straying(polished.estimate.drift)) > _SMALL_ERROR)

    def explains_most(self, polished: Polished) -> bool:
        """Whether it leaves far less to noise than the smoother did."""
        noise = polished.estimate.noise[: len(self.setting.spreads)]
        return bool((noise < self.setting.smoothed.noise / 3).any())

    def without_drift(self, polished: Polished, allowance: float = 0.0) -> Polished | None:
        """Noise and drift can stand in for each other, so their estimates may have settled on the wrong split."""
        estimate, size = polished.resumed, len(polished.drift_freedom)
        noise = estimate.noise.copy()
        noise[:size] = np.hypot(noise[:size], estimate.drift * math.sqrt(self.setting.typical_step / 2))
        calm = replace(estimate, noise=np.clip(noise, *self.setting.noise_range), drift=self.setting.lowest_drift)
        again = self.polish(calm, polished.model, _FIRST_ITERATIONS, polished.score)
        return again if again and again.follows and again.score > polished.score - allowance else None

    def improve(self, peak: Peak, start: Model) -> Polished | None:
        """A better model or a better estimate of this one, by the cheapest means that finds any."""
        polished, proposals = peak.polished, peak.proposals
        tried = {polished.model} if polished.settled else set()
        simple = bool((self.offer.complexity[list(proposals.best)] <= SIMPLE).all())
        moved = self.move(peak, tried, 1) if simple or polished.follows else None
        if moved is None and not (self.is_plain(peak) and (simple or polished.model == start)):
            proposals.look_everywhere()
            moved = self.move(peak, tried, _TRIES)
        return moved or (None if polished.follows else self.without_drift(polished))

    def ascend(self, start: Estimate) -> Model | None:
        """The model at which this start ends."""
        polished = self.polish(start, start.model, _FIRST_ITERATIONS)
        if polished is None:
            return None
        for move in range(_MOVES):
            best = self.best.polished if self.best else None
            if best and polished.model == best.model and polished.score < best.score + 1:
                break
            if best and best.follows and move > 1 and polished.score < best.score - _HOPELESS * self.setting.freedom:
                break
            unwieldy = len(polished.model) > UNWIELDY
            if unwieldy and best and polished.score < best.score and len(polished.model) > 1.5 * len(best.model):
                break
            peak = self.search(polished)
            moved = (
                None
                if self.runner.expired or (unwieldy and move > 1 and self.is_lost(polished))
                else self.improve(peak, start.model)
            )
            if moved is None:
                break
            polished = moved
        return polished.model

    def contest(self) -> None:
        """Polish the close rivals from a looser estimate, since each may split noise and drift in its own way."""
        if self.best is None:
            return
        polished, gains = self.best.polished, self.best.proposals.gains()
        close = [model for model, gain in gains.items() if gain > -_CLOSE and not {*polished.model} <= {*model}]
        estimate, size = polished.resumed, len(polished.drift_freedom)
        drift = np.hypot(estimate.drift, estimate.noise[:size] / math.sqrt(self.setting.typical_step))
        loose = replace(estimate, drift=drift) if self.setting.freedom < _FEW_READINGS else estimate
        # To first order, a high power that patches a bend in the trajectory looks harder to drop than it is.
        high = [
            column for column in polished.model if self.offer.free[column] and self.offer.complexity[column] > SIMPLE
        ]
        doubted = [] if self.is_plain(self.best) else high[-_TRIES:]
        plainer = [tuple(other for other in polished.model if other != column) for column in doubted]
        for model in dict.fromkeys([*sorted(close, key=gains.__getitem__, reverse=True)[:_TRIES], *plainer]):
            if self.runner.expired or (loose is estimate and model in self.scores):
                continue
            rival = self.polish(loose, model, _ITERATIONS, polished.score)
            if rival and rival.score > self.best.polished.score + (0.0 if rival.settled else _CLOSE):
                self.search(rival)

    def conclude(self, peak: Peak) -> Identified:
        """Where errors are plainly systematic, drop the terms that only trace them."""
        polished, proposals = peak.polished, peak.proposals
        leads = {model: score - polished.score for model, score in self.scores.items()}
        if not polished.follows and not self.runner.expired:
            polished = self.without_drift(polished, _CHANCE_DRIFT) or polished
        exact = polished.linearised.lowest_scale > 0.5 and np.isnan(self.setting.given_noise).all()
        if (exact or not polished.follows) and self.offer.free.any() and not self.runner.expired:
            tolerant = tolerant_proposals(proposals, self.offer, polished, self.runner)
            if tolerant and len(tolerant.best) < len(polished.model):
                loose = replace(polished.resumed, drift=polished.resumed.drift * 3)
                sparse = self.polish(loose, tolerant.best, _ITERATIONS)
                allowed = np.maximum(_SMALL_ERROR, 2 * self.setting.straying(polished.estimate.drift))
                if sparse and (self.setting.straying(sparse.estimate.drift) < allowed).all():
                    return Identified(sparse, tolerant, tolerant.posterior(sparse.model, {}), self.offer, self.setting)
        return Identified(polished, proposals, proposals.posterior(polished.model, leads), self.offer, self.setting)
