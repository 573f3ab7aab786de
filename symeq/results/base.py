"""What every result can do: print, save and pickle.

A new kind of result is a `storable` frozen dataclass (with eq=False, repr=False) that says what to print::

    @storable("forecast")
    @dataclass(frozen=True, eq=False, repr=False)
    class Forecast(Result):
        equations: tuple[Equation, ...]

        def _lines(self):
            return [(each.response, each.parametrised()) for each in self.equations]

It then has `latex()`, aligned if there are several lines, `repr`, notebook display and `save`. If it has
`equations`, `snap` and `simplify` apply to each. A left-hand side is a sympy expression or a `Label`. A right-hand
side is any sympy expression, or a `Parametrised` one whose numbers have standard errors. A symbol named `s[t-24]`
prints as a lag, s_{t-24}.
"""

import dataclasses
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import sympy

from symeq.errors import SymeqError
from symeq.options import check_choice
from symeq.results import storage
from symeq.results.forms import Line
from symeq.results.latex import LINE_WIDTH, equations_latex, expression_latex
from symeq.results.tabular import COEFFICIENT_HEADER, booktabs, coefficient_rows, led_by
from symeq.results.text import equations_text


class Result(ABC):
    @abstractmethod
    def _lines(self) -> Sequence[Line]:
        """The equations to print."""

    def latex(
        self,
        *,
        digits: int | None = None,
        errors: bool = False,
        symbol_names: Mapping[Any, str] | None = None,
        width: float | None = LINE_WIDTH,
    ) -> str:
        """Math-mode LaTeX, left-hand side included, that needs only amsmath.

        Args:
            digits: Significant digits of every number. By default, as many as its standard error supports.
            errors: Whether to print (value ± standard error).
            symbol_names: {symbol or column name: its LaTeX}.
            width: About how many characters fit a line before it is broken. None never breaks.
        """
        return self._latex(width, digits=digits, errors=errors, symbol_names=symbol_names)

    def _latex(self, width: float | None, **style: Any) -> str:
        return equations_latex(self._lines(), width=width, variables=self._variables, **style)

    @property
    def _variables(self) -> Sequence[sympy.Symbol]:
        """The order in which factors and terms print."""
        return getattr(self, "symbols", ())

    def latex_table(
        self, of: str = "coefficients", *, digits: int | None = None, symbol_names: Mapping[Any, str] | None = None
    ) -> str:
        """A booktabs tabular of the "coefficients" or of the "rivals"."""
        check_choice("of", of, ("coefficients", "rivals"))
        return self._table(of, {"digits": digits, "symbol_names": symbol_names, "variables": self._variables})

    def _table(self, of: str, style: Mapping[str, Any]) -> str:
        parts = self._equations("latex_table")
        if of == "rivals":
            return "\n\n".join(each._table(of, style) for each in parts)
        groups = [
            led_by(expression_latex(left, **style), coefficient_rows(each.terms, each._form, each.inclusion, style))
            for each, (left, _) in zip(parts, self._lines(), strict=True)
        ]
        return booktabs(["Equation", *COEFFICIENT_HEADER], groups, flush_left=2)

    def snap(self) -> Self:
        """With exact constants in each equation where the evidence prefers them."""
        return self._with_each("snap")

    def simplify(self) -> Self:
        """With each equation in its shortest form."""
        return self._with_each("simplify")

    def _with_each(self, method: str) -> Self:
        whole: Any = self
        return dataclasses.replace(whole, equations=tuple(getattr(each, method)() for each in self._equations(method)))

    def _equations(self, method: str) -> Sequence[Any]:
        if "equations" not in vars(self):
            raise SymeqError(f"A {type(self).__name__} has no {method}(). The results of `fit` and `fit_ode` do.")
        return vars(self)["equations"]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file that `symeq.load` reads back."""
        storage.save(self, path)

    def __repr__(self) -> str:
        return equations_text(self._lines(), self._variables)

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self._latex(LINE_WIDTH, notebook=True)}$"

    if not TYPE_CHECKING:  # Or type checkers would take every name for an attribute.

        def __getattr__(self, name: str) -> Any:
            parts = self.__dict__.get("equations")
            if parts and not name.startswith("_") and hasattr(parts[0], name):
                raise AttributeError(f"A {type(self).__name__} has no {name!r}, but each of its `equations` does.")
            return object.__getattribute__(self, name)

    def __getstate__(self) -> dict[str, Any]:
        """The fields, without what cached properties have added."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}  # type: ignore[arg-type]

    def __setstate__(self, state: dict[str, Any]) -> None:
        for value in state.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        self.__dict__.update(state)
