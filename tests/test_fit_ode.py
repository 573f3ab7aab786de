import contextlib
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.special import j0

import symeq
from symeq.dynamics.explorer import Explorer

x, y, z, u, t = sympy.symbols("x y z u t")
LORENZ = [10 * (y - x), x * (28 - z) - y, x * y - sympy.Rational(8, 3) * z]
PREDATOR = [x - x * y / 2, x * y / 4 - y]
NAMES = ["x", "y", "z"]


def solve(rhs, start, times, **options):
    rates = sympy.lambdify([t, [x, y, z][: len(rhs)]], rhs)
    return solve_ivp(rates, times[[0, -1]], start, t_eval=times, **{"rtol": 1e-10, "atol": 1e-10} | options).y.T


def noisy(values, share, seed=0):
    return values + share * values.std(axis=0) * np.random.default_rng(seed).normal(size=values.shape)


def assert_recovers(system, rhs, rel=0.05):
    for terms, coefficients, rate in zip(system.terms, system.coefficients, rhs, strict=True):
        expected = {term: float(value) for term, value in sympy.expand(rate).as_coefficients_dict().items() if value}
        assert dict(zip(terms, coefficients, strict=True)) == pytest.approx(expected, rel=rel)


TIMES = np.linspace(0, 20, 300)
PATH = solve(PREDATOR, [2, 1], TIMES)


@pytest.fixture(scope="module")
def lorenz():
    times = np.linspace(0, 10, 1000)
    truth = solve(LORENZ, [-8, 8, 27], times)
    return times, truth, symeq.fit_ode(times, noisy(truth, 0.1), names=NAMES)


def test_lorenz_with_its_noise_errors_and_states(lorenz):
    _, truth, system = lorenz
    assert_recovers(system, LORENZ, rel=0.2)
    assert system.probability > 0.9
    assert list(system.noise.values()) == pytest.approx(0.1 * truth.std(axis=0), rel=0.1)
    assert np.all((system.denoised[0] - truth).std(axis=0) < 0.02 * truth.std(axis=0))
    misses = np.concatenate(system.coefficients) - [-10, 10, 28, -1, -1, -8 / 3, 1]
    assert 0.5 < misses @ np.linalg.solve(system.covariance, misses) < 24


def test_three_samples_per_oscillation():
    times = np.arange(200) * 0.25
    assert_recovers(symeq.fit_ode(times, noisy(solve(LORENZ, [-8, 8, 27], times), 0.002), names=NAMES), LORENZ)


@pytest.mark.filterwarnings("ignore:No system in the basis follows")
@pytest.mark.parametrize("tolerance", [1e-3, 1e-6, 1e-12])
def test_a_solvers_output_gives_no_extra_term(tolerance):
    path = solve(PREDATOR, [2, 1], TIMES, rtol=tolerance, atol=tolerance / 1000)
    assert_recovers(symeq.fit_ode(TIMES, path, names=NAMES[:2]), PREDATOR, rel=max(20 * tolerance, 1e-6))


@pytest.mark.parametrize("seed", range(5))
def test_a_basis_of_one_term(seed):
    times = np.linspace(0, 4, 60)
    values = np.exp(-2 * times) + 1e-3 * np.random.default_rng(seed).normal(size=60)
    assert_recovers(symeq.fit_ode(times, {"x": values}, basis=[x]), [-2 * x])


def test_uneven_shuffled_times_with_blanks_and_a_gap():
    generator = np.random.default_rng(1)
    times = np.sort(np.append(generator.uniform(0, 15, 200), generator.uniform(30, 40, 150)))
    values = noisy(solve(PREDATOR, [2, 1], times), 0.03)
    values[generator.random(values.shape) < 0.2] = np.nan
    frame = pd.DataFrame({"time": times, "x": values[:, 0], "y": values[:, 1], "site": "a"}).sample(
        frac=1, random_state=0
    )
    system = symeq.fit_ode("time", frame)
    assert_recovers(system, PREDATOR)
    assert system.time.name == "time"
    assert np.array_equal(system.times[0], times)


