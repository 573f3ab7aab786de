import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import sympy

import symeq
from symeq.results.latex import equations_latex

pytestmark = pytest.mark.skipif(shutil.which("pdflatex") is None, reason="pdflatex is not installed")

STORED = sorted((Path(__file__).parent / "stored").glob("*.json"))
NAMES = [
    *("yield_%", "a&b", "θ", "flow rate (m/s)", r"}\input{x}", "#1 $~^", "a_b_c", "x'", '<b>|"`--', "^^5cinput"),
    *("[0]", "two\nlines", " ", "T (°C)", "µm²", "CO₂", "Δp_1", "größe é", "температура", "温度", "🙂", "load[t-24]"),
]


def compiled(folder, equations, tables=()):
    """pdflatex's log. The equations come before any table, and booktabs is loaded only for tables."""
    body = [rf"\begin{{equation}}{each}\end{{equation}}" for each in equations] + [
        rf"\par\noindent {t}" for t in tables
    ]
    preamble = r"\documentclass{article}\usepackage{amsmath" + (",booktabs}" if tables else "}")
    (folder / "page.tex").write_text("\n".join([preamble, r"\begin{document}", *body, r"\end{document}"]), "ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "page.tex"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=120)
    assert run.returncode == 0, run.stdout[-1500:]
    log = (folder / "page.log").read_text(errors="replace")
    assert "Missing character" not in log
    return log


def test_every_kind_of_result_compiles(tmp_path):
    results = [symeq.load(path) for path in STORED]
    log = compiled(tmp_path, [each.latex(errors=errors) for each in results for errors in (False, True)])
    assert "Overfull" not in log
    tabled = [each for each in results if hasattr(each, "latex_table")]
    compiled(tmp_path, [], [each.latex_table(of) for each in tabled for of in ("coefficients", "rivals")])


def test_awkward_names_compile_wherever_they_stand(tmp_path):
    symbols, time = list(map(sympy.Symbol, NAMES)), sympy.Symbol("t")
    lines = [(sympy.Derivative(s, time), 1.5e-7 * s**2 - s / (1 + s) + sympy.exp(-s) * sympy.sqrt(s)) for s in symbols]
    data = dict(zip(NAMES, np.random.default_rng(0).normal(size=(len(NAMES), 60)), strict=True))
    equation = symeq.fit(data, NAMES[0], basis=NAMES[1:], require=NAMES[1:], noise="constant")
    compiled(tmp_path, [equation.latex(), equations_latex(lines)], [equation.latex_table()])


def test_a_long_equation_stays_within_the_margins(tmp_path):
    basis, X = symeq.monomials(["x", "theta", "speed"], 3), np.random.default_rng(0).normal(size=(99, 4))
    equation = symeq.fit(X[:, 1:], 1e-4 * X[:, 0], names=["x", "theta", "speed"], basis=basis, require=basis)
    assert "Overfull" not in compiled(tmp_path, [equation.latex(), equation.latex(errors=True)])
