"""Readings that cannot be measurements of the state, such as a logger's -9999 or a slipped decimal point."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symeq.arrays import Flags, Floats, Ints
from symeq.dynamics.grid import Grid

# A spike is further than this many times the range of the other readings from them all.
_FAR = 3.0
# At most this share of the readings are spikes, on either side.
_RARE = 0.05


def _far_above(values: Floats) -> Flags:
    ordered = np.sort(values)
    rare = int(_RARE * len(values))
    tops = ordered[len(values) - rare - 1 :]
    apart = (np.diff(tops) > _FAR * (tops[:-1] - ordered[rare])) & (tops[:-1] > ordered[rare])
    return values > tops[np.argmax(apart)] if apart.any() else np.zeros(len(values), np.bool_)


def _spikes(values: Floats, segments: Ints) -> Flags:
    """Far values to which the readings leap and from which they leap back, as no burst or transient does."""
    far = _far_above(values) | _far_above(-values)
    changes = np.flatnonzero(np.append(True, (np.diff(values) != 0) | (np.diff(segments) != 0)))
    far, calm = far[changes], np.diff(segments[changes]) == 0
    alone = far & np.append(False, calm & ~far[:-1]) & np.append(calm & ~far[1:], False)
    return np.isin(values, values[changes[alone]])


def without_spikes(grid: Grid, names: Sequence[str]) -> tuple[Grid, list[str]]:
    """With the spikes blank, and a message for each state that had any."""
    values, segments, messages = grid.values.copy(), grid.segment_numbers, []
    for state in np.flatnonzero(~np.isnan(values).all(axis=0)).tolist():
        seen = np.flatnonzero(~np.isnan(values[:, state]))
        if len(nodes := seen[_spikes(values[seen, state], segments[seen])]):
            messages.append(
                f"{len(nodes)} of the readings of {names[state]!r} leap far outside all the others and were taken as "
                f"blank. The first is {values[nodes[0], state]:g}, at time {grid.times[nodes[0]]:g}."
            )
            values[nodes, state] = np.nan
    return replace(grid, values=values), messages
