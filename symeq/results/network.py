"""A pruned network, as equations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy
import sympy

from symeq.arrays import Floats
from symeq.errors import InputError
from symeq.results.base import Result
from symeq.results.classifier import log_odds_label
from symeq.results.forms import Label, Line
from symeq.results.kinds import storable
from symeq.results.law import Removal, plot_saliency
from symeq.results.predictions import likeliest_labels
from symeq.results.summary import report
from symeq.tables import read_inputs
from symeq.terms.functions import Formula

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _affine(weights: Floats, inputs: Sequence[sympy.Expr]) -> sympy.Expr:
    pairs = zip(weights.tolist(), [*inputs, sympy.S.One], strict=True)
    return sympy.Add(*(sympy.Float(weight) * each for weight, each in pairs if weight))


@storable("network")
@dataclass(frozen=True, eq=False, repr=False)
class Network(Result):
    """outputs = W₂ tanh(W₁ x), in the units of the data. For classes, the outputs go through a softmax."""

    response: sympy.Symbol
    symbols: tuple[sympy.Symbol, ...]
    columns: tuple[str, ...]
    classes: np.ndarray | None
    hidden_weights: Floats
    """(units, symbols + 1), each bias last. Pruned weights are zero."""
    output_weights: Floats
    """(outputs, units + 1)"""
    size: int
    """How many weights remain."""
    log_evidence: float
    pruning: tuple[Removal, ...]
    complete: bool
    """False if the time ran out."""
    rows: int
    rows_left_out: int
    settings: Mapping[str, Any]
    version: str

    @cached_property
    def _units(self) -> list[sympy.Expr]:
        return [sympy.tanh(_affine(row, self.symbols), evaluate=False) for row in self.hidden_weights]

    @cached_property
    def expr(self) -> Any:
        """The response as one sympy expression, or a tuple with the log-odds of each class."""
        outputs = tuple(_affine(row, self._units) for row in self.output_weights)
        return outputs[0] if self.classes is None else outputs

    def lambdify(self) -> Any:
        """`expr` as numpy functions, with one argument for each of `symbols`."""
        if self.classes is None:
            return Formula(self.expr, self.symbols)
        return tuple(Formula(expr, self.symbols) for expr in self.expr)

    def _outputs(self, X: Any) -> Floats:
        first, second = self.hidden_weights, self.output_weights
        needed = [symbol for symbol, column in zip(self.symbols, first.T, strict=False) if column.any()]
        values = read_inputs(X, self.symbols, self.columns, needed)
        return np.tanh(values.T @ first[:, :-1].T + first[:, -1]) @ second[:, :-1].T + second[:, -1]

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes). A blank input gives NaN."""
        if self.classes is None:
            raise InputError('This network predicts a number. Fit it with family="multinomial" for classes.')
        return scipy.special.softmax(self._outputs(X), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """The response or the likeliest label of each row. A blank input gives NaN or None."""
        outputs = self._outputs(X)
        return outputs[:, 0] if self.classes is None else likeliest_labels(self.classes, outputs)

    def summary(self) -> str:
        """The equations, and what pruning left."""
        removed = sum(removal.accepted for removal in self.pruning)
        state = f"{self.size} weights remain and {removed} were pruned. Log evidence {self.log_evidence:.1f}"
        state += f" on {self.rows:,} rows ({self.rows_left_out:,} left out)."
        return report([repr(self), "", state + ("" if self.complete else " Stopped by the time limit.")])

    def plot_saliency(self, *, ax: "Axes | None" = None) -> "Axes":
        """The saliency of each removed weight against the number removed."""
        return plot_saliency(ax, self.pruning)

    def _lines(self) -> Sequence[Line]:
        taken = {symbol.name for symbol in (self.response, *self.symbols)}
        names = (sympy.Symbol(f"h{at}") for at in count(1) if f"h{at}" not in taken)
        hidden = list(zip(names, self._units, strict=False))
        lefts: list[sympy.Expr | Label] = [self.response]
        if self.classes is not None:
            lefts = [log_odds_label(label) for label in self.classes]
        rights = (_affine(row, [name for name, _ in hidden]) for row in self.output_weights)
        return [*zip(lefts, rights, strict=True), *hidden]