def test_spikes_count_as_blanks():
    spiked, blank = noisy(PATH, 0.02), noisy(PATH, 0.02)
    spiked[[0, 40, 41, 42], 0], spiked[200, 1] = -9999, 100 * spiked[200, 1]
    blank[[0, 40, 41, 42], 0] = blank[200, 1] = np.nan
    with pytest.warns(symeq.SymeqWarning, match="taken as blank"):
        system = symeq.fit_ode(TIMES, spiked, names=NAMES[:2])
    assert system.rhs == symeq.fit_ode(TIMES, blank, names=NAMES[:2]).rhs
    assert "4 of the readings of 'x'" in system.warnings[0]


def test_a_fast_transient_is_no_spike_and_hides_no_small_terms():
    times = np.linspace(0, 30, 60)
    system = symeq.fit_ode(
        [times] * 2, [{"x": 5 * np.exp(-4 * times) + 1e-3 * np.cos(times)}] * 2, basis=[x, sympy.cos(t), sympy.sin(t)]
    )
    assert_recovers(system, [-4 * x + 4e-3 * sympy.cos(t) - 1e-3 * sympy.sin(t)], rel=0.01)


def test_twenty_states_under_the_default_basis():
    states, times = sympy.symbols("x:20"), 0.03 * np.arange(200)
    rhs = [(states[(at + 1) % 20] - states[at - 2]) * states[at - 1] - states[at] + 8 for at in range(20)]
    start = 8 + 3 * np.random.default_rng(0).normal(size=20)
    path = solve_ivp(sympy.lambdify([t, states], rhs), times[[0, -1]], start, t_eval=times, rtol=1e-9).y.T
    system = symeq.fit_ode(times, noisy(path, 0.01))
    assert_recovers(system, rhs)
    assert len(system.inclusion[0]) == 231
    assert system.ranking[1].terms != system.terms
    with pytest.warns(symeq.SymeqWarning, match="ran out of time"):
        hurried = symeq.fit_ode([times] * 20, [noisy(path, 0.01, seed) for seed in range(20)], time_limit=1e-3)
    assert not hurried.complete
    assert all(states[at - 1] * states[at - 2] in terms for at, terms in enumerate(hurried.terms))


def test_hidden_states_end_in_a_warning_after_one_climb(monkeypatch):
    times, climbs, ascend = 0.02 * np.arange(400), [], Explorer.ascend
    monkeypatch.setattr(Explorer, "ascend", lambda self, start: climbs.append(start) or ascend(self, start))
    path = solve_ivp(
        lambda _, s: (np.roll(s, -1) - np.roll(s, 2)) * np.roll(s, 1) - s + 8,
        times[[0, -1]],
        8 + np.random.default_rng(0).normal(size=12),
        t_eval=times,
        rtol=1e-9,
    ).y.T
    with pytest.warns(symeq.SymeqWarning, match="No system in the basis follows"):
        symeq.fit_ode(times, noisy(path, 0.02)[:, [0, 1, 2, 3, 5, 10, 11]])
    assert len(climbs) == 1


def test_a_long_record_shows_a_term_too_weak_for_its_excerpt():
    times, rhs = np.linspace(0, 100, 20_000), [y, -x + 0.002 * x**2]
    system = symeq.fit_ode(
        times, noisy(solve(rhs, [1, 0], times), 0.02), basis=symeq.monomials([x, y], 2), names=NAMES[:2]
    )
    assert_recovers(system, rhs, rel=0.3)
    assert system.denoised[0].shape == (20_000, 2)


def test_fractions_in_two_equations():
    times, rhs = np.linspace(0, 15, 150), [-1.6 * x * y / (2 + x), 0.8 * x * y / (2 + x) - 0.1 * y]
    system = symeq.fit_ode(times, noisy(solve(rhs, [10, 0.2], times), 0.005), names=NAMES[:2], rational=True)
    assert system.terms == ((), (y,))
    assert system.lambdify()(0, [1, 7]) == pytest.approx([float(rate.subs({x: 1, y: 7})) for rate in rhs], rel=0.03)


