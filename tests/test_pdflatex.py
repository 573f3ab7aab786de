import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import sympy

import symeq
from symeq.learn.forecast import fit_forecast
from symeq.learn.posterior import fit_posterior
from symeq.learn.template import fit_template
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


def one_of_each_kind():
    """Fresh ones with awkward names and labels, and every stored one."""
    random, (a, b, x) = np.random.default_rng(0), sympy.symbols("a b x")
    data = {"x": random.normal(size=200), "a&b": random.normal(size=200)}
    measured = 2 * np.exp(data["x"] / 2) + 0.01 * random.normal(size=200)
    scores = np.column_stack([*data.values(), np.zeros(200)]) * 3 + random.gumbel(size=(200, 3))
    labels, series = np.array(["50%", "a_b", "}"])[scores.argmax(axis=1)], data["x"].cumsum() + data["a&b"]
    yield symeq.fit(data, labels, family="multinomial", basis=list(data))
    yield symeq.fit(data, labels == "}", family="binomial", basis=list(data))
    yield fit_forecast(series, period=2, exogenous={"a&b": data["a&b"]})
    yield fit_template([a * sympy.exp(b * x), a + b * x], data, measured)
    yield fit_posterior(data, measured, basis=[1, *data])
    yield from map(symeq.load, STORED)


def test_every_kind_of_result_compiles(tmp_path):
    equations, tables = [], []
    for result in one_of_each_kind():
        equations += [result.latex(), result.latex(errors=True)]
        if hasattr(result, "ranking") or hasattr(result, "equations"):
            equations.append(result.snap().simplify().latex())
            tables += [result.latex_table(), result.snap().latex_table("rivals")]
        else:
            with pytest.raises(symeq.SymeqError, match="has no snap"):
                result.snap()
    compiled(tmp_path, equations)
    compiled(tmp_path, [], tables)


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
