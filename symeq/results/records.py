"""The plain records that results are made of."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import sympy

from symeq.arrays import Floats, frozen
from symeq.results.kinds import storable
from symeq.search.belsley import HARMFUL_INDEX, variance_proportions

Key = TypeVar("Key")
Value = TypeVar("Value")
# Belsley's threshold: a term is caught in a near-dependence that causes this share of its variance.
_ENTANGLED = 0.5


class FrozenMap(Mapping[Key, Value]):
    """A read-only dict that, unlike MappingProxyType, pickles."""

    def __init__(self, items: Any = ()) -> None:
        self._items: dict[Key, Value] = dict(items)

    def __getitem__(self, key: Key) -> Value:
        return self._items[key]

    def __iter__(self) -> Iterator[Key]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)


def linear_combination(coefficients: Sequence[float] | Floats, terms: Sequence[sympy.Expr]) -> sympy.Expr:
    """The sum, with every bit of each coefficient."""
    return sympy.Add(*(sympy.Float(float(value)) * term for value, term in zip(coefficients, terms, strict=True)))


@storable("collinearity")
@dataclass(frozen=True, eq=False)
class Collinearity:
    """Belsley's diagnostics of some terms, each scaled to unit length."""

    terms: tuple[sympy.Expr, ...]
    indices: Floats
    """The condition index of each singular direction, rising. The last is the condition number."""
    proportions: Floats
    """(terms, directions): the share of each coefficient's variance that each direction causes."""

    @classmethod
    def of(cls, terms: Sequence[sympy.Expr], unit_columns: Floats) -> "Collinearity":
        return cls(tuple(terms), *map(frozen, variance_proportions(unit_columns)))

    @property
    def groups(self) -> tuple[tuple[float, tuple[sympy.Expr, ...]], ...]:
        """(condition index, entangled terms) for the near-dependences, strongest first.

        A term that a stronger dependence dominates may also take part in a weaker one, which it masks.
        """
        harmful = [at for at, index in enumerate(self.indices) if index >= HARMFUL_INDEX]
        shares = self.proportions[:, harmful]
        entangled = shares.sum(axis=1) >= _ENTANGLED
        # Dependences of like strength split a term's variance, so each takes the terms with a fair part in it.
        members = entangled[:, None] & (shares >= _ENTANGLED / max(len(harmful), 2))
        groups = {
            tuple(itertools.compress(self.terms, members[:, place])): float(self.indices[at])
            for place, at in enumerate(harmful)
        }
        return tuple(sorted(((index, terms) for terms, index in groups.items() if terms), key=lambda pair: -pair[0]))

    def __repr__(self) -> str:
        lines = [f"Condition index {index:.3g}: {', '.join(map(str, terms))}" for index, terms in self.groups]
        return "\n".join(lines) or f"No entangled terms: the condition number is {self.indices.max(initial=1.0):.3g}."


@dataclass(frozen=True, eq=False)
class Rival:
    """One of the models that were weighed."""

    terms: tuple[sympy.Expr, ...]
    coefficients: Floats
    covariance: Floats
    probability: float
    log_evidence: float
    rss: float
    """The residual sum of squares, weighted as the noise model says. For classes, the deviance."""
    condition: float
    """The condition number of its terms, each scaled to unit length."""
    collinearity: Collinearity | None = field(default=None, kw_only=True)
    """Kept for the chosen model only."""

    @property
    def expr(self) -> sympy.Expr:
        return linear_combination(self.coefficients, self.terms)

    def __repr__(self) -> str:
        return f"Rival(terms={self.terms}, probability={self.probability:.3g})"


@dataclass(frozen=True)
class Noise:
    """The scatter of one measurement about the equation.

    Its standard deviation is `scale` if constant, autocorrelated or heavy-tailed, and
    `scale * hypot(prediction, floor)` if proportional, either divided by the root of the row's weight. If known,
    it is the row's error bar, and `scale` is 1.
    """

    kind: str
    scale: float
    floor: float = 0.0
    autoregression: tuple[float, ...] = ()
    """φ in e[t] = φ₁ e[t-1] + φ₂ e[t-2] + ... + independent noise."""


@storable("add-del step")
@dataclass(frozen=True)
class Step:
    """One move of the Add/Del search."""

    term: sympy.Expr
    added: bool
    size: int
    """Of the model after the move, like `log_evidence`."""
    log_evidence: float


@dataclass(frozen=True, eq=False)
class SearchReport:
    """How far the search got."""

    complete: bool
    """Whether it proved that no allowed model is better."""
    stopped_by: str
    """One of "proof", "budget", "time limit", or "stop rule" for Add/Del and the paper's own procedure."""
    proved_size: int
    """No better model has this many terms or fewer."""
    size_limit: int
    work: int
    """In units of one model screened."""
    eliminated: int
    """How many terms were set aside at sizes too large to search in full."""
    log_evidence_by_size: Mapping[int, float]
    """For the best model found of each size."""
    ratings: Mapping[int, Floats]
    """By model size, Algorithm 3's rating from 0 to 1 of each term of `inclusion`."""
    path: tuple[Step, ...] = ()
    """The moves from the required terms on, if Add/Del ran."""
