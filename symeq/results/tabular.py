"""Coefficients and rival models as booktabs tables."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sympy

from symeq.results.forms import Parametrised
from symeq.results.latex import expression_latex, number_latex
from symeq.results.records import Rival
from symeq.results.rounding import Rounded, rounded

COEFFICIENT_HEADER = ("Term", "Coefficient", "Std. error", "Inclusion")
RIVALS_LISTED = 10


def booktabs(header: Sequence[str], groups: Sequence[Sequence[Sequence[str]]], flush_left: int = 1) -> str:
    """A tabular of math-mode cells under a text header, with a gap between groups of rows."""
    groups = [[[*row, *[""] * (len(header) - len(row))] for row in group] for group in groups]
    bodies = (
        "".join(" & ".join(f"${cell}$" if cell else "" for cell in row) + " \\\\\n" for row in g) for g in groups if g
    )
    alignment = ("l" * flush_left).ljust(len(header), "r")
    head = f"\\begin{{tabular}}{{{alignment}}}\n\\toprule\n{' & '.join(header)} \\\\\n\\midrule\n"
    return head + "\\addlinespace\n".join(bodies) + "\\bottomrule\n\\end{tabular}"


def led_by(label: str, rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """With a first column that has the label in the first row."""
    return [["" if at else label, *row] for at, row in enumerate(rows)]


def probability_latex(probability: float) -> str:
    """Never 0 or 1 by rounding."""
    return "{>}0.999" if probability > 0.999 else "{<}0.001" if probability < 0.001 else f"{probability:.3f}"


def coefficient_rows(
    terms: Sequence[sympy.Expr], form: Parametrised, inclusion: Mapping[sympy.Expr, float], style: Mapping[str, Any]
) -> list[list[str]]:
    """Term, value, standard error and any inclusion probability. `terms` is aligned with the form's values."""
    rows = []
    for term, (symbol, value) in zip(terms, form.values.items(), strict=True):
        row = [expression_latex(term, **style)]
        if isinstance(value, sympy.Expr):
            row += [expression_latex(value), r"\text{exact}"]
        else:
            error, slack = form.errors.get(symbol, math.nan), form.slack.get(symbol, math.inf)
            number = rounded(value, error, digits=style["digits"], show_error=True, slack=slack)
            row += [
                number_latex(Rounded(each, None, number.exponent)) for each in (number.mantissa, number.error) if each
            ]
        row += [""] * (3 - len(row))
        rows.append(row + ([probability_latex(inclusion[term])] if term in inclusion else []))
    return rows


def coefficients_table(
    terms: Sequence[sympy.Expr], form: Parametrised, inclusion: Mapping[sympy.Expr, float], style: Mapping[str, Any]
) -> str:
    header = COEFFICIENT_HEADER if inclusion.keys() >= set(terms) else ("Parameter", "Value", "Std. error")
    return booktabs(header, [coefficient_rows(terms, form, inclusion, style)])


def rivals_table(ranking: Sequence[Rival], model_latex: Callable[[Rival], str]) -> str:
    rows = [
        [model_latex(rival), probability_latex(rival.probability), f"{rival.log_evidence:.1f}"]
        for rival in ranking[:RIVALS_LISTED]
    ]
    return booktabs(["Model", "Probability", "Log evidence"], [rows])
