import itertools
import pickle

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

import symeq
from symeq.terms.design import Design
from symeq.terms.functions import Formula

x, y, z = sympy.symbols("x y z")


@given(degree=st.integers(0, 5), highest=st.integers(0, 4), lowest=st.integers(-2, 0), halves=st.booleans())
def test_monomials_are_all_the_allowed_products(degree, highest, lowest, halves):
    step = sympy.S.Half if halves else 1
    powers = [step * k for k in range(int(lowest / step), int(highest / step) + 1)]
    expected = {x**a * y**b for a, b in itertools.product(powers, repeat=2) if abs(a) + abs(b) <= degree}
    basis = symeq.monomials(["x", y], degree, highest, min_power=lowest, step=step)
    assert (set(basis), len(basis), basis[0]) == (expected, len(expected), 1)


def test_the_papers_dictionary_has_71_terms_and_the_constant():
    assert len(symeq.monomials("x", 2)) == 3
    assert len(symeq.monomials(["x", "y", "z"], degree=6, max_power=4)) == 72


def test_bases_add_multiply_and_subtract():
    basis = symeq.Basis([1, x])
    assert list(basis + [x, sympy.sin(y)]) == [1, x, sympy.sin(y)]  # noqa: RUF005
    assert list([y] + basis) == [y, 1, x]  # noqa: RUF005
    assert list(basis * basis) == [1, x, x**2]
    assert list(basis * y - y) == [x * y]


def test_the_design_matrix_equals_each_term_evaluated_alone():
    terms = [
        *symeq.monomials([x, y], 3, min_power=-2, step=0.5),
        2.5 * sympy.sin(x * z) ** 2,
        x**40,
        sympy.exp(-y),
        x + y,
    ]
    values = np.random.default_rng(0).uniform(0.5, 2, (3, 700))
    expected = [sympy.lambdify([x, y, z], term)(*values) * values[0] for term in terms]
    assert Design.of(terms, [x, y, z])(values, values[0]) == pytest.approx(np.array(expected), rel=1e-13)


@pytest.mark.parametrize("name", ["e", "pi", "lambda", "sin", "a b", "__import__('os')", "_v1"])
def test_a_name_neither_shadows_nor_runs(name):
    symbol = sympy.Symbol(name)
    formula = Formula(sympy.pi * sympy.sin(symbol) + sympy.E + sympy.Float(0.1234567890123456789) * x, (symbol, x))
    assert pickle.loads(pickle.dumps(formula))(2.0, 3.0) == pytest.approx(
        np.pi * np.sin(2) + np.e + 3 * 0.1234567890123456789, rel=1e-15
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: symeq.monomials([f"x{i}" for i in range(300)], 8), "limit is 20,000"),
        (lambda: symeq.monomials(["x", "x"]), "twice"),
        (lambda: symeq.monomials(["x"], step=0), "step"),
        (lambda: symeq.Basis([x > 0]), "not a term"),
    ],
)
def test_bad_bases(make, message):
    with pytest.raises(symeq.SymeqError, match=message):
        make()
