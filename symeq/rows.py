"""Observations as blocks of rows that can be read again, so that no step needs them all in memory."""

import itertools
import numbers
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from symeq.arrays import Floats, Ints
from symeq.columns import as_floats, as_numbers
from symeq.errors import InputError
from symeq.options import listing
from symeq.parallel import Gather, Runner, serial_blas
from symeq.tables import Table

Outcome = TypeVar("Outcome")
Column = tuple[str, np.ndarray]

# Cells per block: a few megabytes, and a few hundredths of a second between chances to interrupt.
_BLOCK_CELLS, _BLOCK_ROWS = 4_000_000, 32_768


@dataclass(frozen=True, eq=False)
class Block:
    """Rows without blanks."""

    values: Floats
    """(variables, rows)"""
    response: Floats
    scales: Floats
    """What each row is multiplied by to even out the noise: 1/sigma, or the root of its weight."""
    positions: Ints
    """Where each row stands in the user's data."""

    def __len__(self) -> int:
        return len(self.response)

    def __getitem__(self, picks: Any) -> "Block":
        return Block(self.values[:, picks], self.response[picks], self.scales[picks], self.positions[picks])

    @classmethod
    def join(cls, blocks: Sequence["Block"]) -> "Block":
        fields = ("values", "response", "scales", "positions")
        return cls(*(np.concatenate([getattr(block, field) for block in blocks], axis=-1) for field in fields))


class Rows(Protocol):
    @property
    def length(self) -> int:
        """The number of rows given, blanks included."""

    def map(self, function: Callable[[Block], Outcome], gather: Gather[Outcome] = list) -> list[Outcome]:
        """The function of each block, in row order. A block may be empty.

        `gather` may join neighbouring outcomes, so that they need not all be held at once.
        """

    def without(self, positions: Sequence[int]) -> "Rows": ...


@dataclass(frozen=True, eq=False)
class ColumnRows:
    """Rows cut from whole columns, which may be memory-mapped."""

    variables: tuple[Column, ...]
    response: Column
    sigma: Column | None = None
    weights: Column | None = None
    skipped: tuple[int, ...] = ()
    offset: int = 0
    """The position of the first row, if these are part of a longer table."""

    @classmethod
    def of(
        cls, table: Table, variables: Sequence[str], response: Column, sigma: Any = None, weights: Any = None
    ) -> "ColumnRows":
        """`sigma` and `weights` are as the user gave them: a column's name, one value per row, or one for all."""
        if sigma is not None and weights is not None:
            raise InputError("Give `sigma` (known error bars) or `weights` (relative precisions), not both.")

        def per_row(given: Any, role: str) -> Column | None:
            if given is None:
                return None
            if isinstance(given, numbers.Real):
                return role, np.broadcast_to(float(given), table.length)
            name, values = table.beside(given, role)
            return name, as_numbers(values, name)

        columns = tuple((name, table.numbers(name)) for name in variables)
        return cls(columns, response, per_row(sigma, "sigma"), per_row(weights, "weights"))

    @property
    def length(self) -> int:
        return len(self.response[1])

    def block(self, start: int, stop: int) -> Block:
        def cut(column: Column) -> Floats:
            return as_floats(column[1][start:stop], column[0])

        response = cut(self.response)
        values, scales = np.empty((len(self.variables), len(response))), np.ones(len(response))
        for place, (_, column) in enumerate(self.variables):
            values[place] = column[start:stop]
        if (infinite := np.isinf(values).any(axis=1)).any():
            cut(self.variables[np.argmax(infinite)])  # Raises, naming the column.
        if self.sigma is not None:
            if ((errors := cut(self.sigma)) <= 0).any():
                raise InputError(f"The error bars in {self.sigma[0]!r} must all be above zero.")
            scales = 1 / errors
        if self.weights is not None:
            if ((weights := cut(self.weights)) < 0).any():
                raise InputError(f"The weights in {self.weights[0]!r} must not be negative. Use 0 to skip a row.")
            scales = np.sqrt(weights)
        block = Block(values, response, scales, self.offset + np.arange(start, start + len(response)))
        usable = (scales > 0) & ~np.isnan(response) & ~np.isnan(values).any(axis=0)
        if self.skipped:
            usable &= ~np.isin(block.positions, self.skipped)
        return block if usable.all() else block[usable]

    def map(self, function: Callable[[Block], Outcome], gather: Gather[Outcome] = list) -> list[Outcome]:
        size = min(_BLOCK_ROWS, _BLOCK_CELLS // (len(self.variables) + 1))
        return Runner().map(
            lambda start: function(self.block(start, start + size)), range(0, self.length, size), gather
        )

    def without(self, positions: Sequence[int]) -> "ColumnRows":
        return replace(self, skipped=(*self.skipped, *positions))

    def blanks(self) -> str:
        """Where the blanks are, for a message."""
        counts = {name: int(np.isnan(values).sum()) for name, values in (*self.variables, self.response)}
        return listing(sorted((name for name in counts if counts[name]), key=lambda name: -counts[name]))


@dataclass(frozen=True, eq=False)
class _Roles:
    """Which columns of a partition play which part."""

    columns: tuple[str, ...]
    variables: tuple[str, ...]
    response: str
    sigma: Any
    weights: Any
    skipped: tuple[int, ...] = ()

    def __call__(
        self, function: Callable[[Block], Outcome], gather: Gather[Outcome], partition: Any, offset: int
    ) -> list[Outcome]:
        if not len(partition):
            return []
        table = Table.read(partition, self.columns)
        rows = ColumnRows.of(
            table, self.variables, (self.response, table.numbers(self.response)), self.sigma, self.weights
        )
        with serial_blas():
            return replace(rows, skipped=self.skipped, offset=offset).map(function, gather)


@dataclass(frozen=True, eq=False)
class PartitionRows:
    """The rows of a dask frame. Each partition is read where it lives, and only the outcomes travel."""

    partitions: Sequence[Any]
    offsets: tuple[int, ...]
    roles: _Roles

    @classmethod
    def of(cls, table: Table, variables: Sequence[str], response: str, sigma: Any, weights: Any) -> "PartitionRows":
        import dask

        partitions = table.partitions.to_delayed()
        lengths = dask.compute(*map(dask.delayed(len), partitions))
        return cls(
            partitions,
            (0, *itertools.accumulate(lengths)),
            _Roles(table.names, tuple(variables), response, sigma, weights),
        )

    @property
    def length(self) -> int:
        return self.offsets[-1]

    def map(self, function: Callable[[Block], Outcome], gather: Gather[Outcome] = list) -> list[Outcome]:
        import dask

        task = dask.delayed(
            partial(self.roles, function, gather), name=f"symeq-{uuid.uuid4().hex}", pure=False, traverse=False
        )
        return gather(itertools.chain(*dask.compute(*map(task, self.partitions, self.offsets))))

    def without(self, positions: Sequence[int]) -> "PartitionRows":
        return replace(self, roles=replace(self.roles, skipped=(*self.roles.skipped, *positions)))


def _thin(stride: int, block: Block) -> tuple[int, Block]:
    return len(block), block[np.arange(0, len(block), stride)] if stride > 1 else block


def survey(rows: Rows, most: int) -> tuple[int, Block]:
    """The number of usable rows, and about `most` of them at even steps. This pass also checks every value."""
    parts = rows.map(partial(_thin, -(-rows.length // most)))
    return sum(count for count, _ in parts), Block.join([sample for _, sample in parts])
