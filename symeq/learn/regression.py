"""Choosing terms and a noise model for rows of data."""

import math
from dataclasses import dataclass, replace

import scipy

from symeq.bayes.posterior import Candidate
from symeq.bayes.prior import PROPORTIONAL_PRICE
from symeq.bayes.rules import Rules
from symeq.bayes.selection import Selection, select
from symeq.learn.noise import ConstantNoise, NoiseModel, estimate_proportional
from symeq.learn.passes import Compressed, compress_rows
from symeq.parallel import Runner
from symeq.rows import Block, Rows
from symeq.search.problem import EXACT_RSS, Model
from symeq.terms.design import Design

# Below this many rows, terms bought under the wrong noise can hide it, so both are searched regardless.
_FEW_ROWS = 30
_NOISE_ROUNDS = 3
# Seconds of search per multiply-add of compressing the rows, a fifth of their time, granted even past the time limit.
# A long pass would otherwise be spent on an empty model.
_GRACE = 1e-11


@dataclass(frozen=True, eq=False)
class Regression:
    """A search under one noise model."""

    noise: NoiseModel
    compressed: Compressed
    selection: Selection
    rules: Rules

    @classmethod
    def run(cls, rows: Rows, design: Design, noise: NoiseModel, rules: Rules, runner: Runner) -> "Regression":
        compressed = compress_rows(rows, design, noise)
        problem = compressed.problem
        runner = runner.for_at_least(_GRACE * problem.rows * problem.terms * problem.height)
        return cls(noise, compressed, select(problem, rules, runner), rules)

    @property
    def winner(self) -> Candidate:
        return self.selection.posterior.ranking[0]

    @property
    def log_mass(self) -> float:
        return self.selection.posterior.log_mass + self.compressed.log_jacobian

    def cut_short(self) -> "Regression":
        """Marked incomplete, since time ran out before the noise was settled."""
        return replace(self, selection=replace(self.selection, proved_size=0, timed_out=True))

    def columns(self, candidate: Candidate) -> Model:
        """The candidate's columns, with any required ones that the search left out as dependent."""
        return tuple(sorted({*candidate.columns, *self.rules.constraints.required}))


def _weigh(constant: Regression, proportional: Regression) -> Regression:
    """The likelier account, with its probabilities averaged over both."""
    advantage = proportional.log_mass - PROPORTIONAL_PRICE - constant.log_mass
    better, worse = (proportional, constant) if advantage > 0 else (constant, proportional)
    share = float(scipy.special.expit(-abs(advantage)))
    posterior = better.selection.posterior.mixed_with(worse.selection.posterior, share)
    return replace(better, selection=replace(better.selection, posterior=posterior))


def regress(rows: Rows, sample: Block, design: Design, noise: str, rules: Rules, runner: Runner) -> Regression:
    """Search under constant noise, then under proportional noise if asked or if the residuals suggest it."""
    constant = Regression.run(rows, design, ConstantNoise(rules.known_noise), rules, runner)
    comparable = rules.criterion in ("evidence", "aic", "bic") and not rules.known_noise
    if noise == "constant" or (noise == "auto" and (not comparable or constant.winner.rss < EXACT_RSS)):
        return constant
    latest, is_late = constant, False
    for _ in range(_NOISE_ROUNDS):
        terms = latest.columns(latest.winner)
        if latest.compressed.undefined[list(terms)].any():
            break
        model, gain = estimate_proportional(design.subset(terms), sample) or (None, -math.inf)
        doubtful = gain < (-len(sample) if len(sample) < _FEW_ROWS and len(terms) > 1 else 1.0)
        if model is None or (noise == "auto" and latest is constant and doubtful):
            break
        if is_late := runner.expired and (noise == "auto" or latest is not constant):
            break
        previous, latest = latest, Regression.run(rows, design, model, rules, runner)
        if latest.winner.columns == previous.winner.columns:
            break
    best = latest if noise == "proportional" or latest is constant else _weigh(constant, latest)
    is_late = is_late or (noise == "auto" and any(each.selection.timed_out for each in (constant, latest)))
    return best.cut_short() if is_late and not best.selection.timed_out else best
