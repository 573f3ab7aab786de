"""The speed of `fit_ode` and `simulate`, against PySINDy and as the data grow."""

import tracemalloc
import warnings

import numpy as np
import sindy_peer
from common import print_table, timed
from systems import LORENZ, Case, chaotic_flows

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

    lorenz_96 = [f"(x{(at + 1) % 10} - x{(at - 2) % 10}) * x{(at - 1) % 10} - x{at} + 8" for at in range(10)]
    cases = [
        Case.solve(f"Lorenz, {count:,} samples", LORENZ, [-8, 8, 27], 0.01 * np.arange(count))
        for count in (10**3, 10**4, 10**5)
    ]
    cases.append(
        Case.solve("Lorenz-96, 10 states, 1,000 samples", lorenz_96, 8 + np.sin(np.arange(10)), 0.02 * np.arange(1000))
    )
    rows = []
    for case in cases:
        seconds, system = timed(symeq.fit_ode, case.t, case.measured(0.05, 0))
        tracemalloc.start()
        symeq.fit_ode(case.t, case.measured(0.05, 0))
        rows.append(
            [
                case.name,
                f"{seconds:.2f} s",
                f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB",
                case.recovered(system.terms),
            ]
        )
        tracemalloc.stop()
    print_table(["At 5% noise", "Time", "Memory", "Recovered"], rows)

    t, X = cases[0].t, cases[0].X
    system, model = symeq.fit_ode(t, X), sindy_peer.default_fit(t, X, 2)
    own = timed(system.simulate, X[0], t, rtol=1e-9, repeats=3)[0]
    peer = timed(model.simulate, X[0], t, integrator_kws={"method": "LSODA", "rtol": 1e-9, "atol": 1e-11})[0]
    print_table(
        ["simulate, Lorenz to t = 10", "PySINDy", "Ratio"], [[f"{own:.3f} s", f"{peer:.2f} s", f"{peer / own:.0f}x"]]
    )


if __name__ == "__main__":
    main()
