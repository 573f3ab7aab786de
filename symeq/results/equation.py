"""The result of a regression."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from symeq.arrays import Floats, frozen
from symeq.results.latex import equation_latex
from symeq.results.records import Noise, Rival, SearchReport, linear_combination
from symeq.results.summary import equation_summary, equation_text
from symeq.tables import read_inputs
from symeq.terms.design import Design
from symeq.terms.functions import Formula


@dataclass(frozen=True, eq=False, repr=False)
class Equation:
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

    @cached_property
    def expr(self) -> sympy.Expr:
        """The right-hand side, at full precision."""
        return linear_combination(self.coefficients, self.terms)

    @property
    def standard_errors(self) -> Floats:
        return frozen(np.sqrt(np.diag(self.covariance)))

    @cached_property
    def _design(self) -> Design:
        return Design.of(self.terms, self.symbols)

    def predict(self, X: Any) -> Floats:
        """The response for each row of a table like the one fitted. A blank input gives NaN."""
        needed = set().union(*(term.free_symbols for term in self.terms))
        return self.coefficients @ self._design(read_inputs(X, self.symbols, self.columns, needed))

    def lambdify(self) -> Formula:
        """A numpy function with one argument for each of `symbols`."""
        return Formula(self.expr, self.symbols)

    def latex(self) -> str:
        """The equation as math-mode LaTeX."""
        return equation_latex(self.response, self.coefficients, self.terms)

    def summary(self) -> str:
        """The coefficients, their errors, the rivals and the state of the search, as text."""
        return equation_summary(self)

    def __repr__(self) -> str:
        return equation_text(self.response, self.coefficients, self.terms)
