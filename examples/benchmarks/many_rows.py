"""A million rows against PySINDy, 50 million under a memory cap, and the time of the first call."""

import os
import resource
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
from common import print_table, timed

import symeq

FIRST_CALL = """
import time, numpy as np
start = time.perf_counter()
import symeq
X = np.random.default_rng(0).normal(size=(200, 4))
symeq.fit(X, X[:, 0] * X[:, 1] + np.random.default_rng(1).normal(size=200))
print(time.perf_counter() - start)
"""
CAP = 2 * 10**9


def rows(count, seed=0):
    generator = np.random.default_rng(seed)
    table = generator.uniform(-2, 2, (count, 4))
    table[:, 3] = table[:, 0] * table[:, 1] - 0.5 * table[:, 2] ** 3 + 0.1 * generator.standard_normal(count)
    return table


def million():
    import pysindy

    table, basis = rows(10**6), symeq.monomials(["x0", "x1", "x2"], 6)
    X, y = table[:, :3].copy(), table[:, 3].copy()
    own, equation = timed(symeq.fit, X, y, basis=basis, repeats=3)
    tracemalloc.start()
    symeq.fit(X, y, basis=basis)
    memory = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    peer = timed(lambda: pysindy.STLSQ().fit(pysindy.PolynomialLibrary(6).fit_transform(X), y), repeats=2)[0]
    print(equation)
    print_table(
        ["symeq", "Its memory", "PySINDy", "Ratio"],
        [[f"{own:.2f} s", f"{memory:.0f} MB", f"{peer:.1f} s", f"{peer / own:.1f}x"]],
    )


def first_call():
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        times = [subprocess.check_output([sys.executable, "-c", FIRST_CALL], env=environment) for _ in range(2)]
    print_table(["Import and first fit, cold cache", "Warm cache"], [[f"{float(each):.1f} s" for each in times]])


def capped():
    """The limit is on allocated memory. A file mapped for reading does not count, as the system can drop it."""
    import dask.dataframe
    import pandas

    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows"
        with path.open("wb") as file:
            for seed in range(50):
                rows(10**6, seed).tofile(file)
        table = np.memmap(path, mode="r", dtype=np.float64).reshape(-1, 4)
        mapped = timed(symeq.fit, table[:, :3], table[:, 3])
    frame = dask.dataframe.from_map(lambda seed: pandas.DataFrame(rows(10**6, seed), columns=list("abcy")), range(50))
    results = {"Memory-mapped array": mapped, "dask frame, made anew on each pass": timed(symeq.fit, frame, "y")}
    print_table(
        ["50 million rows, 35 terms, 2 GB", "Time", "Result"],
        [[name, f"{s:.0f} s", f"`{eq}`"] for name, (s, eq) in results.items()],
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["million", "first_call", "capped"]:
        {"million": million, "first_call": first_call, "capped": capped}[part]()
