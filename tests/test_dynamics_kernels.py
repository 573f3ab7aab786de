import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats
from scipy.integrate import solve_ivp

from symeq.bayes.rules import Rules
from symeq.dynamics.estimate import Estimate
from symeq.dynamics.field import Field, Library
from symeq.dynamics.flow import derivatives, integrate
from symeq.dynamics.grid import Grid
from symeq.dynamics.kalman import Filter
from symeq.dynamics.offer import Offer
from symeq.dynamics.polish import polish
from symeq.dynamics.setting import Setting
from symeq.dynamics.shooting import linearise
from symeq.dynamics.signals import Signal
from symeq.dynamics.smoothing import smooth
from symeq.dynamics.starts import WeakForm
from symeq.parallel import Runner
from symeq.trajectories import Run

x, y, u, t, k = sympy.symbols("x y u t k")


def test_the_flow_and_its_derivatives_equal_a_solver_and_differences():
    times = np.cumsum([0, 0.1, 0.3, 0.05, 0.2])
    states = np.random.default_rng(0).normal(size=(5, 2))
    grid = Grid.of([Run(times, states, states * np.nan, (np.cos,))], [1, 1])
    library = Library(
        (x, y), (u, t), (y, sympy.exp(-k * x**2)), (x * y, u, sympy.sin(x), t * y), np.array([0, 0, 1, 1]), (k,)
    )
    model, weights, substeps = (0, 2, 3, 4), np.array([0.5, 0, -2, 0.3, 0.7]), np.array([8, 20, 5, 14, 1])

    def ends(states, weights, model=(0, 1, 2, 3, 4)):
        return integrate(Field(library, model, weights), grid, slice(0, 5), states, substeps).ends

    def rates(time, z):
        return [z[1] + 0.5 * z[0] * z[1], np.exp(-0.7 * z[0] ** 2) - 2 * np.sin(z[0]) + 0.3 * time * z[1]]

    solved = [solve_ivp(rates, times[at : at + 2], states[at], rtol=1e-11, atol=1e-12).y[:, -1] for at in range(4)]
    assert ends(states, weights, model)[:4] == pytest.approx(np.array(solved), abs=1e-7)
    field = Field(library, model, weights)
    flow = integrate(field, grid, slice(0, 5), states, substeps)
    to_states, to_weights = derivatives(flow, field, library.features((0, 1, 2, 3, 4)))
    for at, nudge in enumerate(1e-6 * np.eye(2)):
        difference = ends(states + nudge, weights) - ends(states - nudge, weights)
        assert to_states[:, :, at] == pytest.approx(difference / 2e-6, abs=1e-7)
    for at, nudge in enumerate(1e-6 * np.eye(5)):
        difference = ends(states, weights + nudge) - ends(states, weights - nudge)
        assert to_weights[:, :, at] == pytest.approx(difference / 2e-6, abs=1e-7)


