"""Checks of the options that users pass, and their names for messages."""

import numbers
from collections.abc import Iterable, Sequence
from typing import Any

import sympy

from symeq.errors import InputError


def listing(names: Iterable[Any], most: int = 8) -> str:
    """Names for a message, cut short if there are many."""
    names = list(names)
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most} more" if len(names) > most else "")


def name_of(label: Any) -> str:
    return label.name if isinstance(label, sympy.Symbol) else str(label)


def check_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"`{name}` must be one of {listing(choices)}, not {value!r}.")


def check_count(name: str, value: Any, lowest: int = 1) -> None:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) < lowest:
        raise InputError(f"`{name}` must be a whole number of at least {lowest}, not {value!r}.")


def check_positive(name: str, value: Any) -> None:
    if not isinstance(value, numbers.Real) or not float(value) > 0:
        raise InputError(f"`{name}` must be a number above zero, not {value!r}.")


def check_time_limit(seconds: Any) -> None:
    if seconds is not None:
        check_positive("time_limit", seconds)
