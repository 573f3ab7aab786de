"""The limits in docs/scale.md. Input far beyond them is tried in a process whose memory and time are capped."""

import subprocess
import sys

import numpy as np
import pytest

import symeq

PRELUDE = """
import itertools, pathlib, resource, sys
import numpy as np, pandas as pd, sympy, symeq

resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
x, path = np.arange(1.0, 31), pathlib.Path("result.json")

def ones(*shape):
    return np.broadcast_to(1.0, shape)

def load(text, size):
    path.write_text(text)
    with path.open("r+") as file:
        file.truncate(size or len(text))
    symeq.load(path)

for call in sys.argv[1:]:
    try:
        eval(call)
        print("accepted")
    except symeq.InputError as error:
        print(error)
"""
REFUSALS = {
    "symeq.fit(ones(2, 20_001), [1, 2])": "20,001 columns",
    "symeq.fit(ones(2, 10**9), [1, 2])": "1,000,000,000 columns",
    "symeq.fit(pd.DataFrame(np.ones((2, 2 * 10**6))), [1, 2])": "2,000,000 columns",
    "symeq.best_subsets(ones(2, 10**9), [1, 2])": "1,000,000,000 columns",
    "symeq.monomials(map(str, range(500)), 100)": "limit is 20,000",
    "symeq.monomials(['x'], 10**12)": "limit is 20,000",
    "symeq.Basis(map(str, itertools.count()))": "limit is 20,000",
    "symeq.Basis(map(str, range(5000))) * map(str, range(5000))": "limit is 20,000",
    "symeq.fit(ones(5500, 5500), ones(5500))": "30,000,000",
    "symeq.fit(x, 1e151 * x)": "too large or too small",
    "symeq.fit(x, 1e-160 * x)": "too large or too small",
    "symeq.best_subsets(x, 1e200 * x)": "too large or too small",
    "symeq.best_subsets(ones(50, 50), ones(50), top=10**12)": "limit is 100,000",
    "symeq.fit_ode(x, ones(30, 51))": "limit is 50",
    "symeq.fit_ode(x, x, order=10**9)": "limit is 50",
    "symeq.fit_ode(np.arange(6e6), ones(6 * 10**6))": "limit is 5,000,000",
    "symeq.fit_ode(np.arange(21e3), ones(21_000, 50))": "limit is 20,000",
    "symeq.fit_ode(x, x, basis=symeq.monomials(['x0'], 5000))": "limit is 4,000 for one",
    "symeq.fit_ode(x, ones(30, 25), basis=symeq.monomials([f'x{k}' for k in range(25)], 3))": "70,000 in all",
    "load('', 10**10)": "at most 250,000,000 bytes",
    "load('[' * 101 + ']' * 101, 0)": "nested too deeply",
    "load('[' * 10**6, 0)": "nested too deeply",
}


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_input_beyond_a_limit_is_refused_within_a_cap(tmp_path, monkeypatch):
    # Each thread's stack and buffers count against the cap.
    for name in ("OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
        monkeypatch.setenv(name, "1")
    command = [sys.executable, "-c", PRELUDE, *REFUSALS]
    lines = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=120).splitlines()
    for (call, expected), line in zip(REFUSALS.items(), lines, strict=True):
        assert expected in line, call


@pytest.mark.parametrize("unit", [1e-148, 1e146])
def test_a_response_just_inside_the_limit_is_fitted(unit):
    x = np.linspace(1, 3, 30)
    equation = symeq.fit(x, unit * (x + 2 * x**3 + 0.01 * np.random.default_rng(0).normal(size=30)))
    assert equation.coefficients / unit == pytest.approx([1, 2], rel=0.02)


def test_the_widest_table_is_searched():
    K = np.random.default_rng(0).normal(size=(12, 20_000))
    assert symeq.best_subsets(K, K[:, -1], max_terms=1)[1][0][0] == (19_999,)
