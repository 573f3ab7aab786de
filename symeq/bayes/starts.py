"""Starting points for a curve, drawn from the scales that its data suggest."""

import math
from collections.abc import Iterable

import numpy as np

from symeq.arrays import Floats, Ints
from symeq.bayes.curve import Curve
from symeq.parallel import Runner

_ROWS = 400
_DRAWS_PER_PARAMETER, _MOST_DRAWS = 150, 900
_DESCENTS_PER_PARAMETER, _MOST_DESCENTS = 8, 50
_SCAN, _SCAN_DESCENTS, _SCAN_ROUNDS = 250, 3, 4
_NEGATIVE_SHARE = 0.3


def spanning_rows(inputs: Floats, count: int, random: np.random.Generator) -> Ints:
    """The extremes of every variable and then random rows. What is defined on these is likely to be so on all."""
    drawn = random.choice(inputs.shape[1], min(count, inputs.shape[1]), replace=False)
    return np.array(list(dict.fromkeys(np.r_[inputs.argmin(axis=1), inputs.argmax(axis=1), drawn].tolist())))


def _guesses(curve: Curve, count: int, random: np.random.Generator) -> Floats:
    """Values that a parameter could have: pure numbers, positions, widths, rates, frequencies and periods."""
    families = [np.exp(random.normal(0, 1, count)), np.exp(random.normal(0, 1, count))]
    families += [10 ** random.uniform(-8, 8, count), random.choice(curve.response, count) * families[0]]
    columns = [column for column in curve.inputs if np.ptp(column) > 0]
    if columns:
        picks = random.integers(len(columns), size=count)
        position = np.array(columns)[picks, random.integers(len(curve.response), size=count)]
        span = np.ptp(columns, axis=1)[picks]
        width = np.where(random.random(count) < 0.5, span, position) * np.exp(random.normal(-0.5, 1.5, count))
        frequency = np.pi * (len(curve.response) / 2) ** np.sqrt(random.random(count)) / span
        power = random.choice([1, -1, 2, -2], count)
        families += [position, position, width, 1 / width, width**power, frequency, 2 * np.pi / frequency]
    values = np.array(families)[random.integers(len(families), size=count), np.arange(count)]
    return np.where(random.random(count) < _NEGATIVE_SHARE, -1, 1) * np.nan_to_num(values, posinf=1.0, neginf=1.0)


def _draw(curve: Curve, parameter: int, count: int, random: np.random.Generator) -> Floats:
    """Guesses within the parameter's bounds."""
    lower, upper, values = curve.lower[parameter], curve.upper[parameter], _guesses(curve, count, random)
    if math.isfinite(upper - lower):
        inside = random.uniform(lower, upper, count)
    else:
        inside = lower + np.abs(values) if math.isfinite(lower) else upper - np.abs(values)
    return np.where((lower < values) & (values < upper), values, inside)


def _best_descent(curve: Curve, points: Iterable[Floats], descents: int, runner: Runner) -> list[Floats]:
    """The minima below the most promising points."""
    rated = []
    for point in points:
        rss = float(np.sum(curve.project(point)[1] ** 2))
        if math.isfinite(rss):
            rated.append((rss, point))
        if rated and runner.expired:
            break
    rated.sort(key=lambda pair: pair[0])
    # Points on one plateau, such as a peak far from the data, would all end in the same place.
    distinct = [point for at, (rss, point) in enumerate(rated) if at == 0 or rss > rated[at - 1][0] * (1 + 1e-4)]
    return [curve.descend(point) for at, point in enumerate(distinct[:descents]) if at == 0 or not runner.expired]


def find_start(curve: Curve, given: Floats, runner: Runner) -> Floats | None:
    """The best minimum found on a sample of the rows, or None if no point is defined. `given` is NaN where unknown."""
    random, count = np.random.default_rng(0), len(curve.response)
    if count > _ROWS:
        curve = curve.on_rows(spanning_rows(np.vstack([curve.inputs, curve.response]), _ROWS, random))
    nonlinear = np.flatnonzero(~curve.linear).tolist()
    points = np.zeros((min(_DRAWS_PER_PARAMETER * len(nonlinear), _MOST_DRAWS) or 1, len(given)))
    for parameter in nonlinear:
        points[:, parameter] = _draw(curve, parameter, len(points), random)
    if np.isnan(given[nonlinear]).any():
        points[::2] = np.where(np.isnan(given), points[::2], given)
    minima = _best_descent(curve, points, min(_DESCENTS_PER_PARAMETER * len(nonlinear), _MOST_DESCENTS) or 1, runner)
    if not minima:
        return None
    best = min(minima, key=curve.rss)
    # One or two parameters at a time, a frequency or a peak can be found that no joint draw would hit.
    for _ in range(_SCAN_ROUNDS):
        before = curve.rss(best)
        for parameter in nonlinear:
            if runner.expired:
                return best
            points = np.tile(best, (_SCAN, 1))
            points[:, parameter] = _draw(curve, parameter, _SCAN, random)
            paired = points.copy()
            for other, rows in zip(nonlinear, np.array_split(paired, len(nonlinear)), strict=True):
                rows[:, other] = _draw(curve, other, len(rows), random)
            for trials in (points, paired):
                best = min([best, *_best_descent(curve, trials, _SCAN_DESCENTS, runner)], key=curve.rss)
        if not curve.rss(best) < before * (1 - 1e-4):
            break
    return best
