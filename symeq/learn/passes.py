"""The passes over the rows: compressing them for the search, and polishing the chosen model."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import sympy

from symeq.arrays import LARGEST_VALUE, Flags, Floats, norms
from symeq.errors import InputError
from symeq.jit import kernel, subroutine
from symeq.learn.noise import CorrelatedNoise, NoiseModel, whitened
from symeq.parallel import stop_if_abandoned
from symeq.rows import Block, Rows
from symeq.search.problem import EXACT_RSS, Problem, compress, merge
from symeq.terms.design import Design

# Rows per QR step: a tile of the usual hundred terms then fits the second-level cache.
_TILE = 1024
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


def _compress_block(design: Design, noise: NoiseModel, block: Block) -> tuple[Floats, int, float, Flags]:
    width, scales = len(design.terms) + 1, noise.scales(block)
    factor, undefined, tile = np.zeros((0, width)), np.zeros(width, np.bool_), max(_TILE, 4 * width)
    log_jacobian, whole = float(np.log(scales).sum()), None
    if isinstance(noise, CorrelatedNoise):  # Its rows cannot be whitened a tile at a time.
        whole = np.vstack(whitened(design, noise, block))
        log_jacobian += noise.log_jacobian(block.positions)
    for start in range(0, len(block), tile):
        stop_if_abandoned()
        part = slice(start, start + tile)
        stacked = np.empty((width, len(factor) + len(scales[part])))
        stacked[:, : len(factor)] = factor.T
        if whole is None:
            design.fill(block.values[:, part], scales[part], stacked, len(factor))
            stacked[-1, len(factor) :] = block.response[part] * scales[part]
        else:
            stacked[:, len(factor) :] = whole[:, part]
        with np.errstate(all="ignore"):
            undefined |= ~(np.vecdot(stacked, stacked) < LARGEST_VALUE**2)
        stacked[undefined] = 0.0
        factor = compress(stacked.T)
    return factor, len(block), log_jacobian, undefined


def compress_rows(rows: Rows, design: Design, noise: NoiseModel) -> Compressed:
    """Stream the whitened [K y] into its triangular factor."""
    factors, counts, jacobians, flags = zip(*rows.map(partial(_compress_block, design, noise)), strict=True)
    factor, undefined = merge(factors), np.any(flags, axis=0)
    lengths = norms(factor)
    undefined |= (lengths > 0) & (lengths < 1 / LARGEST_VALUE)
    if undefined[-1]:
        raise InputError(
            f"The response is too large or too small to square (beyond {LARGEST_VALUE:g}). Change its unit."
        )
    factor[:, undefined] = 0.0
    return Compressed(Problem.from_factor(factor, sum(counts)), sum(jacobians), undefined[:-1])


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
