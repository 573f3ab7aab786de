"""The semi-comprehensive search: up the sizes, with proof while a budget lasts and by elimination after."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from symeq.arrays import Floats, Ints
from symeq.parallel import Runner
from symeq.progress import advance, progress
from symeq.search.branch import SCREENED_LEVELS
from symeq.search.exact import search_size
from symeq.search.local import Neighbours, backward_order
from symeq.search.problem import Model, Problem
from symeq.search.rating import rate
from symeq.search.space import Constraints, Leaders, measure

# Models scoring this far below the best (a factor of 400) need not be found. Their mass is estimated.
WINDOW = 6.0
# Sizes up to this far above the best are its real rivals, and may use the whole budget.
_NEAR = 2
# Larger sizes get this share of it: enough to finish the proof where bounds work.
_FAR_SHARE = 0.1
# Or this share, where terms enough to fit anything void the bounds and the subsets are too many to finish.
_HOPELESS_SHARE = 0.01
# Elimination keeps as many terms as give this many subsets per unit of budget, trusting bounds for the rest.
_SUBSETS_PER_WORK = 20
# Past this many candidates, one node of the exact search outgrows the budget.
WIDEST_EXACT = 1000
# Multiply-adds for growing the leaders of one size. Large problems grow fewer of them.
_GUESS_WORK = 1e7
_SMALLEST_RSS = 1e-32
_CAP_GRID, _CAP_ROUNDS = np.linspace(0, 1, 17), 9


class Judge(Protocol):
    """Scores models, higher being better. The search itself knows only sums of squares."""

    def score(self, models: Ints, rss: Floats) -> Floats:
        """For the rows of `models`, all of one size."""

    def bound(self, required: Model, size: int, rss: Floats) -> Floats:
        """No model of the family with these required columns scores more. Falls as rss rises."""


@dataclass(frozen=True, eq=False)
class Family:
    """The models made of the required columns and any of the candidates."""

    constraints: Constraints
    candidates: Ints
    seed: Model = ()
    """A model known to be good, if there is one."""


@dataclass(frozen=True)
class Plan:
    largest: int
    """The most columns in a model, required ones included."""
    budget: float = 3e9
    """Work in screened models, about a second on one core. Not seconds, so that results repeat.

    Zero leaves only the quick guesses.
    """
    top: int = 16
    patience: int = 6
    """How many sizes past the best are tried before the score is taken to have peaked."""
    thorough: bool = False
    """Whether every size up to `largest` may use the whole budget."""


@dataclass(frozen=True, eq=False)
class Outcome:
    leaders: list[Leaders]
    work: int
    proved_size: int
    """No model up to this size was missed that comes within WINDOW of the best."""
    eliminated: int


def rss_cap(problem: Problem, judge: Judge, required: Model, size: int, score: float) -> float:
    """An rss above which no model of this size reaches `score`."""
    low, high = math.log(max(problem.lowest_rss, _SMALLEST_RSS)), 0.0
    for _ in range(_CAP_ROUNDS):
        grid = low + (high - low) * _CAP_GRID
        reaching = int((judge.bound(required, size, np.exp(grid)) > score).sum())
        if reaching == len(grid):
            return math.inf
        low, high = grid[max(reaching - 1, 0)], grid[reaching]
        if (high - low) * problem.rows < 0.5:  # A quarter of a nat.
            break
    return math.exp(high)


class _Lineage:
    """One family's leaders at each size."""

    def __init__(self, problem: Problem, family: Family, plan: Plan) -> None:
        self.constraints, self.candidates = family.constraints, family.candidates
        self.required = family.constraints.required
        self.sizes = range(len(self.required), min(plan.largest, len(self.required) + len(self.candidates)) + 1)
        self.neighbours = Neighbours(problem, self.constraints, self.candidates, plan.largest)
        self.leaders = {size: Leaders.empty(plan.top, size) for size in self.sizes}
        self.scored = {size: leaders.rss.tobytes() for size, leaders in self.leaders.items()}
        self.ceilings: dict[int, float] = {}
        self.spent: dict[int, int] = {}
        """The work of each size that was proved."""
        self._cells = problem.columns.size
        self._extended: dict[int, bytes] = {}
        if family.seed and len(family.seed) in self.sizes:
            self.neighbours.offer(self.leaders[len(family.seed)], np.array([family.seed], np.int64))

    def guess(self, size: int, runner: Runner) -> None:
        """Grow the leaders of the size below, swap, and let any gain flow back down."""
        leaders = self.leaders[size]
        if size == self.sizes.start:
            self.neighbours.offer(leaders, np.array([self.required], np.int64))
            return
        parents = self.leaders[size - 1].found().models[: max(2, int(_GUESS_WORK / (size * self._cells)))]
        if size == self.sizes.start + 1:  # The required columns may break a sign rule until one is added.
            parents = np.array([self.required], np.int64)
        if self._extended.get(size) != parents.tobytes():
            self._extended[size] = parents.tobytes()
            self.neighbours.add(leaders, parents)
        self.neighbours.swap(leaders)
        while size > self.sizes.start + 1 and np.isfinite(self.leaders[size].rss[0]) and not runner.expired:
            smaller = self.leaders[size - 1]
            before = smaller.rss[0]
            self.neighbours.delete(smaller, self.leaders[size].models[0])
            if smaller.rss[0] == before:
                break
            self.neighbours.swap(smaller)
            size -= 1


