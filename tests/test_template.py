import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy
import sympy

import symeq
from symeq import InputError, SymeqWarning
from symeq.bayes.surgeon import pin, saliencies
from symeq.learn.template import fit_template
from symeq.results.storage import load

x, a, b, c, d = sympy.symbols("x a b c d")
SATURATION = a * x / (b + x)


def sample(function, low=0.1, high=5.0, noise=0.02, rows=80):
    random = np.random.default_rng(1)
    values = random.uniform(low, high, rows)
    return {"x": values}, function(values) + noise * random.standard_normal(rows)


@pytest.fixture(scope="module")
def saturating():
    return sample(lambda x: 3 * x / (0.5 + x))


def test_values_and_covariance_match_curve_fit(saturating):
    X, y = saturating
    law = fit_template(SATURATION, X, y)
    values, covariance = scipy.optimize.curve_fit(lambda x, a, b: a * x / (b + x), X["x"], y, [3, 0.5], xtol=1e-13)
    assert isinstance(law, symeq.Equation) and list(law.parameters) == [a, b] and law.noise.kind == "constant"
    np.testing.assert_allclose(law.coefficients, values, rtol=1e-6)
    np.testing.assert_allclose(law.covariance, covariance, rtol=1e-4)
    np.testing.assert_allclose(law.predict(X), law.lambdify()(X["x"]))


def test_known_error_bars_set_the_covariance(saturating):
    X, y = saturating
    law = fit_template(SATURATION, X, y, sigma=0.02)
    twin = scipy.optimize.curve_fit(lambda x, a, b: a * x / (b + x), X["x"], y, None, np.full(80, 0.02), True)
    np.testing.assert_allclose(law.covariance, twin[1], rtol=1e-4)
    assert law.chi_squared == pytest.approx(np.sum((law.predict(X) - y) ** 2) / 0.02**2)


@pytest.mark.parametrize(
    ("template", "truth", "span"),
    [
        (a * sympy.exp(-b / x), {a: 2e9, b: 7000}, (280, 400)),
        (a * sympy.exp(-(((x - b) / c) ** 2)), {a: 1e-12, b: 656e-9, c: 2e-9}, (600e-9, 700e-9)),
        (a * sympy.exp(-b * x) * sympy.cos(c * x + d), {a: 2, b: 0.3, c: 11, d: 1}, (0, 8)),
        (a / (1 + sympy.exp(-b * (x - c))), {a: 300, b: 0.03, c: 1950}, (1800, 2020)),
        (a * abs(x - b) ** c, {a: 2, b: 1, c: 1.7}, (-2, 3)),
    ],
)
def test_starts_are_found_without_help(template, truth, span):
    X, y = sample(sympy.lambdify(x, template.subs(truth)), *span, noise=0, rows=150)
    np.testing.assert_allclose(fit_template(template, X, y).predict(X), y, atol=1e-8 * np.abs(y).max())


def test_a_linear_template_has_the_evidence_of_fit():
    X, y = sample(lambda x: 5 + 2 * x**2)
    equation = symeq.fit(X, y, basis=[1, x**2], require=[1, x**2], noise="constant")
    law = fit_template(a + b * x**2, X, y, noise="constant")
    assert law.ranking[0].log_evidence == pytest.approx(equation.ranking[0].log_evidence, abs=1e-6)


def test_templates_are_ranked_by_posterior_probability(saturating):
    law = fit_template([a * x**b, SATURATION + c * x, SATURATION], *saturating)
    assert [rival.template for rival in law.ranking] == [SATURATION, SATURATION + c * x, a * x**b]
    assert law.probability > 0.9 and sum(rival.probability for rival in law.ranking) == pytest.approx(1)


def test_proportional_noise_is_noticed():
    X, y = sample(lambda x: np.exp(-2 * x), noise=0)
    law = fit_template(a * sympy.exp(b * x), X, y * (1 + 0.02 * np.random.default_rng(0).standard_normal(80)))
    assert law.noise.kind == "proportional" and law.noise.scale == pytest.approx(0.02, rel=0.25)
    assert law.parameters[b] == pytest.approx(-2, abs=0.005)


def test_pruning_removes_only_idle_parameters(saturating):
    template = SATURATION + c * x**2 + d
    assert len(fit_template(template, *saturating).parameters) == 4
    law = fit_template(template, *saturating, prune=True)
    assert law.template == SATURATION
    assert {removal.parameter for removal in law.pruning if removal.accepted} == {c, d}


def test_saliency_is_the_loss_of_a_linear_refit():
    random = np.random.default_rng(0)
    K, y = random.standard_normal((30, 4)), random.standard_normal(30)
    (point, rss), (smaller, larger_rss) = np.linalg.lstsq(K, y)[:2], np.linalg.lstsq(K[:, 1:], y)[:2]
    root = np.linalg.pinv(K)
    assert saliencies(point, root)[0] == pytest.approx((larger_rss - rss)[0] / 2)
    np.testing.assert_allclose(pin(point, root, 0, 0.0)[0], [0, *smaller])


