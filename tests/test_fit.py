import dataclasses
import itertools
import re

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import symeq
from symeq.testing import polynomial_cases, random_polynomial

x0, x1, x2 = sympy.symbols("x:3")
ONE = sympy.S.One


def sample(seed=0, rows=80, noise=0.1):
    generator = np.random.default_rng(seed)
    X = generator.uniform(-2, 2, (rows, 2))
    return X, 2 * X[:, 0] - 1.5 * X[:, 0] * X[:, 1] ** 2 + noise * generator.normal(size=rows)


TRUE = (x0, x0 * x1**2)


@settings(max_examples=15)
@given(polynomial_cases(terms=st.integers(1, 4), rows=st.integers(40, 100), noise=1e-5))
@pytest.mark.filterwarnings("ignore:The terms are linearly dependent")
def test_random_polynomials_are_recovered(case):
    assert case.recovered_by(symeq.fit(case.X, case.y))


@settings(max_examples=10)
@given(seed=st.integers(0, 1000), powers=st.tuples(*[st.sampled_from([-8, 0, 8])] * 3), swap=st.booleans())
def test_units_and_column_order_change_nothing(seed, powers, swap):
    X, y = sample(seed, noise=1.0)
    plain, units = symeq.fit(X, y), 10.0 ** np.array(powers)
    order = slice(None, None, -1 if swap else 1)
    scaled = symeq.fit((X * units[:2])[:, order], y * units[2], names=["x0", "x1"][order])
    assert set(scaled.terms) == set(plain.terms)
    assert scaled.probability == pytest.approx(plain.probability, rel=1e-6)


def test_a_large_offset_only_adds_the_constant():
    X, y = sample()
    assert symeq.fit(X, y + 1e7).terms == (ONE, *TRUE)


def test_pure_noise_seldom_gives_a_term():
    generator = np.random.default_rng(0)
    found = [symeq.fit(generator.normal(size=20), generator.normal(size=20)).terms for _ in range(100)]
    assert sum(map(bool, found)) <= 5


@pytest.mark.parametrize("rows", [8, 300, 70_000])
def test_exact_data_gives_no_extra_term(rows):
    equation = symeq.fit(*sample(rows=rows, noise=0))
    assert equation.terms == TRUE
    assert equation.coefficients == pytest.approx([2, -1.5], rel=1e-14)


def test_a_model_of_fourteen_terms_and_one_from_fewer_rows_than_terms():
    generator, basis = np.random.default_rng(1), symeq.monomials([x0, x1, x2], 6, 4)
    for count, rows in ((14, 400), (4, 25)):
        terms, X = [basis[at] for at in generator.choice(72, count, replace=False)], generator.uniform(-2, 2, (rows, 3))
        y = sympy.lambdify([x0, x1, x2], sum(terms))(*X.T) + 0.01 * generator.normal(size=rows)
        assert set(symeq.fit(X, y, basis=basis).terms) == set(terms)


def test_estimates_and_errors_are_those_of_weighted_least_squares():
    X, y = sample()
    sigma = np.linspace(0.08, 0.15, len(y))
    K = np.column_stack([X[:, 0], X[:, 0] * X[:, 1] ** 2]) / sigma[:, None]
    coefficients, (chi_squared,), *_ = np.linalg.lstsq(K, y / sigma)
    known, relative = symeq.fit(X, y, sigma=sigma), symeq.fit(X, y, weights=7 / sigma**2)
    assert known.coefficients == pytest.approx(coefficients)
    assert known.chi_squared == pytest.approx(chi_squared)
    assert known.covariance == pytest.approx(np.linalg.inv(K.T @ K))
    assert relative.covariance == pytest.approx(known.covariance * chi_squared / (len(y) - 2))
    assert relative.chi_squared is None


def test_the_evidence_chooses_the_noise():
    generator = np.random.default_rng(0)
    x = np.geomspace(0.1, 100, 200)
    equation = symeq.fit(x, (1 + x**3) * (1 + 0.05 * generator.normal(size=200)))
    assert (equation.terms, equation.noise.kind) == ((ONE, x0**3), "proportional")
    assert equation.noise.scale == pytest.approx(0.05, rel=0.2)
    assert symeq.fit(*sample()).noise.kind == "constant"


