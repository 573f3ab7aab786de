"""Right-hand sides that are not linear in their parameters: users' templates, and saturating fractions."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy

from symeq.arrays import Floats
from symeq.bayes.rules import Rules
from symeq.bayes.selection import select
from symeq.dynamics.explorer import Identified
from symeq.dynamics.identify import identify
from symeq.dynamics.offer import SIMPLE
from symeq.dynamics.setting import Setting
from symeq.dynamics.starts import WeakForm
from symeq.errors import InputError
from symeq.learn.laws.calibration import Task, calibrate
from symeq.options import listing
from symeq.parallel import Runner
from symeq.rows import Block
from symeq.search.space import Constraints
from symeq.terms.template import Template

_START_ROWS = 1000
# The half-saturation points tried, as multiples of a variable's median size.
_HALF_POINTS = np.geomspace(1 / 16, 8, 8)
# The prior price in nats of a fraction of any form: about that of a quadratic term, and the range of its offset.
_FRACTION_PRICE = 6.0
_FRACTIONS_TRIED, _FRACTIONS_PER_EQUATION = 3, 2


def first_parameters(setting: Setting, start: Mapping[str, float], runner: Runner) -> Floats:
    """Those without a `start` come from fitting each template to the smoothed rates."""
    library, found = setting.library, dict(start)
    if unknown := found.keys() - {parameter.name for parameter in library.parameters}:
        raise InputError(f"`start` names {listing(sorted(unknown))}, which is not a parameter of `template`.")
    nodes = slice(0, None, -(-len(setting.grid.times) // _START_ROWS))
    values = np.vstack([setting.smoothed.states[nodes].T, setting.grid.drivers(nodes, 0.0)])
    for equation, part in enumerate(library.known):
        template = Template.of(part, (*library.states, *library.drivers))
        if all(parameter.name in found for parameter in template.parameters):
            continue
        rates = setting.smoothed.rates[nodes, equation]
        block = Block(values, rates, np.ones(len(rates)), np.arange(len(rates)))
        with np.errstate(all="ignore"):
            fitted = calibrate(Task(block, found, {}, "constant", False, runner), template)
        if fitted is None:
            raise InputError(f"The template {part} is undefined along the data at every start tried. Give `start`.")
        found = {
            symbol.name: float(value) for symbol, value in zip(fitted.parameters, fitted.point, strict=True)
        } | found
    return np.array([found[parameter.name] for parameter in library.parameters])


@dataclass(frozen=True)
class _Fraction:
    """weight * numerator / (offset + power)"""

    numerator: sympy.Expr
    power: sympy.Expr
    offset: float
    weight: float = 1.0


def _fractions(setting: Setting) -> Iterator[_Fraction]:
    """Michaelis-Menten and Hill terms of each variable, rising or falling, alone or times another variable."""
    library = setting.library
    variables = (*library.states, *library.drivers[:-1])
    values = np.vstack([setting.smoothed.states.T, setting.grid.drivers(slice(None), 0.0)[:-1]])
    for (variable, own), exponent in itertools.product(zip(variables, values, strict=True), (1, 2)):
        power = variable**exponent
        numerators = dict.fromkeys([power, sympy.S.One, *variables, *(power * v for v in variables if v != variable)])
        for offset in (np.median(np.abs(own)) * _HALF_POINTS) ** exponent:
            if offset + np.min(own**exponent) > offset / 2:
                yield from (_Fraction(numerator, power, float(offset)) for numerator in numerators)


def _likely_fractions(
    found: Identified, rules: Rules, equation: int, fractions: Sequence[_Fraction]
) -> list[_Fraction]:
    """By the weak form's evidence for each one beside the equation's simple terms."""
    library = found.setting.library
    simple = np.flatnonzero((rules.complexity <= SIMPLE) & np.isfinite(rules.log_odds))
    terms = [library.terms[column] for column in np.flatnonzero(library.equations == equation)[simple]]
    terms += [each.numerator / (each.offset + each.power) for each in fractions]
    trial = replace(library, terms=tuple(terms), equations=np.full(len(terms), equation))
    weak = WeakForm(replace(found.setting, library=trial), found.polished.stepped.weights[len(library.terms) :])
    whole = weak.problem(equation, *weak.windows(weak.natural_width), weak.natural_width)
    own = Rules(np.append(rules.complexity[simple], 0.0), np.zeros(len(simple) + 1), None, Constraints((len(simple),)))
    best: dict[tuple[sympy.Expr, sympy.Expr], tuple[float, _Fraction]] = {}
    for place, fraction in enumerate(fractions):
        problem = whole.restricted([*range(len(simple)), len(simple) + place])
        winner = select(problem, replace(own, budget=0.0, patience=1, walk_steps=0), Runner()).posterior.ranking[0]
        if len(simple) in winner.columns:
            key, weight = (fraction.numerator, fraction.power), float(problem.solve(winner.columns)[0][-1])
            best[key] = max(
                best.get(key, (-math.inf, fraction)),
                (winner.score, replace(fraction, weight=weight)),
                key=lambda pair: pair[0],
            )
    return [fraction for _, fraction in sorted(best.values(), key=lambda pair: -pair[0])[:_FRACTIONS_TRIED]]


def _with_fraction(found: Identified, equation: int, fraction: _Fraction) -> tuple[Setting, Floats]:
    library = found.setting.library
    names = {symbol.name for symbol in library.symbols}
    number = next(n for n in itertools.count(1) if not {f"V{n}", f"K{n}"} & names)
    weight, offset = sympy.Symbol(f"V{number}"), sympy.Symbol(f"K{number}")
    known = list(library.known)
    known[equation] += weight * fraction.numerator / (offset + fraction.power)
    wider = replace(library, known=tuple(known), parameters=(*library.parameters, weight, offset))
    parameters = np.append(found.polished.stepped.weights[len(library.terms) :], [fraction.weight, fraction.offset])
    return replace(found.setting, library=wider, noise_shapes=None), parameters


def add_fractions(found: Identified, rules: Sequence[Rules], runner: Runner) -> Identified:
    """Give each equation saturating terms, one at a time, while they raise the evidence.

    The probabilities returned allow for the other forms that were tried.
    """
    fractions = list(_fractions(found.setting))
    price = math.log(len({(each.numerator, each.power) for each in fractions}) or 1) + _FRACTION_PRICE
    score, scores = found.polished.score, [found.polished.score]
    paid = 0.0
    for equation, own in enumerate(rules):
        for _ in range(_FRACTIONS_PER_EQUATION if len(own.complexity) and not runner.expired else 0):
            base, paid_before = found, paid
            for fraction in _likely_fractions(base, own, equation, fractions):
                setting, parameters = _with_fraction(base, equation, fraction)
                rival = None if runner.expired else identify(setting, rules, parameters, runner)
                if rival is None or not rival.polished.settled or rival.polished.stepped.weights[-1] <= 0:
                    continue
                # With a constant, 1 / (K + x) is the same law as x / (K + x), which is how people write it.
                rival_score = rival.polished.score - paid_before - price - (fraction.numerator != fraction.power)
                scores.append(rival_score)
                if rival_score > score:
                    found, score, paid = rival, rival_score, rival.polished.score - rival_score
            if found is base:
                break
    share = 1 / float(np.exp(np.array(scores) - score).sum())
    ranking = tuple(replace(each, probability=each.probability * share) for each in found.posterior.ranking)
    return replace(found, posterior=replace(found.posterior, ranking=ranking))
