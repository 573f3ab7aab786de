"""A system of differential equations as LaTeX, as tables and as a summary."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import sympy

from symeq.results.forms import Line
from symeq.results.latex import equations_latex, expression_latex
from symeq.results.summary import RIVALS_SHOWN, aligned, estimate_rows, report
from symeq.results.tabular import (
    COEFFICIENT_HEADER,
    RIVALS_LISTED,
    booktabs,
    coefficient_rows,
    led_by,
    probability_latex,
)
from symeq.results.text import expression_text

if TYPE_CHECKING:
    from symeq.results.system import ODESystem, RivalSystem


def _derivatives(system: "ODESystem") -> tuple[dict[sympy.Symbol, sympy.Expr], dict[sympy.Symbol, sympy.Expr]]:
    """The rate of the last state of each chain x, x_t, ..., and the states that are themselves derivatives."""
    orders, rates = system.settings["order"], {}
    aliases: dict[sympy.Symbol, sympy.Expr] = {}
    for stop, order in zip(accumulate(orders), orders, strict=True):
        chain = system.states[stop - order : stop]
        rates[chain[-1]] = sympy.Derivative(chain[0], (system.time, order))
        aliases |= {state: sympy.Derivative(chain[0], (system.time, at)) for at, state in enumerate(chain) if at}
    return rates, aliases


def _styled(system: "ODESystem", style: Mapping[str, Any]) -> dict[str, Any]:
    """With x_t named as a derivative, and d/dt throughout if any state cannot carry a dot."""
    style, (rates, aliases) = {**style, "variables": system._variables}, _derivatives(system)
    if any(r"\frac" in expression_latex(rate, **style) for rate in rates.values()):
        style["derivative"] = "d/dt"
    names = {state: expression_latex(derivative, **style) for state, derivative in aliases.items()}
    return style | {"symbol_names": {**names, **(style.get("symbol_names") or {})}}


def system_latex(system: "ODESystem", width: float | None, style: Mapping[str, Any]) -> str:
    rates, forms = _derivatives(system)[0], dict(zip(system.states, system.parametrised(), strict=True))
    lines: list[Line] = [(rate, forms[state]) for state, rate in rates.items()]
    return equations_latex(lines, width=width, **_styled(system, style))


def _groups(system: "ODESystem", rows_of: Callable[..., list[list[str]]], name: Callable[..., str]) -> list[Any]:
    """The rows of each equation's coefficients, the first led by its left-hand side, and then the parameters'."""
    rates, groups = _derivatives(system)[0], []
    for state, terms, form, inclusion in zip(system.states, system.terms, system._forms, system.inclusion, strict=True):
        if rows := rows_of(terms, form.among(list(form.values)[: len(terms)]), inclusion):
            groups.append(led_by(name(rates[state]), rows))
    if rows := rows_of(list(system.parameters), system._numbers.among(system.parameters), {}):
        groups.append(led_by("", rows))
    return groups


def _changes(system: "ODESystem", rival: "RivalSystem", name: Callable[..., str], space: str) -> str:
    """The terms that a rival adds to each equation, and those that it drops."""
    rates, changes = _derivatives(system)[0], []
    for state, ours, theirs in zip(system.states, system.terms, rival.terms, strict=True):
        signed = [f"+{name(t)}" for t in theirs if t not in ours] + [f"-{name(t)}" for t in ours if t not in theirs]
        changes += [f"{name(rates[state])}:{space}" + f",{space}".join(signed)] if signed else []
    return f";{space}".join(changes)


def system_table(system: "ODESystem", of: str, style: Mapping[str, Any]) -> str:
    style = _styled(system, style)

    def name(expr: sympy.Expr) -> str:
        return expression_latex(expr, **style)

    if of == "rivals":
        rows = [
            [_changes(system, rival, name, "\\ ") or r"\text{none}", probability_latex(rival.probability)]
            for rival in system.ranking[:RIVALS_LISTED]
        ]
        return booktabs(["Terms added or dropped", "Probability"], [rows])
    groups = _groups(system, partial(coefficient_rows, style=style), name)
    return booktabs(["Equation", *COEFFICIENT_HEADER], groups, flush_left=2)


def system_summary(system: "ODESystem") -> str:
    def name(expr: sympy.Expr) -> str:
        return expression_text(expr, system._variables)

    groups = _groups(system, partial(estimate_rows, variables=system._variables), name)
    rows = [["equation", "term", "coefficient", "std. error", "inclusion"], *(row for group in groups for row in group)]
    rivals = [
        [_changes(system, rival, name, " ") or "this one", f"{rival.probability:.3g}"]
        for rival in system.ranking[:RIVALS_SHOWN]
    ]
    noise = ", ".join(f"{name(state)} {value:.3g}" for state, value in system.noise.items()) or "not estimated"
    kind = ", in proportion to the states" if system.noise_kind == "proportional" else ""
    runs = f"{len(system.times)} run{'s' * (len(system.times) > 1)}"
    lines = [repr(system), "", *aligned(rows, flush_left=2), "", *aligned([["model", "probability"], *rivals]), ""]
    lines.append(f"{sum(map(len, system.times)):,} times in {runs}. Noise{kind}: {noise}.")
    return report(lines if system.complete else [*lines, "The time limit cut the search short."], system.warnings)
