"""Class labels as whole-number codes."""

import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symeq.arrays import Floats
from symeq.columns import as_array
from symeq.errors import InputError
from symeq.options import listing
from symeq.tables import Table

MOST_CLASSES = 50


@dataclass(frozen=True, eq=False)
class Labels:
    classes: np.ndarray
    table: Table
    """With the codes in place of the labels, if those were among its columns."""
    codes: Any
    """To pass on as `y`: that column's name, or the codes."""

    @classmethod
    def read(cls, table: Table, y: Any) -> "Labels":
        name, given = table.beside(y, "y")
        classes, codes = _encode(_plain(given, name), name)
        if table.is_name(y) or (name in table.columns and _plain(table.raw(name), name) == _plain(given, name)):
            return cls(classes, replace(table, columns={**table.columns, name: codes}), name)
        return cls(classes, table, codes)


def check_classes(classes: np.ndarray, family: str) -> None:
    """Those of the rows in use."""
    names = listing(classes.tolist())
    if len(classes) < 2:
        raise InputError(f"The rows in use are all of one class, {names}. Give at least two classes.")
    if len(classes) > 2 and family == "binomial":
        raise InputError(f'There are {len(classes)} classes: {names}. Use family="multinomial".')


def _plain(column: Any, name: str) -> list[Any]:
    """Python values, with None for a blank."""
    values = (getattr(value, "value", value) for value in as_array(column, name).tolist())
    return [
        value if isinstance(value, str) or (isinstance(value, numbers.Real) and value == value) else _other(value, name)
        for value in values
    ]


def _other(value: Any, name: str) -> Any:
    if isinstance(value, np.bool_):
        return bool(value)
    if value is None or isinstance(value, float) or type(value).__name__ == "NAType":
        return None
    raise InputError(f"The labels in {name!r} must be text or numbers, not {type(value).__name__}. Convert them.")


def _encode(labels: list[Any], name: str) -> tuple[np.ndarray, Floats]:
    distinct = set(labels) - {None}
    if len(distinct) > MOST_CLASSES:
        raise InputError(
            f"{name!r} holds {len(distinct):,} different labels, and the limit is {MOST_CLASSES} classes. "
            "Leave out `family` if it is a measurement."
        )
    if len({isinstance(label, str) for label in distinct}) > 1:
        raise InputError(f"The labels in {name!r} mix text and numbers. Convert them to one kind.")
    numbering = {label: code for code, label in enumerate(sorted(distinct))}
    return np.array(list(numbering)), np.array([numbering.get(label, np.nan) for label in labels], np.float64)
