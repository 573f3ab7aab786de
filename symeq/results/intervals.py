"""Intervals of one model's predictions, or of a mixture of models."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from symeq.arrays import Floats
from symeq.errors import InputError

_BISECTIONS = 30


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


def _quantile(parts: Sequence[Predictive], share: float) -> Floats:
    each = [part.centre + part.spread * scipy.special.stdtrit(part.freedom, share) for part in parts]
    low, high = np.min(each, axis=0), np.max(each, axis=0)
    for _ in range(_BISECTIONS if len(parts) > 1 else 0):
        middle = (low + high) / 2
        with np.errstate(all="ignore"):
            below = sum(p.weight * scipy.special.stdtr(p.freedom, (middle - p.centre) / p.spread) for p in parts)
        low, high = np.where(below < share, middle, low), np.where(below < share, high, middle)
    return (low + high) / 2


def central_interval(parts: Sequence[Predictive], level: float) -> Interval:
    """Of the mixture, whose weights sum to 1."""
    return Interval(_quantile(parts, (1 - level) / 2), _quantile(parts, (1 + level) / 2))
