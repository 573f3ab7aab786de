"""First values for the parameters in users' templates of right-hand sides."""

from collections.abc import Mapping

import numpy as np

from symeq.arrays import Floats
from symeq.dynamics.setting import Setting
from symeq.errors import InputError
from symeq.learn.laws.calibration import Task, calibrate
from symeq.options import listing
from symeq.parallel import Runner
from symeq.rows import Block
from symeq.terms.template import Template

_START_ROWS = 1000


def first_parameters(setting: Setting, start: Mapping[str, float], runner: Runner) -> Floats:
    """Those without a `start` come from fitting each template to the smoothed rates."""
    library, found = setting.library, dict(start)
    if unknown := found.keys() - {parameter.name for parameter in library.parameters}:
        raise InputError(f"`start` names {listing(sorted(unknown))}, which is not a parameter of `template`.")
    nodes = slice(0, None, -(-len(setting.grid.times) // _START_ROWS))
    values = np.vstack([setting.smoothed.states[nodes].T, setting.grid.drivers(nodes, 0.0)])
    for equation, part in enumerate(library.known):
        template = Template.of(part, (*library.states, *library.drivers))
        if all(parameter.name in found for parameter in template.parameters):
            continue
        rates = setting.smoothed.rates[nodes, equation]
        block = Block(values, rates, np.ones(len(rates)), np.arange(len(rates)))
        with np.errstate(all="ignore"):
            fitted = calibrate(Task(block, found, {}, "constant", False, runner), template)
        if fitted is None:
            raise InputError(f"The template {part} is undefined along the data at every start tried. Give `start`.")
        found = {
            symbol.name: float(value) for symbol, value in zip(fitted.parameters, fitted.point, strict=True)
        } | found
    return np.array([found[parameter.name] for parameter in library.parameters])
