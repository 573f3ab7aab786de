"""Branch and bound over the subsets of one size, on a triangular factor.

A node has some columns chosen and projected out, and keeps the rest as an upper triangle. Its child k
chooses column k and keeps columns 0..k-1. Nothing under that child fits better than columns 0..k together,
and the triangle gives that bound for free. Orthogonal steps keep it sound however collinear the columns are.
"""

import math
from typing import NamedTuple

import numpy as np

from symeq.arrays import Floats, Ints
from symeq.jit import kernel, subroutine
from symeq.search.lanes import LANES, lane_matrix, load, padded, repeated, store, total
from symeq.search.orthogonal import DEPENDENT, copy_row, dot, eliminate, project_out
from symeq.search.space import Leaders, Space, entry_limit, offer
from symeq.search.triples import LINES, border, has_suspects, is_suspect

SCREENED_LEVELS = 3
# Sorting a node's columns costs a factorisation, which pays only with this many levels still below it.
_SORTED_LEVELS = 5
# Work is counted in screened models. These are the rough prices of the other steps in that unit.
_ROTATION_PRICE, _MEASURE_PRICE, _NODE_PRICE = 2, 600, 400


class Stack(NamedTuple):
    """The path from a task's root to the current node, one level per chosen column."""

    factor: Floats
    """The triangle of level l starts at row l * stride."""
    stride: int
    response: Floats
    bounds: Floats
    """bounds[l, i] is the rss left by the chosen columns and the first i rows of the triangle."""
    names: Ints
    """The problem's number for each column of each level."""
    remaining: Ints
    """How many columns of each level are not yet ruled in or out."""
    heights: Ints
    chosen: Ints
    work: Floats
    spill: Floats
    gram: Floats
    lines: Floats
    signal: Ints
    """Once it is not zero, `explore` returns at once and leaves the stack meaningless."""

    @classmethod
    def of(cls, height: int, size: int, chosen: Ints, candidates: Ints, signal: Ints) -> "Stack":
        count, levels = len(candidates), size - len(chosen) - SCREENED_LEVELS + 1
        stride = min(height, count)
        stack = cls(
            lane_matrix(levels * stride, count + 1),
            stride,
            np.zeros((levels, stride + 1)),
            np.zeros((levels, stride + 1)),
            np.zeros((levels, count), np.int64),
            np.zeros(levels, np.int64),
            np.zeros(levels, np.int64),
            np.zeros(size, np.int64),
            lane_matrix(count + size + 1, height),
            lane_matrix(size, count + size + 1),
            lane_matrix(padded(count), count),
            lane_matrix(LINES, count),
            signal,
        )
        stack.names[0], stack.remaining[0], stack.chosen[: len(chosen)] = candidates, count, chosen
        return stack


@subroutine
def _accumulate_bounds(stack: Stack, level: int, height: int, tail: float) -> None:
    bounds, response = stack.bounds, stack.response
    stack.heights[level] = height
    bounds[level, height] = tail
    for row in range(height - 1, -1, -1):
        tail += response[level, row] * response[level, row]
        bounds[level, row] = tail


@subroutine
def _least_useful(work: Floats, first: int, count: int, entry: int, height: int) -> int:
    choice, smallest = first, math.inf
    for column in range(first, count):
        square, overlap = repeated(0.0), repeated(0.0)
        for at in range(entry - entry % LANES, height, LANES):
            entries = load(work, column, at)
            square = square + entries * entries
            overlap = overlap + entries * load(work, count, at)
        along = total(overlap)
        gain = along * along / (total(square) + DEPENDENT * DEPENDENT)
        if gain < smallest:
            choice, smallest = column, gain
    return choice


@subroutine
def _arrange(stack: Stack, level: int, entry: int, height: int, tail: float) -> int:
    """Factor the columns in `work` into a level, least useful first, so that leading sets fit badly."""
    work, factor, names = stack.work, stack.factor, stack.names
    count, base = stack.remaining[level], level * stack.stride
    steps = count if count < height - entry else height - entry
    for step in range(steps):
        if stack.signal[0]:
            break
        choice = _least_useful(work, step, count, entry + step, height)
        for at in range(0, height, LANES):
            displaced = load(work, step, at)
            store(work, step, at, load(work, choice, at))
            store(work, choice, at, displaced)
        for row in range(base, base + step):
            factor[row, step], factor[row, choice] = factor[row, choice], factor[row, step]
        names[level, step], names[level, choice] = names[level, choice], names[level, step]
        store(factor, base + step, step - step % LANES, repeated(0.0))
        eliminate(work, step, count + 1, entry + step, height, factor, base + step)
        stack.response[level, step] = factor[base + step, count]
    _accumulate_bounds(stack, level, steps, tail + dot(work, count, count, height))
    return steps * count * (height + 48) // 2


@subroutine
def _unpack(stack: Stack, level: int, column: int, target: int) -> None:
    """Copy a column of a level's triangle, or its response for -1, to a row of `work`."""
    work, factor = stack.work, stack.factor
    height, base = stack.heights[level], level * stack.stride
    for at in range(0, height, LANES):
        store(work, target, at, repeated(0.0))
    for row in range(height if column < 0 or height <= column else column + 1):
        work[target, row] = stack.response[level, row] if column < 0 else factor[base + row, column]


