"""Fixed points by Newton's method from many starts at once, which cannot hang as a symbolic solver can."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import sympy

from symeq.arrays import Flags, Floats

# Starts per reach. Polynomials have few roots, so they are also sought far outside the data.
_STARTS, _POLYNOMIAL_REACHES, _OTHER_REACHES = 200, (1.0, 3.0, 30.0, 1000.0), (1.0, 2.0, 2.0)
_ITERATIONS = 80
# In units of the data's extent. A double root is only found to the root of the rounding error.
_SAME_POINT, _NUDGE = 1e-5, 1e-2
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


@dataclass(frozen=True, eq=False)
class _Newton:
    rates: Callable[[Floats], Floats]
    jacobians: Callable[[Floats], Floats]
    extent: Floats
    rate_sizes: Floats

    def scaled_jacobians(self, points: Floats) -> Floats:
        size = len(self.extent)
        return self.jacobians(points.T).T.reshape(-1, size, size) * self.extent / self.rate_sizes[:, None]

    def __call__(self, points: Floats) -> tuple[Floats, Flags]:
        """Where each start ends, and whether that is a root."""
        points, moving = points.copy(), np.arange(len(points))
        with np.errstate(all="ignore"):
            for _ in range(_ITERATIONS):
                slopes, misses = self.scaled_jacobians(points[moving]), self.rates(points[moving].T).T / self.rate_sizes
                sound = (np.abs(slopes) < 1e100).all(axis=(1, 2)) & (np.abs(misses) < 1e100).all(axis=1)
                moving = moving[sound]
                moves = np.einsum("nij,nj->ni", np.linalg.pinv(slopes[sound], 1e-13), misses[sound])
                points[moving] -= moves * self.extent
                reach = 1 + np.abs(points[moving] / self.extent).max(axis=1)
                moving = moving[np.abs(moves).max(axis=1) > 1e-13 * reach]
                if not len(moving):
                    break
            reach = np.abs(self.scaled_jacobians(points) * (points / self.extent)[:, None, :]).sum(axis=2)
            found = (np.abs(self.rates(points.T).T / self.rate_sizes) < 1e-11 * (1 + reach)).all(axis=1)
        # A rate that only fades with distance has no root out there.
        return points, found & (np.abs(points / self.extent) < 1e7).all(axis=1)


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
    distances = np.abs((points - centre) / extent).max(axis=1)
    found &= polynomial | (distances <= max(_OTHER_REACHES) / 2) | ~points.any(axis=1)
    points, results, families = points[found][np.argsort(distances[found], kind="stable")], [], 0
    while len(points):
        point = np.where(np.abs(points[0]) < 1e-10 * extent, 0.0, points[0])
        _, singular, directions = np.linalg.svd(newton.scaled_jacobians(point[None])[0])
        flat = directions[singular < _SINGULAR * max(singular[0], 1.0)]
        nudged, stays = newton(point + _NUDGE * flat * extent)
        flat = flat[stays & (np.linalg.norm((nudged - point) / extent, axis=1) > _NUDGE / 2)]
        offsets = (points - point) / extent
        apart = np.linalg.norm(offsets - offsets @ flat.T @ flat, axis=1) > _SAME_POINT * (
            1 + np.abs(points / extent).max(axis=1)
        )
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
