"""A tree laid out as arrays, and fitted to a sample of rows. Use it with numpy's warnings off."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from symeq.arrays import Flags, Floats, norms
from symeq.bayes.damped import damped_step, move, settle
from symeq.terms import machine
from symeq.terms.primitives import PRIMITIVES, Primitive
from symeq.terms.trees import Call, Factor, Sum, Term, inner_sums

_KINDS = {id(primitive): getattr(machine, primitive.name.upper()) for primitive in PRIMITIVES}
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1e-4, 1e-13, 1e4
# Below this damping a step is Gauss-Newton's own, so a small gain means that the minimum is near.
_UNDAMPED = 1e-7
_ROUNDING_RSS = 1e-29


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows to fit, weighted so that the response has length 1."""

    inputs: Floats
    logs: Floats
    response: Floats
    weights: Floats
    target: Floats

    @classmethod
    def of(cls, inputs: Floats, response: Floats, scales: Floats) -> "Sample":
        weights = scales / (norms((response * scales)[:, None])[0] or 1.0)
        return cls(inputs, np.log(inputs), response, weights, response * weights)

    def __len__(self) -> int:
        return len(self.response)


def _with_numbers(tree: Sum, numbers: Iterator[tuple[float, bool]]) -> Sum:
    terms = []
    for term in tree.terms:
        (coefficient, free), factors = next(numbers), []
        for factor in term.factors:
            exponent, base = next(numbers), factor.base
            if isinstance(base, Sum):
                base = _with_numbers(base, numbers)
            elif isinstance(base, Call):
                base = Call(base.primitive, tuple(_with_numbers(each, numbers) for each in base.arguments))
            factors.append(Factor(base, *exponent))
        terms.append(Term(coefficient, tuple(factors), free))
    return Sum(tuple(terms))


