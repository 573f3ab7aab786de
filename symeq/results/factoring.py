"""The shortest way to write an expression. Its value changes by no more than the rounding of floats."""

import math
from collections.abc import Iterator
from dataclasses import replace

import sympy

from symeq.results.forms import Parametrised, keeping_factors, product
from symeq.results.records import FrozenMap
from symeq.terms.basis import complexity

# Numbers this close differ by the arithmetic of the fit alone.
_SAME = 1e-12
# Lengths, where a symbol or a number is 1. With these, x (28 - z) pays and Horner's rule does not.
_BRACKET, _EXPONENT = 0.6, 0.5
# sympy's factorisation is tried only where it is quick.
_FACTORED_TERMS, _FACTORED_DEGREE = 15, 10


def _length(expr: sympy.Expr) -> float:
    if expr.is_Atom:
        return 1.0
    if expr.is_Pow and expr.exp.is_Number:
        return _length(expr.base) + _BRACKET * expr.base.is_Add + _EXPONENT * (expr.exp != -1)
    if expr.is_Mul:
        return sum(_length(factor) + _BRACKET * factor.is_Add for factor in expr.args if factor != -1)
    return sum(map(_length, expr.args)) + (not expr.is_Add)


def _powers(term: sympy.Expr) -> dict[sympy.Expr, sympy.Expr]:
    """{base: power}, without the sign. A number is a base like any other."""
    powers = {}
    for factor in sympy.Mul.make_args(term):
        base, power = factor.args if factor.is_Pow and factor.exp.is_Number else (factor, sympy.S.One)
        powers[abs(base) if factor.is_Number else base] = power
    powers.pop(sympy.S.One, None)
    return powers


def _is_negative(term: sympy.Expr) -> bool:
    return bool(term.as_coeff_Mul()[0].is_negative)


def _groupings(terms: list[sympy.Expr]) -> Iterator[tuple[list[sympy.Expr], sympy.Expr]]:
    """Each set of terms that share a factor, with all that they share."""
    powers = {term: _powers(term) for term in terms}
    sharing: dict[tuple[sympy.Expr, bool], list[sympy.Expr]] = {}
    for term in terms:
        for base, power in powers[term].items():
            sharing.setdefault((base, bool(power > 0)), []).append(term)
    for group in dict.fromkeys(tuple(group) for group in sharing.values() if len(group) > 1):
        shared = (base for (base, _), holders in sharing.items() if set(group) <= set(holders))
        common = product(*(base ** min((powers[term][base] for term in group), key=abs) for base in shared))
        yield list(group), product(sympy.S.NegativeOne, common) if all(map(_is_negative, group)) else common


def _shortest(expr: sympy.Expr, parameters: set[sympy.Symbol]) -> sympy.Expr:
    if not expr.is_Add:
        parts = tuple(_shortest(part, parameters) for part in expr.args)
        return expr if parts == expr.args else product(*parts) if expr.is_Mul else expr.func(*parts)
    terms = [_shortest(term, parameters) for term in sorted(expr.args, key=sympy.default_sort_key)]
    while True:
        options = []
        for group, common in _groupings(terms):
            inner = sympy.Add(*(product(term, common**-1) for term in group))
            options.append((sum(map(_length, group)) - _length(product(common, inner)), group, common, inner))
        saving, group, common, inner = max(options, key=lambda option: option[0], default=(0, [], 1, 1))
        if saving <= 0:
            break
        terms = [term for term in terms if term not in group] + [product(common, _shortest(inner, parameters))]
    forms = [sympy.Add(*terms)]
    is_exact = not expr.free_symbols & parameters and not expr.has(sympy.Float)
    if is_exact and len(expr.args) <= _FACTORED_TERMS and max(map(complexity, expr.args)) <= _FACTORED_DEGREE:
        forms.append(sympy.factor(expr))
    return min(forms, key=_length)


def simplified(form: Parametrised) -> Parametrised:
    """Common factors taken out and polynomials factored, wherever that is shorter."""
    kept: dict[sympy.Symbol, float] = {}
    replacements: dict[sympy.Symbol, sympy.Expr] = {}
    for symbol, value in form.values.items():
        if isinstance(value, sympy.Expr):
            replacements[symbol] = value
            continue
        is_noiseless = not form.errors.get(symbol, 0.0) > _SAME * abs(value)
        if is_noiseless and abs(value) < 1e6 and math.isclose(round(value), value, rel_tol=_SAME):
            replacements[symbol] = sympy.Integer(round(value))
            continue
        twin = next((other for other, size in kept.items() if math.isclose(size, abs(value), rel_tol=_SAME)), symbol)
        kept.setdefault(twin, abs(value))
        replacements[symbol] = -twin if value < 0 else twin
    expr = _shortest(keeping_factors(form.expr, replacements), set(kept))
    return replace(form.among(kept, expr), values=FrozenMap(kept))
