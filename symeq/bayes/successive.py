"""Add/Del as the search behind a selection: alone, or drawing up shortlists for the exact search."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from symeq.arrays import Ints
from symeq.bayes.prior import PosteriorScore
from symeq.parallel import Runner
from symeq.progress import progress
from symeq.search.adddel import AddDel, Move
from symeq.search.problem import Model, Problem
from symeq.search.scs import Family, Outcome, Plan, semi_comprehensive_search
from symeq.search.space import Constraints, Leaders, measure

_LISTED = 100
_SHORTLIST = 60
# The share of the usual budget for one shortlist, where no proof is at stake.
_BUDGET_SHARE = 0.003
_MOST_SHORTLISTS = 4


def _as_leaders(problem: Problem, constraints: Constraints, groups: Iterable[Ints]) -> list[Leaders]:
    """One list for each size, without repeats."""
    groups, lists = list(groups), []
    for size in sorted({models.shape[1] for models in groups}):
        models = np.unique(np.concatenate([each for each in groups if each.shape[1] == size]), axis=0)
        rss = measure(problem, constraints, models)
        order = np.argsort(rss, kind="stable")
        lists.append(Leaders(rss[order], models[order]).found())
    return [leaders for leaders in lists if len(leaders.rss)]


def ending_at(
    problem: Problem, judge: PosteriorScore, required: Model, path: tuple[Move, ...], winner: Model
) -> tuple[Move, ...]:
    """The path, led on to the chosen model, which may have been met in weighing the rivals."""
    model, moves = set(path[-1].model if path else required), list(path)
    for column in [*sorted(model - set(winner)), *sorted(set(winner) - model)]:
        model ^= {column}
        row = np.array([sorted(model)], np.int64)
        score = judge.score(row, measure(problem, Constraints(), row))[0]
        moves.append(Move(column, column in model, tuple(sorted(model)), float(score)))
    return tuple(moves)


@progress("Searching")
def search_successively(
    problem: Problem,
    families: Sequence[Family],
    judge: PosteriorScore,
    plan: Plan,
    runner: Runner,
    deletion: str,
    exact: bool,
) -> tuple[Outcome, tuple[Move, ...]]:
    """The best models met, and the path.

    With `exact`, the exact search then tries the subsets of the best columns met, and Add/Del goes on from
    any better model that it finds. A second family differs from the first by its intercept, which here starts
    in the model and may leave.
    """
    constraints, start = families[0].constraints, families[-1].constraints.required
    movable = np.union1d(families[0].candidates, np.setdiff1d(start, constraints.required)).astype(np.int64)
    search = AddDel(problem, Family(constraints, movable), judge, judge.prior.by_column, plan.largest, runner)
    search.jump(start)
    search.settle(deletion)
    groups, work, eliminated = [], 0, 0
    for _ in range(_MOST_SHORTLISTS if exact and not runner.expired else 0):
        kept = np.intersect1d(search.shortlist(_SHORTLIST), families[0].candidates)
        shortened = [replace(family, candidates=kept) for family in families]
        budget = plan.budget * _BUDGET_SHARE
        outcome = semi_comprehensive_search(problem, shortened, judge, replace(plan, budget=budget), runner)
        groups += [leaders.models for leaders in outcome.leaders]
        work, eliminated = work + outcome.work, len(families[0].candidates) - len(kept)
        scores = [judge.score(each.models, measure(problem, constraints, each.models)) for each in outcome.leaders]
        best = max(range(len(scores)), key=lambda at: scores[at].max(), default=None)
        if best is None or not search.is_beaten_by(scores[best].max()) or runner.expired:
            break
        search.jump(outcome.leaders[best].models[np.argmax(scores[best])].tolist())
        search.settle(deletion)
    lists = _as_leaders(problem, constraints, groups + search.leaders(_LISTED))
    return Outcome(lists, work + search.work, len(constraints.required), eliminated), tuple(search.path)
