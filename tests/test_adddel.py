import numpy as np
import pytest
import sympy
from hypothesis import given, strategies

import symeq
from symeq.search.belsley import entanglement, variance_proportions
from symeq.search.problem import Problem
from symeq.search.updating import Factor


def plain_rss(problem, model):
    columns = problem.matrix[:, model]
    return np.sum((problem.response - columns @ np.linalg.lstsq(columns, problem.response)[0]) ** 2)


def correlated_case(seed, rows=80, columns=40, terms=4):
    generator = np.random.default_rng(seed)
    X = generator.standard_normal((rows, columns))
    for column in range(1, columns):
        X[:, column] = 0.8 * X[:, column - 1] + 0.6 * X[:, column]
    chosen = generator.choice(columns, terms, replace=False)
    y = X[:, chosen] @ generator.choice([-2.0, 1.5], terms) + 0.2 * generator.standard_normal(rows)
    return X, y, {sympy.Symbol(f"x{column}") for column in chosen}


@given(strategies.integers(0, 99), strategies.sampled_from([10, 30]), strategies.lists(strategies.integers(0, 7)))
def test_updated_factor_matches_least_squares(seed, rows, moves):
    problem = Problem.from_factor(np.random.default_rng(seed).standard_normal((rows, 15)), rows)
    factor = Factor(problem)
    for column in moves:
        (factor.delete if column in factor.model else factor.add)(column)
    model = factor.model
    assert factor.rss == pytest.approx(plain_rss(problem, model))
    added = [np.inf if column in model else plain_rss(problem, [*model, column]) for column in range(14)]
    assert factor.additions()[0] == pytest.approx(added)
    if model:
        deleted = [plain_rss(problem, [other for other in model if other != column]) for column in model]
        assert factor.deletions() == pytest.approx(deleted)


def test_variance_proportions_add_up_to_the_variances():
    X = np.random.default_rng(0).standard_normal((50, 4))
    X[:, 3] = X[:, 0] + 0.001 * X[:, 3]
    X /= np.linalg.norm(X, axis=0)
    indices, proportions = variance_proportions(X)
    eigenvalues, vectors = np.linalg.eigh(X.T @ X)
    assert indices[-1] == pytest.approx(np.linalg.cond(X))
    assert proportions[:, -1] == pytest.approx(vectors[:, 0] ** 2 / eigenvalues[0] / np.diag(np.linalg.inv(X.T @ X)))
    assert set(np.argsort(entanglement(X))[-2:]) == {0, 3}


@pytest.mark.parametrize("deletion", ["both", "saliency", "belsley"])
def test_add_del_agrees_with_the_exact_search(deletion):
    X, y, truth = correlated_case(1)
    found, exact = symeq.fit(X, y, method="add-del", deletion=deletion), symeq.fit(X, y)
    assert set(found.terms) == set(exact.terms) == truth
    assert found.probability == pytest.approx(exact.probability, abs=0.1)
    assert (found.search.complete, found.search.stopped_by) == (False, "stop rule")


def test_the_path_replays_to_the_chosen_model():
    X, y, _ = correlated_case(2)
    equation = symeq.fit(X, y, method="add-del", require=["x0"])
    model, visited = {sympy.Symbol("x0")}, {}
    for step in equation.search.path:
        assert (step.term in model) != step.added
        model ^= {step.term}
        assert len(model) == step.size
        visited[frozenset(model)] = step.log_evidence
    assert model == set(equation.terms)
    assert visited[frozenset(equation.terms)] == pytest.approx(equation.ranking[0].log_evidence)


def test_deletion_removes_the_decoy_that_addition_takes_first():
    generator = np.random.default_rng(0)
    a, b, error = generator.standard_normal((3, 100))
    X = {"a": a, "b": b, "decoy": a + b + 0.3 * error}
    equation = symeq.fit(X, a + b + 0.01 * generator.standard_normal(100), basis=list(X), method="add-del")
    assert str(equation.search.path[0].term) == "decoy"
    assert set(map(str, equation.terms)) == {"a", "b"}


@pytest.mark.parametrize("method", ["auto", "add-del"])
def test_six_features_give_the_orthogonal_pair(method):
    generator = np.random.default_rng(0)
    third, fourth, shared, *rest = np.linalg.qr(generator.standard_normal((40, 7)))[0].T
    y = third + fourth + 0.02 * rest[0]
    first = y + 0.3 * shared
    X = {"c1": first, "c2": first + 0.005 * rest[1], "c3": third, "c4": fourth, "c5": rest[2], "c6": rest[3]}
    equation = symeq.fit(X, y, basis=list(X), max_terms=2, method=method)
    assert set(map(str, equation.terms)) == {"c3", "c4"}
    assert equation.ranking[0].condition == pytest.approx(1)


def test_add_del_keeps_to_the_constraints():
    X, y, truth = correlated_case(3, columns=20)
    first, second, third, _ = sorted(truth, key=str)
    free = symeq.fit(X, y, method="add-del")
    sign = -int(np.sign(free.coefficients[free.terms.index(third)]))
    bound = symeq.fit(X, y, method="add-del", exclusive=[[first, second]], signs={third: sign}, max_terms=5)
    for rival in bound.ranking:
        assert len(rival.terms) <= 5 and not {first, second} <= set(rival.terms)
        assert dict(zip(rival.terms, rival.coefficients, strict=True)).get(third, 0) * sign >= 0


def test_a_wide_basis_is_shortlisted():
    X, y, truth = correlated_case(4, columns=1500)
    equation = symeq.fit(X, y)
    assert set(equation.terms) == truth
    assert equation.search.path and equation.search.eliminated > 1000 and not equation.search.complete


def test_exact_data_and_pure_noise():
    X, _, _ = correlated_case(5)
    assert set(map(str, symeq.fit(X, X[:, 3] - 2 * X[:, 9], method="add-del").terms)) == {"x3", "x9"}
    assert symeq.fit(X, np.random.default_rng(1).standard_normal(80), method="add-del").terms == ()


def test_a_time_limit_still_gives_a_result():
    X, y, _ = correlated_case(6)
    assert symeq.fit(X, y, method="add-del", time_limit=1e-9).search.stopped_by == "time limit"
