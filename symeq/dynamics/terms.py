"""Every term of the library, evaluated along given states."""

from collections.abc import Iterator

import numpy as np

from symeq.arrays import LARGEST_VALUE, Floats
from symeq.dynamics.field import Field
from symeq.dynamics.setting import Setting

_TILE_CELLS = 1_000_000


class TermValues:
    """A term that several equations share is evaluated once, and `rows` gives its row for each column."""

    def __init__(self, setting: Setting, parameters: Floats) -> None:
        library, self._grid = setting.library, setting.grid
        self.weights = np.concatenate([np.zeros(len(library.terms)), parameters])
        features = library.features(tuple(range(len(library.terms))))
        self.rows, self._design, self._known = features.expressions, features.design, Field(library, (), self.weights)
        self.count = len(self._design.terms)

    def tiles(self, nodes: int) -> Iterator[slice]:
        length = _TILE_CELLS // (self.count + self._known.size)
        return (slice(start, min(start + length, nodes)) for start in range(0, nodes, length))

    def at(self, states: Floats, nodes: slice, fraction: float = 0.0) -> Floats:
        """(`count` terms and then the known rates, nodes) at states[nodes]. NaN where undefined.

        The inputs and the time are taken at a fraction of each node's step.
        """
        points = self._known.points(states[nodes].T, self._grid.drivers(nodes, fraction))
        with np.errstate(all="ignore"):
            values = np.vstack([self._design(points), self._known.rates(points)])
        values[np.abs(values) >= LARGEST_VALUE] = np.nan
        return values

    def zeroed_at(self, states: Floats, nodes: slice, fraction: float = 0.0) -> Floats:
        """The same, with zero where undefined."""
        values = self.at(states, nodes, fraction)
        values[np.isnan(values)] = 0.0
        return values
