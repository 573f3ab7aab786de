"""One model's weights, states and noise, and how finely its intervals are integrated."""

import math
from dataclasses import dataclass, replace

import numpy as np

from symeq.arrays import Floats, Ints
from symeq.dynamics.field import Field
from symeq.dynamics.flow import needed_substeps
from symeq.dynamics.setting import Setting
from symeq.parallel import Runner
from symeq.search.problem import Model

# Integration errors add up over many steps, so each must be far below the noise.
_TOLERANCE = 2e-3
# Floats in the sensitivities of one tile of nodes.
_TILE_CELLS = 1_000_000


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

    def tiles(self, width: int) -> list[slice]:
        """The nodes, in parts that are small enough to integrate with their derivatives to `width` columns."""
        count, size = self.states.shape
        length = max(int(_TILE_CELLS / ((width + size * size) * max(size, 4 * self.substeps.mean()))), 64)
        # Each tile is compressed on its own, which gains nothing unless it has more rows than columns.
        length = max(length, 3 * width // size)
        return [slice(start, min(start + length, count)) for start in range(0, count, length)]


def with_fine_steps(setting: Setting, estimate: Estimate) -> Estimate:
    """With as many substeps as its noise and drift call for."""
    size, measured = len(setting.spreads), setting.measured
    finest = (estimate.noise / setting.gauge_spreads)[measured].min()
    own = np.where(measured[:size], estimate.noise[:size], finest * setting.spreads)
    tolerances = _TOLERANCE * own + 0.02 * estimate.drift * math.sqrt(setting.typical_step)
    field = Field(setting.library, estimate.model, estimate.weights)

    def needed(nodes: slice) -> Ints:
        return needed_substeps(field, setting.grid, nodes, estimate.states, estimate.substeps[nodes], tolerances)

    return replace(estimate, substeps=np.concatenate(Runner().map(needed, estimate.tiles(0))))
