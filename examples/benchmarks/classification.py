"""Classification: recovery of random quadratic log-odds, and the WISDM activities against dense regression."""

from collections import defaultdict

import numpy as np
import pandas as pd
import scipy
import sympy
from common import DATA, print_table, timed
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import symeq


def quadratic_case(seed, rows=1500, variables=5):
    """Two to four monomials of degree 1 or 2 in standard normal variables, and a constant in every other case."""
    generator, symbols = np.random.default_rng(seed), sympy.symbols(f"x:{variables}")
    pool = symeq.monomials(symbols, degree=2)[1:]
    terms = [pool[at] for at in generator.choice(len(pool), generator.integers(2, 5), replace=False)]
    terms += [sympy.S.One] * (seed % 2)
    coefficients = generator.choice([-1, 1], len(terms)) * generator.uniform(0.7, 2, len(terms))
    X = generator.standard_normal((rows, variables))
    log_odds = sympy.lambdify(symbols, np.dot(coefficients, terms))(*X.T)
    return X, generator.random(rows) < scipy.special.expit(log_odds), set(terms)


def recovery(cases=100):
    table = []
    for name, basis in [("degree 2", symeq.monomials(sympy.symbols("x:5"), 2)), ("default", None)]:
        outcomes = []
        for X, y, terms in map(quadratic_case, range(cases)):
            seconds, model = timed(symeq.fit, X, y, basis=basis, family="binomial")
            outcomes.append((set(model.terms) == terms, model.probability, seconds))
        exact, probability, seconds = np.transpose(outcomes)
        table.append([name, f"{exact.mean():.0%}", f"{probability.mean():.2f}", f"{np.median(seconds):.2f}"])
    print_table(["Basis", "Exact", "Mean stated probability", "Median seconds"], table)


def wisdm():
    frame = pd.read_csv(DATA / "real" / "wisdm_features.csv").drop(columns="user")
    labels, outcomes = frame.pop("activity"), defaultdict(list)
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(frame, labels):
        X = frame.fillna(frame.iloc[train].median())
        for name, basis in [("symeq", None), ("symeq, linear terms only", [1, *X])]:
            seconds, model = timed(symeq.fit, X.iloc[train], labels.iloc[train], basis=basis, family="multinomial")
            accuracy = np.mean(model.predict(X.iloc[test]) == labels.iloc[test])
            outcomes[name].append((accuracy, sum(map(len, model.terms)), seconds))
        for name, K in [("dense logistic regression", X.to_numpy()), ("the same with squares", np.hstack([X, X**2]))]:
            dense = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
            seconds, _ = timed(dense.fit, K[train], labels.iloc[train])
            size = np.count_nonzero(dense[-1].coef_) + dense[-1].intercept_.size
            outcomes[name].append((dense.score(K[test], labels.iloc[test]), size, seconds))
    means = {name: np.mean(folds, axis=0) for name, folds in outcomes.items()}
    table = [[name, f"{mean[0]:.1%}", f"{mean[1]:.0f}", f"{mean[2]:.1f}"] for name, mean in means.items()]
    print_table(["Model", "Accuracy", "Coefficients", "Seconds"], table)


if __name__ == "__main__":
    recovery()
    wisdm()
