"""Evenly spaced dates, and the calendar effects that follow from them."""

import datetime
import zoneinfo
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symeq.arrays import Floats
from symeq.columns import as_array
from symeq.errors import InputError

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_DAY = np.timedelta64(1, "D")
_A_MONDAY = np.datetime64("2001-01-01")
_DAYS_IN_A_YEAR = 365.2425


@dataclass(frozen=True)
class Clock:
    """The dates start, start + step, start + 2 step, ..."""

    start: np.datetime64
    step: np.timedelta64
    """A duration, or whole months."""
    zone: str | None = None
    """If given, `start` is in UTC and the calendar is this time zone's."""

    @classmethod
    def read(cls, dates: Any, name: str) -> "Clock | None":
        """None for anything but dates, after checking that numbers too are evenly spaced."""
        if hasattr(dates, "to_timestamp") and hasattr(dates, "freq"):  # A pandas PeriodIndex.
            dates = dates.to_timestamp()
        dates = dates.to_series() if hasattr(dates, "to_series") else dates
        stamps, zone = as_array(dates, name), _zone_of(dates)
        if stamps.dtype.kind in "OU" and all(map(_is_date, stamps)):
            stamps = stamps.astype("datetime64[us]")
        if stamps.dtype.kind not in "Mmiuf" or len(stamps) < 2:
            return None
        if stamps.dtype.kind != "M":
            steps = np.diff(stamps.astype(np.float64))
            if not (even := np.isclose(steps, np.median(steps), rtol=0.01, atol=0) & (steps > 0)).all():
                raise _uneven(stamps, even, name)
            return None
        stamps = stamps.astype("datetime64[us]")
        # Daily values in a zone with summer time are even only on its own clocks.
        local = _local(stamps, zone) if zone else stamps
        steps, months = np.diff(stamps), local.astype("datetime64[M]")
        monthly = np.diff(local).min() >= 28 * _DAY and np.ptp(np.diff(local)) <= 3 * _DAY and np.ptp(steps) >= _DAY
        options = [(months, None)] if monthly else [(local, None), (stamps, zone)][:: 1 if steps[0] >= _DAY else -1]
        for values, own_zone in options:
            if (even := _are_even(values)).all():
                return cls(values[0], values[1] - values[0], own_zone)
        raise _uneven(local, even, name)

    def shifted(self, steps: int) -> "Clock":
        return replace(self, start=self.start + steps * self.step)

    def steps_to(self, other: "Clock", name: str) -> int:
        """How many steps later the other clock starts."""
        same_kind = (self.step.dtype, self.zone is None) == (other.step.dtype, other.zone is None)
        if not same_kind or self.step != other.step or (other.start - self.start) % self.step:
            raise InputError(
                f"The dates of {name!r} are not on the grid of {self}, but {other}. Resample it to that grid."
            )
        return int((other.start - self.start) // self.step)

    def effects(self, length: int) -> dict[str, Floats]:
        """Flags for the days of the week, and waves over the day and the year, as far as the step resolves them."""
        stamps = (self.start + np.arange(length) * self.step).astype("datetime64[us]")
        days = ((_local(stamps, self.zone) if self.zone else stamps) - _A_MONDAY) / _DAY
        step, effects = self.step.astype("timedelta64[us]") / _DAY, {}
        if step <= 1:
            weekday = np.floor(days) % 7
            effects = {"weekend": 1.0 * (weekday >= 5)} | {
                day: 1.0 * (weekday == at) for at, day in enumerate(WEEKDAYS)
            }
        for cycle, span in (("day", 1.0), ("year", _DAYS_IN_A_YEAR)):
            if 3 * step < span:
                angles = 2 * np.pi * (days % span) / span
                effects |= {f"sin_{cycle}": np.sin(angles), f"cos_{cycle}": np.cos(angles)}
        return effects

    def cycles_within(self, length: int) -> set[str]:
        """The effects that so many steps see often enough to learn: the year's waves need two years."""
        years = length * (self.step.astype("timedelta64[us]") / _DAY) / _DAYS_IN_A_YEAR
        return {name for name in self.effects(1) if years >= 2 or not name.endswith("_year")}

    def __str__(self) -> str:
        step = self.step if self.step.dtype == "timedelta64[M]" else self.step.item()
        return f"one every {step} from {np.datetime_as_string(self.start, 's')} {'UTC' if self.zone else 'local time'}"


def _is_date(stamp: Any) -> bool:
    """Text counts if it is in ISO form, as a file's dates are when nobody asks to parse them."""
    try:
        return isinstance(stamp, datetime.date) or ("-" in stamp and bool(datetime.datetime.fromisoformat(stamp)))
    except (TypeError, ValueError):
        return False


def _zone_of(dates: Any) -> str | None:
    import narwhals

    series = narwhals.from_native(dates, series_only=True, pass_through=True)
    return getattr(series.dtype, "time_zone", None) if isinstance(series, narwhals.Series) else None


def _local(stamps: np.ndarray, zone: str) -> np.ndarray:
    """What the zone's clocks show at these times in UTC."""
    try:
        offset = zone.removeprefix("UTC")
        rules = datetime.datetime.strptime(offset, "%z").tzinfo if offset[:1] in ("+", "-") else zoneinfo.ZoneInfo(zone)
    except (KeyError, ValueError):
        raise InputError(f"The time zone {zone!r} is unknown. Convert to one such as 'Europe/Paris'.") from None
    # Clocks change only on the quarter hour.
    quarters, which = np.unique(stamps.astype("datetime64[15m]"), return_inverse=True)
    moments = (moment and moment.replace(tzinfo=datetime.UTC).astimezone(rules) for moment in quarters.tolist())
    return stamps + np.array([moment and moment.utcoffset() for moment in moments], "timedelta64[us]")[which]


def _are_even(stamps: np.ndarray) -> np.ndarray:
    steps = np.diff(stamps)
    return (steps == np.sort(steps)[len(steps) // 2]) & (steps.astype(np.int64) > 0)


def _uneven(stamps: np.ndarray, even: np.ndarray, name: str) -> InputError:
    at = int(np.argmin(even))
    return InputError(
        f"The time index of {name!r} is uneven: {stamps[at]} is followed by {stamps[at + 1]}. Sort it, drop "
        "repeats and leave gaps as blanks (in pandas: asfreq)."
    )
