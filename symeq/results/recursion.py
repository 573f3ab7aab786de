"""Running the equations of a forecast forwards, each on the values that those before it gave."""

from collections.abc import Mapping, Sequence

import numpy as np
import sympy

from symeq.arrays import Floats, Ints
from symeq.results.equation import Equation
from symeq.terms.design import Design
from symeq.terms.lags import Window, read_windows


class Recurrence:
    """One equation, with the windows that it reads."""

    def __init__(self, equation: Equation, windows: Mapping[sympy.Symbol, Window], own: str) -> None:
        symbols = [symbol for symbol in equation.symbols if symbol in equation._needed]
        self.coefficients = equation.coefficients
        self.design, self.windows = Design.of(equation.terms, symbols), [windows[symbol] for symbol in symbols]
        self.own_lags = np.array(
            sorted({k for each in self.windows if each.series == own for k in each.lags}), np.int64
        )
        # The inputs are `mixing` times the series at `own_lags`, plus what the outside series give.
        self.mixing = np.zeros((len(symbols), len(self.own_lags)))
        for row, window in zip(self.mixing, self.windows, strict=True):
            if window.series == own:
                row[np.isin(self.own_lags, window.lags)] = 1 / window.count

    def predict(self, series: Mapping[str, Floats], times: Ints) -> Floats:
        """From series that are known."""
        return self.coefficients @ self.design(read_windows(self.windows, series, times))


def run_forward(
    recurrences: Sequence[Recurrence],
    outside: Mapping[str, Floats],
    paths: Floats,
    start: int,
    phase: int,
    power: float,
) -> None:
    """Add each equation's value to `paths`, of shape (times, paths), which holds noise from `start` on.

    The noise is first multiplied by that value to the `power`.
    Time `start` is step `phase` of the period. In `outside` the forecast series itself is zero.
    """
    period = len(recurrences)
    firsts = start + (np.arange(period) - phase) % period
    known = [
        read_windows(each.windows, outside, np.arange(first, len(paths), period))
        for each, first in zip(recurrences, firsts, strict=True)
    ]
    with np.errstate(all="ignore"):
        for time in range(start, len(paths)):
            step = (time - start + phase) % period
            each = recurrences[step]
            inputs = each.mixing @ paths[time - each.own_lags] + known[step][:, (time - start) // period, None]
            value = each.coefficients @ each.design(inputs)
            paths[time] = value + (paths[time] * np.abs(value) ** power if power else paths[time])
