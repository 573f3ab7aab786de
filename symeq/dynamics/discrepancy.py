"""Telling a system's terms from the traces that systematic errors leave on all the others.

A solver's truncation error, or the friction of a real bearing, is a small smooth function of the state. With
enough data every term of the basis explains a little of it, significantly. So here the error may be larger
within the span of the basis than outside it, by a factor that the evidence chooses. A term must then stand
out from what the unused terms explain, and not merely from the noise.
"""

import math
from dataclasses import replace

from symeq.dynamics.offer import Offer
from symeq.dynamics.polish import Polished
from symeq.dynamics.proposals import Proposals
from symeq.parallel import Runner
from symeq.search.problem import Problem

# The factor costs this many nats, and takes this many unused terms to estimate.
_PRICE, _FEWEST_SPARE = 2.0, 2
# A model that follows the data is doubted only on more of them, since a few small terms may all be real.
_FEWEST_SPARE_TO_DOUBT = 6


def tolerant_proposals(strict: Proposals, offer: Offer, polished: Polished, runner: Runner) -> Proposals | None:
    """The search under that account, or None if the evidence prefers the strict one."""
    linearised, problem = strict.linearised, strict.linearised.problem
    if problem.rows <= problem.terms or problem.height <= problem.terms:
        return None
    factor = problem.columns[:, : problem.height].T * problem.scales
    outside, freedom = factor[-1, -1] ** 2, problem.rows - problem.terms
    variance = max(outside / freedom, linearised.lowest_scale**2)
    inside = replace(
        linearised, problem=Problem.from_factor(factor[:-1], problem.terms), lowest_scale=math.sqrt(variance)
    )
    tolerant = Proposals(inside, offer, polished.model, runner)
    tolerant.look_everywhere()
    score = tolerant.best_score - 0.5 * (outside / variance + freedom * math.log(variance))
    enough = problem.terms - len(tolerant.best) >= (_FEWEST_SPARE_TO_DOUBT if polished.follows else _FEWEST_SPARE)
    return tolerant if enough and score > strict.best_score + _PRICE else None
