"""An expression with parameters, as functions of arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy

from symeq.arrays import Flags, Floats
from symeq.terms.functions import Functions, partial_derivative


def slopes(expr: sympy.Expr, symbols: Sequence[sympy.Symbol]) -> tuple[sympy.Expr, ...]:
    """Term by term, since sympy would go through a whole long sum for each symbol."""
    terms = [(term, term.free_symbols) for term in sympy.Add.make_args(expr)]
    return tuple(
        sympy.Add(*(partial_derivative(term, symbol) for term, own in terms if symbol in own)) for symbol in symbols
    )


@dataclass(frozen=True, eq=False)
class Template:
    expr: sympy.Expr
    symbols: tuple[sympy.Symbol, ...]
    parameters: tuple[sympy.Symbol, ...]
    slopes: tuple[sympy.Expr, ...]

    @classmethod
    def of(cls, expr: sympy.Expr, symbols: Sequence[sympy.Symbol]) -> "Template":
        """Every symbol of `expr` that is not among `symbols` is a parameter. They go in order of name."""
        parameters = sorted(expr.free_symbols - set(symbols), key=lambda symbol: (len(symbol.name), symbol.name))
        return cls(expr, tuple(symbols), tuple(parameters), slopes(expr, parameters))

    def linear(self, eligible: Flags) -> Flags:
        """Eligible parameters in which the expression is linear, all at once."""
        chosen: set[sympy.Symbol] = set()
        for parameter, slope, allowed in zip(self.parameters, self.slopes, eligible, strict=True):
            if allowed and not slope.free_symbols & {parameter, *chosen}:
                chosen.add(parameter)
        return np.array([parameter in chosen for parameter in self.parameters], np.bool_)

    def __call__(self, inputs: Floats, point: Floats, wanted: Flags) -> tuple[Floats, Floats]:
        """The value on each row, and (wanted parameters, rows) of its derivatives."""
        expressions = (self.expr, *(slope for slope, keep in zip(self.slopes, wanted, strict=True) if keep))
        out = Functions(expressions, (*self.symbols, *self.parameters))([*inputs, *point])
        out = np.broadcast_to(out.reshape(len(expressions), -1), (len(expressions), inputs.shape[1]))
        # Where the value is defined, 0 * log(0) and inf / inf in a derivative stand for a limit of zero.
        return out[0], np.where(np.isfinite(out[1:]), out[1:], 0.0)
