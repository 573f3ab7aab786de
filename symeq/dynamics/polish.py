"""Iterating one model to its best weights, states and noise, which gives its score."""

import math
from dataclasses import dataclass, replace

import numpy as np

from symeq.arrays import Floats
from symeq.dynamics.estimate import Estimate, with_fine_steps
from symeq.dynamics.judge import SystemJudge
from symeq.dynamics.kalman import Smoothing
from symeq.dynamics.offer import SystemPrior
from symeq.dynamics.setting import Setting
from symeq.dynamics.shooting import Linearised, linearise, make_filter, step, tangent
from symeq.parallel import Runner
from symeq.progress import advance
from symeq.search.problem import Model
from symeq.search.space import Constraints, measure

# The most that one iteration may change a standard deviation, as a log.
_LARGEST_MOVE = math.log(30.0)
_LARGEST_GAIN = 4.0
_HALVINGS = 4
# An iteration that loses this many nats, plus this many per reading, has overshot.
_SETBACK, _SETBACK_PER_READING = 20.0, 0.02
# A drift that takes up more degrees of freedom than this shows a model that cannot follow the data.
DRIFT_FREEDOM = 4.0


@dataclass(frozen=True, eq=False)
class Polished:
    estimate: Estimate
    """Where the regression was linearised."""
    linearised: Linearised
    stepped: Estimate
    """The estimate after that regression's step."""
    pulls: Floats
    """(nodes, states): the slope of the log likelihood to each rate."""
    drift_freedom: Floats
    """Per state, how many degrees of freedom the drift takes up. Near zero for a model that is right."""
    score: float
    settled: bool

    @property
    def model(self) -> Model:
        return self.estimate.model

    @property
    def follows(self) -> bool:
        """Whether the model explains the data down to the measurement noise."""
        return self.settled and bool(self.drift_freedom.max() < DRIFT_FREEDOM)

    @property
    def resumed(self) -> Estimate:
        """Where to go on from: the last states known to integrate, with the latest noise."""
        return replace(self.estimate, noise=self.stepped.noise, drift=self.stepped.drift)


class _Deviations:
    """MacKay's fixed point for the noise and the drift, with longer steps while they keep their direction."""

    def __init__(self, count: int) -> None:
        self._gains, self._last = np.ones(count), np.zeros(count)

    def update(self, setting: Setting, estimate: Estimate, smoothing: Smoothing) -> tuple[Estimate, float]:
        """The estimate with new deviations, and roughly the log likelihood that they should gain."""
        deviations, gauges = np.concatenate([estimate.noise, estimate.drift]), len(estimate.noise)
        seen, expected = np.hstack([smoothing.noise_sums, smoothing.drift_sums]) * deviations**2
        # Drift must earn a degree of freedom to stay, so that a right model ends with none.
        owed = np.arange(len(deviations)) >= gauges
        with np.errstate(all="ignore"):
            moves = np.nan_to_num(0.5 * np.log(seen / (expected + owed * expected / (1 + expected))), nan=0.0)
            moves = np.clip(moves, -_LARGEST_MOVE, _LARGEST_MOVE)
            self._gains = np.where(
                moves * self._last > 0.4 * self._last**2, self._gains * 2, np.maximum(self._gains / 2, 1)
            )
            self._gains = np.where(moves * self._last <= 0, 1.0, np.minimum(self._gains, _LARGEST_GAIN))
            proposed = deviations * np.exp(np.clip(moves * self._gains, -_LARGEST_MOVE, _LARGEST_MOVE))
            # Noise that the drift swamps has only a weak pull on the likelihood, and needs Newton's longer step.
            readings = np.append(setting.present.sum(axis=0), np.zeros(len(estimate.drift)))
            newton = np.sqrt(np.clip(1 + (seen - expected) * readings / (2 * expected**2), 1, 900))
            swamped = (expected > 0) & (expected < readings / 4) & (seen > expected)
            proposed = np.where(swamped, np.maximum(proposed, deviations * newton), proposed)
            # From nearly nothing, multiplying would take too long. Jump to where one degree of freedom is used.
            revived = (expected > 0) & (expected < 0.5) & (seen > 4 * expected)
            proposed = np.where(revived, np.maximum(proposed, deviations * np.sqrt(2 / expected)), proposed)
        fading = owed & (expected < 0.5) & (moves < 0)
        proposed[fading] = deviations[fading] / 30
        self._last = moves
        noise = np.clip(proposed[:gauges], *setting.noise_range)
        drift = np.maximum(proposed[gauges:], setting.lowest_drift)
        moved = np.log(np.concatenate([noise, drift]) / deviations)
        gain = np.where(
            (revived | swamped) & (moved > 0.5), 1.0, np.abs(seen - expected) * np.minimum(np.abs(moved), 0.5)
        )
        return replace(estimate, noise=noise, drift=drift), float(gain.sum())


