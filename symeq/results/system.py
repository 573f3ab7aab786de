"""The result of fitting differential equations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import sympy

from symeq.arrays import Floats, frozen
from symeq.dynamics.fixed_points import FixedPoint
from symeq.dynamics.simulate import Rates, simulate
from symeq.errors import InputError
from symeq.options import check_positive
from symeq.results import system_analysis, system_plots
from symeq.results.bands import Doubts, simulation_band
from symeq.results.base import Result
from symeq.results.factoring import simplified
from symeq.results.forms import Line, Parametrised, keeping_factors, parameter_symbols
from symeq.results.intervals import Interval, check_level
from symeq.results.kinds import storable
from symeq.results.latex import LINE_WIDTH
from symeq.results.plots import plot_inclusion
from symeq.results.records import FrozenMap
from symeq.results.snapping import snap
from symeq.results.system_arguments import read_drivers, read_schedule, read_spreads, read_start
from symeq.results.system_text import system_latex, system_summary, system_table
from symeq.results.text import plot_label
from symeq.terms.functions import Functions, partial_derivative

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
    noise_kind: str = field(default="constant", kw_only=True)
    """Either "constant" or "proportional" to the state's size, in which case `noise` is its root mean square."""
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
    exact: Mapping[Any, sympy.Expr] = field(default_factory=FrozenMap, kw_only=True)
    """{(state, term) or parameter: its exact value}, as `snap` sets them."""
    simplified: bool = field(default=False, kw_only=True)
    """Whether `rhs` and printing use the shortest form, as `simplify` sets it."""

    @cached_property
    def rhs(self) -> tuple[sympy.Expr, ...]:
        """The right-hand sides, at full precision."""
        return tuple(form.substituted(keep_factors=self.simplified) for form in self.parametrised())

    @property
    def equations(self) -> list[sympy.Eq]:
        """[Eq(Derivative(x(t), t), ...), ...]"""
        paths = self._paths
        return [
            sympy.Eq(sympy.Derivative(paths[state], self.time), keeping_factors(rate, paths), evaluate=False)
            for state, rate in zip(self.states, self.rhs, strict=True)
        ]

    @property
    def standard_errors(self) -> tuple[Floats, ...]:
        """Laid out like `coefficients`."""
        stops = np.cumsum([len(terms) for terms in self.terms])
        return tuple(map(frozen, np.split(np.sqrt(np.diag(self.covariance)), stops)[:-1]))

    def parametrised(self) -> tuple[Parametrised, ...]:
        """Each right-hand side with symbols c1, c2, ... for the coefficients, and their values."""
        return self._shortest if self.simplified else self._forms

    def simplify(self) -> Self:
        """The same system, with `rhs` and printing in their shortest form. Simulations do not change."""
        return replace(self, simplified=True)

    def snap(self) -> Self:
        """With integers, simple fractions and multiples of π where the evidence prefers them, and the rest refitted.

        `exact` lists them. `ranking` and the probabilities still describe the search.
        """
        readings = sum(map(len, self.times)) * len(self.settings["order"])
        found = snap(self._numbers, self.covariance, readings - len(self.covariance))
        *coefficients, parameters = np.split(found.values, np.cumsum([len(terms) for terms in self.terms]))
        return replace(
            self,
            coefficients=tuple(map(frozen, coefficients)),
            parameters=FrozenMap(zip(self.parameters, parameters.tolist(), strict=True)),
            covariance=frozen(found.covariance),
            exact=FrozenMap((self._keys[place], number) for place, number in sorted(found.exact.items())),
        )

    def lambdify(self, inputs: Mapping[Any, Any] | None = None) -> Rates:
        """f(t, x) for scipy's `solve_ivp`. `inputs` maps each input to a number or a function of time."""
        return Rates(self._rates, read_drivers(self, inputs, None))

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
        rates, times, longest = read_schedule(self, self._rates, t, inputs)
        return simulate(rates, read_start(self, x0), times, self._sizes, rtol, longest)

    def simulate_interval(
        self,
        x0: Any,
        t: Any,
        inputs: Mapping[Any, Any] | None = None,
        *,
        level: float = 0.95,
        mean: bool = False,
        x0_error: Any = None,
    ) -> Interval:
        """(lower, upper), shaped as `simulate` gives: where a new measurement falls with probability `level`.

        It counts the errors of the coefficients, `drift` and `noise`, and takes the terms as given.

        Args:
            mean: For the noiseless states instead.
            x0_error: The standard error of `x0`, one for all or given like it. Pass `noise` if it was measured.
        """
        check_level(level)
        if not np.isfinite(self.covariance).all():
            raise InputError("The coefficients have no standard errors, so there is no band. Fit more data.")
        symbols = (*self._arguments, *self._numbers.values)
        rates, times, longest = read_schedule(self, Functions(tuple(f.expr for f in self._forms), symbols), t, inputs)
        numbers = np.array([float(value) for value in self._numbers.values.values()])
        start_error, drift, noise = (
            read_spreads(self, each) for each in (x0_error, self.drift, None if mean else self.noise)
        )
        fitted = np.vstack(self.denoised) if self.noise_kind == "proportional" else None
        doubts = Doubts(numbers, self.covariance, start_error, drift, noise, fitted)
        return simulation_band(rates, read_start(self, x0), times, self._sizes, longest, doubts, level)

    def jacobian(self) -> sympy.Matrix:
        """The derivatives of `rhs` (rows) to `states` (columns)."""
        return sympy.Matrix([[partial_derivative(rate, state) for state in self.states] for rate in self.rhs])

    def fixed_points(self, inputs: Mapping[Any, float] | None = None) -> list[FixedPoint]:
        """The real fixed points, with their eigenvalues and stability, found numerically.

        A system that is not polynomial is searched over twice the range of its data. `inputs` holds each input
        at a constant value.
        """
        return system_analysis.fixed_points(self, inputs)

    def invariants(self, degree: int = 2) -> list[sympy.Expr]:
        """Polynomials in the states, up to `degree`, that are conserved within the coefficients' uncertainty."""
        return system_analysis.invariants(self, degree)

    def solve(
        self, x0: Any = None, t0: float = 0.0, inputs: Mapping[Any, float] | None = None, time_limit: float = 10.0
    ) -> list[sympy.Eq]:
        """[Eq(x(t), ...), ...] in closed form, through `x0` at `t0`, or else with constants C1, C2, ...

        Raises:
            SymeqError: If none is found within `time_limit` seconds.
        """
        return system_analysis.solve(self, x0, t0, inputs, time_limit)

    def latex(
        self,
        *,
        digits: int | None = None,
        errors: bool = False,
        symbol_names: Mapping[Any, str] | None = None,
        width: float | None = LINE_WIDTH,
        derivative: str = "dot",
    ) -> str:
        """As for an `Equation`, aligned. `derivative` is "dot" or "d/dt". Names that are words always get d/dt."""
        return self._latex(width, digits=digits, errors=errors, symbol_names=symbol_names, derivative=derivative)

    def summary(self) -> str:
        """The coefficients, their errors, the noise and the rivals, as text."""
        return system_summary(self)

    def plot_simulation(
        self, t: Any, X: Any, *, x0: Any = None, inputs: Any = None, states: Any = None, ax: "Axes | None" = None
    ) -> "Axes":
        """One run's measurements as points, and its simulation as lines.

        It starts from `x0`, or else from the estimated start of a fitted run, or else from the first row.
        """
        return system_plots.plot_simulation(ax, self, t, X, x0, inputs, states)

    def plot_phase(
        self, states: Any = None, *, inputs: Mapping[Any, float] | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """The denoised runs in two or three `states`, the fixed points and, for a planar system, the flow."""
        return system_plots.plot_phase(ax, self, states, inputs)

    def plot_inclusion(self, *, ax: "Axes | None" = None) -> "Axes":
        """The probability that each of the likeliest terms belongs in its equation."""
        bars = [
            (f"{plot_label(state)}′: {plot_label(term, self._arguments)}", chance, term in terms)
            for state, terms, chances in zip(self.states, self.terms, self.inclusion, strict=True)
            for term, chance in chances.items()
        ]
        return plot_inclusion(ax, bars)

    def _latex(self, width: float | None, **style: Any) -> str:
        return system_latex(self, width, style)

    def _table(self, of: str, style: Mapping[str, Any]) -> str:
        return system_table(self, of, style)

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

    @property
    def _variables(self) -> Sequence[sympy.Symbol]:
        return self._arguments

    @cached_property
    def _keys(self) -> list[Any]:
        """What each row of `covariance` stands for."""
        pairs = zip(self.states, self.terms, strict=True)
        return [*((state, term) for state, terms in pairs for term in terms), *self.parameters]

    @cached_property
    def _numbers(self) -> Parametrised:
        """Every fitted number, in the order of `covariance`. Its `expr` holds all the right-hand sides."""
        symbols = parameter_symbols(sum(map(len, self.terms)), (*self._arguments, *self.parameters))
        unused, fitted = iter(symbols), [*np.concatenate(self.coefficients).tolist(), *self.parameters.values()]
        sides = (
            sympy.Add(known, *(next(unused) * t for t in terms))
            for known, terms in zip(self.known, self.terms, strict=True)
        )
        values = zip([*symbols, *self.parameters], map(self.exact.get, self._keys, fitted), strict=True)
        return Parametrised(sympy.ImmutableMatrix(list(sides)), FrozenMap(values)).with_covariance(self.covariance)

    @cached_property
    def _forms(self) -> tuple[Parametrised, ...]:
        whole = self._numbers
        return tuple(whole.among(filter(side.has, whole.values), side) for side in whole.expr)

    @cached_property
    def _shortest(self) -> tuple[Parametrised, ...]:
        return tuple(map(simplified, self._forms))

    @cached_property
    def _rates(self) -> Functions:
        return Functions(tuple(form.substituted() for form in self._forms), self._arguments)

    @cached_property
    def _sizes(self) -> Floats:
        sizes = np.sqrt(np.mean(np.vstack(self.denoised) ** 2, axis=0))
        return np.where(sizes > 0, sizes, 1.0)
