"""PySINDy as people use it, and as well as it can be tuned by someone who knows the answer."""

import itertools

import numpy as np
import pysindy
import sympy

THRESHOLDS = (0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 1.5)
RIDGES = (0.05, 1e-6)


def weak_library(t, degree):
    np.random.seed(0)  # noqa: NPY002  (PySINDy places its windows with numpy's global generator)
    return pysindy.WeakPDELibrary(function_library=pysindy.PolynomialLibrary(degree), spatiotemporal_grid=t, K=200)


def weak_fit(t, X, degree=4):
    return pysindy.SINDy(feature_library=weak_library(t, degree), optimizer=pysindy.STLSQ()).fit(X, t=t)


def default_fit(t, X, degree=4):
    return pysindy.SINDy(feature_library=pysindy.PolynomialLibrary(degree)).fit(X, t=t)


def terms_of(coefficients, degree=4):
    symbols = sympy.symbols(f"x:{len(coefficients)}")
    powers = pysindy.PolynomialLibrary(degree).fit(np.zeros((1, len(symbols)))).powers_
    return [
        [sympy.Mul(*map(sympy.Pow, symbols, powers[at].tolist())) for at in np.flatnonzero(row)] for row in coefficients
    ]


def recovers_when_tuned(case, X, degree=4):
    """Whether any of 48 settings is right: plain, smoothed or weak derivatives, each with 16 kinds of STLSQ."""
    polynomials, weak = pysindy.PolynomialLibrary(degree), weak_library(case.t, degree)
    smoothing = pysindy.SmoothedFiniteDifference()
    smoothed_rates = smoothing(X, case.t)
    regressions = [
        (weak.fit_transform(X), weak.convert_u_dot_integral(X)),
        (polynomials.fit_transform(smoothing.smoothed_x_), smoothed_rates),
        (polynomials.fit_transform(X), pysindy.FiniteDifference()(X, case.t)),
    ]
    sizes = [len(terms) for terms in case.terms]
    for (K, rates), threshold, ridge in itertools.product(regressions, THRESHOLDS, RIDGES):
        coefficients = pysindy.STLSQ(threshold, ridge).fit(np.asarray(K), np.asarray(rates)).coef_
        if np.count_nonzero(coefficients, axis=1).tolist() == sizes and case.recovered(terms_of(coefficients, degree)):
            return True
    return False