def test_hundreds_of_short_runs():
    times = np.arange(1000) * 0.2
    runs = noisy(solve(PREDATOR, [2, 1], times), 0.02).reshape(200, 5, 2)
    assert_recovers(symeq.fit_ode(times[:5], list(runs), names=NAMES[:2]), PREDATOR)


def test_clocks_and_units_change_only_the_coefficients():
    values = noisy(PATH, 0.02)
    plain = symeq.fit_ode(TIMES, values)
    epoch = symeq.fit_ode(TIMES + 1.7e9, values)
    stamps = pd.Timestamp("2024-03-30", tz="Europe/Paris") + pd.to_timedelta(TIMES, unit="D")
    scaled = symeq.fit_ode(pd.Series(stamps), values * [1e-9, 1e6])
    assert plain.terms == epoch.terms == scaled.terms
    assert epoch.coefficients[0] == pytest.approx(plain.coefficients[0], rel=1e-4)
    assert scaled.coefficients[0] == pytest.approx(plain.coefficients[0] / [86400, 86400e6], rel=1e-4)
    assert scaled.simulate(PATH[0] * [1e-9, 1e6], pd.Series(stamps)) == pytest.approx(PATH * [1e-9, 1e6], rel=0.1)


@pytest.mark.parametrize("drive", [lambda time: np.sin(time) + np.cos(2.3 * time), lambda time: 1.0 * (time % 7 > 3.3)])
@pytest.mark.parametrize("sampled", [True, False])
def test_inputs(drive, sampled):
    path = solve_ivp(lambda time, v: 2 * drive(time) - v, (0, 20), [1], t_eval=TIMES, rtol=1e-9, max_step=0.02).y.T
    inputs = {"u": drive(TIMES) if sampled else drive}
    system = symeq.fit_ode(TIMES, noisy(path, 0.02), names=["x"], inputs=inputs)
    assert_recovers(system, [2 * u - x])
    assert system.simulate([1], TIMES, inputs) == pytest.approx(path, abs=0.15)
    assert system.fixed_points({"u": 1.5})[0].point[x] == pytest.approx(3, rel=0.05)
    with pytest.raises(symeq.SymeqError, match="driven by 'u'"):
        system.simulate([1], TIMES)


def test_known_equations_known_terms_and_a_basis_for_each():
    values = dict(zip("xy", noisy(PATH, 0.02).T, strict=True))
    system = symeq.fit_ode(TIMES, values, known={"x": PREDATOR[0], y: -y}, basis={"y": [1, x, x * y]}, require={y: [1]})
    assert system.rhs[0] == PREDATOR[0]
    assert system.terms == ((), (1, x * y))
    assert system.coefficients[1] == pytest.approx([0, 0.25], abs=0.01)


def test_measured_derivatives_and_given_noise_sharpen_the_fit():
    values, slopes = noisy(PATH, 0.1), noisy(PATH[:, :1] * (1 - PATH[:, 1:] / 2), 0.01, 1)
    sigma = 0.1 * PATH.std(axis=0)
    plain = symeq.fit_ode(TIMES, values, names=NAMES[:2], sigma=sigma)
    helped = symeq.fit_ode(TIMES, values, names=NAMES[:2], derivatives={"x": slopes})
    assert_recovers(helped, PREDATOR)
    assert list(plain.noise.values()) == pytest.approx(sigma)
    assert helped.standard_errors[0][0] < plain.standard_errors[0][0]


def test_noise_in_proportion_to_the_state():
    path = solve(PREDATOR, [0.5, 0.3], TIMES)
    system = symeq.fit_ode(TIMES, path * (1 + 0.1 * np.random.default_rng(0).normal(size=path.shape)), names=NAMES[:2])
    assert_recovers(system, PREDATOR)
    assert system.noise_kind == "proportional"


