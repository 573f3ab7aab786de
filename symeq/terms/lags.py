"""Past values of a series, and their means, as symbols."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import sympy

from symeq.arrays import Floats, Ints
from symeq.options import check_count, name_of

_LAGGED = re.compile(r"(.+)\[t(?:-([0-9]{1,9}))?\]", re.DOTALL)


def lag(series: str | sympy.Symbol, steps: int) -> sympy.Symbol:
    """The value of a series so many steps before time t, for the basis of `fit_forecast`.

    >>> lag("s", 24)
    s[t-24]
    """
    check_count("steps", steps, 0)
    return sympy.Symbol(f"{name_of(series)}[t-{steps}]" if steps else f"{name_of(series)}[t]")


@dataclass(frozen=True)
class Window:
    """The mean of `count` values of a series, `stride` steps apart, the latest of them `lag` steps before t."""

    series: str
    lag: int
    count: int = 1
    stride: int = 1

    @classmethod
    def named(cls, name: str) -> "Window":
        """The single value that a symbol stands for. A plain name means the value at time t."""
        match = _LAGGED.fullmatch(name)
        return cls(match[1], int(match[2] or 0)) if match else cls(name, 0)

    @property
    def stem(self) -> str:
        """The name of the series, or of its moving mean."""
        kind = "mean" if self.stride == 1 else "seasonal"
        return self.series if self.count == 1 else f"{self.series}_{kind}{self.count}"

    @property
    def symbol(self) -> sympy.Symbol:
        return lag(self.stem, self.lag)

    @property
    def lags(self) -> Ints:
        return self.lag + self.stride * np.arange(self.count)

    @property
    def reach(self) -> int:
        return self.lag + self.stride * (self.count - 1)


def read_windows(windows: Sequence[Window], series: Mapping[str, Floats], times: Ints) -> Floats:
    """(windows, times): the autoregressive matrix, transposed. No window may reach before the start."""
    values = np.empty((len(windows), len(times)))
    for row, window in zip(values, windows, strict=True):
        row[:] = series[window.series][times - window.lags[:, None]].mean(axis=0)
    return values
