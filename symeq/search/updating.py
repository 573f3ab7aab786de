"""A QR factorisation of one model that follows it as columns come and go."""

import math

import numpy as np
import scipy

from symeq.arrays import Floats, Ints
from symeq.jit import kernel
from symeq.search.orthogonal import DEPENDENT
from symeq.search.problem import Problem


@kernel
def _reflect(work: Floats, size: int, pivot: int, mirror: Floats, shares: Floats, sums: Floats) -> None:
    """Turn column `pivot` into column `size` of the triangle by a Householder step, and refresh `sums`."""
    height, width = work.shape
    square = 0.0
    for row in range(size, height):
        mirror[row] = work[row, pivot]
        square += mirror[row] * mirror[row]
    diagonal = -math.copysign(math.sqrt(square), mirror[size])
    scale = 1 / (square - diagonal * mirror[size])
    mirror[size] -= diagonal
    squares, overlaps = sums[0], sums[1]
    for column in range(width):
        shares[column] = squares[column] = overlaps[column] = 0.0
    for row in range(size, height):
        line, weight = work[row], mirror[row] * scale
        for column in range(width):
            shares[column] += weight * line[column]
    for row in range(size, height):
        line, weight = work[row], mirror[row]
        response, below = line[width - 1] - weight * shares[width - 1], 1.0 if row > size else 0.0
        for column in range(width):
            value = line[column] - weight * shares[column]
            line[column] = value
            squares[column] += below * value * value
            overlaps[column] += below * value * response
        line[pivot] = (1 - below) * diagonal


@kernel
def _rotate(work: Floats, later: Ints, place: int, sums: Floats) -> None:
    """Close the gap at `place` by Givens steps on the `later` columns, and return the freed row to `sums`."""
    width = work.shape[1]
    for pivot in later:
        upper, lower = work[place], work[place + 1]
        length = math.hypot(upper[pivot], lower[pivot])
        cosine, sine = upper[pivot] / length, lower[pivot] / length
        for column in range(width):
            first, second = upper[column], lower[column]
            upper[column], lower[column] = cosine * first + sine * second, cosine * second - sine * first
        lower[pivot] = 0.0
        place += 1
    for column in range(width):
        sums[0, column] += work[place, column] * work[place, column]
        sums[1, column] += work[place, column] * work[place, width - 1]


class Factor:
    """Every column of a problem, rotated so that the model's columns form a triangle in the first rows.

    The other rows hold what the model leaves of each column, so the effect of any one addition can be read
    off. Only orthogonal steps are taken, and no accuracy is lost along a path.
    """

    def __init__(self, problem: Problem) -> None:
        self.model: list[int] = []
        self._work = problem.columns[:, : problem.height].T.copy()
        # Per column, the squared length of what is left of it, and its product with the residual.
        self._sums = np.array([np.einsum("ij,ij->j", self._work, self._work), problem.response @ self._work])
        self._mirror, self._shares = np.zeros(problem.height), np.zeros(problem.terms + 1)

    @property
    def rss(self) -> float:
        return float(self._sums[0, -1])

    @property
    def triangle(self) -> Floats:
        return self._work[: len(self.model), self.model]

    def add(self, column: int) -> None:
        _reflect(self._work, len(self.model), column, self._mirror, self._shares, self._sums)
        self.model.append(column)

    def delete(self, column: int) -> None:
        place = self.model.index(column)
        del self.model[place]
        _rotate(self._work, np.array(self.model[place:], np.int64), place, self._sums)

    def additions(self) -> tuple[Floats, Floats]:
        """Per column, the rss with it added (infinite if it is dependent), and the coefficient it would get."""
        squares, overlaps = self._sums[:, :-1]
        independent = squares > DEPENDENT**2
        coefficients = overlaps / np.where(independent, squares, 1.0)
        return np.where(independent, self.rss - coefficients * overlaps, np.inf), coefficients

    def deletions(self) -> Floats:
        """The rss without each column of the model. It rises by twice the brain surgeon's saliency."""
        root = scipy.linalg.lapack.dtrtri(self.triangle)[0]
        return self.rss + (root @ self._work[: len(self.model), -1]) ** 2 / np.einsum("ij,ij->i", root, root)
