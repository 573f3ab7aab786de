"""The best systems of equations according to one linearised regression."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from symeq.arrays import Flags, Floats, Ints
from symeq.bayes.posterior import Posterior, summarise
from symeq.bayes.walk import Scored
from symeq.dynamics.judge import SystemJudge
from symeq.dynamics.offer import SIMPLE, Offer
from symeq.dynamics.shooting import Linearised
from symeq.parallel import Runner
from symeq.search.dependence import duplicates, independent_columns
from symeq.search.exact import search_size
from symeq.search.local import single_moves
from symeq.search.problem import Model, Problem
from symeq.search.scs import WINDOW, Family, Plan, rss_cap, semi_comprehensive_search
from symeq.search.space import Constraints, Leaders, measure

# Up to this many columns all equations are searched together. Beyond, one by one, then their best terms together.
_JOINT_COLUMNS = 160
_BUDGET, _TOP = 3e7, 8
# Steps of a climb, and how many of the best-fitting additions and swaps each one scores.
_CLIMBS, _MOST_MOVES = 8, 200
# The shortlist takes this many stand-ins for each term of the model, and this many additions.
_STAND_INS, _ADDITIONS = 3, 8
_LONGEST_SHORTLIST = 80


def _measurable(problem: Problem, columns: Sequence[int]) -> Model:
    """Without the columns that depend on earlier ones. On the edge of rounding, the search's own test decides."""
    kept = independent_columns(problem, columns)
    while not np.isfinite(measure(problem, Constraints(), np.array([sorted(kept)], np.int64))[0]):
        kept.pop()
    return tuple(sorted(kept))


