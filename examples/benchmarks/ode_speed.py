"""The speed of `fit_ode` and `simulate`, against PySINDy and as the data grow."""

import tracemalloc
import warnings

import numpy as np
import sindy_peer
from common import print_table, timed
from systems import LORENZ, Case, chaotic_flows, lorenz_96

import symeq


def main():
    warnings.simplefilter("ignore")
    flows, rows = list(chaotic_flows()), []
    symeq.fit_ode(flows[0].t, flows[0].measured(0.1, 0))
    for noise in (0.01, 0.1):
        runs = [(case.t, case.measured(noise, 1, at)) for at, case in enumerate(flows)]
        own, peer = np.array([[timed(fit, *run)[0] for fit in (symeq.fit_ode, sindy_peer.weak_fit)] for run in runs]).T
        median = np.median(own)
        rows.append(
            [
                f"{noise:.0%}",
                f"{median:.3f} s",
                f"{np.median(peer):.3f} s",
                f"{np.median(peer) / median:.1f}x",
                f"{own.max() / median:.0f}x",
            ]
        )
    print_table(
        ["Noise on the chaotic flows", "Median fit", "Weak-form PySINDy", "Ratio", "Slowest fit over the median"], rows
    )

    cases = [
        Case.solve(f"Lorenz, {count:,} samples", LORENZ, [-8, 8, 27], 0.01 * np.arange(count))
        for count in (10**3, 10**4, 10**5)
    ]
    for states in (10, 20, 40):
        name, start = f"Lorenz-96, {states} states, 1,000 samples", 8 + np.sin(np.arange(states))
        cases.append(Case.solve(name, lorenz_96(states), start, 0.02 * np.arange(1000)))
    rows = []
    for case in cases:
        X, degree = case.measured(0.05, 0), 4 if len(case.rates) == 3 else 2
        seconds, system = timed(symeq.fit_ode, case.t, X)
        peer, model = timed(sindy_peer.weak_fit, case.t, X, degree)
        tracemalloc.start()
        symeq.fit_ode(case.t, X)
        memory = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        right = case.recovered(system.terms), case.recovered(sindy_peer.terms_of(model.coefficients(), degree))
        rows.append([case.name, f"{seconds:.2f} s", f"{memory / 1e6:.0f} MB", right[0], f"{peer:.2f} s", right[1]])
    print_table(["At 5% noise", "Time", "Memory", "Recovered", "Weak-form PySINDy", "Recovered"], rows)

    t, X = cases[0].t, cases[0].X
    system, model = symeq.fit_ode(t, X), sindy_peer.default_fit(t, X, 2)
    own = timed(system.simulate, X[0], t, rtol=1e-9, repeats=3)[0]
    peer = timed(model.simulate, X[0], t, integrator_kws={"method": "LSODA", "rtol": 1e-9, "atol": 1e-11})[0]
    print_table(
        ["simulate, Lorenz to t = 10", "PySINDy", "Ratio"], [[f"{own:.3f} s", f"{peer:.2f} s", f"{peer / own:.0f}x"]]
    )


if __name__ == "__main__":
    main()
