"""Equations as plain text for a terminal, and terms as labels for a plot."""

import re
from collections.abc import Sequence

import sympy
from sympy.printing.str import StrPrinter

from symeq.results.forms import Label, Line, Parametrised
from symeq.results.layout import Factors, Layout, is_reciprocal
from symeq.results.names import GREEK, LAG

_DIGITS = 5
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def printable(text: str) -> str:
    """With line breaks and a terminal's control codes spelt out."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


class _Printer(Layout, StrPrinter):
    times = "*"

    def text(self, form: sympy.Expr | Parametrised | Label, variables: Sequence[sympy.Symbol]) -> str:
        if isinstance(form, Label):
            return printable(form.text)
        return self._print(self.lay_out(form, variables))

    def is_one(self, parameter: sympy.Symbol) -> bool:
        return self._print_Symbol(parameter) == "1"

    def _print_Float(self, number: sympy.Float) -> str:
        return f"{float(number):.{_DIGITS}g}"

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        if symbol in self.sizes:
            return self._print_Float(self.sizes[symbol])
        # A name such as h*Pr must not read as a product.
        lag = LAG.fullmatch(symbol.name)
        is_plain = symbol is self.form.expr or re.fullmatch(r"[^\W\d][\w.]*", lag[1] if lag else symbol.name)
        return printable(symbol.name if is_plain else f"`{symbol.name}`")

    def _print_Pow(self, expr: sympy.Pow, rational: bool = False) -> str:
        return self._print_Mul(expr) if is_reciprocal(expr) else super()._print_Pow(expr)

    def _print_Derivative(self, expr: sympy.Derivative) -> str:
        return self._print(expr.expr) + "'" * expr.derivative_count

    def _product(self, factors: Factors) -> str:
        return self.times.join(f"({self._print(f)})" if f.is_Add else self._print(f) for f in factors) or "1"

    def quotient(self, numerator: Factors, denominator: Factors) -> str:
        if not denominator:
            return self._product(numerator)
        below = self._product(denominator)
        return f"{self._product(numerator)}/{f'({below})' if len(denominator) > 1 else below}"


class _LabelPrinter(_Printer):
    times = " "

    def _print_Pi(self, expr: sympy.Expr) -> str:
        return "π"

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        stem, mark, subscript = symbol.name.partition("_")
        return printable(GREEK[stem] + mark + subscript) if stem in GREEK else super()._print_Symbol(symbol)

    def _print_Pow(self, expr: sympy.Pow, rational: bool = False) -> str:
        text = super()._print_Pow(expr)
        if expr.exp.is_Integer and expr.exp > 0:
            return text.removesuffix(f"**{expr.exp}") + str(expr.exp).translate(_SUPERSCRIPTS)
        return text


def expression_text(form: sympy.Expr | Parametrised | Label, variables: Sequence[sympy.Symbol] = ()) -> str:
    return _Printer().text(form, variables)


def equations_text(lines: Sequence[Line], variables: Sequence[sympy.Symbol] = ()) -> str:
    return "\n".join(" = ".join(expression_text(side, variables) for side in line) for line in lines)


def plot_label(term: sympy.Expr, variables: Sequence[sympy.Symbol] = ()) -> str:
    """In Unicode, such as x² θ, with nothing for matplotlib to parse."""
    return _LabelPrinter().text(term, variables).replace("$", r"\$")
