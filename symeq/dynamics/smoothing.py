"""A first estimate of the states and their noise, from smoothness alone."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import scipy

from symeq.arrays import Floats, Ints
from symeq.dynamics.grid import Grid

# The range of log10 of the roughness penalty: from interpolation to the limit of a banded Cholesky factor.
_PENALTIES = np.arange(-3.0, 13.5, 2.0)
# A faint pull towards straight lines between measurements, for stretches too short to determine a curve.
_PULL = 1e-12


@dataclass(frozen=True, eq=False)
class Smoothed:
    states: Floats
    """(nodes, states)"""
    middles: Floats
    """The states halfway through each node's step."""
    rates: Floats
    """The time derivatives at the nodes."""
    noise: Floats
    """The standard deviation of each state's measurements; zero for states without any."""


def _roughness(grid: Grid, order: int) -> tuple[Floats, Ints]:
    """Divided differences of this order, weighted like the integral of a squared derivative, and their first nodes."""
    count = max(len(grid.times) - order, 0)
    nodes = np.arange(count)[:, None] + np.arange(order + 1)
    nodes = nodes[(grid.steps[nodes[:, :-1]] > 0).all(axis=1)]
    times = grid.times[nodes] - grid.times[nodes[:, :1]]
    spans = times[:, -1:]
    shares, rows = np.asfortranarray(times / spans), np.ones(times.shape, order="F")
    for own, other in itertools.permutations(range(order + 1), 2):
        rows[:, own] /= shares[:, own] - shares[:, other]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    # Clipped, so that a few near-equal times cannot spoil the conditioning.
    relative = np.clip(spans / np.median(spans), 0.3, 3.0) if len(spans) else spans
    return rows * relative ** (0.5 - order), nodes


def _smooth(values: Floats, rows: Floats, nodes: Ints, unpenalised: int) -> tuple[Floats, float]:
    """Whittaker's smoother, with the penalty that has the highest restricted likelihood."""
    seen, order = ~np.isnan(values), rows.shape[1] - 1
    filled = np.interp(np.arange(len(values)), np.flatnonzero(seen), values[seen])
    spread, freedom = filled.std(), int(seen.sum()) - unpenalised
    if spread == 0 or freedom < 1 or not len(rows):
        return filled, 0.01 * spread
    target, band = (filled - filled.mean()) / spread, np.zeros((order + 1, len(values)))
    for first in range(order + 1):
        for second in range(first, order + 1):
            band[second - first, nodes[:, first]] += rows[:, first] * rows[:, second]

    def attempt(exponent: float) -> tuple[float, float, Floats, float]:
        penalty = 10.0**exponent
        matrix, weights = penalty * band, np.where(seen, 1.0, _PULL * penalty)
        matrix[0] += weights
        factor, failed = scipy.linalg.lapack.dpbtrf(matrix, lower=1)
        if failed:
            return math.inf, exponent, target, 0.0
        smooth = scipy.linalg.lapack.dpbtrs(factor, weights * target, lower=1)[0]
        bends = np.einsum("ij,ij->i", rows, smooth[nodes])
        misfit = max(np.sum((smooth - target)[seen] ** 2) + penalty * (bends @ bends), 1e-30)
        cost = 2 * np.log(factor[0]).sum() - len(rows) * math.log(penalty) + freedom * math.log(misfit)
        return cost, exponent, smooth, math.sqrt(misfit / freedom)

    best = min(map(attempt, _PENALTIES), key=lambda tried: tried[0])
    for shift in (1.0, 0.5):
        best = min([best, attempt(best[1] - shift), attempt(best[1] + shift)], key=lambda tried: tried[0])
    return best[2] * spread + filled.mean(), best[3] * spread


def smooth(grid: Grid) -> Smoothed:
    segments = grid.segments
    lengths = np.array([segment.stop - segment.start for segment in segments])
    order = 4 if lengths[lengths >= 10].sum() > lengths.sum() / 2 else 3
    rows, nodes = _roughness(grid, order)
    states, middles, rates = np.zeros((3, *grid.values.shape))
    noise, measured = np.zeros(len(grid.parents)), ~np.isnan(grid.values).all(axis=0)
    for state in np.flatnonzero(measured):
        states[:, state], noise[state] = _smooth(grid.values[:, state], rows, nodes, len(grid.times) - len(rows))
    middles[:] = states
    for segment in (segment for segment, length in zip(segments, lengths, strict=True) if length > 1):
        times = grid.times[segment] - grid.times[segment.start]
        degree = 5 if len(times) > 8 else min(3, len(times) - 1)
        for state in np.flatnonzero(~measured):
            spline = scipy.interpolate.make_interp_spline(times, states[segment, state - 1], degree, check_finite=False)
            states[segment, state] = spline(times, 1)
        spline = scipy.interpolate.make_interp_spline(times, states[segment], degree, check_finite=False)
        middles[segment], rates[segment] = spline(times + grid.steps[segment] / 2), spline(times, 1)
    return Smoothed(states, middles, rates, noise)
