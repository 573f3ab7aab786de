"""The user's wishes about models, from terms to column numbers."""

import itertools
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy

from symeq.bayes.rules import CRITERIA, METHODS, MODEL_PRIORS, Rules
from symeq.errors import InputError
from symeq.options import check_choice, check_count
from symeq.search.adddel import DELETIONS
from symeq.search.space import Constraints
from symeq.terms.basis import Basis, as_term, complexity


def with_symbols(terms: Iterable[Any], symbols: Iterable[sympy.Symbol]) -> list[sympy.Expr]:
    """The terms written in `symbols` wherever a name matches, whatever assumptions they came with."""
    by_name = {symbol.name: symbol for symbol in symbols}
    return [
        term.xreplace({own: by_name.get(own.name, own) for own in term.free_symbols}) for term in map(as_term, terms)
    ]


def make_rules(
    basis: Basis,
    *,
    require: Sequence[Any] = (),
    signs: Mapping[Any, int] | None = None,
    exclusive: Iterable[Iterable[Any]] = (),
    prior_odds: Mapping[Any, float] | None = None,
    max_terms: int | None = None,
    criterion: str = "evidence",
    model_prior: str | None = None,
    method: str = "auto",
    known_noise: bool = False,
    deletion: str = "both",
) -> Rules:
    """Check the options of `fit` that bear on the choice of model."""
    numbering, symbols = {term: column for column, term in enumerate(basis)}, basis.symbols

    def columns(terms: Iterable[Any], option: str) -> list[int]:
        matched = with_symbols(terms, symbols)
        if missing := [term for term in matched if term not in numbering]:
            raise InputError(f"`{option}` names {missing[0]}, which is not a term of the basis. Add it to the basis.")
        return [numbering[term] for term in matched]

    model_prior = model_prior or ("sparse" if criterion == "evidence" else "uniform")
    check_choice("criterion", criterion, CRITERIA)
    check_choice("model_prior", model_prior, MODEL_PRIORS)
    check_choice("method", method, METHODS)
    check_choice("deletion", deletion, DELETIONS)
    if method == "add-del" and criterion in ("empirical", "rating"):
        raise InputError(f'criterion="{criterion}" belongs to the paper\'s own search. Leave out method="add-del".')
    required = tuple(sorted(set(columns(require, "require"))))
    if max_terms is not None:
        check_count("max_terms", max_terms, 0)
        if max_terms < len(required):
            raise InputError(f"{len(required)} terms are required but `max_terms` is {max_terms}. Raise `max_terms`.")
    sign_of, conflicts, log_odds = None, None, np.zeros(len(basis))
    if signs:
        if not isinstance(signs, Mapping) or any(sign not in (1, -1) for sign in signs.values()):
            raise InputError("`signs` must map each term to 1 or -1.")
        sign_of = np.zeros(len(basis), np.int64)
        sign_of[columns(signs, "signs")] = list(signs.values())
    for group in exclusive:
        if isinstance(group, str) or not isinstance(group, Iterable):
            raise InputError("`exclusive` must be a list of groups of terms, such as [[x, sin(x)]].")
        conflicts = np.zeros((len(basis), len(basis)), np.bool_) if conflicts is None else conflicts
        for first, second in itertools.permutations(set(columns(group, "exclusive")), 2):
            if first in required and second in required:
                raise InputError(f"{basis[first]} and {basis[second]} are both required but exclude each other.")
            conflicts[first, second] = True
    if prior_odds:
        odds = prior_odds.values() if isinstance(prior_odds, Mapping) else [None]
        if not all(isinstance(value, numbers.Real) and 0 <= float(value) < math.inf for value in odds):
            raise InputError("`prior_odds` must map each term to a finite number that is not negative.")
        with np.errstate(divide="ignore"):
            log_odds[columns(prior_odds, "prior_odds")] = np.log(np.array(list(odds), np.float64))
    return Rules(
        np.array([complexity(term) for term in basis]),
        log_odds,
        numbering.get(sympy.S.One),
        Constraints(required, sign_of, conflicts),
        max_terms,
        criterion,
        model_prior,
        method,
        known_noise,
        deletion=deletion,
    )
