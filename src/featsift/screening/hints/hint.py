"""What was found about the rows' subjects or their times."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Hint:
    """Without `is_clear` it is only reported."""

    column: str | None  # None where the rows themselves show it
    source: str  # what marks the subjects or the order, in words
    codes: np.ndarray | None = None  # the group or time of each row, counted from 0
    is_clear: bool = False
    is_whole_column: bool = False  # so `--group` or `--time` could name it
    is_only_a_label: bool = False  # it says nothing about a new subject or a later time
    is_row_order: bool = False  # nothing but the file's order speaks for this time
    may_recur: bool = False  # new rows may well come from the same groups, as with shops
