"""Small dense steps of Levenberg-Marquardt with variable projection, for fits that must take microseconds."""

import math

import numpy as np

from symeq.arrays import Flags, Floats, Ints
from symeq.jit import kernel, subroutine

# Damping that only keeps the normal equations of dependent columns solvable.
_RIDGE = 1e-14
# The most by which the log of a number may move in one step.
_LONGEST_LOG_STEP = 100.0


@subroutine
def _solve(gram: Floats, right: Floats, damping: Floats) -> Floats:
    """(gram + diag(damping * gram)) x = right, by Cholesky. A column that adds nothing gets a zero."""
    size = len(right)
    lower, solution = np.zeros((size, size)), np.zeros(size)
    for column in range(size):
        for row in range(column, size):
            value = gram[row, column] * (1 + damping[row] if row == column else 1.0)
            for earlier in range(column):
                value -= lower[row, earlier] * lower[column, earlier]
            if row == column:
                lower[row, row] = math.sqrt(value) if value > 0 else np.inf
            else:
                lower[row, column] = value / lower[column, column]
        value = right[column]
        for earlier in range(column):
            value -= lower[column, earlier] * solution[earlier]
        solution[column] = value / lower[column, column]
    for column in range(size - 1, -1, -1):
        for later in range(column + 1, size):
            solution[column] -= lower[later, column] * solution[later]
        solution[column] /= lower[column, column]
    return solution


@kernel
def settle(
    values: Floats, terms: Ints, numbers: Floats, free: Flags, weights: Floats, target: Floats, residuals: Floats
) -> float:
    """Refit the free coefficients of the terms that add up to the model, and return the rss.

    `terms` has rows (row of `values`, coefficient's number). `target` and `residuals` are weighted.
    """
    count, rows = len(terms), len(target)
    columns, ridge, factors = np.zeros((count, rows)), np.empty(count), np.zeros(count)
    for row in range(rows):
        residuals[row] = target[row]
    for place in range(count):
        ridge[place], term = _RIDGE, values[terms[place, 0]]
        if free[terms[place, 1]]:
            for row in range(rows):
                columns[place, row] = weights[row] * term[row]
        else:
            for row in range(rows):
                residuals[row] -= weights[row] * term[row]
    gram = np.dot(columns, columns.T)
    # The second pass recovers the digits that the normal equations lose.
    for _ in range(2):
        change = _solve(gram, np.dot(columns, residuals), ridge)
        for place in range(count):
            factors[place] += change[place]
            for row in range(rows):
                residuals[row] -= change[place] * columns[place, row]
    for place in range(count):
        if free[terms[place, 1]]:
            numbers[terms[place, 1]] *= factors[place]
            for row in range(rows):
                values[terms[place, 0], row] *= factors[place]
    rss = np.dot(residuals, residuals)
    return rss if rss < np.inf else np.inf


@kernel
def move(start: Floats, change: Floats, free: Flags, curved: Flags, out: Floats) -> None:
    """Add `change` to the free numbers. `curved` ones move in their logarithm, where c x^p has a straight valley."""
    slot = 0
    for number in range(len(start)):
        value = start[number]
        if free[number]:
            if curved[number]:
                value *= math.exp(min(max(change[slot] / value, -_LONGEST_LOG_STEP), _LONGEST_LOG_STEP))
            else:
                value += change[slot]
            slot += 1
        out[number] = value


@kernel
def damped_step(gram: Floats, gradient: Floats, damped: Flags, damping: float) -> Floats:
    shares = np.empty(len(gradient))
    for slot in range(len(gradient)):
        shares[slot] = damping if damped[slot] else _RIDGE
    return _solve(gram, gradient, shares)
