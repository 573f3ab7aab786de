"""From a table to its equation."""

import math
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np

from symeq.bayes.rules import Rules
from symeq.errors import InputError, warn
from symeq.learn.classify import FAMILIES, classify
from symeq.learn.conclusion import checked_equation
from symeq.learn.correlated import GivenCorrelation, read_covariance, regress_in_time, with_consecutive_sample
from symeq.learn.held import HeldRows
from symeq.learn.labels import Labels
from symeq.learn.noise import NOISE_MODELS
from symeq.learn.observations import Observations
from symeq.learn.reading import read_problem
from symeq.learn.regression import Regression, regress
from symeq.learn.repeats import distinct_rows
from symeq.learn.rules import make_rules, with_symbols
from symeq.options import check_choice, check_time_limit
from symeq.parallel import Runner, serial_blas
from symeq.results.classifier import Classifier
from symeq.results.equation import Equation
from symeq.results.records import FrozenMap
from symeq.tables import Table
from symeq.terms.basis import Basis
from symeq.terms.design import Design


class _Options(TypedDict, total=False):
    """The keywords of `fit` other than `family`, for its overloads."""

    basis: Basis | Iterable[Any] | None
    names: Sequence[Any] | None
    sigma: Any
    weights: Any
    noise: str
    noise_covariance: Any
    require: Iterable[Any]
    signs: Mapping[Any, int] | None
    exclusive: Iterable[Iterable[Any]]
    prior_odds: Mapping[Any, float] | None
    max_terms: int | None
    criterion: str
    model_prior: str | None
    method: str
    deletion: str
    time_limit: float | None
    executor: Executor | None


