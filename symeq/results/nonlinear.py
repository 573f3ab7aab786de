"""An equation that need not be linear in its parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from symeq.arrays import Floats
from symeq.results.equation import Equation
from symeq.results.forms import Parametrised
from symeq.results.latex import expression_latex
from symeq.results.records import FrozenMap, Rival
from symeq.terms.functions import Functions
from symeq.terms.template import Template, slopes


@dataclass(frozen=True, eq=False, repr=False)
class NonlinearEquation(Equation):
    """`terms` holds the parameter symbols of `template`, aligned with `coefficients` and `covariance`.

    Printing, prediction, intervals, snapping and plots all follow from that. Subclass it and add `storable`.
    Entries of `ranking` are `Rival`s with a `template` too.
    """

    template: sympy.Expr
    """The right-hand side, in `symbols` and the parameters."""

    @property
    def parameters(self) -> Mapping[sympy.Symbol, float]:
        return FrozenMap(zip(self.terms, self.coefficients.tolist(), strict=True))

    _MODEL_FIELDS = Equation._MODEL_FIELDS | {"template"}

    @cached_property
    def _form(self) -> Parametrised:
        values = zip(self.terms, self._values, strict=True)
        return Parametrised(self.template, FrozenMap(values)).with_covariance(self.covariance)

    def _rival_latex(self, rival: Rival, style: Mapping[str, Any]) -> str:
        return expression_latex(self._as_rival(rival)._form, **style)

    @property
    def _needed(self) -> set[sympy.Symbol]:
        return self.template.free_symbols

    def _evaluate(self, values: Floats) -> Floats:
        arguments = np.vstack([values, self.coefficients[:, None].repeat(values.shape[1], axis=1)])
        return Functions((self.template,), (*self.symbols, *self.terms))(arguments)[0]

    @cached_property
    def _differentiated(self) -> Template:
        return Template(self.template, self.symbols, self.terms, slopes(self.template, self.terms))

    def _gradient(self, values: Floats) -> Floats:
        return self._differentiated(values, self.coefficients, np.ones(len(self.terms), np.bool_))[1]
