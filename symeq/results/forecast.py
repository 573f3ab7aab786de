"""The result of fitting a series: one equation for each step of its period."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from symeq.arrays import Floats
from symeq.errors import InputError, warn
from symeq.options import check_count
from symeq.results.base import Result
from symeq.results.equation import Equation
from symeq.results.forms import Label, Line
from symeq.results.intervals import Interval, check_level
from symeq.results.kinds import storable
from symeq.results.names import name_latex
from symeq.results.recursion import Recurrence, run_forward
from symeq.results.summary import aligned, report
from symeq.terms.calendar import Clock
from symeq.terms.gaps import fill_gaps
from symeq.terms.lags import Window
from symeq.terms.series import Series, check_names, check_present

storable("window")(Window)
storable("clock")(Clock)

_PATHS = 2000
# The most steps ahead, and with intervals, whose paths then take 800 MB.
_FURTHEST, _FURTHEST_INTERVAL = 10_000_000, 50_000


@storable("forecast")
@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Result):
    """Equations that give the next period of a series from its past and from outside series. Immutable.

    Periods are counted back from the end of the series that was fitted. A history without dates must end
    where a period ends. Outside series are matched to it by date if both have dates, and else start with it.
    """

    name: str
    equations: tuple[Equation, ...]
    """One for each step of the period. None reads the series later than the end of the period before."""
    windows: Mapping[sympy.Symbol, Window]
    """What each symbol stands for."""
    exogenous: tuple[str, ...]
    clock: Clock | None
    """It starts with the first period after the series that was fitted."""
    errors: Floats
    """(periods, steps): past errors, scaled to their size on unseen data. Intervals resample them."""
    warnings: tuple[str, ...]
    error_power: float = 0.0
    """Errors grow as this power of the forecast: 0, 0.5 as for counts, or 1."""
    error_levels: Floats | None = None
    """The forecasts that `errors` belong to, if they grow."""
    fills_gaps: bool = False
    """Whether blanks in a history get stand-ins, as they do with the default terms."""

    @property
    def period(self) -> int:
        return len(self.equations)

    @property
    def complete(self) -> bool:
        """False if the time limit cut a search short."""
        return all(equation.search.stopped_by != "time limit" for equation in self.equations)

    @cached_property
    def reach(self) -> int:
        """How many values a history needs."""
        return max(
            [1, *(window.reach - step for step, each in enumerate(self._recurrences) for window in each.windows)]
        )

    def predict(self, history: Any, exogenous: Any = None, *, periods: int = 1, time: Any = None) -> Floats:
        """The `periods * period` values after `history`. Later periods run freely on the forecasts before them.

        Args:
            history: The series up to now.
            exogenous: The outside series, over the history and the forecast.
            time: The dates of the history, if the model has calendar effects and the history has no index.
        """
        self._check_horizon(periods, _FURTHEST)
        return self._run(history, exogenous, time, np.zeros(((periods + 1) * self.period, 1)))[:, 0]

    def predict_interval(
        self, history: Any, exogenous: Any = None, *, level: float = 0.95, periods: int = 1, time: Any = None
    ) -> Interval:
        """(lower, upper): where each value of `predict` falls with probability `level`, given the outside series.

        It simulates many futures, each with its own draw of whole periods of past errors.
        """
        check_level(level)
        self._check_horizon(periods, _FURTHEST_INTERVAL)
        generator, count = np.random.default_rng(0), len(self.errors)
        errors = self.errors if self.error_levels is None else self.errors / self.error_levels**self.error_power
        noise = errors[generator.integers(count, size=(periods + 1, _PATHS))].transpose(0, 2, 1)
        # A few periods of errors leave their size in doubt, and show no tails.
        noise = noise.reshape(-1, _PATHS) * np.sqrt(
            (freedom := max(count / 2, 1)) / generator.chisquare(freedom, _PATHS)
        )
        paths = self._run(history, exogenous, time, noise)
        tail = (1 - level) / 2
        # A path that overflowed may lie on either side.
        lower = np.quantile(np.where(np.isnan(paths), -np.inf, paths), tail, axis=1, method="lower")
        return Interval(lower, np.quantile(np.where(np.isnan(paths), np.inf, paths), 1 - tail, axis=1, method="higher"))

    def backtest(self, series: Any, exogenous: Any = None, *, time: Any = None) -> Floats:
        """For each value of a series, its forecast from the end of the period before. NaN where lags are missing."""
        own, known, phase = self._read(series, exogenous, time, 0)
        forecasts, length = np.full(len(own.values), np.nan), len(own.values)
        for step, each in enumerate(self._recurrences):
            times = np.arange((length - phase + step) % self.period, length, self.period)
            times = times[times - step >= self.reach]
            forecasts[times] = each.predict(known | {self.name: own.values}, times)
        return forecasts

    def summary(self) -> str:
        """The size and the typical error of each step's equation, as text."""
        scatters = np.sqrt(np.mean(self.errors**2, axis=0))
        rows = [
            [str(step), str(len(equation.terms)), f"{equation.r_squared:.4f}", f"{scatter:.3g}"]
            for step, (equation, scatter) in enumerate(zip(self.equations, scatters, strict=True))
        ]
        table = aligned([["step", "terms", "R²", "expected RMS error"], *rows])
        return report([repr(self), "", *table], self.warnings)

    @cached_property
    def _recurrences(self) -> list[Recurrence]:
        return [Recurrence(equation, self.windows, self.name) for equation in self.equations]

    def _check_horizon(self, periods: int, furthest: int) -> None:
        check_count("periods", periods)
        if periods * self.period > furthest:
            raise InputError(
                f"{periods * self.period:,} steps ahead is beyond the limit of {furthest:,}. Ask for fewer."
            )

    def _read(self, history: Any, exogenous: Any, time: Any, ahead: int) -> tuple[Series, dict[str, Floats], int]:
        """The history, the outside and calendar series, and the step of the period that follows the history."""
        own, phase = Series.read(history, self.name, time), 0
        known = own.outside(exogenous, ahead)
        check_names(known, self.exogenous)
        known = {name: known[name] for name in self.exogenous}
        if self.clock and own.clock:
            phase = (self.clock.steps_to(own.clock, own.name) + len(own.values)) % self.period
            known = replace(own.clock, zone=self.clock.zone).effects(len(own.values) + ahead) | known
        if {window.series for each in self._recurrences for window in each.windows} - {self.name, *known}:
            raise InputError("The model has calendar effects, so the history needs a datetime index or `time`.")
        if len(own.values) < self.reach + phase:
            raise InputError(
                f"The history has {len(own.values):,} values, which is shorter than the model's lags. "
                f"Give at least {self.reach + phase:,}."
            )
        if self.fills_gaps:
            now = len(own.values)
            own = replace(own, values=fill_gaps(own.values, self.period))
            known |= {
                name: np.r_[fill_gaps(known[name][:now], self.period), known[name][now:]] for name in self.exogenous
            }
        return own, known, phase

    def _run(self, history: Any, exogenous: Any, time: Any, noise: Floats) -> Floats:
        """(times, paths). `noise` starts with a period and is one period longer than the forecast."""
        ahead = len(noise) - self.period
        own, known, phase = self._read(history, exogenous, time, ahead)
        start = self.reach + phase
        past, known = own.values[-start:], {name: values[-start - ahead :] for name, values in known.items()}
        sources = known | {self.name: np.r_[past, np.zeros(ahead)]}
        for step, each in enumerate(self._recurrences):
            times = np.arange(start + (step - phase) % self.period, start + ahead, self.period)
            for window in each.windows:
                check_present(sources[window.series][times - window.lags[:, None]], window.series)
        paths = np.vstack([past[:, None].repeat(noise.shape[1], axis=1), noise[phase : phase + ahead]])
        run_forward(self._recurrences, known | {self.name: np.zeros(len(paths))}, paths, start, phase, self.error_power)
        if (lost := np.mean(~np.isfinite(paths[start:]), axis=1) > 0.5).any():
            warn(f"The forecast overflows, or leaves the range where its terms are defined, at step {np.argmax(lost)}.")
        return paths[start:]

    def _lines(self) -> Sequence[Line]:
        if self.period == 1:
            return self.equations[0]._lines()
        name = self.equations[0].response.name
        return [
            (Label(f"{name} at step {step}", f"{name_latex(name)}^{{({step})}}"), equation.parametrised())
            for step, equation in enumerate(self.equations)
        ]

    @property
    def _variables(self) -> Sequence[sympy.Symbol]:
        return tuple(self.windows)
