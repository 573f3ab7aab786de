import pickle
from dataclasses import replace

import numpy as np
import pytest
import sympy

import symeq
from symeq.arrays import frozen
from symeq.results.records import FrozenMap

k, x, x_t, u = sympy.symbols("k x x_t u")
t = np.linspace(0, 4, 60)
NOISE = np.random.default_rng(3).normal(size=60)


@pytest.fixture(scope="module")
def decay():
    return symeq.fit_ode(t, {"x": 3 * np.exp(-0.73 * t) + 0.02 * NOISE}, basis=[x, x**2])


@pytest.fixture(scope="module")
def spring():
    measured = np.exp(-0.137 * t) * np.cos(np.sqrt(4 - 0.137**2) * t) + 0.002 * NOISE
    return symeq.fit_ode(t, {"x": measured}, order=2, basis=[x, x_t])


def changed(system, **fields):
    return replace(system, **{"drift": FrozenMap({x: 0.0}), **fields})


def test_a_second_order_equation_prints_as_one(spring):
    snapped = spring.snap()
    assert dict(snapped.exact) == {(x_t, x): -4}
    assert snapped.latex(digits=2) == r"\ddot{x} = -4 x - 0.27 \dot{x}"
    assert snapped.latex(digits=2, derivative="d/dt", symbol_names={"x": "q"}) == (
        r"\frac{d^{2}q}{dt^{2}} = -4 q - 0.27 \frac{dq}{dt}"
    )
    assert r"$\ddot{x}$ & $x$ & $-4$ & $\text{exact}$" in snapped.latex_table()


def test_a_templates_parameter_snaps():
    system = symeq.fit_ode(t, {"x": np.exp(-2 * t) + 1e-3 * NOISE}, template={"x": -2 * k * x}).snap()
    assert (system.rhs, dict(system.parameters)) == ((-2 * x,), {k: 1.0})
    assert "exact" in system.summary()


def test_the_parametrised_form_gives_back_the_system(spring):
    assert tuple(form.expr.subs(form.values) for form in spring.parametrised()) == spring.rhs


def test_copies_simulate_the_same_to_the_bit(spring, tmp_path):
    system = spring.snap()
    system.simplify().save(tmp_path / "a.json")
    for copy in (symeq.load(tmp_path / "a.json"), pickle.loads(pickle.dumps(system))):
        assert copy.simulate([1, 0], t).tobytes() == system.simulate([1, 0], t).tobytes()


def half_width(band):
    return (band.upper - band.lower)[:, 0] / 2 / 1.96


def test_each_source_of_doubt_widens_the_band_as_theory_says(decay):
    rate, error, path = decay.coefficients[0][0], decay.standard_errors[0][0], decay.simulate(1, t)[:, 0]
    certain, near = changed(decay, covariance=frozen([[0.0]])), {"rel": 0.15, "abs": 1e-6}
    assert half_width(changed(decay).simulate_interval(1, t, mean=True)) == pytest.approx(error * t * path, **near)
    assert half_width(certain.simulate_interval(1, t, mean=True, x0_error=0.1)) == pytest.approx(0.1 * path, **near)
    assert half_width(certain.simulate_interval(1, t)).mean() == pytest.approx(decay.noise[x], rel=0.03)
    drifting = changed(certain, drift=FrozenMap({x: 0.3})).simulate_interval(1, t, mean=True)
    assert half_width(drifting)[5:] == pytest.approx(0.3 * np.sqrt((1 - path**2) / (-2 * rate))[5:], rel=0.2)


def test_the_band_of_a_stiff_pair_keeps_its_states_apart():
    y = sympy.Symbol("y")
    data = {"x": 2 * np.exp(-t) + 0.01 * NOISE, "y": np.exp(-t) + 0.01 * NOISE[::-1]}
    system = symeq.fit_ode(t, data, known={x: 100 * (2 * y - x) - x}, basis={y: [y]})
    lower, upper = system.simulate_interval([2, 1], 100 * t[:4], mean=True)
    assert lower[1, 0] / lower[1, 1] == pytest.approx(2, rel=0.02) and lower[1, 1] < np.exp(-100 * t[1]) < upper[1, 1]


def test_a_band_is_unbounded_once_draws_blow_up(decay):
    risky = changed(decay, terms=((x**2,),), coefficients=(frozen([0.2]),), covariance=frozen([[0.029**2]]))
    lower, upper = risky.simulate_interval(1, t, mean=True)
    assert np.isfinite(upper[t < 3]).all()
    assert (lower[-1], upper[-1]) == (-np.inf, np.inf)


@pytest.mark.parametrize("options", [{"level": 2}, {"x0_error": -1}, {"x0_error": [1, 2]}])
def test_bad_options_are_refused(decay, options):
    with pytest.raises(symeq.InputError, match=next(iter(options))):
        decay.simulate_interval(1, t, **options)


def test_the_band_follows_proportional_noise():
    times = np.linspace(0, 3, 400)
    measured = np.exp(times) * (1 + 0.05 * np.random.default_rng(1).normal(size=400))
    lower, upper = symeq.fit_ode(times, {"x": measured}, basis=[x]).simulate_interval(1, times)
    inside = (lower[:, 0] < measured) & (measured < upper[:, 0])
    assert inside.reshape(2, -1).mean(axis=1) == pytest.approx([0.95, 0.95], abs=0.04)
