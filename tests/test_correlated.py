import numpy as np
import pytest
import scipy
import sympy

import symeq
from symeq.bayes.autoregression import Autoregression

x = sympy.Symbol("x")


def drifting(seed, rows=400, coefficients=(0.9,)):
    errors = np.random.default_rng(seed).standard_normal(rows + 200)
    noise = scipy.signal.lfilter([1], [1, *-np.array(coefficients)], errors)[200:]
    times = np.linspace(0, 3, rows)
    return {"x": times}, 2 + 3 * times**2 + 0.05 * noise


def test_whitening_matches_the_covariance_of_the_process():
    process, positions = Autoregression((0.8, -0.4)), np.array([0, 1, 2, 3, 4, 9, 10, 11])
    impulse = scipy.signal.lfilter([1], [1, *-np.array(process.coefficients)], np.eye(1, 500)[0])
    correlations = np.correlate(impulse, impulse, "full")[499:504] / (impulse @ impulse)
    covariance = scipy.linalg.block_diag(scipy.linalg.toeplitz(correlations), scipy.linalg.toeplitz(correlations[:3]))
    root = process.whiten(positions, np.eye(8))
    assert root @ root.T == pytest.approx(np.linalg.inv(covariance))
    assert process.log_jacobian(positions) == pytest.approx(-np.linalg.slogdet(covariance)[1] / 2)


def test_autocorrelated_noise_buys_no_false_terms_and_gives_honest_errors():
    equations = [symeq.fit(*drifting(seed), noise="autocorrelated") for seed in range(12)]
    right = [equation for equation in equations if equation.terms == (1, x**2)]
    assert len(right) >= 11
    deviations = [(equation.coefficients - [2, 3]) / equation.standard_errors for equation in right]
    assert 0.6 < np.sqrt(np.mean(np.square(deviations))) < 1.4


@pytest.mark.parametrize("coefficients", [(), (0.9,), (1.5, -0.7)])
def test_the_order_and_coefficients_of_the_noise_are_found(coefficients):
    noise = symeq.fit(*drifting(0, 2000, coefficients), noise="autocorrelated").noise
    assert noise.kind == ("autocorrelated" if coefficients else "constant")
    assert noise.autoregression == pytest.approx(coefficients, abs=0.04)


def test_long_series_with_blanks():
    X, y = drifting(1, 50_000)
    y[::97] = np.nan
    noise = symeq.fit(X, y, noise="autocorrelated").noise
    assert noise.autoregression == pytest.approx([0.9], abs=0.01)
    assert noise.scale == pytest.approx(0.05 / np.sqrt(1 - 0.81), rel=0.05)


def test_a_noise_covariance_gives_generalised_least_squares():
    generator, times = np.random.default_rng(0), np.linspace(0, 3, 60)
    covariance = 0.01 * np.outer(1 + times, 1 + times) * 0.8 ** np.abs(np.subtract.outer(range(60), range(60)))
    y = generator.multivariate_normal(2 + 3 * times**2, covariance)
    y[7] = np.nan
    equation = symeq.fit({"x": times}, y, noise_covariance=covariance)
    kept = ~np.isnan(y)
    K, precision = np.column_stack([times**0, times**2])[kept], np.linalg.inv(covariance[np.ix_(kept, kept)])
    expected = np.linalg.inv(K.T @ precision @ K)
    residuals = y[kept] - K @ equation.coefficients
    assert equation.terms == (1, x**2)
    assert equation.coefficients == pytest.approx(expected @ K.T @ precision @ y[kept])
    assert equation.covariance == pytest.approx(expected)
    assert equation.chi_squared == pytest.approx(residuals @ precision @ residuals)


def test_a_diagonal_covariance_is_the_same_as_error_bars():
    X, y = drifting(0, 50, ())
    sigma = np.linspace(0.04, 0.08, 50)
    full, bars = symeq.fit(X, y, noise_covariance=np.diag(sigma**2)), symeq.fit(X, y, sigma=sigma)
    assert full.ranking[0].log_evidence == pytest.approx(bars.ranking[0].log_evidence)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"noise_covariance": np.ones((4, 4))}, "not positive definite"),
        ({"noise_covariance": np.eye(4) - 0.5}, "not positive definite"),
        ({"noise_covariance": -np.eye(4)}, "not positive definite"),
        ({"noise_covariance": np.tri(4)}, "not symmetric"),
        ({"noise_covariance": np.eye(3)}, "shape"),
        ({"noise_covariance": np.ones(4)}, "square"),
        ({"noise_covariance": np.eye(4) * np.nan}, "blank"),
        ({"noise_covariance": "full"}, "real number"),
        ({"noise_covariance": np.eye(4), "sigma": 1}, "Leave out"),
    ],
)
def test_bad_covariances_are_refused(options, cause):
    with pytest.raises(symeq.InputError, match=cause):
        symeq.fit([1, 2, 3, 4], [2, 4, 6, 9], **options)
