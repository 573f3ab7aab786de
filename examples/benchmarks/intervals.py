"""How often 95% intervals hold a new measurement, or the noiseless truth, when the terms must be found too."""

import sys
import warnings

import numpy as np
from common import print_table
from systems import LORENZ, Case

import symeq
from symeq.testing import random_polynomial

TRIALS, NEW_ROWS, SYSTEM_TRIALS = 200, 200, 40
# The rates, the fitted run's start and span, and a new run's start and span.
SYSTEMS = {
    "Lotka-Volterra": (["1.1 * x0 - 0.4 * x0 * x1", "0.1 * x0 * x1 - 0.4 * x1"], [6, 4], 30, [5, 1.5], 30),
    "Van der Pol": (["x1", "1.3 * (1 - x0**2) * x1 - x0"], [0.5, 0], 15, [-1, 2], 15),
    "Lorenz": (LORENZ, [-8, 7, 27], 5, [1, 3, 15], 2),
}


def share_inside(interval, values):
    return np.mean((interval.lower <= values) & (values <= interval.upper))


def regression(rows, level, proportional):
    """Three random terms of 35. The noise is `level` times the response's spread, or its size on each row."""
    shares = []
    for seed in range(TRIALS):
        case = random_polynomial(seed, rows=rows + NEW_ROWS, noise=0)
        spread = level * (np.abs(case.y) if proportional else case.y.std())
        y = case.y + spread * np.random.default_rng([seed, 1]).standard_normal(len(case.y))
        equation = symeq.fit(case.X[:rows], y[:rows])
        shares.append(
            [
                share_inside(equation.predict_interval(case.X[rows:], mean=mean, average=average), truth[rows:])
                for mean, truth in ((False, y), (True, case.y))
                for average in (True, False)
            ]
        )
    label = f"{rows} rows, {level:.0%} {'proportional' if proportional else 'constant'} noise"
    return [label, *(f"{share:.1%}" for share in np.mean(shares, axis=0))]


def simulation(name, noise):
    """Fitted to one run of 300 points, and tried on a run from another start."""
    rates, start, span, new_start, new_span = SYSTEMS[name]
    fitted = Case.solve(name, rates, start, np.linspace(0, span, 300))
    new, shares = Case.solve(name, rates, new_start, np.linspace(0, new_span, 100)), []
    for seed in range(SYSTEM_TRIALS):
        system = symeq.fit_ode(fitted.t, fitted.measured(noise, seed))
        measured = new.X + noise * fitted.X.std(axis=0) * np.random.default_rng([seed, 1]).standard_normal(new.X.shape)
        shares.append(
            [
                share_inside(system.simulate_interval(new_start, new.t), measured),
                share_inside(system.simulate_interval(measured[0], new.t, x0_error=system.noise), measured),
                share_inside(system.simulate_interval(new_start, new.t, mean=True), new.X),
                fitted.recovered(system.terms),
            ]
        )
    return [f"{name}, {noise:.0%} noise", *(f"{share:.1%}" for share in np.mean(shares, axis=0))]


def main(parts):
    warnings.simplefilter("ignore", symeq.SymeqWarning)
    if "regression" in parts:
        cases = [(20, 0.1, False), (60, 0.01, False), (60, 0.3, False), (500, 0.1, False), (100, 0.05, True)]
        print_table(
            ["Data", "New measurement", "with `average=False`", "Mean", "with `average=False`"],
            [regression(*case) for case in cases],
        )
    if "simulation" in parts:
        print_table(
            ["System", "New measurement", "from a measured start", "Noiseless states", "Right terms"],
            [simulation(name, 0.05) for name in SYSTEMS],
        )


if __name__ == "__main__":
    main(sys.argv[1:] or ["regression", "simulation"])
