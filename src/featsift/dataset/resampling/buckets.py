"""Standard errors of a sum over rows, from sums over independent buckets of rows."""

from dataclasses import dataclass
from math import ceil

import numpy as np


@dataclass(frozen=True, eq=False)
class Buckets:
    """`shape` has one axis, or two (groups by time) where rows are related both ways."""

    of_row: np.ndarray  # int32
    shape: tuple[int, ...]

    @classmethod
    def of_independent_rows(cls, n_rows: int, most: int) -> "Buckets":
        count = min(most, n_rows)
        # Each run of rows is dealt from a start that moves by the golden ratio, so that no period in the
        # rows' order can match the buckets.
        starts = (np.arange(ceil(n_rows / count)) * 0.6180339887 % 1 * count).astype(np.int32)
        of_row = np.add.outer(starts, np.arange(count, dtype=np.int32)).ravel()[:n_rows]
        return cls(np.remainder(of_row, count, out=of_row), (count,))

    @classmethod
    def of_blocks(cls, blocks: np.ndarray, n_blocks: np.ndarray, most: int) -> "Buckets":
        """From each row's group, or block of time, or both. Neighbouring ones are merged to fit."""
        most_each_way = most if len(blocks) == 1 else int(np.sqrt(most))
        shape = tuple(int(min(count, most_each_way)) for count in n_blocks)
        merged = [blocks[way].astype(np.int64) * shape[way] // n_blocks[way] for way in range(len(blocks))]
        return cls(np.ravel_multi_index(tuple(merged), shape).astype(np.int32), shape)

    @property
    def count(self) -> int:
        return int(np.prod(self.shape))

    def standard_error(self, sums: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Of `sums.sum(0)`, where `sums[bucket]` adds up the contributions of that bucket's rows."""
        shares = np.bincount(self.of_row, weights, self.count)
        deviations = sums - np.multiply.outer(shares / shares.sum(), sums.sum(0))
        deviations = deviations.reshape(*self.shape, *sums.shape[1:])
        # A power of two keeps the squares in range, and rounds nothing.
        scale = np.ldexp(1.0, np.frexp(np.abs(sums).max(initial=0))[1] - 1)
        deviations = deviations / scale
        variance = np.zeros(sums.shape[1:])
        for axis, size in enumerate(self.shape):
            margins = deviations.sum(1 - axis) if len(self.shape) == 2 else deviations
            variance += np.square(margins).sum(0) * size / max(1, size - 1)
        return scale * np.sqrt(variance)

    def half_width(self, sums: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Of the 95% interval around `sums.sum(0)`."""
        return t_quantile(min(self.shape) - 1) * self.standard_error(sums, weights)


def effective_rows(shares: np.ndarray) -> float:
    """Kish's effective sample size, for weights that sum to 1."""
    return 1 / np.square(shares).sum()


def t_quantile(degrees_of_freedom: int, tail: float = 0.025) -> float:
    """The t that leaves `tail` above it: by default, the standard errors on each side of a 95% interval."""
    from scipy.special import stdtrit

    return float(stdtrit(max(1, degrees_of_freedom), 1 - tail))
