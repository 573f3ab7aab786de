"""From a table to a law, with no basis and no template given."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from symeq.errors import InputError
from symeq.learn.discovery.conclusion import Conclusion, without_outliers
from symeq.learn.discovery.effort import Effort
from symeq.learn.discovery.fitting import EXACT
from symeq.learn.discovery.guide import Guide
from symeq.learn.discovery.search import Search
from symeq.learn.laws.calibration import Task
from symeq.learn.laws.report import all_rows, build_law
from symeq.learn.laws.sampling import sample_of
from symeq.learn.laws.scatter import check_options
from symeq.learn.observations import Observations
from symeq.learn.structure import StructurePrior, likely_trees
from symeq.options import check_count
from symeq.parallel import Runner, serial_blas
from symeq.progress import progress
from symeq.results.law import Law
from symeq.rows import Block
from symeq.tables import Table
from symeq.terms.primitives import PRIMITIVES, as_primitives

_DEFAULT_BUDGET = 10_000
_MOST_VARIABLES, _FEWEST_ROWS = 30, 3
# Squares and cubes of larger numbers overflow.
_LARGEST = 1e100
_LIKELY_TREES = 6
# A search misses many rivals, so log posteriors are divided by this. Known laws are then right as often as stated.
_TEMPERATURE = 1.5
# Seconds kept back from the time limit for judging the finalists on every row, up to a share of it.
_CLOSING, _CLOSING_PER_ROW, _CLOSING_SHARE = 0.3, 3e-6, 0.5


def discover(
    X: Any,
    y: Any,
    *,
    primitives: Iterable[Any] = PRIMITIVES,
    prior: StructurePrior | None = None,
    names: Sequence[Any] | None = None,
    sigma: Any = None,
    weights: Any = None,
    noise: str = "auto",
    time_limit: float | None = None,
    budget: int | None = None,
    seed: int = 0,
    executor: Executor | None = None,
) -> Law:
    """Find the most probable superposition of sums, products, powers and primitive functions behind `y`.

    The search stops by itself once the residuals are only noise and no simpler form turns up.

    Args:
        X, y, names, sigma, weights, noise: As in `fit`. Every numeric column is a variable.
        primitives: The functions to build with: `Primitive`s, or sympy's functions of one argument.
        prior: From `learn_structure`. It orders the search, and does not change how a law is judged.
        time_limit: Seconds after which the best law so far is returned, marked incomplete. Compiling the
            kernels, which happens once, does not count.
        budget: The most candidates to fit. By default 10,000, or no limit if there is a `time_limit`.
        seed: Of the rows on which candidates are first tried. With the same seed and budget, results repeat.
        executor: Where to run the exact linear searches. The rest runs on the calling thread.

    >>> T = np.linspace(280, 400, 40)
    >>> law = discover({"T": T}, 5e6 * np.exp(-4000 / T))
    >>> law.template, law.coefficients.round().tolist()
    (c1*exp(c2/T), [5000000.0, -4000.0])
    """
    check_options(noise, sigma, time_limit)
    check_count("seed", seed, 0)
    if budget is not None:
        check_count("budget", budget)
    if not isinstance(prior, StructurePrior | None):
        raise InputError(f"`prior` must be a result of learn_structure, not {type(prior).__name__}.")
    functions = as_primitives(primitives)
    if time_limit:
        _compile_kernels()
    runner = Runner.within(time_limit, executor)
    data = Observations.read(Table.read(X, names), y, None, sigma, weights)
    block, allowed = all_rows(data), noise if sigma is None else "constant"
    varying = _varying(block)
    symbols = [data.symbols[at] for at in varying]
    chances = None if prior is None else prior.chances_among(sample_of(block), varying)
    if len(varying) < len(block.values):
        block = replace(block, values=block.values[varying])
    with serial_blas(), np.errstate(all="ignore"):
        closing = min(_CLOSING + _CLOSING_PER_ROW * len(block), _CLOSING_SHARE * (time_limit or 0.0))
        effort = Effort(
            replace(runner, deadline=runner.deadline - closing), budget or (math.inf if time_limit else _DEFAULT_BUDGET)
        )
        likely = likely_trees(chances, block.values, functions, _LIKELY_TREES, effort.runner) if chances else ()
        search = Search(block, allowed, effort, seed, Guide(len(symbols), functions, chances, likely))
        with progress("Discovering", effort.budget):
            stopped_by = search.run()
        block, messages = without_outliers(block, search)
        if stopped_by == "budget" and budget is None and not search.misfits():
            messages.append(
                "The search was still finding better forms when its budget ran out, so a simpler law may fit as well. "
                "Give a larger `budget` or a `time_limit`."
            )
        task = Task(block, {}, {}, allowed, sigma is not None, runner, EXACT)
        forms = Conclusion(task, symbols, (data.response, *data.symbols)).forms(search)
        return build_law(
            data,
            block,
            symbols,
            forms,
            known_noise=task.known_noise,
            stopped_by="time limit" if runner.expired else stopped_by,
            work=effort.fits,
            messages=messages,
            temperature=_TEMPERATURE,
            settings={
                "primitives": tuple(primitive.name for primitive in functions),
                "guided": prior is not None,
                "noise": noise,
                "weighted": weights is not None,
                "time_limit": time_limit and float(time_limit),
                "budget": budget and int(budget),
                "seed": int(seed),
            },
        )


def _varying(block: Block) -> list[int]:
    """The variables that are not constant, if the data are within the limits."""
    lowest, highest = block.values.min(axis=1), block.values.max(axis=1)
    varying = np.flatnonzero(highest > lowest).tolist()
    if len(block) < _FEWEST_ROWS:
        raise InputError(f"{len(block)} rows fit any law. Give at least {_FEWEST_ROWS}.")
    if not 0 < len(varying) <= _MOST_VARIABLES:
        raise InputError(
            f"{len(varying)} of the columns vary, and discover needs from 1 to {_MOST_VARIABLES}. "
            "With many columns, `fit` can show which ones matter."
        )
    sizes = np.append(np.maximum(-lowest, highest)[varying], np.abs(block.response).max())
    if ((sizes > _LARGEST) | ((sizes > 0) & (sizes < 1 / _LARGEST))).any():
        raise InputError(f"A column is larger than {_LARGEST:g} or smaller than {1 / _LARGEST:g}. Change its unit.")
    return varying


@cache
def _compile_kernels() -> None:
    """Run a tiny search, so that a first call does not spend its time limit on compiling."""
    x = np.linspace(1, 2, 24)
    block = Block(x[None], x + np.cos(1e3 * x**2), np.ones(len(x)), np.arange(len(x)))
    with serial_blas(), np.errstate(all="ignore"):
        Search(block, "constant", Effort(Runner(), 150), 0, Guide(1, ())).run()
