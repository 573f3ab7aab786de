"""Terms that have no value somewhere along the trajectories."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symeq.arrays import Floats
from symeq.bayes.rules import Rules
from symeq.dynamics.setting import Setting
from symeq.dynamics.terms import TermValues
from symeq.errors import InputError
from symeq.options import listing

# A term undefined on a few nodes, like 1/x at the start of a Bessel function, costs only their intervals.
_RARELY = 0.03


def without_undefined(
    setting: Setting, rules: Sequence[Rules], parameters: Floats
) -> tuple[Setting, list[Rules], list[str]]:
    """Skip the intervals where a term is briefly undefined, and rule out terms that are so for longer."""
    grid, library, states = setting.grid, setting.library, setting.smoothed.states
    terms = TermValues(setting, parameters)
    blank = np.hstack([np.isnan(terms.at(states, nodes)) for nodes in terms.tiles(len(states))])
    lasting = blank.sum(axis=1) > max(_RARELY * len(states), len(grid.run_starts))
    if lasting[terms.count :].any():
        raise InputError("A known part or template is undefined along much of the data. Check it, or give `start`.")
    undefined, skipped = lasting[terms.rows], blank[~lasting].any(axis=0)
    if skipped.any():
        setting = replace(setting, grid=replace(grid, steps=np.where(skipped | np.roll(skipped, -1), 0.0, grid.steps)))
    kept = []
    for equation, own in enumerate(rules):
        lost = undefined[library.equations == equation]
        if lost[list(own.constraints.required)].any():
            raise InputError(f"A required term of {library.states[equation]} is undefined along much of the data.")
        kept.append(replace(own, log_odds=np.where(lost, -np.inf, own.log_odds)))
    names = dict.fromkeys(library.terms[column] for column in np.flatnonzero(undefined))
    return setting, kept, [f"Left out because they are undefined on the data: {listing(names)}."] if names else []
