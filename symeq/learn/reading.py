"""The table, the response and the basis of `fit`, brought into the same symbols."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from symeq.errors import InputError
from symeq.learn.observations import Observations
from symeq.learn.rules import with_symbols
from symeq.options import listing
from symeq.tables import Table
from symeq.terms.basis import Basis, default_basis

# The compressed problem holds min(rows, terms) x terms floats, in a few copies.
_MOST_CELLS = 30_000_000
_MOST_SQUARES = 100
# A variable whose range is under this share of its size loses its cube to rounding.
_NARROW = 1e-4


def _default_terms(symbols: Sequence[sympy.Symbol], classes: int) -> Basis:
    terms = default_basis(symbols, classes if classes > 2 else 1)
    # Classes that differ in a variable's spread have its square in their log-odds, so squares stay the longest.
    return terms + [symbol**2 for symbol in symbols] if classes and len(symbols) <= _MOST_SQUARES else terms


def _from_origins(terms: Basis, data: Observations, kept: Collection[sympy.Symbol]) -> Basis:
    """With each clock-like variable counted from a round number just below it. Its own powers differ by rounding."""
    lows, spans = data.sample.values.min(axis=1), np.ptp(data.sample.values, axis=1)
    shifts = {}
    for place in np.flatnonzero((spans > 0) & (spans < _NARROW * np.abs(lows))).tolist():
        if (symbol := data.symbols[place]) not in kept:
            unit = sympy.Integer(10) ** math.floor(math.log10(spans[place]))
            shifts[symbol] = symbol - unit * sympy.floor(sympy.Rational(lows[place]) / unit)
    return Basis(term.xreplace(shifts) for term in terms) if shifts else terms


def read_problem(
    table: Table,
    y: Any,
    basis: Iterable[Any] | None,
    require: Basis,
    sigma: Any,
    weights: Any,
    classes: int,
    names_terms: bool,
) -> tuple[Observations, Basis, Basis]:
    """The observations, the whole basis and the required terms, all in the same symbols.

    If another option `names_terms`, the default ones must stay plain monomials.
    """
    if basis is None:
        data = Observations.read(table, y, None, sigma, weights)
        own = {symbol.name: symbol for symbol in table.match(require.symbols)}
        if not own.keys() <= {symbol.name for symbol in data.symbols}:
            raise InputError(f"`require` may use only the variables: {listing(s.name for s in data.symbols)}.")
        symbols = tuple(own.get(symbol.name, symbol) for symbol in data.symbols)
        data, terms = replace(data, symbols=symbols), _default_terms(symbols, classes)
        terms = (terms if names_terms else _from_origins(terms, data, own.values())) + require
    else:
        terms = Basis(basis)
        require = Basis(with_symbols(require, terms.symbols))
        terms += require
        if not terms:
            raise InputError("The basis is empty. Give at least one term.")
        data = Observations.read(table, y, terms.symbols, sigma, weights)
    if min(data.count, len(terms)) * len(terms) > _MOST_CELLS:
        raise InputError(
            f"{len(terms):,} terms on {data.count:,} rows are too many to factor: the limit on terms times the "
            f"lesser of rows and terms is {_MOST_CELLS:,}. Use a smaller basis."
        )
    return data, terms, require
