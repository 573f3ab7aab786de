"""Results as plain text for a terminal."""

import html
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import sympy

from symeq.arrays import Floats
from symeq.results.forms import Parametrised
from symeq.results.records import SearchReport
from symeq.results.text import equations_text, expression_text, printable

if TYPE_CHECKING:
    from symeq.results.equation import Equation

RIVALS_SHOWN = 5


class Report(str):
    """Text that also shows as it is, without quotes, at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self)}</pre>"


def equation_text(response: sympy.Expr, coefficients: Floats, terms: Sequence[sympy.Expr]) -> str:
    return equations_text([(response, Parametrised.linear(terms, coefficients))])


def terms_text(terms: Sequence[sympy.Expr], variables: Sequence[sympy.Symbol]) -> str:
    return ", ".join(expression_text(term, variables) for term in terms) or "(no term)"


def aligned(rows: Sequence[Sequence[str]], flush_left: int = 1) -> list[str]:
    """A table with its first columns flush left and the others flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust if at < flush_left else str.rjust for at in range(len(widths))]
    return ["  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)) for row in rows]


def search_text(search: SearchReport) -> str:
    if search.complete:
        return f"Search: complete up to {search.size_limit} terms ({search.work:,} units of work)."
    return (
        f"Search: proved up to {max(search.proved_size, 0)} of {search.size_limit} terms, "
        f"then stopped by the {search.stopped_by} ({search.work:,} units of work)."
    )


def estimate_rows(
    terms: Sequence[sympy.Expr],
    form: Parametrised,
    inclusion: Mapping[sympy.Expr, float],
    variables: Sequence[sympy.Symbol],
) -> list[list[str]]:
    """Term, value, standard error and inclusion probability. `terms` is aligned with the form's values."""
    return [
        [
            expression_text(term, variables),
            *(
                [str(value), "exact"]
                if isinstance(value, sympy.Expr)
                else [f"{value:.6g}", f"{form.errors[symbol]:.2g}"]
            ),
            f"{inclusion[term]:.3f}" if term in inclusion else "",
        ]
        for term, (symbol, value) in zip(terms, form.values.items(), strict=True)
    ]


def report(lines: Sequence[str], warnings: Sequence[str] = ()) -> Report:
    return Report("\n".join([*lines, *(f"Warning: {printable(message)}" for message in warnings)]))


def equation_summary(equation: "Equation") -> str:
    terms = estimate_rows(equation.terms, equation._form, equation.inclusion, equation.symbols)
    rivals = [
        [terms_text(rival.terms, equation.symbols), f"{rival.probability:.3g}", f"{rival.log_evidence:.1f}"]
        for rival in equation.ranking[:RIVALS_SHOWN]
    ]
    fit = f"R² = {equation.r_squared:.6g} on {equation.rows:,} rows"
    fit += f" ({equation.rows_left_out:,} left out)." if equation.rows_left_out else "."
    if equation.chi_squared is None:
        fit += f" Noise: {equation.noise.kind}, scale {equation.noise.scale:.3g}."
    else:
        fit += f" χ² = {equation.chi_squared:.4g} on {equation.degrees_of_freedom:,} degrees of freedom."
    lines = [repr(equation), "", *aligned([["term", "coefficient", "std. error", "inclusion"], *terms]), ""]
    lines += [
        *aligned([["model", "probability", "log evidence"], *rivals]),
        "",
        fit,
        search_text(equation.search),
    ]
    return report(lines, equation.warnings)
