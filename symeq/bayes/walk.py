"""The posterior mass of the models that the search did not list.

Metropolis walks start from listed models, drawn by their posterior, and end on their first return to the
list. By Kac's return-time formula, their mean time away is the ratio of unlisted to listed mass. Starting
from the whole list means that no walk has to cross from one mode to another.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from symeq.arrays import Flags, Floats, Ints
from symeq.bayes.prior import PosteriorScore
from symeq.jit import kernel
from symeq.parallel import Runner
from symeq.search.problem import Model, Problem
from symeq.search.space import Constraints, Space, batches, resolved_rss

# How far above the largest listed size a walk may go.
_EXTRA_SIZES = 12
# Multiply-adds allowed, which shortens the walk where each step measures a large model.
_WORK = 6e8
_FEWEST_STEPS = 500
# The walk may end after each such stretch, if it has spent less than this share of its steps on unlisted models.
_STRETCH, _SETTLED = 2000, 0.005


@dataclass(frozen=True, eq=False)
class Scored:
    """Models of one size."""

    models: Ints
    rss: Floats
    scores: Floats
    log_mass: Floats
    """What each stands for in the sum over all models: its own score, or more if it is a sample."""


@kernel
def _walk(
    space: Space,
    movable: Ints,
    is_movable: Flags,
    by_column: Floats,
    lines: Floats,
    intercept: int,
    keys: Ints,
    listed_keys: Ints,
    listed: Ints,
    listed_targets: Floats,
    starts: Ints,
    draws: Floats,
    model: Ints,
    trial: Ints,
    visited: Ints,
    visited_rss: Floats,
    stays: Floats,
    state: tuple[int, int, bool, float],
) -> tuple[int, int, bool, float]:
    """Fill in the unlisted models visited and the steps spent on each. Takes and returns the state.

    That is the counts of walks and visits, whether `model` is unlisted, and its target.
    A model is a row whose last entry is its size. The target is lines[intercept, size] · (1, log rss)
    plus its columns' `by_column`.
    """
    largest, (walks, visits, away, target) = len(model) - 1, state
    for step in range(len(draws)):
        if not away:
            for place in range(largest + 1):
                model[place] = listed[starts[step], place]
            target = listed_targets[starts[step]]
            walks += 1
        for place in range(largest + 1):
            trial[place] = model[place]
        size, move = model[largest], int(3 * draws[step, 0])
        entering, leaving = movable[int(len(movable) * draws[step, 1])], int(size * draws[step, 2])
        allowed, log_ratio = True, 0.0
        if move != 0:
            allowed = size > 0 and is_movable[model[leaving]]
        if move != 1:
            for place in range(size):
                allowed = allowed and model[place] != entering
        if move == 0 and size < largest:
            trial[size], log_ratio = entering, math.log(len(movable) / (size + 1))
            size += 1
        elif move == 1 and allowed:
            trial[leaving], log_ratio = model[size - 1], math.log(size / len(movable))
            size -= 1
        elif move == 2:
            trial[leaving] = entering
        else:
            allowed = False
        rss = resolved_rss(space, trial, size) if allowed else math.inf
        if rss < math.inf:
            key, family, proposed = 0, 0, 0.0
            for place in range(size):
                key ^= keys[trial[place]]
                family += trial[place] == intercept
                proposed += by_column[trial[place]]
            proposed += lines[family, size, 0] + lines[family, size, 1] * math.log(rss)
            if math.log(draws[step, 3]) < proposed - target + log_ratio:
                away, target, trial[largest] = True, proposed, size
                for other in range(len(listed_keys)):
                    away = away and listed_keys[other] != key
                if away:
                    for place in range(largest + 1):
                        model[place] = visited[visits, place] = trial[place]
                    visited_rss[visits] = rss
                    visits += 1
        if away:
            stays[visits - 1] += 1
    return walks, visits, away, target


def _tangents(judge: PosteriorScore, listed: list[Scored], required: Model, largest: int) -> Floats:
    """Per family and size, the score as a line in log rss near the best listed model.

    The walk follows these lines, whatever the evidence, and its visits are reweighted by the true score.
    """
    lines = np.zeros((2, largest + 1, 2))
    lines[:, :, 0] = -np.inf
    best = {group.models.shape[1]: math.inf for group in listed}
    for group in listed:
        best[group.models.shape[1]] = min(best[group.models.shape[1]], group.rss.min())
    rss, spread = 1.0, 1e-7
    for size in range(len(required), largest + 1):
        rss = best.get(size, rss)
        for family in (0, 1) if judge.intercept is not None else (0,):
            counted = size - len(required) - (family and judge.intercept not in required)
            if counted >= 0 and size >= family and (family or judge.intercept not in required):
                lower, upper = judge.evidence(size, bool(family), rss * np.exp([-spread, 0.0]))
                slope = (upper - lower) / spread
                lines[family, size] = upper - slope * math.log(rss) + judge.prior.by_size[counted], slope
    return lines


def sample_unlisted(
    problem: Problem,
    constraints: Constraints,
    movable: Ints,
    judge: PosteriorScore,
    listed: list[Scored],
    largest: int,
    steps: int,
    runner: Runner,
) -> list[Scored]:
    """Unlisted models, whose `log_mass` together estimates that of all unlisted models."""
    largest = min(largest, max(group.models.shape[1] for group in listed) + _EXTRA_SIZES)
    lines = _tangents(judge, listed, constraints.required, largest)
    generator = np.random.default_rng(0)
    keys = generator.integers(2**63, size=problem.terms)

    def targets(models: Ints, rss: Floats) -> Floats:
        line = lines[(models == judge.intercept).sum(axis=1), models.shape[1]]
        return line[:, 0] + line[:, 1] * np.log(rss) + judge.prior.by_column[models].sum(axis=1)

    def as_rows(models: Ints) -> Ints:
        rows = np.zeros((len(models), largest + 1), np.int64)
        rows[:, : models.shape[1]], rows[:, -1] = models, models.shape[1]
        return rows

    rows = np.concatenate([as_rows(group.models) for group in listed])
    listed_keys = np.concatenate([np.bitwise_xor.reduce(keys[group.models], axis=1) for group in listed])
    listed_targets = np.concatenate([targets(group.models, group.rss) for group in listed])
    listed_mass = np.logaddexp.reduce(listed_targets)
    chances = np.exp(listed_targets - listed_mass)
    typical = int(rows[np.argmax(chances), -1]) + 2
    steps = int(min(steps, max(_WORK / (typical**2 * problem.height), _FEWEST_STEPS)))
    visited, visited_rss, stays = np.zeros((steps, largest + 1), np.int64), np.zeros(steps), np.zeros(steps)
    walk = partial(
        _walk,
        Space.of(problem, constraints, largest),
        movable,
        np.bincount(movable, minlength=problem.terms) > 0,
        judge.prior.by_column,
        lines,
        -1 if judge.intercept is None else judge.intercept,
        keys,
        listed_keys,
        rows,
        listed_targets,
    )
    starts, draws = generator.choice(len(rows), steps, p=chances / chances.sum()), generator.random((steps, 4))
    (model, trial), state = np.zeros((2, largest + 1), np.int64), (0, 0, False, 0.0)
    for part in batches(steps, typical**2 * problem.height, _STRETCH):
        state = walk(starts[part], draws[part], model, trial, visited, visited_rss, stays, state)
        if runner.expired or (part.stop >= _STRETCH and stays.sum() < _SETTLED * part.stop):
            break
    groups = []
    for size in np.unique(visited[stays > 0, -1]):
        picks = (stays > 0) & (visited[:, -1] == size)
        models = np.sort(visited[picks, :size], axis=1)
        _, first, which = np.unique(np.bitwise_xor.reduce(keys[models], axis=1), True, True)
        models, rss = models[first], visited_rss[picks][first]
        scores = judge.score(models, rss)
        shares = np.log(np.bincount(which, stays[picks]) / state[0])
        groups.append(Scored(models, rss, scores, listed_mass + shares + scores - targets(models, rss)))
    return groups
