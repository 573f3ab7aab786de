"""The dictionary of candidate terms."""

import itertools
import math
import numbers
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any, SupportsIndex, overload

import sympy

from symeq.errors import InputError

MOST_TERMS = 20_000
# The default basis stays small enough to search with proof.
_DEFAULT_DEGREE, _DEFAULT_TERMS = 4, 250


def as_term(value: Any) -> sympy.Expr:
    """A sympy expression, a number or a column's name as a term. Text is never parsed."""
    if isinstance(value, str):
        return sympy.Symbol(value)
    if type(value) is sympy.Symbol and value.is_commutative:
        return value
    if isinstance(value, numbers.Real | sympy.Number) and value != 0:
        return sympy.S.One
    if isinstance(value, sympy.Expr) and value != 0 and value.is_commutative:
        return sympy.S.One if value.is_number else value
    raise InputError(f"{value!r} is not a term. Give a sympy expression, a column's name, or 1 for the constant.")


@lru_cache(maxsize=100_000)
def _symbols_of(term: sympy.Expr) -> frozenset[sympy.Symbol]:
    return frozenset(term.free_symbols)


def _too_large(count: str) -> InputError:
    return InputError(
        f"This basis has {count} terms, and the limit is {MOST_TERMS:,}. Lower the degree or use fewer variables."
    )


class Basis(Sequence[sympy.Expr]):
    """An ordered set of candidate terms.

    `a + b` joins two bases and `a * b` holds every product of their terms. Either side may be a list or one
    expression. `a - b` leaves terms out.

    >>> x, y = sympy.symbols("x y")
    >>> Basis([1, x]) * [1, sympy.sin(y)]
    Basis([1, sin(y), x, x*sin(y)])
    """

    __slots__ = ("terms",)

    def __init__(self, terms: Iterable[Any]) -> None:
        self.terms: tuple[sympy.Expr, ...]
        if isinstance(terms, Basis):
            self.terms = terms.terms
            return
        if isinstance(terms, str | sympy.Expr | numbers.Number):
            terms = [terms]
        given = list(itertools.islice(terms, MOST_TERMS + 1))
        if len(given) > MOST_TERMS:
            raise _too_large(f"over {MOST_TERMS:,}")
        self.terms = tuple(dict.fromkeys(map(as_term, given)))

    @property
    def symbols(self) -> tuple[sympy.Symbol, ...]:
        """The symbols that the terms use, by name."""
        return tuple(sorted(set().union(*map(_symbols_of, self.terms)), key=lambda s: s.name))

    @overload
    def __getitem__(self, index: SupportsIndex) -> sympy.Expr: ...
    @overload
    def __getitem__(self, index: slice) -> "Basis": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "sympy.Expr | Basis":
        return Basis(self.terms[index]) if isinstance(index, slice) else self.terms[index]

    def __len__(self) -> int:
        return len(self.terms)

    def __iter__(self) -> Iterator[sympy.Expr]:
        return iter(self.terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Basis) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(self.terms)

    def __repr__(self) -> str:
        return f"Basis({list(self.terms)})"

    def __add__(self, other: Any) -> "Basis":
        more = Basis(other)
        return Basis(dict.fromkeys(self.terms + more.terms)) if more else self

    def __radd__(self, other: Any) -> "Basis":
        return Basis(other) + self

    def __sub__(self, other: Any) -> "Basis":
        removed = set(Basis(other))
        return Basis(term for term in self if term not in removed)

    def __mul__(self, other: Any) -> "Basis":
        factors = Basis(other)
        # Products of monomials repeat, so allow more pairs than terms.
        if len(self) * len(factors) > 5 * MOST_TERMS:
            raise _too_large(f"up to {len(self) * len(factors):,}")
        return Basis(dict.fromkeys(left * right for left in self for right in factors))

    def __rmul__(self, other: Any) -> "Basis":
        return Basis(other) * self


def _exact(value: Any, name: str) -> Fraction:
    try:
        return Fraction(float(value)).limit_denominator(1000)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"`{name}` must be a finite number, not {value!r}.") from None


