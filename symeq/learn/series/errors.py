"""The errors that a forecast's intervals resample."""

import math
from collections.abc import Sequence

import numpy as np

from symeq.arrays import Floats
from symeq.errors import InputError
from symeq.results.equation import Equation

_ERRORS_KEPT, _FEWEST_KEPT = 50_000, 500
# Errors may grow as these powers of the forecast: not at all, as for counts, or in proportion.
_POWERS = (0.0, 0.5, 1.0)
# The gain in log likelihood from which they count as growing.
_PRICE = 2.0


def optimism(unseen: Sequence[Floats], residuals: Floats) -> float:
    """How many times larger the errors are on periods that had no say in the choice of terms."""
    pairs = [
        (errors[known], own[known])
        for errors, own in zip(unseen, residuals.T, strict=False)
        if (known := np.isfinite(errors)).any()
    ]
    outer, inner = (sum(float(np.abs(pair[which]).sum()) for pair in pairs) for which in (0, 1))
    return outer / inner if inner > 0 else 1.0


def past_errors(
    equations: Sequence[Equation], residuals: Floats, forecasts: Floats, least_factor: float
) -> tuple[Floats, Floats]:
    """The residuals of the latest periods at their size on unseen data, and their forecasts, both (periods, steps).

    A blank takes the error of another period at the same step.
    """
    factors = [math.sqrt(2 * each.rows / max(each.degrees_of_freedom, 1) - 1) for each in equations]
    errors, known = residuals * np.maximum(factors, least_factor), np.isfinite(residuals)
    periods = np.flatnonzero(known.mean(axis=1) > 0.5)[-max(_ERRORS_KEPT // len(equations), _FEWEST_KEPT) :]
    if not len(periods):
        raise InputError("Every period of the series is mostly blank, or has blank lags. Fill in the blanks.")
    random, steps = np.random.default_rng(0), np.arange(len(equations))
    others = np.column_stack([random.choice(np.flatnonzero(column), len(periods)) for column in known.T])
    rows = np.where(known[periods], periods[:, None], others)
    return errors[rows, steps], forecasts[rows, steps]


def error_power(errors: Floats, forecasts: Floats) -> float:
    """The power of the forecast with which the errors grow, by Laplace's likelihood with a scale per step."""
    if not ((forecasts > 0).all() and errors.any(axis=0).all()):
        return 0.0

    def log_likelihood(power: float) -> float:
        scales = np.abs(errors / forecasts**power).mean(axis=0)
        return float(-np.log(scales * forecasts**power).sum()) - _PRICE * (power > 0)

    return max(_POWERS, key=log_likelihood)
