"""The exact best single column to add to a linearised model, among thousands."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symeq.arrays import Floats
from symeq.learn.discovery.atoms import Columns
from symeq.terms.trees import Factors

# What is left of a column's squared length after projection is rounding below this share.
_DEPENDENT = 1e-11
# The linear model is too rough to overrule simplicity: its best gain in log rss counts for this much description.
_NATS_FOR_BEST_GAIN = 12.0


class Pick(NamedTuple):
    factors: Factors
    weight: float
    """The column's least-squares coefficient."""
    values: Floats


def span(rows: Floats) -> Floats:
    """Orthonormal rows with the same span."""
    rows = np.nan_to_num(rows, posinf=0.0, neginf=0.0)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    usable = (lengths > 0) & np.isfinite(lengths)
    _, singular, right = np.linalg.svd(rows[usable] / lengths[usable, None], full_matrices=False)
    return right[singular > 1e-9]


def screen(offers: Sequence[Columns], lever: Floats, target: Floats, basis: Floats, count: int) -> list[Pick]:
    """The columns that, times `lever`, best explain what `basis` leaves of `target`. One of each kind, best first."""
    rest = target - basis @ target @ basis
    probes, rss, results = np.vstack([basis, rest]) * lever, float(rest @ rest), []
    for columns in offers:
        products, lengths = columns.values @ probes.T, columns.squares @ lever**2
        left = lengths - np.einsum("ij,ij->i", products[:, :-1], products[:, :-1])
        weights = products[:, -1] / left
        shares = np.where((left > _DEPENDENT * lengths) & np.isfinite(weights), weights * products[:, -1] / rss, 0.0)
        results.append((columns, weights, -np.log(np.maximum(1 - np.nan_to_num(shares), _DEPENDENT))))
    rate = max((gains.max(initial=0.0) for *_, gains in results), default=0.0) / _NATS_FOR_BEST_GAIN
    shortlist = []
    for columns, weights, gains in results:
        merits = np.where(gains > 0, gains - rate * columns.costs, -np.inf)
        for _ in range(count if len(merits) else 0):
            if merits[row := int(merits.argmax())] > -np.inf:
                shortlist.append((merits[row], columns, row, float(weights[row])))
                merits[columns.kinds == columns.kinds[row]] = -np.inf
    best: dict[int, Pick] = {}
    for _, columns, row, weight in sorted(shortlist, key=lambda entry: -entry[0]):
        if len(best) < count and columns.kinds[row] not in best:
            best[columns.kinds[row]] = Pick(columns.factors(row), weight, columns.values[row])
    return list(best.values())
