"""Logistic models of class labels: IRLS under a Gaussian prior, and the Laplace evidence.

A class's log-odds are written in an orthonormal basis of its terms, where the prior is N(0, g I), so neither
units nor collinearity matter. As in the Zellner-Siow prior g is inverse-gamma, which makes the whole Cauchy.
That keeps coefficients finite on separable data, and hardly shrinks them elsewhere.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from symeq.arrays import Floats, Ints
from symeq.search.problem import Model, Problem
from symeq.waiting import interruptible

# The prior scale of the log-odds' root mean square. Five spans probabilities from under 1% to over 99%.
PRIOR_SCALE = 5.0
# Singular values of unit columns below this are rounding.
_NULL = 1e-14
# Smaller odds change no sum, and their products would be subnormal numbers, which are very slow.
_REMOTEST = -100.0
# Rows per product, so that Ctrl-C is heard between two.
_TILE = 2048
_MOST_STEPS, _MOST_HALVINGS = 200, 40
# The most that the evidence may yet gain: this many times what Newton's step promises, and these nats.
_PROMISE, _DOUBT = 4.0, 1.5


def _tiles(rows: int) -> list[slice]:
    return [slice(start, start + _TILE) for start in range(0, rows, _TILE)]


def _products(left: Floats, weights: Floats, right: Floats) -> Floats:
    return np.sum([(left[:, at] * weights[at]) @ right[:, at].T for at in _tiles(len(weights))], axis=0)


def _gram(values: Floats, weights: Floats) -> Floats:
    """`_products` of values with themselves. For weights that are not negative, symmetry halves the work."""
    gram = np.zeros((len(values), len(values)))
    for at in _tiles(len(weights)):
        scaled = values[:, at] * np.sqrt(weights[at])
        gram += scaled @ scaled.T
    return gram


@dataclass(frozen=True, eq=False)
class Labelled:
    """Rows with their classes. The terms are kept as coordinates along directions of unit mean square."""

    directions: Floats
    """(rank, rows)"""
    coordinates: Floats
    """(rank, terms)"""
    counts: Floats
    """How many observations each row stands for."""
    members: Floats
    """(equations, rows): 1 where the row is of that equation's class. A lone equation's rival has log-odds 0."""

    @classmethod
    def of(cls, matrix: Floats, problem: Problem, labels: Ints, counts: Floats, equations: int) -> "Labelled":
        """`matrix` is (terms, rows) and is overwritten. `problem` is its compressed form, weighted by the counts."""
        _, singular, right = interruptible(np.linalg.svd)(problem.matrix, full_matrices=False)
        kept = singular > _NULL * singular[0]
        singular, right, spreads = singular[kept, None], right[kept], problem.scales[:-1] / math.sqrt(counts.sum())
        for at in _tiles(len(labels)):
            tile = matrix[:, at]
            tile[: len(right)] = right / singular @ (tile / spreads[:, None])
        coordinates = singular * right * spreads * problem.matrix.any(axis=0)
        members = labels == np.arange(labels.max() + 1)[-equations:, None]
        return cls(matrix[: len(right)], coordinates, counts, members.astype(np.float64))

    def sample(self, count: int) -> "Labelled":
        rows = np.sort(np.random.default_rng(0).choice(len(self.counts), count, replace=False))
        return replace(
            self, directions=self.directions[:, rows], counts=self.counts[rows], members=self.members[:, rows]
        )

    def likelihood(self, log_odds: Floats) -> tuple[float, Floats]:
        """The log likelihood, and each equation's probability for each row."""
        lone = len(log_odds) == 1
        highest = log_odds.max(axis=0, initial=0.0 if lone else -np.inf)
        shifted = log_odds - highest
        odds = np.exp(np.maximum(shifted, _REMOTEST))
        total = odds.sum(axis=0) + (np.exp(-highest) if lone else 0.0)
        own = np.einsum("ij,ij->j", self.members, log_odds) - highest
        return float(self.counts @ (own - np.log(total))), odds / total


@dataclass(frozen=True, eq=False)
class Span:
    """An orthonormal basis of one model's terms: their coordinates are `axes @ triangle`."""

    model: Model
    axes: Floats
    triangle: Floats
    values: Floats
    """(size, rows)"""

    @classmethod
    def of(cls, data: Labelled, model: Model) -> "Span":
        axes, triangle = np.linalg.qr(data.coordinates[:, list(model)])
        return cls(model, axes, triangle, axes.T @ data.directions)


def _prior_precision(weights: Floats) -> float:
    """1/g at its most probable, given the weights."""
    return (len(weights) + 1) / (PRIOR_SCALE**2 + float(weights @ weights))


def _log_prior(weights: Floats) -> float:
    half = (len(weights) + 1) / 2
    spread = PRIOR_SCALE**2 + float(weights @ weights)
    return math.lgamma(half) + math.log(PRIOR_SCALE) - half * math.log(math.pi * spread)


def _curvature(data: Labelled, chances: Floats, first: int, second: int) -> Floats:
    """Per row, the second derivative of minus the log likelihood by two equations' log-odds."""
    return data.counts * chances[first] * ((first == second) - chances[second])


