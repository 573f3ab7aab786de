"""The names under which results, and the records inside them, are saved.

One line makes a frozen dataclass storable, be it a result, a subclass of one or a nested record::

    @storable("forecast")
    @dataclass(frozen=True, eq=False, repr=False)
    class Forecast(Result): ...

Its fields may hold None, bools, numbers, text, tuples, mappings, numpy arrays, sympy expressions and other
storable records. They are checked against their annotations when loading. Saved files must load for ever, so
never rename a kind or a field, and give a default to any field added later. The module must be in this package,
where `load` looks for kinds.
"""

import importlib
import pkgutil
from collections.abc import Callable
from typing import TypeVar

Record = TypeVar("Record", bound=type)

KINDS: dict[str, type] = {}


def storable(kind: str) -> Callable[[Record], Record]:
    def register(record: Record) -> Record:
        if KINDS.setdefault(kind, record) is not record:
            raise TypeError(f"The kind {kind!r} already belongs to {KINDS[kind].__name__}.")
        return record

    return register


def register_all() -> None:
    for module in pkgutil.iter_modules(importlib.import_module(__package__).__path__):
        importlib.import_module(f"{__package__}.{module.name}")
