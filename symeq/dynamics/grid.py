"""All runs laid end to end, as the nodes at which the state is estimated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from symeq.arrays import Flags, Floats, Ints
from symeq.dynamics.signals import Signal
from symeq.trajectories import Run

# An interval this many times the mean of the others is a gap, across which nothing is predicted.
_GAP = 12.0


@dataclass(frozen=True, eq=False)
class Grid:
    times: Floats
    steps: Floats
    """The time to the next node. Zero where the trajectory is not followed on to it."""
    values: Floats
    """(nodes, states): the measurements, NaN where there are none."""
    slopes: Floats
    """Measured derivatives of the states, laid out like `values`."""
    cubics: Floats
    """(4, inputs, nodes): see `Signal`."""
    run_starts: Ints
    parents: Ints
    """For each state, the state of which it is the derivative, or -1."""

    @classmethod
    def of(cls, runs: Sequence[Run], orders: Sequence[int]) -> "Grid":
        """A measured state of order k is followed by its first k - 1 derivatives."""
        times = np.concatenate([run.times for run in runs])
        places = np.cumsum([0, *orders])
        values, slopes = np.full((2, len(times), places[-1]), np.nan)
        values[:, places[:-1]] = np.vstack([run.states for run in runs])
        parents = np.arange(places[-1]) - 1
        parents[places[:-1]] = -1
        for measured, place, order in zip(np.vstack([run.derivatives for run in runs]).T, places, orders, strict=False):
            (values if order > 1 else slopes)[:, place + (order > 1)] = measured
        steps, cubics = [], []
        for run in runs:
            signals = [Signal.of(run.times, given) for given in run.inputs]
            unsure = np.any([signal.unsure for signal in signals], axis=0)
            steps.append(np.append(np.where(unsure, 0.0, np.diff(run.times)), 0.0))
            cubics.append(np.zeros((4, len(signals), len(run.times))))
            for place, (signal, given) in enumerate(zip(signals, run.inputs, strict=True)):
                cubics[-1][:, place, :-1] = signal.cubics.T
                last = np.nan if callable(given) else given[-1]
                cubics[-1][0, place, -1] = signal.cubics[-1].sum() if np.isnan(last) else last
        joined = np.concatenate(steps)
        starts = np.cumsum([0, *(len(run.times) for run in runs[:-1])])
        return cls(times, np.where(_gaps(joined), 0.0, joined), values, slopes, np.dstack(cubics), starts, parents)

    @property
    def segments(self) -> list[slice]:
        """The stretches of nodes that are followed without a break."""
        stops = np.flatnonzero(self.steps == 0) + 1
        return [slice(start, stop) for start, stop in zip([0, *stops[:-1]], stops, strict=True)]

    @property
    def segment_numbers(self) -> Ints:
        """For each node, which of the `segments` it is in."""
        return np.cumsum(np.append(0, self.steps[:-1] == 0))

    def drivers(self, nodes: Ints | slice, fractions: Floats | float) -> Floats:
        """(inputs + 1, nodes): the inputs and then the time, at a fraction of each node's step."""
        first, second, third, fourth = self.cubics[:, :, nodes]
        inputs = first + fractions * (second + fractions * (third + fractions * fourth))
        return np.vstack([inputs, self.times[nodes] + fractions * self.steps[nodes]])


def _gaps(steps: Floats) -> Flags:
    """Judged against the steps nearby, so that logarithmic sampling has no gaps."""
    padded = np.pad(steps, 5)
    window = np.ones(11)
    window[5] = 0
    around = np.convolve(padded, window, "valid") / np.maximum(np.convolve(padded > 0, window, "valid"), 1)
    return steps > _GAP * np.maximum(around, np.median(steps[steps > 0]) if steps.any() else 0.0)
