"""The time of every public call, at a usual size and at ten times that."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import sympy
from common import print_table, timed
from systems import Case, lorenz_96

import symeq
from symeq.sklearn import EquationClassifier, EquationRegressor

GENERATOR = np.random.default_rng(11)
FILE = Path(tempfile.mkdtemp()) / "result.json"


def table(rows=1000, variables=3, terms=4, degree=4):
    symbols = sympy.symbols(f"x:{variables}")
    basis, X = symeq.monomials(symbols, degree), GENERATOR.uniform(0.5, 3, (rows, variables))
    law = sum(GENERATOR.uniform(1, 2) * basis[at] for at in GENERATOR.choice(len(basis), terms, replace=False))
    return X, sympy.lambdify(symbols, law)(*X.T) + 0.02 * GENERATOR.standard_normal(rows), basis


def ring(states=4, samples=1000):
    case = Case.solve("", lorenz_96(states, 12), 8 + GENERATOR.normal(size=states), 0.01 * np.arange(samples))
    return case.t, case.measured(0.02, 0)


def seconds(function, *arguments, **options):
    first = timed(function, *arguments, **options)[0]
    return f"{min(first, timed(function, *arguments, **options)[0]) if first < 2 else first:.2g}"


def regression(X, y, basis):
    equation = symeq.fit(X, y, basis=basis)
    return {
        "fit": seconds(symeq.fit, X, y, basis=basis),
        "predict": seconds(equation.predict, X),
        "predict_interval": seconds(equation.predict_interval, X),
        **common(equation),
    }


def dynamics(t, X):
    basis = symeq.monomials(sympy.symbols(f"x:{X.shape[1]}"), 2)
    elapsed, system = timed(symeq.fit_ode, t, X, basis=basis)
    return {
        "fit_ode": f"{elapsed:.2g}",
        "simulate": seconds(system.simulate, X[0], t),
        "simulate_interval": seconds(system.simulate_interval, X[0], t[:100]),
        "fixed_points": seconds(system.fixed_points),
        "invariants": seconds(system.invariants),
        **common(system),
    }


def common(result):
    return {
        "latex": seconds(result.latex),
        "snap": seconds(result.snap),
        "simplify": seconds(lambda: repr(result.simplify())),
        "save": seconds(result.save, FILE),
        "load": seconds(symeq.load, FILE),
    }


def others(rows):
    X, y, _ = table(rows)
    labels = y + GENERATOR.logistic(size=rows) * y.std() / 4 > np.median(y)
    a, b, x = sympy.symbols("a b x0")
    rate = 2 * X[:, 0] / (0.7 + X[:, 0]) + 0.01 * GENERATOR.standard_normal(rows)
    series = np.sin(np.arange(rows) * np.pi / 6) + np.convolve(GENERATOR.normal(size=rows), np.ones(5) / 9, "same")
    return {
        "EquationRegressor.fit": seconds(EquationRegressor().fit, X, y),
        "EquationClassifier.fit": seconds(EquationClassifier().fit, X, labels),
        "fit_template": seconds(symeq.fit_template, a * x / (b + x), X, rate),
        "discover": seconds(symeq.discover, X, rate),
        "fit_forecast": seconds(symeq.fit_forecast, series, 12),
    }


def report(columns):
    calls = next(iter(columns.values()))
    print_table(["Seconds", *columns], [[f"`{call}`", *(each[call] for each in columns.values())] for call in calls])


def main():
    warnings.simplefilter("ignore", symeq.SymeqWarning)
    regression(*table()), dynamics(*ring()), others(300)
    report(
        {
            "1,000 rows, 4 of 35 terms": regression(*table()),
            "10,000 rows": regression(*table(10_000)),
            "4 of 330 terms": regression(*table(variables=7)),
            "40 of 330 terms": regression(*table(variables=7, terms=40)),
        }
    )
    report(
        {
            "4 states, 1,000 samples": dynamics(*ring()),
            "10,000 samples": dynamics(*ring(samples=10_000)),
            "16 states": dynamics(*ring(16)),
            "40 states": dynamics(*ring(40)),
        }
    )
    report({"1,000 rows": others(1000), "10,000 rows": others(10_000)})


if __name__ == "__main__":
    main()
