"""A data set as a short vector that describes its shape, whatever its units, signs and number of rows."""

import numpy as np

from symeq.arrays import Floats

_DEGREES, _TREND_DEGREE, _BINS = 10, 3, 12
_CYCLES = np.arange(1.5, 20, 0.25)
_ROUNDING = 1e-20


def _standard(values: Floats) -> Floats:
    return (values - values.mean()) / (values.std() or 1.0)


def _along(x: Floats, y: Floats) -> Floats:
    """How fast polynomials converge, how much one wave adds to a trend, and the outline of the curve."""
    u = 2 * (x - x.min()) / (np.ptp(x) or 1.0) - 1
    basis = np.linalg.qr(np.polynomial.legendre.legvander(u, _DEGREES))[0]
    weights = y @ basis
    left = y[:, None] - np.cumsum(basis * weights, axis=1)
    log_rss = np.log(np.mean(left**2, axis=0) + _ROUNDING)
    rest, trend = left[:, _TREND_DEGREE], basis[:, : _TREND_DEGREE + 1]
    waves = np.exp(1j * np.pi * np.outer(_CYCLES, u))
    waves -= waves @ trend @ trend.T
    shares = 2 * np.abs(waves @ rest) ** 2 / (np.sum(np.abs(waves) ** 2, axis=1) * (rest @ rest) + _ROUNDING)
    parts = np.array_split(np.argsort(x, kind="stable"), _BINS)
    outline = np.array([y[part].mean() for part in parts]) * (-1 if weights[1] < 0 else 1)
    ripple = np.array([rest[part].std() for part in parts]) / (rest.std() or 1.0)
    return np.r_[log_rss[1:], np.diff(log_rss), shares.max(), _CYCLES[shares.argmax()], outline, ripple]


FEWEST_ROWS = _BINS


def signature(inputs: Floats, response: Floats) -> Floats:
    """`inputs` is (variables, rows)."""
    y = _standard(response)
    overall = [abs(np.mean(y**3)), np.log(np.mean(y**4) + _ROUNDING), abs(np.mean(np.sign(response)))]
    return np.concatenate([overall, *(_along(x, y) for x in inputs)])
