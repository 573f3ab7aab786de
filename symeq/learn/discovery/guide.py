"""A structure prior as it bears on the search: its likely trees come first, and unlikely links wait."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from symeq.results.links import LinkMatrix
from symeq.terms.normal import normal
from symeq.terms.primitives import POWER, SUM, TIMES, Primitive
from symeq.terms.program import Program, Sample
from symeq.terms.superpositions import Vertex, links, of_tree, variable_names
from symeq.terms.trees import Factor, Factors, Sum, Term, call, total

_DRAWS, _STARTS = 40, 3
# The delay, in nats of complexity, for a link that the prior rules out.
_UNLIKELY_LINK = 4.0


def _draw(vertex: Vertex, sample: Sample, primitives: dict[str, Primitive], random: np.random.Generator) -> Factors:
    """The vertex with random numbers put back: a scale and an offset for each argument."""

    def terms(child: Vertex, reach: float) -> list[Term]:
        """Each varies by about `reach`."""
        parts = [_draw(each, sample, primitives, random) for each in (child.children if child.name == SUM else [child])]
        programs = (Program(total(Term(1.0, part)), sample) for part in parts)
        spans = (
            float(np.nan_to_num(np.ptp(program.evaluate(program.numbers)), posinf=0.0)) or 1.0 for program in programs
        )
        return [Term(random.choice([-reach, reach]) / span, part) for part, span in zip(parts, spans, strict=True)]

    def argument(child: Vertex, reach: float = 10.0) -> Sum:
        return total(Term(random.uniform(0.1, 3)), *terms(child, reach ** random.uniform(-0.1, 1)))

    if not vertex.children:
        return (Factor(variable_names(len(sample.inputs)).index(vertex.name)),)
    if vertex.name == TIMES:
        return tuple(factor for child in vertex.children for factor in _draw(child, sample, primitives, random))
    if vertex.name == SUM:
        return (Factor(total(*terms(vertex, 1.0))),)
    if vertex.name == POWER:
        return (Factor(argument(vertex.children[0]), float(random.choice([-2, -1, -1, 0.5, 2])), True),)
    primitive = primitives[vertex.name]
    return (
        Factor(call(primitive, *(argument(child, 60.0 if primitive.periodic else 10.0) for child in vertex.children))),
    )


@dataclass(frozen=True, eq=False)
class Guide:
    columns: int
    primitives: Sequence[Primitive]
    chances: LinkMatrix | None = None
    likely: Sequence[Vertex] = ()
    _delays: dict[str, float] = field(default_factory=dict)

    def starts(self, vertex: Vertex, sample: Sample, random: np.random.Generator) -> list[Sum]:
        """The best few of many random ways to put numbers into a tree."""
        primitives, programs = {primitive.name: primitive for primitive in self.primitives}, []
        for _ in range(_DRAWS):
            parts = vertex.children if vertex.name == SUM else [vertex]
            tree = normal(total(Term(1.0), *(Term(1.0, _draw(part, sample, primitives, random)) for part in parts)))
            program = Program(tree, sample)
            if math.isfinite(rss := program.rss(program.numbers)):
                programs.append((rss, program))
        return [program.fitted() for _, program in sorted(programs, key=lambda pair: pair[0])[:_STARTS]]

    def delay(self, tree: Sum, key: str) -> float:
        """The nats by which a tree is put off for its unlikely links."""
        if self.chances is None:
            return 0.0
        if key not in self._delays:
            found = sorted(links(of_tree(tree, variable_names(self.columns))))
            self._delays[key] = sum(_UNLIKELY_LINK * max(1 - 2 * self.chances[link], 0.0) for link in found)
        return self._delays[key]
