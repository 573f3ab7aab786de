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
from symeq.search.space import Constraints, Leaders, Space, batches, offer_all

# The gain of a column is a difference of near-equal numbers when it fits almost exactly.
_CANCELLATION = 1e-12
# Swaps nearly always settle within three rounds.
_SWAP_ROUNDS = 12
# More moves are offered than the list can hold, since constraints may reject some.
_OFFERS_PER_PLACE = 3
# In multiply-adds for each model sorted.
_SORTING_PRICE = 200
# Candidates are projected in batches of about this many entries, which stay in the second-level cache.
_BATCH_CELLS = 50_000


@kernel
def _screen_additions(
    columns: Floats, height: int, parents: Ints, candidates: Ints, work: Floats, spill: Floats, floors: Floats
) -> None:
    """floors[parent, candidate] becomes a lower bound on their rss together, unless they are dependent."""
    depth = parents.shape[1]
    batch = len(work) - depth - 1
    for parent in range(len(parents)):
        for first in range(0, len(candidates), batch):
            count = batch if first + batch < len(candidates) else len(candidates) - first
            target = depth + count
            for place in range(target + 1):
                column = len(columns) - 1
                if place < target:
                    column = parents[parent, place] if place < depth else candidates[first + place - depth]
                copy_row(columns, column, work, place, height)
            if not project_out(work, depth, target + 1, height, spill):
                break
            rss = dot(work, target, target, height) * (1 - _CANCELLATION)
            for place in range(count):
                square = dot(work, depth + place, depth + place, height)
                overlap = dot(work, depth + place, target, height)
                if square > DEPENDENT * DEPENDENT:
                    floors[parent, first + place] = rss - overlap * overlap / square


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


def _inverse(triangle: Floats) -> Floats:
    """Of the columns' part of a factor. Its rows are a square root of (KᵀK)⁻¹."""
    return np.ascontiguousarray(scipy.linalg.lapack.dtrtri(triangle[:-1, :-1])[0])


def _without_each(problem: Problem, model: Ints) -> Floats:
    """The rss of an independent model without each column in turn, up to rounding."""
    factor = problem.triangle(model.tolist())
    root = _inverse(factor)
    return factor[-1, -1] ** 2 + (root @ factor[:-1, -1]) ** 2 / np.vecdot(root, root)


class Neighbours:
    """Improves lists of leaders by single moves among `candidates`, always keeping the required columns."""

    def __init__(self, problem: Problem, constraints: Constraints, candidates: Ints, largest: int) -> None:
        self._problem, self._candidates = problem, candidates
        self._required = np.zeros(problem.terms, np.bool_)
        self._required[list(constraints.required)] = True
        self._space = Space.of(problem, constraints, largest)
        self._swapped: set[bytes] = set()
        self._shrunk: set[bytes] = set()

    def offer(self, leaders: Leaders, models: Ints) -> None:
        offer_all(self._space, leaders, models)

    def add(self, leaders: Leaders, parents: Ints, count: int | None = None) -> None:
        """Offer each parent with each candidate added, or with each of the first `count`."""
        parents, candidates = np.ascontiguousarray(parents), self._candidates[:count]
        size, height = parents.shape[1] + 1, self._problem.height
        rows = size + min(max(_BATCH_CELLS // height, 4 * size), len(candidates) + 1)
        work, spill = lane_matrix(rows, height), lane_matrix(size, rows)
        for part in batches(len(parents), len(candidates) * size * (height + _SORTING_PRICE)):
            table = np.full((len(parents[part]), len(candidates)), np.inf)
            _screen_additions(self._problem.columns, height, parents[part], candidates, work, spill, table)
            floors = table.ravel()
            order = np.flatnonzero(floors < leaders.rss[-1])
            # The best first, so that the list fills with models that stay and the rest need not be measured.
            order = order[np.argsort(floors[order], kind="stable")]
            for step in batches(len(order), 0, _OFFERS_PER_PLACE * len(leaders.rss)):
                if not floors[order[step.start]] < leaders.rss[-1]:
                    break
                parent, added = np.divmod(order[step], len(candidates))
                models = np.column_stack([parents[part][parent], candidates[added]])
                offer_all(self._space, leaders, models, floors[order[step]])

    def delete(self, leaders: Leaders, parent: Ints) -> None:
        """Offer the parent without each of its free columns in turn."""
        if parent.tobytes() not in self._shrunk:
            self._shrunk.add(parent.tobytes())
            size = len(parent)
            models = np.broadcast_to(parent, (size, size))[~np.eye(size, dtype=np.bool_)].reshape(size, size - 1)
            # A few small models are measured sooner than screened.
            floors = _without_each(self._problem, parent) if size > len(leaders.rss) else np.zeros(size)
            order = np.argsort(floors, kind="stable")
            order = order[~self._required[parent[order]]]
            offer_all(self._space, leaders, models[order], floors[order])

    def swap(self, leaders: Leaders) -> None:
        """Exchange one column of the best model at a time, until no exchange helps."""
        for _ in range(_SWAP_ROUNDS):
            best = leaders.models[0]
            if best.tobytes() in self._swapped or not np.isfinite(leaders.rss[0]):
                return
            self._swapped.add(best.tobytes())
            rss = single_moves(self._problem, best, self._candidates)[:-1]
            leaving, entering = np.nonzero((rss < leaders.rss[-1]) & ~self._required[best, None])
            order = np.argsort(rss[leaving, entering], kind="stable")[: _OFFERS_PER_PLACE * len(leaders.rss)]
            models = np.tile(best, (len(order), 1))
            models[np.arange(len(order)), leaving[order]] = self._candidates[entering[order]]
            offer_all(self._space, leaders, models, rss[leaving[order], entering[order]])


def backward_order(problem: Problem, required: Model, candidates: Ints, runner: Runner) -> Ints:
    """Candidates from the last to the first that backward elimination deletes.

    Its prefixes find large models whose terms only help together, which additions miss. Empty if time runs out.
    """
    names = np.array([*required, *candidates], np.int64)
    factor = problem.triangle(names.tolist())
    if (np.abs(factor.diagonal()[:-1]) < DEPENDENT).any():
        names = np.array(independent_columns(problem, names.tolist()), np.int64)
        factor = problem.triangle(names.tolist())
    if len(names) <= len(required):
        return names[:0]
    # Deleting a column projects its row of `root` out of the others.
    root, response, names = _inverse(factor)[len(required) :], factor[:-1, -1], names[len(required) :]
    order = np.empty(len(names), np.int64)
    for last in range(len(names) - 1, -1, -1):
        if runner.expired:
            return order[:0]
        squares = np.vecdot(root, root)
        weakest = int(np.argmin((root @ response) ** 2 / squares))
        order[last], deleted = names[weakest], root[weakest] / np.sqrt(squares[weakest])
        root[weakest], names[weakest] = root[last], names[last]
        root = root[:last]
        if last:
            root = scipy.linalg.blas.dger(-1.0, deleted, root @ deleted, a=root.T, overwrite_a=True).T
    return order
