"""Structure learning: from solved problems to the likely tree of a new one."""

import heapq
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy
import sympy

from symeq.arrays import Floats, frozen
from symeq.bayes.smoother import fit_smoother, similarities
from symeq.errors import InputError
from symeq.learn.observations import Observations
from symeq.options import check_count, listing, name_of
from symeq.parallel import Runner
from symeq.results.base import Result
from symeq.results.forms import Line, parameter_symbols
from symeq.results.kinds import storable
from symeq.results.links import LinkMatrix
from symeq.rows import Block
from symeq.tables import Table
from symeq.terms.primitives import PRIMITIVES, REALS, ROOT, Primitive, Span, as_primitives
from symeq.terms.signature import FEWEST_ROWS, signature
from symeq.terms.superpositions import Link, Vertex, generate, links, of_expression, to_expression, variable_names

_MOST_PROBLEMS = 3000
_LARGEST_TREE, _BEAM = 10, 40
# No link is taken as certain or impossible.
_LEAST_CHANCE = 0.01


def _matrix(chances: Mapping[Link, float]) -> LinkMatrix:
    functions = sorted({parent for parent, _ in chances} - {ROOT})
    parents, children = (ROOT, *functions), (*functions, *sorted({child for _, child in chances} - {*functions}))
    return LinkMatrix(parents, children, frozen([[chances.get((a, b), 0.0) for b in children] for a in parents]))


def _structure(model: Any, columns: Sequence[str]) -> Vertex:
    expr = getattr(model, "expr", model) if isinstance(model, Result) else model
    vertex = of_expression(expr, columns) if isinstance(expr, sympy.Expr) else None
    if vertex is None:
        raise InputError(f"A model must be a sympy expression in the variables {listing(columns)}, not {model!r}.")
    return vertex


def link_matrix(model: Any, variables: Sequence[Any]) -> LinkMatrix:
    """The link matrix of an expression's tree. Numbers, and symbols that are not among `variables`, do not count.

    >>> x = sympy.Symbol("x")
    >>> link_matrix(sympy.log(x) + x * sympy.sin(2 * x), [x])["times", "sin"]
    1.0
    """
    return _matrix(dict.fromkeys(links(_structure(model, [name_of(each) for each in variables])), 1.0))


def _expression(vertex: Vertex, symbols: Sequence[sympy.Symbol], primitives: Sequence[Primitive]) -> sympy.Expr:
    return to_expression(vertex, symbols, primitives, iter(parameter_symbols(100, symbols)))


def superpositions(
    variables: Mapping[Any, Span] | Sequence[Any], size: int, primitives: Iterable[Any] = PRIMITIVES
) -> Iterator[sympy.Expr]:
    """Each admissible superposition of up to `size` vertices once, smallest first.

    `variables` may map each to its range. A function takes only arguments whose values lie in its domain.

    >>> list(superpositions({"x": (-1, 1)}, 2, [sympy.log, sympy.exp]))
    [x, x**c1, exp(x)]
    """
    check_count("size", size)
    domains = variables if isinstance(variables, Mapping) else dict.fromkeys(variables, REALS)
    symbols, functions = (
        [sympy.Symbol(each) if isinstance(each, str) else each for each in domains],
        as_primitives(primitives),
    )
    found = (_expression(tree, symbols, functions) for tree in generate(list(domains.values()), functions, size))
    # sympy knows more identities than the generator, such as sin(asin(u)) = u.
    return sympy.utilities.iterables.uniq(found)


def _read(X: Any, y: Any, names: Sequence[Any] | None) -> Observations:
    return Observations.read(Table.read(X, names), y, None)


def _signature(block: Block) -> Floats:
    if len(block) < FEWEST_ROWS:
        raise InputError(f"Structure learning needs at least {FEWEST_ROWS} rows in each data set, not {len(block)}.")
    return signature(block.values, block.response)


def likely_trees(
    chances: LinkMatrix, inputs: Floats, primitives: Sequence[Primitive], count: int, runner: Runner
) -> list[Vertex]:
    """The most probable admissible trees, by a beam search. Of trees with the same links, the smallest stands."""
    logits = scipy.special.logit(np.clip(chances.values, _LEAST_CHANCE, 1 - _LEAST_CHANCE)).ravel().tolist()
    odds = dict(zip(itertools.product(chances.parents, chances.children), logits, strict=True))

    def merit(found: Iterable[Link]) -> float:
        return math.fsum(odds.get(link, math.log(_LEAST_CHANCE)) for link in found)

    def keep(trees: list[Vertex]) -> list[Vertex]:
        return heapq.nlargest(
            0 if runner.expired else _BEAM, trees, key=lambda tree: merit(links(tree) - {(ROOT, tree.name)})
        )

    domains = list(zip(inputs.min(axis=1).tolist(), inputs.max(axis=1).tolist(), strict=True))
    smallest: dict[frozenset[Link], Vertex] = {}
    for tree in generate(domains, [each for each in primitives if each.name in chances.children], _LARGEST_TREE, keep):
        smallest.setdefault(frozenset(links(tree)), tree)
    return [smallest[found] for found in heapq.nlargest(count, smallest, key=merit)]


