"""Gauss-Newton on the weights and the states together, with the noise estimated by its likelihood."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symeq.arrays import Flags, Floats, Ints
from symeq.dynamics.field import Field, Library
from symeq.dynamics.flow import Flow, derivatives, integrate, needed_substeps
from symeq.dynamics.grid import Grid
from symeq.dynamics.kalman import Filter, Smoothing
from symeq.dynamics.smoothing import Smoothed
from symeq.search.problem import Model, Problem, compress

# No measurement counts as finer than this share of its spread: solvers' own errors would buy terms.
_FINEST_NOISE = 1e-6
# Nor is a model asked to predict a step better than this share of the typical step.
_FINEST_DRIFT = 3e-5
# A fresh start is known to within this many spreads.
_VAGUE = 10.0
# Integration errors add up over many steps, so each must be far below the noise.
_TOLERANCE = 2e-3
# Floats in the sensitivities of one tile of nodes.
_TILE_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Setting:
    """What stays the same for every model."""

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


@dataclass(frozen=True, eq=False)
class Estimate:
    model: Model
    weights: Floats
    """For every column of the library; zero outside the model."""
    states: Floats
    noise: Floats
    """The standard deviation of each gauge."""
    drift: Floats
    """The model's own error in each state, as a standard deviation per root of time."""
    substeps: Ints

    @classmethod
    def first(cls, setting: Setting, model: Model, weights: Floats) -> "Estimate":
        """On the smoothed states, with a drift that covers how badly these weights explain them."""
        grid, smoothed, field = setting.grid, setting.smoothed, Field(setting.library, model, weights)
        with np.errstate(all="ignore"):
            points = field.points(smoothed.middles.T, grid.drivers(slice(None), 0.5))
            misses = (field.rates(points).T * grid.steps[:, None])[:-1] - np.diff(smoothed.states, axis=0)
        moving = grid.steps[:-1] > 0
        drift = np.sqrt(np.mean(np.nan_to_num(misses[moving]) ** 2 / grid.steps[:-1, None][moving], axis=0))
        slope_noise = np.sqrt(np.nanmean((grid.slopes - smoothed.rates)[:, setting.sloped] ** 2, axis=0))
        noise = np.clip(np.concatenate([smoothed.noise, slope_noise]), *setting.noise_range)
        drift = np.maximum(drift, setting.lowest_drift)
        return cls(model, weights, smoothed.states, noise, drift, np.ones(len(grid.times), np.int64))


def with_fine_steps(setting: Setting, estimate: Estimate) -> Estimate:
    """With as many substeps as its noise and drift call for."""
    size, measured = len(setting.spreads), setting.measured
    finest = (estimate.noise / setting.gauge_spreads)[measured].min()
    own = np.where(measured[:size], estimate.noise[:size], finest * setting.spreads)
    tolerances = _TOLERANCE * own + 0.02 * estimate.drift * math.sqrt(setting.typical_step)
    field = Field(setting.library, estimate.model, estimate.weights)
    return replace(
        estimate, substeps=needed_substeps(field, setting.grid, estimate.states, estimate.substeps, tolerances)
    )


@dataclass(frozen=True, eq=False)
class Tangent:
    """The trajectory to first order about an estimate. The last column is the mismatch itself."""

    transitions: Floats
    gauges: Floats
    forcing: Floats
    readings: Floats


def _tangent(setting: Setting, estimate: Estimate, field: Field, columns: Model, nodes: slice) -> Tangent:
    grid, states, sloped = setting.grid, estimate.states, setting.sloped
    flow: Flow = integrate(field, grid, nodes, states, estimate.substeps)
    features = setting.library.features(columns)
    transitions, forcing = derivatives(flow, field, features)
    following = np.minimum(np.arange(nodes.start, nodes.stop) + 1, len(states) - 1)
    broken = flow.steps == 0
    transitions[broken], forcing[broken] = 0.0, 0.0
    forcing[:, :, -1] = np.where(broken[:, None], setting.smoothed.states[following], flow.ends) - states[following]
    count, size = flow.ends.shape
    gauges, readings = (
        np.zeros((count, size + len(sloped), size)),
        np.zeros((count, size + len(sloped), len(columns) + 1)),
    )
    gauges[:, :size], readings[:, :size, -1] = np.eye(size), states[nodes]
    if len(sloped):
        points = flow.points[:, flow.ranks]
        values = features.design(points)
        gauges[:, size:], readings[:, size:, -1] = field.jacobians(points)[:, sloped], field.rates(points)[sloped].T
        for column, equation, expression in zip(
            features.columns, features.equations, features.expressions, strict=True
        ):
            if equation in sloped:
                readings[:, size + np.searchsorted(sloped, equation), column] += values[expression]
    readings[:, :, -1] -= setting.readings[nodes]
    readings[setting.present[nodes] == 0] = 0.0
    return Tangent(transitions, gauges, forcing, readings)


