"""Sets of columns that are made of whole feature groups."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Grouping:
    """A set of columns is a mask. A feature group is a number; a lone column is a feature group too."""

    of_column: np.ndarray
    forced: np.ndarray  # the columns that are in every set

    @cached_property
    def count(self) -> int:
        return int(self.of_column.max()) + 1

    def columns(self, feature_groups: np.ndarray | list[int]) -> np.ndarray:
        """Marks the columns of those feature groups, and the forced ones."""
        is_in = np.zeros(self.count, bool)
        is_in[feature_groups] = True
        return is_in[self.of_column] | self.forced

    def free(self, columns: np.ndarray) -> np.ndarray:
        """The feature groups of those columns, but for the forced ones."""
        return np.unique(self.of_column[columns & ~self.forced])

    def totals(self, by_column: np.ndarray) -> np.ndarray:
        """The sum over each feature group of a value for each column."""
        return np.bincount(self.of_column, by_column, self.count)

    def strongest(self, importance: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
        """The columns of the `count` most important free feature groups of `among`, and the forced ones."""
        free = self.free(among)
        order = np.argsort(-self.totals(importance)[free], kind="stable")
        return self.columns(free[order[:count]])
