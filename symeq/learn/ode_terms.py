"""From the options of `fit_ode` to its states and the terms on offer for each equation."""

import itertools
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy
from sympy.core.function import AppliedUndef

from symeq.dynamics.field import Library
from symeq.errors import InputError
from symeq.options import check_count, listing, name_of
from symeq.terms.basis import Basis, default_basis, monomials
from symeq.trajectories import MOST_STATES, Trajectories

# The second allows the quadratic terms of the most states.
MOST_TERMS, MOST_COLUMNS = 4000, 70_000


def _plain(expression: sympy.Expr) -> sympy.Expr:
    """With y(x) written as the symbol y, and its derivatives as y_x, y_xx."""

    def name(part: sympy.Expr) -> str:
        if isinstance(part, sympy.Derivative) and isinstance(part.expr, AppliedUndef | sympy.Symbol):
            return f"{part.expr.name}_" + "".join(symbol.name * count for symbol, count in part.variable_count)
        if isinstance(part, sympy.Derivative):
            raise InputError(f"{part} is not the derivative of one state. Expand it with doit().")
        return str(part.name)

    return expression.xreplace(
        {part: sympy.Symbol(name(part)) for part in expression.atoms(sympy.Derivative, AppliedUndef)}
    )


def _expression(value: Any, option: str) -> sympy.Expr:
    if isinstance(value, str):
        return sympy.Symbol(value)
    if isinstance(value, numbers.Real):
        return sympy.Integer(value) if isinstance(value, numbers.Integral) else sympy.Float(float(value))
    if not isinstance(value, sympy.Expr):
        raise InputError(f"`{option}` must map states to sympy expressions, not to {value!r}.")
    return _plain(value)


def _by_name(given: Any, option: str) -> dict[str, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"`{option}` must be a dict with states as keys.")
    return {name_of(_plain(key) if isinstance(key, sympy.Expr) else key): value for key, value in (given or {}).items()}


@dataclass(frozen=True, eq=False)
class Wishes:
    """The user's expressions, by the name of the state. `shared` is for every equation that has no basis."""

    shared: Basis | None
    bases: dict[str, Basis]
    known: dict[str, sympy.Expr]
    templates: dict[str, sympy.Expr]
    required: dict[str, Basis]

    @classmethod
    def read(cls, basis: Any, known: Any, template: Any, require: Any) -> "Wishes":
        def terms(given: Iterable[Any]) -> Basis:
            return Basis(map(_plain, Basis(given)))

        per_state = isinstance(basis, Mapping)
        return cls(
            None if basis is None or per_state else terms(basis),
            {name: terms(given) for name, given in _by_name(basis if per_state else None, "basis").items()},
            {name: _expression(given, "known") for name, given in _by_name(known, "known").items()},
            {name: _expression(given, "template") for name, given in _by_name(template, "template").items()},
            {name: terms(given) for name, given in _by_name(require, "require").items()},
        )

    @cached_property
    def symbols(self) -> dict[str, sympy.Symbol]:
        bases = [*self.bases.values(), *self.required.values(), self.shared or ()]
        parts = [*(term for basis in bases for term in basis), *self.known.values(), *self.templates.values()]
        found: dict[str, sympy.Symbol] = {}
        for symbol in sorted(sympy.Tuple(*parts).free_symbols, key=sympy.default_sort_key):
            if found.setdefault(symbol.name, symbol) != symbol:
                raise InputError(f"Two different symbols are named {symbol.name!r}. Build every term from one of them.")
        return found

    @property
    def keys(self) -> set[str]:
        return {*self.bases, *self.known, *self.templates, *self.required}

    @cached_property
    def _mentioned(self) -> set[str]:
        return self.symbols.keys() | self.keys

    def is_state(self, column: str) -> bool:
        """Where the user wrote out the equations' terms, columns that appear nowhere in them are ignored."""
        if self.shared is None and not self.bases and not self.templates:
            return True
        return any(name == column or name.startswith(f"{column}_") for name in self._mentioned)


def derivative_name(state: str, time: str, order: int) -> str:
    return f"{state}_{time * order}" if order else state


