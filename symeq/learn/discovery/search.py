"""Best-first search along the front of accuracy against complexity."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from symeq.arrays import Floats
from symeq.bayes.starts import spanning_rows
from symeq.learn.discovery import seeds
from symeq.learn.discovery.atoms import Atoms
from symeq.learn.discovery.effort import Effort, Spent
from symeq.learn.discovery.fitting import EXACT, Fit, Fitter
from symeq.learn.discovery.front import SAME_RSS, finalists, pareto_front
from symeq.learn.discovery.guide import Guide
from symeq.learn.discovery.moves import Moves
from symeq.learn.discovery.outliers import spikes
from symeq.learn.laws.report import misfits
from symeq.learn.laws.scatter import Scatter
from symeq.rows import Block
from symeq.terms import trees
from symeq.terms.normal import normal
from symeq.terms.program import Program, Sample
from symeq.terms.rewrite import multiplied_out, released, repivoted, shortest
from symeq.terms.trees import Sum, Term, total

# Candidates are tried on a few rows, and the promising ones judged on many.
_QUICK_ROWS, _JUDGED_ROWS = 200, 2000
# While a model still misfits, every detail is significant. Judged as if on this many rows, it stays simple.
_BOLD_ROWS = 25
_ATTEMPTS, _MOST_SUSPECTS = 2, 5
_BEST_KEPT, _FRONT_KEPT, _CLOSE_KEPT, _RIVALS_KEPT = 3, 3, 12, 4
_CLOSE = 12.0
_CONTENDER = 15.0
# Parents are chosen in three ways, each with a third of the work: the best, those near the front, and the simplest.
_STRICTNESS = (math.inf, 15.0, 2.0)
_APPROXIMATION_ROWS = 30
# An approximation is not made longer to get closer than this share of the response's spread.
_CLOSE_ENOUGH = 3e-4
_LAST_DIGIT = 1e-28
_REWEIGHTING_GAIN, _MOST_REWEIGHTINGS, _KEPT_ON_REWEIGHTING = 4.0, 8, 60
# Once the residuals are noise, the fits spent on looking for a better form double with every so much complexity.
_PATIENCE, _PATIENCE_DOUBLING, _MOST_PATIENCE = 80, 6.0, 6000


def _fitters(block: Block, scatter: Scatter, effort: Effort) -> tuple[Fitter, Fitter]:
    """A careful one on all these rows, and a quick one on the first few."""
    few = slice(_QUICK_ROWS)
    quick = Sample.of(block.values[:, few], block.response[few], scatter.scales[few])
    judged = Sample.of(block.values, block.response, scatter.scales)
    return Fitter.of(judged, effort, 1e-6, 60), Fitter.of(quick, effort, 1e-3, 25)


class Search:
    def __init__(self, block: Block, noise: str, effort: Effort, seed: int, guide: Guide) -> None:
        self._random = np.random.default_rng(seed)
        self._block = block[spanning_rows(block.values, _JUDGED_ROWS, self._random)]
        self._noise, self._effort, self._guide = noise, effort, guide
        self.archive: dict[str, Fit] = {}
        self._attempts: Counter[str] = Counter()
        self._pool: dict[str, Fit] = {}
        self._refined: dict[str, float] = {}
        self._promoted: dict[str, float] = {}
        self._expanded: set[str] = set()
        self._tested: tuple[Fit | None, bool] = None, True
        self._reweightings, self._improved_at = 0, 0
        self.suspects: list[int] = []
        """The positions of the rows that were set aside."""
        self.scatter = Scatter(self._block.scales)
        self._judge, self._quick = _fitters(self._block, self.scatter, effort)
        self.best = Fit.of(total(Term(1.0)), self._judge.spread, len(block.values))
        self._enter(self.best)
        self._atoms = Atoms(self._quick.sample, self._block.values, guide.primitives, effort)

    def score(self, fit: Fit) -> float:
        return self._judge.score(fit, len(self._block))

    def approximation_score(self) -> Callable[[Fit], float] | None:
        """What to rank by if even the best fit is not the law. The evidence would take its misfit for noise.

        Only so many rows count as would let that misfit pass unseen, so details far smaller buy no term.
        """
        if not self.misfits():
            return None
        residuals, rows = self._residuals(self.best), len(self._block) // 2
        # A law of more variables is longer, and needs more rows to pay for it.
        fewest = _APPROXIMATION_ROWS * (1 + len(trees.variables(self.best.tree))) // 2
        while rows > fewest and self._has_pattern(residuals, slice(-rows, None)):
            rows //= 2
        rows, enough = min(max(rows, fewest), len(self._block)), _CLOSE_ENOUGH**2 * self._judge.spread
        return lambda fit: self._judge.score(replace(fit, rss=fit.rss + enough), rows)

    def run(self) -> str:
        """Search until there is a reason to stop, and return it."""
        spent = dict.fromkeys(_STRICTNESS, 0)
        try:
            for candidates in self._seeds():
                self._consider(candidates)
                if self.best.rss <= EXACT:
                    break
            while not self._is_settled():
                strictness, before = min(spent, key=spent.__getitem__), self._effort.fits
                if (parent := self._next_parent(strictness)) is None:
                    return "end of the candidates"
                self._expanded.add(parent.key)
                if parent is self.best and parent.rss > EXACT and not self.misfits():
                    self._enter_siblings(parent)
                moves = Moves(parent.tree, self._atoms)
                self._consider(itertools.chain(moves.edits(), moves.growths() if parent.rss > EXACT else ()))
                spent[strictness] += self._effort.fits - before + 1
        except Spent:
            return "time limit" if self._effort.runner.expired else "budget"
        return "exact fit" if self.best.rss <= EXACT else "noise test"

    def _seeds(self) -> Iterator[Iterable[Sum]]:
        yield [seeds.power_product(self._quick.sample), total(Term(1.0))]
        for vertex in self._guide.likely:
            yield self._guide.starts(vertex, self._quick.sample, self._random)
        yield (seeds.power_product(self._quick.sample, factors) for factors in self._atoms.calls)
        yield seeds.shaped_products(self._atoms)
        for prefactor, done in seeds.splits(self._judge.sample):
            yield seeds.transformed_sums(self._atoms, prefactor, done, self._effort.runner)
        yield seeds.single_shapes(self._atoms)

    def _consider(self, candidates: Iterable[Sum]) -> None:
        """Fit them quickly, and refine the best and the simplest good ones."""
        fits: list[Fit] = []
        tried = set()
        for tree in map(normal, candidates):
            name = trees.key(tree)
            if self._attempts[name] < _ATTEMPTS or name in tried:
                self._attempts[name] += name not in tried
                tried.add(name)
                fits += filter(None, [self._quick(tree)])
        rows = len(self._quick.sample)
        fits.sort(key=lambda fit: self._guide.delay(fit.tree, fit.key) - self._quick.score(fit, rows))
        distinct = list({round(math.log(fit.rss), 3): fit for fit in reversed(fits)}.values())
        best = [fit for fit in fits if fit in distinct][:_BEST_KEPT]
        front = [fit for fit in pareto_front(fits) if fit not in best]
        front.sort(key=lambda fit: -self._quick.score(fit, min(_BOLD_ROWS, rows)))
        # A few rows cannot tell apart the forms that are about as good as the best so far, but all rows may.
        bar = max((self._quick.score(fit, rows) for fit in self._pool.values()), default=math.inf) - _CLOSE
        close = [fit for fit in fits if self._quick.score(fit, rows) > bar and not self.misfits()]
        for fit in dict.fromkeys(best + front[:_FRONT_KEPT] + close[:_CLOSE_KEPT]):
            self._refine(fit)
        # As they are, too: a rival that simplifies to the best fit still has its own share of the probability.
        for fit in close[:_RIVALS_KEPT]:
            self._promote(fit)
        for fit in fits:
            self._remember(fit)
        self._set_spikes_aside()
        self._reconsider_noise()

    def _remember(self, quick: Fit) -> None:
        if quick.key not in self._pool or quick.rss < self._pool[quick.key].rss:
            self._pool[quick.key] = quick

    def _refine(self, fit: Fit) -> None:
        """Simplify the fit, both as it is and with all its exponents set free."""
        if fit.rss > 0.9 * self._refined.get(fit.key, math.inf):
            return
        self._refined[fit.key] = fit.rss
        options, rows = [fit], len(self._quick.sample)
        if fit.rss > EXACT:
            loose = self._quick(released(fit.tree, self._positive(fit)))
            options += [loose] if loose is not None and loose.rss < 0.9 * fit.rss else []
        for option in options:
            careful = self._quick.snap(option, rows)
            for simple in dict.fromkeys([careful, self._quick.snap(careful, min(_BOLD_ROWS, rows))]):
                self._promote(self._shortened(simple, self._quick))

    def _positive(self, fit: Fit) -> list[int]:
        """Its variables that can have any power."""
        return [at for at in sorted(trees.variables(fit.tree)) if (self._block.values[at] > 0).all()]

    def _enter_siblings(self, fit: Fit) -> None:
        for powers in ([], self._positive(fit)):
            for sibling in self._judge.siblings(fit, len(self._block), powers):
                self._enter(self._shortened(sibling, self._judge))

    def _shortened(self, fit: Fit, fitter: Fitter) -> Fit:
        short = shortest(normal(fit.tree), lambda tree: trees.cost(tree, len(self._block.values)))
        other = None if trees.key(short) == fit.key else fitter(short)
        return other if other is not None and other.rss < 1.01 * fit.rss else fit

    def _promote(self, quick: Fit) -> None:
        """Judge a fit on many rows, and simplify it there if it could be the best."""
        self._remember(quick)
        if quick.rss > 0.9 * self._promoted.get(quick.key, math.inf):
            return
        self._promoted[quick.key] = quick.rss
        if (fit := self._judge(quick.tree)) is None:
            return
        self._enter(fit)
        rows = len(self._block)
        if self.score(fit) < self.score(self.best) - _CONTENDER - 0.02 * rows:
            return
        # What a few rows let pass as exact may not be so on all, and a bracket may hide a simple sum.
        others = [*multiplied_out(fit.tree), *(repivoted(fit.tree) if fit is self.best else ())]
        for tree in dict.fromkeys([fit.tree, released(fit.tree), *map(normal, others)]):
            if (option := fit if tree is fit.tree else self._judge(tree)) is not None:
                self._enter(self._shortened(self._judge.snap(option, rows), self._judge))

    def _enter(self, fit: Fit) -> None:
        if fit.key not in self.archive or fit.rss < self.archive[fit.key].rss:
            self.archive[fit.key] = fit
        if self.score(fit) > self.score(self.best) + 1:
            self._improved_at = self._effort.fits
        self.best = max(self.best, fit, key=self.score)

    def _residuals(self, fit: Fit) -> Floats:
        program = Program(fit.tree, self._judge.sample)
        program.rss(program.numbers)
        return program.residuals / program.sample.weights

    def _set_spikes_aside(self) -> None:
        """Go on without the rows that the best fit bends to alone. A true pole does not need them."""
        if self.best.rss <= EXACT or len(self.suspects) >= _MOST_SUSPECTS:
            return
        if (found := spikes(self.best.tree, self._judge.sample)).any():
            positions = self._block.positions[found].tolist()
            self._judge_again(self._block[~found], replace(self.scatter, scales=self.scatter.scales[~found]))
            self._atoms = Atoms(self._quick.sample, self._block.values, self._guide.primitives, self._effort)
            self.suspects += positions

    def _reconsider_noise(self) -> None:
        """Weigh the rows by the noise that the best fit leaves, and judge the finalists again if that is news."""
        if self._noise == "constant" or self._reweightings >= _MOST_REWEIGHTINGS or self.best.rss <= EXACT:
            return
        residuals = self._residuals(self.best)
        scatter = Scatter.likeliest(self._block, self._block.response - residuals, self._noise)
        forced = self._noise == "proportional" and self.scatter.floor is None
        if not forced and scatter.merit(residuals) < self.scatter.merit(residuals) + _REWEIGHTING_GAIN:
            return
        self._judge_again(self._block, scatter)
        self._atoms.sample, self._reweightings = self._quick.sample, self._reweightings + 1

    def _judge_again(self, block: Block, scatter: Scatter) -> None:
        """Carry the leading fits over to other rows or weights. Nothing changes if the effort runs out midway."""
        judge, quick = _fitters(block, scatter, self._effort)
        waiting = self._waiting(_STRICTNESS[1])[:_KEPT_ON_REWEIGHTING] + pareto_front(self._pool.values())
        leaders = finalists(self.archive.values(), self.score, _KEPT_ON_REWEIGHTING)
        fits = list(filter(None, (judge(each.tree) for each in leaders)))
        self._pool = {fit.key: fit for fit in filter(None, (quick(each.tree) for each in waiting))}
        self._block, self.scatter, self._judge, self._quick = block, scatter, judge, quick
        self.archive, self.best = {fit.key: fit for fit in fits}, max(fits, key=self.score)
        for record in (self._refined, self._promoted, self._attempts):
            record.clear()

    def _waiting(self, strictness: float) -> list[Fit]:
        """The fits that have not had their turn. `strictness` is the delay per unit of log rss above the front."""
        fits = list(self._pool.values())
        lengths = np.array([fit.complexity + self._guide.delay(fit.tree, fit.key) for fit in fits])
        rss, done = np.log([fit.rss for fit in fits]), np.array([fit.key in self._expanded for fit in fits], np.bool_)
        order = np.lexsort((rss, lengths))
        turns = lengths[order] + strictness * (rss[order] - np.minimum.accumulate(rss[order]))
        # An equal rss marks another way of writing a tree that has had its turn.
        had = np.sort(rss[done])
        fresh = np.searchsorted(had, rss - SAME_RSS) == np.searchsorted(had, rss + SAME_RSS)
        return [fits[at] for at in order[np.argsort(turns, kind="stable")].tolist() if fresh[at]]

    def _next_parent(self, strictness: float) -> Fit | None:
        if strictness == math.inf or (self.best.rss <= EXACT and self.best.key not in self._expanded):
            # While the best still misfit, ever larger approximations would take every turn.
            rows = _APPROXIMATION_ROWS if self.misfits() else len(self._block)
            waiting = (fit for fit in self.archive.values() if fit.key not in self._expanded)
            if parent := max(waiting, key=lambda fit: self._judge.score(fit, rows), default=None):
                return parent
        return next(iter(self._waiting(min(strictness, _STRICTNESS[1]))), None)

    def _has_pattern(self, residuals: Floats, rows: slice) -> bool:
        used = sorted(trees.variables(self.best.tree))
        return misfits(self._block[rows], residuals[rows], self.scatter.scales[rows], used)

    def misfits(self) -> bool:
        """Whether the residuals of the best fit follow a pattern."""
        if self._tested[0] is not self.best:
            self._tested = self.best, self._has_pattern(self._residuals(self.best), slice(None))
        return self._tested[1]

    def _is_settled(self) -> bool:
        """Whether the best fit leaves only noise, and a better form has been sought for long enough."""
        best, waited = self.best, self._effort.fits - self._improved_at
        if best.rss <= EXACT:
            # Many free numbers can imitate a smooth function to ten digits, but hardly to the last one.
            last_digit = np.sum((self._residuals(best) * self._judge.sample.weights) ** 2) < _LAST_DIGIT
            return best.size <= 1 or (best.key in self._expanded and (bool(last_digit) or waited >= 3**best.size))
        patience = min(_PATIENCE * 2 ** (best.complexity / _PATIENCE_DOUBLING), _MOST_PATIENCE)
        return waited >= patience and not self.misfits()