@storable("structure prior")
@dataclass(frozen=True, eq=False, repr=False)
class StructurePrior(Result):
    """Link probabilities as a function of the shape of the data. It prints the share of problems with each link."""

    shares: LinkMatrix
    variables: int
    centre: Floats
    spread: Floats
    signatures: Floats
    """Of the solved problems, standardised."""
    width: float
    weights: Floats

    def chances(self, block: Block) -> LinkMatrix:
        if len(block.values) != self.variables:
            raise InputError(
                f"This prior was learnt from problems of {self.variables} variables, but the data has "
                f"{len(block.values)}. Give the same variables in the same order."
            )
        features = (_signature(block) - self.centre) / self.spread
        change = similarities(features[None], self.signatures, self.width) @ self.weights
        values = np.clip(self.shares.values + change.reshape(self.shares.values.shape), 0.0, 1.0)
        return LinkMatrix(self.shares.parents, self.shares.children, frozen(values))

    def chances_among(self, block: Block, varying: Sequence[int]) -> LinkMatrix:
        """For a search among these variables alone. The solved problems may have had the constant ones, or not."""
        if len(block.values) != self.variables:
            return self.chances(replace(block, values=block.values[list(varying)]))
        whole, old = self.chances(block), variable_names(self.variables)
        new = dict(zip((old[at] for at in varying), variable_names(len(varying)), strict=True))
        kept = [at for at, child in enumerate(whole.children) if child in new or child not in old]
        children = tuple(new.get(whole.children[at], whole.children[at]) for at in kept)
        return LinkMatrix(whole.parents, children, whole.values[:, kept])

    def links(self, X: Any, y: Any, *, names: Sequence[Any] | None = None) -> LinkMatrix:
        """The probability of each link for a new data set."""
        return self.chances(_read(X, y, names).sample)

    def most_probable(
        self, X: Any, y: Any, *, primitives: Iterable[Any] = PRIMITIVES, names: Sequence[Any] | None = None
    ) -> sympy.Expr:
        """The most probable admissible superposition for a new data set, without scales and offsets."""
        data, functions = _read(X, y, names), as_primitives(primitives)
        tree = likely_trees(self.chances(data.sample), data.sample.values, functions, 1, Runner())[0]
        return _expression(tree, data.symbols, functions)

    def _lines(self) -> Sequence[Line]:
        return self.shares._lines()


def learn_structure(problems: Iterable[tuple[Any, Any, Any]], *, names: Sequence[Any] | None = None) -> StructurePrior:
    """Learn link probabilities from solved problems, each (X, y, model) with the same number of variables.

    A model is a sympy expression or a fitted equation. The result can be the `prior` of `discover`.
    """
    trees: list[set[Link]] = []
    features, counts = [], set()
    for problem in problems:
        if not isinstance(problem, tuple | list) or len(problem) != 3 or len(trees) == _MOST_PROBLEMS:
            raise InputError(f"Give up to {_MOST_PROBLEMS:,} solved problems, each as (X, y, model).")
        data = _read(problem[0], problem[1], names)
        features.append(_signature(data.sample))
        trees.append(links(_structure(problem[2], [symbol.name for symbol in data.symbols])))
        counts.add(len(data.symbols))
    if len(counts) != 1:
        raise InputError(f"Give at least one problem, and the same number of variables in each, not {sorted(counts)}.")
    layout = _matrix(dict.fromkeys(set().union(*trees), 1.0))
    present = np.array(
        [[link in tree for link in itertools.product(layout.parents, layout.children)] for tree in trees]
    )
    shares, centre, spread = present.mean(axis=0), np.mean(features, axis=0), np.std(features, axis=0)
    spread[spread < 1e-9] = 1.0
    signatures = (features - centre) / spread
    width, weights = fit_smoother(signatures, present - shares)
    matrix = LinkMatrix(layout.parents, layout.children, frozen(shares.reshape(layout.values.shape)))
    return StructurePrior(
        matrix, counts.pop(), frozen(centre), frozen(spread), frozen(signatures), width, frozen(weights)
    )
