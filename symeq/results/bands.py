"""Bands for a simulation, from many simulations with the uncertain numbers drawn at random."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symeq.arrays import Floats, covariance_root
from symeq.dynamics.identify import NOISE_FLOOR
from symeq.dynamics.simulate import Rates, simulate
from symeq.errors import SimulationError
from symeq.progress import advance, progress
from symeq.results.intervals import Interval

# Enough that this many draws fall in each tail.
_DRAWS_IN_TAIL, _FEWEST_DRAWS, _MOST_DRAWS = 10, 400, 4000
# Draws integrated as one system: enough to spread Python's cost, and few enough to share their steps.
_STACKED_DRAWS = 200
# The drift is white noise, cut off after this many cosines over the span.
_DRIFT_MODES = 128
# A stack in which a draw blows up is cut into this many, until that draw is alone.
_SPLIT = 15
_TOLERANCE = 1e-8


@dataclass(frozen=True, eq=False)
class _Draws:
    """The last axis of each array runs over the draws."""

    rates: Rates
    """Its functions take the fitted numbers after the time."""
    times: Floats
    numbers: Floats
    starts: Floats
    pushes: Floats
    """(modes, states, draws)"""

    def __getitem__(self, part: slice) -> "_Draws":
        return replace(
            self, **{name: getattr(self, name)[..., part].copy() for name in ("numbers", "starts", "pushes")}
        )

    def paths(self, sizes: Floats, longest: float) -> Floats:
        """(times, states, draws), with NaN once a draw has blown up."""
        (size, count), function, inputs = self.starts.shape, self.rates.functions.raw(), self.rates.inputs
        paces = np.pi * np.arange(_DRIFT_MODES) / (self.times[-1] - self.times[0] or 1.0)
        pushes, numbers = self.pushes.reshape(_DRIFT_MODES, -1), list(self.numbers)

        # Each draw's states lie side by side, so that a stiff solver's matrix is banded.
        def stacked(time: float, states: Floats) -> Floats:
            given = [each(time) if callable(each) else each for each in inputs]
            out = (np.cos(paces * (time - self.times[0])) @ pushes).reshape(size, count)
            rates = function(*states.reshape(count, size).T.copy(), *given, np.float64(time), *numbers)
            for row, rate in zip(out, rates, strict=True):
                row += rate
            return out.T.ravel()

        try:
            starts, reach = self.starts.T.ravel(), size - 1 if count > 1 else None
            path = simulate(stacked, starts, self.times, np.tile(sizes, count), _TOLERANCE, longest, reach)
        except SimulationError as error:
            if count > 1:
                step = -(-count // _SPLIT)
                return np.dstack([self[at : at + step].paths(sizes, longest) for at in range(0, count, step)])
            path = np.vstack([error.path, np.full((len(self.times) - len(error.path), size), np.nan)])
        advance(count, "simulations")
        return path.reshape(-1, count, size).transpose(0, 2, 1)


@dataclass(frozen=True, eq=False)
class Doubts:
    """What is uncertain in a simulation. All but the covariance are standard deviations per state."""

    numbers: Floats
    covariance: Floats
    start: Floats
    drift: Floats
    noise: Floats
    fitted_states: Floats | None = None
    """Given if the noise is proportional to the states. `noise` is then its root mean square over these."""

    @cached_property
    def _proportions(self) -> tuple[Floats, Floats]:
        assert self.fitted_states is not None
        floors = NOISE_FLOOR * self.fitted_states.std(axis=0)
        sizes = np.sqrt(np.mean(self.fitted_states**2, axis=0) + floors**2)
        return floors[:, None], (self.noise / np.where(sizes > 0, sizes, 1.0))[:, None]

    def noise_at(self, states: Floats) -> Floats:
        """For an array of shape (states, draws)."""
        if self.fitted_states is None:
            return self.noise[:, None]
        floors, shares = self._proportions
        return shares * np.hypot(states, floors)


def simulation_band(
    rates: Rates, start: Floats, times: Floats, sizes: Floats, longest: float, doubts: Doubts, level: float
) -> Interval:
    """The same for every call, since the draws are seeded."""
    tail = (1 - level) / 2
    count = int(np.clip(round(_DRAWS_IN_TAIL / tail), _FEWEST_DRAWS, _MOST_DRAWS))
    normal, root = np.random.default_rng(0).standard_normal, covariance_root(doubts.covariance)
    modes = np.sqrt(np.where(np.arange(_DRIFT_MODES), 2, 1) / (abs(times[-1] - times[0]) or 1.0))
    draws = _Draws(
        rates,
        times,
        doubts.numbers[:, None] + root @ normal((len(root), count)),
        start[:, None] + doubts.start[:, None] * normal((len(start), count)),
        np.outer(modes, doubts.drift)[..., None] * normal((_DRIFT_MODES, len(start), count)),
    )
    paths = np.empty((len(times), len(start), count), np.float64)
    with progress("Simulating", count, "simulations"):
        for part in (slice(first, first + _STACKED_DRAWS) for first in range(0, count, _STACKED_DRAWS)):
            paths[..., part] = draws[part].paths(sizes, longest)
    lower, upper = np.empty(paths.shape[:2]), np.empty(paths.shape[:2])
    rank = max(round(tail * (count + 1)), 1) - 1
    for at, values in enumerate(paths):
        values = values + doubts.noise_at(values) * normal(values.shape)
        # A draw that has blown up could be anywhere, so it counts against both ends.
        lower[at] = np.sort(np.where(np.isnan(values), -np.inf, values))[:, rank]
        upper[at] = np.sort(np.where(np.isnan(values), np.inf, values))[:, -1 - rank]
    return Interval(lower, upper)
