"""sympy expressions as nested lists, read back through an allow-list and without evaluation."""

import math
from functools import cache
from typing import Any

import sympy

_CONSTANTS = {
    type(constant).__name__: constant
    for constant in (
        *(sympy.pi, sympy.E, sympy.I, sympy.EulerGamma, sympy.GoldenRatio, sympy.Catalan),
        *(sympy.oo, -sympy.oo, sympy.zoo, sympy.nan, sympy.true, sympy.false),
    )
}
_STRUCTURE = (sympy.Add, sympy.Mul, sympy.Pow, sympy.Mod, sympy.Max, sympy.Min, sympy.Piecewise)
_LOGIC = (sympy.Eq, sympy.Ne, sympy.Lt, sympy.Le, sympy.Gt, sympy.Ge, sympy.And, sympy.Or, sympy.Not)
_PAIR = sympy.functions.elementary.piecewise.ExprCondPair
# Nodes whose value has no more digits than their arguments together.
_TAME = (*_STRUCTURE, *_LOGIC, _PAIR, sympy.log, sympy.Abs, sympy.sin, sympy.cos, sympy.atan, sympy.tanh)
_FLOAT_BITS = 53
# Every float fits as a fraction, and arithmetic on such numbers is still instant.
_LONGEST_NUMBER = 4096
_LONGEST_VALUE = 1_000_000


@cache
def _operators() -> dict[str, type]:
    functions = (getattr(sympy.functions, name) for name in sympy.functions.__all__)
    classes = [function for function in functions if isinstance(function, sympy.FunctionClass)]
    return {operator.__name__: operator for operator in (*classes, *_STRUCTURE, *_LOGIC, _PAIR)}


def to_tree(node: sympy.Basic) -> Any:
    """Integers and floats stand for themselves. Anything else is [name, *arguments]."""
    name = type(node).__name__
    if isinstance(node, sympy.Rational):
        return node.p if node.q == 1 else ["Rational", node.p, node.q]
    if isinstance(node, sympy.Float):
        if node._prec == _FLOAT_BITS and node == sympy.Float(float(node)):
            return float(node)
        negative, mantissa, exponent, _ = node._mpf_
        return ["Float", int(-mantissa if negative else mantissa), int(exponent), node._prec]
    if type(node) is sympy.Symbol:
        assumptions = {} if node == sympy.Symbol(node.name) else node.assumptions0
        return [name, node.name, *([dict(sorted(assumptions.items()))] if assumptions else [])]
    if name in _CONSTANTS:
        return [name]
    if type(node) not in _operators().values():
        raise ValueError(f"{node} is not made of symbols, numbers and sympy's own functions")
    return [name, *map(to_tree, node.args)]


def from_tree(tree: Any) -> sympy.Basic:
    """The very same expression. A tree that is none raises ValueError or TypeError."""
    return _build(tree)[0]


def _build(tree: Any) -> tuple[sympy.Basic, float]:
    """The node, and a bound on the bits of the numbers that working it out would make."""
    match tree:
        case int(whole):
            return _build(["Rational", whole, 1])
        case float(value):
            return sympy.Float(value), abs(math.frexp(value)[1])
        case ["Rational", int(p), int(q)] if q > 0 and max(p.bit_length(), q.bit_length()) <= _LONGEST_NUMBER:
            return sympy.Rational(p, q), math.log2(max(abs(p), q))
        case ["Float", int(mantissa), int(exponent), int(bits)] if 0 < bits <= _LONGEST_NUMBER >= abs(exponent):
            number = sympy.Float(mantissa * sympy.Integer(2) ** exponent, precision=bits)
            return number, abs(exponent + mantissa.bit_length())
        case ["Symbol", str(name)]:
            return sympy.Symbol(name), 1
        case ["Symbol", str(name), dict(facts)] if all(isinstance(fact, bool) for fact in facts.values()):
            return sympy.Symbol(name, **facts), 1
        case [str(name)] if name in _CONSTANTS:
            return _CONSTANTS[name], 2
        case [str(name), *branches] if name in _operators() and branches:
            operator, built = _operators()[name], [_build(branch) for branch in branches]
            growth = _growth(operator, built)
            if growth > _LONGEST_VALUE:
                raise ValueError(f"a {name} in an expression is too large to work out")
            options = {} if operator is _PAIR else {"evaluate": False}
            return operator(*(node for node, _ in built), **options), growth
    raise ValueError(f"{str(tree)[:60]} is not an expression that symeq reads")


def _growth(operator: type, arguments: list[tuple[sympy.Basic, float]]) -> float:
    def size(node: sympy.Basic, bits: float) -> float:
        return 1.0 if node.free_symbols else abs(float(node)) if node.is_Number else 2.0 ** min(bits, 64)

    if operator is sympy.Pow:
        return max(arguments[0][1], 1) * max(size(*arguments[-1]), 1)
    total = sum(bits for _, bits in arguments)
    return total if operator in _TAME else total + sum(size(*argument) for argument in arguments) ** 1.5
