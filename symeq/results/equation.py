"""The result of a regression.

A subclass adds fields and its own `storable` line. It overrides `_lines` to print another left-hand side. One
that is not a sum of terms derives from `NonlinearEquation`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from symeq.arrays import Floats, frozen
from symeq.results.base import Result
from symeq.results.forms import Line, Parametrised, parameter_symbols
from symeq.results.kinds import storable
from symeq.results.records import FrozenMap, Noise, Rival, SearchReport
from symeq.results.summary import equation_summary
from symeq.tables import read_inputs
from symeq.terms.design import Design
from symeq.terms.functions import Formula

storable("rival")(Rival)
storable("noise")(Noise)
storable("search report")(SearchReport)


@storable("equation")
@dataclass(frozen=True, eq=False, repr=False)
class Equation(Result):
    """`response = expr`, with how sure the data make it. Immutable.

    Coefficients are least-squares values. Their errors are conditional on the chosen terms.
    """

    response: sympy.Symbol
    symbols: tuple[sympy.Symbol, ...]
    """The inputs, in column order."""
    columns: tuple[str, ...]
    """Every column of the data that was fitted, so that an array of the same layout can be predicted."""
    terms: tuple[sympy.Expr, ...]
    coefficients: Floats
    covariance: Floats
    probability: float
    """The posterior probability of exactly these terms, among all subsets of the basis."""
    inclusion: Mapping[sympy.Expr, float]
    """For each term of the basis, the probability that it belongs."""
    ranking: tuple[Rival, ...]
    """The best models, this one first."""
    noise: Noise
    rows: int
    rows_left_out: int
    """Rows with a blank in a used column, or with zero weight."""
    degrees_of_freedom: int
    r_squared: float
    chi_squared: float | None
    """Given only with known error bars."""
    search: SearchReport
    warnings: tuple[str, ...]
    settings: Mapping[str, Any]
    version: str
    exact: Mapping[sympy.Expr, sympy.Expr] = field(default_factory=FrozenMap, kw_only=True)
    """{term: its exact coefficient}, as `snap` sets them."""

    @cached_property
    def expr(self) -> sympy.Expr:
        """The right-hand side, at full precision."""
        return self.parametrised().substituted()

    @property
    def standard_errors(self) -> Floats:
        return frozen(np.sqrt(np.diag(self.covariance)))

    def predict(self, X: Any) -> Floats:
        """The response for each row of a table like the one fitted. A blank input gives NaN."""
        return self._evaluate(read_inputs(X, self.symbols, self.columns, self._needed))

    def lambdify(self) -> Formula:
        """A numpy function with one argument for each of `symbols`."""
        return Formula(self.expr, self.symbols)

    def parametrised(self) -> Parametrised:
        """The right-hand side with symbols c1, c2, ... for the coefficients, and their values."""
        values = [self.exact.get(term, value) for term, value in zip(self.terms, self.coefficients, strict=True)]
        symbols = parameter_symbols(len(self.terms), (self.response, *self.symbols))
        return Parametrised.linear(self.terms, values, self.standard_errors, symbols)

    def summary(self) -> str:
        """The coefficients, their errors, the rivals and the state of the search, as text."""
        return equation_summary(self)

    def _lines(self) -> Sequence[Line]:
        return [(self.response, self.parametrised())]

    @property
    def _needed(self) -> set[sympy.Symbol]:
        return sympy.Tuple(*self.terms).free_symbols

    @cached_property
    def _design(self) -> Design:
        return Design.of(self.terms, self.symbols)

    def _evaluate(self, values: Floats) -> Floats:
        """The right-hand side, from `values` of shape (symbols, rows)."""
        return self.coefficients @ self._design(values)

    def _gradient(self, values: Floats) -> Floats:
        """(coefficients, rows): how the right-hand side moves with each coefficient."""
        return self._design(values)