@dataclass(frozen=True, eq=False)
class Mode:
    """The most probable parameters of one model per equation, and the curvature there."""

    spans: tuple[Span, ...]
    weights: tuple[Floats, ...]
    chances: Floats
    hessian: Floats
    log_likelihood: float

    @property
    def models(self) -> tuple[Model, ...]:
        return tuple(span.model for span in self.spans)

    @property
    def owners(self) -> Ints:
        """The equation of each parameter."""
        return np.repeat(np.arange(len(self.spans)), [len(span.model) for span in self.spans])

    @cached_property
    def log_evidence(self) -> float:
        volume = len(self.hessian) * math.log(2 * math.pi) - np.linalg.slogdet(self.hessian)[1]
        return self.log_likelihood + sum(map(_log_prior, self.weights)) + float(volume) / 2

    def estimates(self) -> tuple[Floats, Floats]:
        """The coefficients of all equations' terms in a row, and their covariance."""
        to_terms = scipy.linalg.block_diag(*(np.linalg.inv(span.triangle) for span in self.spans))
        root = np.linalg.solve(np.linalg.cholesky(self.hessian), to_terms.T)
        return to_terms @ np.concatenate(self.weights), root.T @ root


def _hessian(data: Labelled, spans: Sequence[Span], weights: Sequence[Floats], chances: Floats) -> Floats:
    sizes = [len(each) for each in weights]
    ends, hessian = np.cumsum(sizes), np.zeros((sum(sizes),) * 2)
    for tile in _tiles(len(data.counts)) if len(spans) > 1 else []:
        scaled = np.vstack([span.values[:, tile] for span in spans])
        scaled *= (chances[:, tile] * np.sqrt(data.counts[tile])).repeat(sizes, axis=0)
        hessian -= scaled @ scaled.T
    for at, (span, size, end) in enumerate(zip(spans, sizes, ends, strict=True)):
        own = _gram(span.values, _curvature(data, chances, at, at))
        hessian[end - size : end, end - size : end] = own + _prior_precision(weights[at]) * np.eye(size)
    return hessian


def find_mode(
    data: Labelled, models: Sequence[Model], near: Mode | None = None, tolerance: float = 5e-4, aim: float = -math.inf
) -> Mode:
    """IRLS with step halving, from a nearby mode if that helps, until a step would gain under `tolerance` nats.

    It stops short of the mode once the log evidence has no hope of reaching `aim`.
    """
    known = {span.model: span for span in near.spans} if near else {}
    spans = tuple(known.get(model) or Span.of(data, model) for model in models)
    ends = np.cumsum([len(model) for model in models])

    def assess(point: Floats) -> tuple[float, float, Floats]:
        weights = np.split(point, ends[:-1])
        fit, chances = data.likelihood(np.array([w @ span.values for w, span in zip(weights, spans, strict=True)]))
        return fit + sum(map(_log_prior, weights)), fit, chances

    point = np.zeros(ends[-1])
    if near:
        triples = zip(spans, near.spans, near.weights, strict=True)
        point = np.concatenate([w if new is old else new.axes.T @ (old.axes @ w) for new, old, w in triples])
    height, fit, chances = assess(point)
    if fit < -data.counts.sum() * math.log(max(len(spans), 2)):  # Worse than even odds.
        point = np.zeros(ends[-1])
        height, fit, chances = assess(point)
    for _ in range(_MOST_STEPS):
        weights = np.split(point, ends[:-1])
        mode = Mode(spans, tuple(weights), chances, _hessian(data, spans, weights, chances), fit)
        parts = zip(spans, data.counts * (data.members - chances), weights, strict=True)
        gradient = np.concatenate([span.values @ errors - _prior_precision(w) * w for span, errors, w in parts])
        step = np.linalg.solve(mode.hessian, gradient)
        promise = float(gradient @ step) / 2
        if promise < tolerance or mode.log_evidence + _PROMISE * promise + _DOUBT < aim:
            break
        for _ in range(_MOST_HALVINGS):
            # Near the mode a gain drowns in the rounding of the sum.
            if (trial := assess(point + step))[0] > height - 1e-13 * abs(height):
                break
            step /= 2
        point, (height, fit, chances) = point + step, trial
    return mode


def reweighted_problem(data: Labelled, mode: Mode, equation: int) -> tuple[Problem, float]:
    """One equation's choice of terms as least squares with unit noise, and about what a term costs in nats.

    It is the log posterior to second order about the mode, with the other equations' coefficients left free.
    """
    span, weights, directions = mode.spans[equation], mode.weights[equation], data.directions
    point, precision, rank = span.axes @ weights, _prior_precision(weights), len(directions)
    hessian = _gram(directions, _curvature(data, mode.chances, equation, equation))
    if (others := mode.owners != equation).any():
        coupling = np.vstack(
            [
                _products(other.values, _curvature(data, mode.chances, equation, at), directions)
                for at, other in enumerate(mode.spans)
                if at != equation
            ]
        )
        hessian -= coupling.T @ np.linalg.solve(mode.hessian[np.ix_(others, others)], coupling)
    root = interruptible(np.linalg.cholesky)(hessian + precision * np.eye(rank))
    gradient = directions @ (data.counts * (data.members[equation] - mode.chances[equation])) - precision * point
    rows = max(round(data.counts.sum()), 2)
    factor = np.zeros((rank + 1, data.coordinates.shape[1] + 1))
    factor[:-1, :-1] = interruptible(np.matmul)(root.T, data.coordinates)
    factor[:-1, -1] = root.T @ point + scipy.linalg.solve_triangular(root, gradient, lower=True)
    # Any constant would do. This one gives the rss the size that the search expects of unit noise.
    factor[-1, -1] = math.sqrt(rows)
    return Problem.from_factor(factor, rows), float(np.log(np.diag(root) / math.sqrt(precision)).sum() / max(rank, 1))
