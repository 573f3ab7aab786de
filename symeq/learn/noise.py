"""Noise models, as the scale by which each row is multiplied to leave noise of one variance."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from symeq.arrays import LARGEST_VALUE, Floats, Ints, norms
from symeq.bayes.curve import solve_scaled
from symeq.parallel import stop_if_abandoned
from symeq.results.records import Noise
from symeq.rows import Block
from symeq.terms.design import Design

NOISE_MODELS = ("auto", "constant", "proportional")
_FLOORS_TRIED = 14
_REWEIGHTINGS = 4
# So much is evaluated, or decorrelated, between chances to interrupt.
_CELLS_PER_STEP, _SERIES_PER_STEP = 10_000_000, 256


class NoiseModel(Protocol):
    def scales(self, block: Block) -> Floats: ...

    def record(self, scale: float) -> Noise:
        """For the result, given the scatter of the scaled residuals."""


@dataclass(frozen=True)
class ConstantNoise:
    """One variance, apart from the user's weights or error bars."""

    known: bool = False

    def scales(self, block: Block) -> Floats:
        return block.scales

    def record(self, scale: float) -> Noise:
        return Noise("known", 1.0) if self.known else Noise("constant", scale)


@dataclass(frozen=True, eq=False)
class ProportionalNoise:
    """Scatter in proportion to a fitted response. The floor keeps rows near a zero from taking over."""

    design: Design
    coefficients: Floats
    floor: float

    def scales(self, block: Block) -> Floats:
        return block.scales / np.hypot(self.coefficients @ self.design(block.values), self.floor)

    def record(self, scale: float) -> Noise:
        return Noise("proportional", scale, self.floor)


class CorrelatedNoise(ConstantNoise, ABC):
    """Noise that scaling leaves correlated between rows."""

    @abstractmethod
    def decorrelate(self, positions: Ints, matrix: Floats) -> Floats:
        """From scaled series along the last axis, for the rows at these positions."""

    @abstractmethod
    def log_jacobian(self, positions: Ints) -> float:
        """The log determinant of `decorrelate`."""


def decorrelated(noise: NoiseModel, block: Block, matrix: Floats) -> Floats:
    """From scaled series of shape (series, rows), in place."""
    if isinstance(noise, CorrelatedNoise):
        for start in range(0, len(matrix), _SERIES_PER_STEP):
            stop_if_abandoned()
            series = matrix[start : start + _SERIES_PER_STEP]
            with np.errstate(all="ignore"):  # Terms may be undefined.
                series[:] = noise.decorrelate(block.positions, series)
    return matrix


def whitened_together(design: Design, noise: NoiseModel, block: Block) -> Floats:
    """(terms + 1, rows): the terms and then the response, in which the noise is independent and of one variance."""
    scales, both = noise.scales(block), np.empty((len(design.terms) + 1, len(block)))
    step = _CELLS_PER_STEP // len(both)
    for start in range(0, len(block), step):
        stop_if_abandoned()
        design.fill(block.values[:, start : start + step], scales[start : start + step], both, start)
    both[-1] = block.response * scales
    return decorrelated(noise, block, both)


def whitened(design: Design, noise: NoiseModel, block: Block) -> tuple[Floats, Floats]:
    """The terms, as (terms, rows), and the response."""
    both = whitened_together(design, noise, block)
    return both[:-1], both[-1]


def weighted_fit(matrix: Floats, response: Floats, scales: Floats) -> Floats:
    return solve_scaled(matrix * scales, response * scales)


def log_likelihood(residuals: Floats, scales: Floats) -> Floats:
    """At the best common variance, up to a constant. One value per row of `scales`."""
    lengths = np.maximum(norms(np.atleast_2d(residuals * scales).T), 1e-300)
    return np.log(scales).sum(axis=-1) - len(residuals) * np.log(lengths)


def floors_to_try(sizes: Floats) -> Floats:
    """For proportional noise, from the sizes of a response that is not all zero."""
    # A response of exactly zero is no reason to believe in a row of no noise.
    lowest = sizes[sizes > 0].min() * (0.1 if sizes.all() else 1.0)
    return np.geomspace(max(lowest, sizes.max() / LARGEST_VALUE), sizes.max(), _FLOORS_TRIED)


def estimate_proportional(design: Design, sample: Block) -> tuple[ProportionalNoise, float] | None:
    """Proportional noise about these terms, and its gain in log likelihood over constant noise."""
    sizes = np.abs(sample.response)
    if not design.terms or not sizes.any():
        return None
    floors = floors_to_try(sizes)
    matrix, response = design(sample.values), sample.response
    constant = log_likelihood(response - weighted_fit(matrix, response, sample.scales) @ matrix, sample.scales)
    scales = sample.scales / np.hypot(response, max(np.quantile(sizes[sizes > 0], 0.1), floors[0]))
    for _ in range(_REWEIGHTINGS):
        coefficients = weighted_fit(matrix, response, scales)
        fitted = coefficients @ matrix
        options = sample.scales / np.hypot(fitted, floors[:, None])
        likelihoods = log_likelihood(response - fitted, options)
        best = int(np.argmax(likelihoods))
        scales = options[best]
    gain = float(likelihoods[best] - constant[0])
    return (ProportionalNoise(design, coefficients, float(floors[best])), gain) if math.isfinite(gain) else None
