"""First candidates, from exact linear searches on transformed responses."""

from collections.abc import Iterator, Sequence

import numpy as np

from symeq.arrays import Floats
from symeq.bayes.curve import solve_scaled
from symeq.bayes.rules import Rules
from symeq.bayes.selection import select
from symeq.learn.discovery.atoms import Atoms, product
from symeq.learn.discovery.moves import raised
from symeq.learn.discovery.screen import screen, span
from symeq.parallel import Runner
from symeq.search.problem import Problem
from symeq.terms import trees
from symeq.terms.primitives import EXP, LOG
from symeq.terms.program import Sample
from symeq.terms.trees import ONE, Factor, Factors, Sum, Term, call, total

_RESPONSE_POWERS = (1.0, -1.0, 2.0, -2.0)
_DICTIONARY, _RATIONAL_DICTIONARY, _MOST_TERMS = 160, 80, 6
_SEARCH_BUDGET = 2e7
_PLAIN_FACTOR = 0.07
_FIRST_FACTORS, _SECOND_FACTORS = 8, 2
_SWEPT_ARGUMENTS, _SWEPT_SHAPES, _SHAPES_OF_THE_VARIABLE = 8, 4, 20


def _log_size(sample: Sample) -> Floats:
    return np.log(np.maximum(np.abs(sample.response), 1e-300))


def power_product(sample: Sample, factors: Sequence[Factor] = (), log_size: Floats | float = 0.0) -> Sum:
    """The factors times the free powers of all positive variables that best fit the logarithm of the response."""
    usable = np.flatnonzero((sample.inputs >= 0).all(axis=1))[: max(len(sample) - 3, 1)]
    logs = np.nan_to_num(sample.logs[usable], neginf=0.0)
    rest = sample.target * (_log_size(sample) - log_size)
    powers = solve_scaled(np.vstack([sample.target, sample.target * logs]), rest)[1:]
    # A zero has no negative power.
    kept = [
        Factor(at, p, True)
        for at, p in zip(usable.tolist(), powers.tolist(), strict=True)
        if p > 0 or sample.inputs[at].all()
    ]
    return total(Term(1.0, (*kept, *factors)))


def shaped_products(atoms: Atoms) -> Iterator[Sum]:
    """Power products times one or two shapes, all of which are sums once the response is replaced by its log."""
    sample, offers = atoms.sample, [shelf.logs for shelf in atoms.standing]
    lever, target = sample.target, sample.target * _log_size(sample)
    known = np.vstack([lever, lever * sample.logs])
    for first in screen(offers, lever, target, span(known), _FIRST_FACTORS):
        for factor in raised(first):
            yield power_product(sample, [factor], factor.exponent * first.values)
        with_first = np.vstack([known, lever * first.values])
        for second in screen(offers, lever, target, span(with_first), _SECOND_FACTORS):
            columns = np.nan_to_num(np.vstack([with_first, lever * second.values]), posinf=0.0, neginf=0.0)
            one, two = raised(first._replace(weight=float(solve_scaled(columns, target)[-2])))[0], raised(second)[0]
            yield power_product(sample, [one, two], one.exponent * first.values + two.exponent * second.values)


def single_shapes(atoms: Atoms) -> Iterator[Sum]:
    """The simplest laws, argument by argument: a shape alone, on a baseline, to a free power, or times powers.

    Under noise many of them fit about equally, and a search among all arguments at once would see only a few.
    """
    sample, lever = atoms.sample, atoms.sample.target
    log_target, level = lever * _log_size(sample), span(lever[None])
    powers, baseline = span(np.vstack([lever, lever * sample.logs])), span(sample.weights[None])
    for place, shelf in enumerate(atoms.shelves(atoms.arguments[:_SWEPT_ARGUMENTS], standing=False)):
        count = _SHAPES_OF_THE_VARIABLE if place == 0 and len(sample.inputs) == 1 else _SWEPT_SHAPES
        for basis, others in ((baseline[:0], ()), (baseline, (Term(1.0),))):
            for pick in screen([shelf.plain], sample.weights, sample.target, basis, count):
                yield total(*others, Term(pick.weight, pick.factors))
        for pick in screen([shelf.logs], lever, log_target, level, count):
            yield total(Term(1.0, (Factor(pick.factors[0].base, pick.weight, True),)))
        for pick in screen([shelf.logs], lever, log_target, powers, count):
            factor = raised(pick)[0]
            yield power_product(sample, [factor], factor.exponent * pick.values)


