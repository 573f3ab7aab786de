"""The fits that are worth keeping: the best, and those that trade accuracy for simplicity."""

import math
from collections.abc import Callable, Collection, Iterable

from symeq.learn.discovery.fitting import Fit

# Fits whose rss differs by less than this share are taken for one model, written in two ways.
SAME_RSS = 1e-5
_PAST_THE_BEST = 2


def pareto_front(fits: Iterable[Fit]) -> list[Fit]:
    front: list[Fit] = []
    for fit in sorted(fits, key=lambda fit: (fit.complexity, fit.rss)):
        if not front or fit.rss < front[-1].rss * (1 - SAME_RSS):
            front.append(fit)
    return front


def finalists(fits: Collection[Fit], score: Callable[[Fit], float], count: int, margin: float = math.inf) -> list[Fit]:
    """The best fits within a margin of score, and then the front up to a little past the best.

    Of equivalent ones, the simplest.
    """
    distinct: list[Fit] = []
    for fit in sorted(fits, key=score, reverse=True):
        if len(distinct) == count or (distinct and score(fit) < score(distinct[0]) - margin):
            break
        if not any(other.size == fit.size and abs(other.rss / fit.rss - 1) < SAME_RSS for other in distinct):
            distinct.append(fit)
    front = pareto_front(fits)
    reach = sum(fit.complexity <= distinct[0].complexity for fit in front) + _PAST_THE_BEST
    return list(dict.fromkeys(distinct + front[:reach]))
