"""Fitting one tree, and making its numbers exact where the evidence allows."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symeq.arrays import Floats
from symeq.bayes.surgeon import pin
from symeq.learn.discovery.effort import Effort
from symeq.learn.discovery.screen import span
from symeq.terms import trees
from symeq.terms.normal import normal
from symeq.terms.primitives import EXP, LOG
from symeq.terms.program import Program, Sample
from symeq.terms.rewrite import released
from symeq.terms.trees import ONE, Call, Factor, Sum, Term

# A unit rss this small is rounding, even after cancellation.
EXACT = 1e-21
# What a free number adds to a tree's complexity, in nats.
_NUMBER_LENGTH = 4.5
_MOST_NUMBERS = 36
_LARGEST_EXPONENT = 16
_REFUSALS, _SIBLINGS = 3, 6


@dataclass(frozen=True, eq=False)
class Fit:
    tree: Sum
    rss: float
    size: int
    """The free numbers."""
    cost: float

    @classmethod
    def of(cls, tree: Sum, rss: float, columns: int) -> "Fit":
        size = sum(term.free + sum(factor.free for factor in term.factors) for term in trees.all_terms(tree))
        return cls(tree, max(rss, EXACT), size, trees.cost(tree, columns))

    @property
    def complexity(self) -> float:
        return self.cost + _NUMBER_LENGTH * self.size

    @cached_property
    def key(self) -> str:
        return trees.key(self.tree)


@dataclass(frozen=True, eq=False)
class Fitter:
    sample: Sample
    effort: Effort
    tolerance: float
    steps: int
    spread: float
    """The rss of a constant."""

    @classmethod
    def of(cls, sample: Sample, effort: Effort, tolerance: float, steps: int) -> "Fitter":
        level = sample.weights @ sample.target / (sample.weights @ sample.weights)
        return cls(sample, effort, tolerance, steps, float(np.sum((sample.target - level * sample.weights) ** 2)))

    def __call__(self, tree: Sum) -> Fit | None:
        """None if the tree is too large, or undefined on some row."""
        self.effort.spend()
        if not tree.terms:
            return None
        program = Program(tree, self.sample)
        if np.count_nonzero(program.free) > min(_MOST_NUMBERS, max(len(self.sample) - 2, 1)):
            return None
        rss = program.fit(self.tolerance, self.steps)
        if not (math.isfinite(rss) and np.isfinite(program.numbers).all()):
            return None
        fit = Fit.of(program.fitted(), rss, len(self.sample.inputs))
        return replace(fit, cost=fit.cost + self._coincidence(program)) if rss > EXACT else fit

    def _coincidence(self, program: Program) -> float:
        """The nats that exact coefficients owe for being loosely determined, and so near 1 by mere chance.

        The Occam factor that they escape is that of a number which moves the whole response.
        """
        brackets = (owner.base for owner in program.owners if isinstance(owner, Factor) and isinstance(owner.base, Sum))
        pivots = {id(next((term for term in bracket.terms if not term.free), None)) for bracket in brackets}
        exempt = pivots | {id(term) for term in _anchors(program.tree)}
        exact = [
            at for node, at, _ in program.sites if isinstance(node, Term) and not (node.free or id(node) in exempt)
        ]
        if not exact:
            return 0.0
        program.rss(program.numbers)
        basis = span(program.jacobian())
        effects = program.adjoints[exact] * program.values[exact]
        shares = np.sum((effects - effects @ basis.T @ basis) ** 2, axis=1) / max(self.spread, EXACT)
        return -0.5 * float(np.log(np.clip(np.nan_to_num(shares), EXACT, 1.0)).sum())

    def price(self, rss: float, rows: float) -> float:
        """The Occam factor of one free number under a unit-information prior, in nats."""
        return 0.5 * math.log(rows * max(self.spread / rss, 1.0))

    def score(self, fit: Fit, rows: float) -> float:
        """Close to the log posterior, had there been so many rows."""
        return -0.5 * rows * math.log(fit.rss) - fit.size * self.price(fit.rss, rows) - fit.cost

    def snap(self, fit: Fit, rows: float) -> Fit:
        """Pin numbers to zero or to simple values while the score rises. Fewer `rows` make it bolder."""
        while fit.size:
            trials = (self(tree) for tree in itertools.islice(self._pinnings(fit, rows), _REFUSALS))
            better = (trial for trial in trials if trial and self.score(trial, rows) > self.score(fit, rows))
            if (trial := next(better, None)) is None:
                break
            fit = trial
        return fit

    def siblings(self, fit: Fit, rows: float, powers: Sequence[int]) -> Iterator[Fit]:
        """With every number and these `powers` set free, and then another one pinned first. `snap` is greedy."""
        if (loose := self(released(fit.tree, powers))) is not None:
            yield loose
            for trial in filter(None, map(self, itertools.islice(self._pinnings(loose, rows), _SIBLINGS))):
                yield from dict.fromkeys([trial, self.snap(trial, rows)])

    def _pinnings(self, fit: Fit, rows: float) -> Iterator[Sum]:
        """What the quadratic model expects to gain: all such exponents at once, and then one number at a time."""
        program = Program(fit.tree, self.sample)
        program.rss(program.numbers)
        jacobian, places = program.jacobian(), np.flatnonzero(program.free)
        lengths = np.sqrt(np.einsum("ij,ij->i", jacobian, jacobian))
        if not np.isfinite(lengths).all():
            return
        lengths[lengths == 0] = 1.0
        _, singular, right = np.linalg.svd(np.linalg.qr(jacobian.T / lengths, mode="r"))
        root = right.T * (math.sqrt(fit.rss / rows) / np.maximum(singular, 1e-14)) / lengths[:, None]
        price, start = self.price(fit.rss, rows), program.numbers[places]
        owners = [program.owners[place] for place in places]

        def offers(point: Floats, spread: Floats, slots: list[int]) -> list[tuple[float, int, float]]:
            values, variances = point.tolist(), np.einsum("ij,ij->i", spread, spread).tolist()
            gains = (
                (price + saving - (values[slot] - value) * (values[slot] - value) / (2 * variances[slot]), slot, value)
                for slot in slots
                if variances[slot] > 0 and math.isfinite(values[slot])
                for value, saving in _simple_values(owners[slot], values[slot], len(self.sample.inputs))
            )
            return sorted((offer for offer in gains if offer[0] > 0), reverse=True)

        def pinned(point: Floats, slots: list[int]) -> Sum:
            before, options = (program.numbers, program.free.copy()), []
            # Along a curved valley the others do better to stay where they are.
            for numbers in (program.moved(point - start), program.numbers.copy()):
                numbers[places[slots]] = point[slots]
                options.append((program.rss(numbers.copy()), numbers))
            program.numbers = min(options, key=lambda option: option[0])[1]
            if not np.isfinite(program.numbers).all():
                program.numbers = options[1][1]
            program.free[places[slots]] = False
            tree = program.fitted()
            program.numbers, program.free = before
            return normal(tree)

        point, spread, done = start, root, []
        exponents = [slot for slot, owner in enumerate(owners) if isinstance(owner, Factor)]
        while best := offers(point, spread, [slot for slot in exponents if slot not in done]):
            _, slot, value = best[0]
            point, spread = pin(point, spread, slot, value)
            done.append(slot)
        if len(done) > 1:
            yield pinned(point, done)
        for _, slot, value in offers(start, root, list(range(len(start)))):
            yield pinned(pin(start, root, slot, value)[0], [slot])


def _anchors(tree: Sum) -> Iterator[Term]:
    """The terms that make log(1 + u) and 1 - exp(u) vanish with u, which is no coincidence."""
    for base in (factor.base for term in trees.all_terms(tree) for factor in term.factors):
        if isinstance(base, Call) and base.primitive is LOG:
            yield from (term for term in base.arguments[0].terms if term == ONE)
        elif isinstance(base, Sum) and len(base.terms) == 2 and not sum(term.coefficient for term in base.terms):
            bases = [factor.base for term in base.terms for factor in term.factors]
            if len(bases) == 1 and isinstance(bases[0], Call) and bases[0].primitive is EXP:
                yield from base.terms


def _simple_values(owner: Term | Factor, value: float, columns: int) -> list[tuple[float, float]]:
    """Exact values near a number, each with the nats of description that it saves."""
    if isinstance(owner, Term):
        # A zero takes the term's factors with it.
        content = trees.cost(trees.total(owner), columns)
        return [(0.0, content - trees.coefficient_cost(0)), (math.copysign(1, value), -trees.coefficient_cost(1))]
    base = trees.cost(trees.total(Term(1.0, (Factor(owner.base),))), columns) - trees.factor_cost(0.0, 1.0, False)
    near = {0.0, math.copysign(1, value)}
    if abs(value) <= _LARGEST_EXPONENT:
        near |= {float(math.floor(value)), float(math.ceil(value)), *(round(value * q) / q for q in (2, 3, 4))}
    now = trees.factor_cost(base, value, True)
    return [(exact, now - trees.factor_cost(base, exact, False)) for exact in sorted(near)]
