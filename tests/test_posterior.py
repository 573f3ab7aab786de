import numpy as np
import pytest
import scipy
from sklearn.linear_model import ARDRegression, BayesianRidge

import symeq
from symeq.learn.posterior import fit_posterior, precision_from_samples

NO_HYPERPRIOR = {"alpha_1": 0, "alpha_2": 0, "lambda_1": 0, "lambda_2": 0, "fit_intercept": False}


def case(rows=60, columns=6):
    generator = np.random.default_rng(0)
    X = generator.standard_normal((rows, columns))
    return X, X[:, :3] @ [2, -1, 0.5] + 0.3 * generator.standard_normal(rows)


def precision(shape, size):
    """As it is given, and as a matrix."""
    root = np.random.default_rng(size).standard_normal((size, 2 * size))
    full = root @ root.T / size
    return {
        "scalar": (2.5, 2.5 * np.eye(size)),
        "diagonal": (np.diag(full), np.diag(np.diag(full))),
        "full": (full, full),
    }[shape]


@pytest.mark.parametrize("rows", [4, 20])
@pytest.mark.parametrize("noise", ["scalar", "diagonal", "full"])
@pytest.mark.parametrize("prior", ["scalar", "diagonal", "full"])
def test_the_evidence_is_the_multivariate_normal_density(prior, noise, rows):
    (X, y), (given_a, A), (given_b, B), mean = case(rows), precision(prior, 6), precision(noise, rows), np.arange(6.0)
    found = fit_posterior(X, y, parameter_precision=given_a, noise_precision=given_b, prior_mean=mean)
    density = scipy.stats.multivariate_normal(X @ mean, np.linalg.inv(B) + X @ np.linalg.inv(A) @ X.T)
    covariance = np.linalg.inv(X.T @ B @ X + A)
    assert found.log_evidence == pytest.approx(density.logpdf(y), rel=1e-10)
    assert found.covariance == pytest.approx(covariance)
    assert found.coefficients == pytest.approx(covariance @ (X.T @ B @ y + A @ mean))
    assert X.T @ B @ (y - X @ found.most_likely) == pytest.approx(0, abs=1e-9)


def test_a_blank_row_is_integrated_out():
    (X, y), B = case(10), precision("full", 10)[1]
    y[3], kept = np.nan, np.arange(10) != 3
    density = scipy.stats.multivariate_normal(cov=(np.linalg.inv(B) + X @ X.T)[np.ix_(kept, kept)])
    found = fit_posterior(X, y, parameter_precision=1, noise_precision=B)
    assert found.log_evidence == pytest.approx(density.logpdf(y[kept]))


def test_one_alpha_agrees_with_bayesian_ridge():
    X, y = case()
    found, peer = fit_posterior(X, y), BayesianRidge(tol=1e-12, compute_score=True, **NO_HYPERPRIOR).fit(X, y)
    assert (found.parameter_precision, found.noise_precision) == pytest.approx((peer.lambda_, peer.alpha_))
    assert found.coefficients == pytest.approx(peer.coef_)
    assert found.log_evidence == pytest.approx(peer.scores_[-1])


def test_one_alpha_per_term_agrees_with_ard_regression():
    X, y = case()
    found = fit_posterior(X, y, parameter_precision="diagonal")
    peer = ARDRegression(tol=1e-12, max_iter=5000, threshold_lambda=1e10, **NO_HYPERPRIOR).fit(X, y)
    assert found.coefficients == pytest.approx(peer.coef_, abs=1e-5)
    assert 1 / found.parameter_precision == pytest.approx(1 / peer.lambda_, abs=1e-6)
    assert found.noise_precision == pytest.approx(peer.alpha_, rel=1e-5)
    assert np.isinf(found.parameter_precision).any()
    assert found.predict(X) == pytest.approx(peer.predict(X), abs=1e-5)


@pytest.mark.parametrize("noise", ["scalar", "autocorrelated", 0.3**-2])
def test_more_terms_than_rows_do_not_interpolate(noise):
    found = fit_posterior(*case(40, 200), parameter_precision="diagonal", noise_precision=noise)
    assert np.flatnonzero(found.coefficients).tolist() == [0, 1, 2]
    assert found.noise_precision**-0.5 == pytest.approx(0.3, rel=0.25)


def test_wide_noise_switches_every_term_off():
    X, _ = case(30, 60)
    found = fit_posterior(X, np.random.default_rng(5).normal(size=30), parameter_precision="diagonal")
    assert not found.predict(X).any() and np.isfinite(found.log_evidence)


@pytest.mark.parametrize("prior", ["scalar", "diagonal"])
def test_autocorrelated_noise_maximises_the_density(prior):
    X, _ = case(200, 3)
    y = X @ [2, -1, 0.5] + scipy.signal.lfilter([1], [1, -0.8], np.random.default_rng(1).standard_normal(200))
    found = fit_posterior(X, y, parameter_precision=prior, noise_precision="autocorrelated")

    def density(correlation):
        noise = scipy.linalg.toeplitz(correlation ** np.arange(200)) / found.noise_precision
        return scipy.stats.multivariate_normal(cov=noise + X / found.parameter_precision @ X.T).logpdf(y)

    (correlation,) = found.autoregression
    assert found.log_evidence == pytest.approx(density(correlation))
    assert found.log_evidence > max(density(correlation - 0.005), density(correlation + 0.005))


def test_samples_give_back_the_posterior_precision():
    found = fit_posterior(*case())
    draws = found.sample(20_000)
    assert draws.mean(axis=0) == pytest.approx(found.coefficients, abs=0.002)
    assert precision_from_samples(draws) @ found.covariance == pytest.approx(np.eye(6), abs=0.05)
    assert precision_from_samples(draws, "diagonal") == pytest.approx(found.standard_errors**-2, rel=0.05)
    assert precision_from_samples(draws, "scalar") == pytest.approx(6 / np.trace(found.covariance), rel=0.05)


@pytest.mark.parametrize("prior", ["scalar", "diagonal"])
@pytest.mark.parametrize("rows", [5, 30])
@pytest.mark.parametrize("slope", [0.0, 2.0, 1e30])
def test_exact_data_stay_finite(prior, rows, slope):
    X, _ = case(rows)
    found = fit_posterior(X, slope * X[:, 0], parameter_precision=prior)
    assert found.predict(X) == pytest.approx(slope * X[:, 0], abs=0.01 * slope)
    assert np.isfinite(found.log_evidence)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"parameter_precision": np.ones((6, 6))}, "not positive definite"),
        ({"noise_precision": 0}, "not positive definite"),
        ({"parameter_precision": "full"}, "must be one of"),
        ({"prior_mean": [1, 2]}, "one for each"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(symeq.InputError, match=cause):
        fit_posterior(*case(), **options)


def test_too_few_samples_are_refused():
    with pytest.raises(symeq.InputError, match="at least 4 samples"):
        precision_from_samples(np.eye(3))
