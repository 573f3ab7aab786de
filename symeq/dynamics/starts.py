"""First guesses at the equations, from the weak form on smoothed states."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import scipy

from symeq.arrays import Floats, norms
from symeq.bayes.rules import Rules
from symeq.bayes.selection import select
from symeq.dynamics.estimate import Estimate
from symeq.dynamics.setting import Setting
from symeq.dynamics.terms import TermValues
from symeq.parallel import Runner
from symeq.search.problem import Problem

_MOST_WINDOWS = 2000
_SIZING_NODES = 8192
# Smoothing distorts the states by about this share. A row that no term can explain keeps terms from fitting that.
_BIAS = 0.05


class WeakForm:
    """Each interval says that the change of state equals the integral of the rate.

    Summing those with a smooth bump as weights averages the noise out, and needs no derivative.
    """

    def __init__(self, setting: Setting, parameters: Floats) -> None:
        self.setting, self.parameters, self.terms = setting, parameters, TermValues(setting, parameters)

    @cached_property
    def term_sizes(self) -> Floats:
        """The root mean square of each of the library's terms."""
        nodes = slice(0, None, -(-len(self.setting.grid.times) // _SIZING_NODES))
        values = self.terms.zeroed_at(self.setting.smoothed.middles, nodes, 0.5).T
        return (norms(values) / np.sqrt(len(values)))[self.terms.rows]

    def _bumps(self, half_width: int) -> "scipy.sparse.csc_array":
        steps = self.setting.grid.steps[:-1]
        offsets = np.arange(1 - half_width, half_width)
        stride = max(half_width // 2, -(-len(steps) // _MOST_WINDOWS))
        intervals = np.arange(0, len(steps), stride)[:, None] + offsets
        inside = (intervals >= 0) & (intervals < len(steps))
        intervals = np.clip(intervals, 0, len(steps) - 1)
        stretch = np.cumsum(steps == 0)
        inside &= (steps[intervals] > 0) & (stretch[intervals] == stretch[intervals[:, half_width - 1, None]])
        heights = inside * (1 - (offsets / half_width) ** 2) ** 4
        used = heights.any(axis=1)
        heights, intervals = heights[used], intervals[used]
        # A bump cut off by the end of a run lets in more noise, and counts for less.
        heights /= np.linalg.norm(np.diff(heights, prepend=0, append=0), axis=1, keepdims=True)
        windows = np.arange(len(heights)).repeat(len(offsets))
        return scipy.sparse.csc_array((heights.ravel(), (windows, intervals.ravel())), (len(heights), len(steps)))

    def windows(self, half_width: int) -> tuple[Floats, Floats]:
        """The integrals of the terms, and the changes of state that the known parts leave unexplained."""
        grid, states, bumps = self.setting.grid, self.setting.smoothed.states, self._bumps(half_width)
        integrals, values = 0.0, self.terms.zeroed_at
        for nodes in self.terms.tiles(len(states) - 1):
            ends = values(states, nodes) + values(states[1:], nodes, 1.0)
            simpson = (ends + 4 * values(self.setting.smoothed.middles, nodes, 0.5)) / 6
            integrals = integrals + bumps[:, nodes] @ (simpson * grid.steps[nodes]).T
        terms, known = np.hsplit(np.asarray(integrals), [-states.shape[1]])
        return terms, bumps @ np.diff(states, axis=0) - known

    @cached_property
    def natural_width(self) -> int:
        """Windows about as long as the states take to change."""
        setting = self.setting
        return int(np.clip(setting.samples_per_change, 2, max(2, setting.freedom / len(setting.spreads) / 30)))

    def problem(self, equation: int, terms: Floats, changes: Floats, half_width: int) -> Problem:
        """One equation's regression, from what `windows` gives."""
        own = self.terms.rows[self.setting.library.equations == equation]
        bias = np.append(np.zeros(len(own)), _BIAS * np.linalg.norm(changes[:, equation]))
        matrix = np.vstack([np.column_stack([terms[:, own], changes[:, equation]]), bias])
        # Neighbouring windows overlap, so they count as fewer rows.
        return Problem.from_factor(matrix, max(len(terms) // min(half_width, 2), 2))

    def guess(
        self, rules: Sequence[Rules], half_width: int, most_complex: float, budget: float | None, runner: Runner
    ) -> Estimate:
        """The best model among the simple terms, searched with `budget`. For None, all of them."""
        terms, changes = self.windows(half_width)
        weights, model = self.terms.weights.copy(), []
        for equation, own in enumerate(rules):
            columns = np.flatnonzero(self.setting.library.equations == equation)
            offered = (own.complexity <= most_complex) & np.isfinite(own.log_odds)
            offered[list(own.constraints.required)] = True
            if not offered.any():
                continue
            problem = self.problem(equation, terms, changes, half_width)
            chosen = tuple(np.flatnonzero(offered).tolist())
            if budget is not None:
                # A rate has no large offset, so its constant is a term like any other, which halves the search.
                odds = np.where(offered, own.log_odds, -np.inf)
                quick = replace(own, log_odds=odds, intercept=None, budget=budget, patience=2, walk_steps=0)
                # The quickest guess ignores the time limit, so that there is always a model to return.
                chosen = select(problem, quick, runner if budget else Runner()).posterior.ranking[0].columns
                chosen = tuple(sorted({*chosen, *own.constraints.required}))
            weights[columns[list(chosen)]] = problem.solve(chosen)[0]
            model += columns[list(chosen)].tolist()
        parameters = range(len(self.setting.library.terms), len(weights))
        return Estimate.first(self.setting, (*model, *parameters), weights)
