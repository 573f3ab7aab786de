"""From fitted forms to a `Law`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy
import sympy

from symeq.arrays import Floats, frozen
from symeq.bayes.surgeon import Cut
from symeq.bayes.tangent import Tangent
from symeq.errors import warn
from symeq.learn.checks import has_pattern
from symeq.learn.laws.scatter import Scatter
from symeq.learn.observations import Observations
from symeq.options import listing
from symeq.results.law import Law, Removal, RivalLaw
from symeq.results.records import FrozenMap, Noise, SearchReport
from symeq.rows import Block
from symeq.version import __version__

# Residuals this small beside the response are rounding, whatever pattern they have.
_ROUNDING = 1e-9
_UNLIKELY_CHI_SQUARED = 1e-4


def all_rows(data: Observations) -> Block:
    return data.sample if len(data.sample) == data.count else Block.join(data.rows.map(lambda block: block))


def misfits(block: Block, residuals: Floats, scales: Floats, used: Sequence[int]) -> bool:
    """Whether the residuals are more than noise. `used` lists the variables of the law."""
    scaled = residuals * scales
    if not np.abs(scaled).max() > _ROUNDING * np.abs(block.response * scales).max():
        return False
    # Among many variables no rows are near each other, so the law's own are also looked at alone.
    return has_pattern(block.values, scaled) or (
        1 < len(used) < len(block.values) and has_pattern(block.values[list(used)], scaled)
    )


@dataclass(frozen=True, eq=False)
class Form:
    """A fitted expression, and what it is judged by."""

    template: sympy.Expr
    parameters: tuple[sympy.Symbol, ...]
    point: Floats
    residuals: Floats
    scatter: Scatter
    tangent: Tangent
    complexity: float
    log_prior: float = 0.0
    standing: float | None = None
    """What it is ranked by in place of its posterior, if all the forms are mere approximations."""

    @cached_property
    def rss(self) -> float:
        return float(np.sum((self.residuals * self.scatter.scales) ** 2))

    @property
    def log_evidence(self) -> float:
        return self.tangent.log_evidence - self.scatter.price

    @property
    def score(self) -> float:
        return self.log_evidence + self.log_prior if self.standing is None else self.standing

    def rival(self, probability: float) -> RivalLaw:
        covariance, undetermined = self.tangent.root @ self.tangent.root.T, np.flatnonzero(self.tangent.undetermined)
        covariance[undetermined, undetermined] = np.inf
        return RivalLaw(
            terms=self.parameters,
            coefficients=frozen(self.point),
            covariance=frozen(covariance),
            probability=probability,
            log_evidence=self.log_evidence,
            rss=self.rss,
            condition=self.tangent.condition,
            template=self.template,
            complexity=float(self.complexity),
        )


def removals(
    cuts: Sequence[Cut[Any]], chosen: Any, symbol: Callable[[Any], sympy.Symbol] = lambda own: own, shift: float = 0.0
) -> tuple[Removal, ...]:
    """The record of a pruning that settled on `chosen`. `symbol` names an entry of a model's `parameters`."""
    return tuple(
        Removal(
            symbol(cut.before.parameters[place]),
            saliency,
            cut.after.log_evidence + shift,
            len(cut.after.point) >= len(chosen.point),
        )
        for cut in cuts
        for place, saliency in zip(cut.removed, cut.saliencies, strict=True)
    )


def search_report(stopped_by: str, work: int, sizes: Sequence[tuple[int, float]]) -> SearchReport:
    """`sizes` pairs numbers of parameters with log evidences. No search among nonlinear models is a proof."""
    best = dict(sorted(sizes))
    return SearchReport(
        stopped_by not in ("time limit", "budget"), stopped_by, 0, max(best), work, 0, FrozenMap(best), FrozenMap()
    )


def _doubts(best: Form, block: Block, symbols: Sequence[sympy.Symbol], known_noise: bool) -> list[str]:
    used = [at for at, symbol in enumerate(symbols) if best.template.has(symbol)]
    messages, freedom = [], len(block) - best.tangent.rank
    if unseen := [parameter for parameter, out in zip(best.parameters, best.tangent.undetermined, strict=True) if out]:
        messages.append(
            f"The data cannot separate or determine the parameters {listing(unseen)}: other values fit as well. "
            "Merge them, or put a number in place of one."
        )
    if known_noise and freedom and scipy.special.chdtrc(freedom, best.rss) < _UNLIKELY_CHI_SQUARED:
        messages.append(
            f"The law does not fit within the error bars: χ² is {best.rss:.4g} on {freedom:,} degrees of freedom. "
            "Try another form, or pass weights=1/sigma**2 if the error bars are only relative."
        )
    elif misfits(block, best.residuals, best.scatter.scales, used):
        messages.append(
            "The residuals still follow a pattern, so the law is an approximation and its probability and errors "
            "are too confident."
        )
    return messages


def build_law(
    data: Observations,
    block: Block,
    symbols: Sequence[sympy.Symbol],
    forms: Sequence[Form],
    *,
    known_noise: bool,
    stopped_by: str,
    work: int,
    settings: Mapping[str, Any],
    pruning: tuple[Removal, ...] = (),
    messages: Sequence[str] = (),
    temperature: float = 1.0,
) -> Law:
    """The best of the forms, ranked against the rest. `symbols` names the block's variables. Issues its warnings."""
    forms = sorted(forms, key=lambda form: -form.score)
    chances = scipy.special.softmax([form.score / temperature for form in forms]).tolist()
    ranking = tuple(form.rival(chance) for form, chance in zip(forms, chances, strict=True))
    front: list[RivalLaw] = []
    highest = -math.inf
    for form, rival in sorted(zip(forms, ranking, strict=True), key=lambda pair: pair[0].complexity):
        if (merit := form.scatter.merit(form.residuals)) > highest + 1e-6:
            front, highest = [*(other for other in front if other.complexity < rival.complexity), rival], merit
    best, weights = forms[0], forms[0].scatter.scales ** 2
    freedom = len(block) - best.tangent.rank
    scale = 1.0 if known_noise else math.sqrt(best.rss / freedom) if freedom else math.nan
    kind = "known" if known_noise else "constant" if best.scatter.floor is None else "proportional"
    spread = float(weights @ (block.response - np.average(block.response, weights=weights)) ** 2)
    law = Law(
        response=data.response,
        symbols=data.symbols,
        columns=data.columns,
        terms=best.parameters,
        coefficients=ranking[0].coefficients,
        covariance=ranking[0].covariance,
        probability=chances[0],
        inclusion=FrozenMap(),
        ranking=ranking,
        noise=Noise(kind, scale, best.scatter.floor or 0.0),
        rows=len(block),
        rows_left_out=data.rows.length - len(block),
        degrees_of_freedom=freedom,
        r_squared=1 - best.rss / spread if spread else math.nan,
        chi_squared=best.rss if known_noise else None,
        search=search_report(stopped_by, work, [(len(form.point), form.log_evidence) for form in forms]),
        warnings=(*messages, *_doubts(best, block, symbols, known_noise)),
        settings=FrozenMap(settings),
        version=__version__,
        template=best.template,
        front=tuple(front),
        pruning=pruning,
    )
    for message in law.warnings:
        warn(message)
    return law
