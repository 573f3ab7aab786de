"""The pieces that a tree can grow by, evaluated on a sample so that a linear search can choose among them."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from symeq.arrays import Floats, Ints
from symeq.learn.discovery.effort import Effort
from symeq.terms import trees
from symeq.terms.primitives import EXP, LOG, Primitive
from symeq.terms.program import Program, Sample
from symeq.terms.trees import ONE, Factor, Factors, Sum, Term, call, total

_MONOMIALS = 1500
_POWERS = (1.0, -1.0, 2.0, -2.0, 0.5, -0.5, 3.0, -3.0, 4.0)
_SCALE_RATIO, _MOST_SCALES = 2.3, 12
# Frequencies go in steps of a quarter turn over the argument's range.
_FREQUENCIES, _FREQUENCIES_OF_A_VARIABLE = 20, 120
_MOST_DIFFERENCES, _MOST_CALLS = 28, 60
_ARGUMENTS, _SHELVES_KEPT = 36, 60


def product(factors: Factors, sample: Sample) -> Floats:
    program = Program(total(Term(1.0, factors)), sample)
    return program.evaluate(program.numbers).copy()


def _cost(factors: Factors) -> float:
    return trees.cost(total(Term(1.0, factors)), 1)


def monomials(inputs: Floats) -> list[Factors]:
    """The simplest products of signed and fractional powers that are defined on every row, simplest first."""
    options = [
        [(trees.exponent_cost(power) + 0.8, Factor(at, power)) for power in _POWERS if np.isfinite(column**power).all()]
        for at, column in enumerate(inputs)
    ]
    found: list[tuple[float, Factors]] = [(0.0, ())]
    for choices in options:
        bar = found[-1][0] if len(found) == _MONOMIALS else math.inf
        found += [(cost + extra, (*old, new)) for cost, old in found for extra, new in choices if cost + extra < bar]
        found = sorted(found, key=lambda pair: pair[0])[:_MONOMIALS]
    return [factors for _, factors in found[1:]]


def differences(inputs: Floats) -> list[Sum]:
    """x - y, for variables of about one size."""
    sizes = np.abs(inputs).mean(axis=1)
    pairs = ((i, j) for i, j in itertools.combinations(range(len(inputs)), 2) if 0.1 < sizes[i] / sizes[j] < 10)
    return [
        total(Term(1.0, (Factor(i),), False), Term(-1.0, (Factor(j),), False))
        for i, j in itertools.islice(pairs, _MOST_DIFFERENCES)
    ]


def variable_powers(inputs: Floats) -> list[Factors]:
    """n log(x) and n log(x/y), whose exponentials have a variable as their exponent."""
    positive = [at for at, column in enumerate(inputs) if (column > 0).all()]
    bases: list[Factors] = [(Factor(at),) for at in positive]
    bases += [(Factor(i), Factor(j, -1.0)) for i, j in itertools.combinations(positive, 2)]
    return [
        (Factor(at), Factor(call(LOG, total(Term(1.0, base, False)))))
        for base in bases
        for at in range(len(inputs))
        if all(factor.base != at for factor in base)
    ]


def calls_of_several(primitives: Sequence[Primitive], columns: int) -> Iterator[Factors]:
    """Each primitive of several arguments, on each choice of variables."""
    for primitive in (each for each in primitives if each.arity > 1):
        for choice in itertools.islice(itertools.permutations(range(columns), primitive.arity), _MOST_CALLS):
            yield (Factor(call(primitive, *(total(Term(1.0, (Factor(at),))) for at in choice))),)


class Shape(NamedTuple):
    """f(s u), 1 + a f(s u) if `outer`, or f(1 + s u) if `inner`. Without a primitive, f is the identity."""

    primitive: Primitive | None
    outer: bool = False
    inner: bool = False

    def base(self, argument: Factors, scale: float, amplitude: float, sign: float) -> Sum | trees.Call:
        unit = Term(sign, (), False)
        if self.primitive is None:
            return total(unit, Term(sign * scale, argument))
        inside = call(self.primitive, total(*[ONE][: self.inner], Term(scale, argument)))
        return total(unit, Term(sign * amplitude, (Factor(inside),))) if self.outer else inside


def _scales(u: Floats) -> Floats:
    """From where a function of s u is almost linear to where it changes within a small part of the range."""
    sizes = np.sort(np.abs(u[u != 0]))
    low, high = 0.4 / sizes[-1], max(5 / u.std(), 1.5 / sizes[len(sizes) // 10])
    count = min(math.ceil(math.log(high / low, _SCALE_RATIO)) + 1, _MOST_SCALES)
    return np.append(np.geomspace(low, high, count), [1.0] if low / 3 < 1 < high else [])


def _shapes(u: Floats, primitives: Sequence[Primitive], plain: bool) -> Iterator[tuple[Shape, Floats, Floats, Floats]]:
    """Each shape with its scales, amplitudes and (scales, rows) values."""
    scales, ends = _scales(u), np.array([u.min(), u.max()])
    signed = np.r_[scales, -scales]
    # Poles just outside the range, at either end.
    poles = np.outer(ends[ends != 0], [0.5, 0.9, 1.1, 1.5]).ravel()
    linear = np.r_[signed, -1 / poles]
    yield Shape(None, True), linear, np.ones(len(linear)), 1 + np.outer(linear, u)
    for primitive in primitives:
        grid = scales if primitive.parity else signed
        if primitive.periodic:
            steps = np.arange(1, 1 + (_FREQUENCIES_OF_A_VARIABLE if plain else _FREQUENCIES))
            grid = steps * np.pi / 2 / np.ptp(u)
            grid = np.r_[grid, [each for each in (0.5, 1.0, 2.0) if grid[0] / 4 < each < grid[-1] * 4]]
        elif math.isfinite(primitive.domain[1]):
            grid = np.r_[grid, 0.95 * primitive.domain[1] / np.abs(ends).max()]
        ones, values = np.ones(len(grid)), primitive(np.outer(grid, u))
        yield Shape(primitive), grid, ones, values
        if primitive is EXP:
            # Saturations, and sigmoids that turn in the middle of the range.
            middle = np.exp(-grid * np.median(u))
            yield Shape(primitive, True), grid, -ones, 1 - values
            yield Shape(primitive, True), grid, ones, 1 + values
            yield Shape(primitive, True), grid, middle, 1 + middle[:, None] * values
        elif primitive.domain[0] == 0:
            yield Shape(primitive, inner=True), grid, ones, primitive(1 + np.outer(grid, u))


@dataclass(frozen=True, eq=False)
class Columns:
    """Candidate factors, and their values as rows."""

    values: Floats
    kinds: Ints
    """Of each kind, only the best is tried."""
    costs: Floats
    recipes: Sequence[tuple[Factors, Shape | None, float, float, float, float]]
    """Argument, shape, scale, amplitude, sign and exponent. Trees are built only for the few that are chosen."""

    @cached_property
    def squares(self) -> Floats:
        return self.values**2

    def factors(self, row: int) -> Factors:
        argument, shape, scale, amplitude, sign, exponent = self.recipes[row]
        return argument if shape is None else (Factor(shape.base(argument, scale, amplitude, sign), exponent),)

    @classmethod
    def of_products(cls, products: Sequence[Factors], values: Floats) -> "Columns":
        kept = np.flatnonzero(np.isfinite(values**2).all(axis=1))
        costs = np.array([_cost(products[row]) for row in kept.tolist()])
        return cls(values[kept], -1 - kept, costs, [(products[row], None, 1.0, 1.0, 1.0, 1.0) for row in kept.tolist()])

    @classmethod
    def join(cls, parts: Sequence["Columns"]) -> "Columns":
        arrays = zip(*((part.values, part.kinds, part.costs) for part in parts), strict=True)
        values, kinds, costs = map(np.concatenate, arrays)
        return cls(values, kinds, costs, [recipe for part in parts for recipe in part.recipes])


class Shelf(NamedTuple):
    plain: Columns
    """To be added or substituted."""
    logs: Columns
    """The logs of sizes, to be raised to a power and multiplied in."""

    @classmethod
    def of(cls, argument: Factors, u: Floats, primitives: Sequence[Primitive]) -> "Shelf | None":
        """Every admissible shape of one argument."""
        if not (np.isfinite(u * u).all() and u.std() > 1e-9 * np.abs(u).max()):
            return None
        plain: list[Columns] = []
        logs: list[Columns] = []
        variable = len(argument) == 1 and isinstance(argument[0].base, int) and argument[0].exponent == 1
        for kind, (shape, scales, amplitudes, values) in enumerate(_shapes(u, primitives, variable)):
            low, high = values.min(axis=1), values.max(axis=1)
            defined = (np.maximum(-low, high) < 1e100) & (high - low > 1e-6 * np.abs(high))
            signs = np.where(shape.outer & (high <= 0), -1.0, 1.0)
            values, cost = values * signs[:, None], _cost((Factor(shape.base(argument, 1.0, 1.0, 1.0)),))
            uses = [(logs, 1.0, defined)] if shape.primitive is None else [(logs, 1.0, defined), (plain, 1.0, defined)]
            uses += [(plain, -1.0, defined & (low * high > 1e-200))] if shape.outer else []
            for shelf, exponent, kept in uses:
                rows = values[kept] if exponent > 0 else 1 / values[kept]
                if shelf is logs:
                    rows = np.log(np.maximum(np.abs(rows), 1e-30))
                numbers = zip(scales[kept].tolist(), amplitudes[kept].tolist(), signs[kept].tolist(), strict=True)
                recipes = [(argument, shape, *each, exponent) for each in numbers]
                kinds = np.full(len(rows), 2 * kind + (exponent < 0))
                shelf.append(Columns(rows, kinds, np.full(len(rows), cost), recipes))
        return cls(Columns.join(plain), Columns.join(logs))


class Atoms:
    """What is on offer for one sample: monomials, and shapes of the simplest arguments."""

    def __init__(self, sample: Sample, all_inputs: Floats, primitives: Sequence[Primitive], effort: Effort) -> None:
        self.sample, self._all_inputs, self._effort = sample, all_inputs, effort
        self.primitives = [primitive for primitive in primitives if primitive.arity == 1]
        self.calls = list(calls_of_several(primitives, len(all_inputs)))
        self._shelves: dict[Factors, Shelf | None] = {}

    @cached_property
    def products(self) -> Columns:
        """The constant, then monomials from the simplest on, then squared differences and calls of several."""
        found = [(), *monomials(self._all_inputs)]
        powers = {Factor(at, p): column**p for at, column in enumerate(self.sample.inputs) for p in _POWERS}
        values = [math.prod((powers[f] for f in factors), start=np.ones(len(self.sample))) for factors in found]
        others = [*((Factor(difference, 2.0),) for difference in differences(self._all_inputs)), *self.calls]
        values += [product(factors, self.sample) for factors in others]
        return Columns.of_products([*found, *others], np.array(values))

    @cached_property
    def arguments(self) -> list[Factors]:
        inputs = self._all_inputs
        simple = [factors for factors, *_ in self.products.recipes[1 : 1 + max(_ARGUMENTS, len(inputs))]]
        if len(inputs) <= 2:
            simple = simple[: 6 * len(inputs) ** 2]
        peaks = [
            (Factor(total(Term(1.0, (Factor(at),), False), Term(-centre or 1e-3 * float(column.std()))), 2.0),)
            for at, column in enumerate(inputs[: 2 * (len(inputs) <= 2)])
            for centre in np.quantile(column, [0.15, 0.35, 0.5, 0.65, 0.85]).tolist()
        ]
        powers = variable_powers(inputs) if len(inputs) <= 3 and LOG in self.primitives else []
        # With a power of x, the exponential of this is a log-normal peak.
        logs = [
            (Factor(call(LOG, total(Term(1.0, (Factor(at),), False))), 2.0),)
            for at, column in enumerate(inputs)
            if len(inputs) <= 2 and LOG in self.primitives and (column > 0).all()
        ]
        return [*simple, *logs, *((Factor(each),) for each in differences(inputs)[:6]), *peaks, *powers]

    def _shelf(self, argument: Factors) -> Shelf | None:
        self._effort.check()
        return Shelf.of(argument, product(argument, self.sample), self.primitives)

    @cached_property
    def standing(self) -> list[Shelf]:
        """The shapes that are offered everywhere, as one shelf if there are any."""
        shelves = list(filter(None, map(self._shelf, self.arguments)))
        return [Shelf(*(Columns.join(side) for side in zip(*shelves, strict=True)))] if shelves else []

    def shelves(self, arguments: Sequence[Factors], standing: bool = True) -> list[Shelf]:
        """One for each argument, or with `standing` that shelf and one for each argument that it lacks."""
        if len(self._shelves) > _SHELVES_KEPT:
            self._shelves.clear()
        extra = [each for each in dict.fromkeys(arguments) if each and not (standing and each in self.arguments)]
        for argument in extra:
            if argument not in self._shelves:
                self._shelves[argument] = self._shelf(argument)
        return [*(self.standing if standing else ()), *filter(None, (self._shelves[each] for each in extra))]
