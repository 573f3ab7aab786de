"""The right-hand side: what is known of it, the terms on offer, and their values on many points at once."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy

from symeq.arrays import Floats, Ints
from symeq.search.problem import Model
from symeq.terms.design import Design
from symeq.terms.functions import partial_derivative

Entry = tuple[int, int, sympy.Expr]
"""(column, equation, expression): the column's weight moves that equation's rate by that expression."""


@dataclass(frozen=True, eq=False)
class Linear:
    """Several linear combinations of expressions."""

    design: Design
    mixing: Floats
    """(weights + 1, outputs, expressions). The last layer is for the parts that have no weight."""

    @classmethod
    def of(
        cls, parts: Sequence[tuple[int, int, sympy.Expr]], weights: int, outputs: int, symbols: Sequence[sympy.Symbol]
    ) -> "Linear":
        """From (weight's number or -1, output, expression)."""
        places: dict[sympy.Expr, int] = {}
        cells = []
        for weight, output, expression in parts:
            for addend in sympy.Add.make_args(expression) if expression != 0 else ():
                number, rest = addend.as_coeff_Mul()
                cells.append((weight, output, places.setdefault(rest, len(places)), float(number)))
        mixing = np.zeros((weights + 1, outputs, len(places)))
        for weight, output, place, number in cells:
            mixing[weight, output, place] += number
        return cls(Design.of(list(places), symbols), mixing)

    def matrix(self, weights: Floats) -> Floats:
        """(outputs, expressions)"""
        return np.einsum("w,wij->ij", weights, self.mixing[:-1]) + self.mixing[-1]


@dataclass(frozen=True, eq=False)
class Features:
    """How some columns move the rates."""

    design: Design
    columns: Ints
    """Per entry: its place among the columns asked for, its equation, and its expression in `design`."""
    equations: Ints
    expressions: Ints
    count: int


@dataclass(frozen=True, eq=False)
class Library:
    """rate[j] = known[j] + the sum of weight * term over the columns of equation j.

    The known parts may hold parameters, which are the last columns and are in every model.
    """

    states: tuple[sympy.Symbol, ...]
    drivers: tuple[sympy.Symbol, ...]
    """The inputs, then time."""
    known: tuple[sympy.Expr, ...]
    terms: tuple[sympy.Expr, ...]
    equations: Ints
    """The equation of each term."""
    parameters: tuple[sympy.Symbol, ...] = ()
    _fields: dict[Model, tuple[Linear, Linear]] = dataclasses.field(default_factory=dict, init=False)
    _features: dict[Model, Features] = dataclasses.field(default_factory=dict, init=False)

    @property
    def symbols(self) -> tuple[sympy.Symbol, ...]:
        return (*self.states, *self.drivers, *self.parameters)

    @property
    def width(self) -> int:
        return len(self.terms) + len(self.parameters)

    @cached_property
    def driven(self) -> bool:
        """Whether anything depends on the inputs or on time."""
        return any(not part.free_symbols.isdisjoint(self.drivers) for part in {*self.terms, *self.known})

    def _parts(self, model: Model) -> list[Entry]:
        linear = [(at, int(self.equations[c]), self.terms[c]) for at, c in enumerate(model) if c < len(self.terms)]
        return [*linear, *((-1, equation, part) for equation, part in enumerate(self.known))]

    def field(self, model: Model) -> tuple[Linear, Linear]:
        """The rates and their Jacobian, flattened by rows."""
        if model not in self._fields:
            parts, size = self._parts(model), len(self.states)
            slopes = [
                (weight, equation * size + place, partial_derivative(part, state))
                for weight, equation, part in parts
                for place, state in enumerate(self.states)
                if part.has(state)
            ]
            self._fields[model] = (
                Linear.of(parts, len(model), size, self.symbols),
                Linear.of(slopes, len(model), size * size, self.symbols),
            )
        return self._fields[model]

    def features(self, columns: Model) -> Features:
        if columns not in self._features:
            entries = [entry for entry in self._parts(columns) if entry[0] >= 0]
            entries += [
                (at, equation, slope)
                for at, column in enumerate(columns)
                if column >= len(self.terms)
                for equation, part in enumerate(self.known)
                if (slope := partial_derivative(part, self.parameters[column - len(self.terms)])) != 0
            ]
            places: dict[sympy.Expr, int] = {}
            table = [(at, equation, places.setdefault(part, len(places))) for at, equation, part in entries]
            owners, equations, expressions = np.array(table, np.int64).reshape(-1, 3).T.copy()
            self._features[columns] = Features(
                Design.of(list(places), self.symbols), owners, equations, expressions, len(columns)
            )
        return self._features[columns]


class Field:
    """One model with its weights. Points are (symbols, count) arrays in the order of `Library.symbols`."""

    def __init__(self, library: Library, model: Model, weights: Floats) -> None:
        """`weights` has one entry for every column of the library."""
        self.size = len(library.states)
        self.parameters = weights[len(library.terms) :]
        self._rates, self._slopes = library.field(model)
        self.driven = library.driven
        self._rate_matrix, self._slope_matrix = (part.matrix(weights[list(model)]) for part in library.field(model))

    def points(self, states: Floats, drivers: Floats) -> Floats:
        """From states of shape (states, count)."""
        return np.vstack([states, drivers, np.repeat(self.parameters[:, None], states.shape[1], axis=1)])

    def rates(self, points: Floats) -> Floats:
        """(states, count)"""
        return self._rate_matrix @ self._rates.design(points)

    def jacobians(self, points: Floats) -> Floats:
        """(count, states, states)"""
        return (self._slopes.design(points).T @ self._slope_matrix.T).reshape(-1, self.size, self.size)
