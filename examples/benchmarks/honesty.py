"""Whether `fit` finds nothing in noise, ignores units, and is right as often as it says."""

import warnings

import numpy as np
import sympy
from common import print_table

import symeq
from symeq.terms.design import Design
from symeq.testing import random_polynomial


def share(outcomes):
    outcomes = list(outcomes)
    return f"{np.mean(outcomes):.1%} of {len(outcomes)}"


def weakest_term(case):
    """The smallest true coefficient, in standard errors of a fit that is told the terms."""
    K = Design.of(case.terms, sympy.symbols("x:3"))(case.X.T).T
    return np.min(np.abs(case.coefficients) / np.linalg.norm(np.linalg.pinv(K), axis=1)) / case.noise


def main():
    warnings.simplefilter("ignore", symeq.SymeqWarning)
    generator, rows = np.random.default_rng(2), []
    for count, variables in ((20, 1), (20, 3), (200, 2)):
        fits = (
            symeq.fit(generator.uniform(-1, 3, (count, variables)), generator.normal(size=count)) for _ in range(400)
        )
        rows.append([f"No term in pure noise, {count} rows of {variables}", share(not each.terms for each in fits)])
    exact = [random_polynomial(seed, noise=0) for seed in range(100)]
    rows.append(["Exactly the true terms without noise", share(c.recovered_by(symeq.fit(c.X, c.y)) for c in exact)])
    cases = [random_polynomial(seed, noise=10.0 ** generator.uniform(-2, 1.5)) for seed in range(600)]
    pairs = [(case, symeq.fit(case.X, case.y)) for case in cases]
    rescaled = (symeq.fit(c.X * [1e8, 1e-8, 1], c.y).terms == e.terms for c, e in pairs[:100])
    rows.append(["Same terms with columns scaled by 1e±8", share(rescaled)])
    for label, chosen in (
        ("", pairs[:200]),
        (", at the paper's noise", [(c, symeq.fit(c.X, c.y)) for c in map(random_polynomial, range(200))]),
    ):
        shifted = (set(symeq.fit(c.X, c.y + 1e7).terms) == {*e.terms, sympy.S.One} for c, e in chosen)
        rows.append([f"Same other terms with 1e7 added to y{label}", share(shifted)])
    same = (symeq.fit(c.X, c.y + 1e7).terms == symeq.fit(c.X, c.y, require=[1]).terms for c in cases[:200])
    rows.append(["Same terms with 1e7 added to y as with the constant required", share(same)])
    covered = [
        abs(value - truth) < 2.002 * error  # Student's t for 57 degrees of freedom.
        for case, each in pairs
        if case.recovered_by(each)
        for value, truth, error in zip(each.coefficients, case.coefficients, each.standard_errors, strict=True)
    ]
    rows.append(["95% intervals that cover, given the right terms", share(covered)])
    visible = [(case, each) for case, each in pairs if weakest_term(case) > 4]
    for label, group in (("Right", pairs), ("Right where every true term is over 4 standard errors", visible)):
        for low, high in ((0.9, 1.01), (0.5, 0.9), (0, 0.5)):
            chosen = [(case, each) for case, each in group if low <= each.probability < high]
            claimed = np.mean([each.probability for _, each in chosen])
            heading = f"{label}, at probability {low} to {min(high, 1)} (mean {claimed:.2f})"
            rows.append([heading, share(c.recovered_by(e) for c, e in chosen)])
    print_table(["Check", "Share"], rows)


if __name__ == "__main__":
    main()
