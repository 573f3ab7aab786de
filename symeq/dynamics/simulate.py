"""Integrating a learnt system forwards."""

import bisect
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from symeq.arrays import Floats
from symeq.dynamics.signals import Signal
from symeq.errors import SimulationError
from symeq.terms.functions import Functions

# Every so many steps, a path must have got on by this share of its span, and not be far out and still going.
_PATIENCE, _LEAST_PROGRESS, _ESCAPED = 20_000, 1e-4, 1e4
# Before scipy 1.17 LSODA keeps its state in globals, and Python's warning filters always do.
_one_at_a_time = threading.RLock()


class SampledInput:
    """An input given by its values at `times`, as a function of time."""

    def __init__(self, times: Floats, values: Floats) -> None:
        order = np.argsort(times)
        self._times, self._cubics = times[order].tolist(), Signal.of(times[order], values[order]).cubics.tolist()

    def __call__(self, time: float) -> float:
        at = min(max(bisect.bisect_right(self._times, time) - 1, 0), len(self._cubics) - 1)
        share = (time - self._times[at]) / (self._times[at + 1] - self._times[at])
        first, second, third, fourth = self._cubics[at]
        return float(first + share * (second + share * (third + share * fourth)))


@dataclass(frozen=True, eq=False)
class Rates:
    """f(t, x), as scipy's `solve_ivp` wants it. The functions take the states, the inputs and the time."""

    functions: Functions
    inputs: Sequence[Callable[[float], float] | float] = ()

    @cached_property
    def _raw(self) -> Callable[..., Any]:
        return self.functions.raw()

    def __call__(self, time: float, states: Any) -> Floats:
        states = np.asarray(states, np.float64)
        inputs = [given(time) if callable(given) else given for given in self.inputs]
        if states.ndim > 1:
            return self.functions([*states, *inputs, time])
        return np.array(self._raw(*states, *inputs, np.float64(time)), np.float64)

    def __reduce__(self) -> tuple[Any, ...]:
        return Rates, (self.functions, self.inputs)


def simulate(
    rates: Callable[[float, Floats], Floats],
    start: Floats,
    times: Floats,
    sizes: Floats,
    tolerance: float,
    longest: float,
    reach: int | None = None,
) -> Floats:
    """(times, states) by LSODA, which turns implicit where the system is stiff. `sizes` are typical states.

    With `reach`, no rate depends on a state more than that many places from its own.
    """
    path, done = np.empty((len(times), len(start))), int(np.sum(times == times[0]))
    path[:done] = start
    # Counting from the start keeps steps fine on a clock such as epoch seconds.
    elapsed = times - times[0]
    ahead, origin, sizes = np.abs(elapsed).tolist(), float(times[0]), np.maximum(sizes, np.abs(start))
    steps, checked_at = 0, 0.0
    with _one_at_a_time, np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "lsoda", UserWarning)  # Its failure becomes a SimulationError.
        solver = scipy.integrate.LSODA(
            lambda time, states: rates(origin + time, states),
            0.0,
            start,
            elapsed[-1],
            max_step=longest,
            lband=reach,
            uband=reach,
            rtol=tolerance,
            atol=tolerance * 1e-3 * np.where(start != 0, np.abs(start), sizes),
        )
        while done < len(times):
            before = solver.t
            solver.step()
            steps += 1
            stuck = solver.status == "failed" or solver.t == before or not abs(solver.y.sum()) < 1e150
            if steps % _PATIENCE == 0:
                crawling = abs(solver.t - checked_at) < _LEAST_PROGRESS * ahead[-1]
                stuck |= crawling or bool(np.any(np.abs(solver.y) > _ESCAPED * sizes) and abs(solver.t) < ahead[-1] / 2)
                checked_at = solver.t
            if stuck:
                raise SimulationError(origin + before, times[:done].copy(), path[:done])
            if abs(solver.t) >= ahead[done]:
                reached = bisect.bisect_right(ahead, abs(solver.t))
                path[done:reached] = solver.dense_output()(elapsed[done:reached]).T
                done = reached
    return path
