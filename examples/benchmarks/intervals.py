"""How often 95% intervals hold a new measurement, or the noiseless truth, when the terms must be found too."""

import warnings

import numpy as np
from common import print_table

import symeq
from symeq.testing import random_polynomial

TRIALS, NEW_ROWS = 200, 200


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


def main():
    warnings.simplefilter("ignore", symeq.SymeqWarning)
    cases = [(20, 0.1, False), (60, 0.01, False), (60, 0.3, False), (500, 0.1, False), (100, 0.05, True)]
    print_table(
        ["Data", "New measurement", "with `average=False`", "Mean", "with `average=False`"],
        [regression(*case) for case in cases],
    )


if __name__ == "__main__":
    main()
