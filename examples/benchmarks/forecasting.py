"""Forecasting: day-ahead load against dense ridge, and the Silverbox circuit against SysIdentPy's FROLS.

An argument names a CSV file of the R package fpp2's `elecdemand`, to try half-hourly load as well.
"""

import sys

import numpy as np
import pandas as pd
from common import DATA, print_table, timed
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sysidentpy.basis_function import Polynomial
from sysidentpy.model_structure_selection import FROLS
from sysidentpy.parameter_estimation import LeastSquares

import symeq


def dense_ridge(load, temperature, weekday, period, cut):
    """Forecasts from `cut` on, and the number of terms: a week of load, two days of temperature, the weekday."""
    starts = np.arange(7 * period, len(load), period)
    ahead, before = starts[:, None] + np.arange(period), starts[:, None] - 1 - np.arange(7 * period)
    X = np.hstack([load[before], temperature[ahead], temperature[ahead - period], np.eye(7)[weekday[starts]]])
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 3, 25), alpha_per_target=True))
    return ridge.fit(X[starts < cut], load[ahead][starts < cut]).predict(X[starts >= cut]).ravel(), X.shape[1] + 1


def day_ahead(load, temperature, period, days):
    """`load` has dates and whole days, of which the last `days` are forecast."""
    cut, actual, weekday = len(load) - days * period, load.to_numpy(float), load.index.day_of_week.to_numpy()
    flagged = {"temperature": temperature.to_numpy(), "weekend": weekday >= 5}

    def mape(forecasts):
        return f"{np.mean(np.abs(forecasts / actual[cut:] - 1)):.2%}"

    table = []
    for name, series, outside in [("weekend flags", actual, flagged), ("dates", load, {"temperature": temperature})]:
        seconds, model = timed(symeq.fit_forecast, series[:cut], period, outside)
        inside = []
        for end in range(cut, len(load) - 3 * period, 3 * period):
            lower, upper = model.predict_interval(series[:end], outside, periods=3)
            inside.append((lower < actual[end : end + 3 * period]) & (actual[end : end + 3 * period] < upper))
        coverage = " / ".join(f"{share:.0%}" for share in np.reshape(inside, (-1, 3, period)).mean(axis=(0, 2)))
        size = np.median([len(equation.terms) for equation in model.equations])
        table.append([f"symeq, {name}", mape(model.backtest(series, outside)[cut:]), size, coverage, f"{seconds:.1f}"])
    seconds, (forecasts, size) = timed(dense_ridge, actual, temperature.to_numpy(), weekday, period, cut)
    table.append(["dense ridge", mape(forecasts), size, "", f"{seconds:.1f}"])
    print_table(["Model", "MAPE", "Median terms", "95% intervals cover, day 1 / 2 / 3", "Seconds"], table)


def silverbox(lags, max_terms):
    train, test = (pd.read_csv(DATA / "real" / f"silverbox_{name}.csv") for name in ("multisine", "arrow"))

    def millivolts(forecasts):
        return f"{1000 * np.sqrt(np.mean((forecasts - test.y[lags:].to_numpy()) ** 2)):.3f}"

    model = symeq.fit_forecast(train.y, 1, train[["u"]], lags=lags, degree=3, max_terms=max_terms)
    size = len(model.equations[0].terms)
    one_step = model.backtest(test.y, test[["u"]])[lags:]
    free = model.predict(test.y[:lags], test[["u"]], periods=len(test) - lags)
    row = [lags, max_terms, size, millivolts(one_step), millivolts(free)]
    # FROLS reads no lag 0, so its input is moved one step early to give it the same candidates.
    (u, y), (u_test, y_test) = (
        (part[["u"]].shift(-1).fillna(0).to_numpy(), part[["y"]].to_numpy()) for part in (train, test)
    )
    options = {"order_selection": False, "estimator": LeastSquares(), "basis_function": Polynomial(degree=3)}
    peer = FROLS(ylag=lags, xlag=lags + 1, n_terms=size, **options).fit(X=u, y=y)
    for steps in (1, None):
        row.append(millivolts(peer.predict(X=u_test, y=y_test, steps_ahead=steps)[lags:, 0]))
    return row


if __name__ == "__main__":
    energy = pd.read_csv(DATA / "real" / "strijov_energy_hourly.csv", parse_dates=["time"], index_col="time")
    energy = energy[: len(energy) // 24 * 24]
    day_ahead(energy.consumption, energy.temperature, 24, 365)
    for path in sys.argv[1:]:
        victoria = pd.read_csv(path)
        victoria.index = pd.date_range("2014-01-01", periods=len(victoria), freq="30min")
        day_ahead(victoria.Demand, victoria.Temperature, 48, 90)
    header = ["Lags", "max_terms", "Terms", "One step (mV)", "Free run (mV)", "FROLS one step", "FROLS free run"]
    print_table(header, [silverbox(lags, max_terms) for lags in (2, 3, 4) for max_terms in (7, 10, None)])