class _Search:
    def __init__(self, problem: Problem, families: Sequence[Family], judge: Judge, plan: Plan, runner: Runner):
        self.problem, self.judge, self.plan, self.runner = problem, judge, plan, runner
        self.lineages = [_Lineage(problem, family, plan) for family in families]
        self.best_score, self.best_size, self.work = -math.inf, 0, 0

    def rescore(self, lineage: _Lineage, sizes: Sequence[int]) -> None:
        advance()
        for size in sizes:
            leaders = lineage.leaders[size]
            if lineage.scored[size] == leaders.rss.tobytes():
                continue
            lineage.scored[size], (rss, models) = leaders.rss.tobytes(), leaders.found()
            # Measuring only raises an rss that is lost in rounding, so most lists can do without.
            score = float(self.judge.score(models, np.maximum(rss, _SMALLEST_RSS)).max())
            if score > self.best_score:
                score = float(self.judge.score(models, measure(self.problem, lineage.constraints, models)).max())
            if score > self.best_score:
                self.best_score, self.best_size = score, size

    def matters(self, lineage: _Lineage, size: int) -> bool:
        """Whether a model of this size could come near the best, even fitting as well as all terms do."""
        if size not in lineage.sizes:
            return False
        if size not in lineage.ceilings:
            lowest = np.array([max(self.problem.lowest_rss, _SMALLEST_RSS)])
            lineage.ceilings[size] = float(self.judge.bound(lineage.required, size, lowest)[0])
        return lineage.ceilings[size] > self.best_score - WINDOW

    def delete_backwards(self, lineage: _Lineage) -> None:
        too_wide = self.problem.rows <= self.problem.terms + 1 or len(lineage.candidates) > WIDEST_EXACT
        if too_wide or self.runner.expired:
            return
        order = np.concatenate(
            [lineage.required, backward_order(self.problem, lineage.required, lineage.candidates, self.runner)]
        )
        for size in lineage.sizes[: len(order) - len(lineage.required) + 1]:
            if self.runner.expired or (size > self.best_size and not self.matters(lineage, size)):
                break
            lineage.neighbours.offer(lineage.leaders[size], order[None, :size].astype(np.int64))
            self.rescore(lineage, [size])

    def guess(self, size: int) -> None:
        for lineage in self.lineages:
            if size in lineage.sizes:
                lineage.guess(size, self.runner)
                self.rescore(lineage, range(lineage.sizes.start, size + 1))

    def solve(self, lineage: _Lineage, size: int, candidates: Ints, budget: float) -> bool:
        if len(candidates) > WIDEST_EXACT and size > len(lineage.required) + 1:
            return False
        cap = math.inf
        if size - len(lineage.required) >= SCREENED_LEVELS:
            cap = rss_cap(self.problem, self.judge, lineage.required, size, self.best_score - WINDOW)
        leaders = lineage.leaders[size]
        effort = search_size(self.problem, lineage.constraints, candidates, leaders, self.runner, cap, budget)
        self.work += effort.work
        self.rescore(lineage, [size])
        return effort.complete

    def prove(self, lineage: _Lineage, size: int, budget: float) -> bool:
        """Search a size with every candidate. Away from the best size, only if it looks likely to finish."""
        before, last = (lineage.spent.get(size - back, 0) for back in (2, 1))
        is_rival = self.plan.thorough or abs(size - self.best_size) <= _NEAR
        # The smallest sizes take other paths, whose work says nothing of the growth.
        if not is_rival and size - len(lineage.required) >= SCREENED_LEVELS + 2 and last**2 > budget * before > 0:
            return False
        start = self.work
        complete = self.solve(lineage, size, lineage.candidates, budget)
        lineage.spent[size] = self.work - start
        return complete

    def survivors(self, lineage: _Lineage, size: int, budget: float) -> Ints:
        """The best-rated candidates at this size and its neighbours, as many as the budget can search."""
        around = [lineage.leaders[near] for near in range(size - 1, size + 3) if near in lineage.sizes]
        rating = rate(around, self.problem.terms, 1.0)[lineage.candidates]
        count = int(np.count_nonzero(rating))
        while math.comb(count, size - len(lineage.required)) > _SUBSETS_PER_WORK * budget:
            count -= 1
        return lineage.candidates[np.argsort(-rating, kind="stable")[:count]]

    def far_budget(self) -> float:
        lineage, budget = self.lineages[0], _FAR_SHARE * self.plan.budget
        subsets = math.comb(len(lineage.candidates), min(len(lineage.sizes) - 1, len(lineage.candidates) // 2))
        is_hopeless = self.problem.height <= self.problem.terms and subsets > _SUBSETS_PER_WORK * budget
        return _HOPELESS_SHARE * self.plan.budget if is_hopeless else budget

    def run(self) -> Outcome:
        plan, first = self.plan, min(lineage.sizes.start for lineage in self.lineages)
        self.guess(first)
        for lineage in self.lineages if plan.budget else ():
            self.delete_backwards(lineage)
        for size in range(first, plan.largest + 1):
            hopeless = size > self.best_size + _NEAR and not any(self.matters(each, size) for each in self.lineages)
            if self.runner.expired or hopeless or size > max(self.best_size, first) + plan.patience:
                break
            self.guess(size)
        proved, eliminated, far_budget = first - 1, 0, self.far_budget()
        for size in range(first, plan.largest + 1):
            near = plan.thorough or size <= max(self.best_size, first) + _NEAR
            proving = proved == size - 1
            if self.runner.expired or not plan.budget or not (near or proving):
                break
            open_lineages = [lineage for lineage in self.lineages if self.matters(lineage, size)]
            if open_lineages:
                self.guess(size)
            for lineage in open_lineages:
                before, left = self.work, plan.budget - self.work
                proving = proving and self.prove(lineage, size, left if near else far_budget)
                far_budget -= 0 if near else self.work - before
                if near and not proving:
                    share = _FAR_SHARE * plan.budget / 4
                    survivors = self.survivors(lineage, size, share)
                    eliminated = max(eliminated, len(lineage.candidates) - len(survivors))
                    self.solve(lineage, size, survivors, share)
                    lineage.guess(size, self.runner)
                    self.rescore(lineage, range(lineage.sizes.start, size + 1))
            proved = size if proving else proved
        lists = [leaders.found() for lineage in self.lineages for leaders in lineage.leaders.values()]
        return Outcome([leaders for leaders in lists if len(leaders.rss)], self.work, proved, eliminated)


def semi_comprehensive_search(
    problem: Problem, families: Sequence[Family], judge: Judge, plan: Plan, runner: Runner
) -> Outcome:
    """The leaders of each family and size that could matter to the judge.

    Quick guesses at every size come first. Their best score caps the rss worth finding at each size, which
    lets the exact search skip most of its tree, and whole sizes once even all terms together fall short.
    """
    with progress("Searching", plan.budget):
        return _Search(problem, families, judge, plan, runner).run()
