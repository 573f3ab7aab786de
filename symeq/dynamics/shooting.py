"""One Gauss-Newton step on the weights and the states together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from symeq.arrays import Floats
from symeq.dynamics.estimate import Estimate
from symeq.dynamics.field import Features, Field
from symeq.dynamics.flow import derivatives, integrate
from symeq.dynamics.kalman import Filter, Smoothing
from symeq.dynamics.setting import Setting
from symeq.parallel import Runner, thread_count
from symeq.search.compression import compress, merge
from symeq.search.problem import Model, Problem

# A fresh start is known to within this many spreads.
_VAGUE = 10.0
# A step that misses by this many spreads has blown up.
_BLOWN_UP = 1e3


@dataclass(frozen=True, eq=False)
class Tangent:
    """The trajectory to first order about an estimate. The last column is the mismatch itself."""

    transitions: Floats
    gauges: Floats
    forcing: Floats
    """(nodes, states, columns + 1)"""
    misses: Floats
    """(nodes, gauges): each prediction minus its reading."""
    direct: Floats
    """(nodes, measured derivatives, columns): the weights move these last gauges without moving the state."""

    @property
    def parts(self) -> tuple[Floats, ...]:
        return self.transitions, self.gauges, self.forcing, self.misses, self.direct

    def readings(self) -> Floats:
        """(nodes, gauges, columns + 1)"""
        readings = np.zeros((*self.misses.shape, self.forcing.shape[2]))
        readings[:, self.forcing.shape[1] :, :-1], readings[:, :, -1] = self.direct, self.misses
        return readings

    def tile(self, nodes: slice) -> tuple[Floats, Floats]:
        """The forcing and the readings of these nodes."""
        return self.forcing[nodes], Tangent(*(part[nodes] for part in self.parts)).readings()


@np.errstate(all="ignore")
def _tangent(setting: Setting, estimate: Estimate, field: Field, features: Features, nodes: slice) -> Tangent:
    grid, states, sloped = setting.grid, estimate.states, setting.sloped
    flow = integrate(field, grid, nodes, states, estimate.substeps[nodes])
    transitions, forcing = derivatives(flow, field, features)
    following = np.minimum(np.arange(nodes.start, nodes.stop) + 1, len(states) - 1)
    broken = flow.steps == 0
    transitions[broken], forcing[broken] = 0.0, 0.0
    forcing[:, :, -1] = np.where(broken[:, None], setting.smoothed.states[following], flow.ends) - states[following]
    count, size = flow.ends.shape
    gauges, predictions = np.zeros((count, size + len(sloped), size)), states[nodes]
    gauges[:, :size], direct = np.eye(size), np.zeros((count, len(sloped), features.count))
    if len(sloped):
        points = flow.points[:, flow.ranks]
        gauges[:, size:] = field.jacobians(points)[:, sloped]
        predictions, values = np.hstack([predictions, field.rates(points)[sloped].T]), features.design(points)
        for entry in np.flatnonzero(np.isin(features.equations, sloped)):
            gauge = np.searchsorted(sloped, features.equations[entry])
            direct[:, gauge, features.columns[entry]] += values[features.expressions[entry]]
    blank = setting.present[nodes] == 0
    direct[blank[:, size:]] = 0.0
    return Tangent(transitions, gauges, forcing, np.where(blank, 0.0, predictions - setting.readings[nodes]), direct)


def tangent(setting: Setting, estimate: Estimate, columns: Model) -> Tangent | None:
    """For a few columns, on all nodes. None if the model overflows from these states."""
    field, features = Field(setting.library, estimate.model, estimate.weights), setting.library.features(columns)
    (count, size), gauges = estimate.states.shape, len(estimate.noise)
    shapes = (size, size), (gauges, size), (size, len(columns) + 1), (gauges,), (gauges - size, len(columns))
    whole = Tangent(*(np.empty((count, *shape)) for shape in shapes))

    def fill(nodes: slice) -> bool:
        tile = _tangent(setting, estimate, field, features, nodes)
        for target, part in zip(whole.parts, tile.parts, strict=True):
            target[nodes] = part
        near = (np.abs(tile.forcing[:, :, -1]) < _BLOWN_UP * setting.spreads).all()
        return bool(near) and all(np.isfinite(part).all() for part in tile.parts)

    return whole if all(Runner().map(fill, estimate.tiles(len(columns)))) else None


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


def _tile_maker(setting: Setting, estimate: Estimate, columns: Model) -> Callable[[slice], tuple[Floats, Floats]]:
    """Like `Tangent.tile`, for columns too many to hold on all nodes."""
    field, features = Field(setting.library, estimate.model, estimate.weights), setting.library.features(columns)

    def make(nodes: slice) -> tuple[Floats, Floats]:
        tile = _tangent(setting, estimate, field, features, nodes)
        # A term outside the model may be undefined at a few points, where it then explains nothing.
        return _finite(tile.forcing), _finite(tile.readings())

    return make


def linearise(setting: Setting, estimate: Estimate, gains: Filter, columns: Model, about: Tangent | None) -> Linearised:
    """Stream the whitened rows into one factor. Without `about`, each tile's tangent is made on the way."""
    means = np.zeros((len(setting.spreads), len(columns) + 1))
    means[:, -1] = setting.smoothed.states[0] - estimate.states[0]
    unwhitened = _tile_maker(setting, estimate, columns) if about is None else about.tile
    tiles, threads = estimate.tiles(len(columns)), thread_count()
    factors: list[Floats] = []
    # Only the whitening must go in order.
    for batch in (tiles[first : first + threads] for first in range(0, len(tiles), threads)):
        rows = []
        for nodes, (forcing, readings) in zip(batch, Runner().map(unwhitened, batch), strict=True):
            gains.whiten(nodes, forcing, readings, means)
            rows.append(readings.reshape(-1, len(columns) + 1))
        factors = [reduce(merge, [*factors, *Runner().map(compress, rows)])]
    (factor,) = factors
    # Terms are regressed for their whole weight, and parameters for their step.
    linear = np.array(columns, np.int64) < len(setting.library.terms)
    factor[:, -1] = factor[:, :-1] @ (estimate.weights[list(columns)] * linear) - factor[:, -1]
    lowest = (setting.noise_range[0] / estimate.noise)[setting.measured].max()
    return Linearised(columns, Problem.from_factor(factor, max(setting.freedom, 1)), gains, min(float(lowest), 1.0))


@np.errstate(all="ignore")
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
    forcing, readings = (about.forcing.reshape(-1, len(change)) @ change).reshape(-1, len(start)), about.misses.copy()
    readings[:, len(start) :] += about.direct @ change[:-1]
    smoothing = linearised.filter.smooth(forcing, readings, start)
    return replace(estimate, model=model, weights=weights, states=estimate.states + smoothing.errors), smoothing
