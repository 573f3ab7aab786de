import numpy as np
import pytest
import sympy
from hypothesis import given, strategies

import symeq
from symeq.learn.template import fit_template
from symeq.results.factoring import simplified
from symeq.results.forms import Parametrised
from symeq.results.snapping import snap

a, b, x, y, z = sympy.symbols("a b x y z")
DATA = dict(zip("xyz", np.random.default_rng(0).uniform(1, 4, (3, 200)), strict=True))


def fitted(expr, noise, **options):
    measured = sympy.lambdify([x, y, z], expr)(*DATA.values()) + noise * np.random.default_rng(1).normal(size=200)
    return symeq.fit(DATA, measured, basis=symeq.monomials([x, y, z], 2), noise="constant", **options), measured


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("expr", [10 * y - 10 * x, 28 * x - y - x * z, x * y - 8 * z / 3, sympy.pi * x**2 / 2])
def test_simple_constants_become_exact(expr, noise):
    assert fitted(expr, noise)[0].snap().expr == expr


def test_the_rest_is_refitted_by_least_squares():
    equation, measured = fitted(2 * x + 1.7093 * y, 0.01)
    snapped, rest = equation.snap(), symeq.fit(DATA, measured - 2 * DATA["x"], basis=[y], noise="constant")
    assert dict(snapped.exact) == {x: 2}
    assert snapped.coefficients == pytest.approx([2, *rest.coefficients], rel=1e-12)
    assert snapped.standard_errors == pytest.approx([0, *rest.standard_errors], rel=1e-9)
    assert snapped.noise.scale == pytest.approx(rest.noise.scale)
    assert 1 - snapped.r_squared == pytest.approx(np.mean((measured - snapped.predict(DATA)) ** 2) / measured.var())
    assert snapped.snap() is snapped
    assert not equation.exact


def test_known_error_bars_keep_their_chi_squared():
    equation, measured = fitted(2 * x + 1.7093 * y, 0.01, sigma=0.01)
    snapped = equation.snap()
    assert snapped.exact
    assert snapped.chi_squared == pytest.approx(np.sum(((measured - snapped.predict(DATA)) / 0.01) ** 2))


def test_a_snapped_exponent_carries_its_amplitude_along():
    far = {"x": DATA["x"] * 1e11}
    measured = 0.1992 * far["x"] ** 1.5 + 3e13 * np.random.default_rng(2).normal(size=200)
    snapped = fit_template(a * x**b, far, measured, noise="constant").snap()
    assert dict(snapped.exact) == {b: sympy.Rational(3, 2)}
    refitted = fit_template(a * x**1.5, far, measured, noise="constant")
    assert abs(snapped.parameters[a] - refitted.parameters[a]) < 0.1 * refitted.standard_errors[0]


def test_a_near_miss_is_not_snapped():
    assert not fitted(2.01 * x, 0.01)[0].snap().exact


@pytest.mark.parametrize("error", [1e-4, 3e-3, 3e-2])
def test_arbitrary_reals_are_rarely_snapped(error):
    draws = np.random.default_rng(0).uniform(0.5, 5, (300, 3))
    snapped = [snap(Parametrised.linear([x, y, z], values), error**2 * np.eye(3), 100).exact for values in draws]
    assert sum(map(len, snapped)) < 0.03 * draws.size


@pytest.mark.parametrize(
    ("expr", "text"),
    [
        (10 * y - 10 * x, "10*(y - x)"),
        (28 * x - y - x * z, "x*(28 - z) - y"),
        (1 + 2 * x + x**2, "(1 + x)**2"),
        (1.37 * x + 1.37 * y, "1.37*(x + y)"),
        (0.55 * x - 0.028 * x * y, "x*(0.55 - 0.028*y)"),
        (1.1 + 2.3 * x + 0.77 * x**2, "1.1 + 2.3*x + 0.77*x**2"),
        (-3 * x - 3 * y, "-3*(x + y)"),
    ],
)
def test_simplify_gives_the_shortest_form_and_the_same_predictions(expr, text):
    equation = fitted(expr, 0)[0]
    short = equation.simplify()
    assert repr(short) == f"f = {text}"
    assert short.predict(DATA).tobytes() == equation.predict(DATA).tobytes()
    assert short.lambdify()(*DATA.values()) == pytest.approx(equation.predict(DATA), abs=1e-11)


TERMS = [*symeq.monomials([x, y], 2, min_power=-1), x * sympy.sin(y), sympy.sqrt(x), y / (1 + x), x + y]
NUMBERS = [sympy.S(1), sympy.S(-2), sympy.Rational(2, 3), sympy.Rational(-2, 3), sympy.pi, 2.0, 0.731, -0.731]


@given(strategies.dictionaries(strategies.sampled_from(TERMS), strategies.sampled_from(NUMBERS), max_size=7))
def test_simplify_never_changes_the_value(coefficients):
    form, point = Parametrised.linear(list(coefficients), list(coefficients.values())), {x: 1.37, y: 0.59}
    assert float(simplified(form).substituted(True).subs(point)) == pytest.approx(float(form.substituted().subs(point)))


def test_the_parametrised_form_gives_back_the_equation_and_avoids_column_names():
    equation = symeq.fit({"c1": DATA["x"]}, 1.1 + 2.3 * DATA["x"])
    form = equation.parametrised()
    assert str(form.expr) == "c1*c3 + c2"
    assert form.expr.subs(form.values) == equation.expr
