"""Nonlinear least squares, with the linear parameters projected out."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
import scipy

from symeq.arrays import EPSILON, Flags, Floats, Ints, norms
from symeq.parallel import Runner

Function = Callable[[Floats, Floats, Flags], tuple[Floats, Floats]]
"""(inputs, parameters, which derivatives) -> (values, derivatives of shape (which, rows))"""

# Residuals beyond this multiple of the response count as an overflow.
_HUGE = 1e60
_NEWTON_STEPS = 8
# Evaluations that a descent may still make after the time limit, so that it ends somewhere useful.
_LATE_STEPS = 6


def solve_scaled(columns: Floats, target: Floats) -> Floats:
    """The least-squares weights of the rows of `columns`, whatever their units."""
    lengths = norms(columns.T)
    lengths[lengths == 0] = 1.0
    return np.linalg.lstsq(columns.T / lengths, target, rcond=1e-14)[0] / lengths


@dataclass(frozen=True, eq=False)
class Curve:
    """min |scales * (function(inputs, point) - response)| between bounds. Call it with numpy's warnings off."""

    function: Function
    inputs: Floats
    response: Floats
    scales: Floats
    linear: Flags
    lower: Floats
    upper: Floats
    runner: Runner = field(default_factory=Runner)
    """Once its time is up, descents end at the best point they have reached."""

    def on_rows(self, rows: Ints) -> "Curve":
        return replace(self, inputs=self.inputs[:, rows], response=self.response[rows], scales=self.scales[rows])

    def values(self, point: Floats) -> Floats:
        return self.function(self.inputs, point, np.zeros(len(point), np.bool_))[0]

    def residuals(self, point: Floats) -> Floats:
        return (self.values(point) - self.response) * self.scales

    def jacobian(self, point: Floats) -> Floats:
        return self.function(self.inputs, point, np.ones(len(point), np.bool_))[1] * self.scales

    def rss(self, point: Floats) -> float:
        """Infinite where the function is undefined."""
        residuals = self.residuals(point)
        rss = float(residuals @ residuals)
        return rss if math.isfinite(rss) else math.inf

    def project(self, point: Floats) -> tuple[Floats, Floats]:
        """The point with the best linear parameters, and its residuals."""
        point = np.where(self.linear, 0.0, point)
        offset, columns = self.function(self.inputs, point, self.linear)
        residuals, columns = (offset - self.response) * self.scales, columns * self.scales
        if self.linear.any() and np.isfinite(residuals).all() and np.isfinite(norms(columns.T)).all():
            point[self.linear] = -solve_scaled(columns, residuals)
            residuals = residuals + point[self.linear] @ columns
        return point, residuals

    def _minimise(
        self,
        residuals: Callable[[Floats], Floats],
        jacobian: Callable[[Floats], Floats],
        start: Floats,
        moving: Flags,
        tolerance: float,
        evaluations: int,
    ) -> Floats:
        """scipy's trust region, in units of the start and of the response, since its tolerances are absolute."""
        unit, size = np.where(start == 0, 1.0, np.abs(start)), float(np.abs(self.response * self.scales).max()) or 1.0

        reached, late_steps = start / unit, 0

        def relative(point: Floats) -> Floats:
            nonlocal late_steps
            late_steps += self.runner.expired
            if late_steps > _LATE_STEPS:
                raise TimeoutError
            out = residuals(point * unit) / size
            return out if np.abs(out).max() < _HUGE else np.full(len(out), np.inf)

        def slopes(point: Floats) -> Floats:
            nonlocal reached
            reached = point  # scipy asks for derivatives only at the points that it accepts.
            return np.clip(np.nan_to_num(jacobian(point * unit).T * unit / size), -_HUGE, _HUGE)

        if not np.isfinite(relative(reached)).all():
            return start
        bounds = (self.lower[moving] / unit, self.upper[moving] / unit)
        with contextlib.suppress(TimeoutError):
            reached = scipy.optimize.least_squares(
                relative,
                reached,
                slopes,
                bounds=bounds,
                ftol=tolerance,
                xtol=tolerance,
                gtol=None,
                max_nfev=evaluations,
            ).x
        return np.clip(reached * unit, self.lower[moving], self.upper[moving])

    def descend(self, start: Floats, tolerance: float = 1e-8, evaluations: int = 60) -> Floats:
        """Variable projection with Kaufman's Jacobian. The start's linear parameters do not matter."""
        moving = ~self.linear

        @lru_cache(maxsize=1)
        def projected(*nonlinear: float) -> tuple[Floats, Floats]:
            point = np.zeros(len(start))
            point[moving] = nonlinear
            return self.project(point)

        def jacobian(nonlinear: Floats) -> Floats:
            full = np.nan_to_num(self.jacobian(projected(*nonlinear)[0]))
            span = np.linalg.qr(full[self.linear].T)[0]
            return full[moving] - full[moving] @ span @ span.T

        found = start[moving]
        if moving.any():
            found = self._minimise(lambda at: projected(*at)[1], jacobian, found, moving, tolerance, evaluations)
        return projected(*found)[0]

    def polish(self, start: Floats, evaluations: int = 400) -> Floats:
        """The nearest minimum over all parameters, to rounding."""
        everything = np.ones(len(start), np.bool_)
        point = self._minimise(self.residuals, self.jacobian, start, everything, 4 * EPSILON, evaluations)
        # The rss is flat to rounding over the last half of the digits, which Gauss-Newton steps still find.
        limit = self.rss(point) * (1 + 1e-10)
        for _ in range(_NEWTON_STEPS if math.isfinite(limit) else 0):
            trial = point - solve_scaled(np.nan_to_num(self.jacobian(point)), self.residuals(point))
            if not (self.rss(trial) <= limit and (self.lower <= trial).all() and (trial <= self.upper).all()):
                break
            point = trial
        return point
