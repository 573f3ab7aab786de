"""From rows with class labels to a `Classifier`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy
import sympy

from symeq.arrays import frozen
from symeq.bayes.classes import Choice, Refit, select_log_odds
from symeq.bayes.logistic import Labelled
from symeq.bayes.rules import Rules
from symeq.errors import InputError
from symeq.learn import assemble
from symeq.learn.conclusion import size_limit, undefined_terms
from symeq.learn.held import HeldRows
from symeq.learn.labels import check_classes
from symeq.learn.noise import ConstantNoise
from symeq.learn.observations import Observations
from symeq.learn.passes import compress_rows
from symeq.parallel import Runner
from symeq.progress import progress
from symeq.results.classifier import Classifier, LogOdds
from symeq.results.records import Collinearity, FrozenMap, Noise, Rival
from symeq.search.dependence import independent_columns
from symeq.terms.design import Design
from symeq.version import __version__
from symeq.waiting import interruptible

FAMILIES = ("gaussian", "binomial", "multinomial")
# The whole design matrix is held in memory, as it is reweighted hundreds of times.
_MOST_CELLS = 100_000_000


def _rival(choice: Choice, refit: Refit, terms: tuple[sympy.Expr, ...]) -> Rival:
    own, columns = tuple(terms[column] for column in refit.columns), choice.problem.matrix[:, list(refit.columns)]
    return Rival(
        own,
        frozen(refit.coefficients),
        frozen(refit.covariance),
        min(math.exp(refit.score - choice.log_mass), 1.0),
        refit.log_evidence,
        refit.deviance,
        choice.problem.condition(refit.columns),
        collinearity=Collinearity.of(own, columns) if refit is choice.ranking[0] else None,
    )


def _outcome(choice: Choice, terms: tuple[sympy.Expr, ...], rules: Rules, timed_out: bool) -> dict[str, Any]:
    """The fields of an equation that its own search decides."""
    best, selection = choice.ranking[0], choice.selection
    if best.score == -math.inf:
        raise InputError("No model meets the constraints on these data. Relax `signs`, `exclusive` or `require`.")
    ranking = tuple(_rival(choice, refit, terms) for refit in choice.ranking)
    if timed_out:
        selection = replace(selection, proved_size=-1, timed_out=True)
    # The search's evidence is known up to a constant, which the best model's Laplace evidence fixes.
    leader = selection.posterior.ranking[0]
    search = assemble.search_report(selection, rules, best.score - leader.score, terms)
    return {
        "terms": ranking[0].terms,
        "coefficients": ranking[0].coefficients,
        "covariance": ranking[0].covariance,
        "probability": ranking[0].probability,
        "inclusion": FrozenMap(zip(terms, np.minimum(choice.inclusion, 1.0).tolist(), strict=True)),
        "ranking": ranking,
        "search": search,
    }


def classify(
    data: Observations, classes: np.ndarray, design: Design, rules: Rules, settings: Mapping[str, Any], runner: Runner
) -> Classifier:
    """The response of `data` numbers the `classes`, and its weights count repeats."""
    if data.count * len(design.terms) > _MOST_CELLS:
        raise InputError(
            f"{len(design.terms):,} terms on {data.count:,} rows are too many to classify: the limit on their "
            f"product is {_MOST_CELLS:,}. Use a smaller basis or a sample of the rows."
        )
    block = HeldRows.of(data.rows).block
    present, labels = np.unique(block.response, return_inverse=True)
    classes, counts = classes[present.astype(np.int64)], block.scales**2
    check_classes(classes, settings["family"])
    classes.flags.writeable = False
    compressed = compress_rows(data.rows, design, ConstantNoise())
    messages = undefined_terms(compressed.undefined, rules, design)
    required = rules.constraints.required
    if spare := set(required) - set(independent_columns(compressed.problem, required)):
        raise InputError(f"The required term {design.terms[min(spare)]} depends on the others here. Leave one out.")
    matrix = interruptible(design)(block.values)
    matrix[compressed.undefined] = 0.0
    named = [(label, None) for label in classes.tolist()] if len(classes) > 2 else [classes.tolist()[::-1]]
    with progress("Classifying"):
        choices = select_log_odds(Labelled.of(matrix, compressed.problem, labels, counts, len(named)), rules, runner)
    deviance, totals = choices[0].ranking[0].deviance, np.bincount(labels, counts)
    sizes = [len(choice.ranking[0].columns) for choice in choices]
    messages += size_limit(max(sizes), rules)
    equations = tuple(
        LogOdds(
            response=sympy.Symbol("log_odds"),
            symbols=data.symbols,
            columns=data.columns,
            noise=Noise("known", 1.0),
            rows=data.count,
            rows_left_out=data.rows.length - data.count,
            degrees_of_freedom=max(round(counts.sum()) * (len(classes) - 1) - sum(sizes), 1),
            r_squared=float(1 + deviance / (2 * scipy.special.xlogy(totals, totals / totals.sum()).sum())),
            chi_squared=deviance,
            warnings=(),
            settings=FrozenMap(settings),
            version=__version__,
            label=label,
            against=against,
            **_outcome(choice, design.terms, rules, runner.expired),
        )
        for choice, (label, against) in zip(choices, named, strict=True)
    )
    return Classifier(classes, equations, tuple(messages))
