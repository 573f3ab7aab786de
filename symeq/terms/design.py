"""The design matrix: lambdified factors, multiplied out by one cached kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import sympy

from symeq.arrays import Floats, Ints
from symeq.jit import kernel
from symeq.terms.functions import Functions

# Rows multiplied out at a time, so that the table of powers stays in the fastest cache.
_TILE = 256
# Higher powers lose accuracy by repeated multiplication, and become factors of their own.
_HIGHEST_POWER = 16


@kernel
def _multiply_out(
    factors: Floats,
    lower: Ints,
    owner: Ints,
    starts: Ints,
    parts: Ints,
    scales: Floats,
    powers: Floats,
    out: Floats,
    offset: int,
) -> None:
    """out[term, offset + row] = scales[row] * the product of the term's parts, which are rows of `powers`."""
    for first in range(0, len(scales), _TILE):
        count = _TILE if first + _TILE <= len(scales) else len(scales) - first
        for power in range(len(owner)):
            base, target = factors[owner[power], first : first + count], powers[power]
            if lower[power] < 0:
                for row in range(count):
                    target[row] = base[row]
            else:
                previous = powers[lower[power]]
                for row in range(count):
                    target[row] = previous[row] * base[row]
        weights = scales[first : first + count]
        for term in range(len(starts) - 1):
            target = out[term, offset + first : offset + first + count]
            for row in range(count):
                target[row] = weights[row]
            for part in range(starts[term], starts[term + 1]):
                base = powers[parts[part]]
                for row in range(count):
                    target[row] *= base[row]


@lru_cache(maxsize=100_000)
def factorise(term: sympy.Expr) -> tuple[tuple[sympy.Expr, int], ...]:
    """The term as (factor, positive whole power) pairs: x²/y³ is (x, 2), (1/y, 3)."""
    pairs = []
    for part in sympy.Mul.make_args(term) if term != 1 else ():
        base, exponent = part.as_base_exp()
        if part.is_Pow and exponent.is_Rational and 1 < abs(exponent.p) <= _HIGHEST_POWER:
            pairs.append((sympy.Pow(base, exponent / abs(exponent.p)), abs(exponent.p)))
        else:
            pairs.append((part, 1))
    return tuple(pairs)


@dataclass(frozen=True, eq=False)
class Design:
    """Evaluates terms on blocks of rows."""

    terms: tuple[sympy.Expr, ...]
    symbols: tuple[sympy.Symbol, ...]
    _computed: Functions
    """The factors that are not plain symbols. They are numbered after the symbols."""
    _lower: Ints
    _owner: Ints
    _starts: Ints
    _parts: Ints

    @classmethod
    def of(cls, terms: Sequence[sympy.Expr], symbols: Sequence[sympy.Symbol]) -> "Design":
        factors = {symbol: place for place, symbol in enumerate(symbols)}
        rows: dict[tuple[int, int], int] = {}
        starts, parts = [0], []
        for term in terms:
            for factor, power in factorise(term):
                owner = factors.setdefault(factor, len(factors))
                for step in range(1, power + 1):
                    rows.setdefault((owner, step), len(rows))
                parts.append(rows[owner, power])
            starts.append(len(parts))
        lower, owners = (
            [rows.get((owner, power - 1), -1) for owner, power in rows],
            [owner for owner, _ in rows],
        )
        computed = Functions(tuple(factors)[len(symbols) :], tuple(symbols))
        tables = (np.array(table, np.int64) for table in (lower, owners, starts, parts))
        return cls(tuple(terms), tuple(symbols), computed, *tables)

    def subset(self, columns: Sequence[int]) -> "Design":
        return Design.of([self.terms[column] for column in columns], self.symbols)

    def fill(self, values: Floats, scales: Floats, out: Floats, offset: int = 0) -> None:
        """Write each term, times `scales`, to out[term, offset:], from `values` of shape (symbols, rows)."""
        factors = np.vstack([values, self._computed(values)]) if self._computed.expressions else values
        _multiply_out(
            np.require(factors, np.float64, ["C", "W"]),
            self._lower,
            self._owner,
            self._starts,
            self._parts,
            np.require(scales, np.float64, ["C", "W"]),
            np.empty((len(self._owner), _TILE)),
            out,
            offset,
        )

    def __call__(self, values: Floats, scales: Floats | None = None) -> Floats:
        """(terms, rows): the transposed design matrix."""
        out = np.empty((len(self.terms), values.shape[1]))
        self.fill(values, np.ones(values.shape[1]) if scales is None else scales, out)
        return out
