"""One template fitted to the rows: its starts, its noise model and its evidence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy

from symeq.arrays import Floats
from symeq.bayes.curve import Curve
from symeq.bayes.starts import find_start
from symeq.bayes.tangent import Judge, Tangent
from symeq.learn.laws.report import Form
from symeq.learn.laws.sampling import is_long, sample_of
from symeq.learn.laws.scatter import Scatter
from symeq.parallel import Runner
from symeq.rows import Block
from symeq.search.problem import EXACT_RSS
from symeq.terms.template import Template

# The nats by which a minimum found elsewhere must beat the one below the user's start, to replace it.
_START_LOYALTY = 2.0
_REWEIGHTINGS = 4
_LONG_DESCENT = 500
# A descent over a long table ends at a gain in χ² this small, which is about a thirtieth of a standard error.
_NEGLIGIBLE_GAIN, PASSES = 1e-3, 60
# A sample has missed something, such as a narrow peak, if all rows scatter by this factor more in variance.
_UNREPRESENTATIVE = 1.15


@dataclass(frozen=True, eq=False)
class Task:
    """What all templates of one call share. Parameters go by name."""

    block: Block
    start: Mapping[str, float]
    bounds: Mapping[str, tuple[float, float]]
    noise: str
    known_noise: bool
    runner: Runner
    rounding: float = EXACT_RSS
    """The unit rss below which no fit counts as better."""

    def curve(self, template: Template, scatter: Scatter) -> Curve:
        limits = [self.bounds.get(parameter.name, (-math.inf, math.inf)) for parameter in template.parameters]
        lower, upper = np.array(limits).reshape(-1, 2).T
        linear = template.linear(np.isinf(lower) & np.isinf(upper))
        return Curve(
            template, self.block.values, self.block.response, scatter.scales, linear, lower, upper, self.runner
        )


@dataclass(frozen=True, eq=False)
class Calibration:
    task: Task
    template: Template
    form: Form

    @classmethod
    def below(cls, task: Task, template: Template, scatter: Scatter, start: Floats) -> "Calibration | None":
        """The minimum below a start, or None if the template is undefined there."""
        curve = task.curve(template, scatter)
        start = np.clip(start, curve.lower, curve.upper)
        return cls.polished(task, template, scatter, curve.descend(start, 1e-12, _LONG_DESCENT))

    @classmethod
    def polished(
        cls, task: Task, template: Template, scatter: Scatter, start: Floats, passes: int = PASSES
    ) -> "Calibration | None":
        """The minimum near a start. `passes` bounds the work on a long table."""
        curve, rows = task.curve(template, scatter), len(task.block)
        point, triangle = (
            curve.polish(start, _NEGLIGIBLE_GAIN / rows, passes) if is_long(task.block) else curve.polish(start)
        )
        if not (np.isfinite(triangle).all() and np.isfinite(triangle[:, -1] @ triangle[:, -1])):
            return None
        tangent = Tangent.at(triangle, Judge.of(curve.response, curve.scales, task.known_noise, task.rounding))
        residuals = curve.response - curve.values(point)
        form = Form(template.expr, template.parameters, point, residuals, scatter, tangent, len(point))
        return cls(task, template, form)

    @property
    def parameters(self) -> tuple[sympy.Symbol, ...]:
        return self.template.parameters

    @property
    def point(self) -> Floats:
        return self.form.point

    @property
    def root(self) -> Floats:
        return self.form.tangent.root

    @property
    def log_evidence(self) -> float:
        return self.form.log_evidence

    @property
    def exact(self) -> bool:
        return self.form.rss <= EXACT_RSS * float(np.sum((self.task.block.response * self.form.scatter.scales) ** 2))

    @property
    def converged(self) -> bool:
        return self.exact or self.form.tangent.gain <= 1e-12 * self.form.rss

    @cached_property
    def merit(self) -> float:
        """How well it fits, in nats. Rounding is no misfit."""
        form, response = self.form, self.task.block.response
        return min(form.scatter.merit(form.residuals), form.scatter.merit(response * math.sqrt(EXACT_RSS)))

    def without(self, removed: Sequence[int], start: Floats) -> "Calibration | None":
        curve = self.task.curve(self.template, self.form.scatter)
        expr = self.template.expr.xreplace({self.parameters[place]: sympy.S.Zero for place in removed})
        if not all(curve.lower[at] <= 0 <= curve.upper[at] for at in removed) or expr.has(sympy.nan, sympy.zoo):
            return None
        template = Template.of(expr, self.template.symbols)
        kept = [self.parameters.index(parameter) for parameter in template.parameters]
        # The surgeon's step is only good for a small saliency, so the old values are tried too.
        refit = self.polished if is_long(self.task.block) else self.below
        fits = (refit(self.task, template, self.form.scatter, point[kept]) for point in (start, self.point))
        return max(filter(None, fits), key=lambda fit: fit.merit, default=None)


def _best_minimum(task: Task, template: Template, scatter: Scatter, given: Floats) -> Calibration | None:
    """The minimum below the given values, unless one that is clearly better turns up."""
    curve, own = task.curve(template, scatter), []
    if not np.isnan(given).any():
        own.append(Calibration.polished(task, template, scatter, given))
    if not np.isnan(given[~curve.linear]).any():
        own.append(Calibration.below(task, template, scatter, np.nan_to_num(given)))
    found = find_start(curve, given, task.runner)
    if found is not None:
        own.append(Calibration.below(task, template, scatter, found))
    fits = [fit for fit in own if fit is not None]
    if not fits:
        return None
    best = max(fits, key=lambda fit: fit.merit)
    # A loyal choice must still be a minimum, not a descent that stalled on its way to the best one.
    loyal = (fit for fit in fits if fit.merit > best.merit - _START_LOYALTY and fit.converged)
    return next(loyal, best)


def _reweighted(fit: Calibration) -> Calibration:
    block = fit.task.block
    for _ in range(_REWEIGHTINGS):
        scatter = Scatter.proportional(block, block.response - fit.form.residuals)
        fit = Calibration.below(fit.task, fit.template, scatter, fit.point) or fit
        if fit.task.runner.expired:
            break
    return fit


def _calibrate(task: Task, template: Template) -> Calibration | None:
    block = task.block
    given = np.array([task.start.get(parameter.name, math.nan) for parameter in template.parameters])
    constant = _best_minimum(task, template, Scatter(block.scales), given)
    if constant is None or task.noise == "constant" or task.known_noise:
        return constant
    if task.noise == "auto" and (constant.exact or task.runner.expired):
        return constant
    proportional = _reweighted(constant)
    if task.noise == "auto" and proportional.log_evidence <= constant.log_evidence:
        return constant
    if task.runner.expired:
        return proportional
    # Rows that had no say under constant noise may lead to another minimum now.
    again = _best_minimum(replace(task, start={}), template, proportional.form.scatter, proportional.point)
    return proportional if again is None or again.merit < proportional.merit + _START_LOYALTY else _reweighted(again)


def scatter_on(block: Block, template: Template, form: Form) -> Scatter:
    """The noise model of a form that was fitted to some of these rows."""
    fitted = template(block.values, form.point, np.zeros(len(form.point), np.bool_))[0]
    return Scatter.about(block, np.where(np.isfinite(fitted), fitted, block.response), form.scatter.floor)


def calibrate(task: Task, template: Template) -> Calibration | None:
    """None if the template is undefined wherever it was tried."""
    block = task.block
    if is_long(block):
        few = replace(task, block=sample_of(block))
        if rough := _calibrate(few, template):
            fit = Calibration.polished(task, template, scatter_on(block, template, rough.form), rough.point)
            expected = _UNREPRESENTATIVE * rough.form.rss * len(block) / len(few.block)
            if fit and (fit.form.rss <= expected or fit.exact or task.runner.expired):
                return fit
    return _calibrate(task, template)
