"""Recovery of systems with saturating terms by `fit_ode(rational=True)`. The argument is the seed of the noise."""

import sys
import warnings

import numpy as np
import sympy
from common import print_table, timed
from systems import LORENZ, Case

import symeq

# Name: the rates, the start, the duration, and the true number of terms and of fractions.
SYSTEMS = {
    "Michaelis-Menten with supply": (["0.6 - 1.5*x0/(0.3 + x0)"], [3], 8, (1, 1)),
    "Spruce budworm": (["0.6*x0 - 0.05*x0**2 - x0**2/(1 + x0**2)"], [0.1], 45, (2, 1)),
    "Gene that excites itself": (["0.1 + 2*x0**2/(1 + x0**2) - 0.6*x0"], [0.05], 20, (2, 1)),
    "Rosenzweig-MacArthur": (["x0 - x0**2/4 - 1.5*x0*x1/(1 + x0)", "x0*x1/(1 + x0) - 0.5*x1"], [2, 1], 50, (3, 2)),
    "Toggle switch": (["3/(1 + x1**2) - x0", "2/(1 + x0**2) - 0.7*x1"], [3, 3], 10, (2, 2)),
    "Monod batch culture": (["-1.6*x0*x1/(2 + x0)", "0.8*x0*x1/(2 + x0) - 0.1*x1"], [10, 0.2], 15, (1, 2)),
    "Chlorine dioxide": (["10 - x0 - 4*x0*x1/(1 + x0**2)", "2*x0 - 2*x0*x1/(1 + x0**2)"], [1, 1], 15, (3, 2)),
    "Oral dose": (["-1.2*x0", "1.2*x0 - 2*x1/(1.5 + x1)"], [10, 0], 12, (2, 1)),
    "Lorenz, which has none": (LORENZ, [-8, 8, 27], 4, (7, 0)),
}


def is_right(system, case, counts):
    """It has the true numbers of terms and fractions, and the true rates also away from the path."""
    points = case.X.T * np.random.default_rng(0).uniform(0.7, 1.4, case.X.T.shape)
    true = np.array(sympy.lambdify(system.states, case.rates)(*points))
    near = np.linalg.norm(system.lambdify()(0, points) - true, axis=1) < 0.05 * np.linalg.norm(true, axis=1)
    return (sum(map(len, system.terms)), len(system.parameters) // 2) == counts and bool(near.all())


def main(seed=1):
    warnings.simplefilter("ignore", symeq.SymeqWarning)
    rows = []
    for name, (rates, start, end, counts) in SYSTEMS.items():
        case = Case.solve(name, rates, start, np.linspace(0, end, 300))
        rows.append([name])
        for noise in (0.002, 0.01):
            seconds, system = timed(symeq.fit_ode, case.t, case.measured(noise, int(seed)), rational=True)
            rows[-1].append(f"{is_right(system, case, counts)}, p = {system.probability:.2f}, {seconds:.1f} s")
    print_table(["Recovered", "0.2% noise", "1% noise"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
