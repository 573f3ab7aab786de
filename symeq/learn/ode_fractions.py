"""Saturating terms, each of which makes its equation a template with two more parameters."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy

from symeq.bayes.rules import Rules
from symeq.bayes.selection import select
from symeq.dynamics.explorer import Identified
from symeq.dynamics.identify import identify
from symeq.dynamics.offer import SIMPLE
from symeq.dynamics.setting import Setting
from symeq.dynamics.starts import WeakForm
from symeq.parallel import Runner
from symeq.search.space import Constraints

# The half-saturation points tried, as multiples of a variable's large values.
_HALF_POINTS = np.geomspace(1 / 64, 3, 20)
# With an offset this many times its reach, a fraction is a plain term in disguise.
_UNBENT = 50.0
# The search for each form's offset: its log odds for using one, and its work.
_CERTAIN, _BUDGET = 30.0, 1e6
# The prior price in nats of a fraction of any form: about that of a quadratic term, and the range of its offset.
_FRACTION_PRICE = 6.0
_FRACTIONS_TRIED, _FRACTIONS_PER_EQUATION = 3, 2


@dataclass(frozen=True)
class _Fraction:
    """weight * numerator / (offset + power), in one equation."""

    equation: int
    numerator: sympy.Expr
    power: sympy.Expr
    offset: float
    reach: float
    """A large value of `power` in the data."""
    weight: float = 1.0

    @property
    def form(self) -> tuple[sympy.Expr, sympy.Expr]:
        return self.numerator, self.power

    @property
    def oddity(self) -> float:
        """In nats. Beside a constant, 1 / (K + x) is the same law as x / (K + x), which is how people write it."""
        return float(not (self.numerator / self.power).is_polynomial())

    @property
    def complement(self) -> "_Fraction | None":
        """The fraction that differs from this one by a plain term."""
        if not self.oddity:
            return replace(self, numerator=self.numerator / self.power, weight=-self.weight * self.offset)
        if self.numerator.free_symbols & self.power.free_symbols:
            return None
        return replace(self, numerator=self.numerator * self.power, weight=-self.weight / self.offset)


@dataclass(frozen=True, eq=False)
class _Trial:
    found: Identified
    fractions: tuple[_Fraction, ...]
    """With their fitted numbers."""
    score: float


def _candidates(setting: Setting, equation: int) -> Iterator[_Fraction]:
    """Michaelis-Menten and Hill terms of each variable, rising or falling, alone or times another variable."""
    library = setting.library
    variables = (*library.states, *library.drivers[:-1])
    values = np.vstack([setting.smoothed.states.T, setting.grid.drivers(slice(None), 0.0)[:-1]])
    for (variable, own), exponent in itertools.product(zip(variables, values, strict=True), (1, 2)):
        power = variable**exponent
        factors = [sympy.S.One, *(other for other in variables if other != variable)]
        reach = float(np.quantile(np.abs(own), 0.95)) ** exponent
        offsets = reach * _HALF_POINTS**exponent
        offsets = offsets[offsets + np.min(own**exponent) > offsets / 2].tolist()
        for rise, factor in itertools.product(range(exponent + 1), factors):
            yield from (_Fraction(equation, variable**rise * factor, power, offset, reach) for offset in offsets)


def _scored(
    found: Identified, rules: Rules, fractions: Sequence[_Fraction], runner: Runner
) -> Iterator[tuple[float, _Fraction]]:
    """Each form at its best offset, with the weak form's evidence for it beside the equation's simple terms."""
    library, equation = found.setting.library, fractions[0].equation
    simple = np.flatnonzero((rules.complexity <= SIMPLE) & np.isfinite(rules.log_odds))
    terms = [library.terms[column] for column in np.flatnonzero(library.equations == equation)[simple]]
    terms += [each.numerator / (each.offset + each.power) for each in fractions]
    trial = replace(library, terms=tuple(terms), equations=np.full(len(terms), equation))
    weak = WeakForm(replace(found.setting, library=trial), found.polished.stepped.weights[len(library.terms) :])
    whole, count = weak.problem(equation, *weak.windows(weak.natural_width), weak.natural_width), len(simple)
    for _, group in itertools.groupby(range(len(fractions)), lambda place: fractions[place].form):
        places = list(group)
        problem = whole.restricted([*range(count), *(count + place for place in places)])
        # One search takes the offsets as rivals, with odds that make sure of one of them.
        offsets = np.arange(problem.terms) >= count
        conflicts = Constraints(conflicts=np.outer(offsets, offsets) & ~np.eye(problem.terms, dtype=np.bool_))
        complexity = np.pad(rules.complexity[simple], (0, len(places)))
        own = Rules(
            complexity, np.where(offsets, _CERTAIN, 0.0), None, conflicts, budget=_BUDGET, patience=2, walk_steps=0
        )
        winner = select(problem, own, runner).posterior.ranking[0]
        if offsets[list(winner.columns)].any():
            weight = float(problem.solve(winner.columns)[0][-1])
            fraction = replace(fractions[places[winner.columns[-1] - count]], weight=weight)
            yield winner.score - fraction.oddity, fraction
        if runner.expired:
            break


def _likely(found: Identified, rules: Rules, equation: int, runner: Runner) -> list[_Fraction]:
    groups = itertools.groupby(_candidates(found.setting, equation), lambda each: each.power)
    scored = [pair for _, group in groups if not runner.expired for pair in _scored(found, rules, list(group), runner)]
    return [fraction for _, fraction in sorted(scored, key=lambda pair: -pair[0])[:_FRACTIONS_TRIED]]


class _Trials:
    """Fits of the system with various fractions."""

    def __init__(self, plain: Identified, rules: Sequence[Rules], runner: Runner) -> None:
        self._rules, self._runner, self._setting = rules, runner, replace(plain.setting, noise_shapes=None)
        self._price = math.log(len({each.form for each in _candidates(plain.setting, 0)}) or 1) + _FRACTION_PRICE
        self.best = _Trial(plain, (), plain.polished.score)
        self.scores: dict[frozenset[object], float] = {frozenset(): self.best.score}

    def fit(self, fractions: Sequence[_Fraction], thorough: bool = False) -> None:
        library, key = self._setting.library, frozenset((each.equation, each.form) for each in fractions)
        if key in self.scores and not thorough:
            return
        taken = {symbol.name for symbol in library.symbols}
        numbers = (number for number in itertools.count(1) if not {f"V{number}", f"K{number}"} & taken)
        known, symbols = list(library.known), list(library.parameters)
        values = self.best.found.polished.stepped.weights[len(library.terms) : library.width].tolist()
        for fraction, number in zip(fractions, numbers, strict=False):
            weight, offset = sympy.Symbol(f"V{number}"), sympy.Symbol(f"K{number}")
            known[fraction.equation] += weight * fraction.numerator / (offset + fraction.power)
            symbols, values = [*symbols, weight, offset], [*values, fraction.weight, fraction.offset]
        setting = replace(self._setting, library=replace(library, known=tuple(known), parameters=tuple(symbols)))
        found = (
            None if self._runner.expired else identify(setting, self._rules, np.array(values), self._runner, thorough)
        )
        if found is None or not found.polished.settled:
            return
        pairs = found.polished.stepped.weights[library.width :].reshape(-1, 2).tolist()
        fitted = tuple(replace(each, weight=v, offset=k) for each, (v, k) in zip(fractions, pairs, strict=True))
        if all(0 < each.offset < _UNBENT * each.reach for each in fitted):
            score = found.polished.score - sum(self._price + each.oddity for each in fitted)
            self.scores[key] = max(score, self.scores.get(key, -math.inf))
            self.best = _Trial(found, fitted, score) if score > self.best.score else self.best

    def extend(self, equations: Sequence[int]) -> bool:
        """Whether one more fraction helps, in any of these equations or in all at once."""
        before = self.best
        lists = [_likely(before.found, self._rules[equation], equation, self._runner) for equation in equations]
        # An equation that lacks its fraction can hide the gain from another's.
        if len(firsts := [own[0] for own in lists if own]) > 1:
            self.fit([*before.fractions, *firsts])
        for own in lists:
            for fraction in own:
                others = [
                    each for each in self.best.fractions[len(before.fractions) :] if each.equation != fraction.equation
                ]
                self.fit([*before.fractions, *others, fraction])
        return self.best is not before

    def tidy(self) -> None:
        """A fraction may have stood in for what a later one explains, or need a term that its complement does not."""
        for place in reversed(range(len(self.best.fractions))):
            before = self.best
            earlier, (fraction, *later) = before.fractions[:place], before.fractions[place:]
            self.fit([*earlier, *later])
            if self.best is before and (complement := fraction.complement):
                self.fit([*earlier, complement, *later])


def add_fractions(found: Identified, rules: Sequence[Rules], runner: Runner) -> Identified:
    """Give each equation saturating terms, one at a time, while they raise the evidence.

    The probabilities returned allow for the other forms that were tried.
    """
    trials = _Trials(found, rules, runner)
    for _ in range(_FRACTIONS_PER_EQUATION):
        if runner.expired or not trials.extend([at for at, own in enumerate(rules) if len(own.complexity)]):
            break
        trials.tidy()
    if trials.best.fractions:
        trials.fit(trials.best.fractions, thorough=True)
    found, share = trials.best.found, 1 / sum(math.exp(score - trials.best.score) for score in trials.scores.values())
    ranking = tuple(replace(each, probability=each.probability * share) for each in found.posterior.ranking)
    return replace(found, posterior=replace(found.posterior, ranking=ranking))