def test_bessel_from_the_undifferentiated_signal():
    places, path = np.linspace(0, 20, 300), sympy.Function("y")(x)
    basis = symeq.monomials([path, path.diff(x)], 2) * [1, x, 1 / x]
    system = symeq.fit_ode("x", {"x": places, "y": noisy(j0(places), 0.01)}, basis=basis)
    slope = sympy.Symbol("y_x")
    assert (system.states, system.rhs[0]) == ((y, slope), slope)
    assert_recovers(system, [0, -y - slope / x])


def test_a_gaussian_and_its_closed_form():
    places = np.linspace(-4, 4, 100)
    system = symeq.fit_ode("x", {"x": places, "y": np.exp(-(places**2) / 2)}, basis=symeq.monomials([x, y], 3))
    assert_recovers(system, [-x * y], rel=1e-5)
    assert float(system.solve([1.0])[0].rhs.subs(x, 1.5)) == pytest.approx(np.exp(-1.125), rel=1e-4)


@pytest.mark.parametrize("options", [{"method": "finite-difference"}, {"method": "scs", "criterion": "bic"}])
def test_the_papers_finite_differences(options):
    slopes = dict(zip("xy", noisy(np.array(sympy.lambdify([x, y], PREDATOR)(*PATH.T)).T, 1e-3).T, strict=True))
    measured = symeq.fit_ode(
        TIMES, PATH, names=NAMES[:2], derivatives=slopes, max_terms=2 + ("criterion" in options), **options
    )
    assert_recovers(measured, PREDATOR, rel=1e-3)
    assert_recovers(symeq.fit_ode(TIMES, PATH, names=NAMES[:2], method="finite-difference", max_terms=2), PREDATOR)


def test_a_template_and_a_rational_right_hand_side():
    a, b, K = sympy.symbols("a b K")
    times = np.linspace(0, 8, 200)
    path = solve([0.6 - 1.5 * x / (0.3 + x)], [3], times)
    fitted = symeq.fit_ode(times, {"x": noisy(path, 0.01)}, template={x: a - b * x / (K + x)})
    assert dict(fitted.parameters) == pytest.approx({a: 0.6, b: 1.5, K: 0.3}, rel=0.1)
    found = symeq.fit_ode(times, {"x": noisy(path, 0.01)}, rational=True)
    assert float((found.rhs[0] - fitted.rhs[0]).subs(x, 7)) == pytest.approx(0, abs=1e-3)
    assert found.simulate([3], times) == pytest.approx(path, abs=0.02)


def test_it_says_when_the_basis_or_the_sampling_is_inadequate():
    with pytest.warns(symeq.SymeqWarning, match="No system in the basis follows"):
        symeq.fit_ode(TIMES, noisy(PATH, 0.01), names=NAMES[:2], basis=[1, x, y])
    times = np.arange(60) * 1.5
    with pytest.warns(symeq.SymeqWarning, match="too coarse"):
        symeq.fit_ode(times, solve(LORENZ, [-8, 8, 27], times), basis=symeq.monomials(["x0", "x1", "x2"], 2))


def test_simulate_lambdify_and_equations_agree(lorenz):
    times, truth, system = lorenz
    function = pickle.loads(pickle.dumps(system.lambdify()))
    expected = solve_ivp(function, (0, times[199]), truth[0], t_eval=times[:200], rtol=1e-11, atol=1e-11).y.T
    assert system.simulate({"z": 27, x: -8, "y": 8}, times[:200]) == pytest.approx(expected, abs=1e-4)
    assert system.simulate(expected[20], times[20::-1])[-1] == pytest.approx(truth[0], abs=1e-3)
    assert system.equations[0].lhs == sympy.Function("x")(t).diff(t)
    assert system.jacobian() == sympy.Matrix(system.rhs).jacobian(system.states)


def known_system(*rhs, start=(1.0, 1.0, 0.5)):
    times = np.linspace(0, 0.5, 30)
    path = solve(list(rhs), start[: len(rhs)], times, method="LSODA")
    return symeq.fit_ode(times, path, names=NAMES[: len(rhs)], known=dict(zip((x, y, z), rhs, strict=False)))


