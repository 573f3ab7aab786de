"""One normal form for trees that are equal by the rules of algebra, so that each is tried once."""

import math
from functools import lru_cache

from symeq.terms.primitives import EXP, LOG
from symeq.terms.trees import Call, Factor, Sum, Term, factor_key, term_key, total


def power_or_one(value: float, exponent: float) -> float:
    """One where the power is not a usable number. The fit that follows finds the right value or rejects the tree."""
    try:
        return math.pow(value, exponent) or 1.0
    except (OverflowError, ValueError):
        return 1.0


def scaled(tree: Sum, by: float, free: bool) -> Sum:
    return Sum(tuple(Term(term.coefficient * by, term.factors, term.free or free) for term in tree.terms))


def _gauged(tree: Sum, exponent: float) -> tuple[Sum, float]:
    """A bracket with one exact coefficient, and what was divided out of it."""
    sign = -1.0 if exponent % 1 == 0 and all(term.coefficient < 0 for term in tree.terms) else 1.0
    if not all(term.free for term in tree.terms):
        return (tree if sign > 0 else scaled(tree, sign, False)), sign
    size = sign * abs(tree.terms[0].coefficient)
    first, *rest = scaled(tree, 1 / size, True).terms
    return total(Term(math.copysign(1.0, first.coefficient), first.factors, False), *rest), size


def _logarithm(term: Term) -> Sum | None:
    """The argument, if the term is a multiple of one logarithm."""
    if len(term.factors) == 1 and term.factors[0][1:] == (1.0, False):
        base = term.factors[0].base
        if isinstance(base, Call) and base.primitive is LOG:
            return base.arguments[0]
    return None


class _Product:
    """Collects the factors of one term."""

    def __init__(self, term: Term) -> None:
        self.coefficient, self.free = term.coefficient, term.free
        self.factors: list[Factor] = []
        self.exponentials: list[Term] = []
        for factor in term.factors:
            self.take(*factor)

    def scale(self, value: float, free: bool) -> None:
        self.coefficient *= value
        self.free = self.free or free

    def take(self, base: int | Sum | Call, exponent: float, free: bool) -> None:
        if exponent == 0 and not free:
            return
        if isinstance(base, Sum):
            base = normal(base)
            if not base.terms:
                self.coefficient = 0.0
                return
            if len(base.terms) == 1:
                inner = base.terms[0]
                self.scale(power_or_one(inner.coefficient, exponent), inner.free)
                for factor in inner.factors:
                    self.take(factor.base, factor.exponent * exponent, factor.free or free)
                return
            base, size = _gauged(base, exponent)
            self.scale(power_or_one(size, exponent), False)
        elif isinstance(base, Call):
            if base.primitive is EXP:
                self.exponentials += scaled(base.arguments[0], exponent, free).terms
                return
            base = Call(base.primitive, tuple(map(normal, base.arguments)))
            if not any(term.factors for argument in base.arguments for term in argument.terms):
                self.free = True
                return
            if base.primitive.parity and exponent % 1 == 0 and base.arguments[0].terms[0].coefficient < 0:
                self.scale(power_or_one(base.primitive.parity, exponent), False)
                base = Call(base.primitive, (scaled(base.arguments[0], -1.0, False), *base.arguments[1:]))
        for place, other in enumerate(self.factors):
            if other.base == base:
                self.factors[place] = Factor(base, other.exponent + exponent, other.free or free)
                return
        self.factors.append(Factor(base, exponent, free))

    def term(self) -> Term:
        varying: list[Term] = []
        while self.exponentials:
            pending, varying, self.exponentials = normal(Sum((*varying, *self.exponentials))), [], []
            for term in pending.terms:
                if not term.factors:
                    self.scale(power_or_one(math.e, term.coefficient), True)
                elif argument := _logarithm(term):
                    self.take(argument, term.coefficient, term.free)
                else:
                    varying.append(term)
        factors = [Factor(base, p if free else round(12 * p) / 12, free) for base, p, free in self.factors if p or free]
        factors += [Factor(Call(EXP, (Sum(tuple(varying)),)))] if varying else []
        return Term(self.coefficient, tuple(sorted(factors, key=factor_key)), self.free or abs(self.coefficient) != 1)


@lru_cache(maxsize=4096)
def normal(tree: Sum) -> Sum:
    """Flattened, sorted and rid of zeros, with like terms and powers merged and at most one exp in a product."""
    merged: dict[tuple[Factor, ...], Term] = {}
    for outer in tree.terms:
        outer = _Product(outer).term()
        parts: tuple[Term, ...] = (outer,)
        if len(tree.terms) > 1 and len(outer.factors) == 1 and outer.factors[0][1:] == (1.0, False):
            bracket = outer.factors[0].base
            parts = scaled(bracket, outer.coefficient, outer.free).terms if isinstance(bracket, Sum) else parts
        for term in parts:
            twin = merged.get(term.factors)
            merged[term.factors] = Term(twin.coefficient + term.coefficient, term.factors) if twin else term
    return Sum(tuple(sorted((term for term in merged.values() if term.coefficient), key=term_key)))
