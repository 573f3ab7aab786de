"""Closed-form solutions. sympy's solver can run for ever and a thread cannot be stopped, so it gets a process."""

import pickle
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import sympy

from symeq.arrays import Floats
from symeq.errors import SymeqError

Start = tuple[float, Floats] | None
"""A time and the states at that time."""

# Eigenvectors this near to parallel belong to a repeated eigenvalue, whose solution has another form.
_DEFECTIVE = 1e6


def _linear(
    time: sympy.Symbol, states: Sequence[sympy.Symbol], rhs: sympy.Matrix, start: Start
) -> list[sympy.Expr] | None:
    """x' = A x + b by numerical eigenvectors, where sympy would write out the roots of a cubic."""
    slopes, offsets = rhs.jacobian(states), rhs.xreplace(dict.fromkeys(states, sympy.S.Zero))
    if slopes.free_symbols or offsets.free_symbols:
        return None
    matrix, offset = np.array(slopes, np.float64), np.array(offsets, np.float64).ravel()
    rest = np.linalg.lstsq(matrix, -offset)[0]
    values, vectors = np.linalg.eig(matrix)
    if np.linalg.cond(vectors) > _DEFECTIVE or np.linalg.norm(matrix @ rest + offset) > 1e-9 * np.linalg.norm(offset):
        return None
    elapsed, modes = time - (start[0] if start else 0), []
    for value, vector in zip(values.astype(complex).tolist(), vectors.astype(complex).T, strict=True):
        growth, phase = sympy.exp(value.real * elapsed), value.imag * elapsed
        if value.imag == 0:
            modes.append(growth * sympy.Matrix(vector.real))
        elif value.imag > 0:
            real, imaginary = sympy.Matrix(vector.real) * growth, sympy.Matrix(vector.imag) * growth
            modes += [real * sympy.cos(phase) - imaginary * sympy.sin(phase)]
            modes += [real * sympy.sin(phase) + imaginary * sympy.cos(phase)]
    general = sympy.Matrix.hstack(*modes)
    constants = sympy.symbols(f"C1:{len(states) + 1}")
    if start:
        constants = np.linalg.solve(np.array(general.subs(time, start[0]), np.float64), start[1] - rest)
    return list(general * sympy.Matrix(constants) + sympy.Matrix(rest))


def _exact_if_whole(value: float) -> sympy.Expr:
    return sympy.Integer(int(value)) if float(value).is_integer() else sympy.Float(float(value))


def closed_form(
    time: sympy.Symbol, states: Sequence[sympy.Symbol], rhs: Sequence[sympy.Expr], start: Start, time_limit: float
) -> list[sympy.Expr]:
    """Each state as a function of time, with constants C1, C2, ... unless `start` fixes them."""
    system = sympy.Matrix(rhs)
    inexact = bool(system.atoms(sympy.Float))
    linear = _linear(time, states, system, start)
    if linear and (inexact or len(states) > 2):
        return linear
    clock, plain = sympy.Symbol("t"), sympy.symbols(f"y:{len(states)}")
    conditions = sympy.Tuple(*map(_exact_if_whole, (start[0], *start[1]) if start else ()))
    # sympy is far quicker with a positive symbol than with a float or a long fraction.
    sizes = sorted({abs(number) for number in sympy.Tuple(system, conditions).atoms(sympy.Float)})
    stand_ins = {size: sympy.Symbol(f"p{at}", positive=True) for at, size in enumerate(sizes)}
    renamed = {time: clock, **dict(zip(states, plain, strict=True)), **stand_ins}
    renamed |= {-size: -symbol for size, symbol in stand_ins.items()}
    question = pickle.dumps((clock, list(plain), list(system.xreplace(renamed)), list(conditions.xreplace(renamed))))
    command = [sys.executable, "-P", str(Path(__file__).with_name("dsolve_worker.py"))]
    try:
        answer = subprocess.run(command, input=question, capture_output=True, timeout=time_limit, check=True).stdout
    except (subprocess.TimeoutExpired, subprocess.CalledProcessError) as error:
        if linear:
            return linear
        when = f" within {time_limit:g} s" if isinstance(error, subprocess.TimeoutExpired) else ""
        raise SymeqError(f"sympy found no closed form{when}. Use simulate() for a numerical solution.") from None
    restored = {clock: time} | {symbol: size for size, symbol in stand_ins.items()}
    return [path.xreplace(restored) for path in pickle.loads(answer)]
