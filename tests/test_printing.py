import re

import numpy as np
import pytest
import sympy
from hypothesis import given, strategies

import symeq
from symeq.results.forms import Parametrised
from symeq.results.latex import equations_latex, expression_latex, number_latex
from symeq.results.names import name_latex
from symeq.results.rounding import rounded
from symeq.results.text import expression_text

a, t, x, y, z, theta = sympy.symbols("a t x y z theta")


@pytest.mark.parametrize(
    ("value", "error", "plain", "with_error"),
    [
        (9.8123, 0.04, "9.81", r"(9.81 \pm 0.04)"),
        (9.8123, 0.012, "9.812", r"(9.812 \pm 0.012)"),
        (9.9996, 0.005, "10.000", r"(10.000 \pm 0.005)"),
        (5.123, 0.096, "5.12", r"(5.12 \pm 0.10)"),
        (1.2345e-5, 6e-7, r"1.23 \times 10^{-5}", r"(1.23 \pm 0.06) \times 10^{-5}"),
        (6.02214e23, 4e19, r"6.0221 \times 10^{23}", r"(6.0221 \pm 0.0004) \times 10^{23}"),
        (0.00123, 5.0, "0.0012", r"(0.0012 \pm 5.0)"),
        (2.5000000000000004, 1e-16, "2.5", "2.5"),
        (1e-7, np.nan, "10^{-7}", "10^{-7}"),
    ],
)
def test_digits_follow_the_standard_error(value, error, plain, with_error):
    assert number_latex(rounded(value, error)) == plain
    assert number_latex(rounded(value, error, show_error=True)) == with_error


@given(
    strategies.floats(1e-300, 1e300),
    strategies.floats(0, 1e300),
    strategies.none() | strategies.integers(1, 17),
    strategies.booleans(),
)
def test_no_number_rounds_to_nothing(value, error, digits, show_error):
    number = rounded(value, error, digits=digits, show_error=show_error)
    assert float(f"{number.mantissa}e{number.exponent}") == pytest.approx(value, rel=0.5, abs=0)


@pytest.mark.parametrize(
    ("expr", "latex"),
    [
        (x**2 + x * y + y + x + 3, "3 + x + y + x^{2} + x y"),
        (y - x, "y - x"),
        (x * y - 8 * z / 3, r"x y - \frac{8}{3} z"),
        (sympy.pi * x / 2, r"\frac{\pi}{2} x"),
        (1.5e-5 * x / y**2, r"1.5 \times 10^{-5} \, \frac{x}{y^{2}}"),
        (sympy.sin(theta) ** 2 * sympy.exp(-x / 2), r"e^{-x/2} \sin^{2}(\theta)"),
        (x**1.5 + sympy.log(x / y), r"x^{1.5} + \ln\left(\frac{x}{y}\right)"),
        (17 * x / 10, "1.7 x"),
        (2 * x / (x + 3), r"\frac{2 x}{3 + x}"),
        (1 / sympy.sqrt(x), r"\frac{1}{\sqrt{x}}"),
        (3 * 2**x, r"3 \cdot 2^{x}"),
        (sympy.Symbol("e") * sympy.exp(x), r"e \exp(x)"),
        (sympy.pi * sympy.Symbol("pi"), r"\pi \, \text{pi}"),
        (sympy.Symbol("x1") + sympy.Symbol("x_1"), r"\text{x1} + \text{x\_1}"),
        (sum(sympy.symbols("s[t-24] s[t-3]")), "s_{t-3} + s_{t-24}"),
        (sympy.Derivative(theta, t, 2), r"\ddot{\theta}"),
    ],
)
def test_expressions_print_as_an_author_would(expr, latex):
    assert expression_latex(expr) == latex


@pytest.mark.parametrize(
    ("name", "latex"),
    [
        ("θ", r"\theta"),
        ("omega_0", r"\omega_{0}"),
        ("T_max", r"T_{\mathrm{max}}"),
        ("Сила", r"\text{Sila}"),
        ("Tavg", r"\text{Tavg}"),
        ("yield_%", r"\text{yield\_\%}"),
        ("débit (°C)", r"{\text{d\'{e}bit (}{}^{\circ}\text{C)}}"),
        (r"}\input{x}", r"\text{\}\textbackslash{}input\{x\}}"),
    ],
)
def test_names_are_symbols_or_text(name, latex):
    assert name_latex(name) == latex


def test_naming_a_series_names_its_lags():
    assert expression_latex(sympy.Symbol("load[t-24]"), symbol_names={"load": "L"}) == "{L}_{t-24}"


def test_options_change_digits_and_names_but_not_typed_numbers():
    form = Parametrised(a * x**1.25, {a: -1234.5}, {a: 0.4})
    assert expression_latex(form, digits=2, symbol_names={x: r"\xi"}) == r"-1200 \xi^{1.25}"
    assert expression_latex(form, errors=True) == r"-(1234.5 \pm 0.4) \, x^{1.25}"


@pytest.mark.parametrize("options", [{"digits": 0}, {"digits": 99}, {"width": 0}, {"symbol_names": ["x"]}])
def test_bad_options_are_refused(options):
    with pytest.raises(symeq.InputError, match=next(iter(options))):
        equations_latex([(y, x)], **options)


def test_long_equations_break_between_terms_and_lose_none():
    lines = [(y, sum((power + 0.5) * x**power for power in range(15)))]
    broken, whole = equations_latex(lines), equations_latex(lines, width=None)
    assert broken.count(r"\\") >= 1
    assert re.sub(r"\\\\\n|&|\\quad \{\}|\n?\\(begin|end)\{aligned\}\n?", "", broken) == whole


def test_the_printed_equation_still_fits_when_its_terms_nearly_cancel():
    year = np.arange(1950.0, 2021.0)
    measured = 0.01 * (year - 1980) ** 2 + np.random.default_rng(0).normal(size=len(year))
    equation = symeq.fit({"x": year}, measured, basis=[1, x, x**2], require=[1, x, x**2], noise="constant")
    constant, linear, square = map(float, re.findall(r"\d+\.?\d+", equation.latex()))
    assert np.abs(constant - linear * year + square * year**2 - equation.predict({"x": year})).max() < 0.5


def test_names_stay_text_in_a_terminal_and_a_notebook():
    name, values = "<script>$\x1b[2J", np.linspace(1, 2, 20)
    equation = symeq.fit({name: values}, 2 * values)
    assert repr(equation) == r"y = 2*`<script>$\x1b[2J`"
    assert repr(equation.summary()) == equation.summary()
    assert "&lt;script&gt;" in equation.summary()._repr_html_()
    assert equation._repr_latex_() == r"$\displaystyle y = 2 \, {{\lt}\text{script}{\gt}\$\text{ [2J}}$"


@pytest.mark.parametrize("expr", [-(x + 1) / (2 * y), 2 - 1 / x**2 + x**-0.5, -(x**2) * (1 - y) ** 3, (x / y) ** -z])
def test_text_reads_back_as_the_same_expression(expr):
    assert sympy.simplify(sympy.sympify(expression_text(expr)) - expr) == 0


def test_tables_list_the_coefficients_and_the_rivals():
    values = np.linspace(1, 2, 20)
    equation = symeq.fit({"x": values}, 2 * values + 0.01 * np.cos(99 * values), basis=[1, x], noise="constant")
    assert r"$x$ & $1.9996$ & $0.0011$ & ${>}0.999$ \\" in equation.latex_table()
    assert r"$x$ & $2$ & $\text{exact}$" in equation.snap().latex_table()
    assert equation.latex_table("rivals").count(r"\\") == 1 + len(equation.ranking)
