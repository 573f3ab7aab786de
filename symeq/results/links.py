"""Which function feeds which in a model's tree, or how likely it is to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy

from symeq.arrays import Floats
from symeq.results.base import Result
from symeq.results.forms import Label, Line
from symeq.results.kinds import storable
from symeq.results.names import text_latex
from symeq.results.summary import aligned
from symeq.results.text import printable


@storable("link matrix")
@dataclass(frozen=True, eq=False, repr=False)
class LinkMatrix(Result):
    """A row for each parent, starting with the root "*", and a column for each child. Read it as `m["sum", "x"]`."""

    parents: tuple[str, ...]
    children: tuple[str, ...]
    values: Floats
    """Ones and zeros for one tree, and otherwise probabilities."""

    def __getitem__(self, link: tuple[str, str]) -> float:
        parent, child = link
        known = parent in self.parents and child in self.children
        return float(self.values[self.parents.index(parent), self.children.index(child)]) if known else 0.0

    def _lines(self) -> Sequence[Line]:
        pairs = ((self.parents[row], self.children[column]) for row, column in np.argwhere(self.values))
        return [
            (Label(f"{a} -> {b}", rf"{text_latex(a)} \to {text_latex(b)}"), sympy.Float(round(self[a, b], 2)))
            for a, b in pairs
        ]

    def __repr__(self) -> str:
        rows = zip(map(printable, self.parents), self.values.round(2), strict=True)
        cells = [[parent, *(f"{value:g}" for value in row)] for parent, row in rows]
        return "\n".join(aligned([["", *map(printable, self.children)], *cells]))
