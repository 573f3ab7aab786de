"""From the finalists of a search to forms that are fitted and judged on every row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy

from symeq.arrays import Floats
from symeq.bayes.tangent import Judge, Tangent
from symeq.learn.discovery.fitting import EXACT, Fit
from symeq.learn.discovery.outliers import outlying
from symeq.learn.discovery.search import Search
from symeq.learn.laws.report import Form
from symeq.learn.laws.scatter import Scatter
from symeq.options import listing
from symeq.results.forms import parameter_symbols
from symeq.rows import Block
from symeq.terms import trees
from symeq.terms.normal import normal
from symeq.terms.program import Program, Sample
from symeq.terms.rewrite import nested_fractions, released, repivoted, shortest, without_minus
from symeq.terms.trees import Sum, Term, total

_RANKED, _RANKED_ON_MANY_ROWS, _MANY_ROWS = 15, 4, 20_000
# In nats. More than the variable that clearing such a fraction adds.
_NESTED_FRACTION = 8.0
# In nats. The evidence does not count a number that the data cannot see.
_IDLE_NUMBER = 30.0


def _values(tree: Sum, block: Block) -> Floats:
    program = Program(tree, Sample.of(block.values, block.response, block.scales))
    return program.evaluate(program.numbers)


def without_outliers(block: Block, search: Search) -> tuple[Block, list[str]]:
    """Rows that the search set aside come back unless they are far from its law."""
    if not search.suspects:
        return block, []
    fitted, floor = _values(search.best.tree, block), search.scatter.floor
    scales = block.scales if floor is None else block.scales / np.hypot(fitted, floor)
    sample = Sample.of(block.values, block.response, np.nan_to_num(scales))
    far = outlying(search.best.tree, sample, np.isin(block.positions, search.suspects))
    message = (
        f"Left out as outliers, since only a spike could fit them: rows {listing(block.positions[far].tolist())}, "
        "counting from 0. Check them."
    )
    return block[~far], [message] if far.any() else []


def _shifts(tree: Sum) -> int:
    """How many brackets are a variable plus a constant."""
    bases = (factor.base for term in trees.all_terms(tree) for factor in term.factors)
    pairs = (base.terms for base in bases if isinstance(base, Sum) and len(base.terms) == 2)
    return sum(
        not a.free and not b.factors and [(type(f.base), f.exponent) for f in a.factors] == [(int, 1)] for a, b in pairs
    )


@dataclass(frozen=True, eq=False)
class Conclusion:
    block: Block
    symbols: Sequence[sympy.Symbol]
    """Of the block's variables."""
    taken: Sequence[sympy.Symbol]
    """Names that parameters must avoid."""
    noise: str
    known_noise: bool

    def forms(self, search: Search) -> list[Form]:
        block, best = self.block, search.best
        scatter = Scatter(block.scales)
        # Rounding is proportional to the response, but it is not noise.
        if best.rss > EXACT or self.noise == "proportional":
            fitted = _values(best.tree, block)
            scatter = Scatter.likeliest(block, np.where(np.isfinite(fitted), fitted, block.response), self.noise)
        elif search.scatter.floor is not None:
            scatter = Scatter(block.scales / np.hypot(block.response, search.scatter.floor), search.scatter.floor)
        sample = Sample.of(block.values, block.response, scatter.scales)
        fits = search.finalists(_RANKED if len(block) <= _MANY_ROWS else _RANKED_ON_MANY_ROWS)
        # On more rows than the search saw, an exact coefficient may not hold, nor a tree be defined.
        spare = [Fit.of(tree, best.rss, len(self.symbols)) for tree in (released(best.tree), total(Term(1.0)))]
        forms: dict[sympy.Expr, Form] = {}
        for fit in {fit.key: fit for fit in spare + fits}.values():
            options = (
                self._form(fit, tree, sample, scatter) for tree in (self._readable(fit.tree), fit.tree) if tree.terms
            )
            if form := next(filter(None, options), None):
                forms[form.template] = max(form, forms.get(form.template, form), key=lambda each: each.score)
        return list(forms.values())

    def _readable(self, tree: Sum) -> Sum:
        """Without fractions in denominators, and with x + a in place of 1 + x/a."""
        columns = len(self.symbols)
        tree = shortest(tree, lambda each: trees.cost(each, columns) + _NESTED_FRACTION * nested_fractions(each))
        options = [tree, *map(normal, repivoted(tree))]
        tree = min(options, key=lambda each: (Fit.of(each, 1.0, columns).size, -_shifts(each)))
        return total(*map(without_minus, tree.terms))

    def _form(self, fit: Fit, tree: Sum, sample: Sample, scatter: Scatter) -> Form | None:
        program = Program(tree, sample)
        if not math.isfinite(program.fit(1e-12, 30 if len(sample) <= _MANY_ROWS else 4)):
            return None
        unit = scatter.scales[0] / sample.weights[0]
        rss = program.rss(program.numbers) * unit**2
        residuals, jacobian = program.residuals / sample.weights, program.jacobian() * unit
        if not np.isfinite(jacobian).all():
            return None
        judge = Judge.of(sample.response, scatter.scales, self.known_noise, EXACT)
        parameters = parameter_symbols(len(jacobian), self.taken)
        tangent = Tangent.at(jacobian, rss, scatter.scales, judge)
        return Form(
            trees.to_sympy(program.fitted(), self.symbols, iter(parameters)),
            tuple(parameters),
            program.numbers[program.free],
            residuals,
            scatter,
            tangent,
            fit.complexity,
            -fit.cost - _IDLE_NUMBER * (len(jacobian) - tangent.rank),
        )
