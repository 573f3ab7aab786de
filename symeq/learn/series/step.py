"""The regression behind one step of the period."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import sympy

from symeq.arrays import Flags, Floats, frozen
from symeq.bayes.rules import Rules
from symeq.errors import InputError
from symeq.learn.conclusion import plain_equation, undefined_terms
from symeq.learn.held import HeldRows
from symeq.learn.noise import ConstantNoise
from symeq.learn.observations import Observations
from symeq.learn.passes import r_squared
from symeq.learn.regression import Regression
from symeq.learn.rules import make_rules
from symeq.learn.series.baseline import with_baseline
from symeq.learn.series.dictionary import Dictionary, Sources
from symeq.learn.series.free_run import for_free_run
from symeq.learn.series.tails import HeavyTailedNoise, regress_robustly
from symeq.parallel import Runner
from symeq.results.equation import Equation
from symeq.rows import Block
from symeq.terms.basis import Basis
from symeq.terms.design import Design
from symeq.terms.lags import Window, lag, read_windows

FEWEST_PERIODS = 3
# Periods with a blank lag are left out if this share of them has none. Otherwise the blanks are filled.
_ENOUGH_WHOLE = 0.9
_MOST_CELLS = 100_000_000
_READABLE = 25
_ROWS_PER_TERM = 4
_RIVALS_KEPT = 5
_WALK_STEPS = 3000
# Under the loose prior a term's log odds are this less its price, however many terms there are.
_LOOSE_ODDS = 0.3
# Over the number of periods, the log odds that the constant gains: a few cannot prove it, and zero is a poor forecast.
_CONSTANT_ODDS = 12.0
# The change since another step of the period holds the seasonal difference, so a constant gains these log odds.
_SEASON_ODDS = 5.0


class Fitted(NamedTuple):
    equation: Equation
    residuals: Floats
    """For each period, with NaN for those left out."""
    undefined: tuple[sympy.Expr, ...]


@dataclass(frozen=True, eq=False)
class Step:
    data: Observations
    design: Design
    rules: Rules
    prices: Floats | None
    """Of the default terms. None for the user's own, which are searched as `fit` would."""
    period: int
    driven: bool
    """Whether it is a NARX model, whose inputs keep a free run on track."""
    baseline: sympy.Symbol | None = None
    """If given, the response is the change since this symbol."""

    @classmethod
    def of(cls, sources: Sources, step: int, terms: Dictionary, max_terms: int | None, default: bool) -> "Step":
        times, symbols, basis = sources.times(step), tuple(terms.windows), Basis(terms.prices or [1])
        if len(times) * max(len(symbols), len(basis)) > _MOST_CELLS:
            raise InputError(
                f"{len(basis):,} terms on {len(times):,} periods are too many: the limit on their product is "
                f"{_MOST_CELLS:,}. Use fewer lags or a shorter series."
            )
        windows, response = list(terms.windows.values()), sources.series[sources.own][times]
        values = read_windows(windows, sources.series, times)
        if default and np.mean(~np.isnan(values).any(axis=0)) < _ENOUGH_WHOLE:
            values = read_windows(windows, sources.filled, times)
        block = Block(values, response, np.ones(len(times)), np.arange(len(times)))
        block = block[~np.isnan(response) & ~np.isnan(values).any(axis=0)]
        if len(block) < FEWEST_PERIODS:
            raise InputError(
                f"Blanks leave only {len(block)} periods with all their lags, and {FEWEST_PERIODS} are needed. "
                "Fill in the blanks, or lower `lags`."
            )
        names = tuple(symbol.name for symbol in symbols)
        data = Observations(lag(sources.own, 0), symbols, names, HeldRows(block, len(times)), len(block), block)
        if default and max_terms is None:
            max_terms = min(_READABLE, max(len(block) // _ROWS_PER_TERM, min(len(block) // 2, 3)))
        rules = make_rules(basis, max_terms=max_terms, method="add-del" if default else "auto")
        if default:
            rules = replace(rules, log_odds=np.array([term == 1 for term in basis]) * _CONSTANT_ODDS / len(block))
        prices = np.array(list(terms.prices.values())) if default else None
        driven = not default and sources.period == 1 and bool(sources.outside)
        return cls(data, Design.of(basis, symbols), rules, prices, sources.period, driven)

    def starting_from(self, window: Window) -> "Step":
        block = self.data.sample
        change = block.response - block.values[self.data.symbols.index(window.symbol)]
        data, log_odds = self._on(replace(block, response=change)), self.rules.log_odds.copy()
        log_odds[self.rules.intercept] = 0.0 if window == Window(window.series, self.period) else _SEASON_ODDS
        return replace(self, data=data, rules=replace(self.rules, log_odds=log_odds), baseline=window.symbol)

    def best_score(self, runner: Runner) -> float:
        """The log posterior of the best model under the sparse prior and normal noise."""
        rules = self._rules(False, 0)
        return Regression.run(self.data.rows, self.design, ConstantNoise(), rules, runner).winner.score

    def _on(self, block: Block) -> Observations:
        return replace(self.data, rows=HeldRows(block, self.data.rows.length), count=len(block), sample=block)

    def _rules(self, loose: bool, walk_steps: int) -> Rules:
        assert self.prices is not None
        if loose:
            return replace(
                self.rules,
                walk_steps=walk_steps,
                model_prior="uniform",
                log_odds=self.rules.log_odds + _LOOSE_ODDS - self.prices,
            )
        return replace(self.rules, walk_steps=walk_steps, complexity=self.prices + 1)

    def unseen_errors(self, hidden: Flags, loose: bool, runner: Runner) -> Floats:
        """The errors on the `hidden` rows of the equation chosen and fitted without them."""
        seen, unseen = self.data.sample[~hidden], self.data.sample[hidden]
        regression = regress_robustly(self._on(seen), self.design, self._rules(loose, 0), runner)
        columns = regression.winner.columns
        coefficients = regression.compressed.problem.solve(columns)[0]
        return unseen.response - coefficients @ self.design.subset(columns)(unseen.values)

    def fit(self, loose: bool, settings: Mapping[str, Any], runner: Runner) -> Fitted:
        """The equation is in just the symbols that its best models use."""
        if self.prices is None:
            regression = Regression.run(self.data.rows, self.design, ConstantNoise(), self.rules, runner)
        else:
            regression = regress_robustly(self.data, self.design, self._rules(loose, _WALK_STEPS), runner)
        posterior = regression.selection.posterior
        posterior = replace(posterior, ranking=posterior.ranking[:_RIVALS_KEPT])
        regression = replace(regression, selection=replace(regression.selection, posterior=posterior))
        own = {
            "max_terms": self.rules.max_terms,
            "model_prior": regression.rules.model_prior,
            "method": self.rules.method,
        }
        equation, block = plain_equation(self.data, self.design, regression, {**settings, **own}), self.data.sample
        if self.driven:
            equation = for_free_run(equation, block, Window.named(equation.response.name).series, runner)
        residuals = np.full(self.data.rows.length, np.nan)
        residuals[block.positions] = block.response - equation._evaluate(block.values)
        if self.baseline is not None:
            equation = with_baseline(equation, self.baseline)
            whole = block.response + block.values[self.data.symbols.index(self.baseline)]
            rows = HeldRows(replace(block, response=whole, scales=regression.noise.scales(block)), len(block))
            equation = replace(equation, r_squared=r_squared(rows, ConstantNoise(), equation.ranking[0].rss))
        inflation = HeavyTailedNoise.INFLATION if isinstance(regression.noise, HeavyTailedNoise) else 1.0
        ranking = tuple(replace(each, covariance=frozen(each.covariance * inflation)) for each in equation.ranking)
        used = sympy.Tuple(*(term for rival in ranking for term in rival.terms)).free_symbols
        symbols = tuple(symbol for symbol in equation.symbols if symbol in used)
        warnings = tuple(undefined_terms(regression.compressed.undefined, self.rules, self.design))
        columns, covariance = tuple(symbol.name for symbol in symbols), ranking[0].covariance
        changes = {"symbols": symbols, "columns": columns, "covariance": covariance, "ranking": ranking}
        undefined = tuple(itertools.compress(self.design.terms, regression.compressed.undefined))
        return Fitted(replace(equation, warnings=warnings, **changes), residuals, undefined)  # type: ignore[arg-type]