@pytest.mark.parametrize("criterion", ["empirical", "bic", "aic", "adjusted_r2"])
def test_the_other_criteria_keep_the_true_terms(criterion):
    equation = symeq.fit(*sample(), criterion=criterion)
    assert set(TRUE) <= set(equation.terms)
    assert equation.search.stopped_by == ("stop rule" if criterion == "empirical" else "proof")


@pytest.mark.filterwarnings("ignore::symeq.SymeqWarning")
@pytest.mark.parametrize("seed", range(4))
def test_the_rating_follows_algorithm_3(seed):
    X, y = sample(seed)
    basis = symeq.monomials([x0, x1], 4)
    K = np.column_stack([sympy.lambdify([x0, x1], term)(*X.T) for term in basis[1:]])
    K, centred = K - K.mean(axis=0), y - y.mean()
    alive, previous, chosen = range(14), np.ones(14), None
    for size in itertools.count(1):
        subsets = itertools.combinations(alive, size)
        fits = sorted((np.linalg.lstsq(K[:, subset], centred)[1][0], subset) for subset in subsets)
        rating = sum((1 - rss / (centred @ centred)) * np.isin(range(14), subset) for rss, subset in fits[:7])
        last, chosen = chosen, {basis[1 + at] for at in np.flatnonzero(rating >= 0.75 * rating.max())}
        if chosen == last:
            break
        alive, previous = [at for at in alive if rating[at] + previous[at] > 0], rating
    assert set(symeq.fit(X, y, criterion="rating").terms) - {ONE} == chosen


@pytest.mark.filterwarnings("ignore:No model in the basis fits")
def test_constraints():
    X, y = sample()
    assert symeq.fit(X, y, require=[1, sympy.sin(x1)]).terms == (ONE, *TRUE, sympy.sin(x1))
    assert len(symeq.fit(X, y, max_terms=1).terms) == 1
    assert not set(TRUE) <= set(symeq.fit(X, y, exclusive=[TRUE]).terms)
    assert x0 not in symeq.fit(X, y, prior_odds={x0: 0}).terms
    assert x1 in symeq.fit(X, y, prior_odds={x1: 1e9}).terms
    assert all(
        dict(zip(rival.terms, rival.coefficients, strict=True)).get(x0, -1) < 0
        for rival in symeq.fit(X, y, signs={x0: -1}).ranking
    )


def test_the_report_says_whether_the_search_was_complete():
    assert symeq.fit(*sample()).search.complete
    case = random_polynomial(0, rows=30)
    wide = symeq.fit(case.X, case.y, basis=symeq.monomials([x0, x1, x2], 6, 4)).search
    assert (wide.complete, wide.stopped_by) == (False, "budget")
    assert wide.proved_size >= 4
    assert wide.work > 0


@pytest.mark.filterwarnings("ignore:The search ran out of time")
def test_the_time_limit_returns_a_result_marked_incomplete():
    case = random_polynomial(0)
    search = symeq.fit(case.X, case.y, time_limit=1e-9).search
    assert (search.complete, search.stopped_by) == (False, "time limit")


@pytest.mark.filterwarnings("ignore::symeq.SymeqWarning")
def test_a_fit_is_incomplete_if_time_ran_out_before_the_noise_was_chosen():
    x = np.geomspace(0.1, 100, 200)
    y = (1 + x**3) * (1 + 0.05 * np.random.default_rng(0).normal(size=200))
    assert symeq.fit(x, y, time_limit=1e-9).search.stopped_by == "time limit"


def test_a_pass_that_outlasts_the_time_limit_is_still_searched(monkeypatch):
    monkeypatch.setattr("symeq.learn.regression._GRACE", 1.0)
    case = random_polynomial(0)
    assert case.recovered_by(symeq.fit(case.X, case.y, time_limit=1e-9))


