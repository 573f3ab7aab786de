"""Kernels that evaluate a tree and its derivatives on all rows at once.

`code` has a row (kind, first operand, last operand + 1, coefficient's number) for each node, children first.
`operands` has rows (register, exponent's number). The registers are the variables, then the nodes.
"""

import math

import numpy as np

from symeq.arrays import Flags, Floats, Ints
from symeq.jit import kernel, subroutine

SUM, TERM, FOREIGN, EXP, LOG, SIN, COS, TANH, SINH, COSH, ASIN, ATAN = range(12)
# Whole powers up to this are repeated products, which negative bases allow.
_WHOLE = 16


@subroutine
def _apply(kind: int, u: float) -> float:
    if kind == EXP:
        return math.exp(u)
    if kind == LOG:
        return math.log(u)
    if kind == SIN:
        return math.sin(u)
    if kind == COS:
        return math.cos(u)
    if kind == TANH:
        return math.tanh(u)
    if kind == SINH:
        return math.sinh(u)
    if kind == COSH:
        return math.cosh(u)
    return math.asin(u) if kind == ASIN else math.atan(u)


@subroutine
def _slope(kind: int, u: float, value: float) -> float:
    if kind == EXP:
        return value
    if kind == LOG:
        return 1 / u
    if kind == SIN:
        return math.cos(u)
    if kind == COS:
        return -math.sin(u)
    if kind == TANH:
        return 1 - value * value
    if kind == SINH:
        return math.sqrt(1 + value * value)
    if kind == COSH:
        return math.sinh(u)
    return 1 / math.sqrt(1 - u * u) if kind == ASIN else 1 / (1 + u * u)


@kernel
def forward(code: Ints, operands: Ints, numbers: Floats, free: Flags, values: Floats, logs: Floats, start: int) -> int:
    """Fill the registers from node `start` on. Returns the first foreign node, for the caller to fill, or -1."""
    rows, inputs = values.shape[1], len(values) - len(code)
    for node in range(start, len(code)):
        kind, first, out = code[node, 0], code[node, 1], values[inputs + node]
        if kind == FOREIGN:
            return node
        if kind > FOREIGN:
            argument = values[operands[first, 0]]
            for row in range(rows):
                out[row] = _apply(kind, argument[row])
            continue
        # A term's real powers share one exp. Its own row of `logs` is free to hold their sum.
        exponent_sum, real_powers = logs[inputs + node], False
        constant = numbers[code[node, 3]] if kind == TERM else 0.0
        for row in range(rows):
            out[row], exponent_sum[row] = constant, 0.0
        for operand in range(first, code[node, 2]):
            register = operands[operand, 0]
            base, log = values[register], logs[register]
            if kind == SUM:
                for row in range(rows):
                    out[row] += base[row]
                continue
            power = numbers[operands[operand, 1]]
            whole = abs(power) <= _WHOLE and power == math.floor(power)
            if register >= inputs and (free[operands[operand, 1]] or not whole):
                for row in range(rows):
                    log[row] = math.log(base[row])
            if not whole:
                real_powers = True
                for row in range(rows):
                    exponent_sum[row] += power * log[row]
                continue
            for _ in range(int(abs(power))):
                for row in range(rows):
                    out[row] = out[row] * base[row] if power > 0 else out[row] / base[row]
        if real_powers:
            for row in range(rows):
                out[row] *= math.exp(exponent_sum[row])
    return -1


@subroutine
def _finite(value: float) -> float:
    """Where a tree is defined, 0 * log(0) and 0 / 0 in its derivatives stand for a limit of zero."""
    return value if abs(value) < np.inf else 0.0


@kernel
def backward(
    code: Ints,
    operands: Ints,
    numbers: Floats,
    free: Flags,
    values: Floats,
    logs: Floats,
    partials: Floats,
    weights: Floats,
    adjoints: Floats,
    jacobian: Floats,
) -> None:
    """The weighted derivative of the root by each register, and by each free number in order.

    `partials` holds, by operand, the derivatives of the foreign nodes.
    """
    rows, inputs = values.shape[1], len(values) - len(code)
    slots, count = np.empty(len(free), np.int64), 0
    for number in range(len(free)):
        slots[number] = count
        count += free[number]
    for row in range(rows):
        adjoints[-1, row] = weights[row]
    for node in range(len(code) - 1, -1, -1):
        kind, value, adjoint = code[node, 0], values[inputs + node], adjoints[inputs + node]
        if kind == TERM and free[code[node, 3]]:
            slope, inverse = jacobian[slots[code[node, 3]]], 1 / numbers[code[node, 3]]
            for row in range(rows):
                slope[row] = _finite(adjoint[row] * value[row] * inverse)
        for operand in range(code[node, 1], code[node, 2]):
            register, number = operands[operand, 0], operands[operand, 1]
            base, log, below = values[register], logs[register], adjoints[register]
            if kind == SUM:
                for row in range(rows):
                    below[row] = adjoint[row]
            elif kind == FOREIGN:
                for row in range(rows):
                    below[row] = _finite(adjoint[row] * partials[operand, row])
            elif kind > FOREIGN:
                for row in range(rows):
                    below[row] = _finite(adjoint[row] * _slope(kind, base[row], value[row]))
            elif register >= inputs:
                power = numbers[number]
                for row in range(rows):
                    below[row] = _finite(adjoint[row] * value[row] * power / base[row])
            if kind == TERM and free[number]:
                slope = jacobian[slots[number]]
                for row in range(rows):
                    slope[row] = _finite(adjoint[row] * value[row] * log[row])
