import math
import warnings

import numpy as np
import pandas as pd
import pytest
import sympy

import symeq
from symeq import InputError, SymeqWarning
from symeq.learn.discover import discover
from symeq.learn.template import fit_template
from symeq.results.storage import load
from symeq.terms.primitives import PRIMITIVES, Primitive

x, u, v, c1, c2, c3 = sympy.symbols("x u v c1 c2 c3")


def sample(expr, low=0.5, high=4.0, noise=0.0, rows=200):
    random, symbols = np.random.default_rng(0), sorted(expr.free_symbols, key=str)
    X = {symbol.name: random.uniform(low, high, rows) for symbol in symbols}
    y = sympy.lambdify(symbols, expr, ["scipy", "numpy"])(*X.values())
    return X, y + noise * y.std() * random.standard_normal(rows)


@pytest.mark.parametrize(
    ("expr", "size"),
    [
        (2.5 * u ** sympy.Rational(3, 2) / v**2, 1),
        (1.7 * u * sympy.exp(-0.6 * v / x), 2),
        (u * v / (u + v), 0),
        (sympy.sqrt(u**2 + 3 * v**2), 1),
        (4 * x**2.3 / (5 + x**2.3), 3),
        (2 * sympy.exp(-0.4 * x) * sympy.cos(5 * x + 0.7), 4),
    ],
)
def test_exact_data_give_the_law_with_no_spare_number(expr, size):
    law = discover(*sample(expr), budget=3000)
    X, y = sample(expr, 0.1, 9.0)
    np.testing.assert_allclose(law.predict(X), y, rtol=1e-6)
    assert (len(law.parameters), law.search.stopped_by) == (size, "exact fit")


@pytest.fixture(scope="module")
def saturation():
    X, y = sample(3 * x / (0.7 + x), 0.05, 6, noise=0.02)
    return X, y, discover(X, y)


def test_noisy_data_stop_early_at_the_least_squares_law(saturation):
    X, y, law = saturation
    twin = fit_template(c1 * x / (c2 + x), X, y)
    assert isinstance(law, symeq.Equation) and law.search.stopped_by == "noise test" and law.search.complete
    np.testing.assert_allclose(law.predict({"x": [0.01, 100]}), twin.predict({"x": [0.01, 100]}), rtol=1e-6)
    np.testing.assert_allclose(law.predict_interval(X, average=False), twin.predict_interval(X), rtol=1e-6)
    assert law.ranking[0].log_evidence == pytest.approx(twin.ranking[0].log_evidence, abs=0.01)
    assert law.template == twin.template


def test_the_front_trades_complexity_for_accuracy(saturation):
    front = saturation[2].front
    assert len(front) >= 3 and saturation[2].ranking[0] in front
    assert (np.diff([each.complexity for each in front]) > 0).all() and (
        np.diff([each.rss for each in front]) < 0
    ).all()


def test_it_prints_and_saves(saturation, tmp_path):
    law = saturation[2]
    law.save(tmp_path / "law.json")
    copy = load(tmp_path / "law.json")
    assert (copy.expr, copy.latex(), copy.summary()) == (law.expr, law.latex(), law.summary())


def test_proportional_noise_is_noticed():
    X, y = sample(40 * sympy.exp(-6 / x))
    law = discover(X, y * (1 + 0.02 * np.random.default_rng(1).standard_normal(200)), budget=400)
    assert (law.template, law.noise.kind) == (c1 * sympy.exp(c2 / x), "proportional")


def test_pure_noise_gives_a_constant():
    random = np.random.default_rng(2)
    assert discover(random.uniform(1, 2, (100, 2)), 5 + random.standard_normal(100)).template == c1


def test_idle_and_constant_columns_stay_out():
    X, y = sample(2.5 * u**2, noise=0.01)
    law = discover(X | {"g": np.full(200, 9.81), "idle": np.random.default_rng(3).normal(size=200)}, y, budget=300)
    assert law.template == c1 * u**2


@pytest.mark.parametrize(
    ("expr", "template"),
    [
        (6 * sympy.exp(-0.7 * sympy.log(x) ** 2), c1 * sympy.exp(c2 * sympy.log(x) ** 2)),
        (2.3 * sympy.log(1 + 20 * x), c1 * sympy.log(1 + c2 * x)),
    ],
)
def test_a_simple_shape_is_among_the_leaders_under_noise(expr, template):
    law = discover(*sample(expr, 0.01, 4, noise=0.02), budget=1200)
    assert template in [rival.template for rival in law.ranking[:3]]


def test_a_form_that_the_data_cannot_single_out_is_not_sure():
    law = discover(*sample(x**2 * sympy.exp(-52 / x), 1.8, 2.8, noise=0.01))
    assert law.probability < 0.9 and c1 * x * sympy.exp(c2 / x) in [rival.template for rival in law.ranking]


def test_an_outlier_gets_no_spike():
    X, y = sample(2.5 * x**2, noise=0.002, rows=50)
    y[7] += 20
    with pytest.warns(SymeqWarning, match="outliers.*rows 7,"):
        law = discover(X, y)
    assert (law.template, law.rows_left_out) == (c1 * x**2, 1)


