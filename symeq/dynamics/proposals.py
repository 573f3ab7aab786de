"""The best systems of equations according to one linearised regression."""

from dataclasses import dataclass, replace

import numpy as np

from symeq.arrays import Flags, Floats, Ints
from symeq.bayes.walk import Scored
from symeq.dynamics.judge import SystemJudge, SystemPrior
from symeq.dynamics.shooting import Linearised
from symeq.parallel import Runner
from symeq.search.dependence import duplicates, independent_columns
from symeq.search.problem import Model
from symeq.search.scs import WINDOW, Family, Plan, semi_comprehensive_search
from symeq.search.space import Constraints, measure

# Up to this many columns all equations are searched together. Beyond, one by one, then their best terms together.
_JOINT_COLUMNS = 160
_BUDGET = 3e7
# Terms up to this degree are searched on their own too, where high powers cannot crowd them out of the lists.
SIMPLE = 2.0
_CLIMBS = 8


@dataclass(frozen=True, eq=False)
class Offer:
    """The library's columns as the search sees them."""

    prior: SystemPrior
    required: Model
    free: Flags
    complexity: Floats
    equations: Ints


class Proposals:
    """Scores are relative to the current model's."""

    def __init__(self, linearised: Linearised, offer: Offer, current: Model, runner: Runner) -> None:
        """`linearised` holds every column of the library."""
        self.linearised, self.offer, self.runner = linearised, offer, runner
        problem = linearised.problem
        self.required = tuple(sorted(independent_columns(problem, offer.required)))
        self.free = offer.free & problem.columns[:-1].any(axis=1)
        simplest_first = [c for c in np.argsort(offer.complexity, kind="stable").tolist() if self.free[c]]
        self.free[list(duplicates(problem, [*self.required, *simplest_first]))] = False
        self.current = tuple(sorted(independent_columns(problem, [*self.required, *current])))
        self.judge = SystemJudge(linearised, offer.prior, self.current)
        self.found: dict[Model, tuple[float, float]] = {}
        self.best = self.current
        self._record(np.array([self.current], np.int64))

    def _record(self, models: Ints, filtered: bool = False) -> None:
        models = np.sort(models, axis=1)
        rss = measure(self.linearised.problem, Constraints(), models)
        kept = np.isfinite(rss)
        if filtered:
            kept[kept] = self.judge.bound((), models.shape[1], rss[kept]) > self.found[self.best][0] - 2 * WINDOW
        if kept.any():
            scores = self.judge.score(models[kept], rss[kept])
            self.found.update(
                zip(
                    map(tuple, models[kept].tolist()),
                    zip(scores.tolist(), rss[kept].tolist(), strict=True),
                    strict=True,
                )
            )
            self.best = max(self.best, tuple(models[kept][np.argmax(scores)].tolist()), key=lambda m: self.found[m][0])

    def _search(self, block: Flags) -> None:
        """Search the block's free columns exactly, with the best model's other columns held."""
        block = block & self.free
        held = sorted({*self.required, *(column for column in self.best if not block[column] and self.free[column])})
        columns = np.array([*held, *np.flatnonzero(block)], np.int64)
        problem = self.linearised.problem.restricted(columns.tolist())
        if problem.rows <= len(held) or not block.any():
            return
        current = tuple(np.flatnonzero(np.isin(columns, self.best)).tolist())
        judge = SystemJudge(
            replace(self.linearised, columns=tuple(columns.tolist()), problem=problem), self.offer.prior, current
        )
        family = Family(Constraints(tuple(range(len(held)))), np.arange(len(held), len(columns)), current)
        plan = Plan(min(len(columns), problem.rows - 1, len(current) + 24), _BUDGET, top=8, patience=3)
        for leaders in semi_comprehensive_search(problem, [family], judge, plan, self.runner).leaders:
            self._record(columns[leaders.models], filtered=True)

    def _climb(self) -> None:
        """Single moves by the true score, which the search by sums of squares alone can miss."""
        for _ in range(_CLIMBS):
            start = self.best
            model = np.array(start, np.int64)
            outside = np.setdiff1d(np.flatnonzero(self.free), model)
            self._record(np.column_stack([np.tile(model, (len(outside), 1)), outside]), filtered=True)
            for column in set(start) - set(self.required):
                rest = model[model != column]
                near = outside[self.offer.equations[outside] == self.offer.equations[column]]
                self._record(rest[None], filtered=True)
                self._record(np.column_stack([np.tile(rest, (len(near), 1)), near]), filtered=True)
            if self.best == start:
                return

    def run(self) -> list[Scored]:
        offer = self.offer
        if self.free.sum() <= _JOINT_COLUMNS:
            self._search(self.free)
        else:
            for equation in np.unique(offer.equations[self.free]):
                self._search(offer.equations == equation)
            near = {
                c
                for model, (score, _) in self.found.items()
                if score > self.found[self.best][0] - WINDOW
                for c in model
            }
            if len(near) <= _JOINT_COLUMNS:
                self._search(np.isin(np.arange(len(self.free)), list(near)))
        simple = offer.complexity <= SIMPLE
        if not simple[list(self.best)].all() and (simple & self.free).sum() <= _JOINT_COLUMNS:
            best, self.best = self.best, self.required
            self._record(np.array([self.required], np.int64))
            self._search(simple)
            self.best = max(self.best, best, key=lambda model: self.found[model][0])
        self._climb()
        origin, groups = self.found[self.current][0], []
        for size in sorted(set(map(len, self.found))):
            models = [model for model in self.found if len(model) == size]
            scores, rss = np.array([self.found[model] for model in models]).T
            groups.append(Scored(np.array(models, np.int64), rss, scores - origin, scores - origin))
        return groups
