import json
import os
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sympy
from hypothesis import given, strategies

import symeq
from symeq.results import codec, storage
from symeq.results.records import FrozenMap
from symeq.results.storage import load
from symeq.results.trees import from_tree, to_tree

x, y = sympy.Symbol("x", positive=True), sympy.Symbol("__import__('os')")
STORED = Path(__file__).parent / "stored"
DATA = {symbol.name: np.random.default_rng(seed).uniform(1, 3, 50) for seed, symbol in enumerate([x, y])}


@pytest.fixture(scope="module")
def equation():
    basis = [1, x, x**1.5, sympy.sin(sympy.pi * y / 3), sympy.exp(-x * y), x / y]
    u, v = DATA.values()
    return symeq.fit(DATA, 2 * u**1.5 + 0.7 * np.sin(np.pi * v / 3) + 1e-3 * np.cos(99 * u), basis=basis)


@pytest.fixture
def saved(equation, tmp_path):
    equation.save(tmp_path / "saved.json")
    return tmp_path / "saved.json"


def rewritten(path, change):
    """As if a faulty or later release had written it, so with a checksum that holds."""
    document = json.loads(path.read_text())
    change(document)
    document["sha256"] = storage._checksum({key: document[key] for key in ("kind", "fields")})
    path.write_text(json.dumps(document))
    return path


@pytest.mark.parametrize("step", [lambda each: each, lambda each: each.snap().simplify()])
def test_a_loaded_or_unpickled_result_is_the_same_to_the_bit(equation, tmp_path, step):
    original = step(equation)
    original.predict(DATA)
    original.save(tmp_path / "a.json")
    for copy in (load(tmp_path / "a.json"), pickle.loads(pickle.dumps(original))):
        assert (copy.expr, copy.symbols, copy.summary()) == (original.expr, original.symbols, original.summary())
        assert copy.predict(DATA).tobytes() == original.predict(DATA).tobytes()
        assert np.array_equal(copy.predict_interval(DATA), original.predict_interval(DATA))
        assert not copy.coefficients.flags.writeable


@pytest.mark.parametrize(
    "expr",
    [
        sympy.Piecewise((y, (y > 1) & (x < 2)), (0, True)),
        sympy.Max(y, 1.5) * sympy.Heaviside(y) + sympy.Mod(y, 2),
        sympy.Float("1.1", 30) * y - sympy.Float(1.1, 3) * x,
        sympy.besselj(0, y) * sympy.erf(x) / sympy.sqrt(2),
        sympy.E * sympy.log(y, 10) ** sympy.Rational(-3, 2),
        sympy.Float(5e-324) + sympy.Symbol("n", integer=True, odd=True) * 1e300,
    ],
)
def test_an_expression_comes_back_the_same(expr):
    assert from_tree(json.loads(json.dumps(to_tree(expr)))) == expr


@given(strategies.lists(strategies.floats()))
def test_floats_keep_every_bit(values):
    array = np.where(np.isnan(values), np.nan, values)
    assert codec.decode(json.loads(json.dumps(codec.encode(array), allow_nan=False))).tobytes() == array.tobytes()


@pytest.mark.parametrize(
    "array",
    [
        np.array(["a", "βγ"]),
        np.array(["2020-01-01", "NaT"], "M8[ns]"),
        np.eye(2, 3, dtype=bool).T,
        np.zeros((0, 2)),
        np.random.default_rng(0).random((30, 50)).T,
        np.r_[np.nan, np.inf, -0.0, np.ones(2000)],
    ],
)
def test_arrays_keep_their_type_and_layout(array):
    copy = codec.decode(json.loads(json.dumps(codec.encode(array))))
    assert (copy.dtype, copy.shape, copy.tobytes("A")) == (array.dtype, array.shape, array.tobytes("A"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-40], "not valid JSON"),
        (lambda text: "", "not valid JSON"),
        (lambda text: '{"name": "other"}', "not a saved result"),
        (lambda text: "[1, 2]", "not a saved result"),
        (lambda text: "[" * 500 + "]" * 500, "nested too deeply"),
        (lambda text: "[" * 100_000, "nested too deeply"),
        (lambda text: text.replace('"rows": 50', '"rows": 51'), "has changed"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "newer file format"),
    ],
)
def test_a_bad_file_gets_a_clear_error(saved, damage, message):
    saved.write_text(damage(saved.read_text()))
    with pytest.raises(symeq.InputError, match=message):
        load(saved)


