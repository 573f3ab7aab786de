"""Quick guesses at the best models: additions, deletions and swaps. They give the bounds their first limit."""

import numpy as np
import scipy

from symeq.arrays import Floats, Ints, norms
from symeq.jit import kernel
from symeq.parallel import Runner
from symeq.search.dependence import independent_columns
from symeq.search.lanes import lane_matrix
from symeq.search.orthogonal import DEPENDENT, copy_row, dot, project_out
from symeq.search.problem import Model, Problem
from symeq.search.space import Constraints, Leaders, Space, entry_limit, offer, offer_all

# The gain of a column is a difference of near-equal numbers when it fits almost exactly.
_CANCELLATION = 1e-12
# Swaps nearly always settle within three rounds.
_SWAP_ROUNDS = 12
# More swaps are measured than the list can hold, since constraints may reject some.
_SWAPS_PER_PLACE = 3


@kernel
def _offer_additions(
    space: Space, leaders: Leaders, parents: Ints, candidates: Ints, work: Floats, spill: Floats, model: Ints
) -> None:
    depth, count, height = parents.shape[1], len(candidates), space.height
    target = depth + count
    for parent in range(len(parents)):
        for place in range(depth):
            model[place] = parents[parent, place]
            copy_row(space.columns, model[place], work, place, height)
        for place in range(count):
            copy_row(space.columns, candidates[place], work, depth + place, height)
        copy_row(space.columns, len(space.columns) - 1, work, target, height)
        if not project_out(work, depth, target + 1, height, spill):
            continue
        rss = dot(work, target, target, height) * (1 - _CANCELLATION)
        for place in range(count):
            square = dot(work, depth + place, depth + place, height)
            overlap = dot(work, depth + place, target, height)
            if square > DEPENDENT * DEPENDENT and rss - overlap * overlap / square < entry_limit(leaders):
                model[depth] = candidates[place]
                offer(space, leaders, model)


def single_moves(problem: Problem, model: Ints, entering: Ints) -> Floats:
    """The rss with column entering[j] in place of model[i], from one factorisation. The last row only adds it.

    The values may be low by rounding, and ignore constraints, so they serve to screen. `model` is independent.
    """
    basis, triangle = np.linalg.qr(problem.columns[model, : problem.height].T)
    others = problem.columns[np.append(entering, problem.terms), : problem.height]
    along = others @ basis
    others -= along @ basis.T
    # Deleting a column frees the one direction of the model's span that is orthogonal to all its other columns.
    freed = np.linalg.inv(triangle)
    shares = np.zeros((len(model) + 1, len(others)))
    shares[:-1] = (freed / norms(freed.T)[:, None]) @ along.T
    squares = np.einsum("ij,ij->i", others, others) + shares**2
    overlaps = others[:-1] @ others[-1] + shares[:, :-1] * shares[:, -1:]
    usable = squares[:, :-1] > DEPENDENT**2
    return np.where(usable, squares[:, -1:] * (1 - _CANCELLATION) - overlaps**2 / (squares[:, :-1] + 1e-300), np.inf)


class Neighbours:
    """Improves lists of leaders by single moves among `candidates`, always keeping the required columns."""

    def __init__(self, problem: Problem, constraints: Constraints, candidates: Ints, largest: int) -> None:
        self._problem, self._candidates = problem, candidates
        self._required = np.zeros(problem.terms, np.bool_)
        self._required[list(constraints.required)] = True
        self._space = Space.of(problem, constraints, largest)
        self._work = lane_matrix(largest + len(candidates) + 1, problem.height)
        self._spill = lane_matrix(largest, largest + len(candidates) + 1)
        self._model = np.zeros(largest, np.int64)
        self._swapped: set[bytes] = set()

    def offer(self, leaders: Leaders, models: Ints) -> None:
        offer_all(self._space, leaders, np.ascontiguousarray(models))

    def add(self, leaders: Leaders, parents: Ints) -> None:
        """Offer each parent with each candidate added."""
        parents = np.ascontiguousarray(parents)
        _offer_additions(self._space, leaders, parents, self._candidates, self._work, self._spill, self._model)

    def deletions(self, model: Ints) -> Ints:
        """The model without each of its free columns in turn."""
        size = len(model)
        without = np.broadcast_to(model, (size, size))[~np.eye(size, dtype=np.bool_)]
        return without.reshape(size, max(size - 1, 0))[~self._required[model]]

    def swap(self, leaders: Leaders) -> None:
        """Exchange one column of the best model at a time, until no exchange helps."""
        for _ in range(_SWAP_ROUNDS):
            best = leaders.models[0]
            if best.tobytes() in self._swapped or not np.isfinite(leaders.rss[0]):
                return
            self._swapped.add(best.tobytes())
            rss = single_moves(self._problem, best, self._candidates)[:-1]
            leaving, entering = np.nonzero((rss < leaders.rss[-1]) & ~self._required[best, None])
            order = np.argsort(rss[leaving, entering], kind="stable")[: _SWAPS_PER_PLACE * len(leaders.rss)]
            models = np.tile(best, (len(order), 1))
            models[np.arange(len(order)), leaving[order]] = self._candidates[entering[order]]
            self.offer(leaders, models)


def backward_order(problem: Problem, required: Model, candidates: Ints, runner: Runner) -> Ints:
    """Candidates from the last to the first that backward elimination deletes.

    Its prefixes find large models whose terms only help together, which additions miss. Empty if time runs out.
    """
    kept = independent_columns(problem, [*required, *candidates.tolist()])
    factor = problem.triangle(kept)
    count = len(kept)
    # The rows of `root` are a square root of (KᵀK)⁻¹. Deleting a column projects its row out of the others.
    root = scipy.linalg.solve_triangular(factor[:count, :count], np.eye(count))
    response, names = factor[:count, -1], np.array(kept, np.int64)
    root, names = root[len(required) :], names[len(required) :]
    order = np.empty(len(names), np.int64)
    for last in range(len(names) - 1, -1, -1):
        if runner.expired:
            return order[:0]
        squares = np.einsum("ij,ij->i", root, root)
        weakest = int(np.argmin((root @ response) ** 2 / squares))
        order[last], deleted = names[weakest], root[weakest] / np.sqrt(squares[weakest])
        root[weakest], names[weakest] = root[last], names[last]
        root = root[:last]
        root -= np.outer(root @ deleted, deleted)
    return order
