"""An equation that need not be linear in its parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy

from symeq.arrays import Floats
from symeq.results.equation import Equation
from symeq.results.forms import Parametrised
from symeq.results.records import FrozenMap
from symeq.terms.functions import Functions


@dataclass(frozen=True, eq=False, repr=False)
class NonlinearEquation(Equation):
    """`terms` holds the parameter symbols of `template`, aligned with `coefficients` and `covariance`.

    Printing, prediction, intervals, snapping and plots all follow from that. Subclass it and add `storable`.
    Entries of `ranking` need `expr`, `probability` and `log_evidence`.
    """

    template: sympy.Expr
    """The right-hand side, in `symbols` and the parameters."""

    @property
    def parameters(self) -> Mapping[sympy.Symbol, float]:
        return FrozenMap(zip(self.terms, self.coefficients.tolist(), strict=True))

    def parametrised(self) -> Parametrised:
        """The template, with the values and standard errors of its parameters."""
        errors = zip(self.terms, self.standard_errors.tolist(), strict=True)
        return Parametrised(self.template, FrozenMap({**self.parameters, **self.exact}), FrozenMap(errors))

    @property
    def _needed(self) -> set[sympy.Symbol]:
        return self.template.free_symbols

    def _evaluate(self, values: Floats) -> Floats:
        return self._at(values, (self.template,))[0]

    @cached_property
    def _slopes(self) -> tuple[sympy.Expr, ...]:
        return tuple(self.template.diff(parameter) for parameter in self.terms)

    def _gradient(self, values: Floats) -> Floats:
        return self._at(values, self._slopes)

    def _at(self, values: Floats, expressions: tuple[sympy.Expr, ...]) -> Floats:
        arguments = np.vstack([values, self.coefficients[:, None].repeat(values.shape[1], axis=1)])
        return Functions(expressions, (*self.symbols, *self.terms))(arguments)
