"""An expression with its fitted numbers held apart, which is what every printer takes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any

import numpy as np
import sympy

from symeq.arrays import EPSILON, Floats
from symeq.results.records import FrozenMap


@dataclass(frozen=True, repr=False)
class Parametrised:
    """`expr` has a symbol in place of each fitted number, so that `expr.subs(values)` is the fitted expression."""

    expr: sympy.Expr
    values: Mapping[sympy.Symbol, float | sympy.Expr] = field(default_factory=FrozenMap)
    """Floats, or sympy numbers where they are exact."""
    errors: Mapping[sympy.Symbol, float] = field(default_factory=FrozenMap)
    """The standard errors that are known."""
    slack: Mapping[sympy.Symbol, float] = field(default_factory=FrozenMap)
    """The standard error of each while all others are held fixed. Rounding stays within it."""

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

    def with_covariance(self, covariance: Floats) -> "Parametrised":
        """With the errors that this covariance of `values` gives."""
        errors, slack = np.sqrt(np.diag(covariance)), np.full(len(covariance), np.inf)
        free = np.flatnonzero((errors > 0) & np.isfinite(errors))
        spreads, axes = np.linalg.eigh(covariance[np.ix_(free, free)] / errors[free] / errors[free, None])
        slack[free] = errors[free] / np.sqrt(axes**2 @ (1 / np.maximum(spreads, EPSILON)))
        return Parametrised(
            self.expr,
            self.values,
            *(FrozenMap(zip(self.values, each.tolist(), strict=True)) for each in (errors, slack)),
        )

    def among(self, symbols: Iterable[sympy.Symbol], expr: sympy.Expr | None = None) -> "Parametrised":
        """With only these parameters, in this order, and with `expr` if given."""
        symbols = list(symbols)
        maps: Any = (
            FrozenMap((s, each[s]) for s in symbols if s in each) for each in (self.values, self.errors, self.slack)
        )
        return Parametrised(self.expr if expr is None else expr, *maps)

    def substituted(self, keep_factors: bool = False) -> sympy.Expr:
        """The expression with every bit of each value."""
        numbers = {s: v if isinstance(v, sympy.Expr) else sympy.Float(float(v)) for s, v in self.values.items()}
        return keeping_factors(self.expr, numbers) if keep_factors else self.expr.xreplace(numbers)

    def __repr__(self) -> str:
        return f"Parametrised({self.expr}, values={self.values})"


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


def product(*factors: sympy.Expr) -> sympy.Expr:
    """Their product, without sympy's habit of multiplying a number into a bracket."""
    numbers, rests = zip(*(factor.as_coeff_Mul() for factor in factors), strict=True)
    number, rest = sympy.Mul(*numbers), sympy.Mul(*rests)
    return sympy.Mul(number, rest, evaluate=False) if rest.is_Add and number not in (0, 1, -1) else number * rest


def keeping_factors(expr: sympy.Expr, replacements: Mapping[sympy.Symbol, sympy.Expr]) -> sympy.Expr:
    """Like xreplace, but 10 (y - x) stays as it is."""
    parts = tuple(keeping_factors(part, replacements) for part in expr.args)
    if parts == expr.args:
        return replacements.get(expr, expr)
    return product(*parts) if expr.is_Mul else expr.func(*parts)
