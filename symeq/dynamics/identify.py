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
from symeq.dynamics.explorer import Explorer, Identified
from symeq.dynamics.offer import SIMPLE, Offer
from symeq.dynamics.shooting import Estimate, Setting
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


def _starts(weak: WeakForm, rules: Sequence[Rules], offer: Offer, runner: Runner) -> Iterator[Estimate | None]:
    """From the likeliest to help, since most fits need only the first."""
    setting = weak.setting
    simple = tuple(sorted({*np.flatnonzero(offer.free & (offer.complexity <= SIMPLE)).tolist(), *offer.required}))
    if setting.roughness > _ROUGH:
        yield coarse_start(setting, simple, weak.weights, runner)
    width = weak.natural_width
    yield weak.guess(rules, width, math.inf, 0.0)
    yield weak.guess(rules, 2 * width, SIMPLE, _START_BUDGET)
    if _ROUGH >= setting.roughness > _ROUGH / 2:
        yield coarse_start(setting, simple, weak.weights, runner)
    yield weak.guess(rules, width, SIMPLE, None)
    yield weak.guess(rules, max(width // 3, 1), SIMPLE + 1, _START_BUDGET)


def _explore(explorer: Explorer, starts: Iterable[Estimate | None]) -> None:
    offer, runner = explorer.offer, explorer.runner
    ends: list[Model | None] = []
    begun: dict[Model, Model | None] = {}
    for start in filter(None, starts):
        # The same few terms from other windows would lead to the same end.
        repeat = start.model in begun and len(start.model) < offer.free.sum() / 4
        ends.append(begun[start.model] if repeat else explorer.ascend(start))
        begun[start.model] = ends[-1]
        if explorer.best is None:
            continue
        polished = explorer.best.polished
        # A model whose terms the start already held, or are simple and few, needs no second opinion.
        new = {*polished.model} - {*start.model}
        expected = len(new) <= len(polished.model) / 4 and all(offer.complexity[column] <= SIMPLE for column in new)
        clear = expected and explorer.is_plain(explorer.best)
        # High powers that the start did not hold often stand in for something simple, so they need a third.
        doubtful = not polished.follows or any(offer.complexity[column] > SIMPLE for column in new)
        # Where the sampling is too coarse to smooth, only the first start is worth anything once it has worked.
        clear |= polished.follows and explorer.setting.roughness > _ROUGH and explorer.explains_most(polished)
        agreeing = sum(end is not None and explorer.scores[end] > polished.score - _SAME_END for end in ends)
        if runner.expired or clear or agreeing >= 2 + doubtful:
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


def identify(setting: Setting, rules: Sequence[Rules], parameters: Floats, runner: Runner) -> Identified | None:
    """None if no start could be integrated."""
    weak = WeakForm(setting, parameters)
    offer = Offer.of(weak, rules)
    explorer = Explorer(setting, offer, runner)
    _explore(explorer, _starts(weak, rules, offer, runner))
    if explorer.best is None:
        return None
    constant = explorer.best.polished
    if not runner.expired and (proportional := _proportional(setting, constant.stepped.states)):
        other = Explorer(proportional, offer, runner)
        _explore(other, itertools.chain([constant.resumed], _starts(weak, rules, offer, runner)))
        if other.best and other.best.polished.score > constant.score + PROPORTIONAL_PRICE:
            return other.conclude(other.best)
    return explorer.conclude(explorer.best)