def test_a_blow_up_gives_its_time_and_the_path_so_far():
    with pytest.raises(symeq.SimulationError) as caught:
        known_system(x**2).simulate([1], np.linspace(0, 2, 21) * 0.99)
    assert caught.value.time == pytest.approx(1, abs=1e-4)
    assert caught.value.path[:, 0] == pytest.approx(1 / (1 - caught.value.times), rel=1e-4)
    assert len(caught.value.times) == 11


def test_simulations_in_threads_do_not_disturb_each_other():
    system, starts = known_system(*PREDATOR), [[1 + at, 2] for at in range(4)]
    simulate = partial(system.simulate, t=np.linspace(0, 100, 50))
    filters = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(simulate, starts)), list(map(simulate, starts)))
    assert warnings.filters == filters


def test_a_start_is_read_by_its_labels_and_never_by_wrong_ones():
    system = known_system(*PREDATOR)
    assert system.simulate({"y": 1, x: 2}, [0, 1]).tolist() == system.simulate(pd.Series([2, 1]), [0, 1]).tolist()
    with pytest.raises(symeq.InputError, match="one value for each state: 'x', 'y'"):
        system.simulate({"Y": 1, "X": 2}, [0, 1])


def test_a_stiff_system_simulates():
    path = known_system(-x, 100 * (x - y)).simulate([1, 0], [0, 1, 1e4])
    assert path[1:].ravel() == pytest.approx([np.exp(-1), np.exp(-1) * 100 / 99, 0, 0], abs=1e-7)


def test_fixed_points_and_their_stability(lorenz):
    points = lorenz[2].fixed_points()
    assert [point.point[x] for point in points] == pytest.approx([-(72**0.5), 0, 72**0.5], rel=0.02)
    assert points[1].eigenvalues.real == pytest.approx([11.83, -8 / 3, -22.83], rel=0.05)
    assert [point.stability for point in known_system(x - x**3, start=[2.0]).fixed_points()] == [
        "stable",
        "unstable",
        "stable",
    ]
    assert [point.stability for point in known_system(*PREDATOR).fixed_points()] == ["saddle", "marginal"]
    assert known_system(1 + x**2, start=[0.0]).fixed_points() == []
    assert [point.isolated for point in known_system(-x * y, x * y - y).fixed_points()] == [False]


def test_lines_of_fixed_points_that_cross_are_each_found():
    points = known_system(y * z, -2 * x * z, x * y).fixed_points()
    axes = {tuple(state for state, value in point.point.items() if value): point.stability for point in points}
    assert axes == {(x,): "marginal", (y,): "saddle", (z,): "marginal"}


def test_invariants_of_a_spinning_body_leave_out_their_products():
    body = known_system(y * z, -2 * x * z, x * y)
    assert body.invariants(4) == [x**2 + y**2 / 2, x**2 - z**2]
    with pytest.raises(symeq.InputError, match="Lower `degree`"):
        body.invariants(40)


def test_invariants_allow_for_uncertainty(lorenz):
    rhs, times = [-3 * x * y, 3 * x * y - y, y], np.linspace(0, 8, 100)
    runs = [noisy(solve(rhs, [1 - ill, ill, 0], times), 0.01, seed) for seed, ill in enumerate([0.01, 0.1, 0.3])]
    epidemic = symeq.fit_ode([times] * 3, runs, names=NAMES)
    assert_recovers(epidemic, rhs)
    assert epidemic.invariants() == [x + y + z]
    (energy,) = symeq.fit_ode(TIMES, noisy(solve([y, -2.345 * x], [1, 0], TIMES), 0.01), names=NAMES[:2]).invariants()
    assert float(energy.coeff(x**2) / energy.coeff(y**2)) == pytest.approx(2.345, rel=0.01)
    assert lorenz[2].invariants(3) == []


def test_solve_gives_a_closed_form_or_says_that_there_is_none(lorenz):
    damped = known_system(1.0 * y, 1 - 4.0 * x - 0.5 * y)
    paths = [float(path.rhs.subs(t, 2)) for path in damped.solve([1, 0])]
    assert paths == pytest.approx(damped.simulate([1, 0], [0, 2])[1], abs=1e-6)
    with pytest.raises(symeq.SymeqError, match="no closed form"):
        lorenz[2].solve(time_limit=0.3)