def state_orders(data: Trajectories, order: Any, wishes: Wishes) -> list[int]:
    """As given, or else one more than the highest derivative that the user's expressions hold."""
    given = _by_name(order, "order") if isinstance(order, Mapping) else dict.fromkeys(data.states, order)
    if unknown := given.keys() - set(data.states):
        raise InputError(f"`order` names {listing(unknown)}, but the states are {listing(data.states)}.")
    mentioned, orders = (wishes.symbols.keys() | wishes.keys) - {*data.states, *data.inputs}, []
    for state in data.states:
        implied = 1 + max((k for k in range(1, 9) if derivative_name(state, data.time, k) in mentioned), default=0)
        orders.append(implied if given.get(state) is None else given[state])
        check_count("order", orders[-1])
    if sum(orders) > MOST_STATES:
        raise InputError(f"These orders make {sum(orders)} states, and the limit is {MOST_STATES}. Lower `order`.")
    return orders


def _default_terms(variables: Sequence[sympy.Symbol], equations: int) -> Basis:
    """As for `fit`, but quadratic at least if the limits allow, since wide libraries are screened."""
    terms, quadratic = default_basis(variables, equations), math.comb(len(variables) + 2, 2)
    return monomials(variables, 2) if len(terms) < quadratic <= min(MOST_TERMS, MOST_COLUMNS // equations) else terms


def make_library(data: Trajectories, orders: Sequence[int], wishes: Wishes) -> tuple[Library, list[Basis], list[Basis]]:
    """The library, and per state its basis and its required terms."""
    chains = [[derivative_name(s, data.time, k) for k in range(n)] for s, n in zip(data.states, orders, strict=True)]
    names = [name for chain in chains for name in chain]
    everything = [*names, *data.inputs, data.time]
    if len(set(everything)) < len(everything):
        clash = next(name for name in everything if everything.count(name) > 1)
        raise InputError(f"{clash!r} names two things. If it is a measured derivative, pass it in `derivatives`.")
    own = wishes.symbols
    symbol = {name: own.get(name, sympy.Symbol(name)) for name in everything}
    parameters = sympy.Tuple(*wishes.templates.values()).free_symbols - set(symbol.values())
    if strays := sorted((own.keys() - symbol.keys() - {p.name for p in parameters}) | (wishes.keys - set(names))):
        raise InputError(
            f"{listing(strays)} is not a state here. The states are {listing(names)}, the inputs "
            f"{listing(data.inputs) or 'none'} and the time {data.time!r}. Name an array's columns with names=[...]."
        )
    shared = wishes.shared
    if shared is None:
        shared = _default_terms([symbol[name] for name in everything[:-1]], len(chains))
    known: list[sympy.Expr] = []
    bases: list[Basis] = []
    required: list[Basis] = []
    for chain in chains:
        for lower, higher in itertools.pairwise(chain):
            if lower in wishes.keys and lower != chain[0]:
                raise InputError(f"The rate of {lower!r} is {higher!r}. Give the equation of {chain[-1]!r} instead.")
            known, bases, required = [*known, symbol[higher]], [*bases, Basis([])], [*required, Basis([])]

        def pick(table: Mapping[str, Any], default: Any, chain: list[str] = chain) -> Any:
            return table.get(chain[-1], table.get(chain[0], default))

        given = pick(wishes.known, None), pick(wishes.templates, None)
        known.append(sympy.Add(*(part for part in given if part is not None)))
        required.append(pick(wishes.required, Basis([])))
        bases.append(pick(wishes.bases, shared if given == (None, None) else Basis([])) + required[-1])
    if max(map(len, bases)) > MOST_TERMS or sum(map(len, bases)) > MOST_COLUMNS:
        raise InputError(
            f"The equations have {sum(map(len, bases)):,} candidate terms, and the limit is {MOST_TERMS:,} for one "
            f"and {MOST_COLUMNS:,} in all. Lower the degree, or give each equation its own basis."
        )
    library = Library(
        tuple(symbol[name] for name in names),
        tuple(symbol[name] for name in everything[len(names) :]),
        tuple(known),
        tuple(term for basis in bases for term in basis),
        np.repeat(np.arange(len(names)), [len(basis) for basis in bases]),
        tuple(sorted(parameters, key=lambda parameter: parameter.name)),
    )
    return library, bases, required