def _exponent_rows(count: int, powers: range, degree: int) -> Iterator[tuple[tuple[int, int], ...]]:
    """Each monomial as (variable, nonzero power) pairs whose absolute powers sum to `degree` at most."""
    pending: list[tuple[tuple[tuple[int, int], ...], int]] = [((), degree)]
    yield ()
    while pending:
        pairs, left = pending.pop()
        for variable in range(pairs[-1][0] + 1 if pairs else 0, count if left else 0):
            for power in range(max(powers.start, -left), min(powers.stop, left + 1)):
                if power:
                    yield (longer := (*pairs, (variable, power)))
                    pending.append((longer, left - abs(power)))


def monomials(
    variables: Iterable[str | sympy.Expr] | str | sympy.Expr,
    degree: float = _DEFAULT_DEGREE,
    max_power: float | None = None,
    *,
    min_power: float = 0,
    step: float = 1,
) -> Basis:
    """Every product of powers of the variables, the constant first and simpler terms before others.

    Args:
        variables: Column names, symbols, or any expressions such as `sin(x)`.
        degree: The most that the absolute powers of one term may sum to.
        max_power: The highest power of one variable. By default, `degree`.
        min_power: The lowest power of one variable. Below zero, it gives ratios.
        step: The spacing of the powers: 0.5 gives square roots.

    >>> monomials(["x"], degree=1, min_power=-1, step=0.5)
    Basis([1, sqrt(x), 1/sqrt(x), x, 1/x])
    """
    given = [variables] if isinstance(variables, str | sympy.Expr) else variables
    bases = [as_term(str(each) if isinstance(each, numbers.Integral) else each) for each in given]
    if len(set(bases)) < len(bases):
        repeated = next(base for base in bases if bases.count(base) > 1)
        raise InputError(f"The variable {str(repeated)!r} is given twice. Name each variable once.")
    spacing, total, lowest = _exact(step, "step"), _exact(degree, "degree"), _exact(min_power, "min_power")
    highest = total if max_power is None else _exact(max_power, "max_power")
    if spacing <= 0 or total < 0 or lowest > 0 or highest < 0:
        raise InputError("`step` must be above zero, `degree` and `max_power` at least zero, `min_power` at most zero.")
    powers = range(-(-lowest // spacing), highest // spacing + 1)
    rows = list(itertools.islice(_exponent_rows(len(bases), powers, total // spacing), MOST_TERMS + 1))
    if len(rows) > MOST_TERMS:
        raise _too_large(f"over {MOST_TERMS:,}")
    rows.sort(key=lambda pairs: (sum(abs(power) for _, power in pairs), [(at, -power) for at, power in pairs]))
    unit = sympy.Rational(spacing.numerator, spacing.denominator)
    return Basis(sympy.Mul(*(bases[at] ** (power * unit) for at, power in pairs)) for pairs in rows)


def default_basis(symbols: Sequence[sympy.Symbol], equations: int = 1) -> Basis:
    """The monomials up to degree 4, or up to a lower degree where there are many variables."""
    for degree in range(_DEFAULT_DEGREE, 1, -1):
        count = math.comb(len(symbols) + degree, degree)
        # Equations are fitted together, so many of them get fewer terms each, down to the quadratic ones.
        if count <= _DEFAULT_TERMS and (degree == 2 or count * equations <= 3 * _DEFAULT_TERMS):
            return monomials(symbols, degree)
    return Basis([1, *symbols])


@lru_cache(maxsize=100_000)
def complexity(term: sympy.Expr) -> float:
    """A monomial's degree. Ratios, roots and functions cost half a degree more than their argument."""
    if not term.free_symbols:
        return 0.0
    if term.is_Symbol:
        return 1.0
    if term.is_Pow and term.exp.is_Number:
        plain = term.exp.is_Integer and term.exp > 0
        return complexity(term.base) * max(abs(float(term.exp)), 1.0) + (0.0 if plain else 0.5)
    return sum(map(complexity, term.args)) + (0.0 if term.is_Mul else 0.5)
