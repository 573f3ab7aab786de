"""The result of a regression.

A subclass adds fields and its own `storable` line. It overrides `_lines` to print another left-hand side. One
that is not a sum of terms derives from `NonlinearEquation`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import sympy

from symeq.arrays import Floats, frozen
from symeq.columns import as_floats, as_numbers
from symeq.errors import InputError
from symeq.results import plots, predictions
from symeq.results.base import Result
from symeq.results.factoring import simplified
from symeq.results.forms import Line, Parametrised, parameter_symbols
from symeq.results.intervals import Interval
from symeq.results.kinds import storable
from symeq.results.latex import expression_latex
from symeq.results.records import FrozenMap, Noise, Rival, SearchReport
from symeq.results.snapping import snap
from symeq.results.summary import equation_summary
from symeq.results.tabular import coefficients_table, rivals_table
from symeq.results.text import plot_label
from symeq.tables import Table, read_inputs
from symeq.terms.design import Design
from symeq.terms.functions import Formula

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A confidence band weighs each rival by this power of its probability. The prior expects terms of like strength, so
# it makes too little of a term near the noise, whose omission biases the mean by more than its standard error.
_TEMPERING = 0.6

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
    simplified: bool = field(default=False, kw_only=True)
    """Whether `expr` and printing use the shortest form, as `simplify` sets it."""

    def __post_init__(self) -> None:
        if self.coefficients.shape != (len(self.terms),) or self.covariance.shape != (len(self.terms),) * 2:
            raise InputError("The terms, the coefficients and the covariance do not match in size")

    @cached_property
    def expr(self) -> sympy.Expr:
        """The right-hand side, at full precision."""
        return self.parametrised().substituted(keep_factors=self.simplified)

    @property
    def standard_errors(self) -> Floats:
        return frozen(np.sqrt(np.diag(self.covariance)))

    def predict(self, X: Any, *, average: bool = False) -> Floats:
        """The response for each row of a table like the one fitted. A blank input gives NaN.

        With `average`, the mean over `ranking`, weighted by probability.
        """
        return predictions.predict(self, X, average)

    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        *,
        mean: bool = False,
        average: bool = True,
        sigma: Any = None,
        weights: Any = None,
    ) -> Interval:
        """(lower, upper): where a new measurement on each row falls with probability `level`.

        Args:
            mean: For the noiseless response instead, which is a confidence band.
            average: Whether to count the doubt about the terms, by mixing the models of `ranking`.
            sigma, weights: Those of the new rows, needed if the fit was given them.
        """
        is_tempered = mean and average and self.settings.get("family") == "gaussian"
        return predictions.interval(self._tempered if is_tempered else self, X, level, mean, average, sigma, weights)

    def lambdify(self) -> Formula:
        """A numpy function with one argument for each of `symbols`."""
        return Formula(self.expr, self.symbols)

    def parametrised(self) -> Parametrised:
        """The right-hand side with symbols in place of the fitted numbers, and their values and errors."""
        return self._shortest if self.simplified else self._form

    def simplify(self) -> Self:
        """The same equation, with `expr` and printing in their shortest form. Predictions do not change."""
        return replace(self, simplified=True)

    def snap(self) -> Self:
        """With integers, simple fractions and multiples of π where the evidence prefers them, and the rest refitted.

        `exact` lists them. `ranking` and the probabilities still describe the search.
        """
        found = snap(self._form, self.covariance, predictions.freedom(self))
        if not (gained := len(found.exact) - len(self.exact)):
            return self
        freedom, is_known = self.degrees_of_freedom + gained, self.noise.kind == "known"
        misfit = self.degrees_of_freedom if self.chi_squared is None else self.chi_squared
        variance = 1.0 if is_known else (self.degrees_of_freedom + found.chi_squared) / freedom
        return replace(
            self,
            coefficients=frozen(found.values),
            covariance=frozen(found.covariance * variance),
            exact=FrozenMap((self.terms[place], number) for place, number in sorted(found.exact.items())),
            noise=replace(self.noise, scale=self.noise.scale * math.sqrt(variance)),
            degrees_of_freedom=freedom,
            r_squared=self.r_squared - (1 - self.r_squared) * found.chi_squared / (misfit or math.inf),
            chi_squared=None if self.chi_squared is None else self.chi_squared + found.chi_squared,
        )

    def summary(self) -> str:
        """The coefficients, their errors, the rivals and the state of the search, as text."""
        return equation_summary(self)

    def plot_fit(self, X: Any, y: Any = None, *, ax: "Axes | None" = None) -> "Axes":
        """The curve over the data if the equation has one variable, and else measured against predicted.

        `y` is as in `fit`. By default it is the column named as the response.
        """
        return plots.plot_fit(ax, self, *self._observed(X, y))

    def plot_residuals(self, X: Any, y: Any = None, *, ax: "Axes | None" = None) -> "Axes":
        """Measured minus predicted, against predicted."""
        return plots.plot_residuals(ax, self, *self._observed(X, y))

    def plot_evidence(self, *, ax: "Axes | None" = None) -> "Axes":
        """The log evidence of the best model of each size."""
        return plots.plot_evidence(ax, self.search.log_evidence_by_size, len(self.terms))

    def plot_ratings(self, *, ax: "Axes | None" = None) -> "Axes":
        """A map of how highly the search rated the leading terms at each model size."""
        return plots.plot_ratings(ax, self.search.ratings, list(self.inclusion), self.symbols)

    def plot_inclusion(self, *, ax: "Axes | None" = None) -> "Axes":
        """The probability that each of the likeliest terms belongs."""
        bars = [(plot_label(term, self.symbols), p, term in self.terms) for term, p in self.inclusion.items()]
        return plots.plot_inclusion(ax, bars)

    def _lines(self) -> Sequence[Line]:
        return [(self.response, self.parametrised())]

    def _table(self, of: str, style: Mapping[str, Any]) -> str:
        if of == "rivals":
            return rivals_table(self.ranking, lambda rival: self._rival_latex(rival, style))
        return coefficients_table(self.terms, self._form, self.inclusion, style)

    def _observed(self, X: Any, y: Any) -> tuple[Floats, Floats]:
        if self.settings.get("family") in ("binomial", "multinomial"):
            raise InputError("Log-odds cannot be plotted against class labels. Plot `predict_proba` instead.")
        name, measured = Table.read(X).beside(self.response.name if y is None else y, "y")
        return read_inputs(X, self.symbols, self.columns, self._needed), as_floats(as_numbers(measured, name), name)

    @property
    def _values(self) -> list[float | sympy.Expr]:
        return [self.exact.get(term, c) for term, c in zip(self.terms, self.coefficients.tolist(), strict=True)]

    @cached_property
    def _shortest(self) -> Parametrised:
        return simplified(self._form)

    @cached_property
    def _tempered(self) -> Self:
        ranking = tuple(replace(rival, probability=rival.probability**_TEMPERING) for rival in self.ranking)
        return replace(self, probability=self.probability**_TEMPERING, ranking=ranking)

    def _as_rival(self, rival: Rival) -> Self:
        freedom = self.degrees_of_freedom - len(self.exact) + len(self.terms) - len(rival.terms)
        scale = self.noise.scale if self.noise.kind == "known" else math.sqrt(rival.rss / max(freedom, 1))
        return replace(
            self,
            **{name: getattr(rival, name) for name in self._MODEL_FIELDS},
            exact=FrozenMap(),
            degrees_of_freedom=max(freedom, 1),
            noise=replace(self.noise, scale=scale),
        )

    # The rest is all that depends on the equation being a sum of terms.

    _MODEL_FIELDS = frozenset({"terms", "coefficients", "covariance"})

    @cached_property
    def _form(self) -> Parametrised:
        symbols = parameter_symbols(len(self.terms), (self.response, *self.symbols))
        return Parametrised.linear(self.terms, self._values, symbols=symbols).with_covariance(self.covariance)

    def _rival_latex(self, rival: Rival, style: Mapping[str, Any]) -> str:
        return r",\ ".join(expression_latex(term, **style) for term in rival.terms) or "0"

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
