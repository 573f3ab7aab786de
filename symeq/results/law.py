"""The result of fitting a template or discovering a law."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import sympy

from symeq.errors import InputError
from symeq.results.forms import Parametrised
from symeq.results.kinds import storable
from symeq.results.nonlinear import NonlinearEquation
from symeq.results.plots import axes
from symeq.results.records import FrozenMap, Rival
from symeq.results.summary import RIVALS_SHOWN, aligned, estimate_rows, report
from symeq.results.text import expression_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@storable("rival law")
@dataclass(frozen=True, eq=False, repr=False)
class RivalLaw(Rival):
    """One of the forms that were weighed. `terms` holds its parameter symbols."""

    template: sympy.Expr
    complexity: float
    """Its number of parameters if it was given, and its description length in nats if it was discovered."""

    @property
    def parameters(self) -> Mapping[sympy.Symbol, float]:
        return FrozenMap(zip(self.terms, self.coefficients.tolist(), strict=True))

    @property
    def expr(self) -> sympy.Expr:
        return Parametrised(self.template, self.parameters).substituted()

    def __repr__(self) -> str:
        return f"RivalLaw({expression_text(self.expr)}, probability={self.probability:.3g})"


@storable("removal")
@dataclass(frozen=True)
class Removal:
    """One parameter that pruning set to zero."""

    parameter: sympy.Symbol
    saliency: float
    log_evidence: float
    """After the next refit."""
    accepted: bool
    """False if it was tried past the most evident model, and so stays in the result."""


def plot_saliency(ax: "Axes | None", pruning: Sequence[Removal]) -> "Axes":
    if not pruning:
        raise InputError("Nothing was pruned, so there is no saliency to show. Fit with prune=True.")
    ax = axes(ax)
    ax.plot(range(1, len(pruning) + 1), [removal.saliency for removal in pruning], ".")
    ax.axvline(
        sum(removal.accepted for removal in pruning) + 0.5, color="0.4", linestyle="--", label="highest evidence"
    )
    ax.set_yscale("symlog", linthresh=0.01)
    ax.set(xlabel="parameters removed", ylabel="saliency", ylim=(0, None))
    ax.legend()
    return ax


def _table(title: str, rivals: Sequence[RivalLaw]) -> list[str]:
    rows = [
        [
            expression_text(r.expr),
            f"{r.complexity:.3g}",
            f"{r.rss:.4g}",
            f"{r.log_evidence:.1f}",
            f"{r.probability:.3g}",
        ]
        for r in rivals
    ]
    return [*aligned([[title, "complexity", "rss", "log evidence", "probability"], *rows]), ""]


@storable("law")
@dataclass(frozen=True, eq=False, repr=False)
class Law(NonlinearEquation):
    """An `Equation` with named `parameters`. Its `probability` is among the forms that were weighed."""

    ranking: tuple[RivalLaw, ...]
    front: tuple[RivalLaw, ...]
    """From simple to complex, each form that fits better than all simpler ones."""
    pruning: tuple[Removal, ...]

    def plot_saliency(self, *, ax: "Axes | None" = None) -> "Axes":
        """The saliency of each pruned parameter against the number removed."""
        return plot_saliency(ax, self.pruning)

    def summary(self) -> str:
        """The parameters, their errors, the rivals and the state of the search, as text."""
        rows = [row[:3] for row in estimate_rows(self.terms, self._form, {}, self.symbols)]
        lines = [repr(self), f"Form: {expression_text(self.template)}", ""]
        lines += [*aligned([["parameter", "value", "std. error"], *rows]), ""]
        lines += _table("model", self.ranking[:RIVALS_SHOWN])
        lines += _table("front", self.front) if len(self.front) > 1 else []
        if removed := [expression_text(removal.parameter) for removal in self.pruning if removal.accepted]:
            lines.append(f"Pruned: {', '.join(removed)}.")
        lines.append(f"R² = {self.r_squared:.6g} on {self.rows:,} rows ({self.rows_left_out:,} left out).")
        if self.chi_squared is None:
            lines.append(f"Noise: {self.noise.kind}, scale {self.noise.scale:.3g}.")
        else:
            lines.append(f"χ² = {self.chi_squared:.4g} on {self.degrees_of_freedom:,} degrees of freedom.")
        lines.append(f"Search: stopped by the {self.search.stopped_by} ({self.search.work:,} units of work).")
        return report(lines, self.warnings)
