"""What `fit` warns of, and what it does not."""

import numpy as np
import pytest

import symeq

NOISE = np.random.default_rng(0).normal(size=200)


def test_a_series_for_a_saturating_curve_is_called_an_approximation():
    p = np.geomspace(2, 120, 10)
    with pytest.warns(symeq.SymeqWarning, match=r"No model in the basis fits as well as .* p/\(k \+ p\)"):
        symeq.fit({"p": p}, 110 * p / (8 + p) + NOISE[:10])


def test_langmuirs_table_warns(data):
    p, q = np.loadtxt(data / "as_saved" / "langmuir_table_IX.dat", skiprows=1, encoding="utf-8").T
    with pytest.warns(symeq.SymeqWarning, match="No model in the basis fits"):
        symeq.fit({"p": p}, q)


def test_a_true_polynomial_on_few_rows_does_not_warn():
    x = np.linspace(0, 3, 12)
    assert len(symeq.fit(x, 1 + 4 * x - 3 * x**2 + x**3 + 0.02 * NOISE[:12]).terms) == 4


def test_a_misfit_in_a_late_column_of_many_is_seen():
    X = np.random.default_rng(1).uniform(0, 3, (200, 60))
    with pytest.warns(symeq.SymeqWarning, match="follow a pattern"):
        symeq.fit(X, np.exp(X[:, 55]) + 0.1 * NOISE)


@pytest.mark.parametrize("levels", [(0, 1), (1, 2), (-1, 1), (10, 20, 30)])
def test_columns_of_few_values_are_no_news(levels):
    generator = np.random.default_rng(1)
    table = {"held": np.full(200, 7.0), "x": generator.uniform(0, 2, 200), "on": generator.choice(levels, 200)}
    equation = symeq.fit(table, table["x"] ** 2 + 3 * table["on"] * table["x"] + 0.01 * NOISE)
    assert set(map(str, equation.terms)) == {"x**2", "on*x"}


def test_a_copied_dummy_is_still_named():
    on = np.arange(200) % 2
    with pytest.warns(symeq.SymeqWarning, match="dependent on these data: off = 1 - on"):
        symeq.fit({"on": on, "off": 1 - on}, 3 * on + 0.1 * NOISE)
