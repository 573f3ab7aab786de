"""Algorithm 3's rating of terms, and the search that the paper builds on it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from symeq.arrays import Floats, Ints
from symeq.parallel import Runner
from symeq.progress import progress
from symeq.search.exact import search_size
from symeq.search.local import Neighbours
from symeq.search.problem import Problem
from symeq.search.space import Constraints, Leaders, measure

# The paper's rating above which a term counts as chosen.
CHOSEN = 0.75


def rate(lists: Iterable[Leaders], terms: int, total: float) -> Floats:
    """Per term, the summed R² of the listed models that hold it, as a share of the highest such sum."""
    sums = np.zeros(terms)
    for leaders in lists:
        rss, models = leaders.found()
        np.add.at(sums, models, np.maximum(1 - rss / total, 1e-12)[:, None])
    return sums / (sums.max(initial=0.0) or 1.0)


@dataclass(frozen=True, eq=False)
class Rated:
    leaders: list[Leaders]
    chosen: Ints
    """The free terms rated highly when the search stopped."""
    work: int
    proved_size: int
    """Sizes up to this one were searched with every term."""
    eliminated: int


@progress("Searching")
def published_search(
    problem: Problem, constraints: Constraints, candidates: Ints, largest: int, runner: Runner
) -> Rated:
    """Algorithm 3: eliminate terms unrated at two sizes in a row, and stop when the chosen terms repeat."""
    required = np.array([constraints.required], np.int64)
    total = float(measure(problem, Constraints(), required)[0])
    top, everything = max(1, len(candidates) // 2), len(candidates)
    lists = [Leaders(measure(problem, constraints, required), required)]
    previous, chosen, work, proved = np.ones(problem.terms), np.zeros(0, np.int64), 0, required.size
    for size in range(required.size + 1, largest + 1):
        leaders = Leaders.empty(min(top, max(1, math.comb(len(candidates), size - required.size))), size)
        parents = lists[-1].found().models
        Neighbours(problem, constraints, candidates, size).add(leaders, parents[:4])
        effort = search_size(problem, constraints, candidates, leaders, runner)
        work += effort.work
        if not np.isfinite(leaders.rss[0]):
            break
        lists.append(leaders)
        proved = size if effort.complete and len(candidates) == everything else proved
        rating = rate([leaders], problem.terms, total)
        rating /= rating[candidates].max()
        last, chosen = chosen, candidates[rating[candidates] >= CHOSEN]
        if runner.expired or np.array_equal(chosen, last):
            break
        candidates, previous = candidates[(rating + previous)[candidates] > 0], rating
    return Rated(lists, chosen, work, proved, everything - len(candidates))
