"""What an equation predicts for a table, with its rivals and its noise."""

from typing import TYPE_CHECKING, Any

import numpy as np

from symeq.arrays import EPSILON, Floats
from symeq.errors import InputError
from symeq.results.intervals import Interval, Predictive, central_interval, check_level
from symeq.rows import ColumnRows
from symeq.tables import Table, read_inputs

if TYPE_CHECKING:
    from symeq.results.equation import Equation

# A rival with less than this share of the best model's probability is left out of averages.
_NEGLIGIBLE = 1e-3
# Degrees of freedom at which Student's distribution is the normal one.
_KNOWN = 1e9


def _members(equation: "Equation", X: Any, average: bool) -> tuple[list[tuple[float, "Equation"]], Floats]:
    """The models with their weights, and the inputs that they need."""
    members = [(1.0, equation)]
    if average and equation.probability > 0:
        shares = ((rival.probability / equation.probability, rival) for rival in equation.ranking[1:])
        members += [(share, equation._as_rival(rival)) for share, rival in shares if share >= _NEGLIGIBLE]
    total, needed = sum(share for share, _ in members), set().union(*(model._needed for _, model in members))
    values = read_inputs(X, equation.symbols, equation.columns, needed)
    return [(share / total, model) for share, model in members], values


def predict(equation: "Equation", X: Any, average: bool) -> Floats:
    members, values = _members(equation, X, average)
    return np.sum([weight * model._evaluate(values) for weight, model in members], axis=0)


def likeliest_labels(classes: np.ndarray, scores: Floats) -> np.ndarray:
    """From scores of shape (rows, classes). A row with NaN gives None."""
    labels, blank = classes[scores.argmax(axis=1)], np.isnan(scores).any(axis=1)
    return np.where(blank, np.array(None), labels) if blank.any() else labels


def mean_error(equation: "Equation", values: Floats) -> Floats:
    """The standard error of the right-hand side on each row."""
    gradient = equation._gradient(values)
    variance = np.einsum("ij,ij->j", gradient, equation.covariance @ gradient)
    # Nearly dependent terms cancel here. What rounding may have lost is counted as uncertainty.
    return np.sqrt(np.maximum(variance, 0.0) + EPSILON * (equation.standard_errors @ np.abs(gradient)) ** 2)


def _row_noise(equation: "Equation", X: Any, sigma: Any, weights: Any) -> Floats:
    """Each new row's noise, relative to the noise model's scale."""
    wanted = "sigma" if equation.noise.kind == "known" else "weights" if equation.settings.get("weighted") else None
    if wanted is not None and {"sigma": sigma, "weights": weights}[wanted] is None:
        raise InputError(
            f"The fit was given `{wanted}`, so the noise of a new row depends on it. "
            f"Pass `{wanted}` for the new rows, or mean=True for an interval without noise."
        )
    if sigma is not None and wanted != "sigma":
        raise InputError("The fit estimated the noise itself, so `sigma` has no meaning here. Use `weights`.")
    table = Table.read(X)
    block = ColumnRows.of(table, [], ("y", np.zeros(table.length)), sigma, weights).block(0, table.length)
    noise = np.full(table.length, np.nan)
    noise[block.positions] = 1 / block.scales
    return noise


def interval(
    equation: "Equation", X: Any, level: float, mean: bool, average: bool, sigma: Any, weights: Any
) -> Interval:
    check_level(level)
    members, values = _members(equation, X, average)
    row_noise, parts = 0.0 if mean else _row_noise(equation, X, sigma, weights), []
    for weight, model in members:
        centre, noise = model._evaluate(values), model.noise
        scatter = noise.scale * row_noise * (np.hypot(centre, noise.floor) if noise.kind == "proportional" else 1.0)
        parts.append(Predictive(weight, centre, np.hypot(mean_error(model, values), scatter), freedom(model)))
    return central_interval(parts, level)


def freedom(equation: "Equation") -> float:
    """The degrees of freedom behind the covariance."""
    return _KNOWN if equation.noise.kind == "known" else equation.degrees_of_freedom
