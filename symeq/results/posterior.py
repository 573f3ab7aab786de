"""The result of fitting given terms under a Gaussian prior."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from symeq.arrays import Floats, frozen
from symeq.options import check_count
from symeq.results.base import Result
from symeq.results.forms import Line, Parametrised
from symeq.results.kinds import storable
from symeq.results.records import linear_combination
from symeq.tables import read_inputs
from symeq.terms.design import Design
from symeq.terms.functions import Formula
from symeq.waiting import interruptible


@storable("parameter posterior")
@dataclass(frozen=True, eq=False, repr=False)
class ParameterPosterior(Result):
    """`response = expr`, with the Gaussian posterior of its coefficients. Immutable."""

    response: sympy.Symbol
    symbols: tuple[sympy.Symbol, ...]
    columns: tuple[str, ...]
    terms: tuple[sympy.Expr, ...]
    coefficients: Floats
    """The most probable values: the posterior's mean and mode."""
    most_likely: Floats
    """The values of the highest likelihood, which ignore the prior."""
    covariance_root: Floats
    """C, where `covariance` is C Cᵀ."""
    log_evidence: float
    parameter_precision: float | Floats
    """A, as given or estimated. A term of infinite precision is fixed at its prior mean."""
    noise_precision: float | Floats
    """B, as given or estimated. For autocorrelated noise, one over its variance."""
    autoregression: tuple[float, ...]
    """φ in e[t] = φ₁ e[t-1] + φ₂ e[t-2] + ... + independent noise."""

    @cached_property
    def expr(self) -> sympy.Expr:
        return linear_combination(self.coefficients, self.terms)

    @property
    def covariance(self) -> Floats:
        return frozen(interruptible(np.matmul)(self.covariance_root, self.covariance_root.T))

    @property
    def standard_errors(self) -> Floats:
        return frozen(np.linalg.norm(self.covariance_root, axis=1))

    def sample(self, count: int, seed: Any = 0) -> Floats:
        """(count, terms): coefficients drawn from the posterior."""
        check_count("count", count)
        draws = np.random.default_rng(seed).standard_normal((count, len(self.terms)))
        return self.coefficients + interruptible(np.matmul)(draws, self.covariance_root.T)

    def predict(self, X: Any) -> Floats:
        """The response for each row of a table like the one fitted. A blank input gives NaN."""
        used = np.flatnonzero(self.coefficients)
        design = Design.of([self.terms[at] for at in used], self.symbols)
        needed = sympy.Tuple(*design.terms).free_symbols
        return self.coefficients[used] @ design(read_inputs(X, self.symbols, self.columns, needed))

    def lambdify(self) -> Formula:
        """A numpy function with one argument for each of `symbols`."""
        return Formula(self.expr, self.symbols)

    def _lines(self) -> Sequence[Line]:
        used = np.flatnonzero(self.coefficients)
        terms = [self.terms[at] for at in used]
        return [(self.response, Parametrised.linear(terms, self.coefficients[used], self.standard_errors[used]))]
