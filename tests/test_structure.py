from pathlib import Path

import numpy as np
import pytest
import sympy

from symeq import InputError
from symeq.bayes.smoother import fit_smoother, similarities
from symeq.learn.discover import discover
from symeq.learn.structure import learn_structure, link_matrix, superpositions
from symeq.results.storage import load
from symeq.terms.primitives import Primitive

x, z, a, b, c = sympy.symbols("x z a b c")
FAMILY = [sympy.cos(3 * a * x + b) + c * sympy.log(x), sympy.exp(-a * x) + b * sympy.tanh(c * x - 4), a * x**b]


def problem(seed):
    random = np.random.default_rng(seed)
    form, values = FAMILY[seed % 3], random.uniform(0.2, 8, 100)
    return {"x": values}, sympy.lambdify([x, a, b, c], form)(values, *random.uniform(1.1, 1.8, 3)), form


@pytest.fixture(scope="module")
def prior():
    return learn_structure(map(problem, range(45)))


def test_the_link_matrix_of_the_slides():
    matrix = link_matrix(sympy.log(x) + x * sympy.sin(x), [x])
    ones = {(parent, child) for parent in matrix.parents for child in matrix.children if matrix[parent, child]}
    assert ones == {("*", "sum"), ("sum", "times"), ("sum", "log"), ("times", "sin")} | {
        (parent, "x") for parent in ("times", "log", "sin")
    }
    assert repr(link_matrix(a * sympy.log(b * x + 2) + 3 * x * sympy.sin(x + c) + 1, ["x"])) == repr(matrix)
    assert r"\text{sum} \to \text{log}" in matrix.latex()


def test_superpositions_are_admissible_and_distinct():
    found = list(superpositions({x: (-2, 2), z: (1, 3)}, 4, [sympy.log, sympy.sin, sympy.asin]))
    assert len(set(found)) == len(found)
    assert {sympy.log(z), sympy.asin(sympy.sin(x)), sympy.sin(x * z), x + sympy.log(z)} <= set(found)
    assert not {sympy.log(x), sympy.asin(x), sympy.log(x + z), sympy.log(sympy.sin(z))} & set(found)
    grid = np.meshgrid(np.linspace(-2, 2, 10), np.linspace(1.1, 3, 10))
    for expr in found[::5]:
        whole_powers = expr.subs(dict.fromkeys(expr.free_symbols - {x, z}, 2))
        assert np.isfinite(sympy.lambdify([x, z], whole_powers)(*grid)).all()


def test_superpositions_honour_arity_and_parameters():
    own = Primitive("own", lambda p, q, k: sympy.atan2(p, k * q), arity=2, parameters=(1,))
    assert sympy.atan2(z, sympy.Symbol("c1") * x) in set(superpositions([x, z], 3, [own]))


def test_the_smoother_learns_a_smooth_function():
    random = np.random.default_rng(0)
    features = random.standard_normal((40, 2))
    targets = np.sin(2 * features[:, :1])
    width, weights = fit_smoother(features, targets)
    new = random.uniform(-1, 1, (20, 2))
    np.testing.assert_allclose(similarities(new, features, width) @ weights, np.sin(2 * new[:, :1]), atol=0.1)


@pytest.mark.parametrize("seed", [100, 101, 102])
def test_the_most_probable_tree_of_a_held_out_problem(prior, seed):
    X, y, form = problem(seed)
    assert repr(link_matrix(prior.most_probable(X, y), [x])) == repr(link_matrix(form, [x]))
    assert (prior.links(X, y)["sum", "cos"] > 0.5) == form.has(sympy.cos)


def test_the_prior_shortens_the_search(prior):
    X, y, _ = problem(102)
    guided, plain = (discover(X, y, prior=option, budget=3000) for option in (prior, None))
    assert guided.search.stopped_by == "exact fit" and guided.search.work < plain.search.work


def test_a_constant_column_may_be_in_the_solved_problems_or_not(prior):
    def padded(X, y, form):
        return {"g": np.full(len(y), 9.81)} | X, y, form

    X, y, _ = padded(*problem(102))
    for option in (prior, learn_structure(padded(*problem(seed)) for seed in range(45))):
        assert discover(X, y, prior=option, budget=300).search.stopped_by == "exact fit"


def test_a_prior_saves(prior, tmp_path):
    prior.save(tmp_path / "prior.json")
    X, y, _ = problem(7)
    np.testing.assert_array_equal(load(tmp_path / "prior.json").links(X, y).values, prior.links(X, y).values)
    assert r"\text{cos}" in prior.latex()


def test_bad_input(prior):
    X, y, _ = problem(0)
    with pytest.raises(InputError, match="at least one"):
        learn_structure([])
    with pytest.raises(InputError, match="in the variables 'x'"):
        learn_structure([(X, y, a * z)])
    with pytest.raises(InputError, match="1 variables, but the data has 2"):
        discover(X | {"z": y[::-1]}, y, prior=prior)


def test_the_stored_results_still_load():
    stored, grid = Path(__file__).parent / "stored", np.linspace(0, 5, 30)
    assert load(stored / "link_matrix.json")["times", "sin"] == 1
    chances = load(stored / "structure_prior.json").links({"x": grid}, np.sin(2 * grid))
    assert chances["*", "sin"] == pytest.approx(0.8059231172251449, rel=1e-9)
