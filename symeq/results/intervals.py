"""Intervals of one model's predictions, or of a mixture of models."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from symeq.arrays import Floats, Ints
from symeq.errors import InputError

# Newton's method needs about four steps. The rest are for mixtures so lumpy that it must bisect.
_MOST_STEPS, _MASS_TOLERANCE = 60, 1e-7


class Interval(NamedTuple):
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False)
class Predictive:
    """One model's Student distribution for each row."""

    weight: float
    centre: Floats
    spread: Floats
    freedom: float


def check_level(level: Any) -> None:
    if not isinstance(level, numbers.Real) or not 0 < float(level) < 1:
        raise InputError(f"`level` must be between 0 and 1, such as 0.95, not {level!r}.")


def _mass_and_density(parts: Sequence[Predictive], rows: Ints, values: Floats) -> Floats:
    sums = np.zeros((2, len(rows)))
    for part in parts:
        scores, freedom = (values - part.centre[rows]) / part.spread[rows], part.freedom
        peak = 1 / (np.sqrt(freedom) * scipy.special.beta(0.5, freedom / 2) * part.spread[rows])
        sums[0] += part.weight * scipy.special.stdtr(freedom, scores)
        sums[1] += part.weight * peak * (1 + scores**2 / freedom) ** (-(freedom + 1) / 2)
    return sums


def _quantile(parts: Sequence[Predictive], share: float) -> Floats:
    each = [part.centre + part.spread * scipy.special.stdtrit(part.freedom, share) for part in parts]
    low, high = np.min(each, axis=0), np.max(each, axis=0)
    found, rows = np.average(each, axis=0, weights=[part.weight for part in parts]), np.flatnonzero(low < high)
    for _ in range(_MOST_STEPS):
        if not len(rows):
            break
        mass, density = _mass_and_density(parts, rows, found[rows])
        low[rows], high[rows] = np.where(mass < share, [found[rows], high[rows]], [low[rows], found[rows]])
        step = found[rows] + (share - mass) / density
        found[rows] = np.where((low[rows] <= step) & (step <= high[rows]), step, (low[rows] + high[rows]) / 2)
        rows = rows[np.abs(mass - share) > _MASS_TOLERANCE]
    return found


def central_interval(parts: Sequence[Predictive], level: float) -> Interval:
    """Of the mixture, whose weights sum to 1."""
    with np.errstate(all="ignore"):
        return Interval(_quantile(parts, (1 - level) / 2), _quantile(parts, (1 + level) / 2))
