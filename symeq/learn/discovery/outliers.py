"""Stray rows. Among all superpositions there is always one with a spike just where such a row lies."""

import numpy as np

from symeq.arrays import Flags, Floats
from symeq.learn.discovery.screen import span
from symeq.rows import Block
from symeq.terms.program import Program, Sample
from symeq.terms.trees import Sum

_FEWEST_ROWS = 20
_LEVERAGE = 0.98
# The rows this near either end of a variable's range have a right to their leverage.
_EDGE = 2
# In standard deviations of the other residuals.
_OUTLYING = 6.0


def spikes(tree: Sum, sample: Sample) -> Flags:
    """The inner rows that the tree would pass through wherever they lay."""
    program = Program(tree, sample)
    program.rss(program.numbers)
    found = np.sum(span(program.jacobian()) ** 2, axis=0) > _LEVERAGE
    if not found.any() or len(sample) < max(_FEWEST_ROWS, 4 * program.free.sum()):
        return np.zeros(len(sample), np.bool_)
    ranks = sample.inputs.argsort(axis=1).argsort(axis=1)
    return found & ((ranks >= _EDGE) & (ranks < len(sample) - _EDGE)).all(axis=0)


def outlying(block: Block, residuals: Floats, suspects: list[int]) -> Flags:
    """Of the rows at the positions `suspects`, those far from the law. `residuals` are weighted."""
    suspected = np.isin(block.positions, suspects)
    limit = _OUTLYING * np.sqrt(np.mean(residuals[~suspected] ** 2)) + 1e-9 * np.abs(residuals).max()
    return suspected & ~(np.abs(residuals) <= limit)
