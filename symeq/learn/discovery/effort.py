"""The fits and the time that a search may spend."""

from dataclasses import dataclass

from symeq.parallel import Runner
from symeq.progress import advance

# However late it is, there is time for a power product.
_FEWEST_FITS = 8


class Spent(Exception):
    """The budget or the time has run out."""


@dataclass(eq=False)
class Effort:
    runner: Runner
    budget: float
    fits: int = 0

    def check(self) -> None:
        if self.fits >= self.budget or (self.fits >= _FEWEST_FITS and self.runner.expired):
            raise Spent

    def spend(self) -> None:
        self.check()
        self.fits += 1
        advance(1)