def _best_sums(
    terms: Sequence[Factors], columns: Floats, target: Floats, runner: Runner
) -> Iterator[list[tuple[int, float]]]:
    """For each size, the best columns and their coefficients."""
    usable = np.flatnonzero(np.isfinite(columns**2).all(axis=1))
    if not (len(usable) and np.isfinite(target**2).all() and target.any()):
        return
    problem = Problem.from_factor(np.vstack([columns[usable], target]).T, len(target))
    lengths = np.array([trees.cost(total(Term(1.0, terms[at])), 1) for at in usable.tolist()])
    most = min(_MOST_TERMS, max(len(target) // 3, 1))
    rules = Rules(lengths, np.zeros(len(usable)), max_terms=most, budget=_SEARCH_BUDGET, walk_steps=0)
    for best in select(problem, rules, runner).posterior.best_by_size:
        if best.columns:
            yield list(zip(usable[list(best.columns)].tolist(), problem.solve(best.columns)[0].tolist(), strict=True))


def splits(sample: Sample) -> list[tuple[Factors, frozenset[int]]]:
    """Prefactors to divide the response by, each with the variables that it accounts for in full."""
    powers = [factor for factor in power_product(sample).terms[0].factors if round(factor.exponent)]
    whole = tuple(Factor(factor.base, float(round(factor.exponent))) for factor in powers)
    # A variable whose best power is already whole is likely to be a plain factor of the law.
    plain = tuple(b for a, b in zip(powers, whole, strict=True) if abs(a.exponent - b.exponent) < _PLAIN_FACTOR)
    done = frozenset(trees.variables(total(Term(1.0, plain))))
    options = [((), frozenset()), *([(plain, done)] if len(done) < len(sample.inputs) else []), (whole, frozenset())]
    return list(dict.fromkeys(options))


def _dictionary(atoms: Atoms, done: frozenset[int]) -> tuple[list[Factors], Floats]:
    """The simplest monomials, squared differences, and functions of one variable, in the variables not `done`."""
    products = atoms.products
    everything = [factors for factors, *_ in products.recipes]
    usable = [at for at, each in enumerate(everything) if not done & trees.variables(total(Term(1.0, each)))]
    rows = usable[:_DICTIONARY] + [at for at in usable[_DICTIONARY:] if not isinstance(everything[at][0].base, int)]
    functions = [
        (Factor(call(primitive, total(Term(1.0, (Factor(at),), False)))),)
        for primitive in atoms.primitives
        for at in range(len(atoms.sample.inputs))
        if at not in done and (primitive is LOG or primitive.periodic)
    ]
    terms, values = [everything[at] for at in rows], [products.values[rows]]
    partners = usable[: max(_DICTIONARY // 2 // max(len(functions), 1), 1)]
    for function in functions:
        terms += [everything[at] + function for at in partners]
        values.append(products.values[partners] * product(function, atoms.sample))
    return terms, np.vstack(values)


def transformed_sums(atoms: Atoms, prefactor: Factors, done: frozenset[int], runner: Runner) -> Iterator[Sum]:
    """The prefactor times a sum to a power, the exponential of a sum, or a ratio of sums.

    Rows are weighted by the slope of the transform, so that every search minimises about the same rss.
    """
    sample, (terms, columns) = atoms.sample, _dictionary(atoms, done)
    outer = product(prefactor, sample)
    ratio, weights = np.nan_to_num(sample.response / outer, posinf=0.0, neginf=0.0), sample.weights * outer
    sign = 1.0 if ratio @ weights**2 >= 0 else -1.0
    ratio, one_sign = sign * ratio, np.mean(sign * ratio > 0) > 0.8

    def bracket(chosen: Sequence[tuple[int, float]]) -> Sum:
        return total(*(Term(coefficient, terms[at]) for at, coefficient in chosen))

    for power in _RESPONSE_POWERS:
        if abs(power) == 2 and not one_sign:
            continue
        size = np.hypot(ratio, 0.05 * np.median(np.abs(ratio))) if power == 2 else ratio
        levers = weights * size ** (1 - power)
        target = levers * ratio**2 if power == 2 else weights * ratio
        for chosen in _best_sums(terms, columns * levers, target, runner):
            plain = power == 1 and not prefactor
            yield bracket(chosen) if plain else total(Term(sign, (*prefactor, Factor(bracket(chosen), 1 / power))))
    if one_sign and EXP in atoms.primitives:
        levers = weights * np.maximum(ratio, 0.0)
        for chosen in _best_sums(terms, columns * levers, levers * np.log(np.maximum(ratio, 1e-300)), runner):
            yield total(Term(sign, (*prefactor, Factor(call(EXP, bracket(chosen))))))
    # y = P / (1 + Q) is linear as y = P - y Q. Signed powers let Q imitate -1 in noisy data, so both are tried.
    for signed in (False, True):
        whole = [
            at
            for at, each in enumerate(terms)
            if all(type(b) is int and p % 1 == 0 and (signed or p > 0) for b, p, _ in each)
        ]
        whole = whole[:_RATIONAL_DICTIONARY]
        both = np.vstack([columns[whole], -ratio * columns[whole[1:]]]) * weights
        places = whole + whole[1:]
        for chosen in _best_sums([terms[at] for at in places], both, ratio * weights, runner):
            above = bracket([(places[at], weight) for at, weight in chosen if at < len(whole)])
            below = bracket([(places[at], weight) for at, weight in chosen if at >= len(whole)])
            if above.terms and below.terms:
                yield total(Term(sign, (*prefactor, Factor(above), Factor(total(ONE, *below.terms), -1.0))))
