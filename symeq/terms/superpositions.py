"""The structure of a model with its numbers left out: trees of named vertices, their links, and their generation."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import sympy

from symeq.terms.primitives import EXP, LOG, POWER, REALS, ROOT, SUM, TIMES, Primitive, Span
from symeq.terms.trees import Call, Factor, Sum, inner_sums

Link = tuple[str, str]


class Vertex(NamedTuple):
    name: str
    children: tuple["Vertex", ...] = ()


def variable_names(count: int) -> list[str]:
    """Variables go by position, so that problems with other column names compare."""
    return ["x"] if count == 1 else [f"x{at}" for at in range(count)]


def _joined(name: str, children: Sequence[Vertex | None]) -> Vertex | None:
    """A flat, sorted sum or product. None stands for a constant."""
    flat = [part for child in children if child for part in (child.children if child.name == name else [child])]
    return Vertex(name, tuple(sorted(flat))) if len(flat) > 1 else next(iter(flat), None)


def _applied(name: str, children: Sequence[Vertex | None]) -> Vertex | None:
    varying = tuple(filter(None, children))
    return Vertex(name, varying) if varying else None


def of_expression(expr: sympy.Expr, columns: Sequence[str]) -> Vertex | None:
    """Numbers and symbols that name no column are left out, so a cos(b x + c) has the structure of cos x."""
    if expr.is_Symbol:
        return Vertex(variable_names(len(columns))[columns.index(expr.name)]) if expr.name in columns else None
    children = [of_expression(argument, columns) for argument in expr.args]
    if expr.is_Add or expr.is_Mul:
        return _joined(SUM if expr.is_Add else TIMES, children)
    if expr.is_Pow and children[1]:
        return _applied(EXP.name, [_joined(TIMES, [children[1], _applied(LOG.name, children[:1])])])
    return _applied(POWER if expr.is_Pow else type(expr).__name__, children)


def of_tree(tree: Sum, variables: Sequence[str]) -> Vertex | None:
    def of_factor(factor: Factor) -> Vertex | None:
        base, inner = factor.base, [of_tree(each, variables) for each in inner_sums(factor)]
        if isinstance(base, Call):
            inner = [_applied(base.primitive.name, inner)]
        vertex = Vertex(variables[base]) if isinstance(base, int) else inner[0]
        return vertex if factor[1:] == (1.0, False) else _applied(POWER, [vertex])

    return _joined(SUM, [_joined(TIMES, list(map(of_factor, term.factors))) for term in tree.terms])


def links(vertex: Vertex | None, parent: str = ROOT) -> set[Link]:
    if vertex is None:
        return set()
    return {(parent, vertex.name)}.union(*(links(child, vertex.name) for child in vertex.children))


def to_expression(
    vertex: Vertex, symbols: Sequence[sympy.Symbol], primitives: Sequence[Primitive], parameters: Iterator[sympy.Symbol]
) -> sympy.Expr:
    """Exponents and the primitives' own parameters take the next of `parameters`."""
    inner = [to_expression(child, symbols, primitives, parameters) for child in vertex.children]
    if not inner:
        return symbols[variable_names(len(symbols)).index(vertex.name)]
    if vertex.name in (SUM, TIMES):
        return (sympy.Add if vertex.name == SUM else sympy.Mul)(*inner)
    if vertex.name == POWER:
        return inner[0] ** next(parameters)
    primitive = next(each for each in primitives if each.name == vertex.name)
    return primitive.function(*inner, *itertools.islice(parameters, len(primitive.parameters)))


def _product_range(first: Span, second: Span) -> Span:
    corners = [a * b if a and b else 0.0 for a in first for b in second]
    return min(corners), max(corners)


def _is_redundant(vertex: Vertex) -> bool:
    """Whether a smaller tree, or another of this size, is the same model once numbers are put back."""
    name, below = vertex.name, [child.name for child in vertex.children]
    if name in (SUM, TIMES):
        bases = [child.children[0] if name == TIMES and child.name == POWER else child for child in vertex.children]
        return len(set(bases)) < len(bases) or (name == TIMES and below.count(EXP.name) > 1)
    return (name, below[0]) in {(POWER, POWER), (EXP.name, LOG.name), (LOG.name, EXP.name), (LOG.name, POWER)}


def _compositions(
    size: int, built: dict[int, dict[Vertex, Span]], primitives: Sequence[Primitive]
) -> Iterator[tuple[Vertex | None, Span]]:
    """The trees of `size` vertices over those built, each with an interval that holds its values."""
    for child, (low, _) in built[size - 1].items():
        yield Vertex(POWER, (child,)), (0.0, math.inf) if low >= 0 else REALS
    for primitive in primitives:
        lowest, highest = primitive.domain
        for sizes in itertools.product(range(1, size), repeat=primitive.arity):
            if sum(sizes) == size - 1:
                fitting = ([v for v, (a, b) in built[each].items() if lowest <= a and b <= highest] for each in sizes)
                yield from ((Vertex(primitive.name, kids), primitive.codomain) for kids in itertools.product(*fitting))
    for name, left_size in itertools.product((SUM, TIMES), range(1, size)):
        for left, one in built[left_size].items():
            # A sum grows by a child without a new vertex.
            for right, other in built.get(size - left_size - (left.name != name), {}).items():
                if right.name != name:
                    values = (one[0] + other[0], one[1] + other[1]) if name == SUM else _product_range(one, other)
                    yield _joined(name, [left, right]), values


def generate(
    domains: Sequence[Span],
    primitives: Sequence[Primitive],
    largest: int,
    keep: Callable[[list[Vertex]], list[Vertex]] = lambda trees: trees,
) -> Iterator[Vertex]:
    """Every admissible tree once, smallest first. `keep` may thin out each size before the next is built on it."""
    built = {1: dict(zip(map(Vertex, variable_names(len(domains))), domains, strict=True))}
    yield from built[1]
    for size in range(2, largest + 1):
        found = {
            tree: values for tree, values in _compositions(size, built, primitives) if tree and not _is_redundant(tree)
        }
        built[size] = {tree: found[tree] for tree in keep(list(found))}
        yield from built[size]
