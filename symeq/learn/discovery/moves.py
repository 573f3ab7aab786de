"""Inductive generation: the trees one step away from a fitted one."""

from collections.abc import Iterator, Sequence

import numpy as np

from symeq.arrays import Floats
from symeq.bayes.curve import solve_scaled
from symeq.learn.discovery.atoms import Atoms, product
from symeq.learn.discovery.screen import Pick, screen, span
from symeq.terms.normal import scaled
from symeq.terms.primitives import EXP
from symeq.terms.program import Program
from symeq.terms.rewrite import distributed, released, without
from symeq.terms.trees import ONE, Call, Factor, Factors, Sum, Term, call, inner_sums, replaced, total, variables

_PRODUCTS_TRIED, _SHAPES_TRIED = 2, 4
_BRACKET_POWERS = (1.0, -1.0, 2.0, -2.0, 0.5, -0.5)


def raised(pick: Pick) -> list[Factor]:
    """A factor that was screened by its logarithm, to the simple powers nearest the one that fitted."""
    base = pick.factors[0].base
    if isinstance(base, Call) and base.primitive is EXP:
        return [Factor(base, pick.weight, True)]
    nearest = min(_BRACKET_POWERS, key=lambda power: abs(power - pick.weight))
    return [Factor(base, power) for power in dict.fromkeys([nearest, float(np.sign(pick.weight))])]


def _rounded(factors: Factors) -> Factors:
    """The direction of a power product, with 1 as its largest exponent and the others rounded to halves."""
    largest = max(abs(factor.exponent) for factor in factors) or 1.0
    powers = (Factor(factor.base, round(2 * factor.exponent / largest) / 2) for factor in factors)
    return tuple(factor for factor in powers if factor.exponent)


def _is_positive(values: Floats) -> bool:
    return bool((values > 0).all())


