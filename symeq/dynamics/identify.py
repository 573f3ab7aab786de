"""Finding the system: which starts to climb from, when to stop, and which kind of noise to believe."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from symeq.arrays import Floats
from symeq.bayes.prior import PROPORTIONAL_PRICE
from symeq.bayes.rules import Rules
from symeq.dynamics.coarse import coarse_start
from symeq.dynamics.estimate import Estimate
from symeq.dynamics.excerpt import excerpt
from symeq.dynamics.explorer import UNWIELDY, Explorer, Identified, Peak
from symeq.dynamics.offer import SIMPLE, Offer
from symeq.dynamics.screen import WIDEST
from symeq.dynamics.setting import Setting
from symeq.dynamics.starts import WeakForm
from symeq.parallel import Runner
from symeq.search.problem import Model

# Samples that differ from their neighbours by this share of their spread are too coarse to smooth.
_ROUGH = 0.75
_START_BUDGET = 2e7
# Starts that end within this many nats of each other have found the same hill.
_SAME_END = 3.0
# Proportional noise levels off at this share of a state's spread.
NOISE_FLOOR = 0.05


def _start_from_excerpt(weak: WeakForm, rules: Sequence[Rules], runner: Runner) -> Estimate | None:
    setting, part = weak.setting, excerpt(weak.setting)
    found = part and identify(part, rules, weak.parameters, runner)
    if not found:
        return None
    pilot = found.polished.stepped
    drift = setting.lowest_drift if found.polished.follows else np.maximum(pilot.drift, setting.lowest_drift)
    first = Estimate.first(setting, pilot.model, pilot.weights)
    return replace(first, noise=np.clip(pilot.noise, *setting.noise_range), drift=drift)


def _starts(weak: WeakForm, rules: Sequence[Rules], offer: Offer, runner: Runner) -> Iterator[Estimate | None]:
    """From the likeliest to help, since most fits need only the first."""
    setting, width = weak.setting, weak.natural_width
    simple = tuple(sorted({*np.flatnonzero(offer.free & (offer.complexity <= SIMPLE)).tolist(), *offer.required}))
    # A start from all the simple terms is slow where those are many, and then kept for when no other can work.
    dense = len(simple) <= UNWIELDY
    yield _start_from_excerpt(weak, rules, runner)
    if len(simple) <= WIDEST and setting.roughness > _ROUGH:
        yield coarse_start(setting, simple, weak.terms.weights, runner)
    yield weak.guess(rules, width, math.inf, 0.0, runner)
    yield weak.guess(rules, 2 * width, SIMPLE, _START_BUDGET, runner)
    if dense and _ROUGH >= setting.roughness > _ROUGH / 2:
        yield coarse_start(setting, simple, weak.terms.weights, runner)
    if dense:
        yield weak.guess(rules, width, SIMPLE, None, runner)
    yield weak.guess(rules, max(width // 3, 1), SIMPLE + 1, _START_BUDGET, runner)


def _agreements_needed(explorer: Explorer, best: Peak, start: Model) -> int:
    """How many starts must end at the best model before the rest are left untried."""
    polished = best.polished
    new = list({*polished.model} - {*start})
    simple = bool((explorer.offer.complexity[new] <= SIMPLE).all())
    # A model whose terms the start already held, or are simple and few, needs no second opinion.
    if simple and len(new) <= len(polished.model) / 4 and explorer.is_plain(best):
        return 0
    # Where the sampling is too coarse to smooth, only the first start is worth anything once it has worked.
    if polished.follows and explorer.setting.roughness > _ROUGH and explorer.explains_most(polished):
        return 0
    # Nor will another start mend what so many terms could not.
    if len(polished.model) > UNWIELDY / 2 and explorer.is_lost(polished):
        return 0
    # High powers that the start did not hold often stand in for something simple, so they need a third.
    return 2 if simple and polished.follows else 3


def _explore(explorer: Explorer, starts: Iterable[Estimate | None], most: int | None) -> None:
    ends: list[Model | None] = []
    begun: dict[Model, Model | None] = {}
    for start in itertools.islice(filter(None, starts), most):
        # The same few terms from other windows would lead to the same end.
        repeat = start.model in begun and len(start.model) < explorer.offer.free.sum() / 4
        ends.append(begun[start.model] if repeat else explorer.ascend(start))
        begun[start.model] = ends[-1]
        if best := explorer.best:
            agreeing = sum(end is not None and explorer.scores[end] > best.polished.score - _SAME_END for end in ends)
            if explorer.runner.expired or agreeing >= _agreements_needed(explorer, best, start.model):
                break
    explorer.contest()


def _proportional(setting: Setting, states: Floats) -> Setting | None:
    """With each state's noise in proportion to its size, if the residuals about `states` suggest that."""
    sizes = np.hypot(states, NOISE_FLOOR * setting.spreads)
    shapes, seen = sizes / np.sqrt(np.mean(sizes**2, axis=0)), setting.present[:, : states.shape[1]]
    squares = np.nan_to_num(setting.grid.values - states) ** 2
    ratios = (np.sum(squares / shapes**2, axis=0) + 1e-300) / (np.sum(squares, axis=0) + 1e-300)
    gain = -np.sum(seen * np.log(shapes)) - seen.sum(axis=0) @ np.log(ratios) / 2
    likely = gain > PROPORTIONAL_PRICE and np.isnan(setting.given_noise).all()
    return replace(setting, noise_shapes=shapes) if likely else None


def identify(
    setting: Setting, rules: Sequence[Rules], parameters: Floats, runner: Runner, thorough: bool = True
) -> Identified | None:
    """None if no start could be integrated. Unless `thorough`, it climbs from one start only."""
    weak = WeakForm(setting, parameters)
    offer = Offer.of(weak, rules)
    explorer, most_starts = Explorer(setting, offer, runner), None if thorough else 1
    _explore(explorer, _starts(weak, rules, offer, runner), most_starts)
    if explorer.best is None:
        return None
    constant = explorer.best.polished
    if not runner.expired and (proportional := _proportional(setting, constant.stepped.states)):
        other = Explorer(proportional, offer, runner)
        _explore(other, itertools.chain([constant.resumed], _starts(weak, rules, offer, runner)), most_starts)
        if other.best and other.best.polished.score > constant.score + PROPORTIONAL_PRICE:
            return other.conclude(other.best)
    return explorer.conclude(explorer.best)
