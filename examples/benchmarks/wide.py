"""A 156 x 4032 matrix, the size in Strijov's slides, against scikit-learn's LassoLarsCV."""

import warnings

import numpy as np
import pandas as pd
import scipy
from common import DATA, print_table, timed
from sklearn.linear_model import LassoLarsCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import symeq

ROWS, COLUMNS = 156, 4032


def primitives(X):
    return np.hstack([X, X**0.5, X**1.5, X**2])


def synthetic(seed, terms, transformed):
    """Neighbouring columns correlate at 0.9. Returns the training rows, then 1000 more."""
    generator = np.random.default_rng(seed)
    noise = generator.standard_normal((ROWS + 1000, COLUMNS // 4 if transformed else COLUMNS))
    X = scipy.signal.lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], noise)
    X = primitives(np.abs(X + 5)) if transformed else X
    chosen = X[:, generator.choice(COLUMNS, terms, replace=False)]
    coefficients = generator.choice([-1, 1], terms) * generator.uniform(0.5, 2, terms)
    return X, chosen / chosen.std(axis=0) @ coefficients + 0.5 * generator.standard_normal(len(X))


def weekly_load(energy, hour):
    """One row a week: three weeks of load and temperature, to forecast six hours ahead. 13 weeks follow."""
    origins = 504 + hour + 168 * np.arange(ROWS + 13)
    before, load = origins[:, None] - 1 - np.arange(504), energy.consumption.to_numpy(float)
    return primitives(np.hstack([load[before], energy.temperature.to_numpy()[before] + 273.15])), load[origins + 5]


def compare(name, cases):
    outcomes = []
    for X, y in cases:
        seconds, equation = timed(symeq.fit, X[:ROWS], y[:ROWS])
        ours = seconds, np.mean((equation.predict(X[ROWS:]) - y[ROWS:]) ** 2), len(equation.terms)
        seconds, lasso = timed(make_pipeline(StandardScaler(), LassoLarsCV()).fit, X[:ROWS], y[:ROWS])
        peer = seconds, np.mean((lasso.predict(X[ROWS:]) - y[ROWS:]) ** 2), np.count_nonzero(lasso[-1].coef_) + 1
        outcomes.append((ours, peer))
    seconds, squares, sizes = np.mean(outcomes, axis=0).T
    pairs = (seconds, ".2f"), (np.sqrt(squares), ".3g"), (sizes, ".0f")
    return [name, *(" / ".join(format(value, style) for value in pair) for pair, style in pairs)]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    compare("warm-up", [synthetic(99, 8, False)])
    energy = pd.read_csv(DATA / "real" / "strijov_energy_hourly.csv")
    table = [
        compare("8 true terms", (synthetic(seed, 8, False) for seed in range(6))),
        compare("15 true terms", (synthetic(seed, 15, False) for seed in range(6))),
        compare("8 true terms, 4 primitives", (synthetic(seed, 8, True) for seed in range(6))),
        compare("Weekly load, 4 primitives", (weekly_load(energy, hour) for hour in range(0, 168, 11))),
    ]
    print_table(["symeq / LassoLarsCV", "Seconds", "Test RMS error", "Terms"], table)
