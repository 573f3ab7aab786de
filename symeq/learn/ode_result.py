"""From an identified model to an `ODESystem`, with the reasons to doubt it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from symeq.arrays import Floats, frozen
from symeq.dynamics.explorer import Identified
from symeq.dynamics.field import Library
from symeq.dynamics.judge import SystemJudge
from symeq.dynamics.polish import DRIFT_FREEDOM, Polished
from symeq.dynamics.setting import Setting
from symeq.options import listing
from symeq.results.records import FrozenMap
from symeq.results.system import ODESystem, RivalSystem
from symeq.version import __version__

# Noise this large a share of a state's spread means that its samples look unrelated to each other.
_SWAMPED = 0.75
# Straying by less than this share of a step is an accurate solver's error.
_NEGLIGIBLE = 1e-4
_OUT_OF_TIME = "The search ran out of time before a system followed the data. Raise `time_limit`."


def rival_system(library: Library, model: Sequence[int], weights: Floats, probability: float) -> RivalSystem:
    """`weights` are those of `model`."""
    equations = np.append(library.equations, np.full(len(library.parameters), -1))[list(model)]
    places = [np.flatnonzero(equations == equation) for equation in range(len(library.states))]
    terms = tuple(tuple(library.terms[model[at]] for at in own.tolist()) for own in places)
    return RivalSystem(terms, tuple(frozen(weights[own]) for own in places), min(float(probability), 1.0))


def assemble_system(
    setting: Setting, ranking: Sequence[RivalSystem], inclusion: Floats, states: Floats, **fields: Any
) -> ODESystem:
    """The fields that follow from the setting and the ranking. The caller gives the others."""
    library, grid = setting.library, setting.grid
    columns = [np.flatnonzero(library.equations == equation) for equation in range(len(library.states))]
    return ODESystem(
        time=library.drivers[-1],
        states=library.states,
        inputs=library.drivers[:-1],
        known=library.known,
        terms=ranking[0].terms,
        coefficients=ranking[0].coefficients,
        probability=ranking[0].probability,
        inclusion=tuple(FrozenMap((library.terms[c], float(inclusion[c])) for c in own) for own in columns),
        ranking=tuple(ranking),
        times=tuple(map(frozen, np.split(grid.times, grid.run_starts[1:]))),
        denoised=tuple(map(frozen, np.split(states, grid.run_starts[1:]))),
        version=__version__,
        **fields,
    )


def _doubts(setting: Setting, polished: Polished) -> list[str]:
    states, grid = np.array([state.name for state in setting.library.states]), setting.grid
    measured = setting.measured[: len(states)]
    spreads = np.nanstd(grid.values[:, measured], axis=0)
    noise = polished.estimate.noise[: len(states)][measured]
    if len(swamped := states[measured][(noise > _SWAMPED * spreads) & (spreads > 0)]):
        return [
            f"The samples of {listing(swamped.tolist())} look like noise. If it does vary, the sampling is too "
            "coarse or the noise too large to find its equation, whatever the probability says."
        ]
    shares = setting.straying(polished.estimate.drift)
    if (straying := (polished.drift_freedom > DRIFT_FREEDOM) & (shares > _NEGLIGIBLE)).any():
        return [
            "No system in the basis follows the data down to its noise: the steps of "
            f"{listing(states[straying].tolist())} stray from the best one by about "
            f"{100 * shares[straying].max():.2g}%. A term or an input is missing, the sampling is too coarse, the "
            "system or its solver is noisy, or the errors of neighbouring samples are correlated. "
            "The equations are an approximation, and their probability is too confident."
        ]
    return []


def shooting_result(found: Identified, origin: str | None, settings: Mapping[str, Any], complete: bool) -> ODESystem:
    setting = found.setting
    library, polished, posterior = setting.library, found.polished, found.posterior
    model, estimate, problem = polished.model, polished.stepped, polished.linearised.problem
    ranking = [rival_system(library, model, estimate.weights[list(model)], posterior.ranking[0].probability)]
    for rival in posterior.ranking[1:]:
        ranking.append(rival_system(library, rival.columns, found.proposals.weights(rival.columns), rival.probability))
    variance = SystemJudge(polished.linearised, found.offer.prior, ()).variance(np.array([problem.lowest_rss]))[0]
    root = problem.solve(range(len(model)))[1]
    measured = setting.measured
    noise = zip(library.states, estimate.noise.tolist(), measured, strict=False)
    return assemble_system(
        setting,
        ranking,
        posterior.inclusion,
        estimate.states,
        parameters=FrozenMap(zip(library.parameters, estimate.weights[len(library.terms) :].tolist(), strict=True)),
        covariance=frozen(variance * root @ root.T),
        noise=FrozenMap((state, value) for state, value, seen in noise if seen),
        noise_kind="constant" if setting.noise_shapes is None else "proportional",
        drift=FrozenMap(zip(library.states, estimate.drift.tolist(), strict=True)),
        time_origin=origin,
        complete=complete,
        warnings=tuple(_doubts(setting, polished) if complete or polished.follows else [_OUT_OF_TIME]),
        settings=settings,
    )
