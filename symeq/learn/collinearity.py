"""Which terms the data cannot tell apart."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from symeq.errors import InputError
from symeq.learn.noise import ConstantNoise
from symeq.learn.observations import Observations
from symeq.learn.passes import compress_rows
from symeq.results.base import Result
from symeq.results.records import Collinearity
from symeq.results.stability import one_equation
from symeq.tables import Table
from symeq.terms.basis import Basis
from symeq.terms.design import Design

_MOST_TERMS = 1000


def collinearity(
    source: Any, *, basis: Basis | Iterable[Any] | None = None, names: Sequence[Any] | None = None
) -> Collinearity:
    """Belsley's collinearity report, for the terms of a fitted equation or for a basis on a table.

    Args:
        source: An equation, or a table like the X of `fit`.
        basis: The terms to examine on a table. By default its numeric columns.
        names: The names of an array's columns.

    >>> collinearity({"a": [1, 2, 3, 4], "b": [1, 2, 3, 4.01], "c": [1, 1, -1, 0]})
    Condition index 1.61e+03: a, b
    """
    if isinstance(source, Result):
        report = one_equation(source).ranking[0].collinearity  # type: ignore[arg-type]
        if report is None or basis is not None:
            raise InputError("Only a sum of terms has its own report. For any other terms, give a table and `basis`.")
        return report
    table, terms = Table.read(source, names), None if basis is None else Basis(basis)
    data = Observations.read(table, np.zeros(table.length), None if terms is None else terms.symbols)
    design = Design.of(data.symbols if terms is None else terms, data.symbols)
    if len(design.terms) > min(data.count, _MOST_TERMS):
        raise InputError(
            f"{len(design.terms):,} terms on {data.count:,} rows are too many to examine: the limit is one per row, "
            f"and {_MOST_TERMS:,} in all. Give a smaller `basis`."
        )
    compressed = compress_rows(data.rows, design, ConstantNoise())
    if compressed.undefined.any():
        raise InputError(
            f"The term {design.terms[np.argmax(compressed.undefined)]} is undefined on some rows. Drop it."
        )
    return Collinearity.of(design.terms, compressed.problem.matrix)
