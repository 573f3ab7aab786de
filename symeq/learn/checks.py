"""Reasons to doubt a regression, as messages for the user."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import scipy
import sympy

from symeq.arrays import Floats, Ints
from symeq.learn.expansions import simpler_curve
from symeq.learn.noise import NoiseModel, whitened
from symeq.learn.regression import Regression
from symeq.options import listing
from symeq.parallel import Runner
from symeq.results.summary import equation_text
from symeq.rows import Block, Rows
from symeq.search.dependence import identities
from symeq.search.problem import EXACT_RSS
from symeq.terms.design import Design

# Standard normal deviates beyond which a pattern is not chance: about one false alarm in 100,000 per test.
_PATTERN = 4.3
# Neighbours must also share this much of their residual, or a million rows would flag every trifle.
_WEAKEST_CORRELATION = 0.1
_NEIGHBOUR_ROWS, _NEIGHBOUR_VARIABLES = 3000, 8
_VARIABLES_TESTED = 50
_FEWEST_ROWS = 8
_MOST_OUTLIERS = 10
# How far from the model fitted without it a row must lie, in standard errors, to be named.
_OUTLYING = 6.0
_IDENTITIES_NAMED = 3


def _pair_correlation(scores: Floats, first: Ints, second: Ints) -> tuple[float, float]:
    """The correlation within distinct pairs of rows, and its size in standard errors."""
    products = scores[first] * scores[second]
    return float(products.mean()), float(products.mean()) * math.sqrt(len(products))


def has_pattern(values: Floats, residuals: Floats) -> bool:
    """Whether rows with similar inputs have similar residuals, overall or along any one variable."""
    stride = -(-len(residuals) // _NEIGHBOUR_ROWS)
    values, residuals = values[:_VARIABLES_TESTED, ::stride], residuals[::stride]
    # Copies of a row agree with each other whatever the model.
    if len(np.unique(residuals)) < len(residuals):
        firsts = np.sort(np.unique(np.vstack([values, residuals]), axis=1, return_index=True)[1])
        values, residuals = values[:, firsts], residuals[firsts]
    values = values[values.max(axis=1) > values.min(axis=1)]
    if len(residuals) < _FEWEST_ROWS or not len(values) or np.ptp(residuals) == 0:
        return False
    # Ranks keep outliers and the units of the variables out of it.
    scores = np.argsort(np.argsort(residuals)).astype(np.float64)
    scores = (scores - scores.mean()) / scores.std()
    # Shuffled ties keep the order of the rows from passing for a pattern in a variable.
    shuffle = np.random.default_rng(0).permutation(len(scores))
    values, scores = values[:, shuffle], scores[shuffle]
    orders = np.argsort(values, axis=1, kind="stable")
    tests = [_pair_correlation(scores, np.append(o[:-1], o[:-2]), np.append(o[1:], o[2:])) for o in orders]
    if 1 < len(values) <= _NEIGHBOUR_VARIABLES:
        # Equal values must stay together, as on a grid of settings.
        points = np.array([np.searchsorted(own[order], own) for own, order in zip(values, orders, strict=True)]).T
        nearest = scipy.spatial.KDTree(points).query(points, k=4)[1]
        own, near = np.arange(len(scores)).repeat(4), nearest.ravel()
        pairs = np.unique((np.minimum(own, near) * len(scores) + np.maximum(own, near))[own != near])
        tests.append(_pair_correlation(scores, *np.divmod(pairs, len(scores))))
    return any(size > _PATTERN and correlation > _WEAKEST_CORRELATION for correlation, size in tests)


def misfit(regression: Regression, design: Design, coefficients: Floats, sample: Block) -> list[str]:
    """`design` holds the chosen terms."""
    problem, winner = regression.compressed.problem, regression.winner
    freedom, chi_squared = problem.rows - len(winner.columns), winner.rss * problem.scales[-1] ** 2
    if regression.rules.known_noise and freedom and scipy.special.chdtrc(freedom, chi_squared) < 1e-4:
        return [
            f"No model in the basis fits within the error bars: χ² is {chi_squared:.4g} on {freedom:,} degrees of "
            "freedom. Add terms to the basis, or pass weights=1/sigma**2 if the error bars are only relative."
        ]
    if winner.rss <= EXACT_RSS:
        return []
    matrix, response = whitened(design, regression.noise, sample)
    residuals = response - coefficients @ matrix
    # Among many variables no rows are near each other, so the equation's own are also looked at alone.
    needed = sympy.Tuple(*design.terms).free_symbols
    used = [symbol in needed for symbol in design.symbols]
    is_seen = all(used) or (len(needed) < 2 and not any(used[_VARIABLES_TESTED:]))
    if any(has_pattern(values, residuals) for values in [sample.values, *([] if is_seen else [sample.values[used]])]):
        if regression.selection.timed_out:
            return ["The search ran out of time, and the residuals still follow a pattern. Raise `time_limit`."]
        return [
            "No model in the basis fits: the residuals still follow a pattern, so the equation is an approximation "
            "and its probability and errors are too confident. Add other kinds of term to the basis."
        ]
    is_chosen = not set(winner.columns) <= set(regression.rules.constraints.required)
    # On part of the rows, a curve could pass for a true polynomial that all of them would bear out.
    if is_chosen and len(sample) == problem.rows:
        curve = simpler_curve(design, regression.noise, regression.rules.known_noise, sample)
        if curve is not None:
            return [
                f"No model in the basis fits as well as one with a curve like {curve}, so the equation is probably "
                "an approximation, to be trusted only within the data. Try `discover`, or `fit_template`."
            ]
    return []


def _largest_residuals(
    design: Design, noise: NoiseModel, coefficients: Floats, root: Floats, sign: float, block: Block
) -> tuple[Floats, Ints]:
    """Residuals over the root of 1 + sign * leverage: minus for rows in the fit, plus for rows left out."""
    matrix, response = whitened(design, noise, block)
    spread = root.T @ matrix
    leverage = np.einsum("ij,ij->j", spread, spread)
    sizes = np.abs(response - coefficients @ matrix) / np.sqrt(np.maximum(1 + sign * leverage, 1e-10))
    picks = np.argpartition(-sizes, _MOST_OUTLIERS)[:_MOST_OUTLIERS] if len(sizes) > _MOST_OUTLIERS else slice(None)
    return sizes[picks], block.positions[picks]


def _worst_rows(rows: Rows, design: Design, regression: Regression, sign: float) -> tuple[Floats, Ints]:
    """The largest studentised residuals about the regression's winner, largest first."""
    model = regression.winner.columns
    measure = partial(
        _largest_residuals,
        design.subset(model),
        regression.noise,
        *regression.compressed.problem.solve(model),
        sign,
    )
    sizes, positions = map(np.concatenate, zip(*rows.map(measure), strict=True))
    order = np.argsort(-sizes, kind="stable")[:_MOST_OUTLIERS]
    return sizes[order], positions[order]


