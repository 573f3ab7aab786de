"""From the finalists of a search to forms that are fitted and judged on every row."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy

from symeq.arrays import Floats
from symeq.bayes.curve import triangle
from symeq.bayes.tangent import Judge, Tangent
from symeq.learn.discovery.fitting import EXACT, Fit
from symeq.learn.discovery.front import finalists
from symeq.learn.discovery.outliers import outlying
from symeq.learn.discovery.search import Search
from symeq.learn.laws.calibration import PASSES, Calibration, Task, scatter_on
from symeq.learn.laws.report import Form
from symeq.learn.laws.sampling import is_long, sample_of
from symeq.learn.laws.scatter import Scatter
from symeq.options import listing
from symeq.results.forms import parameter_symbols
from symeq.rows import Block
from symeq.terms import trees
from symeq.terms.normal import normal
from symeq.terms.program import Program, Sample
from symeq.terms.rewrite import nested_fractions, released, repivoted, shortest, without_minus
from symeq.terms.template import Template, slopes
from symeq.terms.trees import Sum, total

_RANKED, _RANKED_ON_MANY_ROWS = 15, 5
# Past the time limit, only so many forms are weighed.
_RANKED_LATE = 2
# Forms this many nats behind only fill the front, so on a long table a step or two will do for them.
_FAR_BEHIND, _FEW_PASSES = 30.0, 2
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
    others, suspects = sample_of(block), block[np.isin(block.positions, search.suspects)]
    rows = Block.join([others[~np.isin(others.positions, search.suspects)], suspects])
    scatter = Scatter.about(rows, _values(search.best.tree, rows), search.scatter.floor)
    sample = Sample.of(rows.values, rows.response, np.nan_to_num(scatter.scales))
    far = rows.positions[outlying(search.best.tree, sample, np.isin(rows.positions, search.suspects))].tolist()
    message = (
        f"Left out as outliers, since only a spike could fit them: rows {listing(far)}, counting from 0. Check them."
    )
    return (block[~np.isin(block.positions, far)], [message]) if far else (block, [])


def _idle_cost(tangent: Tangent) -> float:
    return _IDLE_NUMBER * (len(tangent.root) - tangent.rank)


def _are_twins(one: Form, other: Form) -> bool:
    same_fit = len(one.point) == len(other.point) and math.isclose(one.rss, other.rss, rel_tol=1e-9)
    return same_fit or one.template == other.template


def _shifts(tree: Sum) -> int:
    """How many brackets are a variable plus a constant."""
    bases = (factor.base for term in trees.all_terms(tree) for factor in term.factors)
    pairs = (base.terms for base in bases if isinstance(base, Sum) and len(base.terms) == 2)
    return sum(
        not a.free and not b.factors and [(type(f.base), f.exponent) for f in a.factors] == [(int, 1)] for a, b in pairs
    )


@dataclass(frozen=True, eq=False)
class Conclusion:
    task: Task
    symbols: Sequence[sympy.Symbol]
    """Of the block's variables."""
    taken: Sequence[sympy.Symbol]
    """Names that parameters must avoid."""

    def forms(self, search: Search) -> list[Form]:
        forms = self._in_time(self._on_sample(search))
        return self._in_time(self._on_all_rows(forms)) if is_long(self.task.block) else forms

    def _in_time(self, candidates: Iterable[Form]) -> list[Form]:
        """As many as the time allows. Of those with one template, or one model in two guises, the best."""
        forms: list[Form] = []
        for form in candidates:
            twins = [other for other in forms if _are_twins(form, other)]
            forms = [other for other in forms if other not in twins]
            forms.append(max([*twins, form], key=lambda each: each.score))
            if len(forms) >= _RANKED_LATE and self.task.runner.expired:
                break
        return forms

    def _on_sample(self, search: Search) -> Iterator[Form]:
        block, best, noise = sample_of(self.task.block), search.best, self.task.noise
        # Rounding is proportional to the response, but it is not noise.
        if best.rss > EXACT or noise == "proportional":
            fitted = _values(best.tree, block)
            scatter = Scatter.likeliest(block, np.where(np.isfinite(fitted), fitted, block.response), noise)
        else:
            scatter = Scatter.about(block, block.response, search.scatter.floor)
        sample = Sample.of(block.values, block.response, scatter.scales)
        standing = search.approximation_score()
        count = _RANKED_ON_MANY_ROWS if is_long(self.task.block) else _RANKED
        fits = finalists(search.archive.values(), standing or search.score, count, _FAR_BEHIND)
        # The closest approximation is kept for the front. On more rows, an exact coefficient of a law may not hold.
        spare = best if standing else Fit.of(released(best.tree), best.rss, len(self.symbols))
        for fit in fits if spare.key in {fit.key for fit in fits} else [*fits, spare]:
            options = (
                self._form(fit, tree, sample, scatter) for tree in (self._readable(fit.tree), fit.tree) if tree.terms
            )
            if form := next(filter(None, options), None):
                yield replace(form, standing=standing(fit) - _idle_cost(form.tangent)) if standing else form

    def _on_all_rows(self, forms: Sequence[Form]) -> Iterator[Form]:
        forms, scatter = sorted(forms, key=lambda form: -form.score), None
        for form in forms:
            template = Template(
                form.template, tuple(self.symbols), form.parameters, slopes(form.template, form.parameters)
            )
            scatter = scatter or scatter_on(self.task.block, template, form)
            passes = PASSES if form.score > forms[0].score - _FAR_BEHIND else _FEW_PASSES
            if fit := Calibration.polished(self.task, template, scatter, form.point, passes):
                yield replace(fit.form, complexity=form.complexity, log_prior=form.log_prior, standing=form.standing)

    def _readable(self, tree: Sum) -> Sum:
        """Without fractions in denominators, and with x + a in place of 1 + x/a."""
        columns = len(self.symbols)
        tree = shortest(tree, lambda each: trees.cost(each, columns) + _NESTED_FRACTION * nested_fractions(each))
        options = [tree, *map(normal, repivoted(tree))]
        tree = min(options, key=lambda each: (Fit.of(each, 1.0, columns).size, -_shifts(each)))
        return total(*map(without_minus, tree.terms))

    def _form(self, fit: Fit, tree: Sum, sample: Sample, scatter: Scatter) -> Form | None:
        program = Program(tree, sample)
        if not math.isfinite(program.fit(1e-12, 30)):
            return None
        program.rss(program.numbers)
        residuals, jacobian = program.residuals / sample.weights, program.jacobian() / sample.weights
        factor = triangle(jacobian, residuals, scatter.scales)
        if not np.isfinite(factor).all():
            return None
        parameters = parameter_symbols(len(jacobian), self.taken)
        tangent = Tangent.at(factor, Judge.of(sample.response, scatter.scales, self.task.known_noise, EXACT))
        return Form(
            trees.to_sympy(program.fitted(), self.symbols, iter(parameters)),
            tuple(parameters),
            program.numbers[program.free],
            residuals,
            scatter,
            tangent,
            fit.complexity,
            -fit.cost - _idle_cost(tangent),
        )
