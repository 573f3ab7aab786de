"""Pruning by optimal-brain-surgeon saliency, for any model with a Gaussian approximation to its posterior."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from symeq.arrays import Floats
from symeq.parallel import Runner


class Prunable(Protocol):
    @property
    def point(self) -> Floats:
        """The parameters that remain."""

    @property
    def root(self) -> Floats:
        """A matrix C such that C Cᵀ is the inverse Hessian of minus the log posterior."""

    @property
    def log_evidence(self) -> float: ...

    def without(self, removed: Sequence[int], start: Floats) -> Self | None:
        """Refitted from `start`, with these parameters held at zero. None if that leaves it undefined."""


Patient = TypeVar("Patient", bound=Prunable)


@dataclass(frozen=True, eq=False)
class Cut(Generic[Patient]):
    before: Patient
    removed: tuple[int, ...]
    """Places in `before.point`."""
    saliencies: tuple[float, ...]
    after: Patient


def pin(point: Floats, root: Floats, place: int, value: float) -> tuple[Floats, Floats]:
    """The mean of a Gaussian and the root of its covariance, given one of its coordinates."""
    variance = root[place] @ root[place]
    gain = root @ root[place] / variance if variance > 0 else np.zeros(len(point))
    point = point + gain * (value - point[place])
    point[place], gain[place] = value, 1.0
    return point, root - np.outer(gain, root[place])


def saliencies(point: Floats, root: Floats) -> Floats:
    """w² / (2 [H⁻¹]ⱼⱼ): the nats of fit lost when a parameter goes to zero and the others adjust."""
    with np.errstate(all="ignore"):
        return np.nan_to_num(point**2 / (2 * np.einsum("ij,ij->i", root, root)), nan=0.0, posinf=np.inf)


def _cut(model: Patient, first: int, count: int) -> Cut[Patient] | None:
    """Remove `first`, and then whichever is least salient until `count` are gone."""
    point, root, removed, costs = model.point, model.root, [], []
    for _ in range(count):
        saliency = saliencies(point, root)
        place = next(at for at in [first, *np.argsort(saliency, kind="stable").tolist()] if at not in removed)
        removed.append(place)
        costs.append(float(saliency[place]))
        point, root = pin(point, root, place, 0.0)
    after = model.without(removed, point)
    return None if after is None else Cut(model, tuple(removed), tuple(costs), after)


def prune(
    model: Patient, runner: Runner, share: float = 0.0, tries: int = 1, patience: int = 0
) -> tuple[Patient, list[Cut[Patient]]]:
    """The most evident model met while parameters are removed, and every cut that was made.

    Args:
        share: Of the remaining parameters, how many go between two refits. At least one does.
        tries: How many of the least salient are tried in turn, until the evidence rises.
        patience: How many cuts are made past the best, in case the evidence rises again.
    """
    best, cuts, past_best = model, [], 0
    while len(model.point) > 1 and past_best <= patience and not runner.expired:
        options = []
        for first in np.argsort(saliencies(model.point, model.root), kind="stable")[:tries].tolist():
            if cut := _cut(model, first, max(1, int(share * len(model.point)))):
                options.append(cut)
                if cut.after.log_evidence > model.log_evidence or runner.expired:
                    break
        if not options:
            break
        cuts.append(max(options, key=lambda option: option.after.log_evidence))
        model, past_best = cuts[-1].after, past_best + 1
        # A parameter that the data never saw goes at no change in the evidence.
        if model.log_evidence >= best.log_evidence - 1e-6:
            best, past_best = model, 0
    return best, cuts
