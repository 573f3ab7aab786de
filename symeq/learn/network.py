"""From a table to a small tanh network, pruned by its evidence."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy

from symeq.arrays import Floats, frozen
from symeq.bayes import surgeon
from symeq.bayes.network import Layers, train, with_ones
from symeq.errors import InputError
from symeq.learn.classify import FAMILIES
from symeq.learn.held import HeldRows
from symeq.learn.labels import Labels, check_classes
from symeq.learn.laws.report import removals
from symeq.learn.observations import Observations
from symeq.options import check_choice, check_count, check_time_limit
from symeq.parallel import Runner, serial_blas
from symeq.progress import progress
from symeq.results.network import Network
from symeq.results.records import FrozenMap
from symeq.tables import Table
from symeq.version import __version__

# Each refit factors a Hessian of this order.
_MOST_WEIGHTS = 1500
_SHARE_PER_CUT = 0.06


def fit_network(
    X: Any,
    y: Any,
    *,
    units: int = 8,
    family: str = "gaussian",
    sigma: Any = None,
    weights: Any = None,
    autoencoder: bool = False,
    prune: bool = True,
    names: Sequence[Any] | None = None,
    seed: int = 0,
    time_limit: float | None = None,
) -> Network:
    """Fit one layer of tanh units, and prune it to the weights that the evidence supports.

    Args:
        X, y, names, sigma, weights: As in `fit`.
        units: The number of hidden units to start with.
        family: "gaussian" for a number, or "binomial" or "multinomial" for labels, with a softmax output.
        autoencoder: Whether the hidden layer starts from weights that reconstruct the inputs.
        prune: Whether to remove the weights, least salient first, and keep the most evident network on the way.
        seed: Of the random starts.
        time_limit: Seconds after which the best network so far is returned, marked incomplete.

    >>> x = np.linspace(-2, 2, 60)
    >>> noise = np.random.default_rng(0).normal(0, 0.02, 60)
    >>> len(fit_network({"x": x}, np.tanh(3 * x - 1) + noise, units=3).hidden_weights)
    1
    """
    check_choice("family", family, FAMILIES)
    check_count("units", units)
    check_count("seed", seed, 0)
    check_time_limit(time_limit)
    if sigma is not None and family != "gaussian":
        raise InputError("Class labels have no error bars. Leave out `sigma`.")
    runner, table = Runner.within(time_limit), Table.read(X, names)
    labels = None if family == "gaussian" else Labels.read(table, y)
    data = Observations.read(labels.table if labels else table, labels.codes if labels else y, None, sigma, weights)
    block = HeldRows.of(data.rows).block
    precisions = block.scales**2
    inputs, centres, scales = _standardised(block.values.T, precisions)
    if labels is None:
        classes, (targets, level, spread) = None, _standardised(block.response[:, None], precisions)
        known_noise = None if sigma is None else float(precisions.mean() * spread[0] ** 2)
        precisions = precisions / precisions.mean()
        log_jacobian = float(np.log(np.sqrt(precisions) / spread).sum())
    else:
        codes = np.unique(block.response)
        classes, targets = labels.classes[codes.astype(np.int64)], (block.response[:, None] == codes) * 1.0
        level, spread, known_noise, log_jacobian = np.zeros(len(codes)), np.ones(len(codes)), None, 0.0
        check_classes(classes, family)
    layers = Layers(with_ones(inputs), targets, labels is not None, int(units), precisions, known_noise)
    if layers.count > _MOST_WEIGHTS:
        raise InputError(
            f"The network would have {layers.count:,} weights, and the limit is {_MOST_WEIGHTS:,}. "
            "Use fewer units or columns."
        )
    with serial_blas(), np.errstate(all="ignore"), progress("Training", unit="refits"):
        net = train(layers, runner, seed, autoencoder)
        net, cuts = surgeon.prune(net, runner, _SHARE_PER_CUT, patience=layers.count) if prune else (net, [])
        log_evidence = net.log_evidence + log_jacobian
    first, second = _live_units(*layers.split(net.weights))
    first[:, :-1] *= np.where(inputs.any(axis=0), 1 / scales, 0.0)
    first[:, -1] -= first[:, :-1] @ centres
    second *= spread[:, None]
    second[:, -1] += level
    settings = {"units": int(units), "family": family, "autoencoder": bool(autoencoder), "prune": bool(prune)}
    settings |= {"known_noise": sigma is not None, "weighted": weights is not None}
    return Network(
        response=data.response,
        symbols=data.symbols,
        columns=data.columns,
        classes=classes,
        hidden_weights=frozen(first),
        output_weights=frozen(second),
        size=len(net.point),
        log_evidence=log_evidence,
        pruning=removals(cuts, net, lambda place: sympy.Symbol(f"w{place}"), log_jacobian),
        complete=not runner.expired,
        rows=data.count,
        rows_left_out=data.rows.length - data.count,
        settings=FrozenMap(settings | {"seed": int(seed), "time_limit": time_limit and float(time_limit)}),
        version=__version__,
    )


def _standardised(values: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The columns at mean 0 and deviation 1, their means and their deviations. A constant column becomes zeros."""
    varies, centres = np.ptp(values, axis=0) > 0, np.average(values, axis=0, weights=weights)
    scales = np.where(varies, np.sqrt(np.average((values - centres) ** 2, axis=0, weights=weights)), 1.0)
    return (values - centres) / scales * varies, centres, scales


def _live_units(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Without the units that feed nothing, and with those that read nothing folded into the biases."""
    live = first[:, :-1].any(axis=1) & second[:, :-1].any(axis=0)
    biases = second[:, -1] + second[:, :-1][:, ~live] @ np.tanh(first[~live, -1])
    return first[live], np.column_stack([second[:, :-1][:, live], biases])