@subroutine
def _descend(stack: Stack, level: int, pivot: int) -> bool:
    """Rotate `pivot` out of the columns before it, into the next level. False if nothing is left of it."""
    factor, response, carry, names = stack.factor, stack.response, stack.spill, stack.names
    height = stack.heights[level] if stack.heights[level] <= pivot else pivot + 1
    if height == 0:
        return False
    base, child = level * stack.stride, (level + 1) * stack.stride
    last = height - 1
    for at in range(0, pivot, LANES):
        store(carry, 0, at, load(factor, base + last, at) if at + LANES > last else repeated(0.0))
    length, carried = factor[base + last, pivot], response[level, last]
    square = length * length
    for row in range(last - 1, -1, -1):
        entry = factor[base + row, pivot]
        square += entry * entry
        cosine, sine = 1.0, 0.0
        if square > 1e-280:
            longer = math.sqrt(square)
            inverse = 1 / longer
            cosine, sine, length = entry * inverse, length * inverse, longer
        cosines, sines = repeated(cosine), repeated(sine)
        for at in range(row - row % LANES, pivot, LANES):
            upper, lower = load(factor, base + row, at), load(carry, 0, at)
            store(factor, child + row, at, cosines * lower - sines * upper)
            store(carry, 0, at, cosines * upper + sines * lower)
        response[level + 1, row] = cosine * carried - sine * response[level, row]
        carried = cosine * response[level, row] + sine * carried
    for column in range(pivot):
        names[level + 1, column] = names[level, column]
    stack.remaining[level + 1] = pivot
    _accumulate_bounds(stack, level + 1, last, stack.bounds[level, height])
    return square >= DEPENDENT * DEPENDENT


@subroutine
def _measure_suspects(space: Space, leaders: Leaders, stack: Stack, level: int, pivot: int, cap: float) -> int:
    chosen, names, height = stack.chosen, stack.names, stack.heights[level]
    size, work = len(chosen), pivot * pivot
    for second in range(1, pivot):
        for first in range(0 if stack.signal[0] else second):
            if not is_suspect(stack.gram, stack.lines, pivot, second, first):
                continue
            work += _MEASURE_PRICE
            for place, column in enumerate((first, second, pivot, -1)):
                _unpack(stack, level, column, place)
            if not project_out(stack.work, 3, 4, height, stack.spill):
                continue
            rss = stack.bounds[level, height] + dot(stack.work, 3, 3, height)
            if rss < cap and rss < entry_limit(leaders):
                work += _MEASURE_PRICE * size
                chosen[size - 2], chosen[size - 1] = names[level, second], names[level, first]
                offer(space, leaders, chosen)
    return work


@subroutine
def _load_root(space: Space, stack: Stack, depth: int) -> bool:
    count, height, work = stack.remaining[0], space.height, stack.work
    for place in range(depth):
        copy_row(space.columns, stack.chosen[place], work, place, height)
    for place in range(count):
        copy_row(space.columns, stack.names[0, place], work, depth + place, height)
    copy_row(space.columns, len(space.columns) - 1, work, depth + count, height)
    if not project_out(work, depth, depth + count + 1, height, stack.spill):
        return False
    for place in range(count + 1):
        copy_row(work, depth + place, work, place, height)
    return True


@kernel
def explore(space: Space, leaders: Leaders, stack: Stack, depth: int, cap: float, budget: int) -> tuple[int, int]:
    """Offer every model under `cap` that completes stack.chosen[:depth], until `budget` is spent.

    Returns the work done and the level reached, -1 when done. Levels up to that one describe what is left.
    """
    if not _load_root(space, stack, depth):
        return 0, -1
    work = _arrange(stack, 0, depth, space.height, 0.0)
    # Always do several times the cost of setting up, or a wide problem would do little else.
    budget += 4 * work
    remaining, heights, bounds = stack.remaining, stack.heights, stack.bounds
    level, screened_at = 0, -1.0
    while level >= 0 and work < budget and not stack.signal[0]:
        left = len(stack.chosen) - depth - level
        pivot, height = remaining[level] - 1, heights[level]
        limit = entry_limit(leaders)
        limit = limit if limit < cap else cap
        if pivot < left - 1 or bounds[level, height if height <= pivot else pivot + 1] >= limit:
            level -= 1
            continue
        remaining[level] = pivot
        stack.chosen[depth + level] = stack.names[level, pivot]
        if left == SCREENED_LEVELS:
            if screened_at != limit:
                border(
                    stack.factor,
                    level * stack.stride,
                    stack.response[level],
                    pivot + 1,
                    height,
                    bounds[level, 0],
                    limit,
                    stack.gram,
                    stack.lines,
                    stack.signal,
                )
                screened_at = limit
                work += pivot * pivot * height // 16
            work += pivot * (pivot + LANES) // 2
            if has_suspects(stack.gram, stack.lines, pivot):
                work += _measure_suspects(space, leaders, stack, level, pivot, cap)
            continue
        work += _NODE_PRICE + _ROTATION_PRICE * pivot * (height if height < pivot else pivot) // 2
        if not _descend(stack, level, pivot):
            continue
        level, screened_at = level + 1, -1.0
        if left > _SORTED_LEVELS:
            for column in range(-1, pivot):
                _unpack(stack, level, column, column if column >= 0 else pivot)
            work += _arrange(stack, level, 0, heights[level], bounds[level, heights[level]])
    return work, level
