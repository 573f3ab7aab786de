"""Exact recovery of whole systems by `fit_ode` with its defaults. Arguments: the seed, then "peers" for PySINDy."""

import sys
import warnings

import numpy as np
import sindy_peer
from common import print_table
from systems import LORENZ, Case, chaotic_flows, odebench

import symeq


def suites(seed):
    """(name, degree of the basis, [(case, measurements), ...])"""
    flows, textbook = list(chaotic_flows()), list(odebench())
    for noise in (0.01, 0.1):
        yield (
            f"Chaotic flows, {noise:.0%}",
            4,
            [(case, case.measured(noise, seed, at)) for at, case in enumerate(flows)],
        )
    for start, name in enumerate(["first", "second"]):
        for noise in (0.01, 0.05):
            runs = [(pair[start], pair[start].measured(noise, seed, at)) for at, pair in enumerate(textbook)]
            yield f"ODEBench, {name} start, {noise:.0%}", 4, runs
    generator = np.random.default_rng(seed)
    grids = [np.linspace(0, end, count) for count in (200, 500, 1000, 3000, 10000) for end in (5, 20, 50)]
    cases = [Case.solve(f"Lorenz, {len(t)} points to {t[-1]}", LORENZ, [-20, 20, 2], t) for t in grids]
    yield (
        "Lorenz scenarios",
        4,
        [(c, c.X + s * generator.normal(size=c.X.shape)) for c in cases for s in (1e-4, 0.01, 0.05, 0.2)],
    )
    for count, noise in ((1000, 0.3), (1000, 0.4), (500, 0.2), (500, 0.3)):
        case = Case.solve("Lorenz", LORENZ, [-8, 8, 27], 0.01 * np.arange(count))
        runs = [(case, case.X + noise * case.X.std() * generator.normal(size=case.X.shape)) for _ in range(64)]
        yield f"Lorenz, {count} points, {noise:.0%} of the pooled spread", 2, runs


def main(seed=1, peers=False):
    warnings.simplefilter("ignore")
    rows = []
    for name, degree, runs in suites(int(seed)):
        right = sure_and_wrong = 0
        for case, X in runs:
            system = symeq.fit_ode(case.t, X, basis=symeq.monomials([f"x{at}" for at in range(X.shape[1])], degree))
            right += (recovered := case.recovered(system.terms))
            sure_and_wrong += not recovered and system.probability >= 0.9 and not system.warnings
            if not recovered and degree == 4:
                print(f"{name}: missed {case.name}, at probability {system.probability:.2f}", file=sys.stderr)
        rows.append([name, len(runs), right, sure_and_wrong])
        if peers:
            defaults = (sindy_peer.default_fit(case.t, X, degree).coefficients() for case, X in runs)
            rows[-1].append(
                sum(case.recovered(sindy_peer.terms_of(w, degree)) for (case, _), w in zip(runs, defaults, strict=True))
            )
            rows[-1].append(sum(sindy_peer.recovers_when_tuned(case, X, degree) for case, X in runs))
        print(rows[-1], file=sys.stderr)
    header = ["Suite and noise", "Cases", "symeq", "Wrong, sure and silent", "PySINDy, defaults", "PySINDy, tuned"]
    print_table(header[: len(rows[0])], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
