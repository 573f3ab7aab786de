"""The paper's way to differential equations: plain finite differences as the response of a regression."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy

from symeq.arrays import Floats, frozen
from symeq.bayes.rules import Rules
from symeq.bayes.selection import select
from symeq.dynamics.setting import Setting
from symeq.dynamics.terms import TermValues
from symeq.errors import InputError
from symeq.learn.ode_result import assemble_system, rival_system
from symeq.parallel import Runner
from symeq.results.records import FrozenMap
from symeq.results.system import ODESystem
from symeq.search.problem import Problem

_RANKED = 30


def _differences(setting: Setting) -> tuple[Floats, Floats]:
    """The states and their rates. Measured derivatives are used where there are any."""
    grid = setting.grid
    states, rates = grid.values.copy(), np.full_like(grid.values, np.nan)
    for state, parent in enumerate(grid.parents):
        if parent >= 0 and np.isnan(states[:, state]).all():
            states[:, state] = rates[:, parent]
        for segment in (segment for segment in grid.segments if segment.stop - segment.start > 2):
            times = grid.times[segment] - grid.times[segment.start]
            rates[segment, state] = np.gradient(states[segment, state], times, edge_order=2)
    return states, np.where(np.isnan(grid.slopes), rates, grid.slopes)


def fit_differences(
    setting: Setting, rules: Sequence[Rules], origin: str | None, settings: Mapping[str, Any], runner: Runner
) -> ODESystem:
    library = setting.library
    states, rates = _differences(setting)
    offered = TermValues(setting, np.zeros(0))
    terms, known = np.split(offered.at(states, slice(None)), [offered.count])
    responses = rates.T - known
    inclusion, roots = np.zeros(library.width), [np.zeros((0, 0))]
    systems: list[tuple[float, list[int], Floats]] = [(1.0, [], np.zeros(0))]
    for equation, own in enumerate(rules):
        columns = np.flatnonzero(library.equations == equation)
        if not len(columns):
            continue
        matrix = np.column_stack([terms[offered.rows[columns]].T, responses[equation]])
        matrix[:, :-1][:, ~np.isfinite(own.log_odds)] = 0.0
        matrix = matrix[np.isfinite(matrix).all(axis=1)]
        if len(matrix) < 3:
            raise InputError(f'Blanks leave too few differences of {library.states[equation]}. Use method="auto".')
        problem = Problem.from_factor(matrix, len(matrix))
        posterior = select(problem, own, runner).posterior
        inclusion[columns] = posterior.inclusion
        models = [sorted({*each.columns, *own.constraints.required}) for each in posterior.ranking]
        solutions = [problem.solve(model) for model in models]
        best = posterior.ranking[0]
        roots.append(solutions[0][1] * problem.scales[-1] * np.sqrt(best.rss / (len(matrix) - len(best.columns))))
        # The equations are independent here, so the best systems are products of their best models.
        systems = [
            (chance * candidate.probability, [*chosen, *columns[model].tolist()], np.append(weights, solution))
            for chance, chosen, weights in systems
            for candidate, model, (solution, _) in zip(posterior.ranking, models, solutions, strict=True)
        ]
        systems = sorted(systems, key=lambda system: -system[0])[:_RANKED]
    root = scipy.linalg.block_diag(*roots)
    return assemble_system(
        setting,
        [rival_system(library, model, weights, chance) for chance, model, weights in systems],
        inclusion,
        np.where(np.isnan(states), setting.smoothed.states, states),
        parameters=FrozenMap(),
        covariance=frozen(root @ root.T),
        noise=FrozenMap(),
        noise_kind="constant",
        drift=FrozenMap(),
        time_origin=origin,
        complete=not runner.expired,
        warnings=(),
        settings=settings,
    )
