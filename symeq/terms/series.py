"""A series with its outside series and its dates, checked and aligned."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from symeq.arrays import Floats
from symeq.columns import as_floats
from symeq.errors import InputError
from symeq.options import listing, name_of
from symeq.tables import Table
from symeq.terms.calendar import Clock


@dataclass(frozen=True, eq=False)
class Series:
    name: str
    values: Floats
    clock: Clock | None

    @classmethod
    def read(cls, given: Any, name: str, time: Any = None) -> "Series":
        """It takes `name` unless it has its own. Its dates are `time`, or else its index."""
        table = Table.read(given)
        if len(table.names) != 1:
            raise InputError(
                f"{name!r} must be one series, not {len(table.names)} columns. Give others as `exogenous`."
            )
        name = table.names[0] if table.named else name
        values = as_floats(table.numbers(table.names[0]), name)
        if time is None:
            return cls(name, values, None if table.index is None else Clock.read(table.index, name))
        if (clock := Clock.read(time, name)) is None or len(time) < len(values):
            raise InputError(f"`time` must hold a date for each of the {len(values):,} values. Convert text to dates.")
        return cls(name, values, clock)

    def outside(self, exogenous: Any, ahead: int = 0) -> dict[str, Floats]:
        """The outside series over this one and so many steps `ahead`.

        They are matched by date if both have dates, and else start together.
        """
        if exogenous is None:
            return {}
        columns = exogenous if hasattr(exogenous, "keys") else Table.read(exogenous, prefix="u").columns
        aligned, length = {}, len(self.values) + ahead
        for label in columns.keys():  # noqa: SIM118  (iterating a frame need not give its names)
            name = name_of(label)
            other = Series.read({name: columns[label]}, name)
            start = other.clock.steps_to(self.clock, self.name) if other.clock and self.clock else 0
            if start < 0 or len(other.values) - start < length:
                span = "the history and the forecast" if ahead else "the series"
                gap = f"starts {-start:,}" if start < 0 else f"ends {start + length - len(other.values):,}"
                raise InputError(
                    f"The outside series {name!r} does not cover {span}: it {gap} steps too "
                    f"{'late' if start < 0 else 'early'}. Extend it."
                )
            aligned[name] = other.values[start : start + length]
        return aligned


def check_present(values: Floats, name: str) -> None:
    if np.isnan(values).any():
        raise InputError(f"{name!r} has blanks where the forecast needs it, so it does not cover it. Fill them in.")


def check_names(given: Any, needed: Any) -> None:
    if missing := [name for name in needed if name not in given]:
        raise InputError(f"The forecast needs the outside series {listing(missing)}. Pass exogenous={{name: values}}.")
