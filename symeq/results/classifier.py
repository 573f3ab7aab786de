"""The result of fitting class labels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
import sympy

from symeq.arrays import Floats
from symeq.results.base import Result
from symeq.results.equation import Equation
from symeq.results.forms import Label, Line
from symeq.results.intervals import Interval
from symeq.results.kinds import storable
from symeq.results.names import text_latex
from symeq.results.predictions import likeliest_labels
from symeq.results.summary import RIVALS_SHOWN, aligned, estimate_rows, report, search_text, terms_text


def log_odds_label(label: Any) -> Label:
    return Label(f"log-odds({label})", rf"\ell({text_latex(str(label))})")


@storable("log-odds")
@dataclass(frozen=True, eq=False, repr=False)
class LogOdds(Equation):
    """One class's log-odds, which `predict` gives.

    Coefficients are the posterior mode. `chi_squared` is the deviance and `r_squared` is McFadden's, both of
    the whole classifier. Probabilities and rivals take the other classes' terms as given.
    """

    label: Any
    against: Any
    """The other class if there are two. With more it is None, and only differences between classes count."""

    def predict_interval(self, X: Any, level: float = 0.95, *, average: bool = True, **_: Any) -> Interval:
        """(lower, upper): a confidence band for the log-odds."""
        return super().predict_interval(X, level, mean=True, average=average)

    def summary(self) -> str:
        """The coefficients, their errors, the rivals and the state of the search, as text."""
        terms = estimate_rows(self.terms, self._form, self.inclusion, self.symbols)
        rivals = [
            [terms_text(each.terms, self.symbols), f"{each.probability:.3g}", f"{each.rss:.1f}"]
            for each in self.ranking[:RIVALS_SHOWN]
        ]
        lines = [repr(self), "", *aligned([["term", "coefficient", "std. error", "inclusion"], *terms]), ""]
        return report([*lines, *aligned([["model", "probability", "deviance"], *rivals]), search_text(self.search)])

    def _lines(self) -> Sequence[Line]:
        if self.against is None:
            left = log_odds_label(self.label)
        else:
            own, other = (text_latex(str(label)) for label in (self.label, self.against))
            left = Label(f"log(P({self.label})/P({self.against}))", rf"\ln \frac{{P({own})}}{{P({other})}}")
        return [(left, self.parametrised())]


def _of_equations(name: str) -> Any:
    def read(classifier: "Classifier") -> Any:
        return classifier._each([getattr(equation, name) for equation in classifier.equations])

    return property(read, doc=f"`{name}` of the log-odds: one value for two classes, and else one per class.")


@storable("classifier")
@dataclass(frozen=True, eq=False, repr=False)
class Classifier(Result):
    """Class probabilities from sums of terms. Immutable.

    With two classes there is one equation, the log-odds of the second against the first. With more there is
    one per class, and a class's probability is proportional to the exponential of its log-odds.
    """

    classes: np.ndarray
    """The labels, sorted."""
    equations: tuple[LogOdds, ...]
    warnings: tuple[str, ...]

    expr = _of_equations("expr")
    terms = _of_equations("terms")
    coefficients = _of_equations("coefficients")
    standard_errors = _of_equations("standard_errors")
    covariance = _of_equations("covariance")
    inclusion = _of_equations("inclusion")
    ranking = _of_equations("ranking")
    search = _of_equations("search")

    @property
    def symbols(self) -> tuple[sympy.Symbol, ...]:
        return self.equations[0].symbols

    @property
    def columns(self) -> tuple[str, ...]:
        return self.equations[0].columns

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.equations[0].settings

    @property
    def probability(self) -> float:
        """Of exactly these terms. For several classes it is the product over their equations."""
        return math.prod(equation.probability for equation in self.equations)

    def predict_log_odds(self, X: Any) -> Floats:
        """(rows,) for two classes, and else (rows, classes)."""
        return np.transpose(self._each([equation.predict(X) for equation in self.equations]))

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes). A blank input gives NaN."""
        log_odds = self.predict_log_odds(X)
        if log_odds.ndim == 1:
            return scipy.special.expit(np.column_stack([-log_odds, log_odds]))
        return scipy.special.softmax(log_odds, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest label of each row. A blank input gives None."""
        return likeliest_labels(self.classes, self.predict_proba(X))

    def lambdify(self) -> Any:
        """`expr` as numpy functions, with one argument for each of `symbols`."""
        return self._each([equation.lambdify() for equation in self.equations])

    def summary(self) -> str:
        """Each equation's coefficients, errors and rivals, and the overall fit, as text."""
        first = self.equations[0]
        fit = f"Deviance {first.chi_squared:.6g}, McFadden's R² = {first.r_squared:.4g} on {first.rows:,} rows"
        fit += f" ({first.rows_left_out:,} left out)." if first.rows_left_out else "."
        return report([*(equation.summary() + "\n" for equation in self.equations), fit], self.warnings)

    def _each(self, values: Sequence[Any]) -> Any:
        return values[0] if len(self.equations) == 1 else tuple(values)

    def _lines(self) -> Sequence[Line]:
        return [line for equation in self.equations for line in equation._lines()]
