"""Bootstrap bags of single rows, whole groups, or blocks of time."""

from typing import NamedTuple

import numpy as np

from featsift.runtime.jit import inner_kernel, kernel
from featsift.runtime.randomness import draw_below

UNUSED = -1


class BagPlan(NamedTuple):
    """`blocks[way, row]` is the row's group or time block; with no ways, each row stands alone."""

    blocks: np.ndarray  # int32 (ways, rows)
    n_blocks: np.ndarray  # int64 (ways)


@kernel
def draw_bag(plan: BagPlan, share: float, state: np.ndarray, times_drawn: np.ndarray) -> None:
    """Fill in how often each row is drawn, in `share` draws for each row or block. 0 is out of bag.

    With both groups and time, a row that shares only its group or only its block with the bag is
    UNUSED: it is not in the bag, but it is not unseen either. The bag is never empty.
    """
    n_rows, n_bagged = len(times_drawn), 0
    while n_bagged == 0:
        for row in range(n_rows):
            times_drawn[row] = 0
        if len(plan.n_blocks) == 0:
            _count_draws(share, state, times_drawn)
        for way in range(len(plan.n_blocks)):
            block_draws = np.zeros(plan.n_blocks[way], np.int32)
            _count_draws(share, state, block_draws)
            for row in range(n_rows):
                drawn = block_draws[plan.blocks[way, row]]
                if way == 0:
                    times_drawn[row] = drawn
                elif (drawn == 0) != (times_drawn[row] == 0):
                    times_drawn[row] = UNUSED
                else:
                    times_drawn[row] *= drawn
        for row in range(n_rows):
            if times_drawn[row] > 0:
                n_bagged += 1


@inner_kernel
def _count_draws(share: float, state: np.ndarray, counts: np.ndarray) -> None:
    """Draw with replacement, at least once, and add each draw to `counts`."""
    n_draws = int(share * len(counts) + 0.5)
    for _ in range(max(n_draws, 1)):
        counts[np.uint64(draw_below(state, len(counts)))] += 1