def test_a_true_pole_stays():
    X, y = sample(3 / (x - 2.2))
    law = discover(X, y * np.random.default_rng(4).normal(1, 0.01, 200))
    assert (law.template, law.rows_left_out) == (c1 / (x + c2), 0)


def test_a_seed_and_a_budget_repeat():
    X, y = sample(sympy.besselj(0, x**2) * u, noise=1e-6)
    with pytest.warns(SymeqWarning, match="pattern"):
        first, second = (discover(X, y, budget=200, seed=5) for _ in range(2))
    assert first.expr == second.expr and first.search.work == 200 and not first.search.complete


def test_a_search_that_the_default_budget_cuts_short_says_so(saturation, monkeypatch):
    monkeypatch.setattr("symeq.learn.discover._DEFAULT_BUDGET", 100)
    with pytest.warns(SymeqWarning, match="budget ran out"):
        discover(*saturation[:2])


def test_time_limit_returns_the_best_so_far():
    with pytest.warns(SymeqWarning, match="pattern"):
        law = discover(*sample(sympy.gamma(x)), time_limit=1e-6)
    assert law.search.stopped_by == "time limit" and not law.search.complete


def test_an_approximation_has_no_detail_below_its_own_misfit():
    X, y = sample(2 * sympy.exp(-x) * (1 + 1e-6 * sympy.gamma(x)))
    with pytest.warns(SymeqWarning, match="pattern"):
        law = discover(X, y * (1 + 1e-7 * np.abs(X["x"] % 1 - 0.5)), budget=500)
    assert law.template == c1 * sympy.exp(-x)
    assert law.front[-1].rss < 0.1 * law.ranking[0].rss


def test_a_long_table_is_fitted_on_all_its_rows():
    X, y = sample(3 * x / (0.7 + x), 0.05, 6, noise=0.02, rows=40_000)
    law, twin = discover(X, y, budget=400), fit_template(c1 * x / (c2 + x), X, y)
    assert (law.template, law.rows) == (twin.template, 40_000)
    assert (np.abs(law.coefficients - twin.coefficients) < 0.05 * twin.standard_errors).all()
    assert law.ranking[0].log_evidence == pytest.approx(twin.ranking[0].log_evidence, abs=0.01)


def test_however_short_the_time_a_power_product_is_tried():
    assert discover(*sample(2.5 * u**2 / v), time_limit=1e-9).template == c1 * u**2 / v


def test_overflow_is_silent(capfd):
    X, y = sample(1e150 / x**3, 1e30, 1e32, noise=0.01)
    assert discover(X, y, budget=300).template == c1 / x**3
    assert capfd.readouterr() == ("", "")


def test_users_can_add_primitives():
    assert discover(*sample(2.5 * sympy.erf(0.6 * x)), primitives=[*PRIMITIVES, sympy.erf]).expr.has(sympy.erf)
    angle = Primitive("angle", sympy.atan2, arity=2, codomain=(-math.pi, math.pi))
    assert discover(*sample(3 * sympy.atan2(u, v), -2, 2), primitives=[angle]).template == c1 * sympy.atan2(u, v)
    decay = Primitive("decay", lambda t, k: sympy.erfc(t) ** k, parameters=(2.0,), domain=(0, math.inf))
    law = discover(*sample(sympy.erfc(0.4 * x) ** 1.7), primitives=[decay], budget=1000)
    assert law.expr.has(sympy.erfc) and sorted(law.coefficients) == pytest.approx([0.4, 1.7])


def test_only_the_given_primitives_are_used():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SymeqWarning)
        law = discover(*sample(sympy.exp(x) + sympy.log(x)), primitives=[], budget=400)
    assert not any(rival.template.atoms(sympy.Function) for rival in law.ranking)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"primitives": ["exp"]}, "no Primitive"),
        ({"primitives": [Primitive("f", np.exp)]}, "sympy"),
        ({"primitives": [sympy.exp, Primitive("exp", sympy.erf)]}, "share a name"),
        ({"y": [1e200, 0, 1]}, "Change its unit"),
        ({"budget": 0}, "budget"),
        ({"prior": {}}, "learn_structure"),
        ({"X": {"x": [1, 1, 1]}}, "0 of the columns vary"),
        ({"X": np.arange(93).reshape(3, 31)}, "31 of the columns"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        discover(**{"X": {"x": [1, 2, 3]}, "y": [1, 4, 9]} | options)


def test_planets_give_keplers_law(data):
    law = discover(pd.read_csv(data / "real" / "planets.csv"), "period_days")
    assert law.template == c1 * sympy.Symbol("a_1e6km") ** sympy.Rational(3, 2)
    assert law.coefficients[0] == pytest.approx(0.1992, rel=3e-3)


def test_langmuirs_table_gives_his_isotherm_or_better(data):
    pressure, adsorbed = np.loadtxt(data / "as_saved" / "langmuir_table_IX.dat", encoding="utf-8-sig").T
    isotherm = fit_template(c1 * c2 * x / (1 + c1 * x), {"x": pressure}, adsorbed)
    law = discover({"x": pressure}, adsorbed, budget=1500)
    assert law.ranking[0].log_evidence >= isotherm.ranking[0].log_evidence - 1e-6
