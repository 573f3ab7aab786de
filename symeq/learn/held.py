"""Rows that are already in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from symeq.parallel import Gather
from symeq.rows import Block, Outcome, Rows


@dataclass(frozen=True, eq=False)
class HeldRows:
    """All the rows as one block, for steps in which any row bears on any other."""

    block: Block
    length: int

    @classmethod
    def of(cls, rows: Rows) -> "HeldRows":
        return cls(Block.join(rows.map(lambda block: block)), rows.length)

    def map(self, function: Callable[[Block], Outcome], gather: Gather[Outcome] = list) -> list[Outcome]:
        return gather([function(self.block)])

    def without(self, positions: Sequence[int]) -> "HeldRows":
        return replace(self, block=self.block[~np.isin(self.block.positions, positions)])
