"""Stray rows. Among all superpositions there is always one with a spike just where such a row lies."""

import numpy as np

from symeq.arrays import Flags, norms
from symeq.learn.discovery.screen import span
from symeq.terms.program import Program, Sample
from symeq.terms.trees import Sum

_FEWEST_ROWS = 20
_LEVERAGE = 0.98
# The rows this near either end of a variable's range have a right to their leverage.
_EDGE = 2
# In standard errors of a prediction.
_OUTLYING = 6.0
_ROUNDING = 1e-11


def spikes(tree: Sum, sample: Sample) -> Flags:
    """The inner rows that the tree would pass through wherever they lay."""
    program = Program(tree, sample)
    program.rss(program.numbers)
    found = np.sum(span(program.jacobian()) ** 2, axis=0) > _LEVERAGE
    if not found.any() or len(sample) < max(_FEWEST_ROWS, 4 * program.free.sum()):
        return np.zeros(len(sample), np.bool_)
    ranks = sample.inputs.argsort(axis=1).argsort(axis=1)
    return found & ((ranks >= _EDGE) & (ranks < len(sample) - _EDGE)).all(axis=0)


def outlying(tree: Sum, sample: Sample, suspected: Flags) -> Flags:
    """The suspected rows that lie far from a tree fitted without them, given how well it can predict them."""
    program = Program(tree, sample)
    residuals = sample.target - sample.weights * program.evaluate(program.numbers)
    jacobian = program.jacobian()
    jacobian /= norms(jacobian[:, ~suspected].T)[:, None] + 1e-300
    leverage = np.sum((np.linalg.pinv(jacobian[:, ~suspected]) @ jacobian[:, suspected]) ** 2, axis=0)
    scatter = max(float(np.sqrt(np.mean(residuals[~suspected] ** 2))), _ROUNDING)
    far = suspected.copy()
    far[suspected] = ~(np.abs(residuals[suspected]) <= _OUTLYING * scatter * np.sqrt(1 + leverage))
    return far
