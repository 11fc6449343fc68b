"""What every form of the encoded table can do."""

from typing import Any, Protocol

import numpy as np


class Values(Protocol):
    """Rows by features, as float32 or float64.

    NaN is missing, there may be infinities, and categories are level numbers. The memory may be the
    caller's own, so nothing writes to it.
    """

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def stored_per_row(self) -> float:
        """How many values a row holds on average, which is what a pass over it costs."""

    @property
    def matrix(self) -> Any:
        """A NumPy array in any order, or a SciPy CSC array, for engines that have kernels for both.

        A streamed table is read whole for this, so take a sample first.
        """

    def take(self, rows: np.ndarray) -> "Values":
        """Those rows. Many rows of a streamed table stay streamed."""

    def load(self, rows: np.ndarray | None = None) -> "Values":
        """Those rows, or all, in memory."""

    def keep_features(self, features: np.ndarray) -> "Values": ...

    def dense(self, features: Any) -> np.ndarray:
        """A fresh float64 copy of a few features, as features by rows."""

    def spaced_rows(self, most: int) -> "Values":
        """Evenly spaced rows in memory, at no cost of reading."""

    def missing_counts(self) -> np.ndarray:
        """For each feature."""

    def is_constant(self) -> np.ndarray:
        """For each feature: whether every row has the same value, or every row has none."""


def spaced_positions(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(most, count)).astype(np.int64)
