"""The last three levels of the search: a screen that clears almost every triple in four operations.

A set of columns leaves more than `limit` exactly when their Gram matrix, bordered by the response and with
`limit` taken off the response's corner, is positive definite. The response is eliminated first, so each
triple is one test of a 2 x 2 determinant. The diagonal is lowered by a bound on all rounding errors, so
a triple that passes has truly passed. The others are measured on the orthogonal factor.
"""

import math

from symeq.arrays import EPSILON, Floats, Ints
from symeq.jit import subroutine
from symeq.search.lanes import LANES, any_nonnegative, larger, load, load_repeated, repeated, store
from symeq.search.orthogonal import DEPENDENT

# Rows of the `lines` scratch matrix. NaN on a diagonal marks a column as absent, since NaN fails no test.
_OVERLAP, _DIAGONAL, _RATIO, _REDUCED = 0, 1, 2, 3
LINES = 4


@subroutine
def border(
    factor: Floats,
    base: int,
    response: Floats,
    count: int,
    height: int,
    rss: float,
    limit: float,
    gram: Floats,
    lines: Floats,
    signal: Ints,
) -> None:
    """Fill `gram` and `lines` for the triangle at factor[base:], whose response has square `rss`."""
    margin = (2 * height + 32) * EPSILON
    room = rss * (1 - margin) - limit
    inverse_root = repeated(1 / math.sqrt(room) if room > 0 else 0.0)
    for start in range(0, count, LANES):
        overlap = repeated(0.0)
        for row in range(height if height < start + LANES else start + LANES):
            overlap = overlap + load(factor, base + row, start) * repeated(response[row])
        store(lines, _OVERLAP, start, overlap * inverse_root)
    for start in range(0, count, LANES):
        stop = base + (height if height < start + LANES else start + LANES)
        minus = repeated(0.0) - load(lines, _OVERLAP, start)
        # Four sums at once hide the latency of each. Padding makes the extra columns safe to touch.
        for column in range(start, count, 4):
            if signal[0]:
                return
            first = minus * load_repeated(lines, _OVERLAP, column)
            second = minus * load_repeated(lines, _OVERLAP, column + 1)
            third = minus * load_repeated(lines, _OVERLAP, column + 2)
            fourth = minus * load_repeated(lines, _OVERLAP, column + 3)
            for row in range(base, stop):
                entries = load(factor, row, start)
                first = first + entries * load_repeated(factor, row, column)
                second = second + entries * load_repeated(factor, row, column + 1)
                third = third + entries * load_repeated(factor, row, column + 2)
                fourth = fourth + entries * load_repeated(factor, row, column + 3)
            store(gram, column, start, first)
            store(gram, column + 1, start, second)
            store(gram, column + 2, start, third)
            store(gram, column + 3, start, fourth)
    for column in range(count):
        square = gram[column, column] + lines[_OVERLAP, column] * lines[_OVERLAP, column]
        lowered = gram[column, column] - margin * square if room > 0 else -1.0
        lines[_DIAGONAL, column] = lowered if square > DEPENDENT * DEPENDENT else math.nan
        gram[column, column] = math.nan
    for column in range(count, count + -count % LANES):
        lines[_DIAGONAL, column] = math.nan


@subroutine
def has_suspects(gram: Floats, lines: Floats, pivot: int) -> bool:
    """Whether `pivot` and some two earlier columns may be under the limit. Pivots must come in falling order."""
    diagonal = lines[_DIAGONAL, pivot]
    lines[_DIAGONAL, pivot] = math.nan
    if math.isnan(diagonal):
        return False
    if diagonal <= 0:
        for column in range(pivot):
            lines[_REDUCED, column] = -1.0
        return True
    inverse = repeated(1 / diagonal)
    for start in range(0, pivot, LANES):
        entries = load(gram, pivot, start)
        ratios = entries * inverse
        store(lines, _RATIO, start, ratios)
        store(lines, _REDUCED, start, load(lines, _DIAGONAL, start) - ratios * entries)
    worst = repeated(-1.0)
    for start in range(0, pivot, LANES):
        entries = load(gram, pivot, start)
        reduced = load(lines, _REDUCED, start)
        running = larger(repeated(0.0) - reduced, repeated(-1.0))
        for column in range(start + 1, pivot):
            off = load(gram, column, start) - load_repeated(lines, _RATIO, column) * entries
            running = larger(off * off - load_repeated(lines, _REDUCED, column) * reduced, running)
        worst = larger(running, worst)
    return any_nonnegative(worst)


@subroutine
def is_suspect(gram: Floats, lines: Floats, pivot: int, second: int, first: int) -> bool:
    """After `has_suspects`, whether first < second < pivot is one of them."""
    upper, lower = lines[_REDUCED, second], lines[_REDUCED, first]
    off = gram[second, first] - lines[_RATIO, second] * gram[pivot, first]
    return upper <= 0 or lower <= 0 or off * off >= upper * lower