def _drift_price(freedom: Floats) -> float:
    """The Occam factor of each drift that is in use, whose log variance the data fix to about √(2 / freedom)."""
    freedom = np.maximum(freedom, 0)
    return float(0.5 * (np.log1p(freedom) + np.minimum(freedom, 1)).sum())


def _halfway(start: Estimate, end: Estimate) -> Estimate:
    model = tuple(sorted({*start.model, *end.model}))
    return replace(
        start, model=model, weights=(start.weights + end.weights) / 2, states=(start.states + end.states) / 2
    )


def polish(
    setting: Setting,
    prior: SystemPrior,
    estimate: Estimate,
    model: Model,
    iterations: int,
    tolerance: float,
    runner: Runner,
    rival: float = -math.inf,
) -> Polished | None:
    """Move from any estimate to the best one for `model`. None if it cannot be integrated.

    Stops when an iteration promises less than `tolerance` nats, or has no prospect of reaching `rival`.
    """
    deviations = _Deviations(len(estimate.noise) + len(estimate.drift))
    best: Polished | None = None
    sound: Estimate | None = None
    halvings, tuned_at, last_score = 0, None, -math.inf
    for iteration in range(iterations + _HALVINGS):
        precision = np.append(estimate.noise, estimate.drift + estimate.noise[: len(estimate.drift)])
        if tuned_at is None or halvings or (precision < 0.3 * tuned_at).any():
            estimate, tuned_at = with_fine_steps(setting, estimate), precision
        advance(1, "steps")
        columns = tuple(sorted({*estimate.model, *model}))
        about = tangent(setting, estimate, columns)
        if about is None:
            halvings += 1
            if sound is None or halvings > _HALVINGS:
                break
            estimate = _halfway(sound, estimate)
            continue
        sound = estimate
        linearised = linearise(setting, estimate, make_filter(setting, estimate, about), columns, about)
        if not np.isfinite(linearised.problem.columns).all():
            break
        stepped, smoothing = step(setting, estimate, about, linearised, model)
        following, gain = deviations.update(setting, stepped, smoothing)
        if estimate.model == model:
            own = np.arange(len(model))[None]
            rss = np.fmin(measure(linearised.problem, Constraints(), own), linearised.problem.lowest_rss + 1e-28)
            freedom = smoothing.drift_sums[1] * (estimate.drift**2 - setting.lowest_drift**2)
            judge, problem = SystemJudge(linearised, prior, ()), linearised.problem
            # The gain that the step promises counts only once it has been taken.
            change = problem.matrix @ ((stepped.weights - estimate.weights)[list(model)] * problem.scales[:-1])
            promised = min(float(change @ change / judge.variance(rss)[0]) / 2, _SETBACK)
            score = float(judge.score(own, rss)[0]) - promised
            score += linearised.filter.log_determinant - _drift_price(freedom)
            moved = float(np.max(np.abs(smoothing.errors) / setting.spreads))
            outlook = gain + promised + min(abs(score - last_score), 1e3 * moved**2 * setting.freedom)
            if best is not None and score < best.score - _SETBACK - _SETBACK_PER_READING * setting.freedom:
                halvings += 1
                if halvings > _HALVINGS:
                    break
                estimate = _halfway(best.estimate, estimate)
                continue
            pulls = smoothing.rate_pulls
            pulls[:, setting.sloped] += smoothing.reading_pulls[:, len(freedom) :]
            best = Polished(estimate, linearised, following, pulls, freedom, score, outlook < tolerance)
            if best.settled or score + 4 * outlook + 10 < rival:
                break
            last_score = score
        if best is not None and (runner.expired or iteration - halvings + 1 >= iterations):
            break
        estimate = following
    return best
