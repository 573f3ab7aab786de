"""From a finished regression to its `Equation`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from symeq.arrays import Flags
from symeq.bayes.rules import Rules
from symeq.bayes.selection import DEFAULT_LARGEST
from symeq.errors import InputError
from symeq.learn import assemble, checks
from symeq.learn.observations import Observations
from symeq.learn.passes import r_squared, refine
from symeq.learn.regression import Regression
from symeq.options import listing
from symeq.parallel import Runner
from symeq.results.equation import Equation
from symeq.results.records import FrozenMap
from symeq.terms.design import Design
from symeq.version import __version__


def undefined_terms(undefined: Flags, rules: Rules, design: Design) -> list[str]:
    columns = np.flatnonzero(undefined).tolist()
    if required := set(columns) & set(rules.constraints.required):
        raise InputError(f"The required term {design.terms[min(required)]} is undefined on some rows. Drop those rows.")
    terms = listing(design.terms[column] for column in columns)
    return [f"Left out because they are undefined on some rows, or beyond 1e±150 in size: {terms}."] if columns else []


def size_limit(size: int, rules: Rules) -> list[str]:
    reached = rules.max_terms is None and size >= DEFAULT_LARGEST + len(rules.constraints.required)
    return [f"The model reached the default limit of {DEFAULT_LARGEST} terms. Raise `max_terms`."] if reached else []


def checked_equation(
    data: Observations, design: Design, regression: Regression, settings: Mapping[str, Any], runner: Runner
) -> Equation:
    """With every reason to doubt it among its warnings."""
    messages = undefined_terms(regression.compressed.undefined, regression.rules, design)
    equation = plain_equation(data, design, regression, settings)
    messages += checks.dependence(regression, design, data.sample)
    chosen = design.subset(regression.columns(regression.winner))
    outliers = checks.decisive_rows(data.rows, design, regression, runner)
    messages += outliers or checks.misfit(regression, chosen, equation.coefficients, data.sample)
    return replace(equation, warnings=(*messages, *size_limit(len(equation.terms), regression.rules)))


def plain_equation(data: Observations, design: Design, regression: Regression, settings: Mapping[str, Any]) -> Equation:
    problem, selection, rules = regression.compressed.problem, regression.selection, regression.rules
    columns = regression.columns(regression.winner)
    polished = refine(data.rows, design.subset(columns), regression.noise, *problem.solve(columns))
    best = assemble.rival(regression, design.terms, regression.winner, polished)
    others = (assemble.rival(regression, design.terms, candidate) for candidate in selection.posterior.ranking[1:])
    freedom = data.count - len(regression.winner.columns)
    return Equation(
        response=data.response,
        symbols=data.symbols,
        columns=data.columns,
        terms=best.terms,
        coefficients=best.coefficients,
        covariance=best.covariance,
        probability=best.probability,
        inclusion=assemble.inclusion(selection, rules, design.terms),
        ranking=(best, *others),
        noise=regression.noise.record(math.sqrt(best.rss / freedom) if freedom else math.nan),
        rows=data.count,
        rows_left_out=data.rows.length - data.count,
        degrees_of_freedom=freedom,
        r_squared=r_squared(data.rows, regression.noise, best.rss),
        chi_squared=best.rss if rules.known_noise else None,
        search=assemble.search_report(selection, rules, regression.compressed.log_jacobian, design.terms),
        warnings=(),
        settings=FrozenMap(settings),
        version=__version__,
    )
