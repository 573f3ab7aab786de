"""The plain records that results are made of."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import sympy

from symeq.arrays import Floats

Key = TypeVar("Key")
Value = TypeVar("Value")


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


@dataclass(frozen=True, eq=False)
class Rival:
    """One of the models that were weighed."""

    terms: tuple[sympy.Expr, ...]
    coefficients: Floats
    covariance: Floats
    probability: float
    log_evidence: float
    rss: float
    """The residual sum of squares, weighted as the noise model says."""
    condition: float
    """The condition number of its terms, each scaled to unit length."""

    @property
    def expr(self) -> sympy.Expr:
        return linear_combination(self.coefficients, self.terms)

    def __repr__(self) -> str:
        return f"Rival(terms={self.terms}, probability={self.probability:.3g})"


@dataclass(frozen=True)
class Noise:
    """The scatter of one measurement about the equation.

    Its standard deviation is `scale` if constant, and `scale * hypot(prediction, floor)` if proportional,
    either divided by the root of the row's weight. If known, it is the row's error bar, and `scale` is 1.
    """

    kind: str
    scale: float
    floor: float = 0.0


@dataclass(frozen=True, eq=False)
class SearchReport:
    """How far the search got."""

    complete: bool
    """Whether it proved that no allowed model is better."""
    stopped_by: str
    """One of "proof", "budget", "time limit", or "stop rule" for the paper's own procedure."""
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
