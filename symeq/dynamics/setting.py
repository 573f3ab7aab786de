"""The data and the terms on offer, with the scales that every model of them shares."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symeq.arrays import Flags, Floats, Ints
from symeq.dynamics.field import Library
from symeq.dynamics.grid import Grid
from symeq.dynamics.smoothing import Smoothed

# No measurement counts as finer than this share of its spread: solvers' own errors would buy terms.
_FINEST_NOISE = 1e-6
# Nor is a model asked to predict a step better than this share of the typical step.
_FINEST_DRIFT = 3e-5


@dataclass(frozen=True, eq=False)
class Setting:
    grid: Grid
    library: Library
    smoothed: Smoothed
    given_noise: Floats
    """Per state, the standard deviation that the user gave, or NaN."""
    noise_shapes: Floats | None = None
    """(nodes, states): each measurement's noise as a multiple of its state's, if that is not constant."""

    @cached_property
    def sloped(self) -> Ints:
        """The states whose derivative was measured."""
        return np.flatnonzero(~np.isnan(self.grid.slopes).all(axis=0))

    @cached_property
    def readings(self) -> Floats:
        """(nodes, gauges): the states, then the measured derivatives."""
        return np.hstack([self.grid.values, self.grid.slopes[:, self.sloped]])

    @cached_property
    def present(self) -> Floats:
        return (~np.isnan(self.readings)).astype(np.float64)

    @cached_property
    def shapes(self) -> Floats:
        shapes = self.present.copy()
        shapes[:, : len(self.spreads)] *= 1.0 if self.noise_shapes is None else self.noise_shapes
        return shapes

    @cached_property
    def measured(self) -> Flags:
        """The gauges that have any reading."""
        return self.present.sum(axis=0) > 0

    @cached_property
    def spreads(self) -> Floats:
        states = self.smoothed.states
        spreads = np.maximum(np.hypot(states.std(axis=0), self.smoothed.noise), 1e-6 * np.abs(states).max(axis=0))
        return np.where(spreads > 0, spreads, 1.0)

    @cached_property
    def rate_sizes(self) -> Floats:
        """A typical rate of each state, never below one spread over the whole record."""
        typical = np.sqrt(np.mean(self.smoothed.rates**2, axis=0))
        return np.maximum(typical, self.spreads / self.grid.steps.sum())

    @cached_property
    def typical_step(self) -> float:
        return float(np.median(self.grid.steps[self.grid.steps > 0]))

    @cached_property
    def samples_per_change(self) -> float:
        """How many steps the quickest state takes to move by its spread."""
        return float(np.min(self.spreads / self.rate_sizes)) / self.typical_step

    @cached_property
    def roughness(self) -> float:
        """The most that any state's successive measurements differ, as a share of their spread."""
        values, followed = self.grid.values, self.grid.steps[:-1] > 0
        changes = np.ma.masked_invalid(np.diff(values, axis=0)[followed]) ** 2
        return float(np.sqrt((changes.mean(axis=0) / np.ma.masked_invalid(values).var(axis=0)).filled(0.0).max()))

    @cached_property
    def gauge_spreads(self) -> Floats:
        return np.concatenate([self.spreads, self.rate_sizes[self.sloped]])

    @cached_property
    def noise_range(self) -> tuple[Floats, Floats]:
        given = np.concatenate([self.given_noise, np.full(len(self.sloped), np.nan)])
        lowest = _FINEST_NOISE * self.gauge_spreads
        return np.fmax(given, lowest), np.where(np.isnan(given), np.inf, np.fmax(given, lowest))

    @cached_property
    def lowest_drift(self) -> Floats:
        return _FINEST_DRIFT * self.rate_sizes * math.sqrt(self.typical_step)

    def straying(self, drift: Floats) -> Floats:
        """A drift as a share of each state's typical step."""
        return drift / (self.rate_sizes * math.sqrt(self.typical_step))

    @cached_property
    def freedom(self) -> int:
        """The readings, less those that only fix where each stretch starts."""
        size = len(self.spreads)
        return sum(max(int(self.present[segment].sum()) - size, 0) for segment in self.grid.segments)
