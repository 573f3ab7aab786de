"""Choosing and tuning a NARX equation by how it runs on its own forecasts.

Least squares judges one step only. Where lagged values are noisy or the terms are approximate, its small errors
add up in a free run, and a slightly worse single step can buy a much better run.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy

from symeq.arrays import Floats, frozen
from symeq.parallel import Runner
from symeq.results.equation import Equation
from symeq.results.records import FrozenMap, Rival
from symeq.rows import Block
from symeq.terms.design import Design
from symeq.terms.lags import Window

# The data are cut into runs, each started from measured values.
_RUN, _MOST_RUNS = 400, 50
# The aim is the least log(one-step rss) + _WEIGHT * log(free-run rss).
_WEIGHT = 0.5
# Least squares stands unless that aim gains this much, and more than the coefficients could gain by chance.
_WORTHWHILE, _CHANCE_PER_TERM = 0.02, 20.0
_STEPS = 4
_NUDGE = 1e-3


@dataclass(frozen=True, eq=False)
class _Runs:
    values: Floats
    """(symbols, runs, times)"""
    measured: Floats
    """(runs, times)"""
    feedback: dict[int, int]
    """The lag of each symbol that reads the series itself."""

    def errors(self, design: Design, coefficients: Floats) -> Floats:
        """(sets, runs * times), for coefficients of shape (terms, sets)."""
        sets, (runs, times) = coefficients.shape[1], self.measured.shape
        simulated, weights = np.empty((times, sets * runs)), coefficients.repeat(runs, axis=1)
        with np.errstate(all="ignore"):
            for time in range(times):
                inputs = np.tile(self.values[:, :, time], sets)
                for symbol, lag in self.feedback.items():
                    inputs[symbol] = simulated[time - lag] if time >= lag else inputs[symbol]
                simulated[time] = np.einsum("ij,ij->j", weights, design(inputs))
            return self.measured.ravel() - simulated.T.reshape(sets, -1)


def _aim(one_step: float, errors: Floats) -> float:
    with np.errstate(all="ignore"):
        value = math.log(one_step) + _WEIGHT * float(np.log(errors @ errors))
    return value if math.isfinite(value) else math.inf


def _tune(rival: Rival, design: Design, sample: Block, runs: _Runs, runner: Runner) -> tuple[float, Rival]:
    """Gauss-Newton steps, in coordinates z where the one-step rss is its least value plus |z|²."""
    size, triangle = len(rival.terms), np.linalg.qr(design(sample.values).T, mode="r")
    directions, nudge = scipy.linalg.solve_triangular(triangle, np.eye(size)), _NUDGE * math.sqrt(rival.rss)
    point, best = np.zeros(size), (math.inf, rival)
    for _ in range(_STEPS):
        coefficients, rss = rival.coefficients + directions @ point, rival.rss + float(point @ point)
        errors = runs.errors(design, coefficients[:, None] + nudge * np.column_stack([np.zeros(size), directions]))
        if not ((aim := _aim(rss, errors[0])) < best[0] and np.isfinite(errors).all()) or runner.expired:
            break
        best = aim, replace(rival, coefficients=frozen(coefficients), rss=rss)
        slopes, share = (errors[0] - errors[1:]) / nudge, _WEIGHT * rss / float(errors[0] @ errors[0])
        point = point + np.linalg.solve(np.eye(size) + share * slopes @ slopes.T, share * slopes @ errors[0] - point)
    return best


def for_free_run(equation: Equation, sample: Block, own: str, runner: Runner) -> Equation:
    """The ranked model that does best at one step and in a free run together, if that is clearly another."""
    windows = [Window.named(symbol.name) for symbol in equation.symbols]
    feedback = {at: window.lag for at, window in enumerate(windows) if window.series == own}
    length = min(_RUN, len(sample))
    rows = np.arange(len(sample) // length * length).reshape(-1, length)
    rows = rows[np.ptp(sample.positions[rows], axis=1) < length][-_MOST_RUNS:]
    rivals = [rival for rival in equation.ranking if rival.terms]
    if not (feedback and len(rows) and equation.terms and equation.r_squared < 1 - 1e-14) or runner.expired:
        return equation
    runs = _Runs(sample.values[:, rows], sample.response[rows], feedback)
    designs = [Design.of(rival.terms, equation.symbols) for rival in rivals]
    aims = [
        _aim(rival.rss, runs.errors(design, rival.coefficients[:, None])[0])
        for rival, design in zip(rivals, designs, strict=True)
    ]
    needed = max(_WORTHWHILE, _CHANCE_PER_TERM * len(equation.terms) / rows.size)
    place = int(np.argmin(aims)) if min(aims) < aims[0] - needed else 0
    aim, best = _tune(rivals[place], designs[place], sample, runs, runner)
    if not aim < aims[0] - needed:
        return equation
    return replace(
        equation._as_rival(best),
        probability=best.probability,
        ranking=(best, *(rival for rival in equation.ranking if rival is not rivals[place])),
        r_squared=1 - (1 - equation.r_squared) * best.rss / equation.ranking[0].rss,
        settings=FrozenMap({**equation.settings, "tuned_for_free_run": True}),
    )
