"""The compressed least-squares problem that every learner hands to the search."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from symeq.arrays import Floats, norms
from symeq.search.compression import absorb, compress
from symeq.search.lanes import lane_matrix

Model = tuple[int, ...]
"""The columns of a model, in rising order."""

# A unit rss this small is rounding, which says nothing about the noise.
EXACT_RSS = 1e-24
# Columns scaled at a time, which keeps the copies small and lets Ctrl-C be heard.
_SLAB = 256


@dataclass(frozen=True, eq=False)
class Problem:
    """min |y - K w| over subsets of K's columns, in unit columns and at most one row more than columns.

    Residual sums of squares in `search` and `bayes` are in these units, so shares of |y|².
    """

    columns: Floats
    """(terms + 1, padded height): each unit column of K as a row, then the unit response. Triangular if square."""
    height: int
    scales: Floats
    """The original length of each column, the response last. One where the column is zero."""
    rows: int
    """The number of observations behind the problem."""

    @classmethod
    def from_factor(cls, factor: Floats, rows: int) -> "Problem":
        """From [K y], or any matrix with the same inner products of columns."""
        if len(factor) > factor.shape[1] or (len(factor) == factor.shape[1] and np.tril(factor, -1).any()):
            factor = compress(factor)
        scales, columns = np.empty(factor.shape[1]), lane_matrix(factor.shape[1], len(factor))
        for start in range(0, len(scales), _SLAB):
            part = slice(start, start + _SLAB)
            lengths = norms(factor[:, part])
            scales[part] = np.where(lengths == 0, 1.0, lengths)
            columns[part, : len(factor)] = (factor[:, part] / scales[part]).T
        return cls(columns, len(factor), scales, rows)

    @property
    def terms(self) -> int:
        return len(self.columns) - 1

    @property
    def matrix(self) -> Floats:
        """(height, terms): the unit columns."""
        return self.columns[:-1, : self.height].T

    @property
    def response(self) -> Floats:
        return self.columns[-1, : self.height]

    @property
    def lowest_rss(self) -> float:
        """No model leaves less than this."""
        return float(self.columns[-1, self.terms] ** 2) if self.height > self.terms else 0.0

    def triangle(self, model: Sequence[int]) -> Floats:
        """The square triangular factor of these unit columns and then the response."""
        picks = [*model, self.terms]
        return absorb(np.zeros((len(picks),) * 2, order="F"), self.columns[picks, : self.height].T)

    def restricted(self, kept: Sequence[int]) -> "Problem":
        """The problem on some of the columns, which are renumbered in the order given."""
        picks = [*kept, self.terms]
        return Problem.from_factor(self.columns[picks, : self.height].T * self.scales[picks], self.rows)

    def solve(self, model: Sequence[int]) -> tuple[Floats, Floats]:
        """The least-squares coefficients in the original units, and a root C of (KᵀK)⁻¹ = C Cᵀ.

        Dependent columns share their coefficient: the solution is the shortest in unit columns.
        """
        picks = list(model)
        left, singular, right = np.linalg.svd(self.matrix[:, picks], full_matrices=False)
        kept = singular > 1e-14 * singular.max(initial=0.0)
        root = right[kept].T / singular[kept] / self.scales[picks, None]
        return root @ (left[:, kept].T @ self.response) * self.scales[-1], root

    def condition(self, model: Sequence[int]) -> float:
        """The condition number of a model's unit columns."""
        return float(np.linalg.cond(self.matrix[:, list(model)])) if len(model) else 1.0