def _suspects(rows: Rows, design: Design, regression: Regression) -> list[int]:
    """The most rows, up to a few, that each stand out from the scatter left by all lesser rows."""
    problem, winner = regression.compressed.problem, regression.winner
    sizes, positions = _worst_rows(rows, design, regression, -1.0)
    counts = np.arange(1, min(len(sizes), max(1, problem.rows // 8)) + 1)
    freedom = problem.rows - len(winner.columns) - counts
    counts, freedom = counts[freedom >= 3], freedom[freedom >= 3]
    shares = (sizes[: len(counts)] / problem.scales[-1]) ** 2
    rest = np.maximum(winner.rss - np.cumsum(shares), 1e-6 * winner.rss) / freedom
    standing = np.sqrt(shares / rest) > -scipy.special.stdtrit(freedom, 0.02 / problem.rows)
    return positions[: counts[standing].max(initial=0)].tolist()


def decisive_rows(rows: Rows, design: Design, regression: Regression, runner: Runner) -> list[str]:
    """Search again without the rows that stand out, and speak up if the answer changes."""
    suspects = _suspects(rows, design, regression) if regression.winner.rss > EXACT_RSS else []
    if not suspects or runner.expired:
        return []
    undefined = regression.compressed.undefined
    rules = replace(regression.rules, walk_steps=0, log_odds=np.where(undefined, -np.inf, regression.rules.log_odds))
    rest = Regression.run(rows.without(suspects), design, regression.noise, rules, runner)
    if rest.winner.columns == regression.winner.columns:
        return []
    problem = rest.compressed.problem
    scatter = problem.scales[-1] * math.sqrt(rest.winner.rss / max(problem.rows - len(rest.winner.columns), 1))
    sizes, positions = _worst_rows(rows, design, rest, 1.0)
    outliers = sorted(set(positions[sizes > _OUTLYING * scatter].tolist()) & set(suspects))
    if not outliers:
        return []
    terms = listing(design.terms[column] for column in rest.columns(rest.winner)) or "none"
    return [
        f"A few outlying rows decide this model: {listing(outliers, _MOST_OUTLIERS)}, counting from 0. "
        f"Without them the terms are: {terms}. Check those rows, and drop them if they are mistakes."
    ]


def _is_plainly_redundant(term: sympy.Expr, levels: Callable[[sympy.Symbol], int], is_zero: bool) -> bool:
    """Whether it asks more of a variable than its few values can tell, or is zero because of a dummy."""
    for factor in sympy.Mul.make_args(term):
        if len(factor.free_symbols) == 1:
            count = levels(*factor.free_symbols)
            base, power = factor.as_base_exp()
            degree = int(power) if (base.is_Symbol or base.is_Add) and power.is_Integer and power > 0 else 2
            if count <= degree or (count == 2 and is_zero):
                return True
    return False


def dependence(regression: Regression, design: Design, sample: Block) -> list[str]:
    problem, rules = regression.compressed.problem, regression.rules
    values = dict(zip(design.symbols, sample.values, strict=True))
    levels = cache(lambda symbol: len(np.unique(values[symbol])))
    # Required terms that depend on each other share a coefficient, which is always news.
    unresolved = len(regression.winner.columns) < len(regression.columns(regression.winner))

    def is_news(column: int) -> bool:
        return not regression.compressed.undefined[column] and (
            (unresolved and column in rules.constraints.required)
            or not _is_plainly_redundant(design.terms[column], levels, not problem.columns[column].any())
        )

    relations = [
        equation_text(design.terms[column], weights, [design.terms[other] for other in others])
        for column, others, weights in identities(problem, is_news, _IDENTITIES_NAMED)
        if len(others) < (rules.distinct_rows or math.inf)  # So many terms combine into anything.
    ]
    if not relations:
        return []
    return [
        f"The terms are linearly dependent on these data: {'; '.join(relations)}. "
        "Of the models that are equivalent, the simplest is given."
    ]
