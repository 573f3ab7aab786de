"""Constant or proportional noise about a fitted law."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from symeq.arrays import Floats
from symeq.bayes.prior import PROPORTIONAL_PRICE
from symeq.errors import InputError
from symeq.learn.noise import NOISE_MODELS, floors_to_try, log_likelihood
from symeq.options import check_choice, check_time_limit
from symeq.rows import Block


def check_options(noise: str, sigma: Any, time_limit: float | None) -> None:
    check_choice("noise", noise, NOISE_MODELS)
    check_time_limit(time_limit)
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
        return float(log_likelihood(residuals, self.scales)[0]) - self.price

    @classmethod
    def about(cls, block: Block, fitted: Floats, floor: float | None) -> "Scatter":
        return cls(block.scales if floor is None else block.scales / np.hypot(fitted, floor), floor)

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
        options = (cls.about(block, fitted, float(floor)) for floor in floors_to_try(sizes))
        return max(options, key=lambda option: option.merit(block.response - fitted))
