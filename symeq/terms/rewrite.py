"""Rewritings of a tree: equal forms that may be shorter, and looser forms that hold it."""

from collections.abc import Callable, Collection, Iterator

from symeq.terms.normal import normal, power_or_one, scaled
from symeq.terms.primitives import EXP
from symeq.terms.trees import Call, Factor, Factors, Sum, Term, all_terms, inner_sums, replaced, total

_SHORTENINGS = 8
# Not quite zero, since the derivative by a coefficient is taken from the term's value.
_NO_PHASE = Term(1e-9)


def without(items: tuple, place: int) -> tuple:
    return items[:place] + items[place + 1 :]


def released(tree: Sum, powers: Collection[int] | None = None, bracket: bool = False) -> Sum:
    """With every coefficient free, but one in each bracket.

    Given `powers`, all exponents are free too, each of those variables may enter any product, and waves get a phase.
    """
    pivot = next((term for term in tree.terms if not term.free), None) if bracket else None
    terms = []
    for term in tree.terms:
        factors = []
        for base, exponent, free in term.factors:
            if isinstance(base, Sum):
                base = released(base, powers, True)
            elif isinstance(base, Call):
                arguments = [released(argument, powers) for argument in base.arguments]
                if powers is not None and base.primitive.periodic and all(t.factors for t in arguments[0].terms):
                    arguments[0] = total(_NO_PHASE, *arguments[0].terms)
                base = Call(base.primitive, tuple(arguments))
            absorbed = isinstance(base, Call) and base.primitive is EXP
            factors.append(Factor(base, exponent, free or not (powers is None or absorbed or term is pivot)))
        if powers and term is not pivot and (factors or bracket):
            factors += [Factor(base, 0.0, True) for base in powers if not any(f.base == base for f in factors)]
        terms.append(Term(term.coefficient, tuple(factors), term is not pivot))
    return Sum(tuple(terms))


def _times(tree: Sum, factors: Factors, power: float) -> Sum:
    extra = tuple(Factor(factor.base, factor.exponent * power) for factor in factors)
    return Sum(tuple(Term(term.coefficient, term.factors + extra, term.free) for term in tree.terms))


def _is_exact(factor: Factor) -> bool:
    inner = (term for each in inner_sums(factor) for term in all_terms(each))
    return not factor.free and not any(term.free or any(f.free for f in term.factors) for term in inner)


def _divisors(tree: Sum) -> list[Factors]:
    """What may be taken out of a sum without copying a free number."""
    exact = [tuple(factor for factor in term.factors if _is_exact(factor)) for term in tree.terms]
    return [each for each in dict.fromkeys([*exact, *((factor,) for each in exact for factor in each)]) if each]


def regrouped(tree: Sum) -> Iterator[Sum]:
    """Equal trees, with a factor moved into or out of a sum."""
    plain = [tree]
    for term in all_terms(tree):
        for place, factor in enumerate(term.factors):
            plain += factor.base.arguments if isinstance(factor.base, Call) else ()
            if not isinstance(factor.base, Sum) or factor.free:
                continue
            others = without(term.factors, place)
            for divisor in _divisors(factor.base):
                outside = tuple(Factor(each.base, each.exponent * factor.exponent) for each in divisor)
                inside = Factor(_times(factor.base, divisor, -1), factor.exponent)
                yield replaced(tree, term, term._replace(factors=(*others, *outside, inside)))
            if factor.exponent == 1 and all(map(_is_exact, others)):
                yield replaced(tree, term, distributed(term, place))
    for each in plain:
        for divisor in _divisors(each) if len(each.terms) > 1 else ():
            yield replaced(tree, each, Term(1.0, (*divisor, Factor(_times(each, divisor, -1))), False))


def distributed(term: Term, place: int) -> Sum:
    """The product multiplied out over one of its brackets."""
    others = without(term.factors, place)
    parts = inner_sums(term.factors[place])[0].terms
    return total(*(Term(term.coefficient * p.coefficient, others + p.factors, term.free or p.free) for p in parts))


def multiplied_out(tree: Sum) -> Iterator[Sum]:
    """The tree without one of its plain brackets, even where that copies free numbers."""
    for term in all_terms(tree):
        for place, factor in enumerate(term.factors):
            if isinstance(factor.base, Sum) and factor[1:] == (1.0, False):
                yield replaced(tree, term, distributed(term, place))


def repivoted(tree: Sum) -> Iterator[Sum]:
    """The tree with another coefficient of one bracket as the exact one."""
    for term in all_terms(tree):
        for place, factor in enumerate(term.factors):
            parts = factor.base.terms if isinstance(factor.base, Sum) else ()
            for at in (at for at, part in enumerate(parts) if part.free):
                size = abs(parts[at].coefficient)
                rest = (Term(part.coefficient / size, part.factors) for part in without(parts, at))
                bracket = total(Term(parts[at].coefficient / size, parts[at].factors, False), *rest)
                factors = (*without(term.factors, place), factor._replace(base=bracket))
                yield replaced(tree, term, Term(term.coefficient * power_or_one(size, factor.exponent), factors))


def without_minus(term: Term) -> Term:
    """With a leading minus sign moved into a bracket that is a difference, as in -(a - b) = b - a."""
    for place, (base, exponent, free) in enumerate(term.factors if term.coefficient < 0 else ()):
        if isinstance(base, Sum) and not free and exponent % 2 == 1 and any(t.coefficient < 0 for t in base.terms):
            flipped = Factor(scaled(base, -1.0, False), exponent)
            return Term(-term.coefficient, (*without(term.factors, place), flipped), term.free)
    return term


def nested_fractions(tree: Sum) -> int:
    """How many divisions stand inside a denominator. They are short to code, but hard to read."""
    brackets = (
        f.base for term in all_terms(tree) for f in term.factors if isinstance(f.base, Sum) and f.exponent <= -1
    )
    return sum(factor.exponent < 0 for bracket in brackets for term in bracket.terms for factor in term.factors)


def shortest(tree: Sum, length: Callable[[Sum], float]) -> Sum:
    """Regrouped for as long as that makes it shorter."""
    for _ in range(_SHORTENINGS):
        best = min(map(normal, regrouped(tree)), key=length, default=tree)
        if length(best) >= length(tree) - 1e-9:
            break
        tree = best
    return tree
