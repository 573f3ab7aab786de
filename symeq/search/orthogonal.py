"""Householder steps on a work matrix that holds one column of the problem in each of its rows.

Entries past `height` are zero up to the end of their lane.
"""

import math

from symeq.arrays import Floats
from symeq.jit import subroutine
from symeq.search.lanes import LANES, load, repeated, store, total

# A unit column with less than this left, once the others are projected out, is their combination.
DEPENDENT = 1e-12


@subroutine
def dot(work: Floats, first: int, second: int, height: int) -> float:
    running = repeated(0.0)
    for at in range(0, height, LANES):
        running = running + load(work, first, at) * load(work, second, at)
    return total(running)


@subroutine
def copy_row(source: Floats, source_row: int, target: Floats, target_row: int, height: int) -> None:
    for at in range(0, height, LANES):
        store(target, target_row, at, load(source, source_row, at))


@subroutine
def eliminate(work: Floats, pivot: int, stop: int, entry: int, height: int, out: Floats, row: int) -> float:
    """Reflect column `pivot` onto coordinate `entry`, and move that coordinate out of columns up to `stop`.

    Coordinates before `entry` must be zero already. out[row, pivot:stop] receives the row of the
    triangular factor, and the columns keep only what is orthogonal to the pivot. Returns the diagonal.
    """
    start = entry - entry % LANES
    square = dot(work, pivot, pivot, height)
    head = work[pivot, entry]
    diagonal = -math.copysign(math.sqrt(square), head)
    scale = 1 / (square - diagonal * head) if square > 1e-280 else 0.0
    work[pivot, entry] = head - diagonal
    for column in range(pivot + 1, stop):
        running = repeated(0.0)
        for at in range(start, height, LANES):
            running = running + load(work, pivot, at) * load(work, column, at)
        share = repeated(total(running) * scale)
        for at in range(start, height, LANES):
            store(work, column, at, load(work, column, at) - share * load(work, pivot, at))
    for column in range(pivot + 1, stop):
        out[row, column] = work[column, entry]
        work[column, entry] = 0.0
    out[row, pivot] = diagonal
    return diagonal


@subroutine
def project_out(work: Floats, count: int, stop: int, height: int, triangle: Floats) -> bool:
    """Eliminate the first `count` columns from those up to `stop`. False if they are dependent."""
    pivot = 0
    while pivot < count <= height and abs(eliminate(work, pivot, stop, pivot, height, triangle, pivot)) >= DEPENDENT:
        pivot += 1
    return pivot == count
