"""Equations as plain text for a terminal."""

from collections.abc import Sequence

import sympy
from sympy.printing.str import StrPrinter

from symeq.results.forms import Label, Line, Parametrised


class _Printer(StrPrinter):
    def _print_Float(self, number: sympy.Float) -> str:
        return f"{float(number):.5g}"


def expression_text(form: sympy.Expr | Parametrised | Label) -> str:
    if isinstance(form, Label):
        return form.text
    return _Printer({"order": "rev-grlex"}).doprint(form.substituted() if isinstance(form, Parametrised) else form)


def equations_text(lines: Sequence[Line]) -> str:
    return "\n".join(f"{expression_text(left)} = {expression_text(right)}" for left, right in lines)
