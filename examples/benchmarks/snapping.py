"""How often snap() finds a simple constant, and how often it mistakes an arbitrary real for one."""

import warnings

import numpy as np
from common import print_table
from systems import LORENZ, Case

import symeq

TRIALS, ROWS, SYSTEM_TRIALS = 400, 100, 20
SIMPLE = [1, 2, 3, 4, 5, 10, 28, 1 / 2, 3 / 2, 1 / 3, 1 / 4, 1 / 10, 8 / 3, np.pi, 2 * np.pi]
ERRORS = [1e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1]


def snapped_shares(arbitrary, simple, error):
    """The shares of arbitrary coefficients snapped at all, and of simple ones snapped rightly."""
    generator, count, mistaken, found = np.random.default_rng(0), arbitrary + simple, 0, 0
    names = [f"x{at}" for at in range(count)]
    for _ in range(TRIALS):
        reals = np.exp(generator.uniform(np.log(0.1), np.log(30), arbitrary))
        truth = np.concatenate([reals, generator.choice(SIMPLE, simple)]) * generator.choice([-1, 1], count)
        X = generator.standard_normal((ROWS, count))
        y = X @ truth + error * np.sqrt(ROWS) * generator.standard_normal(ROWS)
        equation = symeq.fit(X, y, basis=names, require=names, noise="constant").snap()
        for term, number in equation.exact.items():
            place = equation.terms.index(term)
            mistaken += place < arbitrary
            found += place >= arbitrary and np.isclose(float(number), truth[place], rtol=1e-12)
    return mistaken / TRIALS / max(arbitrary, 1), found / TRIALS / max(simple, 1)


def lorenz(noise):
    """With the textbook's constants, and with arbitrary ones near them."""
    t, whole, mistaken = np.linspace(0, 10, 1000), 0, 0
    textbook = Case.solve("Lorenz", LORENZ, [-8, 7, 27], t)
    for seed in range(SYSTEM_TRIALS):
        exact = symeq.fit_ode(t, textbook.measured(noise, seed)).snap().exact
        whole += list(map(str, exact.values())) == ["-10", "10", "28", "-1", "-1", "-8/3", "1"]
        sigma, rho, beta = np.random.default_rng(seed).uniform([8, 25, 2], [12, 35, 3.5])
        rates = [f"{sigma} * (x1 - x0)", f"x0 * ({rho} - x2) - x1", f"x0 * x1 - {beta} * x2"]
        exact = symeq.fit_ode(t, Case.solve("", rates, [-8, 7, 27], t).measured(noise, seed)).snap().exact
        mistaken += sum(abs(value) != 1 for value in exact.values())
    return [f"{noise:.0%}", f"{whole} of {SYSTEM_TRIALS}", f"{mistaken} of {4 * SYSTEM_TRIALS}"]


def main():
    warnings.simplefilter("ignore", symeq.SymeqWarning)
    header = ["Standard error", *(f"{error:g}" for error in ERRORS)]
    for title, outcome, cases in [
        ("Arbitrary reals snapped", 0, [(1, 0), (3, 0), (8, 0), (1, 3)]),
        ("Simple numbers found", 1, [(0, 1), (0, 3), (0, 6), (1, 3)]),
    ]:
        print(title)
        print_table(
            header,
            [
                [f"{a} arbitrary, {s} simple", *(f"{snapped_shares(a, s, error)[outcome]:.1%}" for error in ERRORS)]
                for a, s in cases
            ],
        )
    print_table(["Noise", "Lorenz fully exact", "Arbitrary constants snapped"], [lorenz(n) for n in (0.01, 0.05, 0.1)])


if __name__ == "__main__":
    main()
