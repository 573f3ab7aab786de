"""Superpositions as light trees: sums of products of powers, whose bases are variables, sums or calls.

Every coefficient and exponent is either exact or free to be fitted. sympy is too slow to search with.
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import sympy

from symeq.terms.primitives import EXP, Primitive


class Factor(NamedTuple):
    base: "int | Sum | Call"
    """An int is the number of a variable."""
    exponent: float = 1.0
    free: bool = False


class Term(NamedTuple):
    coefficient: float
    factors: tuple[Factor, ...] = ()
    free: bool = True


class Sum(NamedTuple):
    terms: tuple[Term, ...]


class Call(NamedTuple):
    primitive: Primitive
    arguments: tuple[Sum, ...]
    """The primitive's parameters follow its arguments, as constants."""


Factors = tuple[Factor, ...]
ONE = Term(1.0, (), False)

# Description lengths, in nats. A free number also pays its Occam factor, in the evidence.
_TERM, _FACTOR, _VARIABLE, _BRACKET = 1.5, 1.2, 1.0, 0.8
_FREE_EXPONENT, _EXACT_COEFFICIENT = 2.0, 2.0
# A bracket such as x + a or 1 - u is about as common as a free exponent.
_OFFSET_DISCOUNT = 1.5
_COMMON_EXPONENTS = {1: 0.0, -1: 0.3, 2: 1.0, -2: 1.5, 0.5: 1.8, -0.5: 2.0}


def total(*terms: Term) -> Sum:
    return Sum(terms)


def call(primitive: Primitive, *arguments: Sum) -> Call:
    return Call(primitive, (*arguments, *(total(Term(value)) for value in primitive.parameters)))


def inner_sums(factor: Factor) -> tuple[Sum, ...]:
    base = factor.base
    return () if isinstance(base, int) else (base,) if isinstance(base, Sum) else base.arguments


def all_terms(tree: Sum) -> Iterator[Term]:
    for term in tree.terms:
        yield term
        for factor in term.factors:
            for inner in inner_sums(factor):
                yield from all_terms(inner)


def variables(tree: Sum) -> set[int]:
    return {factor.base for term in all_terms(tree) for factor in term.factors if isinstance(factor.base, int)}


def replaced(tree: Sum, old: Sum | Term, new: Sum | Term) -> Sum:
    """With `new` in place of the very node `old`. A sum in place of a term is spliced in."""
    if tree is old:
        return new if isinstance(new, Sum) else total(new)
    terms: list[Term] = []
    for term in tree.terms:
        if term is old:
            terms += new.terms if isinstance(new, Sum) else [new]
            continue
        factors = []
        for factor in term.factors:
            base = factor.base
            if isinstance(base, Sum):
                factor = Factor(replaced(base, old, new), factor.exponent, factor.free)
            elif isinstance(base, Call):
                arguments = tuple(replaced(argument, old, new) for argument in base.arguments)
                factor = Factor(Call(base.primitive, arguments), factor.exponent, factor.free)
            factors.append(factor)
        terms.append(Term(term.coefficient, tuple(factors), term.free))
    return Sum(tuple(terms))


@lru_cache(maxsize=4096)
def factor_key(factor: Factor) -> str:
    base = factor.base
    inner = str(base) if isinstance(base, int) else ",".join(map(key, inner_sums(factor)))
    return f"{base.primitive.name if isinstance(base, Call) else ''}({inner})^{'?' if factor.free else factor.exponent}"


def term_key(term: Term) -> str:
    return f"{'*'.join(map(factor_key, term.factors))}*{'?' if term.free else term.coefficient}"


def key(tree: Sum) -> str:
    """The same for normal trees that differ only in the values of their free numbers."""
    return "+".join(map(term_key, tree.terms))


@lru_cache(maxsize=256)
def exponent_cost(exponent: float) -> float:
    """Of an exact exponent. It grows with the digits of the fraction, and thirds and quarters are rare in laws."""
    if exponent in _COMMON_EXPONENTS:
        return _COMMON_EXPONENTS[exponent]
    ratio = Fraction(abs(exponent)).limit_denominator(12)
    return (
        0.7
        + 0.3 * (exponent < 0)
        + 2 * math.log(max(ratio.numerator, 1) * ratio.denominator)
        + 1.5 * (ratio.denominator > 2)
    )


def factor_cost(base_cost: float, exponent: float, free: bool) -> float:
    if not (free or exponent):
        return 0.0
    return _FACTOR + base_cost + (_FREE_EXPONENT if free else exponent_cost(exponent))


def variable_cost(columns: int) -> float:
    return _VARIABLE + math.log(columns)


def coefficient_cost(value: float) -> float:
    """Of an exact coefficient, beyond that of a free one."""
    return _EXACT_COEFFICIENT if value else -_TERM


def cost(tree: Sum, columns: int) -> float:
    """Minus the log prior of the structure, where there are so many columns to choose from."""
    nats = _TERM * (len(tree.terms) - 1)
    for term in tree.terms:
        nats += 0.0 if term.free else _EXACT_COEFFICIENT
        for base, exponent, free in term.factors:
            if isinstance(base, int):
                inner = variable_cost(columns)
            elif isinstance(base, Sum):
                # One exact coefficient in a bracket says nothing: it only sets the bracket's scale.
                inner = _BRACKET + cost(base, columns) - _EXACT_COEFFICIENT
                inner -= _OFFSET_DISCOUNT * (len(base.terms) == 2 and not all(part.factors for part in base.terms))
            else:
                inner = base.primitive.cost + sum(cost(argument, columns) for argument in base.arguments)
            nats += factor_cost(inner, exponent, free)
    return nats


def _exponential(argument: sympy.Expr) -> sympy.Expr:
    """exp(n log x) is written as a power of x."""
    logs = [part for part in sympy.Mul.make_args(argument) if isinstance(part, sympy.log)]
    return logs[0].args[0] ** (argument / logs[0]) if len(logs) == 1 else sympy.exp(argument)


def to_sympy(tree: Sum, symbols: Sequence[sympy.Symbol], parameters: Iterator[sympy.Symbol]) -> sympy.Expr:
    """Free numbers take the next of `parameters`, in the order in which a `Program` lists them."""

    def number(value: float, free: bool) -> sympy.Expr:
        return next(parameters) if free else sympy.Rational(Fraction(value).limit_denominator(10**6))

    def power(factor: Factor) -> sympy.Expr:
        exponent, base = number(factor.exponent, factor.free), factor.base
        if isinstance(base, int):
            return symbols[base] ** exponent
        inner = [to_sympy(each, symbols, parameters) for each in inner_sums(factor)]
        if isinstance(base, Call) and base.primitive is EXP:
            return _exponential(inner[0]) ** exponent
        return (inner[0] if isinstance(base, Sum) else base.primitive.function(*inner)) ** exponent

    return sympy.Add(*(sympy.Mul(number(t.coefficient, t.free), *map(power, t.factors)) for t in tree.terms))
