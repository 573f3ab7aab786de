"""The Lorenz equations from measurements with 10% noise."""

import numpy as np
from scipy.integrate import solve_ivp

import symeq


def lorenz(t, state):
    x, y, z = state
    return [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z]


t = np.linspace(0, 10, 1000)
truth = solve_ivp(lorenz, (0, 10), [-8, 8, 27], t_eval=t, rtol=1e-9).y.T
measured = truth + 0.1 * truth.std(axis=0) * np.random.default_rng(0).standard_normal(truth.shape)

system = symeq.fit_ode(t, measured, names=["x", "y", "z"])
print(system.summary())
print(system.snap().simplify().latex())
