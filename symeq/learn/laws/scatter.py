"""Constant or proportional noise about a fitted law."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from symeq.arrays import Floats, norms
from symeq.errors import InputError
from symeq.options import check_choice, check_positive
from symeq.rows import Block

# In nats: proportional noise has a floor to fit, and constant noise is the simpler.
PROPORTIONAL_PRICE = 3.0
_FLOORS_TRIED = 14


def check_options(noise: str, sigma: Any, time_limit: float | None) -> None:
    check_choice("noise", noise, ("auto", "constant", "proportional"))
    if time_limit is not None:
        check_positive("time_limit", time_limit)
    if sigma is not None and noise == "proportional":
        raise InputError('With `sigma` the noise of each row is known. Leave out noise="proportional".')


@dataclass(frozen=True, eq=False)
class Scatter:
    scales: Floats
    """What each row is multiplied by to leave noise of one variance."""
    floor: float | None = None
    """None for constant noise."""

    @property
    def price(self) -> float:
        return 0.0 if self.floor is None else PROPORTIONAL_PRICE

    def merit(self, residuals: Floats) -> float:
        """The log likelihood at the best common variance, less the price, up to a constant."""
        length = max(float(norms((residuals * self.scales)[:, None])[0]), 1e-300)
        return float(np.log(self.scales).sum() - len(residuals) * np.log(length)) - self.price

    @classmethod
    def likeliest(cls, block: Block, fitted: Floats, noise: str) -> "Scatter":
        """Among those that the option `noise` allows."""
        options = [] if noise == "proportional" else [cls(block.scales)]
        options += [] if noise == "constant" else [cls.proportional(block, fitted)]
        return max(options, key=lambda option: option.merit(block.response - fitted))

    @classmethod
    def proportional(cls, block: Block, fitted: Floats) -> "Scatter":
        """In proportion to hypot(fitted, floor), with the likeliest floor."""
        sizes = np.abs(block.response)
        if not sizes.any():
            return cls(block.scales)
        # A response of exactly zero is no reason to believe in a row without noise.
        floors = np.geomspace(sizes[sizes > 0].min() * (0.1 if sizes.all() else 1.0), sizes.max(), _FLOORS_TRIED)
        options = (cls(block.scales / np.hypot(fitted, floor), float(floor)) for floor in floors)
        return max(options, key=lambda option: option.merit(block.response - fitted))
