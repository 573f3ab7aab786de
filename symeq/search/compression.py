"""Many rows as one triangular factor, in steps short enough for Ctrl-C to be heard between them."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from symeq.arrays import Floats
from symeq.parallel import stop_if_abandoned

# Rows per step: a tile of the usual hundred terms then fits the second-level cache.
TILE = 1024
# Multiply-adds per LAPACK call, which take about a twentieth of a second.
_CALL_WORK = 10**9


@cache
def _routine(name: str) -> Any:
    return ctypes.CFUNCTYPE(None)(get_cython_function_address("scipy.linalg.cython_lapack", name))


def _lapack(name: str, *arguments: Floats | int | bytes) -> None:
    """Unlike the wrappers in scipy.linalg.lapack, this releases the GIL and works on part of an array in place."""

    def pointer(value: Floats | int | bytes) -> Any:
        if isinstance(value, np.ndarray):
            return ctypes.c_void_p(value.ctypes.data)
        return value if isinstance(value, bytes) else ctypes.byref(ctypes.c_int(value))

    _routine(name)(*map(pointer, (*arguments, 0)))


def absorb(triangle: Floats, rows: Floats) -> Floats:
    """The upper triangular factor of a square `triangle` and more rows. May spoil `triangle`."""
    width = rows.shape[1]
    if triangle.shape != (width, width):
        raise ValueError(f"A triangle of shape {triangle.shape} cannot take rows of {width} columns.")
    triangle = np.require(triangle, np.float64, ["F", "W"])
    block = 8 if width < 64 else 32
    panel = max(_CALL_WORK // (2 * TILE * max(width, 1) * block), 1) * block
    mirrors, work = np.empty(block * width), np.empty(block * width)
    for first in range(0, len(rows), TILE):
        tile = np.array(rows[first : first + TILE], np.float64, order="F")
        height = len(tile)
        for start in range(0, width, panel):
            stop_if_abandoned()
            stop = min(start + panel, width)
            count, own = stop - start, (tile[:, start:], height)
            step = min(block, count)
            _lapack("dtpqrt", height, count, 0, step, triangle[start:, start:], width, *own, mirrors, step, work)
            if stop < width:
                later = triangle[start:, stop:], width, tile[:, stop:], height
                _lapack("dtpmqrt", b"L", b"T", height, width - stop, count, 0, step, *own, mirrors, step, *later, work)
    return triangle


def compress(block: Floats) -> Floats:
    """A matrix with the same inner products of columns: a triangle, or `block` if it is wide."""
    rows, columns = block.shape
    return block if rows < columns else absorb(np.zeros((columns, columns), order="F"), block)


def merge(factor: Floats, rows: Floats) -> Floats:
    """What `compress` gave, with more rows. May spoil `factor`."""
    return absorb(factor, rows) if len(factor) == factor.shape[1] else compress(np.vstack([factor, rows]))
