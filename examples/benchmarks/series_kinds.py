"""Forecasting generated series of many kinds, against the seasonal naive forecast and dense ridge.

Errors are mean absolute errors one period ahead, over those of the seasonal naive forecast, in geometric means.
"""

import warnings

import numpy as np
import scipy
from common import print_table, timed
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import symeq

# (period, periods to learn from, periods to forecast)
SHORT = [(12, 5, 4), (4, 12, 6), (7, 10, 6), (12, 8, 4)]
LONG = [(1, 300, 100), (7, 100, 30), (12, 30, 10), (24, 60, 20)]
SEEDS = range(100, 105)
KINDS = ["seasonal", "trend", "growth", "level shifts", "wandering", "no season", "white", "counts", "sparse counts"]
KINDS += ["gaps", "spikes"]


def generate(kind, period, length, random):
    t, noise = np.arange(length), random.normal(size=length)
    waves = sum(random.normal() / k * np.cos(2 * np.pi * (k * t / period + random.random())) for k in (1, 2, 3))
    season = (waves - waves.mean()) / waves.std() if period > 1 else np.zeros(length)
    sticky = scipy.signal.lfilter([0.7], [1, -0.7], noise)
    rare = random.random(length) < 0.03
    shifts = np.cumsum(random.normal(0, 6, length) * (random.random(length) < 4 / length))
    return {
        "seasonal": 20 + 3 * season + sticky,
        "trend": 20 + 30 * t / length + 3 * season + sticky,
        "growth": 100 * np.exp(2 * t / length + 0.15 * season + 0.04 * sticky),
        "level shifts": 20 + 2 * season + shifts + noise,
        "wandering": 100 + 3 * season + 0.5 * np.cumsum(random.normal(size=length)) + 0.5 * noise,
        "no season": 5 + scipy.signal.lfilter([1], [1, -1.1, 0.3], noise),
        "white": 5 + noise,
        "counts": random.poisson(8 * np.exp(0.5 * season + 0.15 * sticky)).astype(float),
        "sparse counts": random.poisson(0.4 * np.exp(0.7 * season)).astype(float),
        "gaps": np.where(rare, np.nan, 20 + 3 * season + sticky),
        "spikes": 20 + 3 * season + sticky + 15 * rare,
    }[kind]


def dense_ridge(series, period, cut):
    lags = period * min(7, max(cut // period // 4, 1))
    starts = np.arange(lags, len(series), period)
    X, Y = series[starts[:, None] - 1 - np.arange(lags)], series[starts[:, None] + np.arange(period)]
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 4, 29)))
    return ridge.fit(X[starts < cut], Y[starts < cut]).predict(X[starts >= cut]).ravel()


def trial(kind, period, seen, unseen, random):
    """symeq's error, ridge's, the coverage of 95% intervals, and the seconds."""
    series, cut = generate(kind, period, (seen + unseen) * period, random), seen * period
    filled = series.copy()
    for at in np.flatnonzero(np.isnan(series)):
        filled[at] = filled[at - period] if at >= period else np.nanmean(series[:cut])
    actual = series[cut:]

    def error(forecasts):
        return np.nanmean(np.abs(forecasts - actual)) / np.nanmean(np.abs(filled[cut - period : -period] - actual))

    seconds, model = timed(symeq.fit_forecast, series[:cut], period)
    ends = range(cut, len(series), period)[-10:]
    lower, upper = np.hstack([model.predict_interval(series[:end]) for end in ends])
    last = series[ends[0] :]
    coverage = np.mean((lower <= last) & (last <= upper), where=~np.isnan(last))
    return error(model.backtest(series)[cut:]), error(dense_ridge(filled, period, cut)), coverage, seconds


def cells(trials):
    ours, ridge, coverage, _ = np.reshape(trials, (-1, 4)).T
    return [f"{scipy.stats.gmean(ours):.2f} / {scipy.stats.gmean(ridge):.2f}", f"{coverage.mean():.0%}"]


def trials(kind, shapes, seeds=SEEDS):
    return [
        trial(kind, *shape, np.random.default_rng([seed, KINDS.index(kind), *shape]))
        for shape in shapes
        for seed in seeds
    ]


if __name__ == "__main__":
    warnings.simplefilter("ignore", symeq.SymeqWarning)
    found = {kind: [trials(kind, SHORT), trials(kind, LONG)] for kind in KINDS}
    found["all"] = np.swapaxes(list(found.values()), 0, 1)
    header = ["symeq / ridge", "5 to 12 periods", "Coverage", "30 to 300 periods", "Coverage"]
    print_table(header, [[kind, *cells(short), *cells(long)] for kind, (short, long) in found.items()])
    weekly = {kind: trials(kind, [(168, 26, 8)], SEEDS[:1]) for kind in ("seasonal", "wandering", "gaps")}
    rows = [[kind, *cells(each), f"{each[0][-1]:.0f}"] for kind, each in weekly.items()]
    print_table(["26 periods of 168", "symeq / ridge", "Coverage", "Seconds"], rows)
