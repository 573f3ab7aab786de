"""Whether several powers of a variable in an equation are only the series of some simpler curve.

On few rows such a series leaves no pattern in the residuals, but the curve has the better evidence.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import sympy

from symeq.arrays import Floats, norms
from symeq.bayes.evidence import ZellnerSiow
from symeq.learn.noise import NoiseModel, decorrelated, whitened_together
from symeq.rows import Block
from symeq.search.problem import Problem
from symeq.search.space import Constraints, measure
from symeq.terms.design import Design

# The nats by which a family of curves must win: odds of 50 to 1.
_DECISIVE = 4.0
_SHAPES = 32
_SERIES_TESTED = 3


def _series(terms: Sequence[sympy.Expr]) -> list[tuple[sympy.Symbol, sympy.Expr, list[int]]]:
    """(variable, cofactor, places) for terms that differ only in a power of the variable, the longest first."""
    groups: dict[tuple[sympy.Symbol, sympy.Expr], list[int]] = {}
    for place, term in enumerate(terms):
        factors = sympy.Mul.make_args(term)
        for factor in factors:
            base, exponent = factor.as_base_exp()
            if base.is_Symbol and exponent.is_Number:
                cofactor = sympy.Mul(*(other for other in factors if other != factor))
                groups.setdefault((base, cofactor), []).append(place)
    return sorted(((*key, places) for key, places in groups.items() if len(places) > 1), key=lambda s: -len(s[2]))


def _families(name: str, x: Floats) -> Iterator[tuple[str, Floats]]:
    """Each family's formula, and (shapes, rows) of its values."""
    yield f"exp(k*{name})", np.exp(np.sinh(np.linspace(-3.5, 3.5, _SHAPES))[:, None] * (x - x.min()) / np.ptp(x))
    if x.min() >= 0:
        yield f"{name}/(k + {name})", x / (x + x.max() * np.geomspace(0.003, 10, _SHAPES)[:, None])
        yield f"{name}**k", (x / x.max()) ** np.linspace(-2 if x.min() else 0.1, 3, _SHAPES)[:, None]
    if x.min() > 0:
        yield f"log({name})", np.log(x)[None]


def _log_evidence(problem: Problem, known_noise: bool, models: list[list[int]]) -> float:
    """The mean over models of one size, which all hold column 0, the intercept, or all lack it."""
    rss = measure(problem, Constraints(), np.array(models, np.int64))
    evidence = ZellnerSiow.of(problem, 0, known_noise)(len(models[0]), 0 in models[0], rss[np.isfinite(rss)])
    return float(np.logaddexp.reduce(evidence)) - math.log(len(models))


def simpler_curve(design: Design, noise: NoiseModel, known_noise: bool, block: Block) -> str | None:
    """The formula of a curve that explains all the rows better than some series among the design's terms."""
    best, lead = None, _DECISIVE
    for variable, cofactor, places in _series(design.terms)[:_SERIES_TESTED]:
        x = block.values[design.symbols.index(variable)]
        terms = list(dict.fromkeys([sympy.S.One, cofactor, *design.terms]))
        own, level = [terms.index(term) for term in design.terms], terms.index(cofactor)
        others = [column for place, column in enumerate(own) if place not in places and column != level]
        wider = Design.of(terms, design.symbols)
        both, weights = whitened_together(wider, noise, block), wider(block.values, noise.scales(block))[level]
        with np.errstate(all="ignore"):
            families = [(name, values * weights) for name, values in _families(variable.name, x)]
            columns = np.vstack([both[:-1], *(decorrelated(noise, block, each) for _, each in families), both[-1:]]).T
            if not np.isfinite(norms(columns)).all():
                continue
        problem, start = Problem.from_factor(columns, len(block)), len(terms)
        defended = _log_evidence(problem, known_noise, [own])
        for name, values in families:
            shapes, start = range(start, start + len(values)), start + len(values)
            for kept in (others, [*others, level]):
                gain = _log_evidence(problem, known_noise, [[*kept, shape] for shape in shapes]) - defended
                best, lead = (name, gain) if gain > lead else (best, lead)
    return best
