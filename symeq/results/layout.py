"""The order and the shape of sums and products, shared by the LaTeX and the text printers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import sympy

from symeq.results.forms import Parametrised, keeping_factors

Factors = list[sympy.Expr]
_FUNCTION_ORDER = {sympy.exp: -1, sympy.sin: 1, sympy.cos: 2}


def _natural(name: str) -> list[Any]:
    """A key under which x2 comes before x10."""
    return [(len(part), part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", name))]


class Layout(ABC):
    """Mixed into a sympy printer. Fitted numbers stay symbols until printed, so no rounding can merge terms."""

    _print: Callable[..., str]

    def lay_out(self, form: sympy.Expr | Parametrised, variables: Sequence[sympy.Symbol]) -> sympy.Expr:
        """Make ready to print `form`. Returns it with exact values filled in and every parameter positive."""
        form = form if isinstance(form, Parametrised) else Parametrised(sympy.sympify(form, strict=True))
        exact = {symbol: value for symbol, value in form.values.items() if isinstance(value, sympy.Expr)}
        self.form, self.sizes = form, {s: abs(float(value)) for s, value in form.values.items() if s not in exact}
        signs = {s: (-1 if form.values[s] < 0 else 1) * (1 if self.is_one(s) else s) for s in self.sizes}
        others = sorted(form.expr.free_symbols - set(variables), key=lambda symbol: _natural(symbol.name))
        self._places = {symbol: place for place, symbol in enumerate([*variables, *others])}
        return keeping_factors(form.expr, {s: sympy.sympify(v, strict=True) for s, v in (signs | exact).items()})

    @abstractmethod
    def is_one(self, parameter: sympy.Symbol) -> bool:
        """Whether it would print as a bare 1."""

    @abstractmethod
    def quotient(self, numerator: Factors, denominator: Factors) -> str:
        """A positive product. Numbers come first on either side."""

    def is_constant(self, expr: sympy.Expr) -> bool:
        return expr.free_symbols <= self.sizes.keys()

    def _factor_key(self, factor: sympy.Expr) -> tuple[Any, ...]:
        """Numbers, then variables, then functions, then brackets."""
        base, power = factor.args if factor.is_Pow and self.is_constant(factor.exp) else (factor, sympy.S.One)
        places = sorted(self._places[symbol] for symbol in base.free_symbols - self.sizes.keys())
        degree = float(power) if power.is_Number else 1.0
        if not places:
            return 0, [not factor.is_Number, factor not in self.sizes], 0.0, str(factor)
        if base.is_Symbol or base.is_Add:
            return 1 if base.is_Symbol else 3, places, -degree, str(base)
        return 2, [_FUNCTION_ORDER.get(type(base), 0), *places], -degree, str(base)

    def _term_key(self, term: sympy.Expr) -> tuple[Any, ...]:
        """The constant, then powers by rising degree, then ratios, then functions."""
        keys = sorted(key for key in map(self._factor_key, sympy.Mul.make_args(term)) if key[0])
        has_function, is_ratio = any(key[0] == 2 for key in keys), any(key[2] > 0 for key in keys)
        return has_function, is_ratio, sum(abs(key[2]) for key in keys if key[0] < 3), keys

    def signed_terms(self, expr: sympy.Expr) -> list[str]:
        """The printed terms of a sum, each after the first with its operator."""
        terms = sorted(sympy.Add.make_args(expr), key=self._term_key)
        if len(terms) == 2:  # y - x reads better than -x + y.
            terms.sort(key=lambda term: bool(term.as_coeff_Mul()[0].is_negative))
        first, *rest = map(self._print, terms)
        return [first, *(f"- {text[1:].lstrip()}" if text.startswith("-") else f"+ {text}" for text in rest)]

    def _print_Add(self, expr: sympy.Expr, order: Any = None) -> str:
        return " ".join(self.signed_terms(expr))

    def _print_Mul(self, expr: sympy.Expr) -> str:
        number, factors = expr.as_coeff_mul(rational=False)
        if number.is_Rational and number.q == 10 and abs(number.p) > 1:  # Nobody writes 17/10.
            number = sympy.Float(number)
        above, below = (abs(number.p), number.q) if number.is_Rational else (abs(number), 1)
        numerator, denominator = ([] if part == 1 else [sympy.S(part)] for part in (above, below))
        for factor in factors:
            if is_reciprocal(factor):
                denominator.append(factor.base if factor.exp == -1 else sympy.Pow(factor.base, -factor.exp, False))
            else:
                numerator.append(factor)
        sides = (sorted(side, key=self._factor_key) for side in (numerator, denominator))
        return ("-" if number.is_extended_negative else "") + self.quotient(*sides)


def is_reciprocal(factor: sympy.Expr) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Number and factor.exp.is_negative)
