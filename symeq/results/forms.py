"""An expression with its fitted numbers held apart, which is what every printer takes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, islice

import sympy

from symeq.arrays import Floats
from symeq.results.records import FrozenMap


@dataclass(frozen=True)
class Parametrised:
    """`expr` has a symbol in place of each fitted number, so that `expr.subs(values)` is the fitted expression."""

    expr: sympy.Expr
    values: Mapping[sympy.Symbol, float | sympy.Expr] = field(default_factory=FrozenMap)
    """Floats, or sympy numbers where they are exact."""
    errors: Mapping[sympy.Symbol, float] = field(default_factory=FrozenMap)
    """The standard errors that are known."""

    @classmethod
    def linear(
        cls,
        terms: Sequence[sympy.Expr],
        coefficients: Sequence[float | sympy.Expr] | Floats,
        errors: Sequence[float] | Floats = (),
        symbols: Sequence[sympy.Symbol] | None = None,
    ) -> "Parametrised":
        """A sum of terms, each times a parameter."""
        symbols = parameter_symbols(len(terms), sympy.Tuple(*terms).free_symbols) if symbols is None else symbols
        values = (value if isinstance(value, sympy.Expr) else float(value) for value in coefficients)
        return cls(
            sympy.Add(*(symbol * term for symbol, term in zip(symbols, terms, strict=True))),
            FrozenMap(zip(symbols, values, strict=True)),
            FrozenMap(zip(symbols, map(float, errors), strict=False)),
        )

    def substituted(self) -> sympy.Expr:
        """The expression with every bit of each value."""
        numbers = {s: v if isinstance(v, sympy.Expr) else sympy.Float(float(v)) for s, v in self.values.items()}
        return self.expr.xreplace(numbers)


@dataclass(frozen=True)
class Label:
    """A left-hand side that is no sympy expression. Pass users' text in `latex` through `text_latex`."""

    text: str
    latex: str


Line = tuple[sympy.Expr | Label, sympy.Expr | Parametrised]
"""The two sides of one printed equation."""


def parameter_symbols(number: int, taken: Iterable[sympy.Symbol]) -> list[sympy.Symbol]:
    """c1, c2, ..., without the names that are taken."""
    names = {symbol.name for symbol in taken}
    return [sympy.Symbol(name) for name in islice((f"c{at}" for at in count(1) if f"c{at}" not in names), number)]