class Program:
    def __init__(self, tree: Sum, sample: Sample) -> None:
        self.tree, self.sample = tree, sample
        self.sites: list[tuple[Sum | Term, int, range]] = []
        """Each sum and term, with its register and the places of the numbers inside it."""
        self.owners: list[Term | Factor] = []
        """Whose coefficient or exponent each number is."""
        self._nodes: list[tuple[int, int, int, int]] = []
        self._links: list[tuple[int, int]] = []
        self._loose_powers: list[tuple[int, int]] = []
        self._foreign: dict[int, Primitive] = {}
        self._lay_sum(tree)
        self._code = np.array(self._nodes, np.int64)
        self._operands = np.array(self._links, np.int64).reshape(-1, 2)
        self.numbers = np.array([o.coefficient if isinstance(o, Term) else o.exponent for o in self.owners], np.float64)
        free = [owner.free for owner in self.owners]
        self.free: Flags = np.array(free, np.bool_)
        roots = [
            (register, self._nodes[register - len(sample.inputs)][3]) for register, _ in self._links[-len(tree.terms) :]
        ]
        self._roots = np.array(roots, np.int64)
        self._nonlinear = np.ones(len(free), np.bool_)
        self._nonlinear[self._roots[:, 1]] = False
        self._curved = np.zeros(len(free), np.bool_)
        for node, _, places in self.sites:
            if isinstance(node, Term) and any(free[places.start + 1 : places.stop]):
                self._curved[places.start] = self._nonlinear[places.start]
        shape = (len(sample.inputs) + len(self._nodes), len(sample))
        self.values, self._logs, self.adjoints = np.empty(shape), np.empty(shape), np.empty(shape)
        self.values[: len(sample.inputs)], self._logs[: len(sample.inputs)] = sample.inputs, sample.logs
        self._partials = np.empty((len(self._links) if self._foreign else 0, len(sample)))
        self.residuals = np.empty(len(sample))

    def _add_node(self, kind: int, links: list[tuple[int, int]], number: int = 0) -> int:
        self._nodes.append((kind, len(self._links), len(self._links) + len(links), number))
        self._links += links
        return len(self.sample.inputs) + len(self._nodes) - 1

    def _lay_sum(self, tree: Sum) -> int:
        first = len(self.owners)
        register = self._add_node(machine.SUM, [(self._lay_term(term), 0) for term in tree.terms])
        self.sites.append((tree, register, range(first, len(self.owners))))
        return register

    def _lay_term(self, term: Term) -> int:
        first, links = len(self.owners), []
        self.owners.append(term)
        for factor in term.factors:
            number, base = len(self.owners), factor.base
            self.owners.append(factor)
            if isinstance(base, Sum):
                base = self._lay_sum(base)
            elif isinstance(base, Call):
                primitive, arguments = base.primitive, [(self._lay_sum(each), 0) for each in inner_sums(factor)]
                if id(primitive) not in _KINDS:
                    self._foreign[len(self._nodes)] = primitive
                base = self._add_node(_KINDS.get(id(primitive), machine.FOREIGN), arguments)
            links.append((base, number))
            self._loose_powers += links[-1:] if factor.free else []
        register = self._add_node(machine.TERM, links, first)
        self.sites.append((term, register, range(first, len(self.owners))))
        return register

    def evaluate(self, numbers: Floats) -> Floats:
        """The tree's value on each row."""
        node = machine.forward(self._code, self._operands, numbers, self.free, self.values, self._logs, 0)
        while node >= 0:
            _, first, stop, _ = self._nodes[node]
            out = self._foreign[node].with_slopes(*self.values[self._operands[first:stop, 0]])
            self.values[len(self.sample.inputs) + node], self._partials[first:stop] = out[0], out[1:]
            node = machine.forward(self._code, self._operands, numbers, self.free, self.values, self._logs, node + 1)
        return self.values[-1]

    def rss(self, numbers: Floats) -> float:
        """After the outermost coefficients in `numbers` have been refitted. Infinite where the tree is undefined."""
        self.evaluate(numbers)
        sample = self.sample
        return settle(self.values, self._roots, numbers, self.free, sample.weights, sample.target, self.residuals)

    def jacobian(self) -> Floats:
        """(free numbers, rows), weighted. The last call of `rss` must have been at `numbers`."""
        out = np.empty((np.count_nonzero(self.free), len(self.sample)))
        arrays = (self.numbers, self.free, self.values, self._logs, self._partials, self.sample.weights)
        machine.backward(self._code, self._operands, *arrays, self.adjoints, out)
        return out

    def moved(self, change: Floats) -> Floats:
        out = np.empty(len(self.numbers))
        move(self.numbers, change, self.free, self._curved, out)
        return out

    def fit(self, tolerance: float, steps: int) -> float:
        """Move the free numbers to the nearest minimum, and return its rss."""
        rss = self.rss(self.numbers)
        # A base that is negative somewhere has only whole powers.
        for register, number in self._loose_powers:
            self.free[number] &= self.values[register].min() >= 0
        damping, damped = _FIRST_DAMPING, self._nonlinear[self.free]
        gram, gradient, refused = None, self.residuals, False
        for _ in range(steps if math.isfinite(rss) and damped.any() else 0):
            if gram is None:
                jacobian = self.jacobian()
                gram, gradient = jacobian @ jacobian.T, jacobian @ self.residuals
            trial = self.moved(damped_step(gram, gradient, damped, damping))
            before, after = rss, self.rss(trial)
            if after < before:
                self.numbers, rss, gram, damping = trial, after, None, max(damping / 10, _LEAST_DAMPING)
            else:
                damping, refused = max(damping * 20, _UNDAMPED), True
            flat = abs(before - after) <= tolerance * rss and (refused or damping < _UNDAMPED)
            if flat or damping > _MOST_DAMPING or rss < _ROUNDING_RSS:
                break
        return rss

    def fitted(self) -> Sum:
        """The tree with the present numbers."""
        return _with_numbers(self.tree, zip(self.numbers.tolist(), self.free.tolist(), strict=True))
