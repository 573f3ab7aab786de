"""Which models are allowed, what each one leaves unexplained, and the list of the best so far."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from symeq.arrays import EPSILON, Flags, Floats, Ints
from symeq.jit import kernel, subroutine
from symeq.search.lanes import lane_matrix
from symeq.search.orthogonal import copy_row, dot, project_out
from symeq.search.problem import Model, Problem

# Residual lengths closer than this differ by rounding alone. Counting them as ties keeps the list still.
_TIE = 8 * EPSILON
# A fit is exact once its residual is this small beside the terms that cancel to make it.
_EXACT = 32 * EPSILON
# More than a unit response can leave.
_ANY_RSS = 2.0
# Multiply-adds per kernel call, so that Ctrl-C is heard between them.
_CALL_WORK = 1e8


@dataclass(frozen=True, eq=False)
class Constraints:
    """Limits on models, by column number."""

    required: Model = ()
    signs: Ints | None = None
    """Per column: 1 or -1 for a coefficient of that sign, 0 for either."""
    conflicts: Flags | None = None
    """(terms, terms): True for two columns that may not appear together."""


class Space(NamedTuple):
    """A problem and its constraints as kernels see them, with scratch for one thread."""

    columns: Floats
    height: int
    signs: Ints
    conflicts: Flags
    work: Floats
    triangle: Floats
    coefficients: Floats
    trial: Ints

    @classmethod
    def of(cls, problem: Problem, constraints: Constraints, size: int) -> "Space":
        """For models of up to `size` columns."""
        return cls(
            problem.columns,
            problem.height,
            np.zeros(problem.terms, np.int64) if constraints.signs is None else constraints.signs,
            np.zeros((0, 0), np.bool_) if constraints.conflicts is None else constraints.conflicts,
            lane_matrix(size + 1, problem.height),
            np.zeros((size + 1, size + 1)),
            np.zeros(size),
            np.zeros(size, np.int64),
        )


class Leaders(NamedTuple):
    """The best models of one size, best first. Free places have infinite rss."""

    rss: Floats
    models: Ints

    @classmethod
    def empty(cls, top: int, size: int) -> "Leaders":
        return cls(np.full(top, np.inf), np.full((top, size), -1, np.int64))

    def copy(self) -> "Leaders":
        return Leaders(self.rss.copy(), self.models.copy())

    def found(self) -> "Leaders":
        """Without the free places."""
        count = self.rss.searchsorted(np.inf)
        return Leaders(self.rss[:count], self.models[:count])


@subroutine
def model_rss(space: Space, model: Ints, size: int) -> float:
    """The rss of model[:size], or infinity if it is dependent or breaks a constraint.

    Leaves its coefficients in `space.coefficients`.
    """
    work, triangle, coefficients = space.work, space.triangle, space.coefficients
    if len(space.conflicts):
        for first in range(size):
            for second in range(first):
                if space.conflicts[model[first], model[second]]:
                    return math.inf
    for place in range(size):
        copy_row(space.columns, model[place], work, place, space.height)
    copy_row(space.columns, len(space.columns) - 1, work, size, space.height)
    if not project_out(work, size, size + 1, space.height, triangle):
        return math.inf
    for place in range(size - 1, -1, -1):
        value = triangle[place, size]
        for later in range(place + 1, size):
            value -= triangle[place, later] * coefficients[later]
        coefficients[place] = value / triangle[place, place]
        if coefficients[place] * space.signs[model[place]] < 0:
            return math.inf
    return dot(work, size, size, space.height)


@subroutine
def resolved_rss(space: Space, model: Ints, size: int) -> float:
    """As `model_rss`, but never below rounding, so that no evidence buys a term that explains rounding."""
    rss = model_rss(space, model, size)
    if rss == math.inf:
        return rss
    cancelling = 1.0
    for place in range(size):
        cancelling += abs(space.coefficients[place])
    floor = _EXACT * cancelling
    return rss if rss > floor * floor else floor * floor


@subroutine
def entry_limit(leaders: Leaders) -> float:
    """The rss that a model must stay under to enter the list."""
    length = math.sqrt(leaders.rss[-1]) - _TIE
    return length * length if length > 0 else 0.0


@subroutine
def _count_up_to(rising: Floats, value: float) -> int:
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) // 2
        if rising[middle] <= value:
            low = middle + 1
        else:
            high = middle
    return low


@subroutine
def offer(space: Space, leaders: Leaders, model: Ints) -> None:
    """Enter a model, its columns in any order, if it is allowed, new and good enough."""
    ranked, models, trial = leaders.rss, leaders.models, space.trial
    top, size = models.shape
    for place in range(size):
        at = place
        while at > 0 and trial[at - 1] > model[place]:
            trial[at] = trial[at - 1]
            at -= 1
        trial[at] = model[place]
    rss = model_rss(space, trial, size)
    if not rss < entry_limit(leaders):
        return
    rank = _count_up_to(ranked, rss)
    # Sorted columns always give the same bits, so only equal values can be the same model.
    rival = rank - 1
    while rival >= 0 and ranked[rival] == rss:
        shared = 0
        for place in range(size):
            shared += models[rival, place] == trial[place]
        if shared == size:
            return
        rival -= 1
    for moved in range(min(_count_up_to(ranked, _ANY_RSS), top - 1), rank, -1):
        ranked[moved] = ranked[moved - 1]
        for place in range(size):
            models[moved, place] = models[moved - 1, place]
    ranked[rank] = rss
    for place in range(size):
        models[rank, place] = trial[place]


def batches(count: int, work: float, most: float = math.inf) -> Iterator[slice]:
    """Cuts `count` items of this many multiply-adds each into kernel calls, of up to `most` items."""
    step = int(min(_CALL_WORK / (work + 1) + 1, most))
    return (slice(start, start + step) for start in range(0, count, step))


@kernel
def _offer_all(space: Space, leaders: Leaders, models: Ints, floors: Floats) -> None:
    for row in range(len(models)):
        if floors[row] < entry_limit(leaders):
            offer(space, leaders, models[row])


def offer_all(space: Space, leaders: Leaders, models: Ints, floors: Floats | None = None) -> None:
    """`floors` are lower bounds on the models' rss, which save measuring those that cannot enter."""
    models, floors = np.ascontiguousarray(models), np.zeros(len(models)) if floors is None else floors
    for part in batches(len(models), models.shape[1] ** 2 * space.height + leaders.models.size):
        _offer_all(space, leaders, models[part], floors[part])


@kernel
def _measure(space: Space, models: Ints, out: Floats) -> None:
    for row in range(len(models)):
        out[row] = resolved_rss(space, models[row], models.shape[1])


def measure(problem: Problem, constraints: Constraints, models: Ints) -> Floats:
    """The resolved rss of each row of `models`; infinite for those not allowed."""
    out, models, size = np.empty(len(models)), np.ascontiguousarray(models), models.shape[1]
    space = Space.of(problem, constraints, size)
    for part in batches(len(models), size**2 * problem.height):
        _measure(space, models[part], out[part])
    return out
