"""Predict each row by the mean of the other rows that share its value of one column."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class LevelMeans:
    """Leave-one-out target encoding. Values that occur once form one level."""

    levels: np.ndarray  # of each row
    order: np.ndarray  # the rows, level by level
    sizes: np.ndarray  # of each level

    @classmethod
    def create(cls, values: np.ndarray) -> "LevelMeans":
        _, levels, sizes = np.unique(values, return_inverse=True, return_counts=True)
        if np.count_nonzero(sizes == 1) > 1:
            merged = np.where(sizes[levels] > 1, levels, -1)
            _, levels, sizes = np.unique(merged, return_inverse=True, return_counts=True)
        return cls(levels, np.argsort(levels, kind="stable"), sizes)

    @property
    def chance_r2(self) -> float:
        """What an unrelated column seldom reaches."""
        return max(0.05, 20 / len(self.levels))

    def sums(self, vectors: np.ndarray) -> np.ndarray:
        """Vectors by levels."""
        return self._sum_by_level(vectors[:, self.order])

    def explained(self, vectors: np.ndarray) -> np.ndarray:
        """By how much each centred vector's sum of squares falls: its R2, if its length is one."""
        ordered = vectors[:, self.order]
        sums = self._sum_by_level(ordered)
        squares = self._sum_by_level(ordered**2)
        # Leaving a row out of its level's mean enlarges its residual by this factor.
        inflation = self.sizes / (self.sizes - 1).clip(1)
        errors = (squares - sums**2 / self.sizes) * inflation**2
        return (squares - errors).sum(axis=1, where=self.sizes > 1)

    def _sum_by_level(self, ordered: np.ndarray) -> np.ndarray:
        return np.add.reduceat(ordered, np.cumsum(self.sizes) - self.sizes, axis=1)
