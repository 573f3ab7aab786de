"""A small part of a long record, on which the terms can be found quickly."""

from dataclasses import replace

import numpy as np

from symeq.dynamics.setting import Setting
from symeq.dynamics.smoothing import smooth

_STRETCHES, _STRETCH_NODES = 4, 400
# A record is long when it has this many times the nodes of its excerpt.
_LONG = 3
# Thinning leaves this many samples for the quickest state to move by its spread.
_SAMPLES_PER_CHANGE = 8


def excerpt(setting: Setting) -> Setting | None:
    """A few stretches spread over the record, thinned where the sampling is dense. None unless it is long."""
    grid, count = setting.grid, len(setting.grid.times)
    wanted = _STRETCHES * _STRETCH_NODES
    if count < _LONG * wanted:
        return None
    # Inputs are known interval by interval, so driven systems keep their steps.
    stride = (
        1
        if setting.library.driven
        else int(np.clip(setting.samples_per_change / _SAMPLES_PER_CHANGE, 1, count / wanted))
    )
    firsts = np.linspace(0, count - stride * _STRETCH_NODES, _STRETCHES).astype(np.int64)
    nodes = (firsts[:, None] + stride * np.arange(_STRETCH_NODES)).ravel()
    followed = (np.diff(nodes) == stride) & (np.diff(grid.segment_numbers[nodes]) == 0)
    part = replace(
        grid,
        times=grid.times[nodes],
        steps=np.append(np.where(followed, np.diff(grid.times[nodes]), 0.0), 0.0),
        values=grid.values[nodes],
        slopes=grid.slopes[nodes],
        cubics=grid.cubics[:, :, nodes],
        run_starts=np.zeros(1, np.int64),
    )
    # Blanks may fall so that a gauge is nearly absent from these nodes.
    thin = setting.present[nodes].sum(axis=0)[setting.measured].min() < _STRETCH_NODES / 4
    return None if thin or followed.mean() < 0.5 else Setting(part, setting.library, smooth(part), setting.given_noise)
