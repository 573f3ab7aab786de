"""Classification: recovery of random quadratic log-odds, then WISDM and other tables against dense regression."""

import time
from collections import defaultdict

import numpy as np
import pandas as pd
import scipy
import sympy
from common import DATA, print_table, timed
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, train_test_split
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


def other_tables():
    random = np.random.default_rng(0)
    X, noise = random.normal(size=(200_000, 5)), random.logistic(size=200_000)
    u, v, w = X.T[:3]
    tables = {
        "Separable by a line": (X[:600], (u + 2 * v > 0.5)[:600]),
        "Separable by a circle": (X[:600], np.where(u**2 + v**2 > 1.4, "out", "in")[:600]),
        "One row in 200 is positive": (X[:10_000], (1.5 * u + v - 7 > noise)[:10_000]),
        "Many rows": (X, 1 + u - v * w > noise),
        "Many rows, 5 classes": (X, np.argmax(X + random.gumbel(size=X.shape), axis=1)),
        "20 clusters": datasets.make_blobs(3000, 4, centers=20, cluster_std=2, random_state=1),
        "Breast cancer": datasets.load_breast_cancer(return_X_y=True),
        "Wine": datasets.load_wine(return_X_y=True),
        "Digits": datasets.load_digits(return_X_y=True),
    }
    dense, table = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000)), []
    for name, (X, y) in tables.items():
        seen, unseen, labels, answers = train_test_split(X, y, test_size=0.5, random_state=0, stratify=y)
        cells = []
        for learn in (lambda X, y: symeq.fit(X, y, family="multinomial"), dense.fit):
            started, model = time.process_time(), learn(seen, labels)
            seconds, accuracy = time.process_time() - started, np.mean(model.predict(unseen) == answers)
            cells.append([f"{accuracy:.1%}", f"{log_loss(answers, model.predict_proba(unseen)):.3f}", f"{seconds:.2f}"])
        table.append([name, f"{len(seen):,}", *map(" / ".join, zip(*cells, strict=True))])
    print_table(["symeq / dense", "Rows", "Accuracy", "Log loss", "Processor seconds"], table)


if __name__ == "__main__":
    recovery()
    wisdm()
    other_tables()
