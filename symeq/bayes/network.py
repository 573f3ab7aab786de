"""A network with one tanh layer and a Gaussian prior on its weights, in Laplace's approximation."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from symeq.arrays import Floats, Ints
from symeq.parallel import Runner
from symeq.progress import advance
from symeq.waiting import interruptible

_BLOCK_ROWS = 2048
# The curvature costs the square of the weights for each row, and this many rows give it well enough.
_CURVATURE_ROWS = 50_000
_FIRST_STEPS, _REFIT_STEPS = 200, 60
_STARTS, _FIRST_ROUNDS = 3, 6
# Limits on the precisions, for standardised data. They keep the Hessian positive definite in floating point.
_WEAKEST_PRIOR, _STRONGEST_PRIOR, _LEAST_NOISE = 1e-3, 1e4, 1e7


def with_ones(values: Floats) -> Floats:
    return np.column_stack([values, np.ones(len(values))])


@dataclass(frozen=True, eq=False)
class Layers:
    """The data and the shape. Weights run through the hidden layer and then the output layer, each bias last."""

    inputs: Floats
    """(rows, inputs + 1), standardised, ending in ones."""
    targets: Floats
    """(rows, outputs): standardised values, or one-hot classes."""
    softmax: bool
    units: int
    precisions: Floats
    """Per row: relative to the others for values, and a repeat count for classes."""
    known_noise: float | None = None
    """The precision of the noise on a row of relative precision 1, if error bars give it."""

    @property
    def hidden_count(self) -> int:
        return self.units * self.inputs.shape[1]

    @property
    def count(self) -> int:
        return self.hidden_count + self.targets.shape[1] * (self.units + 1)

    @cached_property
    def sample(self) -> "Layers":
        """Rows that stand for them all."""
        if (share := _CURVATURE_ROWS / len(self.inputs)) >= 1:
            return self
        rows = np.random.default_rng(0).random(len(self.inputs)) < share
        return replace(
            self, inputs=self.inputs[rows], targets=self.targets[rows], precisions=self.precisions[rows] / share
        )

    def split(self, weights: Floats) -> tuple[Floats, Floats]:
        cut = self.hidden_count
        return weights[:cut].reshape(self.units, -1), weights[cut:].reshape(-1, self.units + 1)

    def _blocks(self, first: Floats) -> Iterator[tuple[Floats, Floats, Floats, Floats]]:
        """The inputs, the hidden units with ones, the targets and the precisions, in parts that fit the cache."""
        for start in range(0, len(self.inputs), _BLOCK_ROWS):
            part = slice(start, start + _BLOCK_ROWS)
            inputs = self.inputs[part]
            yield inputs, with_ones(np.tanh(inputs @ first.T)), self.targets[part], self.precisions[part, None]

    def misfit(self, weights: Floats) -> tuple[float, Floats]:
        """The cross-entropy or half the rss, and its gradient."""
        (first, second), loss, gradient = self.split(weights), 0.0, np.zeros(self.count)
        by_first, by_second = self.split(gradient)
        for inputs, hidden, targets, precisions in self._blocks(first):
            outputs = hidden @ second.T
            if self.softmax:
                logs = scipy.special.log_softmax(outputs, axis=1)
                errors = precisions * (np.exp(logs) - targets)
                loss -= float(np.vdot(precisions * targets, logs))
            else:
                errors = precisions * (outputs - targets)
                loss += float(np.vdot(errors, outputs - targets)) / 2
            by_first += (np.dot(errors, second) * (1 - hidden**2))[:, :-1].T @ inputs
            by_second += errors.T @ hidden
        return loss, gradient

    def curvature(self, weights: Floats, active: Ints) -> Floats:
        """The Gauss-Newton Hessian of the misfit, among the active weights."""
        first, second = self.split(weights)
        unit, source = np.divmod(active[active < self.hidden_count], self.inputs.shape[1])
        output, feeder = np.divmod(active[active >= self.hidden_count] - self.hidden_count, self.units + 1)
        hessian = np.zeros((len(active), len(active)))
        for inputs, hidden, _, precisions in self._blocks(first):
            chances = scipy.special.softmax(hidden @ second.T, axis=1)
            below, above = (1 - hidden**2)[:, unit] * inputs[:, source], hidden[:, feeder]
            for place, axis in enumerate(np.eye(len(second))):
                # These directions are a square root of the Hessian by the outputs.
                direction = (axis - chances) * np.sqrt(chances[:, [place]]) if self.softmax else axis[None]
                direction = direction * np.sqrt(precisions)
                jacobian = np.hstack([(direction @ second)[:, unit] * below, direction[:, output] * above])
                hessian += jacobian.T @ jacobian
        return hessian


@dataclass(frozen=True, eq=False)
class Net:
    layers: Layers
    runner: Runner
    parameters: Ints
    """The places of the weights that have not been pruned."""
    point: Floats
    priors: Floats
    """The prior precision of the hidden layer's weights and of the output layer's."""
    noise: float = 1.0
    """The precision of the noise. One for classes."""

    @property
    def weights(self) -> Floats:
        return self._spread(self.point)

    def _spread(self, point: Floats) -> Floats:
        weights = np.zeros(self.layers.count)
        weights[self.parameters] = point
        return weights

    @cached_property
    def _layer(self) -> Ints:
        return (self.parameters >= self.layers.hidden_count).astype(np.int64)

    def error(self, point: Floats) -> tuple[float, Floats]:
        """Minus the log posterior up to a constant, and its gradient."""
        loss, gradient = self.layers.misfit(self._spread(point))
        pull = self.priors[self._layer] * point
        return self.noise * loss + float(pull @ point) / 2, self.noise * gradient[self.parameters] + pull

    @cached_property
    def root(self) -> Floats:
        hessian = self.noise * self.layers.sample.curvature(self.weights, self.parameters)
        values, vectors = interruptible(np.linalg.eigh)(hessian + np.diag(self.priors[self._layer]))
        return vectors / np.sqrt(np.maximum(values, self.priors.min()))

    @cached_property
    def log_evidence(self) -> float:
        normaliser = 0.0 if self.layers.softmax else self.layers.targets.size * math.log(self.noise / (2 * math.pi))
        occam = np.log(self.priors[self._layer]).sum() / 2 + np.log(np.linalg.norm(self.root, axis=0)).sum()
        return float(normaliser / 2 - self.error(self.point)[0] + occam)

    def descended(self, steps: int, root: Floats | None = None) -> "Net":
        """By L-BFGS, in coordinates where the posterior is round if `root` is given."""
        if self.runner.expired:
            return self
        axes = np.eye(len(self.point)) if root is None else root

        def error(offset: Floats) -> tuple[float, Floats]:
            value, gradient = self.error(self.point + axes @ offset)
            return value, gradient @ axes

        def check_time(intermediate_result: object) -> None:
            advance()
            if self.runner.expired:
                raise StopIteration

        options = {"maxiter": steps, "ftol": 1e-8}
        found = scipy.optimize.minimize(
            error, np.zeros(axes.shape[1]), jac=True, method="L-BFGS-B", callback=check_time, options=options
        )
        advance(1, "refits")
        return replace(self, point=self.point + axes @ found.x)

    def retuned(self) -> "Net":
        """With MacKay's update of the precisions, from the number of weights that the data determine."""
        determined = np.clip(1 - self.priors[self._layer] * np.sum(self.root**2, axis=1), 0.0, 1.0)
        counts, squares = (np.bincount(self._layer, each, 2) for each in (determined, self.point**2))
        priors = np.clip((counts + 1) / (squares + 1), _WEAKEST_PRIOR, _STRONGEST_PRIOR)
        if self.layers.softmax or self.layers.known_noise:
            return replace(self, priors=priors, noise=self.layers.known_noise or 1.0)
        freedom, rss = max(self.layers.targets.size - counts.sum(), 1.0), 2 * self.layers.misfit(self.weights)[0]
        return replace(self, priors=priors, noise=freedom / max(rss, freedom / _LEAST_NOISE))

    def without(self, removed: Sequence[int], start: Floats) -> "Net":
        kept = np.delete(np.arange(len(start)), removed)
        smaller = replace(self.retuned(), parameters=self.parameters[kept])
        # The surgeon's step is only good for small saliencies.
        point = min(start[kept], self.point[kept], key=lambda option: smaller.error(option)[0])
        cut = np.linalg.qr(self.root[list(removed)].T)[0]
        return replace(smaller, point=point).descended(_REFIT_STEPS, self.root[kept] - self.root[kept] @ cut @ cut.T)


def _rough(layers: Layers, runner: Runner, random: np.random.Generator, encoder: Floats | None = None) -> Net:
    weights = random.standard_normal(layers.count) / math.sqrt(layers.inputs.shape[1])
    if encoder is not None:
        weights[: layers.hidden_count] = encoder
    start = Net(layers, runner, np.arange(layers.count), weights, np.ones(2), 1.0 if layers.softmax else 100.0)
    return start.descended(_FIRST_STEPS)


def train(layers: Layers, runner: Runner, seed: int, autoencoder: bool) -> Net:
    """With `autoencoder`, the hidden layer starts from weights that reconstruct the inputs."""
    random, encoder = np.random.default_rng(seed), None
    if autoencoder:
        mirror = replace(layers, targets=layers.inputs[:, :-1], softmax=False, known_noise=None)
        encoder = _rough(mirror, runner, random).weights[: layers.hidden_count]
    starts = (_rough(layers, runner, random, encoder) for at in range(_STARTS) if not (at and runner.expired))
    net = min(starts, key=lambda start: start.error(start.point)[0])
    for _ in range(_FIRST_ROUNDS):
        if not runner.expired:
            net = net.retuned().descended(_FIRST_STEPS // 2, net.root)
    return net