@given(seed=st.integers(0, 10**6), size=st.integers(1, 3), gauges=st.integers(1, 4))
def test_the_filter_and_smoother_equal_dense_gaussian_algebra(seed, size, gauges):
    generator, count = np.random.default_rng(seed), 7
    steps = generator.uniform(0.5, 2, count) * ~np.isin(np.arange(count), [3, count - 1])
    A, H = generator.normal(size=(count, size, size)), generator.normal(size=(count, gauges, size))
    shapes = generator.uniform(0.5, 2, (count, gauges)) * (generator.random((count, gauges)) < 0.7)
    shapes[0, 0] = 1
    noise, drift, vague = generator.uniform(0.1, 1, gauges), *generator.uniform(0.1, 1, (2, size))
    forcing, start, seen = generator.normal(size=(count, size)), generator.normal(size=size), shapes.ravel() > 0
    readings = generator.normal(size=(count, gauges))

    def dense(noise, drift):
        links = np.eye(count * size)
        links[size:, :-size] -= linalg.block_diag(*(A[:-1] * (steps[:-1] > 0)[:, None, None]))
        shocks = np.concatenate([vague, *(drift * np.sqrt(step) if step else vague for step in steps[:-1])])
        root, mean = np.linalg.inv(links) * shocks, np.linalg.solve(links, np.append(start, forcing[:-1]))
        gauge = linalg.block_diag(*H)[seen]
        covariance = gauge @ root @ root.T @ gauge.T + np.diag((shapes * noise).ravel()[seen] ** 2)
        misses = readings.ravel()[seen] + gauge @ mean
        smoothed = mean - root @ root.T @ gauge.T @ np.linalg.solve(covariance, misses)
        return stats.multivariate_normal(cov=covariance).logpdf(misses), smoothed

    gains, whitened = Filter.of(A, steps, H, shapes, noise, drift, vague), readings[:, :, None].copy()
    gains.whiten(slice(None), forcing[:, :, None].copy(), whitened, start[:, None].copy())
    likelihood, smoothed = dense(noise, drift)
    assert gains.log_determinant + stats.norm.logpdf(whitened.ravel()[seen]).sum() == pytest.approx(likelihood)
    smoothing = gains.smooth(forcing, readings, start)
    assert smoothing.errors.ravel() == pytest.approx(smoothed, abs=1e-7)
    shift = 1e-6 * generator.normal(size=readings.shape)
    readings += shift
    assert dense(noise, drift)[0] - likelihood == pytest.approx(
        np.sum(smoothing.reading_pulls * shift), rel=1e-2, abs=1e-9
    )
    readings -= shift
    nudge = 1 + 1e-6 * (np.arange(4) == 0)
    noise_slope = (dense(noise * nudge[:gauges], drift)[0] - likelihood) / 1e-6
    drift_slope = (dense(noise, drift * nudge[:size])[0] - likelihood) / 1e-6
    assert -np.diff(smoothing.noise_sums[:, 0])[0] * noise[0] ** 2 == pytest.approx(noise_slope, rel=1e-3, abs=1e-3)
    assert -np.diff(smoothing.drift_sums[:, 0])[0] * drift[0] ** 2 == pytest.approx(drift_slope, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("sloped", [False, True])
def test_the_pulls_give_the_slope_of_the_whitened_regression_to_every_term(sloped):
    times, generator = np.linspace(0, 12, 600), np.random.default_rng(0)
    states = np.column_stack([np.cos(times), -np.sin(times)])
    slopes = states[:, ::-1] * [1, -1] + generator.normal(0, 0.01, states.shape) if sloped else states * np.nan
    grid = Grid.of([Run(times, states + generator.normal(0, 0.02, states.shape), slopes, ())], [1, 1])
    library = Library((x, y), (t,), (sympy.S.Zero,) * 2, (y, x**2, x, x * y, y**3), np.array([0, 0, 1, 1, 1]))
    setting = Setting(grid, library, smooth(grid), np.full(2, np.nan))
    weak, weights = WeakForm(setting, np.zeros(0)), np.array([1.0, 0, -1, 0, 0])
    offer = Offer.of(weak, [Rules(np.ones(count), np.zeros(count)) for count in (2, 3)])
    polished = polish(setting, offer.prior, Estimate.first(setting, (0, 2), weights), (0, 2), 20, 1e-3, Runner())
    problem = linearise(setting, polished.estimate, polished.linearised.filter, (0, 1, 2, 3, 4), None).problem
    matrix, response = problem.matrix * problem.scales[:-1], problem.response * problem.scales[-1]
    exact = matrix.T @ (response - matrix @ polished.stepped.weights)
    terms = weak.terms.at(polished.estimate.states, slice(None))[weak.terms.rows]
    quick = np.sum(terms * polished.pulls.T[library.equations], axis=1)
    assert quick / problem.scales[:-1] == pytest.approx(exact / problem.scales[:-1], abs=0.02)
    assert np.abs(exact / problem.scales[:-1]).max() > 0.2


def test_inputs_are_splined_where_smooth_and_held_where_they_step():
    times = np.linspace(0, 3, 61)
    middles = 0.5 ** np.arange(4)
    stepped = Signal.of(times, np.sin(times) + 5 * (times > 1.51))
    assert np.flatnonzero(stepped.unsure).tolist() == [30]
    assert (stepped.cubics @ middles)[:30] == pytest.approx(np.sin(times[:30] + 0.025), abs=1e-6)
    switched = np.random.default_rng(0).normal(size=61)
    assert Signal.of(times, switched).cubics @ middles == pytest.approx(switched[:-1])
