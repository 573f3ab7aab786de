"""Choosing among the subsets of one compressed problem: the step that every learner shares."""

from dataclasses import dataclass, replace

import numpy as np

from symeq.arrays import Flags, Floats
from symeq.bayes.criteria import InformationCriterion
from symeq.bayes.enumeration import is_enumerable, weigh_all
from symeq.bayes.evidence import Evidence, ZellnerSiow
from symeq.bayes.posterior import Posterior, nonempty, score_models, summarise
from symeq.bayes.prior import ModelPrior, PosteriorScore
from symeq.bayes.published import weigh_as_published
from symeq.bayes.rules import Rules
from symeq.bayes.successive import ending_at, search_successively
from symeq.bayes.walk import sample_unlisted
from symeq.parallel import Runner
from symeq.search.adddel import Move
from symeq.search.dependence import duplicates, independent_columns
from symeq.search.problem import Problem
from symeq.search.rating import rate
from symeq.search.scs import WIDEST_EXACT, Family, Outcome, Plan, semi_comprehensive_search
from symeq.search.space import Leaders

# Beyond this a sum of terms is no longer an equation to read, and each size costs its square to search.
DEFAULT_LARGEST = 100
# The price, in nats of prior, of one degree of a term's complexity.
_COMPLEXITY_PRICE = 0.5


@dataclass(frozen=True, eq=False)
class Selection:
    posterior: Posterior
    judge: PosteriorScore
    ratings: dict[int, Floats]
    """Algorithm 3's rating of each column, by model size."""
    work: int
    proved_size: int
    largest: int
    eliminated: int
    timed_out: bool
    path: tuple[Move, ...] = ()
    """Empty unless Add/Del ran."""

    @property
    def complete(self) -> bool:
        return self.proved_size >= self.largest


def _free_columns(problem: Problem, rules: Rules) -> Flags:
    """Columns that are neither required, zero, ruled out, nor copies of a simpler one."""
    constraints = rules.constraints
    free = np.isfinite(rules.log_odds) & problem.columns[:-1].any(axis=1)
    free[list(constraints.required)] = False
    # Copies under different constraints are different hypotheses.
    plain = free.copy()
    if constraints.signs is not None:
        plain &= constraints.signs == 0
    if constraints.conflicts is not None:
        plain &= ~constraints.conflicts.any(axis=0)
    order = [column for column in np.argsort(rules.complexity, kind="stable").tolist() if plain[column]]
    free[list(duplicates(problem, [*constraints.required, *order]))] = False
    return free


def _largest_size(problem: Problem, rules: Rules, required: int, free: int) -> int:
    """A model must leave a degree of freedom, and several when there are terms enough to fit anything."""
    rows = max(min(problem.rows, rules.distinct_rows or problem.rows), min(problem.rows, 2))
    most = rows - (not rules.known_noise)
    if rules.max_terms is not None:
        most = min(most, rules.max_terms - len(rules.constraints.required) + required)
    else:
        most = min(most if required + free < rows else 2 * rows // 3, required + DEFAULT_LARGEST)
    return min(max(most, required), required + free)


def _evidence(problem: Problem, rules: Rules) -> Evidence:
    if rules.criterion == "evidence":
        return ZellnerSiow.of(problem, rules.intercept, rules.known_noise)
    name = rules.criterion if rules.criterion in ("aic", "adjusted_r2") else "bic"
    return InformationCriterion(name, problem.rows, float(problem.scales[-1]), rules.known_noise)


def _ratings(problem: Problem, lists: list[Leaders]) -> dict[int, Floats]:
    sizes = sorted({leaders.models.shape[1] for leaders in lists} - {0})
    return {size: rate([each for each in lists if each.models.shape[1] == size], problem.terms, 1.0) for size in sizes}


def select(problem: Problem, rules: Rules, runner: Runner, evidence: Evidence | None = None) -> Selection:
    """Search the problem and weigh its models, by `evidence` if given and else by `rules.criterion`.

    Required columns that depend on other required ones are left out of the models returned.
    """
    free = _free_columns(problem, rules)
    required = tuple(sorted(independent_columns(problem, rules.constraints.required)))
    constraints = replace(rules.constraints, required=required)
    largest = _largest_size(problem, rules, len(required), int(free.sum()))
    free_intercept = rules.intercept if rules.intercept is not None and free[rules.intercept] else None
    counted = free & (np.arange(problem.terms) != free_intercept)
    families = [Family(constraints, np.flatnonzero(counted))]
    if free_intercept is not None and largest > len(required):
        with_intercept = replace(constraints, required=tuple(sorted((*required, free_intercept))))
        families.append(Family(with_intercept, families[0].candidates))
    log_odds = np.where(free, rules.log_odds, 0.0)
    if rules.model_prior == "sparse":
        prior = ModelPrior.sparse(counted, log_odds, largest, _COMPLEXITY_PRICE * rules.complexity, free_intercept)
    else:
        prior = ModelPrior.uniform(counted, log_odds, largest)
    judge = PosteriorScore(evidence or _evidence(problem, rules), prior, rules.intercept)
    if rules.as_published:
        posterior, rated = weigh_as_published(problem, rules, families, judge, largest, runner)
        ratings = _ratings(problem, rated.leaders)
        return Selection(
            posterior, judge, ratings, rated.work, rated.proved_size, largest, rated.eliminated, runner.expired
        )

    plan = Plan(largest, rules.budget, patience=rules.patience, thorough=rules.max_terms is not None)
    path: tuple[Move, ...] = ()
    if rules.walk_steps and rules.method != "add-del" and is_enumerable(problem, families, largest):
        groups, work = weigh_all(problem, families, judge, largest)
        groups = nonempty(groups)
        outcome = Outcome([Leaders(each.rss[: plan.top], each.models[: plan.top]) for each in groups], work, largest, 0)
    else:
        if rules.method == "add-del" or counted.sum() > WIDEST_EXACT:
            exact = rules.method != "add-del"
            outcome, path = search_successively(problem, families, judge, plan, runner, rules.deletion, exact)
        else:
            outcome = semi_comprehensive_search(problem, families, judge, plan, runner)
        groups = nonempty([score_models(problem, constraints, judge, leaders.models) for leaders in outcome.leaders])
        if rules.walk_steps and free.any():
            movable = np.flatnonzero(free)
            groups += sample_unlisted(problem, constraints, movable, judge, groups, largest, rules.walk_steps, runner)
    timed_out, proved = runner.expired and outcome.proved_size < largest, outcome.proved_size
    posterior = summarise(problem, groups, rules.complexity)
    if path:
        path = ending_at(problem, judge, required, path, posterior.ranking[0].columns)
    ratings = _ratings(problem, outcome.leaders)
    return Selection(posterior, judge, ratings, outcome.work, proved, largest, outcome.eliminated, timed_out, path)
