"""Control inputs between their samples: held where they step, and splined where they are smooth."""

import itertools
from dataclasses import dataclass

import numpy as np
import scipy

from symeq.arrays import Flags, Floats
from symeq.trajectories import Input

# A change this many times larger than the changes around it is a step.
_STEP = 8.0
# With more steps than this share of the intervals, the input is taken to switch on the sampling clock.
_CLOCKED = 0.1
# A function is sampled strictly inside each interval, so that a step at a sample falls on the right side.
_INSIDE = (1 - np.cos(np.pi * (np.arange(4) + 0.5) / 4)) / 2


@dataclass(frozen=True, eq=False)
class Signal:
    """One input over the intervals of one run."""

    cubics: Floats
    """(intervals, 4): the coefficients of 1, s, s², s³, where s runs from 0 to 1 over the interval."""
    unsure: Flags
    """The intervals in which it steps at an unknown moment."""

    @classmethod
    def of(cls, times: Floats, given: Input) -> "Signal":
        steps = np.diff(times)
        if not callable(given):
            return cls._from_samples(times, given)
        values = np.array([[float(given(time)) for time in row] for row in times[:-1, None] + np.outer(steps, _INSIDE)])
        cubics = np.linalg.solve(np.vander(_INSIDE, increasing=True), values.T).T
        middle = np.array([float(given(time)) for time in times[:-1] + steps / 2])
        return cls(cubics, np.abs(cubics @ 0.5 ** np.arange(4) - middle) > 0.01 * np.ptp(values))

    @classmethod
    def _from_samples(cls, times: Floats, values: Floats) -> "Signal":
        known = ~np.isnan(values)
        values = np.where(known, values, np.interp(times, times[known], values[known]))
        changes, cubics = np.diff(values), np.zeros((len(times) - 1, 4))
        cubics[:, 0] = values[:-1]
        sizes = np.abs(np.pad(changes, 2))
        before, after = np.maximum(sizes[:-4], sizes[1:-3]), np.maximum(sizes[3:-1], sizes[4:])
        jumps = np.abs(changes) > _STEP * np.maximum(before, after)
        # Neighbours as unlike as random draws cannot be samples of anything smooth.
        erratic = len(changes) > 8 and np.mean(changes**2) > 1.2 * np.var(values)
        if erratic or np.mean(changes == 0) >= 0.4:
            jumps = changes != 0
            return cls(cubics, jumps & (np.mean(jumps) <= _CLOCKED))
        edges = [0, *(np.flatnonzero(jumps) + 1), len(times)]
        for start, stop in itertools.pairwise(edges):
            if stop - start > 1:
                picks = start + np.flatnonzero(known[start:stop] | (known[start:stop].sum() < 2))
                spline = scipy.interpolate.CubicSpline(times[picks], values[picks])
                at, steps = times[start : stop - 1], np.diff(times[start:stop])
                for power, factorial in enumerate((1, 1, 2, 6)):
                    cubics[start : stop - 1, power] = spline(at, power) * steps**power / factorial
        return cls(cubics, jumps)
