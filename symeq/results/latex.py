"""Equations as LaTeX. Rounding happens here and nowhere else."""

import re
from collections.abc import Sequence

import sympy
from sympy.printing.latex import LatexPrinter

from symeq.arrays import Floats

_ESCAPES = {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
_ESCAPES |= {character: "\\" + character for character in "#$%&_{}"}


class _Printer(LatexPrinter):
    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "plain") -> str:
        if match := re.fullmatch(r"([A-Za-z])_?(\d*)", symbol.name):
            return match[1] + (f"_{{{match[2]}}}" if match[2] else "")
        return r"\text{" + "".join(_ESCAPES.get(character, character) for character in symbol.name) + "}"


def equation_latex(response: sympy.Symbol, coefficients: Floats, terms: Sequence[sympy.Expr]) -> str:
    rounded = sympy.Add(*(sympy.Float(value, 4) * term for value, term in zip(coefficients, terms, strict=True)))
    printer = _Printer()
    return f"{printer.doprint(response)} = {printer.doprint(rounded)}"
