"""How often snap() finds a simple constant, and how often it mistakes an arbitrary real for one."""

import warnings

import numpy as np
from common import print_table

import symeq

TRIALS, ROWS = 400, 100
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


def main():
    warnings.simplefilter("ignore", symeq.SymeqWarning)
    header = ["Standard error", *(f"{error:g}" for error in ERRORS)]
    for title, outcome, cases in [
        ("Arbitrary reals snapped", 0, [(1, 0), (3, 0), (8, 0), (1, 3)]),
        ("Simple numbers found", 1, [(0, 1), (0, 3), (0, 6)]),
    ]:
        print(title)
        print_table(
            header,
            [
                [f"{a} arbitrary, {s} simple", *(f"{snapped_shares(a, s, error)[outcome]:.1%}" for error in ERRORS)]
                for a, s in cases
            ],
        )


if __name__ == "__main__":
    main()