def test_the_result_is_consistent_and_immutable():
    X, y = sample()
    equation = symeq.fit(X, y)
    assert equation.ranking[0].terms == equation.terms
    assert sum(rival.probability for rival in equation.ranking) <= 1 + 1e-12
    assert equation.lambdify()(*X.T) == pytest.approx(equation.predict(X))
    assert float(equation.expr.subs({x0: X[0, 0], x1: X[0, 1]})) == pytest.approx(equation.predict(X)[0], rel=1e-14)
    assert equation.r_squared == pytest.approx(1 - np.mean((y - equation.predict(X)) ** 2) / y.var())
    with pytest.raises(dataclasses.FrozenInstanceError):
        equation.probability = 1
    with pytest.raises(ValueError, match="read-only"):
        equation.coefficients[0] = 0


def test_it_warns_when_no_model_fits():
    x = np.linspace(0, 20, 200)
    with pytest.warns(symeq.SymeqWarning, match="No model in the basis fits"):
        symeq.fit(x, np.sin(x))
    with pytest.warns(symeq.SymeqWarning, match="error bars"):
        symeq.fit(*sample(), sigma=0.05)


def test_it_sees_a_misfit_that_only_two_of_many_variables_show_together():
    X = np.random.default_rng(0).uniform(-3, 3, (400, 10))
    with pytest.warns(symeq.SymeqWarning, match="No model in the basis fits"):
        symeq.fit(X, X[:, 0] * X[:, 1] + np.sin(2 * X[:, 0]) * np.sin(2 * X[:, 1]))


def test_it_names_the_rows_that_decide_the_model():
    X, y = sample(rows=40)
    y[[7, 21]] += 30
    with pytest.warns(symeq.SymeqWarning, match=re.escape("rows decide this model: 7, 21")):
        symeq.fit(X, y)


def test_it_names_an_identity_and_gives_the_simplest_equivalent():
    generator = np.random.default_rng(0)
    S, I, R = generator.dirichlet([2, 2, 2], 100).T  # noqa: E741
    with pytest.warns(symeq.SymeqWarning, match=r"linearly dependent.*R = .*1"):
        equation = symeq.fit({"S": S, "I": I, "R": R}, I * (3 * S - 1) + 1e-3 * generator.normal(size=100))
    assert set(map(str, equation.terms)) == {"I", "I*S"}


def test_an_undefined_term_is_left_out_by_name():
    with pytest.warns(symeq.SymeqWarning, match=re.escape("log(x0)")):
        assert symeq.fit(*sample(), basis=symeq.monomials([x0, x1], 3) + sympy.log(x0)).terms == TRUE


def test_the_planets_give_keplers_law(data):
    a, m = sympy.symbols("a_1e6km mass_1e24kg")
    basis = symeq.monomials([a], 3, step=0.5) * [1, m, sympy.sqrt(m), 1 / m]
    equation = symeq.fit(pd.read_csv(data / "real" / "planets.csv"), "period_days", basis=basis)
    assert equation.terms == (a ** sympy.Rational(3, 2),)


@pytest.mark.filterwarnings("ignore::symeq.SymeqWarning")
@pytest.mark.parametrize(
    "name", ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{n}" for n in range(1, 6))]
)
def test_nist_certified_coefficients(data, name):
    path = data / "nist" / f"{name}.dat"
    certified = {int(at): float(value) for at, value in re.findall(r"^ +B(\d+) +(\S+)", path.read_text(), re.MULTILINE)}
    table = np.loadtxt(path, skiprows=60)
    terms = [ONE, *sympy.symbols("x:6")] if name == "Longley" else [x0**power for power in certified]
    equation = symeq.fit(table[:, 1:], table[:, 0], basis=terms, require=terms, noise="constant")
    assert equation.coefficients == pytest.approx(list(certified.values()), rel=1e-7)


@pytest.mark.parametrize(("origin", "span"), [(2_460_000, 3), (1_700_000_000, 600), (-50_000, 0.5)])
def test_a_clock_is_counted_from_a_round_origin(origin, span):
    shares, t = np.linspace(0, 1, 200), sympy.Symbol("t")
    curve = 2 + 3 * shares - 4 * shares**3
    times, values = {"t": origin + span * shares}, curve + 0.02 * np.random.default_rng(0).normal(size=200)
    equation = symeq.fit(times, values)
    assert set(equation.terms) == {1, t - origin, (t - origin) ** 3}
    assert equation.lambdify()(times["t"]) == pytest.approx(curve, abs=0.02)
