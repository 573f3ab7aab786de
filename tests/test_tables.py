import contextlib
import decimal
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import symeq

GENERATOR = np.random.default_rng(0)
A, B = GENERATOR.integers(-9, 9, (2, 40))
Y = 3 * A - A * B + GENERATOR.integers(-1, 2, 40)
X = np.column_stack([A, B])


@pytest.fixture(scope="module")
def clean():
    return symeq.fit(X.astype(float), Y.astype(float), names=["a", "b"])


FORMS = {
    "integers": (X, Y),
    "float32": (X.astype(np.float32), Y.astype(np.float32)),
    "lists": (X.tolist(), Y.tolist()),
    "column y": (X, Y[:, None]),
    "not contiguous": (np.repeat(X, 2, axis=0)[::2], np.repeat(Y, 2)[::2]),
    "objects": (X.astype(object), [decimal.Decimal(int(value)) for value in Y]),
    "dict": ({"a": A, sympy.Symbol("b"): B.tolist(), "y": Y}, "y"),
    "records": (np.rec.fromarrays([A, B, Y], names="a,b,y"), "y"),
    "pandas with labels": (
        pd.DataFrame({"id": "s", "a": A, "b": B, "y": Y, "day": pd.date_range("2020", periods=40)}),
        "y",
    ),
    "pandas with y in it": (frame := pd.DataFrame({"a": A, "b": B, "y": Y}), frame["y"]),
    "nullable": (frame.convert_dtypes(), "y"),
    "categories": (frame.assign(group=pd.Categorical(A)), "y"),
    "polars": (pl.DataFrame({"a": A, "b": B, "note": ["x"] * 40}), pl.Series(Y)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same(form, clean):
    data, y = FORMS[form]
    unnamed = isinstance(data, list) or (isinstance(data, np.ndarray) and data.ndim == 2)
    equation = symeq.fit(data, y, names=["a", "b"] if unnamed else None)
    assert equation.expr == clean.expr
    assert np.array_equal(equation.predict(data), clean.predict(X))


@pytest.mark.parametrize(
    "column",
    [
        np.where(np.arange(40) < 3, np.nan, A),
        np.ma.masked_array(A, np.arange(40) < 3),
        [None] * 3 + A[3:].tolist(),
        pd.array([pd.NA] * 3 + A[3:].tolist(), "Int64"),
        pl.Series([None] * 3 + A[3:].tolist()),
    ],
)
def test_rows_with_a_blank_in_a_used_column_are_left_out_and_counted(column):
    basis = symeq.monomials(["a", "b"], 2)
    equation = symeq.fit({"a": column, "b": B, "unused": np.full(40, np.nan)}, Y, basis=basis)
    assert (equation.rows, equation.rows_left_out) == (37, 3)
    assert equation.expr == symeq.fit(X[3:], Y[3:], names=["a", "b"], basis=basis).expr


def test_the_callers_arrays_are_not_changed_and_may_be_read_only():
    data, y = np.asfortranarray(X, float), Y.astype(float)
    data.flags.writeable = y.flags.writeable = False
    assert symeq.fit(data, y, weights=np.broadcast_to(1.0, 40)).rows == 40
    assert len(symeq.best_subsets(data, y)) == 2


def test_the_basis_brings_its_own_symbols():
    a, b = sympy.symbols("a b", real=True)
    assert symeq.fit({"b": B, "a": A}, Y, basis=[a, b, a * b]).symbols == (b, a)


@pytest.mark.parametrize(
    ("data", "y", "options", "message"),
    [
        (X, Y[:-1], {}, "39 rows but 'x0' has 40"),
        ({"a": A, "b": B[:5]}, Y, {}, "'b' has 5 rows"),
        (X[:0], Y[:0], {}, "no rows"),
        (X, np.where(Y > 0, np.inf, Y), {}, "infinity"),
        (X + 1j, Y, {}, "complex"),
        ({"a": A}, "y", {}, "no column 'y'"),
        (X, Y, {"basis": ["a"]}, "names="),
        (X, Y, {"names": ["a", "a"]}, "more than once"),
        (pd.DataFrame(X, columns=["a", "a"]), Y, {}, "more than once"),
        (X, Y, {"weights": -np.ones(40)}, "negative"),
        (X, Y, {"sigma": 0}, "above zero"),
        ({"a": A, "b": [f"{value},5" for value in B]}, Y, {}, "'b' holds numbers as text"),
        ({"a": A, "b": np.array(["n/a", *B[1:].tolist()], object)}, Y, {}, "'b' holds numbers as text, such as 'n/a'"),
        ({"a": A, "y": Y}, "y", {"basis": ["a", "y"]}, "explain itself"),
        (frame[["a", "b"]], frame["y"][::-1], {}, "another order"),
        ({"a": np.where(A > 0, np.nan, A), "b": np.where(A > 0, B, np.nan)}, Y, {}, "blanks"),
        (X, Y, {"basis": [sympy.Function("f")(sympy.Symbol("x0"))]}, "no numerical value"),
        (X, Y, {"criterion": "best"}, "must be one of"),
        (X, Y, {"signs": {"x7": 1}}, "not a term of the basis"),
        (np.zeros((2, 2, 2)), [1, 2], {}, "shape"),
        (None, Y, {}, "must be an array"),
    ],
)
def test_bad_input_names_its_cause(data, y, options, message):
    with pytest.raises(symeq.SymeqError, match=message) as caught:
        symeq.fit(data, y, **options)
    assert isinstance(caught.value, ValueError)


@pytest.mark.filterwarnings("ignore:The terms are linearly dependent")
def test_degenerate_tables():
    assert symeq.fit(X, np.full(40, 2.5)).expr == 2.5
    assert symeq.fit(X, np.zeros(40)).expr == 0
    assert symeq.fit([1, 2], [3, 6]).terms == (sympy.Symbol("x0"),)
    assert str(symeq.fit({"a": A, "flag": B > 0}, A * (B > 0)).terms) == "(a*flag,)"
    assert str(symeq.fit({"a": A, "b": B, "copy": A, "same": np.full(40, 3)}, Y).terms) == "(a, a*b)"


@settings(max_examples=120)
@given(st.data())
def test_any_small_table_gives_a_sound_result_or_an_error(data):
    rows = data.draw(st.integers(1, 9))
    kinds = st.sampled_from([np.float64, np.float32, np.int8, np.uint64, np.bool_])
    table = data.draw(arrays.arrays(kinds, (rows, data.draw(st.integers(1, 2)))))
    y = data.draw(arrays.arrays(kinds, rows))
    with warnings.catch_warnings(action="ignore", category=symeq.SymeqWarning), contextlib.suppress(symeq.SymeqError):
        equation = symeq.fit(table, y)
        assert np.isfinite(equation.coefficients).all()
        assert 0 <= equation.probability <= 1
        assert equation.latex()
        assert equation.summary()


@pytest.mark.filterwarnings("ignore::symeq.SymeqWarning")
def test_tables_as_people_saved_them(data):
    folder = data / "as_saved"
    with pytest.raises(symeq.SymeqError, match=r"numbers as text.*decimal"):
        excel = pd.read_csv(folder / "excel_semicolon.csv", sep=";")
        symeq.fit(excel, excel.columns[-1])
    methane = symeq.fit(pd.read_csv(folder / "rice_methane.csv"), "F_CH4_F", max_terms=4)
    assert methane.rows_left_out > 0
    assert len(methane.terms) == 4
    cycles = pd.read_csv(folder / "fhe_cycles.csv")
    assert symeq.fit(cycles, cycles.select_dtypes("number").columns[-1], max_terms=3).terms
