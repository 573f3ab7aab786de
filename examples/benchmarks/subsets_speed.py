"""The exact search against R's leaps, and against plain enumeration where bounds fail.

Needs Rscript with the leaps package (Debian: r-cran-leaps). The enumeration is the `scan` kernel of the
feasibility sketch that lies beside the outside data.
"""

import math
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import sympy
from common import DATA, print_table, timed

import symeq
from symeq.terms.design import Design

LEAPS = """
library(leaps)
table <- as.matrix(read.table(commandArgs(TRUE)[1]))
seconds <- system.time(
    found <- regsubsets(table[, -1], table[, 1], nbest = 10, nvmax = 8, intercept = FALSE, really.big = TRUE)
)[["elapsed"]]
cat(format(c(seconds, summary(found)$rss), digits = 17))
"""


def problem(rows, variables=3, degree=6, max_power=4, terms=71, noise=0.3):
    generator, symbols = np.random.default_rng(1), sympy.symbols(f"x:{variables}")
    basis = symeq.monomials(symbols, degree, max_power)[1 : terms + 1]
    K = Design.of(basis, symbols)(generator.uniform(-2, 2, (variables, rows))).T
    y = K[:, generator.choice(terms, 4, replace=False)] @ [1, 2, -1, 0.5]
    return K, y + noise * y.std() * generator.standard_normal(rows)


def main():
    sys.path.append(str(DATA.parent / "sketches"))
    import subsets as sketch

    K, y = problem(500)
    own, found = timed(symeq.best_subsets, K, y, repeats=5)
    with tempfile.NamedTemporaryFile() as file:
        np.savetxt(file.name, np.column_stack([y, K]))
        leaps, *sums = map(float, subprocess.check_output(["Rscript", "-e", LEAPS, file.name], text=True).split())
    gap = np.abs(np.array([rss for size in found.values() for _, rss in size]) / sums - 1).max()
    rows = [
        [f"71 terms, 500 rows (sums agree to {gap:.0e})", f"{own:.4f} s", f"leaps {leaps:.1f} s", f"{leaps / own:.0f}x"]
    ]

    K, y = problem(1000, 5, 5, 5, 250)
    own, factor = timed(symeq.best_subsets, K, y, repeats=3)[0], sketch.prep(K, y)
    sketch.top_models_bounded(*factor, 3)
    peer = timed(sketch.top_models_bounded, *factor, 8)[0]
    rows.append(["250 terms, 1000 rows", f"{own:.2f} s", f"sketch, size 8 only, {peer:.2f} s", f"{peer / own:.1f}x"])
    print_table(["Best 10 of each size up to 8", "symeq", "Peer", "Ratio"], rows)

    rows = []
    for label, (K, y) in {"60 rows": problem(60), "60 rows, noise only": problem(60, noise=100)}.items():
        scan = math.comb(71, 6) / timed(sketch.top_models, *sketch.prep(K, y), 6, 10, repeats=2)[0]
        rates = []
        for threads in (1, 2):
            with ThreadPoolExecutor(threads) as pool:
                rates.append(math.comb(71, 8) / timed(symeq.best_subsets, K, y, executor=pool, repeats=3)[0])
        rows.append(
            [
                label,
                f"{scan:.1e}",
                f"{rates[0]:.1e} ({rates[0] / scan:.0f}x)",
                f"{rates[1]:.1e} ({rates[1] / rates[0]:.2f}x one core)",
            ]
        )
    print_table(["Subsets per second, 71 terms", "Enumeration", "symeq, one core", "symeq, two cores"], rows)


if __name__ == "__main__":
    main()
