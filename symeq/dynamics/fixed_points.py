"""Fixed points by Newton's method from many starts at once, which cannot hang as a symbolic solver can."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import sympy

from symeq.arrays import Flags, Floats, Ints

# Starts per reach. Polynomials have few roots, so they are also sought far outside the data.
_STARTS, _POLYNOMIAL_REACHES, _OTHER_REACHES = 200, (1.0, 3.0, 30.0, 1000.0), (1.0, 2.0, 2.0)
_ITERATIONS = 80
# In units of the data's extent. A double root is only found to the root of the rounding error.
_SAME_POINT, _NUDGE, _AWAY = 1e-5, 1e-2, 0.25
_SINGULAR = 1e-7
_MOST_FAMILIES = 6


@dataclass(frozen=True, eq=False)
class FixedPoint:
    point: Mapping[sympy.Symbol, float]
    eigenvalues: np.ndarray
    """Of the Jacobian there, the largest real part first."""
    stability: str
    """One of "stable", "unstable", "saddle", or "marginal" where the linearisation cannot tell."""
    isolated: bool
    """False for a point that stands for a whole line or surface of fixed points."""

    @property
    def stable(self) -> bool:
        return self.stability == "stable"

    def __repr__(self) -> str:
        place = ", ".join(f"{state}={value:.6g}" for state, value in self.point.items())
        return f"FixedPoint({place}, {self.stability}{'' if self.isolated else ', one of a continuum'})"


def _inverses(matrices: Floats) -> Floats:
    """Pseudo-inverses. Most matrices are far from singular, and their plain inverse is several times quicker."""
    inverses, regular = np.full_like(matrices, np.inf), np.linalg.slogdet(matrices).sign != 0
    inverses[regular] = np.linalg.inv(matrices[regular])
    doubtful = ~(np.linalg.norm(matrices, axis=(1, 2)) * np.linalg.norm(inverses, axis=(1, 2)) < 1e12)
    inverses[doubtful] = np.linalg.pinv(matrices[doubtful], 1e-13)
    return inverses


@dataclass(frozen=True, eq=False)
class _Newton:
    rates: Callable[[Floats], Floats]
    jacobians: Callable[[Floats], Floats]
    extent: Floats
    rate_sizes: Floats

    def scaled_jacobians(self, points: Floats) -> Floats:
        size = len(self.extent)
        return self.jacobians(points.T).T.reshape(-1, size, size) * self.extent / self.rate_sizes[:, None]

    def flat_directions(self, point: Floats) -> Floats:
        _, singular, directions = np.linalg.svd(self.scaled_jacobians(point[None])[0])
        return directions[_is_flat(singular)]

    def flatness(self, points: Floats) -> Ints:
        """How many directions are flat at each point."""
        return _is_flat(np.linalg.svd(self.scaled_jacobians(points), compute_uv=False)).sum(axis=1)

    def around(self, point: Floats, generator: np.random.Generator) -> Floats:
        """Roots on the lines that cross at `point`, to which free Newton steps would lead back."""
        flat = self.flat_directions(point)
        outwards = generator.standard_normal((_STARTS, len(flat))) @ flat
        outwards /= np.linalg.norm(outwards, axis=1, keepdims=True)
        points, found = self(point + _AWAY * outwards * self.extent, outwards)
        return points[found]

    def __call__(self, points: Floats, barred: Floats | None = None) -> tuple[Floats, Flags]:
        """Where each start ends, and whether that is a root. It may not move in its own `barred` direction."""
        points, moving = points.copy(), np.arange(len(points))
        with np.errstate(all="ignore"):
            for _ in range(_ITERATIONS):
                slopes, misses = self.scaled_jacobians(points[moving]), self.rates(points[moving].T).T / self.rate_sizes
                sound = (np.abs(slopes) < 1e100).all(axis=(1, 2)) & (np.abs(misses) < 1e100).all(axis=1)
                if barred is not None:
                    slopes -= slopes @ barred[moving, :, None] * barred[moving, None, :]
                moving = moving[sound]
                moves = np.einsum("nij,nj->ni", _inverses(slopes[sound]), misses[sound])
                points[moving] -= moves * self.extent
                reach = 1 + np.abs(points[moving] / self.extent).max(axis=1)
                moving = moving[np.abs(moves).max(axis=1) > 1e-13 * reach]
                if not len(moving):
                    break
            reach = np.abs(self.scaled_jacobians(points) * (points / self.extent)[:, None, :]).sum(axis=2)
            found = (np.abs(self.rates(points.T).T / self.rate_sizes) < 1e-11 * (1 + reach)).all(axis=1)
        # A rate that only fades with distance has no root out there.
        return points, found & (np.abs(points / self.extent) < 1e7).all(axis=1)


def _is_flat(singular: np.ndarray) -> Flags:
    return singular < _SINGULAR * np.maximum(singular[..., :1], 1.0)


def _stability(eigenvalues: np.ndarray, pace: float) -> str:
    margin = _SINGULAR * max(np.abs(eigenvalues).max(), pace)
    growing, shrinking = eigenvalues.real > margin, eigenvalues.real < -margin
    if growing.any():
        return "saddle" if shrinking.any() else "unstable"
    return "stable" if shrinking.all() else "marginal"


def find_fixed_points(
    states: tuple[sympy.Symbol, ...],
    rates: Callable[[Floats], Floats],
    jacobians: Callable[[Floats], Floats],
    low: Floats,
    high: Floats,
    polynomial: bool,
) -> list[FixedPoint]:
    """`rates` and `jacobians` take (states, points). The data span `low` to `high`."""
    generator, centre = np.random.default_rng(0), (low + high) / 2
    extent = np.where(high > low, high - low, np.maximum(np.abs(centre), 1.0))
    reaches = np.repeat(_POLYNOMIAL_REACHES if polynomial else _OTHER_REACHES, _STARTS)[:, None]
    starts = centre + extent * reaches * generator.uniform(-0.5, 0.5, (len(reaches), len(states)))
    sizes = np.nanmean(np.abs(rates(starts[:_STARTS].T)), axis=1)
    newton = _Newton(rates, jacobians, extent, np.where(sizes > 0, sizes, 1.0))
    points, found = newton(np.vstack([np.zeros(len(states)), starts]))
    points = points[found]
    if len(points) and (flatness := newton.flatness(points)).max() > 1:
        points = np.vstack([points, newton.around(points[np.argmax(flatness)], generator)])
    points = np.where(np.abs(points) < 1e-10 * extent, 0.0, points)
    distances = np.abs((points - centre) / extent).max(axis=1)
    near = polynomial | (distances <= max(_OTHER_REACHES) / 2) | ~points.any(axis=1)
    # Where lines of fixed points cross, every direction along them looks flat. So such points come last.
    points, results, families = points[near][np.lexsort([distances[near], newton.flatness(points[near])])], [], 0
    while len(points):
        point, flat = points[0], newton.flat_directions(points[0])
        if len(flat):
            nudged, stays = newton(point + _NUDGE * flat * extent)
            flat = flat[stays & (np.linalg.norm((nudged - point) / extent, axis=1) > _NUDGE / 2)]
        offsets = (points - point) / extent
        tolerances = _SAME_POINT * (1 + np.abs(points / extent).max(axis=1))
        apart = np.linalg.norm(offsets - offsets @ flat.T @ flat, axis=1) > tolerances
        points, families = points[1:][apart[1:]], families + bool(len(flat))
        if len(flat) and families > _MOST_FAMILIES:
            continue
        eigenvalues = np.linalg.eigvals(jacobians(point[:, None]).reshape(len(states), -1))
        eigenvalues = eigenvalues[np.argsort(-eigenvalues.real, kind="stable")]
        stability = _stability(eigenvalues, float(np.min(newton.rate_sizes / extent)))
        results.append(
            FixedPoint(dict(zip(states, point.tolist(), strict=True)), eigenvalues, stability, not len(flat))
        )
    return sorted(results, key=lambda each: list(each.point.values()))
