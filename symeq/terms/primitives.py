"""The functions from which `discover` builds superpositions. Sums, products and powers are always there."""

import math
import numbers
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from symeq.arrays import Floats
from symeq.errors import InputError
from symeq.options import check_count, check_positive, listing
from symeq.terms.functions import Functions
from symeq.terms.template import slopes

Span = tuple[float, float]
REALS: Span = (-math.inf, math.inf)
# What link matrices call the vertices that are not primitives.
ROOT, SUM, TIMES, POWER, VARIABLE = "*", "sum", "times", "power", "x"
_PROBES = np.array([0.3, 0.7])


@dataclass(frozen=True, eq=False)
class Primitive:
    """A basic function.

    Args:
        name: What link matrices call it.
        function: Builds its sympy expression from `arity` arguments, followed by its parameters.
        parameters: A typical value for each parameter of its own. Arguments get a fitted scale anyway.
        domain: The closed interval that every argument must stay in.
        codomain: The closed interval that holds its values.
        cost: Minus the log of its prior weight. A variable costs about 1 and `exp` costs 2.

    >>> Primitive("softplus", lambda u: sympy.log(1 + sympy.exp(u)), codomain=(0, math.inf)).arity
    1
    """

    name: str
    function: Callable[..., sympy.Expr]
    arity: int = 1
    parameters: tuple[float, ...] = ()
    domain: Span = REALS
    codomain: Span = REALS
    cost: float = 2.0

    def __post_init__(self) -> None:
        check_count("arity", self.arity)
        check_positive("cost", self.cost)
        for field in ("parameters", "domain", "codomain"):
            values = getattr(self, field)
            if not isinstance(values, tuple | list) or not all(isinstance(value, numbers.Real) for value in values):
                raise InputError(f"The {field} of {self.name!r} must be a tuple of numbers, not {values!r}.")
            if field != "parameters" and not (len(values) == 2 and values[0] < values[1]):
                raise InputError(f"The {field} of {self.name!r} must be (lowest, highest), not {values!r}.")
            object.__setattr__(self, field, tuple(map(float, values)))
        if not isinstance(self.name, str) or self.name in (ROOT, SUM, TIMES, POWER, VARIABLE):
            raise InputError(f"A primitive cannot be named {self.name!r}. Choose another text.")

    @cached_property
    def _functions(self) -> Functions:
        symbols = sympy.symbols(f"u:{self.arity + len(self.parameters)}")
        try:
            expr = self.function(*symbols)
        except (TypeError, AttributeError) as error:
            raise InputError(
                f"The function of {self.name!r} must take {len(symbols)} sympy expressions, its arguments and then "
                f"its parameters, and use sympy's functions on them: {error}."
            ) from error
        if not isinstance(expr, sympy.Expr):
            raise InputError(f"The function of {self.name!r} must return a sympy expression, not {expr!r}.")
        return Functions((expr, *slopes(expr, symbols)), symbols)

    def with_slopes(self, *arguments: Any) -> Floats:
        """The value, NaN outside the domain, and then the derivative by each argument and parameter."""
        out = self._functions(arguments)
        for argument in arguments[: self.arity]:
            out[0] = np.where((self.domain[0] <= argument) & (argument <= self.domain[1]), out[0], np.nan)
        return out

    def __call__(self, *arguments: Any) -> Floats:
        """At the typical values of its parameters."""
        return self.with_slopes(*arguments, *self.parameters)[0]

    @cached_property
    def parity(self) -> int:
        """1 if it is an even function of one argument, -1 if it is an odd one, and otherwise 0."""
        signs = (sign for sign in (1, -1) if self.arity == 1 and np.allclose(self(-_PROBES), sign * self(_PROBES)))
        return next(signs, 0)

    @cached_property
    def periodic(self) -> bool:
        return self.arity == 1 and np.allclose(self(_PROBES + 2 * np.pi), self(_PROBES))


EXP = Primitive("exp", sympy.exp, codomain=(0, math.inf))
LOG = Primitive("log", sympy.log, domain=(0, math.inf), cost=3.0)
SIN = Primitive("sin", sympy.sin, codomain=(-1, 1), cost=4.5)
COS = Primitive("cos", sympy.cos, codomain=(-1, 1), cost=4.5)
TANH = Primitive("tanh", sympy.tanh, codomain=(-1, 1), cost=5.0)
SINH = Primitive("sinh", sympy.sinh, cost=8.0)
COSH = Primitive("cosh", sympy.cosh, codomain=(1, math.inf), cost=7.0)
ASIN = Primitive("asin", sympy.asin, domain=(-1, 1), codomain=(-math.pi / 2, math.pi / 2), cost=6.5)
ATAN = Primitive("atan", sympy.atan, codomain=(-math.pi / 2, math.pi / 2), cost=6.5)
PRIMITIVES = (EXP, LOG, SIN, COS, TANH, SINH, COSH, ASIN, ATAN)


def as_primitives(given: Iterable[Any]) -> tuple[Primitive, ...]:
    """Primitives, from themselves or from sympy's functions of one argument."""
    if not isinstance(given, Iterable) or isinstance(given, str):
        raise InputError(f"`primitives` must be a list, such as [*symeq.PRIMITIVES, sympy.erf], not {given!r}.")
    known, primitives = {primitive.function: primitive for primitive in PRIMITIVES}, []
    for item in given:
        if isinstance(item, sympy.FunctionClass):
            item = known.get(item) or Primitive(item.__name__, item)
        if not isinstance(item, Primitive):
            raise InputError(f"{item!r} is no Primitive or sympy function. Sums, products and powers need no listing.")
        item(*[_PROBES] * item.arity)
        primitives.append(item)
    primitives = list(dict.fromkeys(primitives))
    names = [primitive.name for primitive in primitives]
    if len(set(names)) < len(names):
        raise InputError(f"Two primitives share a name: {listing(names, len(names))}. Rename one.")
    return tuple(primitives)
