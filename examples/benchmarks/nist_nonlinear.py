"""NIST's 27 nonlinear regressions: certified digits from both published starts, and from none."""

import re

import numpy as np
import scipy
import sympy
from common import DATA, print_table, timed
from known_laws import parse

from symeq.learn.template import fit_template


def read(path):
    """The model, the inputs, the response, and per parameter: two starts, the certified value and its error."""
    lines = path.read_text().splitlines()
    header = "\n".join(lines[:60])
    rows = re.findall(r"^\s*(b\d+) =((?:\s+\S+){4})\s*$", header, re.MULTILINE)
    if not rows:
        return None
    left, formula = re.search(r"^\s*(y|log\[y\])\s+=(.*?)\+\s+e\s*$", header, re.MULTILINE | re.DOTALL).groups()
    formula = " ".join(formula.split()).replace("[", "(").replace("]", ")").replace("arctan", "atan")
    y, *columns = np.loadtxt(lines[60:]).T
    X = dict(zip(["x"] if len(columns) == 1 else ["x1", "x2"], columns, strict=True))
    table = {sympy.Symbol(name): [float(cell) for cell in cells.split()] for name, cells in rows}
    return parse(formula, X), X, y if left == "y" else np.log(y), table


def digits(values, certified):
    return min(11.0, -np.log10(max(np.max(np.abs(np.array(values) / certified - 1)), 1e-11)))


def with_scipy(model, X, y, start):
    function = sympy.lambdify([list(start), sympy.symbols(list(X))], model)
    tight = dict.fromkeys(["ftol", "xtol", "gtol"], 1e-15)
    with np.errstate(all="ignore"):
        return scipy.optimize.least_squares(
            lambda point: function(point, X.values()) - y, list(start.values()), "3-point", max_nfev=10_000, **tight
        ).x


def main():
    rows = []
    for path in sorted((DATA / "nist").glob("*.dat")):
        if not (problem := read(path)):
            continue
        model, X, y, table = problem
        certified, errors = np.array(list(table.values())).T[2:]
        starts = [{parameter: cells[which] for parameter, cells in table.items()} for which in (0, 1)]
        laws = [fit_template(model, X, y, start=start, noise="constant") for start in starts]
        seconds, unaided = timed(fit_template, model, X, y, noise="constant")
        scores = [digits(law.coefficients, certified) for law in laws]
        scores += [digits(with_scipy(model, X, y, start), certified) for start in starts]
        scores.append(digits(laws[1].standard_errors, errors))
        found = unaided.ranking[0].rss < laws[1].ranking[0].rss * (1 + 1e-6) + 1e-22
        rows.append([path.stem, *(f"{score:.1f}" for score in scores), "yes" if found else "no", f"{seconds:.1f}"])
    header = ["Set", "Start 1", "Start 2", "scipy 1", "scipy 2", "Errors", "Minimum without a start", "Seconds"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
