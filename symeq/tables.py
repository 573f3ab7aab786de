"""What users pass, as a table of named, checked columns."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from symeq.arrays import Floats
from symeq.columns import TEXT_SAMPLE, as_array, as_floats, as_numbers, numbers_or_none
from symeq.errors import InputError, warn
from symeq.options import listing, name_of

MOST_VARIABLES = 20_000


def as_matrix(values: Any, name: str, spare: int = 0) -> Floats:
    """A finite 2-D array with at least one row, and `spare` columns of zeros after its own."""
    table = Table.read(values, prefix=f"{name} column ")
    matrix = np.zeros((table.length, len(table.names) + spare), order="F")
    for place, column in enumerate(table.names):
        matrix[:, place] = as_floats(table.numbers(column), column)
        if np.isnan(matrix[:, place]).any():
            raise InputError(f"{name!r} holds blanks (NaN). Remove those rows.")
    return matrix


def _check_width(count: int) -> None:
    if not 0 < count <= MOST_VARIABLES:
        raise InputError(f"The data has {count:,} columns. It needs from 1 to {MOST_VARIABLES:,}, one per variable.")


def _is_single(value: Any) -> bool:
    return np.isscalar(value) or not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0


def _split_array(values: Any) -> list[Any]:
    try:
        array = values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
    except ValueError:
        raise InputError("The rows of the data have different lengths. Give every row the same columns.") from None
    if array.ndim not in (1, 2):
        raise InputError(
            "The data must be an array of shape (rows, columns), a dict of columns or a data frame, "
            f"not {type(values).__name__}" + (f" of shape {array.shape}." if array.ndim else ".")
        )
    if array.ndim == 1:
        return [array]
    _check_width(array.shape[1])
    return list(array.T)


def _split(data: Any) -> tuple[list[Any] | None, list[Any]]:
    """The names, if the data has any, and the columns."""
    import narwhals

    if isinstance(data, Mapping):
        return list(data), list(data.values())
    if isinstance(data, np.ndarray) and data.dtype.names:
        return list(data.dtype.names), [data[name] for name in data.dtype.names]
    try:
        native = narwhals.from_native(data, allow_series=True, pass_through=True)
    except narwhals.exceptions.DuplicateError:
        return list(data.columns), [None] * len(data.columns)
    if isinstance(native, narwhals.Series):
        return [native.name] if native.name else None, [data]
    if isinstance(native, narwhals.LazyFrame):
        raise InputError("This call needs the data in memory. Collect or compute the lazy frame first.")
    if isinstance(native, narwhals.DataFrame):
        _check_width(len(native.columns))
        unnamed = list(native.columns) == list(range(len(native.columns)))
        return None if unnamed else list(native.columns), [series.to_native() for series in native.iter_columns()]
    return None, _split_array(data)


def _index_of(data: Any) -> Any:
    import narwhals

    if isinstance(data, Mapping | np.ndarray | list | tuple):
        return None
    native = narwhals.from_native(data, allow_series=True, pass_through=True)
    return None if native is data else narwhals.maybe_get_index(native)


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of one length. A column is checked only when it is used."""

    columns: Mapping[str, Any]
    length: int
    named: bool
    """False if the names were made up: x0, x1, ..."""
    index: Any = None
    """The pandas index, if there is one."""
    partitions: Any = None
    """The dask frame of which these are only the first rows, if there is one."""

    @classmethod
    def read(cls, data: Any, names: Sequence[Any] | None = None, prefix: str = "x") -> "Table":
        """From an array, a dict of columns, or a pandas or polars frame. `names` names an array's columns."""
        own, columns = _split(data)
        _check_width(len(columns))
        if names is not None:
            names = [names] if isinstance(names, str | sympy.Symbol) else list(names)
            if len(names) != len(columns):
                raise InputError(f"`names` has {len(names)} entries for {len(columns)} columns. Give one for each.")
        given = own if names is None else names
        labels = [f"{prefix}{at}" for at in range(len(columns))] if given is None else [name_of(n) for n in given]
        if repeated := [label for label, count in Counter(labels).items() if count > 1]:
            raise InputError(f"The column name {listing(repeated)} is used more than once. Rename the columns.")
        if scalars := [label for label, column in zip(labels, columns, strict=True) if _is_single(column)]:
            raise InputError(f"Column {listing(scalars)} is a single value. Give a list or array, one value per row.")
        table = cls(dict(zip(labels, columns, strict=True)), len(columns[0]), given is not None, _index_of(columns[0]))
        for label, column in table.columns.items():
            table._check_rows(column, label, compare_index=isinstance(data, Mapping))
        if table.length == 0:
            raise InputError("The data has no rows.")
        return table

    @classmethod
    def read_lazily(cls, data: Any, names: Sequence[Any] | None = None) -> "Table":
        """As `read`, but a dask frame stays where it is."""
        import narwhals

        if not narwhals.dependencies.is_dask_dataframe(data):
            return cls.read(data, names)
        head = data.head(TEXT_SAMPLE, npartitions=1, compute=False).compute()
        head = head if len(head) else data.head(1, npartitions=-1)
        return dataclasses.replace(cls.read(head, names), partitions=data)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns)

    def _check_rows(self, column: Any, name: str, compare_index: bool = True) -> None:
        if len(column) != self.length:
            raise InputError(
                f"{name!r} has {len(column):,} rows but {self.names[0]!r} has {self.length:,}. "
                "Give one value for each row."
            )
        index = _index_of(column) if compare_index and self.index is not None else None
        if index is not None and not index.equals(self.index) and index.isin(self.index).all():
            raise InputError(
                f"{name!r} has the same index as the other columns but in another order. Align it with "
                "reindex(), or pass its values to match rows by position."
            )

    def raw(self, name: str) -> Any:
        if name not in self.columns:
            remedy = "" if self.named else " Name an array's columns with names=[...]."
            if len(self.names) == 1 and self.named:
                remedy = " If that is several names in one, read the file with its separator (in pandas: sep=)."
            raise InputError(f"There is no column {name!r}. The columns are {listing(self.names)}.{remedy}")
        return self.columns[name]

    def numbers(self, name: str) -> np.ndarray:
        return as_numbers(self.raw(name), name)

    def is_name(self, given: Any) -> bool:
        """Whether an argument names a column, as opposed to holding values."""
        return isinstance(given, str | sympy.Symbol) or (isinstance(given, int) and str(given) in self.columns)

    def beside(self, given: Any, role: str) -> tuple[str, Any]:
        """The name and the unchecked values of an argument that is a column's name or one value per row."""
        if self.is_name(given):
            return name_of(given), self.raw(name_of(given))
        if self.partitions is not None:
            raise InputError(f"With a dask frame, `{role}` must be the name of one of its columns.")
        if _is_single(given):
            raise InputError(f"`{role}` must be a column's name or one value per row, not {given!r}.")
        if hasattr(given, "columns") and len(given.columns) == 1:
            given = given[given.columns[0]]
        self._check_rows(given, role)
        name = getattr(given, "name", None)
        return name if isinstance(name, str) and name else role, given

    def variables(self, excluding: Iterable[str] = (), keep_blank: bool = False) -> list[str]:
        """The numeric columns. Labels are not variables, nor is a column with nothing in it."""
        found, excluded = [], set(excluding)
        for name, column in self.columns.items():
            array = None if name in excluded else numbers_or_none(as_array(column, name), name)
            if array is not None and not keep_blank and np.isnan(array[0]) and np.isnan(array).all():
                warn(f"Column {name!r} is entirely blank and was left out.")
            elif array is not None:
                found.append(name)
        return found

    def match(self, symbols: Iterable[sympy.Symbol]) -> tuple[sympy.Symbol, ...]:
        """The symbols in column order. Each must name a column, and no two the same one."""
        by_name: dict[str, sympy.Symbol] = {}
        for symbol in symbols:
            self.raw(symbol.name)
            if by_name.setdefault(symbol.name, symbol) != symbol:
                raise InputError(
                    f"Two different symbols are named {symbol.name!r}, as when only one is declared real or "
                    "positive. Build every term from the same symbol."
                )
        return tuple(by_name[name] for name in self.names if name in by_name)


def read_inputs(
    data: Any, symbols: Sequence[sympy.Symbol], columns: Sequence[str], needed: Iterable[sympy.Symbol]
) -> Floats:
    """(symbols, rows) for a prediction. Symbols that are not `needed` may be absent, and are zero.

    An array has either one column per symbol or the `columns` of the data that was fitted.
    """
    table = Table.read(data)
    if not table.named:
        names = [symbol.name for symbol in symbols]
        options = {len(columns): columns, len(names): names}
        if len(table.names) not in options:
            raise InputError(f"The data has {len(table.names)} columns, but the inputs are {listing(names)}.")
        table = Table.read(data, options[len(table.names)])
    values, needed = np.zeros((len(symbols), table.length)), set(needed)
    for place, symbol in enumerate(symbols):
        if symbol in needed:
            values[place] = as_floats(table.numbers(symbol.name), symbol.name)
    return values