def test_reformatting_a_file_does_no_harm(saved, equation):
    saved.write_text(json.dumps(json.loads(saved.read_text()), indent=2, sort_keys=True))
    assert load(saved).expr == equation.expr


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"novelty": 1}, "Upgrade"),
        ({"noise": {"kind": "novelty", "fields": {}}}, "Upgrade"),
        ({"rows": "many"}, "'rows'"),
        ({"terms": [1.5]}, "'terms'"),
        ({"terms": []}, "do not match"),
        ({"terms": [{"sympy": ["eval", ["Symbol", "x"]]}]}, "not an expression"),
        ({"terms": [{"sympy": ["sin", "1 + 1"]}]}, "not an expression"),
        ({"terms": [{"sympy": ["Pow", 9, ["Pow", 9, ["Pow", 9, 9]]]}]}, "too large"),
        ({"terms": [{"sympy": ["factorial", 10**9]}]}, "too large"),
        ({"coefficients": {"array": [], "dtype": "float64", "shape": [10**12], "order": "C"}}, "reshape"),
        ({"coefficients": {"base64": "A?", "dtype": "float64", "shape": [2], "order": "C"}}, "damaged"),
    ],
)
def test_the_contents_are_checked(saved, fields, message):
    with pytest.raises(symeq.InputError, match=message):
        load(rewritten(saved, lambda document: document["fields"].update(fields)))


def test_a_field_added_since_takes_its_default(saved):
    assert not load(rewritten(saved, lambda document: document["fields"].pop("exact"))).exact


@pytest.mark.parametrize("value", [print, sympy.Function("f")(x), np.array([None])])
def test_what_cannot_be_stored_is_refused_and_the_old_file_stays(equation, saved, value):
    before = saved.read_bytes()
    with pytest.raises(symeq.InputError, match="cannot be saved"):
        replace(equation, settings=FrozenMap({"value": value})).save(saved)
    assert saved.read_bytes() == before


def test_a_failed_write_leaves_the_old_file_and_nothing_else(equation, saved, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"saved\.json"):
        equation.snap().save(saved)
    assert (saved.read_bytes(), list(saved.parent.iterdir())) == (before, [saved])


def test_the_stored_equation_still_loads():
    predicted = load(STORED / "equation.json").predict({"x": [1.5, 2.5], "θ": [1, 2]})
    assert predicted == pytest.approx([3.0413220642502203, 7.272781600496401], rel=1e-14)


def test_the_stored_system_still_loads():
    path = load(STORED / "ode_system.json").simulate([1, 0], [0, 2])
    assert path[1] == pytest.approx([-0.5415190704838437, 1.1440136289629361], rel=1e-7)


def test_the_stored_system_with_arrays_as_bytes_still_loads():
    system = load(STORED / "ode_system_version_2.json")
    assert system.denoised[0][:, 0] == pytest.approx(3 * np.exp(-system.times[0] / 2), rel=1e-4)
    assert system.times[0].tolist() == np.linspace(0, 5, 1001).tolist()


def assert_holds(written, held):
    """Everything in the JSON that was `written` is in `held`, which may have further fields."""
    if isinstance(written, dict) and "array" in written:
        assert codec.decode(written).tobytes() == codec.decode(held).tobytes() and written["shape"] == held["shape"]
    elif isinstance(written, dict):
        for key, value in written.items():
            assert_holds(value, held[key])
    elif isinstance(written, list):
        for pair in zip(written, held, strict=True):
            assert_holds(*pair)
    else:
        assert written == held


@pytest.mark.parametrize("path", sorted(STORED.glob("*.json")), ids=lambda path: path.stem)
def test_a_stored_file_loads_whole(path):
    assert_holds(json.loads(path.read_text())["fields"], codec.encode(load(path))["fields"])


def test_a_fresh_interpreter_knows_every_stored_kind():
    code = "import sys, symeq; print(len([symeq.load(path) for path in sys.argv[1:]]))"
    paths = list(STORED.glob("*.json"))
    assert int(subprocess.check_output([sys.executable, "-c", code, *paths])) == len(paths)
