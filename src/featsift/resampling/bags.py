"""Bootstrap bags of single rows, whole groups, or blocks of time."""

from typing import NamedTuple

import numpy as np

from featsift.jit import kernel
from featsift.randomness import draw_below

UNUSED = -1


class BagPlan(NamedTuple):
    """`units[way, row]` is the row's group or time block; with no ways, each row stands alone."""

    units: np.ndarray  # int32 (ways, rows)
    n_units: np.ndarray  # int64 (ways)


@kernel
def draw_bag(plan: BagPlan, state: np.ndarray, times_drawn: np.ndarray) -> None:
    """Fill in how often each row is drawn: 0 is out of bag.

    With both groups and time, a row that shares only its group or only its block with the bag is
    UNUSED: it is not in the bag, but it is not unseen either.
    """
    n_rows = len(times_drawn)
    for row in range(n_rows):
        times_drawn[row] = 0
    if len(plan.n_units) == 0:
        for _ in range(n_rows):
            times_drawn[np.uint64(draw_below(state, n_rows))] += 1
    for way in range(len(plan.n_units)):
        unit_draws = np.zeros(plan.n_units[way], np.int32)
        for _ in range(len(unit_draws)):
            unit_draws[draw_below(state, len(unit_draws))] += 1
        for row in range(n_rows):
            drawn = unit_draws[plan.units[way, row]]
            if way == 0:
                times_drawn[row] = drawn
            elif (drawn == 0) != (times_drawn[row] == 0):
                times_drawn[row] = UNUSED
            else:
                times_drawn[row] *= drawn
