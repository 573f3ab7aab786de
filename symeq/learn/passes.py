"""The passes over the rows: compressing them for the search, and polishing the chosen model."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import sympy

from symeq.arrays import LARGEST_VALUE, Flags, Floats, norms
from symeq.errors import InputError
from symeq.jit import kernel, subroutine
from symeq.learn.noise import CorrelatedNoise, NoiseModel, whitened, whitened_together
from symeq.rows import Block, Rows
from symeq.search.compression import TILE, absorb, merge
from symeq.search.problem import EXACT_RSS, Problem
from symeq.terms.design import Design

_REFINEMENTS = 3
# Dekker's constant, which splits a float into two halves whose products are exact.
_SPLITTER = 2.0**27 + 1


@dataclass(frozen=True, eq=False)
class Compressed:
    problem: Problem
    log_jacobian: float
    """The log determinant of the whitening, which makes evidences under different noise models compare."""
    undefined: Flags
    """Terms with no finite value on some row. Their columns are zero."""


class _Part(NamedTuple):
    """Some rows, compressed."""

    factor: Floats
    rows: int
    log_jacobian: float
    undefined: Flags


def _compress_block(design: Design, noise: NoiseModel, block: Block) -> _Part:
    width, scales = len(design.terms) + 1, noise.scales(block)
    is_tall, undefined = len(block) >= width, np.zeros(width, np.bool_)
    factor = np.zeros((min(len(block), width), width), order="F")
    log_jacobian, whole = float(np.log(scales).sum()), None
    if isinstance(noise, CorrelatedNoise):  # Its rows cannot be whitened a tile at a time.
        whole = whitened_together(design, noise, block)
        log_jacobian += noise.log_jacobian(block.positions)
    for start in range(0, len(block), TILE):
        part = slice(start, start + TILE)
        if whole is None:
            tile = np.empty((width, len(scales[part])))
            design.fill(block.values[:, part], scales[part], tile)
            tile[-1] = block.response[part] * scales[part]
        else:
            tile = whole[:, part]
        with np.errstate(all="ignore"):
            undefined |= ~(np.vecdot(tile, tile) < LARGEST_VALUE**2)
        tile[undefined] = 0.0
        if is_tall:
            factor = absorb(factor, tile.T)
        else:
            factor[part] = tile.T
    return _Part(factor, len(block), log_jacobian, undefined)


def _joined(parts: Iterable[_Part]) -> list[_Part]:
    def join(first: _Part, second: _Part) -> _Part:
        return _Part(
            merge(first.factor, second.factor),
            first.rows + second.rows,
            first.log_jacobian + second.log_jacobian,
            first.undefined | second.undefined,
        )

    return [reduce(join, parts)]


def compress_rows(rows: Rows, design: Design, noise: NoiseModel) -> Compressed:
    """Stream the whitened [K y] into its triangular factor."""
    [(factor, count, log_jacobian, undefined)] = rows.map(partial(_compress_block, design, noise), _joined)
    lengths = norms(factor)
    undefined = undefined | (lengths > LARGEST_VALUE) | ((lengths > 0) & (lengths < 1 / LARGEST_VALUE))
    if undefined[-1]:
        raise InputError(
            f"The response is too large or too small to square (beyond {LARGEST_VALUE:g}). Change its unit."
        )
    factor = np.where(undefined, 0.0, factor) if undefined.any() else factor
    return Compressed(Problem.from_factor(factor, count), log_jacobian, undefined[:-1])


@subroutine
def _add_product(high: float, low: float, left: float, right: float) -> tuple[float, float]:
    """(high + low) + left * right, keeping both rounding errors in the low part."""
    product = left * right
    left_high = _SPLITTER * left - (_SPLITTER * left - left)
    right_high = _SPLITTER * right - (_SPLITTER * right - right)
    left_low, right_low = left - left_high, right - right_high
    lost = left_low * right_low - (((product - left_high * right_high) - left_low * right_high) - left_high * right_low)
    total = high + product
    share = total - high
    return total, low + lost + ((high - (total - share)) + (product - share))


@kernel
def _exact_gradient(matrix: Floats, response: Floats, coefficients: Floats, gradient: Floats) -> float:
    """Add Kᵀ(y - K w) to `gradient` as (high, low) pairs in doubled precision. Returns the rss."""
    rss = 0.0
    for row in range(len(response)):
        high, low = response[row], 0.0
        for term in range(len(coefficients)):
            high, low = _add_product(high, low, matrix[term, row], -coefficients[term])
        residual = high + low
        remainder = (high - residual) + low
        rss += residual * residual
        for term in range(len(coefficients)):
            gradient[term, 0], gradient[term, 1] = _add_product(
                gradient[term, 0],
                gradient[term, 1] + matrix[term, row] * remainder,
                matrix[term, row],
                residual,
            )
    return rss


def _block_gradient(design: Design, noise: NoiseModel, coefficients: Floats, block: Block) -> tuple[Floats, float]:
    gradient = np.zeros((len(coefficients), 2))
    return gradient, _exact_gradient(*whitened(design, noise, block), coefficients, gradient)


def refine(rows: Rows, design: Design, noise: NoiseModel, coefficients: Floats, root: Floats) -> tuple[Floats, float]:
    """Least-squares coefficients to nearly the last digit, and their rss. `root` is from `Problem.solve`.

    QR alone loses digits as the square of the condition number when the residual is large.
    """
    for _ in range(_REFINEMENTS):
        gradients, sums = zip(*rows.map(partial(_block_gradient, design, noise, coefficients)), strict=True)
        explained = root.T @ np.array([math.fsum(parts) for parts in np.hstack(gradients)])
        step = root @ explained
        coefficients = coefficients + step
        if (np.abs(step) <= 1e-10 * np.abs(coefficients)).all():
            break
    return coefficients, max(sum(sums) - float(explained @ explained), 0.0)


def r_squared(rows: Rows, noise: NoiseModel, rss: float) -> float:
    """The share of the weighted variation about the mean that a fit with this rss explains."""
    problem = compress_rows(rows, Design.of([sympy.S.One], []), noise).problem
    if problem.lowest_rss < EXACT_RSS:
        return float(rss <= EXACT_RSS * problem.scales[-1] ** 2)
    return float(1 - (math.sqrt(rss) / problem.scales[-1]) ** 2 / problem.lowest_rss)