@pytest.mark.filterwarnings("ignore:No system in the basis follows")
def test_real_data(data):
    lynx, hare, theta, rate = sympy.symbols("lynx hare theta theta_t")
    counts = symeq.fit_ode("year", pd.read_csv(data / "real" / "lynx_hare.csv"))
    assert_recovers(counts, [0.024 * hare * lynx - 0.8 * lynx, 0.55 * hare - 0.028 * hare * lynx], rel=0.25)
    basis = symeq.monomials([theta, rate], 3) + symeq.Basis([sympy.sin(theta), sympy.cos(theta)])
    swing = symeq.fit_ode("t", pd.read_csv(data / "real" / "pendulum.csv"), order=2, basis=basis)
    assert swing.terms[1] == (rate, sympy.sin(theta))
    assert swing.coefficients[1][1] == pytest.approx(64.2, rel=0.01)
    lag = pd.read_csv(data / "as_saved" / "modelica_first_order.csv")
    system = symeq.fit_ode(
        "time", lag, inputs=["firstOrder.u", "step.y"], derivatives={"firstOrder.y": "der(firstOrder.y)"}
    )
    assert_recovers(system, [(sympy.Symbol("firstOrder.u") - sympy.Symbol("firstOrder.y")) / 0.3], rel=1e-3)


@settings(max_examples=40)
@given(
    shapes=st.lists(st.sampled_from([np.zeros_like, np.ones_like, np.exp, np.sin, np.sign]), min_size=1, max_size=2),
    count=st.sampled_from([2, 5, 12]),
    unit=st.sampled_from([1e-30, 1.0, 1e40]),
    order=st.integers(1, 2),
    blanks=st.sampled_from([0, 0.4]),
)
@pytest.mark.filterwarnings("ignore::symeq.SymeqWarning")
def test_any_small_record_gives_a_sound_result_or_an_error(shapes, count, unit, order, blanks):
    times = np.linspace(-1, 2, count)
    values = unit * np.column_stack([shape(times) for shape in shapes])
    values[np.random.default_rng(count).random(values.shape) < blanks] = np.nan
    with contextlib.suppress(symeq.SymeqError):
        system = symeq.fit_ode(times, values, order=order, max_terms=3)
        assert np.isfinite(np.concatenate(system.coefficients)).all()
        assert 0 <= system.probability <= 1


@pytest.mark.parametrize(
    ("times", "values", "options", "message"),
    [
        ([TIMES, np.append(TIMES[:-1], 0)], [PATH, PATH], {}, "Run 1: The time 0 is repeated"),
        (np.append(TIMES[:-1], np.nan), PATH, {}, "Run 0: 't' is missing in row 299"),
        ([TIMES, TIMES], [PATH, PATH[:, :1]], {}, "Run 1: .*same ones"),
        (TIMES, PATH, {"inputs": {"u": TIMES[1:]}}, "Run 0: 'u' has 299 rows"),
        (TIMES, PATH * [1, np.nan], {}, "'x1' has no measurements"),
        (TIMES[:3], PATH[:3], {}, "Run 0 has too few points"),
        (TIMES[1:], PATH, {}, "Run 0: 't' has 299 rows"),
        (TIMES, PATH, {"basis": [x]}, "'x' is not a state"),
        (TIMES, PATH, {"sigma": [1, 2, 3]}, "one for each of the states"),
        (TIMES, PATH[:, [0, 1, 0]], {}, "'x0' and 'x2' are identical"),
        (TIMES, PATH, {"order": 0}, "order"),
        (TIMES, np.zeros((300, 80)), {}, "limit is 50"),
    ],
)
def test_bad_input_names_the_run_and_the_cause(times, values, options, message):
    with pytest.raises(symeq.SymeqError, match=message):
        symeq.fit_ode(times, values, **options)
