"""The comparison in Strijov's slides, redone: seven ways to choose the terms of tomorrow's load at noon.

The candidates are the last week's hourly load, the day's temperatures and the weekday. The last 365 days are the
test. Errors are mean squares as a share of the load's variance.
"""

import warnings

import numpy as np
import pandas as pd
from benchmarks.common import DATA, print_table
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import Lars, LassoCV, LinearRegression, OrthogonalMatchingPursuitCV, RidgeCV
from sklearn.model_selection import GridSearchCV

import symeq

TEST_DAYS = 365


def autoregressive_matrix(energy):
    """One row a day, standardised on the training days."""
    midnights, load = np.arange(168, len(energy) - 23, 24), energy.consumption.to_numpy(float)
    lags = load[midnights[:, None] - 1 - np.arange(168)]
    temperatures = energy.temperature.to_numpy()[midnights[:, None] + np.arange(13)]
    weekdays = energy.weekday.to_numpy()[midnights, None] == np.arange(2, 8)
    table = np.column_stack([lags, temperatures, weekdays, load[midnights + 12]])
    table = (table - table[:-TEST_DAYS].mean(axis=0)) / table[:-TEST_DAYS].std(axis=0)
    return table[:, :-1], table[:, -1]


def coefficients_by_method(X, y):
    """The data are centred, so no method needs a constant."""
    names = [f"x{at}" for at in range(X.shape[1])]
    for name, method in [("Add/Del", "add-del"), ("Exact search", "auto")]:
        equation = symeq.fit(X, y, basis=names, method=method, noise="constant")
        found = dict(zip(map(str, equation.terms), equation.coefficients, strict=True))
        yield name, np.array([found.get(column, 0.0) for column in names])
    kept = SequentialFeatureSelector(LinearRegression(), tol=1e-3, cv=3).fit(X, y).support_
    yield "Stepwise", LinearRegression().fit(X * kept, y).coef_ * kept
    yield "Ridge", RidgeCV(np.logspace(-3, 3, 25)).fit(X, y).coef_
    yield "Lasso", LassoCV(max_iter=5000).fit(X, y).coef_
    # Choosing the number of steps does better than LarsCV on these collinear lags.
    yield "LARS", GridSearchCV(Lars(), {"n_nonzero_coefs": range(2, 41, 2)}).fit(X, y).best_estimator_.coef_
    yield "Orthogonal matching pursuit", OrthogonalMatchingPursuitCV().fit(X, y).coef_


def comparison(X, y):
    train, rows = slice(-TEST_DAYS), len(y) - TEST_DAYS
    full_variance = np.linalg.lstsq(X[train], y[train])[1][0] / (rows - X.shape[1])
    for name, coefficients in coefficients_by_method(X[train], y[train]):
        squares, size = (y - X @ coefficients) ** 2, np.count_nonzero(coefficients)
        misfit, chosen = rows * np.log(squares[train].mean()), X[train][:, coefficients != 0]
        criteria = (
            misfit + 2 * size,
            misfit + size * np.log(rows),
            squares[train].sum() / full_variance - rows + 2 * size,
        )
        errors = f"{squares[train].mean():.4f}", f"{squares[-TEST_DAYS:].mean():.4f}"
        yield [
            name,
            *errors,
            *(f"{value:.0f}" for value in criteria),
            f"{np.log10(np.linalg.cond(chosen.T @ chosen)):.1f}",
            size,
        ]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table = comparison(*autoregressive_matrix(pd.read_csv(DATA / "real" / "strijov_energy_hourly.csv")))
    print_table(["Method", "Training error", "Test error", "AIC", "BIC", "Cp", "log₁₀ κ(XᵀX)", "Terms"], table)
