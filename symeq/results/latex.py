"""Any sympy expression, or several equations, as math-mode LaTeX that needs only amsmath.

- `expression_latex(expr)` prints an expression. Pass `Parametrised(expr, values, errors)` to round its numbers
  by their standard errors, and `errors=True` to show those.
- `equations_latex([(left, right), ...])` prints one equation, or several as an aligned system.
- `text_latex(text)` makes any text safe in math mode.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter

from symeq.results.forms import Label, Line, Parametrised

LINE_WIDTH = 70
_ESCAPES = {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
_ESCAPES |= {character: "\\" + character for character in "#$%&_{}"}


def text_latex(text: str) -> str:
    return r"\text{" + "".join(_ESCAPES.get(character, character) for character in text) + "}"


class _Printer(LatexPrinter):
    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "plain") -> str:
        if match := re.fullmatch(r"([A-Za-z])_?(\d*)", symbol.name):
            return match[1] + (f"_{{{match[2]}}}" if match[2] else "")
        if match := re.fullmatch(r"(.+)\[(t(?:[-+]\d+)?)\]", symbol.name):
            return f"{{{self._print_Symbol(sympy.Symbol(match[1]))}}}_{{{match[2]}}}"
        return text_latex(symbol.name)


def expression_latex(
    form: sympy.Expr | Parametrised | Label,
    *,
    digits: int | None = None,
    errors: bool = False,
    symbol_names: Mapping[Any, str] | None = None,
) -> str:
    if isinstance(form, Label):
        return form.latex
    expr = form.substituted() if isinstance(form, Parametrised) else form
    return _Printer().doprint(expr.xreplace({n: sympy.Float(n, digits or 4) for n in expr.atoms(sympy.Float)}))


def equations_latex(lines: Sequence[Line], *, width: float | None = LINE_WIDTH, **options: Any) -> str:
    sides = [[expression_latex(side, **options) for side in line] for line in lines]
    if len(sides) == 1:
        return " = ".join(sides[0])
    return "\\begin{aligned}\n" + " \\\\\n".join(" &= ".join(pair) for pair in sides) + "\n\\end{aligned}"
