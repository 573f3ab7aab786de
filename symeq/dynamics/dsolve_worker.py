"""Run as a script, so that it can be killed: reads a system from stdin and writes its solution to stdout."""

import pickle
import sys
from typing import Any

import sympy


def _solve(time: sympy.Symbol, states: list[sympy.Symbol], rhs: list[sympy.Expr], start: Any) -> list[sympy.Expr]:
    """`start` is empty, or a time and then the states."""
    paths = [sympy.Function(state.name)(time) for state in states]
    rates = [rate.xreplace(dict(zip(states, paths, strict=True))) for rate in rhs]
    conditions = start and {path.subs(time, start[0]): value for path, value in zip(paths, start[1:], strict=True)}
    # A chain x' = v, v' = f is one equation of higher order, for which sympy knows far more solutions.
    if rhs[:-1] == states[1:]:
        chain = [paths[0].diff(time, order) for order in range(len(states) + 1)]
        equation = sympy.Eq(chain[-1], rhs[-1].xreplace(dict(zip(states, chain, strict=False))))
        conditions = start and {part.subs(time, start[0]): value for part, value in zip(chain, start[1:], strict=False)}
        solution = sympy.dsolve(equation, paths[0], ics=conditions or None)
        solution = solution[-1] if isinstance(solution, list) and start else solution
        solved = {path: solution.rhs.diff(time, order) for order, path in enumerate(paths) if solution.lhs == paths[0]}
    else:
        equations = [sympy.Eq(path.diff(time), rate) for path, rate in zip(paths, rates, strict=True)]
        solved = {solution.lhs: solution.rhs for solution in sympy.dsolve(equations, paths, ics=conditions or None)}
    answer = [solved[path] for path in paths]
    unfixed = start and sympy.Tuple(*answer).free_symbols - sympy.Tuple(time, *rhs, *start).free_symbols
    if unfixed or sympy.Tuple(*answer).has(*paths, sympy.Integral, sympy.Order):
        raise NotImplementedError
    # Constants fixed by a start come back as logarithms inside exponentials.
    return [path.replace(sympy.exp, lambda power: sympy.exp(sympy.expand_mul(power))) for path in answer]


if __name__ == "__main__":
    sys.stdout.buffer.write(pickle.dumps(_solve(*pickle.loads(sys.stdin.buffer.read()))))
