"""Trajectories with known equations, for the benchmarks of `fit_ode`."""

import json
from dataclasses import dataclass

import numpy as np
import sympy
from common import DATA
from scipy.integrate import solve_ivp

LORENZ = ["10 * (x1 - x0)", "x0 * (28 - x2) - x1", "x0 * x1 - 8 * x2 / 3"]


def lorenz_96(states, forcing=8):
    return [
        f"(x{(at + 1) % states} - x{(at - 2) % states}) * x{(at - 1) % states} - x{at} + {forcing}"
        for at in range(states)
    ]


@dataclass
class Case:
    name: str
    t: np.ndarray
    X: np.ndarray
    rates: list

    @classmethod
    def solve(cls, name, rhs, start, t):
        states = sympy.symbols(f"x:{len(rhs)}")
        rates = [sympy.expand(sympy.sympify(rate)) for rate in rhs]
        function = sympy.lambdify([states], rates, "math")
        X = solve_ivp(lambda _, x: function(x), t[[0, -1]], start, "LSODA", t, rtol=1e-12, atol=1e-12).y.T
        return cls(name, t, X, rates)

    @property
    def terms(self):
        return [set(rate.as_coefficients_dict()) if rate else set() for rate in self.rates]

    def measured(self, noise, *seed):
        """With noise as a share of each state's spread."""
        return self.X + noise * self.X.std(axis=0) * np.random.default_rng(seed).standard_normal(self.X.shape)

    def recovered(self, terms):
        return [set(own) for own in terms] == self.terms


def chaotic_flows():
    """Each flow from its listed start, and from where that run ends: 1000 points over 10 periods."""
    for flow in json.loads((DATA / "chaotic_polynomial.json").read_text()):
        t = np.linspace(0, 10 * flow["period"], 1000)
        yield (first := Case.solve(flow["name"], flow["rhs"], flow["initial_condition"], t))
        yield Case.solve(flow["name"] + " (later)", flow["rhs"], first.X[-1], t)


def odebench():
    """The polynomial systems, each as one run from each of its two starts."""
    for system in json.loads((DATA / "odebench.json").read_text()):
        if system["polynomial_degree"] in range(5):
            t = np.linspace(0, 10, 150)
            yield [Case.solve(system["name"], system["rhs"], start, t) for start in system["initial_conditions"]]
