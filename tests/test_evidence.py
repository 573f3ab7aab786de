import itertools

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy import integrate, special, stats

import symeq
from symeq.bayes.criteria import InformationCriterion, empirical_evidence
from symeq.bayes.evidence import ZellnerSiow
from symeq.bayes.prior import ModelPrior
from symeq.search.problem import Problem


def small_problem(rows, offset=0.0, noise=0.5):
    generator = np.random.default_rng(rows)
    K = np.column_stack([np.ones(rows), generator.normal(size=(rows, 2))])
    y = K @ [offset, 1.0, -0.6] + noise * generator.normal(size=rows)
    return K, y, Problem.from_factor(np.column_stack([K, y]), rows)


def unit_rss(K, y):
    return np.array([np.sum((y - K @ np.linalg.lstsq(K, y)[0]) ** 2) / (y @ y)])


def by_quadrature(K, residuals, log_variances):
    """log of the N(0, σ²(I + g P)) density of each row of `residuals`, summed over a grid of g and σ²."""
    rows, log_g = len(K), np.linspace(-6, 40, 461)
    projector, values = K @ np.linalg.pinv(K), []
    for g in np.exp(log_g):
        inside = np.einsum("ij,jk,ik->i", residuals, projector, residuals)
        squares = np.sum(residuals**2, axis=1) - inside + inside / (1 + g)
        density = -0.5 * (rows * (np.log(2 * np.pi) + log_variances) + squares[:, None] / np.exp(log_variances))
        prior = stats.invgamma.logpdf(g, 0.5, scale=rows / 2) + np.log(g)
        values.append(special.logsumexp(density, axis=1) - K.shape[1] / 2 * np.log1p(g) + prior)
    step = log_variances[1] - log_variances[0] if len(log_variances) > 1 else 1.0
    return special.logsumexp(values, axis=0) + np.log(0.1 * step)


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize(("rows", "noise"), [(4, 0.5), (30, 0.5), (30, 1e-3), (200, 5.0)])
def test_the_evidence_equals_its_integral(rows, noise, known):
    K, y, problem = small_problem(rows, noise=noise)
    expected = by_quadrature(K[:, 1:], y[None], np.zeros(1) if known else np.linspace(-25, 15, 801))[0]
    assert ZellnerSiow.of(problem, 0, known)(2, False, unit_rss(K[:, 1:], y))[0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("offset", [0.0, 40.0])
def test_the_evidence_with_an_intercept_equals_its_integral(offset):
    K, y, problem = small_problem(40, offset)
    intercepts = y.mean() + np.linspace(-1, 1, 101)
    densities = by_quadrature(K[:, 1:] - K[:, 1:].mean(axis=0), y - intercepts[:, None], np.linspace(-5, 3, 161))
    prior = stats.cauchy.logpdf(intercepts, scale=np.sqrt(np.mean(y**2)))
    expected = special.logsumexp(densities + prior) + np.log(0.02)
    assert ZellnerSiow.of(problem, 0)(3, True, unit_rss(K, y))[0] == pytest.approx(expected, abs=0.01)


def test_the_papers_evidence_equals_its_integral():
    K, y, problem = small_problem(12, 3.0)
    x, z = stats.zscore(K[:, 1]), stats.zscore(y)
    estimate = x @ z / (x @ x)
    precision = (1 - 1 / 12) / np.sum((z - estimate * x) ** 2)

    def density(weight, beta):
        likelihood = (beta / (2 * np.pi)) ** 6 * np.exp(-beta / 2 * np.sum((z - weight * x) ** 2))
        prior = np.sqrt(beta * precision / (2 * np.pi)) * np.exp(-beta * precision / 2 * (weight - estimate) ** 2)
        return likelihood * prior * beta**2 * np.exp(-2 * beta) * 4

    expected = np.log(integrate.dblquad(density, 0, 30, -3, 4, epsabs=0, epsrel=1e-6)[0])
    assert empirical_evidence(problem, 0, (0, 1), unit_rss(K[:, :2], y)[0]) == pytest.approx(expected, abs=1e-4)


def test_information_criteria_match_their_definitions():
    K, y, _ = small_problem(25, 1.0)
    residuals = y - K @ np.linalg.lstsq(K, y)[0]
    likelihood = stats.norm.logpdf(residuals, scale=residuals.std()).sum()
    for name, price in (("aic", 2 * 3), ("bic", 3 * np.log(25))):
        value = InformationCriterion(name, 25, np.linalg.norm(y))(3, True, unit_rss(K, y))[0]
        assert -2 * value == pytest.approx(price - 2 * likelihood)


def test_the_prior_gives_each_size_the_same_mass():
    prior = ModelPrior.sparse(np.ones(6, bool), np.zeros(6), 6, np.arange(6.0), None)
    masses = [np.exp(prior(np.array(list(itertools.combinations(range(6), size))))).sum() for size in range(1, 7)]
    assert masses == pytest.approx([1.0] * 6)


def test_the_estimated_mass_agrees_with_enumeration(monkeypatch):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(40, 14)) + generator.normal(size=(40, 1))
    y = X[:, :6] @ [0.8, 0.6, 0.4, 0.3, 0.3, 0.2] + generator.normal(size=40)
    basis = symeq.monomials(sympy.symbols("x:14"), 1)
    exact = symeq.fit(X, y, basis=basis, noise="constant")
    monkeypatch.setattr("symeq.bayes.enumeration._ENUMERABLE", 0)
    estimated = symeq.fit(X, y, basis=basis, noise="constant")
    assert estimated.terms == exact.terms
    assert estimated.probability == pytest.approx(exact.probability, rel=0.2)
    assert dict(estimated.inclusion) == pytest.approx(dict(exact.inclusion), abs=0.06)


@pytest.mark.parametrize(("prior", "column"), [("sparse", "published_bic_betabinomial"), ("uniform", "bic_uniform")])
def test_us_crime_inclusion_probabilities(data, prior, column):
    crime = pd.read_csv(data / "real" / "uscrime.csv")
    crime = np.log(crime.drop(columns="So")).assign(So=crime["So"])
    expected = pd.read_csv(data / "real" / "uscrime_inclusion.csv").set_index("variable")[column]
    options = {"require": [1], "criterion": "bic", "model_prior": prior, "noise": "constant"}
    equation = symeq.fit(crime, "y", basis=expected.index, **options)
    assert [equation.inclusion[sympy.Symbol(name)] for name in expected.index] == pytest.approx(
        list(expected), abs=1e-4
    )


def test_models_left_unscored_in_an_enumeration_do_not_matter(monkeypatch):
    generator = np.random.default_rng(1)
    X = generator.uniform(0, 2, (50, 2))
    y = 3 * X[:, 0] - X[:, 0] * X[:, 1] ** 2 + 0.05 * generator.normal(size=50)
    pruned = symeq.fit(X, y)
    monkeypatch.setattr("symeq.bayes.enumeration._NEGLIGIBLE", np.inf)
    whole = symeq.fit(X, y)
    assert [rival.terms for rival in pruned.ranking] == [rival.terms for rival in whole.ranking]
    assert dict(pruned.inclusion) == pytest.approx(dict(whole.inclusion), abs=1e-6)
