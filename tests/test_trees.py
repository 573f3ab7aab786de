"""The tree kernels and rewritings, against sympy."""

import numpy as np
import pytest
import sympy
from hypothesis import assume, given
from hypothesis import strategies as st

from symeq.bayes.damped import damped_step
from symeq.learn.discovery.atoms import Columns
from symeq.learn.discovery.screen import screen, span
from symeq.terms import trees
from symeq.terms.functions import Functions
from symeq.terms.normal import normal
from symeq.terms.primitives import EXP, LOG, PRIMITIVES, Primitive
from symeq.terms.program import Program, Sample
from symeq.terms.rewrite import regrouped
from symeq.terms.trees import Factor, Sum, Term, call, total

SYMBOLS, PARAMETERS = sympy.symbols("u v"), sympy.symbols("c:200")
INPUTS = np.random.default_rng(0).uniform(0.3, 0.9, (2, 20))
SAMPLE = Sample.of(INPUTS, INPUTS[0], np.linspace(1, 2, 20))
U, V = Factor(0), Factor(1)


def sums(bases):
    factors = st.builds(Factor, bases, st.sampled_from([1.0, -1.0, 2.0, 0.5]), st.booleans())
    terms = st.builds(Term, st.sampled_from([0.2, 0.5]), st.lists(factors, min_size=1, max_size=2).map(tuple))
    return st.lists(terms, min_size=1, max_size=2).map(lambda each: Sum(tuple(each)))


INNER = sums(st.integers(0, 1))
TREES = sums(st.integers(0, 1) | INNER | st.builds(call, st.sampled_from([EXP, LOG]), INNER))


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


def values(tree):
    program = Program(tree, SAMPLE)
    return program.evaluate(program.numbers)


def check_against_sympy(tree):
    program = Program(tree, SAMPLE)
    found = program.evaluate(program.numbers).copy()
    expr, point = trees.to_sympy(tree, SYMBOLS, iter(PARAMETERS)), program.numbers[program.free]
    used = PARAMETERS[: len(point)]
    twin = Functions((expr, *map(expr.diff, used)), (*SYMBOLS, *used))([*INPUTS, *point])
    if np.isfinite(twin).all():
        np.testing.assert_allclose(found, twin[0], rtol=1e-9, atol=1e-12)
        np.testing.assert_allclose(program.jacobian(), twin[1:] * SAMPLE.weights, rtol=1e-7, atol=1e-10)
    return np.isfinite(twin).all()


@given(TREES)
def test_values_and_derivatives_match_sympy(tree):
    assume(check_against_sympy(tree))


@pytest.mark.parametrize("primitive", [*PRIMITIVES, Primitive("own", lambda u, k: sympy.erf(u) ** k, parameters=(2,))])
def test_each_primitive_matches_sympy(primitive):
    assert check_against_sympy(total(Term(2.0, (V, Factor(call(primitive, total(Term(0.7, (U,)))))))))


@given(TREES)
def test_rewritings_keep_the_values(tree):
    expected = values(tree)
    assume(np.isfinite(expected).all())
    for other in [tree, *regrouped(normal(tree))]:
        np.testing.assert_allclose(values(normal(other)), expected, rtol=1e-9, atol=1e-12)


def test_equal_trees_have_one_key():
    def exp(*terms):
        return Factor(call(EXP, total(*terms)))

    first = total(Term(2.0, (exp(Term(0.3, (U,))), V, exp(Term(1.5), Term(0.5, (V,))), V)))
    second = total(Term(7.0, (Factor(1, 2.0), exp(Term(0.1, (V,)), Term(0.9, (U,))))))
    assert trees.key(normal(first)) == trees.key(normal(second)) != trees.key(normal(total(Term(1.0, (V,)))))


def test_a_tree_with_an_undefined_number_has_a_normal_form():
    bracket = total(Term(1.0), Term(2.0, (Factor(0),)))
    assert len(normal(total(Term(1.0, (Factor(bracket, np.nan, True),)))).terms) == 1


def test_a_fit_recovers_the_numbers():
    response = 3 * INPUTS[0] ** 1.7 + 0.5 * np.exp(-2 * INPUTS[1])
    tree = total(Term(1.0, (Factor(0, 1.0, True),)), Term(1.0, (Factor(call(EXP, total(Term(-1.0, (V,))))),)))
    program = Program(tree, Sample.of(INPUTS, response, np.ones(20)))
    assert program.fit(1e-12, 100) < 1e-25
    np.testing.assert_allclose(program.numbers[program.free], [3, 1.7, 0.5, -2])


def test_a_damped_step_solves_its_equations():
    columns = np.random.default_rng(1).standard_normal((4, 9))
    gram, damped = columns @ columns.T, np.array([True, False, True, True])
    twin = np.linalg.solve(gram + np.diag(0.3 * damped * np.diag(gram)), columns[:, 0])
    np.testing.assert_allclose(damped_step(gram, columns[:, 0].copy(), damped, 0.3), twin)


def test_the_screen_finds_what_refitting_every_column_finds():
    random = np.random.default_rng(2)
    known, offered, (lever, target) = (random.standard_normal((rows, 30)) for rows in (3, 50, 2))
    columns = Columns.of_products([(Factor(at),) for at in range(50)], offered)
    fits = [np.linalg.lstsq(np.vstack([known, lever * column]).T, target)[:2] for column in offered]
    best = sorted(range(50), key=lambda at: fits[at][1][0])[:3]
    picks = screen([columns], lever, target, span(known), 3)
    assert [pick.factors[0].base for pick in picks] == best
    np.testing.assert_allclose([pick.weight for pick in picks], [fits[at][0][-1] for at in best])
