"""Every sampling interval integrated at once, with the derivatives of where it ends.

The classical Runge-Kutta rule steps all intervals together, each in its own number of substeps. Its discrete
adjoint then gives the exact derivatives to the starting state and to the weight of any term, at a cost that
hardly grows with the number of terms.
"""

from dataclasses import dataclass

import numpy as np

from symeq.arrays import Floats, Ints
from symeq.dynamics.field import Features, Field
from symeq.dynamics.grid import Grid
from symeq.jit import kernel

_OFFSETS = (0.0, 0.5, 0.5, 1.0)
_WEIGHTS = (1 / 6, 1 / 3, 1 / 3, 1 / 6)
_MOST_SUBSTEPS = 48


@dataclass(frozen=True, eq=False)
class Flow:
    ends: Floats
    """(nodes, states)"""
    points: Floats
    """(symbols, stages): every point at which the rates were taken."""
    firsts: Ints
    """Stage k of substep s of a node is point firsts[4 s + k] + ranks[node]."""
    ranks: Ints
    substeps: Ints
    steps: Floats


def integrate(field: Field, grid: Grid, nodes: slice, states: Floats, substeps: Ints) -> Flow:
    """From states[nodes] over each node's step, in that node's `substeps`. Overflow gives NaN or infinity."""
    order = np.argsort(-substeps, kind="stable")
    counts = len(order) - np.cumsum(np.bincount(substeps))[:-1]
    firsts = np.concatenate([[0], np.cumsum(counts.repeat(4))])
    picked, shares = order + (nodes.start or 0), 1 / substeps[order]
    current, lengths, size = states[picked].T.copy(), grid.steps[picked] * shares, field.size
    point = field.points(current, grid.drivers(picked, 0.0))
    points = np.empty((len(point), firsts[-1]))
    with np.errstate(all="ignore"):
        for substep, count in enumerate(counts):
            start, length, point = current[:, :count], lengths[:count], np.ascontiguousarray(point[:, :count])
            point[:size] = start
            change = np.zeros((size, count))
            for stage in range(4):
                if field.driven and stage % 2:
                    drivers = grid.drivers(picked[:count], (substep + _OFFSETS[stage]) * shares[:count])
                    point[size : size + len(drivers)] = drivers
                points[:, firsts[4 * substep + stage] : firsts[4 * substep + stage + 1]] = point
                move = field.rates(point) * length
                change += _WEIGHTS[stage] * move
                if stage < 3:
                    point[:size] = start + _OFFSETS[stage + 1] * move
            start += change
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return Flow(current.T[ranks], points, firsts, ranks, substeps, grid.steps[nodes])


def needed_substeps(field: Field, grid: Grid, nodes: slice, states: Floats, substeps: Ints, tolerances: Floats) -> Ints:
    """Enough for each interval's error to stay under `tolerances`, judged by halving the substeps' length."""
    coarse, fine = (integrate(field, grid, nodes, states, count).ends for count in (substeps, 2 * substeps))
    with np.errstate(all="ignore"):
        growth = np.nan_to_num(np.abs(coarse - fine) / tolerances, nan=np.inf).max(axis=1) ** 0.25
    return np.clip(np.ceil(substeps * np.minimum(growth, 6.0)), 1, _MOST_SUBSTEPS).astype(np.int64)


@kernel
def _adjoint(
    jacobians: Floats,
    features: Floats,
    firsts: Ints,
    ranks: Ints,
    substeps: Ints,
    steps: Floats,
    columns: Ints,
    equations: Ints,
    expressions: Ints,
    scratch: Floats,
    sums: Floats,
    transitions: Floats,
    sensitivities: Floats,
) -> None:
    size, width = transitions.shape[1], features.shape[1]
    for node in range(len(steps)):
        length = steps[node] / substeps[node]
        for row in range(size):
            for equation in range(size):
                for expression in range(width):
                    sums[equation, expression] = 0.0
                transitions[node, row, equation] = 1.0 if equation == row else 0.0
            for substep in range(substeps[node] - 1, -1, -1):
                # Scratch rows: the adjoint of a stage's rate, of its point, and of the substep's start.
                for state in range(size):
                    scratch[1, state], scratch[2, state] = 0.0, transitions[node, row, state]
                for stage in range(3, -1, -1):
                    point = firsts[4 * substep + stage] + ranks[node]
                    own, passed = _WEIGHTS[stage], _OFFSETS[stage + 1] if stage < 3 else 0.0
                    for equation in range(size):
                        share = length * (own * transitions[node, row, equation] + passed * scratch[1, equation])
                        scratch[0, equation] = share
                        for expression in range(width):
                            sums[equation, expression] += share * features[point, expression]
                    for state in range(size):
                        back = 0.0
                        for equation in range(size):
                            back += scratch[0, equation] * jacobians[point, equation, state]
                        scratch[1, state] = back
                        scratch[2, state] += back
                for state in range(size):
                    transitions[node, row, state] = scratch[2, state]
            for entry in range(len(columns)):
                sensitivities[node, row, columns[entry]] += sums[equations[entry], expressions[entry]]


def derivatives(flow: Flow, field: Field, features: Features) -> tuple[Floats, Floats]:
    """Of the ends: to the starts, (nodes, states, states), and to the weights, (nodes, states, columns + 1).

    The extra column is zero, for the caller's use.
    """
    count, size = flow.ends.shape
    transitions, sensitivities = np.empty((count, size, size)), np.zeros((count, size, features.count + 1))
    with np.errstate(all="ignore"):
        jacobians, values = field.jacobians(flow.points), np.ascontiguousarray(features.design(flow.points).T)
    _adjoint(
        jacobians,
        values,
        flow.firsts,
        flow.ranks,
        flow.substeps,
        flow.steps,
        features.columns,
        features.equations,
        features.expressions,
        np.empty((3, size)),
        np.empty((size, values.shape[1])),
        transitions,
        sensitivities,
    )
    return transitions, sensitivities
