"""Any sympy expression, or several equations, as math-mode LaTeX that needs only amsmath.

- `expression_latex(expr)` prints an expression. Pass `Parametrised(expr, values, errors)` to round its numbers
  by their standard errors, and `errors=True` to show those.
- `equations_latex([(left, right), ...])` prints one equation, or several as an aligned system.
- `text_latex(text)` makes any text safe in math mode.

The first two take the fields of `Style` as options.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
from sympy.core.function import AppliedUndef
from sympy.printing.latex import LatexPrinter

from symeq.errors import InputError
from symeq.options import check_choice, check_count, check_positive, name_of
from symeq.results.forms import Label, Line, Parametrised
from symeq.results.layout import Factors, Layout, is_reciprocal
from symeq.results.names import LAG, name_latex, text_latex
from symeq.results.rounding import MOST_DIGITS, Rounded, rounded

# In characters: a line of LaTeX's article class, less room for the equation's number.
LINE_WIDTH = 60
_OPERATORS = {name: name for name in ("sin", "cos", "tan", "cot", "sec", "csc", "sinh", "cosh", "tanh", "coth")}
_OPERATORS |= {"log": "ln", "asin": "arcsin", "acos": "arccos", "atan": "arctan"}
# A longer exponent is too small to read as a superscript.
_LONGEST_EXPONENT = 16


@dataclass(frozen=True)
class Style:
    """See `Result.latex`."""

    digits: int | None = None
    errors: bool = False
    symbol_names: Mapping[Any, str] | None = None
    variables: Sequence[sympy.Symbol] = ()
    """The order of factors and terms. Other symbols follow by name."""
    derivative: str = "dot"
    notebook: bool = False
    """For MathJax and KaTeX rather than pdflatex."""

    def __post_init__(self) -> None:
        if self.digits is not None:
            check_count("digits", self.digits)
            if self.digits > MOST_DIGITS:
                raise InputError(f"`digits` is {self.digits}, but a float holds only {MOST_DIGITS}.")
        check_choice("derivative", self.derivative, ("dot", "d/dt"))
        given = {} if self.symbol_names is None else self.symbol_names
        if not isinstance(given, Mapping) or not all(isinstance(value, str) for value in given.values()):
            raise InputError(r'`symbol_names` must map names to LaTeX, as in {"speed": r"v_\infty"}.')

    def names(self, used: Iterable[str]) -> dict[str, str]:
        """The LaTeX of each name. Names that would look alike, such as x1 and x_1, are spelt out."""
        names = {name: name_latex(name, self.notebook) for name in {*used, *map(name_of, self.variables)}}
        given = {name_of(key): value for key, value in (self.symbol_names or {}).items()}
        for lag in filter(None, map(LAG.fullmatch, names)):
            if lag[1] in given:
                given.setdefault(lag[0], f"{{{given[lag[1]]}}}_{{{lag[2] or lag[3]}}}")
        counts = Counter(latex for name, latex in names.items() if name not in given)
        return {n: text_latex(n, self.notebook) if counts[latex] > 1 else latex for n, latex in names.items()} | given


def number_latex(number: Rounded) -> str:
    text = {"inf": r"\infty", "-inf": r"-\infty", "nan": r"\text{NaN}"}.get(number.mantissa, number.mantissa)
    if number.error is not None:
        text = rf"({text} \pm {number.error})"
    if number.exponent:
        return ("" if text == "1" else rf"{text} \times ") + f"10^{{{number.exponent}}}"
    return text


def _bracket(latex: str) -> str:
    return rf"\left({latex}\right)" if re.search(r"\\(frac|left|begin)", latex) else f"({latex})"


def _width(latex: str) -> float:
    """Roughly, in digits. Scripts are small, and a fraction is as wide as its wider half."""
    latex = re.sub(r"\\(text|mathrm|left|right|sqrt|d?dot)\b", "", latex)
    latex = re.sub(r"[+=-]|\\(pm|times|sin|cos|tan|exp|ln)", "...", latex)
    latex = re.sub(r"\\(?!frac)[A-Za-z]+", ".", latex.replace(r"\,", "")).replace(" ", "")
    while (flat := _flatten(latex)) != latex:
        latex = flat
    return len(re.sub("[{}]", "", latex))


def _flatten(latex: str) -> str:
    latex = re.sub(r"[_^]\{([^{}]*)\}", lambda script: "." * math.ceil(0.6 * len(script[1])), latex)
    latex = re.sub(r"\\frac\{([^{}]*)\}\{([^{}]*)\}", lambda halves: max(halves.groups(), key=len), latex)
    return re.sub(r"(?<![_^}])(?<!\\frac)\{([^{}]*)\}", r"\1", latex)


class _Printer(Layout, LatexPrinter):
    def __init__(self, style: Style, names: Mapping[str, str]) -> None:
        super().__init__()
        self.style, self.names, self.in_exponent = style, names, False

    def terms(self, form: sympy.Expr | Parametrised | Label) -> list[str]:
        if isinstance(form, Label):
            # MathJax reads no escapes inside \text, so they step out of it.
            return [re.sub(r"\\[#%&_]", r"}\g<0>\\text{", form.latex) if self.style.notebook else form.latex]
        return self.signed_terms(self.lay_out(form, self.style.variables))

    def number(self, parameter: sympy.Symbol) -> Rounded:
        error = self.form.errors.get(parameter, math.nan)
        # In (value ± error), convention has both end at the same place.
        slack = math.inf if self.style.errors else self.form.slack.get(parameter, math.inf)
        return rounded(
            self.sizes[parameter], error, digits=self.style.digits, show_error=self.style.errors, slack=slack
        )

    def is_one(self, parameter: sympy.Symbol) -> bool:
        return self.number(parameter) == Rounded("1")

    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "plain") -> str:
        if symbol in self.sizes:
            return number_latex(self.number(symbol))
        if self.names[symbol.name] == r"\pi" and self.form.substituted().has(sympy.pi):
            return text_latex("pi")
        return self.names[symbol.name]

    _print_Dummy = _print_Symbol

    def _print_Float(self, number: sympy.Float) -> str:
        # A number that was typed into a term, such as the 1.5 of x^1.5, is no estimate to round.
        typed = len(repr(abs(float(number)))) <= 10
        return ("-" if number < 0 else "") + number_latex(
            rounded(abs(float(number)), digits=None if typed else self.style.digits)
        )

    def _print_Rational(self, number: sympy.Rational) -> str:
        return str(number.p) if number.q == 1 else self._print_Mul(number)

    def _product(self, factors: Factors, alone: bool = False) -> str:
        """With `alone`, a single sum needs no brackets."""
        latex = previous = ""
        for factor in factors:
            text = self._print(factor)
            text = _bracket(text) if (factor.is_Add or isinstance(factor, sympy.Mod)) and len(factors) > alone else text
            if latex:
                crowded = r"\text" in previous + text or "10^" in previous or r"\pm" in previous
                latex += r" \cdot " if text[0].isdigit() else r" \, " if crowded else " "
            latex, previous = latex + text, text
        return latex or "1"

    def quotient(self, numerator: Factors, denominator: Factors) -> str:
        if not denominator:
            return self._product(numerator)
        if self.in_exponent:
            below = self._product(denominator)
            return f"{self._product(numerator)}/{_bracket(below) if len(denominator) > 1 else below}"
        constants = [factor for factor in numerator if self.is_constant(factor)]
        rest = numerator[len(constants) :]
        if rest and all(map(self.is_constant, denominator)):
            return f"{self.quotient(constants, denominator)} {self._product(rest)}"
        if rest and constants and not any(self.is_constant(factor) or factor.is_Add for factor in denominator):
            return rf"{self._product(constants)} \, {self.quotient(rest, denominator)}"
        return rf"\frac{{{self._product(numerator, True)}}}{{{self._product(denominator, True)}}}"

    def _exponent(self, expr: sympy.Expr) -> str:
        before, self.in_exponent = self.in_exponent, True
        latex = self._print(expr)
        self.in_exponent = before
        return latex

    def _print_Pow(self, expr: sympy.Pow) -> str:
        base, power = expr.args
        if is_reciprocal(expr):
            return self._print_Mul(expr)
        if power in (sympy.S.Half, sympy.Rational(1, 3)):
            return rf"\sqrt{'' if power.q == 2 else '[3]'}{{{self._print(base)}}}"
        if type(base).__name__ in _OPERATORS and power.is_Integer:
            return self._print_Function(base, str(power))
        latex = self._print(base)
        # A power must not seem to belong to the last word or the unit of a name.
        is_name = base.is_Symbol and base not in self.sizes and not re.search(r"\\frac|\\text\{[^}]*[^\w\\}]", latex)
        if is_name or isinstance(base, sympy.Abs):
            latex = f"{{{latex}}}" if re.search(r"[\^' ]", latex) else latex
        elif not re.fullmatch(r"[0-9.]+|\\pi", latex):
            latex = _bracket(latex)
        return f"{latex}^{{{self._exponent(power)}}}"

    def _print_exp(self, expr: sympy.exp, exp: str | None = None) -> str:
        exponent = self._exponent(expr.exp)
        if _width(exponent) > _LONGEST_EXPONENT or "e" in self.names.values():
            return r"\exp" + _bracket(self._print(expr.exp))
        return f"e^{{{exponent}}}"

    def _print_Function(self, expr: sympy.Function, exp: str | None = None) -> str:
        name = type(expr).__name__
        if isinstance(expr, AppliedUndef):
            head = self.names.get(name) or name_latex(name, self.style.notebook)
        elif name in _OPERATORS:
            head = "\\" + _OPERATORS[name]
        else:
            return super()._print_Function(expr, exp)
        return head + (f"^{{{exp}}}" if exp else "") + _bracket(", ".join(map(self._print, expr.args)))

    _print_log = _print_Function

    def _print_Derivative(self, expr: sympy.Derivative) -> str:
        if len(expr.variable_count) > 1:
            return super()._print_Derivative(expr)
        ((time, order),), latex = expr.variable_count, self._print(expr.expr)
        letter = re.fullmatch(r"(\\?[A-Za-z]+)(_.+)?", latex)
        if self.style.derivative == "dot" and letter and order <= 2:
            return rf"\{'d' * int(order)}ot{{{letter[1]}}}{letter[2] or ''}"
        power, time = "" if order == 1 else f"^{{{order}}}", self._print(time)
        spaced = [rf"\, {each}" if r"\text" in each else each for each in (latex, time)]
        return rf"\frac{{d{power}{spaced[0]}}}{{d{spaced[1]}{power}}}"

    def _print_Relational(self, expr: sympy.Rel) -> str:
        latex = super()._print_Relational(expr)
        return latex.replace("<", r"\lt").replace(">", r"\gt") if self.style.notebook else latex


def _names_in(forms: Iterable[sympy.Expr | Parametrised | Label]) -> list[str]:
    symbols: set[sympy.Symbol] = set()
    for form in forms:
        if isinstance(form, Parametrised):
            symbols |= form.expr.free_symbols - form.values.keys()
        elif not isinstance(form, Label):
            symbols |= sympy.sympify(form, strict=True).atoms(sympy.Symbol)
    return sorted(symbol.name for symbol in symbols)


def expression_latex(form: sympy.Expr | Parametrised | Label, **options: Any) -> str:
    style = Style(**options)
    return " ".join(_Printer(style, style.names(_names_in([form]))).terms(form))


def _broken(terms: list[str], room: float) -> list[str]:
    rows = terms[:1]
    for term in terms[1:]:
        if _width(f"{rows[-1]} {term}") > room:
            rows.append(rf"\quad {{}}{term}")
        else:
            rows[-1] += f" {term}"
    return rows


def equations_latex(lines: Sequence[Line], *, width: float | None = LINE_WIDTH, **options: Any) -> str:
    if width is not None:
        check_positive("width", width)
    style = Style(**options)
    printer = _Printer(style, style.names(_names_in(side for line in lines for side in line)))
    lefts = [" ".join(printer.terms(left)) for left, _ in lines]
    room = math.inf if width is None else max(width - max(map(_width, lefts)) - 3, width / 2)
    rights = [_broken(printer.terms(right), room) for _, right in lines]
    if len(lines) == len(rights[0]) == 1:
        return f"{lefts[0]} = {rights[0][0]}"
    rows = (f"{left} &= " + " \\\\\n&".join(right) for left, right in zip(lefts, rights, strict=True))
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"
