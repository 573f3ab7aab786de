"""Choices that all the steps of a period share, made on a few of them."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from symeq.arrays import Floats
from symeq.learn.series.baseline import Baseline
from symeq.learn.series.step import Step
from symeq.parallel import Runner
from symeq.progress import advance

# Rows are hidden in runs, since neighbouring periods are alike.
_FOLDS, _RUNS = 5, 25
# Nats per step. A baseline gains about this much by shrinking the constant alone, which forecasts nothing.
_BASELINE_PRICE = 2.0


def is_evident(baseline: Baseline, steps: Sequence[int], step: Callable[[int], Step], runner: Runner) -> bool:
    """Whether the equations are more probable, all told, when they start from the baseline."""
    gain = 0.0
    for at in steps:
        plain = step(at)
        advantage = plain.starting_from(baseline(at)).best_score(runner) - plain.best_score(runner)
        if runner.expired:
            break
        gain += advantage - _BASELINE_PRICE
    return gain >= 0


def try_priors(steps: Iterable[Step], runner: Runner) -> tuple[bool, list[Floats]]:
    """Whether the loose prior forecasts unseen periods better than the sparse one, and the winner's errors there.

    The sparse prior suits a series with a short true equation, the loose one a sum of many weak effects.
    """
    trials = []
    for at, step in enumerate(steps):
        positions, length = step.data.sample.positions, step.data.rows.length
        folds = min(_FOLDS, len(positions))
        hidden = np.arange(len(positions)) * min(_RUNS, len(positions)) // len(positions) % folds == at % folds
        errors = np.full((2, length), np.nan)
        errors[:, positions[hidden]] = [step.unseen_errors(hidden, loose, runner) for loose in (False, True)]
        if runner.expired:
            break
        trials.append(errors)
        advance(1, "steps")
    sparse, loose = (sum(np.nansum(np.abs(errors[which])) for errors in trials) for which in (0, 1))
    is_loose = bool(loose < sparse)
    return is_loose, [errors[int(is_loose)] for errors in trials]
