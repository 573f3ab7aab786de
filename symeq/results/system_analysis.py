"""A system's fixed points, invariants and closed form."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy

from symeq.dynamics.closed_form import closed_form
from symeq.dynamics.fixed_points import FixedPoint, find_fixed_points
from symeq.dynamics.invariants import find_invariants
from symeq.errors import InputError
from symeq.options import check_count, check_positive
from symeq.results.forms import Parametrised
from symeq.results.system_arguments import read_drivers, read_start
from symeq.terms.functions import Functions, partial_derivative
from symeq.trajectories import read_times

if TYPE_CHECKING:
    from symeq.results.system import ODESystem


def _with_inputs_held(system: "ODESystem", inputs: Mapping[Any, float] | None) -> sympy.Tuple:
    values = read_drivers(system, inputs, None)
    if any(map(callable, values)):
        raise InputError("Here each input must be held at one number, not be a function of time.")
    held = dict(zip(system.inputs, map(sympy.Float, values), strict=True))
    return sympy.Tuple(*system._rates.expressions).xreplace(held)


def fixed_points(system: "ODESystem", inputs: Mapping[Any, float] | None) -> list[FixedPoint]:
    rhs, states, data = _with_inputs_held(system, inputs), system.states, np.vstack(system.denoised)
    if rhs.has(system.time):
        raise InputError(f"The system depends on {system.time}, so it has no fixed points.")
    rates = Functions(tuple(rhs), states)
    slopes = Functions(tuple(partial_derivative(rate, state) for rate in rhs for state in states), states)
    polynomial = all(rate.is_polynomial(*states) for rate in rhs)
    return find_fixed_points(states, rates, slopes, data.min(axis=0), data.max(axis=0), polynomial)


def invariants(system: "ODESystem", degree: int) -> list[sympy.Expr]:
    check_count("degree", degree)
    if not np.isfinite(system.covariance).all():
        raise InputError("The coefficients have no standard errors to judge a quantity by. Fit more data.")

    def slope(form: Parametrised, symbol: sympy.Symbol) -> sympy.Expr:
        if symbol not in form.values:
            return sympy.S.Zero
        return Parametrised(partial_derivative(form.expr, symbol), form.values).substituted()

    slopes = [[slope(form, symbol) for form in system._forms] for symbol in system._numbers.values]
    return find_invariants(system.states, system._rates.expressions, slopes, system.covariance, system._sizes, degree)


def solve(
    system: "ODESystem", x0: Any, t0: Any, inputs: Mapping[Any, float] | None, time_limit: float
) -> list[sympy.Eq]:
    check_positive("time_limit", time_limit)
    start = None if x0 is None else (float(read_times([t0], "t0", system.time_origin)[0]), read_start(system, x0))
    paths = closed_form(system.time, system.states, list(_with_inputs_held(system, inputs)), start, time_limit)
    return [sympy.Eq(system._paths[state], path) for state, path in zip(system.states, paths, strict=True)]
