"""sympy expressions as numpy functions, without users' text ever reaching generated code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy
from sympy.core.function import AppliedUndef

from symeq.arrays import Floats
from symeq.errors import InputError


@lru_cache(maxsize=100_000)
def partial_derivative(expression: sympy.Expr, symbol: sympy.Symbol) -> sympy.Expr:
    """For real arguments, and away from the jumps of functions such as sign."""
    if symbol not in expression.free_symbols:
        return sympy.S.Zero
    real = {own: sympy.Dummy(real=True) for own in sorted(expression.free_symbols, key=str)}
    slope = expression.xreplace(real).diff(real[symbol]).replace(sympy.DiracDelta, lambda *_: sympy.S.Zero)
    return slope.xreplace({dummy: own for own, dummy in real.items()})


@lru_cache(maxsize=1024)
def _compile(expressions: tuple[sympy.Expr, ...], symbols: tuple[sympy.Symbol, ...]) -> Callable[..., Any]:
    whole = sympy.Tuple(*expressions)
    unknown = whole.atoms(AppliedUndef, sympy.Derivative, sympy.Integral) or whole.free_symbols - set(symbols)
    if unknown:
        raise InputError(f"{next(iter(unknown))} has no numerical value. Use sympy's own functions of the columns.")
    # Printed floats would keep only 15 digits, so they go in as arguments.
    floats = list(whole.atoms(sympy.Float))
    # A column named `e` or `pi` would shadow the constant, even with dummify.
    renamed = {old: sympy.Symbol(f"_v{place}") for place, old in enumerate([*floats, *symbols])}
    function = sympy.lambdify(
        list(renamed.values()), list(whole.xreplace(renamed)), ["scipy", "numpy"], docstring_limit=0
    )
    values = [np.float64(value) for value in floats]
    return lambda *arguments: function(*values, *arguments)


@dataclass(frozen=True)
class Functions:
    """Several expressions of the same symbols. Unlike a lambdified function, it pickles."""

    expressions: tuple[sympy.Expr, ...]
    symbols: tuple[sympy.Symbol, ...]

    def raw(self) -> Callable[..., Any]:
        """A function of one numpy argument per symbol, without the checks, for a solver's inner loop."""
        return _compile(self.expressions, self.symbols)

    def __call__(self, arguments: Sequence[Any] | Floats) -> Floats:
        """(expressions, *the arguments' common shape). Values that are not real are NaN, without a warning."""
        arrays = [np.asarray(argument, np.float64) for argument in arguments]
        shape = (
            arguments.shape[1:] if isinstance(arguments, np.ndarray) else np.broadcast_shapes(*map(np.shape, arrays))
        )
        out = np.empty((len(self.expressions), *shape))
        try:
            with np.errstate(all="ignore"):
                values = self.raw()(*arrays)
        except (NameError, TypeError, NotImplementedError) as error:
            raise InputError(f"A term uses a function that numpy and scipy cannot evaluate: {error}.") from error
        for place, value in enumerate(values):
            out[place] = np.where(np.imag(value) == 0, np.real(value), np.nan) if np.iscomplexobj(value) else value
        return out


@dataclass(frozen=True)
class Formula:
    """One expression as a function with one positional argument per symbol. Arguments broadcast."""

    expression: sympy.Expr
    symbols: tuple[sympy.Symbol, ...]

    def __call__(self, *arguments: Any) -> Any:
        if len(arguments) != len(self.symbols):
            names = ", ".join(symbol.name for symbol in self.symbols)
            raise InputError(f"Expected {len(self.symbols)} arguments ({names}), got {len(arguments)}.")
        return Functions((self.expression,), self.symbols)(arguments)[0]