def _tiles(setting: Setting, estimate: Estimate, width: int) -> list[slice]:
    count, size = estimate.states.shape
    length = max(int(_TILE_CELLS / ((width + size * size) * max(size, 4 * estimate.substeps.mean()))), 64)
    # Each tile is factored together with the triangle so far, so it should have more rows than that.
    length = max(length, 3 * width // size)
    return [slice(start, min(start + length, count)) for start in range(0, count, length)]


def tangent(setting: Setting, estimate: Estimate, columns: Model) -> Tangent | None:
    """For a few columns, on all nodes. None if the model overflows from these states."""
    field = Field(setting.library, estimate.model, estimate.weights)
    with np.errstate(all="ignore"):
        tiles = [
            _tangent(setting, estimate, field, columns, nodes) for nodes in _tiles(setting, estimate, len(columns))
        ]
    names = ("transitions", "gauges", "forcing", "readings")
    whole = tiles[0] if len(tiles) == 1 else Tangent(*(np.concatenate([getattr(t, n) for t in tiles]) for n in names))
    sound = (np.abs(whole.forcing[:, :, -1]) < 1e3 * setting.spreads).all()
    return whole if sound and all(np.isfinite(getattr(whole, name)).all() for name in names) else None


@dataclass(frozen=True, eq=False)
class Linearised:
    """The whitened regression for some columns of the library."""

    columns: Model
    problem: Problem
    filter: Filter
    lowest_scale: float
    """How far the noise could shrink as a whole before some part of it reached its limit."""


def make_filter(setting: Setting, estimate: Estimate, about: Tangent) -> Filter:
    return Filter.of(
        about.transitions,
        setting.grid.steps,
        about.gauges,
        setting.shapes,
        estimate.noise,
        estimate.drift,
        _VAGUE * setting.spreads,
    )


def linearise(setting: Setting, estimate: Estimate, gains: Filter, columns: Model, about: Tangent | None) -> Linearised:
    """Stream the whitened rows into one factor. Without `about`, each tile's tangent is made on the way."""
    means = np.zeros((len(setting.spreads), len(columns) + 1))
    means[:, -1] = setting.smoothed.states[0] - estimate.states[0]
    factor = np.zeros((0, len(columns) + 1))
    field = None if about else Field(setting.library, estimate.model, estimate.weights)
    for nodes in _tiles(setting, estimate, len(columns)):
        if field is None:
            assert about is not None
            forcing, readings = about.forcing[nodes], about.readings[nodes].copy()
        else:
            with np.errstate(all="ignore"):
                tile = _tangent(setting, estimate, field, columns, nodes)
            # A term outside the model may be undefined at a few points, where it then explains nothing.
            forcing, readings = (_finite(part) for part in (tile.forcing, tile.readings))
        gains.whiten(nodes, forcing, readings, means)
        stacked = np.empty((len(factor) + readings.shape[0] * readings.shape[1], len(columns) + 1), order="F")
        stacked[: len(factor)], stacked[len(factor) :] = factor, readings.reshape(-1, len(columns) + 1)
        factor = compress(stacked)
    # Terms are regressed for their whole weight, and parameters for their step.
    linear = np.array(columns, np.int64) < len(setting.library.terms)
    factor[:, -1] = factor[:, :-1] @ (estimate.weights[list(columns)] * linear) - factor[:, -1]
    lowest = (setting.noise_range[0] / estimate.noise)[setting.measured].max()
    return Linearised(columns, Problem.from_factor(factor, max(setting.freedom, 1)), gains, min(float(lowest), 1.0))


def _finite(values: Floats) -> Floats:
    return values if np.isfinite(values.sum()) else np.nan_to_num(values, posinf=0.0, neginf=0.0)


def step(
    setting: Setting, estimate: Estimate, about: Tangent, linearised: Linearised, model: Model
) -> tuple[Estimate, Smoothing]:
    """The best weights of `model`, which is within the linearised columns, and the states that go with them."""
    terms = len(setting.library.terms)
    solution = linearised.problem.solve([linearised.columns.index(column) for column in model])[0]
    weights = np.concatenate([np.zeros(terms), estimate.weights[terms:]])
    weights[list(model)] += solution
    change = np.append((weights - estimate.weights)[list(linearised.columns)], 1.0)
    start = setting.smoothed.states[0] - estimate.states[0]
    forcing, readings = (
        (part.reshape(-1, len(change)) @ change).reshape(part.shape[:2]) for part in (about.forcing, about.readings)
    )
    smoothing = linearised.filter.smooth(forcing, readings, start)
    return replace(estimate, model=model, weights=weights, states=estimate.states + smoothing.errors), smoothing
