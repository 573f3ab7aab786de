"""The result of fitting differential equations."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import sympy

from symeq.arrays import Floats, frozen
from symeq.dynamics.closed_form import closed_form
from symeq.dynamics.field import partial_derivative
from symeq.dynamics.fixed_points import FixedPoint, find_fixed_points
from symeq.dynamics.invariants import find_invariants
from symeq.dynamics.simulate import Rates, SampledInput, simulate
from symeq.errors import InputError
from symeq.results.base import Result
from symeq.results.forms import Line, Parametrised, parameter_symbols
from symeq.results.kinds import storable
from symeq.results.records import FrozenMap
from symeq.results.summary import aligned
from symeq.tables import as_floats, as_numbers, check_count, check_positive, listing, name_of
from symeq.terms.functions import Functions
from symeq.trajectories import read_times

_RIVALS_SHOWN = 5


@storable("rival system")
@dataclass(frozen=True, eq=False)
class RivalSystem:
    """One of the systems that were weighed. Its fields are laid out as in `ODESystem`."""

    terms: tuple[tuple[sympy.Expr, ...], ...]
    coefficients: tuple[Floats, ...]
    probability: float

    def __repr__(self) -> str:
        return f"RivalSystem(terms={self.terms}, probability={self.probability:.3g})"


@storable("ode system")
@dataclass(frozen=True, eq=False, repr=False)
class ODESystem(Result):
    """d states[j] / d time = rhs[j], with how sure the data make it. Immutable.

    Each right-hand side is its `known` part plus its terms times their coefficients.
    """

    time: sympy.Symbol
    states: tuple[sympy.Symbol, ...]
    inputs: tuple[sympy.Symbol, ...]
    known: tuple[sympy.Expr, ...]
    """Per state, what the user gave, which may hold `parameters`."""
    parameters: Mapping[sympy.Symbol, float]
    terms: tuple[tuple[sympy.Expr, ...], ...]
    coefficients: tuple[Floats, ...]
    covariance: Floats
    """Of all the coefficients in order, and then the parameters."""
    probability: float
    """The posterior probability of exactly these terms in every equation."""
    inclusion: tuple[Mapping[sympy.Expr, float], ...]
    """Per state, the probability that each term of its basis belongs."""
    ranking: tuple[RivalSystem, ...]
    noise: Mapping[sympy.Symbol, float]
    """The standard deviation of each measured state's noise."""
    drift: Mapping[sympy.Symbol, float]
    """How fast each state strays from the equations, per root of time. Near zero when they are right."""
    times: tuple[Floats, ...]
    """Per run, in rising order."""
    denoised: tuple[Floats, ...]
    """Per run, the estimate of the true states at `times`, of shape (times, states)."""
    time_origin: str | None
    """If the times were timestamps, the one from which `time` counts seconds."""
    complete: bool
    """False if the time limit cut the search short."""
    warnings: tuple[str, ...]
    settings: Mapping[str, Any]
    version: str

    @cached_property
    def rhs(self) -> tuple[sympy.Expr, ...]:
        """The right-hand sides, at full precision."""
        return tuple(form.substituted() for form in self.parametrised())

    @property
    def equations(self) -> list[sympy.Eq]:
        """[Eq(Derivative(x(t), t), ...), ...]"""
        paths = self._paths
        return [
            sympy.Eq(sympy.Derivative(paths[state], self.time), rate.xreplace(paths), evaluate=False)
            for state, rate in zip(self.states, self.rhs, strict=True)
        ]

    @property
    def standard_errors(self) -> tuple[Floats, ...]:
        """Laid out like `coefficients`."""
        stops = np.cumsum([len(terms) for terms in self.terms])
        return tuple(map(frozen, np.split(np.sqrt(np.diag(self.covariance)), stops)[:-1]))

    def parametrised(self) -> tuple[Parametrised, ...]:
        """Each right-hand side with symbols c1, c2, ... for the coefficients, and their values."""
        symbols, forms = iter(self._coefficient_symbols), []
        errors = np.sqrt(np.diag(self.covariance))[len(self._coefficient_symbols) :].tolist()
        for state, (known, terms) in enumerate(zip(self.known, self.terms, strict=True)):
            own = list(islice(symbols, len(terms)))
            form = Parametrised.linear(terms, self.coefficients[state], self.standard_errors[state], own)
            values, spreads = dict(form.values), dict(form.errors)
            for (symbol, value), error in zip(self.parameters.items(), errors, strict=True):
                if known.has(symbol):
                    values[symbol], spreads[symbol] = value, error
            forms.append(Parametrised(known + form.expr, FrozenMap(values), FrozenMap(spreads)))
        return tuple(forms)

    def lambdify(self, inputs: Mapping[Any, Any] | None = None) -> Rates:
        """f(t, x) for scipy's `solve_ivp`. `inputs` maps each input to a number or a function of time."""
        return Rates(Functions(self.rhs, self._arguments), self._input_functions(inputs, None))

    def simulate(self, x0: Any, t: Any, inputs: Mapping[Any, Any] | None = None, *, rtol: float = 1e-9) -> Floats:
        """The states at the times `t`, of shape (len(t), len(states)), from `x0` at t[0].

        Args:
            x0: One value per state, in order or as a dict.
            t: Rising or falling times.
            inputs: {input: a number, a function of time, or its values at `t`}.
            rtol: The relative error allowed in each step.

        Raises:
            SimulationError: If the solution blows up. It gives the time and carries the path so far.
        """
        check_positive("rtol", rtol)
        times = read_times(t, "t", self.time_origin)
        steps = np.diff(times)
        if not len(times) or not ((steps > 0).all() or (steps < 0).all()):
            raise InputError("`t` must hold times that only rise or only fall, starting with the time of `x0`.")
        rates = Rates(Functions(self.rhs, self._arguments), self._input_functions(inputs, times))
        # A solver that lengthens its steps while all is quiet would stride over a pulse.
        longest = float(np.abs(steps).mean()) if len(steps) and any(map(callable, rates.inputs)) else math.inf
        return simulate(rates, self._start(x0), times, self._sizes, rtol, longest)

    def jacobian(self) -> sympy.Matrix:
        """The derivatives of `rhs` (rows) to `states` (columns)."""
        return sympy.Matrix([[partial_derivative(rate, state) for state in self.states] for rate in self.rhs])

    def fixed_points(self, inputs: Mapping[Any, float] | None = None) -> list[FixedPoint]:
        """The real fixed points, with their eigenvalues and stability, found numerically.

        A system that is not polynomial is searched over twice the range of its data. `inputs` holds each input
        at a constant value.
        """
        rhs = self._autonomous(inputs)
        if rhs.has(self.time):
            raise InputError(f"The system depends on {self.time}, so it has no fixed points.")
        slopes = tuple(partial_derivative(rate, state) for rate in rhs for state in self.states)
        data = np.vstack(self.denoised)
        return find_fixed_points(
            self.states,
            Functions(tuple(rhs), self.states),
            Functions(slopes, self.states),
            data.min(axis=0),
            data.max(axis=0),
            all(rate.is_polynomial(*self.states) for rate in rhs),
        )

    def invariants(self, degree: int = 2) -> list[sympy.Expr]:
        """Polynomials in the states, up to `degree`, that are conserved within the coefficients' uncertainty."""
        check_count("degree", degree)
        forms = self.parametrised()
        slopes = [
            [Parametrised(form.expr.diff(symbol), form.values).substituted() for form in forms]
            for symbol in (*self._coefficient_symbols, *self.parameters)
        ]
        return find_invariants(self.states, self.rhs, slopes, self.covariance, self._sizes, degree)

    def solve(
        self, x0: Any = None, t0: float = 0.0, inputs: Mapping[Any, float] | None = None, time_limit: float = 10.0
    ) -> list[sympy.Eq]:
        """[Eq(x(t), ...), ...] in closed form, through `x0` at `t0`, or else with constants C1, C2, ...

        Raises:
            SymeqError: If none is found within `time_limit` seconds.
        """
        check_positive("time_limit", time_limit)
        start = None if x0 is None else (float(t0), self._start(x0))
        paths = closed_form(self.time, self.states, list(self._autonomous(inputs)), start, time_limit)
        return [sympy.Eq(self._paths[state], path) for state, path in zip(self.states, paths, strict=True)]

    def summary(self) -> str:
        """The coefficients, their errors, the noise and the rivals, as text."""
        rows = [["equation", "term", "coefficient", "std. error", "inclusion"]]
        columns = (self.states, self.terms, self.coefficients, self.standard_errors, self.inclusion)
        for state, terms, values, errors, chances in zip(*columns, strict=True):
            for term, value, error in zip(terms, values, errors, strict=True):
                rows.append([f"{state}'", str(term), f"{value:.6g}", f"{error:.2g}", f"{chances[term]:.3f}"])
        errors = np.sqrt(np.diag(self.covariance))[len(self._coefficient_symbols) :]
        rows += [
            ["", str(s), f"{v:.6g}", f"{e:.2g}", ""] for (s, v), e in zip(self.parameters.items(), errors, strict=True)
        ]
        rivals = [[self._difference(rival), f"{rival.probability:.3g}"] for rival in self.ranking[:_RIVALS_SHOWN]]
        noise = ", ".join(f"{state} {value:.3g}" for state, value in self.noise.items())
        lines = [repr(self), "", *aligned(rows), "", *aligned([["model", "probability"], *rivals]), ""]
        lines += [
            f"{sum(map(len, self.times)):,} times in {len(self.times)} run(s). Noise: {noise or 'not estimated'}."
        ]
        return "\n".join([*lines, *(f"Warning: {message}" for message in self.warnings)])

    def _difference(self, rival: RivalSystem) -> str:
        changes = [
            f"{state}': "
            + " ".join([*(f"+{t}" for t in theirs if t not in ours), *(f"-{t}" for t in ours if t not in theirs)])
            for state, ours, theirs in zip(self.states, self.terms, rival.terms, strict=True)
            if ours != theirs
        ]
        return "; ".join(changes) or "this one"

    def _lines(self) -> Sequence[Line]:
        return [
            (sympy.Derivative(state, self.time), form)
            for state, form in zip(self.states, self.parametrised(), strict=True)
        ]

    @property
    def _arguments(self) -> tuple[sympy.Symbol, ...]:
        return (*self.states, *self.inputs, self.time)

    @property
    def _paths(self) -> dict[sympy.Symbol, sympy.Expr]:
        return {symbol: sympy.Function(symbol.name)(self.time) for symbol in (*self.states, *self.inputs)}

    @cached_property
    def _coefficient_symbols(self) -> list[sympy.Symbol]:
        return parameter_symbols(sum(map(len, self.terms)), (*self._arguments, *self.parameters))

    @cached_property
    def _sizes(self) -> Floats:
        sizes = np.sqrt(np.mean(np.vstack(self.denoised) ** 2, axis=0))
        return np.where(sizes > 0, sizes, 1.0)

    def _start(self, x0: Any) -> Floats:
        names = [state.name for state in self.states]
        if hasattr(x0, "keys"):
            given = {name_of(key): value for key, value in x0.items()}
            x0 = [given.get(name, math.nan) for name in names] if given.keys() & set(names) else list(given.values())
        start = as_floats(as_numbers(np.atleast_1d(x0), "x0"), "x0")
        if len(start) != len(names) or np.isnan(start).any():
            raise InputError(f"`x0` needs one value for each state: {listing(names, len(names))}.")
        return start.copy()

    def _input_functions(self, inputs: Mapping[Any, Any] | None, times: Floats | None) -> tuple[Any, ...]:
        given = {name_of(name): value for name, value in ({} if inputs is None else inputs).items()}
        used = sympy.Tuple(*self.rhs).free_symbols
        if missing := [symbol.name for symbol in self.inputs if symbol in used and symbol.name not in given]:
            raise InputError(f"The system is driven by {listing(missing)}. Pass inputs={{{missing[0]!r}: ...}}.")
        functions: list[Any] = []
        for symbol in self.inputs:
            value = given.get(symbol.name, 0.0)
            if not callable(value):
                values = as_floats(as_numbers(np.atleast_1d(value), symbol.name), symbol.name)
                if np.isnan(values).all() or (len(values) != 1 and (times is None or len(values) != len(times))):
                    choices = "a number or a function of time" + ("" if times is None else ", or one value per time")
                    raise InputError(f"The input {symbol.name!r} must be {choices}. It has {len(values)} values.")
                value = values[0] if times is None or len(values) == 1 else SampledInput(times, values)
            functions.append(value)
        return tuple(functions)

    def _autonomous(self, inputs: Mapping[Any, float] | None) -> sympy.Tuple:
        values = self._input_functions(inputs, None)
        if any(map(callable, values)):
            raise InputError("Here each input must be held at one number, not be a function of time.")
        return sympy.Tuple(*self.rhs).xreplace(dict(zip(self.inputs, map(sympy.Float, values), strict=True)))