@overload
def fit(X: Any, y: Any, *, family: Literal["gaussian"] = ..., **options: Unpack[_Options]) -> Equation: ...
@overload
def fit(X: Any, y: Any, *, family: Literal["binomial", "multinomial"], **options: Unpack[_Options]) -> Classifier: ...
@overload
def fit(X: Any, y: Any, *, family: str, **options: Unpack[_Options]) -> Equation | Classifier: ...
def fit(
    X: Any,
    y: Any,
    *,
    basis: Basis | Iterable[Any] | None = None,
    names: Sequence[Any] | None = None,
    family: str = "gaussian",
    sigma: Any = None,
    weights: Any = None,
    noise: str = "auto",
    noise_covariance: Any = None,
    require: Iterable[Any] = (),
    signs: Mapping[Any, int] | None = None,
    exclusive: Iterable[Iterable[Any]] = (),
    prior_odds: Mapping[Any, float] | None = None,
    max_terms: int | None = None,
    criterion: str = "evidence",
    model_prior: str | None = None,
    method: str = "auto",
    deletion: str = "both",
    time_limit: float | None = None,
    executor: Executor | None = None,
) -> Equation | Classifier:
    """Find the most probable sum of terms behind `y`.

    Args:
        X: An array of shape (rows, variables), a dict of columns, or a pandas, polars or dask frame. Rows with a
            blank in a used column are left out.
        y: One value per row, or the name of a column of X.
        basis: The candidate terms. By default, the monomials of all numeric columns up to degree 4, or less
            where there are many columns. Class labels keep the squares of up to 100 columns.
        names: The names of an array's columns. By default x0, x1, ...
        family: "gaussian" for measurements. For class labels, "binomial" (two) or "multinomial" (any number).
        sigma: Known error bars: a column's name, one per row, or one for all.
        weights: Relative precisions (1/variance), given like `sigma`. For class labels, repeat counts.
        noise: "constant", "proportional" to the response, or "auto" to let the evidence choose.
            "autocorrelated" declares the rows to be evenly spaced in time, and fits autoregressive noise.
        noise_covariance: The known covariance of the noise, of shape (rows, rows), in place of `sigma`.
        require: Terms that every model holds. They join the basis if they are not in it.
        signs: {term: 1 or -1}, the sign its coefficient must have.
        exclusive: Groups of terms, of each of which a model holds at most one.
        prior_odds: {term: factor} on the prior odds of models that hold it. Zero rules it out.
        max_terms: The most terms in a model, the constant and required terms included.
        criterion: "evidence", the paper's "empirical" prior or R² "rating", "aic", "bic" or "adjusted_r2".
        model_prior: "sparse" makes each size equally likely, and is the default for the evidence.
            "uniform" makes each model equally likely, and is the default for the other criteria.
        method: "auto" searches exactly, from a shortlist by Add/Del if there are over 1000 terms. "add-del"
            only adds and deletes terms in stages. "scs" is the paper's elimination and stop rule as published.
        deletion: How Add/Del deletes: by the least "saliency", by "belsley"'s variance decomposition, or by
            "both" in turn.
        time_limit: Seconds after which the search returns its best model so far, marked incomplete.
        executor: Where to run the chunks of the search. By default, threads on all cores.

    Returns:
        An `Equation`, or a `Classifier` for class labels.

    >>> x = np.linspace(0, 1, 30)
    >>> fit({"x": x}, 2 + 3 * x**2)
    y = 2 + 3*x**2
    """
    check_choice("family", family, FAMILIES)
    _check_noise(noise, sigma, weights, noise_covariance)
    unusual = noise != "auto" or criterion != "evidence" or method == "scs"
    if family != "gaussian" and (unusual or sigma is not None or noise_covariance is not None):
        raise InputError(
            "Class labels have no noise model, and are ranked by their evidence. Leave out `noise`, `sigma`, "
            '`noise_covariance`, `criterion` and method="scs".'
        )
    check_time_limit(time_limit)
    runner = Runner.within(time_limit, executor)
    streams = family == "gaussian" and noise_covariance is None
    table, correlation, labels = (Table.read_lazily if streams else Table.read)(X, names), None, None
    if family != "gaussian":
        labels = Labels.read(table, y)
        table, y = labels.table, labels.codes
    if noise_covariance is not None:
        sigma, correlation = read_covariance(noise_covariance, table.length)
    exclusive = list(exclusive)
    classes, names_terms = len(labels.classes) if labels else 0, bool(signs or exclusive or prior_odds)
    data, terms, required = read_problem(table, y, basis, Basis(require), sigma, weights, classes, names_terms)
    rules = make_rules(
        terms,
        require=required,
        signs=signs,
        exclusive=exclusive,
        prior_odds=prior_odds,
        max_terms=max_terms,
        criterion=criterion,
        model_prior=model_prior,
        method=method,
        deletion=deletion,
        known_noise=sigma is not None,
    )
    settings = {
        "family": family,
        "noise": noise,
        "weighted": weights is not None,
        "require": tuple(required),
        "signs": FrozenMap(zip(with_symbols(signs or (), data.symbols), map(int, (signs or {}).values()), strict=True)),
        "exclusive": tuple(tuple(with_symbols(group, data.symbols)) for group in exclusive),
        "prior_odds": FrozenMap((terms[at], math.exp(rules.log_odds[at])) for at in np.flatnonzero(rules.log_odds)),
        "max_terms": None if max_terms is None else int(max_terms),
        "criterion": criterion,
        "model_prior": rules.model_prior,
        "method": method,
        "deletion": deletion,
        "time_limit": None if time_limit is None else float(time_limit),
    }
    design = Design.of(terms, data.symbols)
    with serial_blas():
        if labels is None:
            data, regression = _regress(data, design, noise, correlation, rules, runner)
            result: Equation | Classifier = checked_equation(data, design, regression, settings, runner)
        else:
            result = classify(data, labels.classes, design, rules, settings, runner)
    for message in result.warnings:
        warn(message)
    return result


def _regress(
    data: Observations, design: Design, noise: str, correlation: GivenCorrelation | None, rules: Rules, runner: Runner
) -> tuple[Observations, Regression]:
    """The search, and the observations in the form that its noise model needs."""
    rules = replace(rules, distinct_rows=distinct_rows(data, len(design.terms)))
    if correlation is not None:
        data = replace(data, rows=HeldRows.of(data.rows))
        return data, Regression.run(data.rows, design, correlation, rules, runner)
    if noise == "autocorrelated":
        data = with_consecutive_sample(data)
        return data, regress_in_time(data, design, rules, runner)
    return data, regress(data.rows, data.sample, design, noise, rules, runner)


def _check_noise(noise: str, sigma: Any, weights: Any, covariance: Any) -> None:
    check_choice("noise", noise, (*NOISE_MODELS, "autocorrelated"))
    if sigma is not None and noise == "proportional":
        raise InputError('`sigma` already gives the noise of each row. Leave out noise="proportional".')
    if covariance is not None and (noise != "auto" or sigma is not None or weights is not None):
        raise InputError("`noise_covariance` says all about the noise. Leave out `noise`, `sigma` and `weights`.")
