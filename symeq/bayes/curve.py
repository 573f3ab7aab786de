"""Nonlinear least squares, with the linear parameters projected out."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache, reduce

import numpy as np
import scipy

from symeq.arrays import EPSILON, Flags, Floats, Ints, norms
from symeq.parallel import Runner

Function = Callable[[Floats, Floats, Flags], tuple[Floats, Floats]]
"""(inputs, parameters, which derivatives) -> (values, derivatives of shape (which, rows))"""

# Residuals beyond this multiple of the response count as an overflow.
_HUGE = 1e60
_NEWTON_STEPS = 8
# Evaluations that a descent may still make after the time limit, so that it ends somewhere useful. Fewer on many rows.
_LATE_STEPS, _LATE_PASSES = 6, 4
# Rows whose derivatives are held at once. They stay in the cache, and Ctrl-C is heard between them.
_BLOCK_ROWS = 16_384


def solve_scaled(columns: Floats, target: Floats) -> Floats:
    """The least-squares weights of the rows of `columns`, whatever their units."""
    lengths = norms(columns.T)
    lengths[lengths == 0] = 1.0
    return np.linalg.lstsq(columns.T / lengths, target, rcond=1e-14)[0] / lengths


def _upper(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def triangle(slopes: Floats, residuals: Floats, scales: Floats) -> Floats:
    """The QR factor of the scaled [slopes, 1, residuals]. Least squares needs to know nothing else of the rows."""
    return _upper((np.vstack([slopes, np.ones(len(scales)), residuals]) * scales).T)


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

    def triangle(self, point: Floats) -> Floats:
        factors = []
        for first in range(0, len(self.response), _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            values, slopes = self.function(self.inputs[:, rows], point, np.ones(len(point), np.bool_))
            factors.append(triangle(slopes, values - self.response[rows], self.scales[rows]))
        return reduce(lambda upper, lower: _upper(np.vstack([upper, lower])), factors)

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
        if not len(start):
            return start
        # A power of two changes no digit, so a point that was evaluated is recognised afterwards.
        unit, size = np.ldexp(0.5, np.frexp(start)[1]), float(np.abs(self.response * self.scales).max()) or 1.0

        reached, lowest = start / unit, math.inf
        late_steps = _LATE_STEPS if len(self.response) <= _BLOCK_ROWS else _LATE_PASSES

        def relative(point: Floats) -> Floats:
            nonlocal reached, lowest, late_steps
            late_steps -= self.runner.expired
            if late_steps < 0:
                raise TimeoutError
            out = residuals(point * unit) / size
            if not np.abs(out).max() < _HUGE:
                return np.full(len(out), _HUGE)
            if out @ out < lowest:
                reached, lowest = point.copy(), float(out @ out)
            return out

        def slopes(point: Floats) -> Floats:
            return np.clip(np.nan_to_num(jacobian(point * unit).T * unit / size), -_HUGE, _HUGE)

        if relative(reached)[0] == _HUGE:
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

        found = self._minimise(lambda at: projected(*at)[1], jacobian, start[moving], moving, tolerance, evaluations)
        return projected(*found)[0]

    def polish(self, start: Floats, tolerance: float = 0.0, evaluations: int = 400) -> tuple[Floats, Floats]:
        """The nearest minimum over all parameters, by default to rounding, and its triangle."""
        factor = lru_cache(maxsize=4)(lambda *point: self.triangle(np.array(point)))
        point = self._minimise(
            lambda at: factor(*at)[:, -1],
            lambda at: factor(*at)[:, :-2].T,
            start,
            np.ones(len(start), np.bool_),
            max(tolerance, 4 * EPSILON),
            evaluations,
        )
        # The rss is flat to rounding over the last half of the digits, which Gauss-Newton steps still find.
        limit = np.sum(factor(*point)[:, -1] ** 2) * (1 + 1e-10)
        for _ in range(0 if tolerance or self.runner.expired else _NEWTON_STEPS):
            if not np.isfinite(factor(*point)).all():
                break
            trial = point - solve_scaled(factor(*point)[:, :-2].T, factor(*point)[:, -1])
            if not (
                np.sum(factor(*trial)[:, -1] ** 2) <= limit and ((self.lower <= trial) & (trial <= self.upper)).all()
            ):
                break
            point = trial
        return point, factor(*point)
