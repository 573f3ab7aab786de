"""From a finished search to the records of a result."""

from collections.abc import Sequence

import numpy as np
import sympy

from symeq.arrays import Floats, frozen
from symeq.bayes.posterior import Candidate
from symeq.bayes.rules import Rules
from symeq.bayes.selection import Selection
from symeq.learn.regression import Regression
from symeq.results.records import Collinearity, FrozenMap, Rival, SearchReport, Step
from symeq.search.problem import Model


def _log_evidence(selection: Selection, columns: Model, score: float) -> float:
    return score - float(selection.judge.prior(np.array([columns], np.int64))[0])


def rival(
    regression: Regression,
    terms: Sequence[sympy.Expr],
    candidate: Candidate,
    polished: tuple[Floats, float] | None = None,
) -> Rival:
    """A candidate in the user's terms. `polished` replaces its coefficients and rss."""
    problem, columns = regression.compressed.problem, regression.columns(candidate)
    coefficients, root = problem.solve(columns)
    coefficients, rss = polished or (coefficients, candidate.rss * problem.scales[-1] ** 2)
    freedom = problem.rows - len(candidate.columns)
    variance = 1.0 if regression.rules.known_noise else rss / freedom if freedom else np.nan
    with np.errstate(over="ignore", invalid="ignore"):  # Extreme units can put a variance beyond the floats.
        spread = root * np.sqrt(variance)
        covariance = spread @ spread.T
    own = tuple(terms[column] for column in columns)
    return Rival(
        own,
        frozen(coefficients),
        frozen(covariance),
        min(candidate.probability, 1.0),
        _log_evidence(regression.selection, candidate.columns, candidate.score) + regression.compressed.log_jacobian,
        float(rss),
        problem.condition(columns),
        collinearity=Collinearity.of(own, problem.matrix[:, list(columns)]) if candidate is regression.winner else None,
    )


def inclusion(selection: Selection, rules: Rules, terms: Sequence[sympy.Expr]) -> FrozenMap[sympy.Expr, float]:
    chances = selection.posterior.inclusion.copy()
    chances[list(rules.constraints.required)] = 1.0
    return FrozenMap(zip(terms, chances.tolist(), strict=True))


def search_report(
    selection: Selection, rules: Rules, log_jacobian: float = 0.0, terms: Sequence[sympy.Expr] = ()
) -> SearchReport:
    """Without `terms`, the Add/Del path is left out."""
    by_rule = rules.as_published or selection.path
    unproved = "time limit" if selection.timed_out else "stop rule" if by_rule else "budget"
    path = tuple(
        Step(
            terms[move.column],
            move.added,
            len(move.model),
            _log_evidence(selection, move.model, move.score) + log_jacobian,
        )
        for move in (selection.path if terms else ())
    )
    return SearchReport(
        selection.complete,
        "proof" if selection.complete else unproved,
        selection.proved_size,
        selection.largest,
        selection.work,
        selection.eliminated,
        FrozenMap(
            (len(best.columns), _log_evidence(selection, best.columns, best.score) + log_jacobian)
            for best in selection.posterior.best_by_size
        ),
        FrozenMap((size, frozen(rating)) for size, rating in selection.ratings.items()),
        path,
    )
