"""Exact recovery of the paper's random polynomials (section 5.1). Arguments: the first seed, and the trials."""

import sys
import warnings

import abess
import numpy as np
import pysindy
import sympy
from common import print_table, timed
from sklearn.linear_model import LassoCV

import symeq
from symeq.terms.design import Design
from symeq.testing import random_polynomial

SYMBOLS = sympy.symbols("x:3")
BASIS = symeq.monomials(SYMBOLS, degree=6, max_power=4)
TERMS = np.array(BASIS[1:], object)


def standardised(case):
    K = Design.of(TERMS, SYMBOLS)(case.X.T).T
    return (K - K.mean(axis=0)) / K.std(axis=0), (case.y - case.y.mean()) / case.y.std()


def own(**options):
    def method(case):
        # The paper's rules work on centred data, so like the peers they are not marked down for a constant.
        terms = set(symeq.fit(case.X, case.y, basis=BASIS, **options).terms)
        return [terms - {1} if options else terms]

    return method


def lasso(case):
    return [set(TERMS[LassoCV(alphas=30, cv=3).fit(*standardised(case)).coef_ != 0])]


def stlsq(case):
    K = Design.of(TERMS, SYMBOLS)(case.X.T).T
    settings = [(threshold, ridge) for threshold in (0.05, 0.2, 0.5, 0.9) for ridge in (0.05, 1e-5)]
    return [set(TERMS[pysindy.STLSQ(*setting).fit(K, case.y).coef_[0] != 0]) for setting in settings]


def splicing(case):
    return [set(TERMS[abess.LinearRegression(support_size=[len(case.terms)]).fit(*standardised(case)).coef_ != 0])]


METHODS = {
    "symeq, defaults": own(),
    "The paper's R² rating": own(criterion="rating", max_terms=7),
    "The paper's evidence": own(criterion="empirical", max_terms=7),
    "The paper's search with BIC": own(criterion="bic", method="scs", max_terms=7, noise="constant"),
    "LASSO, cross-validated": lasso,
    "PySINDy STLSQ, best of 8 settings per case": stlsq,
    "abess, told the size": splicing,
}


def main(first=1000, trials=100):
    warnings.simplefilter("ignore")
    sizes, rows = [(2, 20), (3, 60), (4, 30)], []
    cases = [[random_polynomial(first + seed, terms=k, rows=n) for seed in range(trials)] for k, n in sizes]
    for name, method in METHODS.items():
        method(cases[1][0])
        runs = [[timed(method, case) for case in group] for group in cases]
        counts = [
            sum(set(case.terms) in found for case, (_, found) in zip(*pair, strict=True))
            for pair in zip(cases, runs, strict=True)
        ]
        seconds = np.median([seconds for group in runs for seconds, _ in group])
        rows.append([name, *counts, f"{sum(counts) / 3 / trials:.1%}", f"{seconds:.3f} s"])
    print_table(["Method", *(f"{k} terms, {n} rows" for k, n in sizes), "All", "Median time"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
