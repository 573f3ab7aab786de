"""The paper's Table 1: 60 Lorenz scenarios, each model then simulated from random starts.

Argument: how many starts (the paper has 100).
"""

import sys
import warnings
from dataclasses import replace

import numpy as np
import sindy_peer
import sympy
from common import print_table
from sklearn.linear_model import LassoLarsCV
from systems import LORENZ, Case

import symeq
from symeq.terms.design import Design

STATES = sympy.symbols("x:3")
BASIS = symeq.monomials(STATES, 4)


def own(**options):
    def method(t, X):
        system = symeq.fit_ode(t, X, **options)
        return system.terms, system.coefficients

    return method


def lasso(t, X):
    K = Design.of(BASIS[1:], STATES)(X.T).T
    fits = [LassoLarsCV(cv=3).fit(K / K.std(axis=0), rate) for rate in np.gradient(X, t, axis=0, edge_order=2).T]
    weights = [np.append(fit.intercept_, fit.coef_ / K.std(axis=0)) for fit in fits]
    return [[BASIS[at] for at in np.flatnonzero(row)] for row in weights], [row[row != 0] for row in weights]


def sindy(t, X):
    weights = sindy_peer.default_fit(t, X).coefficients()
    return sindy_peer.terms_of(weights), [row[row != 0] for row in weights]


METHODS = {
    "symeq, defaults": own(),
    **{
        f"Differences, {name}": own(method="scs", criterion=name, max_terms=6)
        for name in ("rating", "empirical", "aic", "bic", "adjusted_r2")
    },
    "LASSO": lasso,
    "PySINDy, defaults": sindy,
}


def main(starts=2):
    warnings.simplefilter("ignore")
    generator, future = np.random.default_rng(0), np.linspace(0, 15, 300)
    grids = [np.linspace(0, end, count) for count in (200, 500, 1000, 3000, 10000) for end in (5, 20, 50)]
    cases = [Case.solve("", LORENZ, [-20, 20, 2], t) for t in grids]
    runs = [(c, c.X + noise * generator.normal(size=c.X.shape)) for c in cases for noise in (1e-4, 0.01, 0.05, 0.2)]
    tests = [Case.solve("", LORENZ, x0, future).X for x0 in generator.uniform([-20, -25, 0], [20, 25, 50], (starts, 3))]
    carrier, rows = symeq.fit_ode(cases[0].t, cases[0].X), []
    for name, method in METHODS.items():
        models, errors = [method(case.t, X) for case, X in runs], []
        for terms, weights in models:
            system = replace(carrier, terms=terms, coefficients=weights, covariance=np.eye(sum(map(len, terms))))
            for truth in tests:
                try:
                    errors.append(np.abs(system.simulate(truth[0], future, rtol=1e-6) - truth).mean())
                except symeq.SimulationError:
                    errors.append(np.nan)
        contains = np.mean([all(map(set.issubset, cases[0].terms, terms)) for terms, _ in models])
        exact = np.mean([cases[0].recovered(terms) for terms, _ in models])
        rows.append(
            [name, f"{contains:.0%}", f"{exact:.0%}", f"{np.nanmedian(errors):.2f}", f"{np.isnan(errors).mean():.0%}"]
        )
    print_table(["Method", "All true terms", "Exact model", "Median MAE", "Failed simulations"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