def test_bounds_hold(saturating):
    with pytest.warns(SymeqWarning, match="At a bound.*b"):
        law = fit_template(SATURATION, *saturating, bounds={b: (0.54, None)})
    assert law.parameters[b] == pytest.approx(0.54)
    width = sympy.Symbol("w", negative=True)
    assert fit_template(a * x / (width**2 + x), *saturating).parameters[width] == pytest.approx(-0.707, abs=0.02)


def test_inseparable_parameters_are_named(saturating):
    with pytest.warns(SymeqWarning, match="parameters a, c:"):
        law = fit_template(c * SATURATION, *saturating)
    assert np.isinf(law.standard_errors).tolist() == [True, False, True]


def test_a_wrong_template_is_doubted(saturating):
    with pytest.warns(SymeqWarning, match="pattern"):
        fit_template(a * x + b, *saturating)


def test_a_long_table_has_the_values_and_covariance_of_all_its_rows():
    random = np.random.default_rng(0)
    dose = random.uniform(0.1, 10, 40_000)
    rate = 3 * dose / (0.8 + dose) + random.normal(0, 0.1, len(dose))
    values, covariance = scipy.optimize.curve_fit(lambda x, a, b: a * x / (b + x), dose, rate, [3, 1])
    law = fit_template(a * x / (b + x), {"x": dose}, rate)
    assert (np.abs(law.coefficients - values) < 0.05 * law.standard_errors).all()
    np.testing.assert_allclose(law.covariance, covariance, rtol=1e-3)


def test_a_peak_that_a_sample_would_miss_is_fitted():
    at = np.linspace(0, 100, 60_000)
    counts = 50 * np.exp(-(((at - 40) / 0.003) ** 2)) + np.random.default_rng(0).normal(0, 0.1, len(at))
    law = fit_template(a * sympy.exp(-(((x - b) / c) ** 2)), {"x": at}, counts, start={b: 40.001, c: 0.002})
    np.testing.assert_allclose(np.abs(law.coefficients), [50, 40, 0.003], rtol=0.01)


def test_a_start_found_on_some_rows_is_defined_on_all():
    random = np.random.default_rng(0)
    at = np.r_[1.0, random.uniform(1.5, 10, 5000)]
    law = fit_template(
        a * sympy.sqrt(x - b), {"x": at}, np.sqrt(np.maximum(at - 1.02, 0)) + random.normal(0, 0.1, 5001)
    )
    assert law.parameters[b] == pytest.approx(1, abs=0.01)


def test_time_limit_marks_the_result(saturating):
    assert not fit_template(SATURATION, *saturating, start={b: 1}, time_limit=1e-9).search.complete


@pytest.mark.parametrize(
    ("template", "options", "message"),
    [
        (2 * x, {}, "no parameters"),
        ("a*x", {}, "never parsed"),
        (sympy.log(-(a**2) - x), {}, "undefined"),
        (a * b * c, {}, "none of the columns"),
        (a * sympy.Function("f")(x), {}, "no numerical value"),
        (SATURATION, {"start": {c: 1}}, "parameters are a, b"),
        (SATURATION, {"start": {a: np.nan}}, "finite"),
        (SATURATION, {"bounds": {a: (2, 1)}}, "no room"),
        (SATURATION, {"bounds": {a: 2}}, "lowest, highest"),
    ],
)
def test_bad_input(saturating, template, options, message):
    with pytest.raises(InputError, match=message):
        fit_template(template, *saturating, **options)


def test_a_law_prints_saves_and_pickles(saturating, tmp_path):
    law = fit_template([SATURATION + c, a * x**b], *saturating, prune=True, bounds={b: (0, None)})
    law.save(tmp_path / "law.json")
    for copy in (load(tmp_path / "law.json"), pickle.loads(pickle.dumps(law))):
        assert (copy.expr, copy.latex(), copy.summary()) == (law.expr, law.latex(), law.summary())
    assert r"\frac" in law.latex() and "Pruned: c." in law.summary()


def test_the_stored_law_still_loads():
    predicted = load(Path(__file__).parent / "stored" / "law.json").predict({"x": [1, 2]})
    assert predicted == pytest.approx([2.004750822873326, 2.4062454418350177], rel=1e-13)


def test_a_kink_has_intervals():
    X, y = sample(lambda x: 2 * np.abs(x - 2))
    lower, upper = fit_template(a * abs(x - b), X, y).predict_interval({"x": [3.0]})
    assert 1.9 < lower[0] < 2 < upper[0] < 2.1


def test_a_power_law_has_an_interval_at_zero():
    law = fit_template(a * x**b, *sample(lambda x: 2 * x**1.5))
    lower, upper = law.predict_interval({"x": [0.0, 1.0]})
    assert lower[0] < 0 < upper[0] and lower[1] < 2 < upper[1]


def test_the_summary_marks_snapped_parameters(saturating):
    summary = fit_template(SATURATION, *saturating).snap().summary()
    assert "exact" in summary and repr(summary) == summary
