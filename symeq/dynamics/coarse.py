"""A start for sampling too coarse to smooth: fit the map from each sample to the next.

Smoothing takes a signal of three samples per oscillation for noise. Here the measurements stand for the true
states. The logarithm of the best linear map gives a first model, turning up to half a circle per step, and
damped Gauss-Newton steps bend it to the data.
"""

from dataclasses import replace

import numpy as np

from symeq.arrays import Floats
from symeq.bayes.curve import solve_scaled
from symeq.dynamics.estimate import Estimate
from symeq.dynamics.field import Field
from symeq.dynamics.flow import derivatives, integrate
from symeq.dynamics.setting import Setting
from symeq.parallel import Runner
from symeq.search.problem import Model

_MOST_NODES, _ITERATIONS, _SUBSTEPS = 600, 60, 8
# A miss, in spreads, that stands for an interval which blew up.
_LOST = 5.0


class _StepMap:
    def __init__(self, setting: Setting, model: Model) -> None:
        grid = setting.grid
        self.setting, self.model, self.nodes = setting, model, slice(0, min(len(grid.times) - 1, _MOST_NODES))
        seen = ~np.isnan(grid.values)
        self.states = np.where(seen, grid.values, setting.smoothed.states)
        self.spreads = np.maximum(self.states.std(axis=0), 1e-6 * setting.spreads)
        self.usable = ((grid.steps[:-1] > 0) & seen[:-1].all(axis=1) & seen[1:].all(axis=1))[self.nodes]
        substeps = np.ceil(_SUBSTEPS * grid.steps / setting.typical_step)
        self.substeps = np.clip(substeps, 1, 4 * _SUBSTEPS).astype(np.int64)

    def linear_start(self, weights: Floats) -> Floats:
        """The model's weights that come nearest to the linear flow with the same map."""
        setting, library, size = self.setting, self.setting.library, self.states.shape[1]
        centred = (self.states - self.states.mean(axis=0)) / self.spreads
        before, after = centred[self.nodes][self.usable], centred[1:][self.nodes][self.usable]
        values, vectors = np.linalg.eig(np.linalg.lstsq(before, after)[0] + 1e-3 * np.eye(size))
        logarithm = (vectors * np.log(values.astype(complex)) @ np.linalg.pinv(vectors)).real
        rates = centred[self.nodes] @ logarithm * self.spreads / setting.typical_step
        known, features = Field(library, (), weights), library.features(self.model)
        points = known.points(self.states[self.nodes].T, setting.grid.drivers(self.nodes, 0.0))
        terms, rates = np.nan_to_num(features.design(points)), rates - known.rates(points).T
        weights = weights.copy()
        for equation in range(size):
            own = (features.equations == equation) & (np.array(self.model)[features.columns] < len(library.terms))
            columns = np.array(self.model)[features.columns[own]]
            weights[columns] = solve_scaled(terms[features.expressions[own]], rates[:, equation])
        return weights

    def misses(self, weights: Floats, with_slopes: bool = False) -> tuple[Floats, Floats]:
        """(intervals, states) in spreads, and their derivatives to the weights."""
        field = Field(self.setting.library, self.model, weights)
        flow = integrate(field, self.setting.grid, self.nodes, self.states, self.substeps[self.nodes])
        misses = ((flow.ends - self.states[1:][self.nodes]) / self.spreads)[self.usable]
        lost = ~(np.abs(misses) < _LOST).all(axis=1)
        misses[lost] = _LOST
        if not with_slopes:
            return misses, misses
        slopes = derivatives(flow, field, self.setting.library.features(self.model))[1][self.usable, :, :-1]
        slopes[lost] = 0.0
        return misses, np.nan_to_num(slopes / self.spreads[:, None], posinf=0.0, neginf=0.0)


def coarse_start(setting: Setting, model: Model, weights: Floats, runner: Runner) -> Estimate | None:
    """`weights` holds the parameters. None unless enough intervals have every state measured at both ends."""
    steps = _StepMap(setting, model)
    if steps.usable.sum() * len(steps.spreads) < 2 * len(model) or not model:
        return None
    with np.errstate(all="ignore"):
        weights, damping = steps.linear_start(weights), 0.1
        for _ in range(_ITERATIONS):
            misses, slopes = steps.misses(weights, with_slopes=True)
            # A Cauchy loss lets the intervals that are already near lead the way.
            scales = np.median(np.abs(misses), axis=0) + 1e-6
            squares = np.mean((misses / scales) ** 2, axis=1)
            shares = 1 / np.sqrt(4 + squares)[:, None] / scales
            matrix = (slopes * shares[:, :, None]).reshape(-1, len(model))
            gram, gradient, loss = matrix.T @ matrix, matrix.T @ (misses * shares).ravel(), np.log(4 + squares).mean()
            gain = 0.0
            while gain <= 0 and damping < 1e4 and np.isfinite(gram).all():
                trial = weights.copy()
                trial[list(model)] -= np.linalg.solve(gram + np.diag(damping * np.diag(gram) + 1e-300), gradient)
                gain = loss - np.log(4 + np.mean((steps.misses(trial)[0] / scales) ** 2, axis=1)).mean()
                damping *= 0.2 if gain > 0 else 8.0
            weights = trial if gain > 0 else weights
            if gain <= 0 or (gain < 1e-3 and damping < 1e-3) or runner.expired:
                break
    typical = np.median(np.abs(steps.misses(weights)[0]), axis=0) * steps.spreads
    first = Estimate.first(setting, model, weights)
    noise = np.clip(np.concatenate([typical / 2, first.noise[len(typical) :]]), *setting.noise_range)
    drift = np.maximum(typical / np.sqrt(setting.typical_step), setting.lowest_drift)
    return replace(first, states=steps.states, noise=noise, drift=drift, substeps=steps.substeps)