class Proposals:
    """Models found so far about the current one, among the linearised columns.

    Inside, a column is numbered by its place among those. Public methods use the library's numbers.
    """

    def __init__(self, linearised: Linearised, offer: Offer, current: Model, runner: Runner) -> None:
        self.linearised, self._offer, self._runner = linearised, offer, runner
        problem, self._columns = linearised.problem, np.array(linearised.columns, np.int64)
        self._complexity, self._equations = offer.complexity[self._columns], offer.equations[self._columns]
        self._required = _measurable(problem, self._places(offer.required))
        self._free = offer.free[self._columns] & problem.columns[:-1].any(axis=1)
        simplest_first = [place for place in np.argsort(self._complexity, kind="stable").tolist() if self._free[place]]
        self._free[list(duplicates(problem, [*self._required, *simplest_first]))] = False
        self._current = self._best = _measurable(problem, [*self._required, *self._places(current)])
        self._judge = SystemJudge(linearised, offer.prior, self._current)
        self._scores: dict[Model, float] = {}
        self._rss: dict[Model, float] = {}
        self._wholes: dict[Model, Model] = {}
        self._record(np.array([self._current], np.int64), keep=True)

    def _places(self, model: Model) -> list[int]:
        return np.searchsorted(self._columns, model).tolist()

    def _is_near(self, size: int, rss: Floats) -> Flags:
        """Whether models of this size could come near the best."""
        return self._judge.bound((), size, np.clip(rss, 1e-300, 1.0)) > self._scores[self._best] - 2 * WINDOW

    def _record(self, models: Ints, keep: bool = False) -> None:
        models = np.sort(models, axis=1)
        rss = measure(self.linearised.problem, Constraints(), models)
        kept = np.isfinite(rss) & (keep or self._is_near(models.shape[1], rss))
        if kept.any():
            keys, scores = list(map(tuple, models[kept].tolist())), self._judge.score(models[kept], rss[kept])
            self._scores.update(zip(keys, scores.tolist(), strict=True))
            self._rss.update(zip(keys, rss[kept].tolist(), strict=True))
            self._best = max(self._best, keys[np.argmax(scores)], key=self._scores.__getitem__)

    def _climb(self) -> Flags:
        """Single moves by the true score. Returns a shortlist: the best model and its likeliest changes."""
        equations, shortlist = self._equations, np.zeros_like(self._free)
        for _ in range(_CLIMBS):
            start, model, size = self._best, np.array(self._best, np.int64), len(self._best)
            shortlist[:] = False
            shortlist[model] = True
            outside = np.flatnonzero(self._free & ~shortlist)
            moves = single_moves(self.linearised.problem, model, outside)
            allowed = self._free[model, None] & (equations[model, None] == equations[outside])
            swaps, additions = np.where(allowed, moves[:-1], np.inf), moves[-1]
            stand_ins = np.argsort(swaps, axis=1)[:, :_STAND_INS]
            shortlist[outside[stand_ins[np.isfinite(np.take_along_axis(swaps, stand_ins, axis=1))]]] = True
            added = np.argsort(additions)[:_MOST_MOVES]
            shortlist[outside[added[:_ADDITIONS]]] = True
            added = added[self._is_near(size + 1, additions[added])]
            leaving, entering = np.divmod(np.argsort(swaps, axis=None)[:_MOST_MOVES], max(len(outside), 1))
            near = allowed[leaving, entering] & self._is_near(size, swaps[leaving, entering])
            swapped = np.tile(model, (near.sum(), 1))
            swapped[np.arange(len(swapped)), leaving[near]] = outside[entering[near]]
            self._record(np.column_stack([np.tile(model, (len(added), 1)), outside[added]]))
            self._record(swapped)
            if deleted := [np.delete(model, place) for place in np.flatnonzero(self._free[model])]:
                self._record(np.array(deleted))
            if self._best == start or self._runner.expired:
                break
        return shortlist

    def _block(self, block: Flags) -> tuple[Ints, SystemJudge, Family]:
        """The problem on the block's free columns, with the best model's other columns held."""
        block = block & self._free
        held = sorted({*self._required, *(c for c in self._best if self._free[c] and not block[c])})
        columns = np.array([*held, *np.flatnonzero(block)], np.int64)
        problem = self.linearised.problem.restricted(columns.tolist())
        seed = tuple(np.flatnonzero(np.isin(columns, self._best)).tolist())
        part = replace(self.linearised, columns=tuple(self._columns[columns].tolist()), problem=problem)
        judge = SystemJudge(part, self._offer.prior, seed)
        return columns, judge, Family(Constraints(tuple(range(len(held)))), np.arange(len(held), len(columns)), seed)

    def _search(self, block: Flags) -> None:
        columns, judge, family = self._block(block)
        problem, held = judge.linearised.problem, len(family.constraints.required)
        largest = min(len(columns), problem.rows - 1, len(family.seed) + 24)
        if largest > held and not self._runner.expired:
            plan = Plan(largest, _BUDGET, _TOP, patience=3)
            for leaders in semi_comprehensive_search(problem, [family], judge, plan, self._runner).leaders:
                self._record(columns[leaders.models])

    def look_near(self) -> None:
        """Climb, then search the sizes around the best model exactly, on a shortlist."""
        shortlist = self._climb()
        if shortlist.sum() > _LONGEST_SHORTLIST:
            return
        columns, judge, family = self._block(shortlist)
        problem, required, score = judge.linearised.problem, family.constraints.required, self._scores[self._best]
        for size in range(max(len(family.seed) - 2, len(required) + 1), min(len(family.seed) + 2, problem.rows)):
            leaders, cap = Leaders.empty(_TOP, size), rss_cap(problem, judge, required, size, score - WINDOW)
            search_size(problem, family.constraints, family.candidates, leaders, self._runner, cap, _BUDGET / 4)
            self._record(columns[leaders.found().models])

    def look_everywhere(self) -> None:
        """Search every size with every column."""
        free = self._free
        if free.sum() <= _JOINT_COLUMNS:
            self._search(free)
        else:
            for equation in np.unique(self._equations[free]):
                self._search(self._equations == equation)
        # Simple terms are also searched on their own, where high powers cannot crowd them out of the lists.
        simple = self._complexity <= SIMPLE
        if not simple[list(self._best)].all() and (simple & free).sum() <= _JOINT_COLUMNS:
            best, self._best = self._best, self._required
            self._record(np.array([self._required], np.int64), keep=True)
            self._search(simple)
            self._best = max(self._best, best, key=self._scores.__getitem__)
        self.look_near()

    def _whole(self, model: Model) -> Model:
        """In the library's numbers, and with the required columns that were set aside as dependent."""
        if model not in self._wholes:
            columns = map(self.linearised.columns.__getitem__, model)
            self._wholes[model] = tuple(sorted({*columns, *self._offer.required}))
        return self._wholes[model]

    @property
    def best(self) -> Model:
        return self._whole(self._best)

    @property
    def best_score(self) -> float:
        return self._scores[self._best]

    def gains(self) -> dict[Model, float]:
        """Each model's score over the current one's."""
        current = self._scores[self._current]
        return {self._whole(model): score - current for model, score in self._scores.items()}

    def posterior(self, winner: Model, measured: Mapping[Model, float]) -> Posterior:
        """With `winner` first. `measured` holds the true leads over it of models that were polished."""
        own = next((model for model in self._scores if self._whole(model) == winner), self._current)
        groups = []
        for size in sorted(set(map(len, self._scores))):
            models = [model for model in self._scores if len(model) == size]
            leads = [measured.get(self._whole(model), self._scores[model] - self._scores[own]) for model in models]
            # A model that was never polished cannot displace the one that was.
            scores = np.where([model == own for model in models], 0.0, np.minimum(leads, -1e-6))
            groups.append(Scored(np.array(models, np.int64), np.array([self._rss[m] for m in models]), scores, scores))
        posterior, inclusion = (
            summarise(self.linearised.problem, groups, self._complexity),
            np.zeros(len(self._offer.free)),
        )
        inclusion[self._columns], inclusion[list(self._offer.required)] = posterior.inclusion, 1.0
        ranking = tuple(replace(each, columns=self._whole(each.columns)) for each in posterior.ranking)
        return Posterior(ranking, inclusion, posterior.log_mass, ())

    def weights(self, model: Model) -> Floats:
        """To first order about the current model."""
        return self.linearised.problem.solve(self._places(model))[0]