class Moves:
    """Candidates are chosen by a linear search in the tangent plane of the parent, at each of its nodes."""

    def __init__(self, parent: Sum, atoms: Atoms) -> None:
        self._atoms, self._sample = atoms, atoms.sample
        self._tree = released(parent)
        program = self._program = Program(self._tree, self._sample)
        program.rss(program.numbers)
        self._jacobian, self._places = program.jacobian(), np.flatnonzero(program.free)
        self._basis = span(self._jacobian)
        self._positive = [at for at, column in enumerate(self._sample.inputs) if _is_positive(column)]
        terms = (node for node, _, _ in program.sites if isinstance(node, Term))
        self._own_arguments = [term.factors for term in terms if all(isinstance(f.base, int) for f in term.factors)]

    def edits(self) -> Iterator[Sum]:
        """Pieces deleted, shifted or exchanged for their like."""
        for node, _, _ in self._program.sites:
            options = self._regrouped(node) if isinstance(node, Sum) else self._edited(node)
            yield from (replaced(self._tree, node, option) for option in options)

    def growths(self) -> Iterator[Sum]:
        """Pieces added, multiplied in or substituted."""
        for node, register, places in self._program.sites:
            lever, values = self._program.adjoints[register], self._program.values[register]
            if not np.isfinite((lever * values) ** 2).all():
                continue
            if isinstance(node, Sum):
                options = [*self._added(node, lever, values)]
                if node is self._tree and len(node.terms) > 1:
                    options += self._multiplied(Term(1.0, (Factor(node),)), lever * values)
            else:
                options = [*self._multiplied(node, lever * values), *self._substituted(node, lever, values, places)]
                options += self._reshaped(node, lever * values, places)
            yield from (replaced(self._tree, node, option) for option in options)

    def _added(self, node: Sum, lever: Floats, values: Floats) -> Iterator[Sum | Term]:
        residuals, shelves = self._program.residuals, self._atoms.shelves(self._own_arguments)
        picks = screen([self._atoms.products], lever, residuals, self._basis, _PRODUCTS_TRIED + 1)
        picks += screen([shelf.plain for shelf in shelves], lever, residuals, self._basis, _SHAPES_TRIED)
        for pick in picks:
            # The full step counts on the other numbers moving too, which a nonlinear fit must do by degrees.
            size = 0.3 * np.abs(values).mean() / np.abs(pick.weight * pick.values).mean()
            share = 1.0 if node is self._tree else min(float(size), 1.0)
            yield total(*node.terms, Term(pick.weight * share, pick.factors))
        if all(term.factors for term in node.terms):
            yield total(*node.terms, Term(1e-3 * float(np.abs(values).min()) or 1e-3))

    def _regrouped(self, node: Sum) -> Iterator[Sum | Term]:
        if len(node.terms) > 1:
            yield from (Sum(without(node.terms, place)) for place in range(len(node.terms)))
            yield Term(1.0, (Factor(node, 1.0, True),))

    def _multiplied(self, term: Term, lever: Floats) -> Iterator[Sum | Term]:
        residuals, logs = self._program.residuals, self._sample.logs[self._positive]
        basis = span(np.vstack([self._jacobian, lever, lever * logs]))
        directions = screen([self._atoms.products], lever, residuals, basis, _PRODUCTS_TRIED)
        inverses = [tuple(Factor(f.base, -f.exponent) for f in pick.factors) for pick in directions[:1]]
        shelves = self._atoms.shelves([*self._own_arguments, *(pick.factors for pick in directions), *inverses])
        for pick in directions + screen([shelf.plain for shelf in shelves], lever, residuals, basis, _SHAPES_TRIED - 1):
            bracket = total(ONE, Term(pick.weight, pick.factors))
            if np.abs(pick.weight * pick.values).mean() > 1:
                sign = float(np.sign(pick.weight))
                bracket = total(Term(sign / pick.weight), Term(sign, pick.factors, False))
                alone = term._replace(coefficient=term.coefficient * pick.weight)
                yield from self._joined(alone, lever, Factor(total(Term(1.0, pick.factors))), np.zeros(len(lever)))
            sizes = np.abs(sum(part.coefficient * (pick.values if part.factors else 1.0) for part in bracket.terms))
            yield from self._joined(term, lever, Factor(bracket), np.log(np.maximum(sizes, 1e-30)))
        for pick in screen([shelf.logs for shelf in shelves], lever, residuals, basis, _SHAPES_TRIED + 2):
            for factor in raised(pick):
                yield from self._joined(term, lever, factor, factor.exponent * pick.values)
        # The powers of the term as they are, with one more.
        for pick in screen([shelf.logs for shelf in shelves], lever, residuals, self._basis, _SHAPES_TRIED - 1):
            factor = raised(pick)[-1]
            level = float(np.exp(-factor.exponent * np.average(pick.values, weights=lever**2 + 1e-300)))
            yield Term(term.coefficient * level, (*term.factors, factor), term.free)
        for pick in screen([self._atoms.products], lever, residuals, self._basis, 1):
            yield Term(term.coefficient / float(np.abs(pick.values).mean()), term.factors + pick.factors, term.free)

    def _joined(self, term: Term, lever: Floats, factor: Factor, log_size: Floats) -> Iterator[Term]:
        """The term times a factor, with its powers freed and shifted to make up for it as far as they can."""
        used = variables(total(term._replace(factors=(*term.factors, factor))))
        loose = [at for at in self._positive if at in used]
        shifts = -solve_scaled(np.vstack([lever, lever * self._sample.logs[loose]]), lever * log_size)
        powers = [Factor(at, shift, True) for at, shift in zip(loose, shifts[1:].tolist(), strict=True)]
        yield Term(term.coefficient * float(np.exp(shifts[0])), (*term.factors, *powers, factor))

    def _outside(self, places: range) -> Floats:
        return self._jacobian[(self._places < places.start) | (self._places >= places.stop)]

    def _reshaped(self, term: Term, lever: Floats, places: range) -> Iterator[Term]:
        """Each factor's argument in other shapes. A power of a variable may stand for a function of it."""
        outside, residuals = span(self._outside(places)), self._program.residuals
        basis = span(np.vstack([outside, lever, lever * self._sample.logs[self._positive]]))
        for place, factor in enumerate(term.factors):
            inner = [part.factors for each in inner_sums(factor) for part in each.terms if part.factors]
            if isinstance(factor.base, int) and (abs(factor.exponent) != 1 or factor.base not in self._positive):
                inner = [(Factor(factor.base),)]
            if len(inner) != 1:
                continue
            old, rest = product((factor,), self._sample), term._replace(factors=without(term.factors, place))
            shelves = self._atoms.shelves([inner[0], _rounded(inner[0])], standing=False)
            bare = np.nan_to_num(lever / old, posinf=0.0, neginf=0.0)
            for pick in screen([shelf.plain for shelf in shelves], bare, residuals + lever, outside, _PRODUCTS_TRIED):
                yield Term(term.coefficient * pick.weight, rest.factors + pick.factors)
            log_old = np.log(np.maximum(np.abs(old), 1e-30))
            offers = [shelf.logs for shelf in shelves if not isinstance(factor.base, int)]
            for pick in screen(offers, lever, residuals + lever * log_old, basis, _SHAPES_TRIED + 1):
                for new in raised(pick):
                    yield from self._joined(rest, lever, new, new.exponent * pick.values - log_old)

    def _substituted(self, term: Term, lever: Floats, values: Floats, places: range) -> Iterator[Sum | Term]:
        """Something else in the term's place, a function of the term itself included."""
        basis, target = span(self._outside(places)), self._program.residuals + lever * values
        shelves = self._atoms.shelves([term.factors])
        picks = screen([self._atoms.products], lever, target, basis, _PRODUCTS_TRIED)
        picks += screen([shelf.plain for shelf in shelves], lever, target, basis, _SHAPES_TRIED + 1)
        yield from (Term(pick.weight, pick.factors) for pick in picks)

    def _edited(self, term: Term) -> Iterator[Sum | Term]:
        for place, factor in enumerate(term.factors):
            others, base = without(term.factors, place), factor.base
            yield Term(term.coefficient, others)
            if isinstance(base, Sum) and factor.exponent == 1 and others:
                yield distributed(term, place)
            for option in self._variants(factor):
                yield Term(term.coefficient, (*others, *option), term.free)

    def _variants(self, factor: Factor) -> Iterator[Factors]:
        base = factor.base
        if not factor.free and not (isinstance(base, Call) and base.primitive is EXP):
            yield (factor._replace(free=True),)
        if isinstance(base, int):
            shift = 1e-2 * float(np.abs(self._sample.inputs[base]).min()) or 1e-3 * self._sample.inputs[base].std()
            yield (factor._replace(base=total(Term(1.0, (Factor(base),), False), Term(float(shift)))),)
        elif isinstance(base, Call) and base.primitive is EXP:
            for power in _BRACKET_POWERS:
                yield (Factor(total(ONE, *scaled(base.arguments[0], 1 / power, True).terms), power),)
        elif isinstance(base, Call) and base.primitive.parity:
            for primitive in self._atoms.primitives:
                if primitive is not base.primitive and primitive.parity == base.primitive.parity:
                    yield (factor._replace(base=call(primitive, base.arguments[0])),)
        elif isinstance(base, Sum) and not factor.free:
            for power in _neighbouring_powers(factor.exponent):
                yield (Factor(_flattened(base, factor.exponent / power), power),)


def _neighbouring_powers(exponent: float) -> Sequence[float]:
    return [power for power in (-exponent, 2 * exponent, exponent / 2) if 0.5 <= abs(power) <= 4]


def _flattened(bracket: Sum, ratio: float) -> Sum:
    """(1 + u)^ratio, to first order in u."""
    return Sum(tuple(Term(t.coefficient * ratio, t.factors) if t.free else t for t in bracket.terms))
