"""The paper's epidemic: four short runs of an SIRV model, and a prediction to t = 10."""

import numpy as np
from scipy.integrate import solve_ivp

import symeq

NAMES = ["S", "I", "R", "V"]
STARTS = [[0.99, 0.01, 0, 0], [0.95, 0.05, 0, 0], [0.9, 0.05, 0.05, 0], [0.85, 0.1, 0, 0.05]]


def sirv(t, state):
    susceptible, infected = state[:2]
    infections, vaccinations = 3 * susceptible * infected, 0.05 * susceptible
    return np.array([-infections - vaccinations, infections - infected, infected, vaccinations])


def solve(start, t):
    return solve_ivp(sirv, t[[0, -1]], start, t_eval=t, rtol=1e-10, atol=1e-12).y.T


generator, future = np.random.default_rng(0), np.linspace(0, 10, 200)
for end in (1, 2):
    t = np.linspace(0, end, 100)
    runs = [solve(start, t) for start in STARTS]
    # As in the paper, the noise is on the finite differences.
    differences = [
        np.gradient(run, t, axis=0, edge_order=2) + 0.002 * generator.standard_normal(run.shape) for run in runs
    ]
    settings = {
        "noise on the differences": (runs, [dict(zip(NAMES, each.T, strict=True)) for each in differences]),
        "noise on the states": ([run + 0.002 * generator.standard_normal(run.shape) for run in runs], None),
    }
    for label, (states, derivatives) in settings.items():
        system = symeq.fit_ode(t, states, names=NAMES, derivatives=derivatives)
        error = np.abs(system.simulate(STARTS[0], future) - solve(STARTS[0], future)).max()
        print(f"T = {end}, {label}: probability {system.probability:.2f}, largest error to t = 10 is {error:.2g}")
        print(system, "\nconserved:", system.invariants(), end="\n\n")
