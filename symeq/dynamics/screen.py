"""Which columns of a wide library are worth whitening and factoring about one model.

Factoring costs the square of the columns. But the smoother's pulls give the likelihood's slope to the weight of
every term at once, and slopes compare fairly once each is divided by what its term adds to its equation.
"""

import numpy as np

from symeq.arrays import EPSILON, Floats
from symeq.dynamics.offer import Offer
from symeq.dynamics.polish import Polished
from symeq.dynamics.setting import Setting
from symeq.dynamics.terms import TermValues
from symeq.search.problem import Model

# Up to this many columns, all are factored.
WIDEST = 600
# Stand-ins for each term of the model, and additions for each equation or, if that is more, for all together.
_STAND_INS, _ADDITIONS, _ALL_ADDITIONS = 2, 6, 160


def _products(setting: Setting, polished: Polished, terms: TermValues, own: list[int]) -> tuple[Floats, Floats]:
    """Of each term with itself, and with the rows `own` and then each equation's pulls."""
    squares, products = np.zeros(terms.count), np.zeros((terms.count, len(own) + len(setting.spreads)))
    for nodes in terms.tiles(len(setting.grid.times)):
        values = terms.zeroed_at(polished.estimate.states, nodes)[: terms.count]
        squares += np.einsum("ij,ij->i", values, values)
        products += values @ np.hstack([values[own].T, polished.pulls[nodes]])
    return squares, products


def promising_columns(setting: Setting, offer: Offer, polished: Polished) -> Model:
    """The model's columns, the terms most like each of them, and those that promise to add the most."""
    library = setting.library
    if library.width <= WIDEST:
        return tuple(range(library.width))
    terms = TermValues(setting, polished.estimate.weights[len(library.terms) :])
    inside = np.isin(np.arange(len(library.terms)), polished.model)
    own = np.unique(terms.rows[inside])
    squares, products = _products(setting, polished, terms, own.tolist())
    lengths = np.sqrt(np.where(squares > 0, squares, 1.0))
    cosines, slopes = np.hsplit(products / lengths[:, None], [len(own)])
    kept, additions = {*polished.model}, max(_ADDITIONS, _ALL_ADDITIONS // len(np.unique(library.equations)))
    for equation in np.unique(library.equations):
        held = terms.rows[inside & (library.equations == equation)]
        columns = np.flatnonzero(~inside & (library.equations == equation) & offer.free[: len(inside)])
        overlaps, rows = cosines[:, np.searchsorted(own, held)] / lengths[held], terms.rows[columns]
        inverse = np.linalg.pinv(overlaps[held], hermitian=True)
        mixtures = overlaps[rows] @ inverse
        news = np.maximum(1 - np.einsum("ij,ij->i", mixtures, overlaps[rows]), 1e4 * EPSILON)
        gains = (slopes[rows, equation] - mixtures @ slopes[held, equation]) ** 2 / news
        # The prior counts beside the gains, of which a typical one is chance and so worth about half a nat.
        typical = np.median(gains) if gains.any() else 1.0
        promise = gains / (4 * typical + 1e-300) + offer.prior.by_column[columns]
        kept.update(columns[np.argsort(-promise)[:additions]].tolist())
        kept.update(columns[np.argsort(-(mixtures.T**2) / news, axis=1)[:, :_STAND_INS]].ravel().tolist())
    return tuple(sorted(kept))
