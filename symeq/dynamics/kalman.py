"""A square-root Kalman filter and smoother for the errors of a trajectory's estimate.

The error e of the state follows e[i + 1] = A[i] e[i] + forcing[i] + drift, and gauge g at node i reads
H[i, g] · e[i] + direct[i, g] + noise. Gains do not depend on the forcing, so one set of them whitens every
column of a regression. This equals whitening by the Cholesky factor of the readings' whole covariance, but
takes blanks, several runs and unmeasured states in its stride.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from symeq.arrays import Floats
from symeq.jit import kernel

# Nodes times cubed states in one call of a kernel, so that Ctrl-C is heard between calls.
_CALL_WORK = 10**7


def _stretches(count: int, size: int) -> list[tuple[int, int]]:
    length = _CALL_WORK // (size + 2) ** 3 + 1
    return [(first, min(first + length, count)) for first in range(0, count, length)]


@kernel
def _gains(
    first: int,
    stop: int,
    transitions: Floats,
    steps: Floats,
    gauges: Floats,
    noise: Floats,
    drift: Floats,
    vague: Floats,
    array: Floats,
    spread: Floats,
    gains: Floats,
    precisions: Floats,
    roots: Floats,
) -> None:
    size = len(drift)
    for node in range(first, stop):
        if node == 0 or steps[node - 1] == 0:
            for row in range(size):
                for column in range(size):
                    roots[node, row, column] = vague[row] if row == column else 0.0
        else:
            root_step = math.sqrt(steps[node - 1])
            for row in range(size):
                for column in range(size):
                    value = 0.0
                    for inner in range(size):
                        value += transitions[node - 1, row, inner] * roots[node - 1, inner, column]
                    array[row, column] = value
                    array[row, size + column] = drift[row] * root_step if row == column else 0.0
            # Gram-Schmidt on the rows of [A L, √Q] leaves a square root of the predicted covariance.
            for row in range(size):
                square = 0.0
                for column in range(size + row + 1):
                    square += array[row, column] * array[row, column]
                length = roots[node, row, row] = math.sqrt(square)
                inverse = 1 / square if square > 0 else 0.0
                for later in range(row + 1, size):
                    share = 0.0
                    for column in range(size + row + 1):
                        share += array[later, column] * array[row, column]
                    share *= inverse
                    roots[node, later, row], roots[node, row, later] = share * length, 0.0
                    for column in range(size + row + 1):
                        array[later, column] -= share * array[row, column]
        for gauge in range(len(noise)):
            if precisions[node, gauge] == 0:
                continue
            deviation = noise[gauge] * precisions[node, gauge]
            variance = deviation * deviation
            for column in range(size):
                value = 0.0
                for row in range(size):
                    value += gauges[node, gauge, row] * roots[node, row, column]
                spread[column] = value
                variance += value * value
            precision = precisions[node, gauge] = 1 / math.sqrt(variance)
            shrink = 1 / (1 + deviation * precision)  # Potter's update.
            for row in range(size):
                value = 0.0
                for column in range(size):
                    value += roots[node, row, column] * spread[column]
                value = gains[node, gauge, row] = value * precision * precision
                for column in range(size):
                    roots[node, row, column] -= shrink * value * spread[column]


@kernel
def _whiten(
    transitions: Floats,
    steps: Floats,
    gauges: Floats,
    gains: Floats,
    precisions: Floats,
    forcing: Floats,
    readings: Floats,
    means: Floats,
    moved: Floats,
    first_means: Floats,
) -> None:
    size, width = means.shape
    for node in range(len(steps)):
        for gauge in range(gauges.shape[1]):
            precision = precisions[node, gauge]
            if precision != 0:
                for state in range(size):
                    share = gauges[node, gauge, state]
                    if share != 0:
                        for column in range(width):
                            readings[node, gauge, column] += share * means[state, column]
                for state in range(size):
                    share = gains[node, gauge, state]
                    for column in range(width):
                        means[state, column] -= share * readings[node, gauge, column]
            for column in range(width):
                readings[node, gauge, column] = readings[node, gauge, column] * precision if precision != 0 else 0.0
        for state in range(size):
            first_means[node, state] = means[state, 0]
            for column in range(width):
                moved[state, column] = forcing[node, state, column]
            for inner in range(size if steps[node] != 0 else 0):
                share = transitions[node, state, inner]
                for column in range(width):
                    moved[state, column] += share * means[inner, column]
        for state in range(size):
            for column in range(width):
                means[state, column] = moved[state, column]


@kernel
def _smooth(
    first: int,
    stop: int,
    transitions: Floats,
    steps: Floats,
    gauges: Floats,
    gains: Floats,
    precisions: Floats,
    roots: Floats,
    shapes: Floats,
    whitened: Floats,
    errors: Floats,
    vectors: Floats,
    matrices: Floats,
    gauge_sums: Floats,
    drift_sums: Floats,
    rate_pulls: Floats,
    reading_pulls: Floats,
) -> None:
    """The backward pass of Durbin and Koopman, with their r in vectors[0] and their N in matrices[0]."""
    size = errors.shape[1]
    for node in range(stop - 1, first - 1, -1):
        step = steps[node]
        for row in range(size):
            drift_sums[0, row] += step * vectors[0, row] * vectors[0, row]
            drift_sums[1, row] += step * matrices[0, row, row]
            vectors[1, row] = vectors[0, row]
            for column in range(size):
                value = 0.0
                for inner in range(size):
                    value += matrices[0, row, inner] * transitions[node, inner, column]
                matrices[1, row, column] = value
        for row in range(size):
            value = 0.0
            for inner in range(size):
                value += transitions[node, inner, row] * vectors[1, inner]
            vectors[0, row] = value if step != 0 else 0.0
            if step != 0:
                rate_pulls[node, row] += step / 2 * value
                rate_pulls[node + 1, row] += step / 2 * vectors[1, row]
            for column in range(row + 1):
                value = 0.0
                for inner in range(size):
                    value += transitions[node, inner, row] * matrices[1, inner, column]
                matrices[0, row, column] = matrices[0, column, row] = value if step != 0 else 0.0
        for column in range(size):
            value = 0.0
            for row in range(size):
                value += roots[node, row, column] * vectors[0, row]
            for row in range(size):
                errors[node, row] += roots[node, row, column] * value
        for gauge in range(gauges.shape[1] - 1, -1, -1):
            precision = precisions[node, gauge]
            if precision == 0:
                continue
            surprise, variance = -whitened[node, gauge] * precision, precision * precision
            for row in range(size):
                value = 0.0
                for column in range(size):
                    value += matrices[0, row, column] * gains[node, gauge, column]
                vectors[1, row] = value
                variance += gains[node, gauge, row] * value
                surprise -= gains[node, gauge, row] * vectors[0, row]
            reading_pulls[node, gauge] = surprise
            gauge_sums[0, gauge] += (surprise * shapes[node, gauge]) ** 2
            gauge_sums[1, gauge] += variance * shapes[node, gauge] ** 2
            for row in range(size):
                own = gauges[node, gauge, row]
                vectors[0, row] += own * surprise
                for column in range(size):
                    other = gauges[node, gauge, column]
                    matrices[0, row, column] += own * (other * variance - vectors[1, column]) - vectors[1, row] * other


@dataclass(frozen=True, eq=False)
class Smoothing:
    errors: Floats
    """(nodes, states): what to add to the estimate."""
    noise_sums: Floats
    """(2, gauges): the squared smoothed disturbances and their expectation. Equal at the likeliest noise."""
    drift_sums: Floats
    """(2, states): the same for the drift."""
    rate_pulls: Floats
    """(nodes, states): the derivative of the log likelihood to the rates at each node, by the trapezoid rule."""
    reading_pulls: Floats
    """(nodes, gauges): its derivative to the readings."""


@dataclass(frozen=True, eq=False)
class Filter:
    transitions: Floats
    steps: Floats
    gauges: Floats
    gains: Floats
    precisions: Floats
    """(nodes, gauges): one over the standard deviation of each prediction error, and zero for a blank."""
    roots: Floats
    shapes: Floats

    @classmethod
    def of(
        cls,
        transitions: Floats,
        steps: Floats,
        gauges: Floats,
        shapes: Floats,
        noise: Floats,
        drift: Floats,
        vague: Floats,
    ) -> "Filter":
        """A reading's noise is its gauge's `noise` times its entry in `shapes`, which is zero for a blank.

        `drift` is per state and root of time, and `vague` is the spread at each fresh start.
        """
        size = len(drift)
        made = cls(
            transitions, steps, gauges, np.zeros(gauges.shape), shapes.copy(), np.empty(transitions.shape), shapes
        )
        arrays = transitions, steps, gauges, noise, drift, vague, np.empty((size, 2 * size)), np.empty(size)
        for first, stop in _stretches(len(steps), size):
            _gains(first, stop, *arrays, made.gains, made.precisions, made.roots)
        return made

    @property
    def log_determinant(self) -> float:
        """Of the whitening."""
        return float(np.log(self.precisions[self.precisions != 0]).sum())

    def whiten(self, nodes: slice, forcing: Floats, readings: Floats, means: Floats) -> Floats:
        """Turn `readings` (nodes, gauges, columns) from direct effects into whitened predictions, in place.

        `means` (states, columns) carries the filter from one call to the next. Where a step is zero, `forcing`
        is the mean of the fresh start. Returns the filtered means of the first column.
        """
        first_means = np.empty(forcing.shape[:2])
        _whiten(
            self.transitions[nodes],
            self.steps[nodes],
            self.gauges[nodes],
            self.gains[nodes],
            self.precisions[nodes],
            forcing,
            readings,
            means,
            np.empty_like(means),
            first_means,
        )
        return first_means

    def smooth(self, forcing: Floats, readings: Floats, start: Floats) -> Smoothing:
        """For one column whose readings are prediction minus measurement."""
        whitened, means, size = readings.copy(), start[:, None].copy(), len(start)
        errors, stretches = np.empty(forcing.shape), _stretches(len(forcing), size)
        for nodes in itertools.starmap(slice, stretches):
            errors[nodes] = self.whiten(nodes, forcing[nodes, :, None], whitened[nodes, :, None], means)
        sums = np.zeros((2, readings.shape[1])), np.zeros((2, size)), np.zeros(forcing.shape), np.zeros(readings.shape)
        forward = self.transitions, self.steps, self.gauges, self.gains, self.precisions, self.roots, self.shapes
        carried = np.zeros((2, size)), np.zeros((2, size, size))
        for first, stop in reversed(stretches):
            _smooth(first, stop, *forward, whitened, errors, *carried, *sums)
        return Smoothing(errors, *sums)
