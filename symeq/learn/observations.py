"""The arguments that every regression shares: a table, a response, error bars and the symbols in use."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from symeq.columns import as_array, as_numbers
from symeq.errors import InputError
from symeq.options import name_of
from symeq.rows import Block, ColumnRows, PartitionRows, Rows, survey
from symeq.tables import Table

# Rows kept for estimating the noise and checking the residuals.
_SAMPLE, _SAMPLE_CELLS = 20_000, 30_000_000


@dataclass(frozen=True, eq=False)
class Observations:
    response: sympy.Symbol
    symbols: tuple[sympy.Symbol, ...]
    columns: tuple[str, ...]
    rows: Rows
    count: int
    """The rows without blanks."""
    sample: Block
    """All of them, or a few thousand at even steps."""

    @classmethod
    def read(
        cls,
        table: Table,
        y: Any,
        symbols: Iterable[sympy.Symbol] | None,
        sigma: Any = None,
        weights: Any = None,
    ) -> "Observations":
        """Without `symbols`, every numeric column that has no other role is a variable."""
        name, values = table.beside(y, "y")
        response = as_numbers(values, name)
        taken = {name_of(given) for given in (sigma, weights) if isinstance(given, str | sympy.Symbol)}
        if table.is_name(y) or _is_column(table, name, response):
            taken.add(name)
        else:
            while name in table.columns:
                name = "f" if name == "y" else name + "_"
        lazy = table.partitions is not None
        if symbols is None:
            symbols = [sympy.Symbol(variable) for variable in table.variables(excluding=taken, keep_blank=lazy)]
            if not symbols:
                raise InputError(f"The data has no numeric column to explain {name!r} with.")
        symbols = table.match(symbols)
        if any(symbol.name == name for symbol in symbols):
            raise InputError(f"The response {name!r} is also an input, so it would explain itself. Leave it out.")
        names = [symbol.name for symbol in symbols]
        held = ColumnRows.of(table, names, (name, response), sigma, weights)
        rows: Rows = PartitionRows.of(table, names, name, sigma, weights) if lazy else held
        count, sample = survey(rows, min(_SAMPLE, _SAMPLE_CELLS // max(len(names), 1)))
        if count < 2:
            blanks = held.blanks()
            cause = f" The others have blanks, most of all in {blanks}." if blanks else ""
            raise InputError(f"{count} of the {rows.length:,} rows can be used, and a fit needs at least 2.{cause}")
        return cls(sympy.Symbol(name), symbols, table.names, rows, count, sample)


def _is_column(table: Table, name: str, response: np.ndarray) -> bool:
    """Whether the response was taken out of the table, as in fit(frame, frame["y"])."""
    if name not in table.columns:
        return False
    column = as_array(table.raw(name), name)
    return column.dtype.kind in "biuf" and np.array_equal(column, response, equal_nan=True)
