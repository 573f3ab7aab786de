"""From a table to its equation."""

import math
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from symeq.bayes.selection import DEFAULT_LARGEST
from symeq.errors import InputError, warn
from symeq.learn import assemble, checks
from symeq.learn.observations import Observations
from symeq.learn.passes import r_squared, refine
from symeq.learn.regression import NOISE_MODELS, Regression, regress
from symeq.learn.rules import make_rules, with_symbols
from symeq.parallel import Runner, serial_blas
from symeq.results.equation import Equation
from symeq.results.records import FrozenMap
from symeq.tables import Table, check_choice, check_positive, listing
from symeq.terms.basis import Basis, default_basis
from symeq.terms.design import Design
from symeq.version import __version__

# The compressed problem holds min(rows, terms) x terms floats, in a few copies.
_MOST_CELLS = 30_000_000


def fit(
    X: Any,
    y: Any,
    *,
    basis: Basis | Iterable[Any] | None = None,
    names: Sequence[Any] | None = None,
    sigma: Any = None,
    weights: Any = None,
    noise: str = "auto",
    require: Iterable[Any] = (),
    signs: Mapping[Any, int] | None = None,
    exclusive: Iterable[Iterable[Any]] = (),
    prior_odds: Mapping[Any, float] | None = None,
    max_terms: int | None = None,
    criterion: str = "evidence",
    model_prior: str | None = None,
    method: str = "auto",
    time_limit: float | None = None,
    executor: Executor | None = None,
) -> Equation:
    """Find the most probable sum of terms behind `y`.

    Args:
        X: An array of shape (rows, variables), a dict of columns, or a pandas or polars frame. Rows with a
            blank in a used column are left out.
        y: One value per row, or the name of a column of X.
        basis: The candidate terms. By default, the monomials of all numeric columns up to degree 4, or less
            where there are many columns.
        names: The names of an array's columns. By default x0, x1, ...
        sigma: Known error bars: a column's name, one per row, or one for all.
        weights: Relative precisions (1/variance), given like `sigma`.
        noise: "constant", "proportional" to the response, or "auto" to let the evidence choose.
        require: Terms that every model holds. They join the basis if they are not in it.
        signs: {term: 1 or -1}, the sign its coefficient must have.
        exclusive: Groups of terms, of each of which a model holds at most one.
        prior_odds: {term: factor} on the prior odds of models that hold it. Zero rules it out.
        max_terms: The most terms in a model, the constant and required terms included.
        criterion: "evidence", the paper's "empirical" prior or R² "rating", "aic", "bic" or "adjusted_r2".
        model_prior: "sparse" makes each size equally likely, and is the default for the evidence.
            "uniform" makes each model equally likely, and is the default for the other criteria.
        method: "auto", or "scs" for the paper's elimination and stop rule exactly as published.
        time_limit: Seconds after which the search returns its best model so far, marked incomplete.
        executor: Where to run the chunks of the search. By default, threads on all cores.

    >>> x = np.linspace(0, 1, 30)
    >>> fit({"x": x}, 2 + 3 * x**2)
    y = 2 + 3*x**2
    """
    check_choice("noise", noise, NOISE_MODELS)
    if time_limit is not None:
        check_positive("time_limit", time_limit)
    if sigma is not None and noise == "proportional":
        raise InputError('`sigma` already gives the noise of each row. Leave out noise="proportional".')
    runner = Runner.within(time_limit, executor)
    data, terms, required = _read(Table.read(X, names), y, basis, Basis(require), sigma, weights)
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
        known_noise=sigma is not None,
    )
    settings = {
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
        "time_limit": None if time_limit is None else float(time_limit),
    }
    design = Design.of(terms, data.symbols)
    with serial_blas():
        regression = regress(data.rows, data.sample, design, noise, rules, runner)
        equation = _equation(data, design, regression, settings, runner)
    for message in equation.warnings:
        warn(message)
    return equation


def _read(
    table: Table, y: Any, basis: Iterable[Any] | None, require: Basis, sigma: Any, weights: Any
) -> tuple[Observations, Basis, Basis]:
    """The observations, the whole basis and the required terms, all in the same symbols."""
    if basis is None:
        data = Observations.read(table, y, None, sigma, weights)
        own = {symbol.name: symbol for symbol in table.match(require.symbols)}
        if not own.keys() <= {symbol.name for symbol in data.symbols}:
            raise InputError(f"`require` may use only the variables: {listing(s.name for s in data.symbols)}.")
        symbols = tuple(own.get(symbol.name, symbol) for symbol in data.symbols)
        data, terms = replace(data, symbols=symbols), default_basis(symbols) + require
    else:
        terms = Basis(basis)
        require = Basis(with_symbols(require, terms.symbols))
        terms += require
        if not terms:
            raise InputError("The basis is empty. Give at least one term.")
        data = Observations.read(table, y, terms.symbols, sigma, weights)
    if min(data.count, len(terms)) * len(terms) > _MOST_CELLS:
        raise InputError(
            f"{len(terms):,} terms on {data.count:,} rows are too many to factor: the limit on terms times the "
            f"lesser of rows and terms is {_MOST_CELLS:,}. Use a smaller basis."
        )
    return data, terms, require


def _undefined_terms(regression: Regression, design: Design) -> list[str]:
    columns = np.flatnonzero(regression.compressed.undefined).tolist()
    if required := set(columns) & set(regression.rules.constraints.required):
        raise InputError(f"The required term {design.terms[min(required)]} is undefined on some rows. Drop those rows.")
    terms = listing(design.terms[column] for column in columns)
    return [f"Left out because they are undefined or overflow on some rows: {terms}."] if columns else []


def _equation(
    data: Observations, design: Design, regression: Regression, settings: Mapping[str, Any], runner: Runner
) -> Equation:
    problem, selection, rules = regression.compressed.problem, regression.selection, regression.rules
    messages = _undefined_terms(regression, design)
    columns = regression.columns(regression.winner)
    chosen = design.subset(columns)
    polished = refine(data.rows, chosen, regression.noise, *problem.solve(columns))
    best = assemble.rival(regression, design.terms, regression.winner, polished)
    others = (assemble.rival(regression, design.terms, candidate) for candidate in selection.posterior.ranking[1:])
    messages += checks.dependence(regression, design)
    outliers = checks.decisive_rows(data.rows, design, regression, runner)
    messages += outliers or checks.misfit(regression, chosen, best.coefficients, data.sample)
    if rules.max_terms is None and len(columns) >= DEFAULT_LARGEST + len(rules.constraints.required):
        messages.append(f"The model reached the default limit of {DEFAULT_LARGEST} terms. Raise `max_terms`.")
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
        search=assemble.search_report(selection, rules, regression.compressed.log_jacobian),
        warnings=tuple(messages),
        settings=FrozenMap(settings),
        version=__version__,
    )
