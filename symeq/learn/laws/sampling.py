"""Long tables: a sample of the rows chooses the minimum and the noise model, and all rows then move it to its place."""

import numpy as np

from symeq.bayes.starts import spanning_rows
from symeq.rows import Block

_MANY_ROWS, _SAMPLE_ROWS = 10_000, 5_000


def is_long(block: Block) -> bool:
    return len(block) > _MANY_ROWS


def sample_of(block: Block) -> Block:
    """The block itself, unless it is long."""
    if not is_long(block):
        return block
    return block[np.sort(spanning_rows(block.values, _SAMPLE_ROWS, np.random.default_rng(0)))]
