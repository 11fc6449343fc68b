"""What one pass can tell about each feature of a streamed table."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Summary:
    """An entry for each feature. With no finite value, `low` is above `high`."""

    low: np.ndarray  # of the finite values
    high: np.ndarray
    n_not_finite: np.ndarray  # (3, features): the missing values, and those at minus and plus infinity
    level_counts: list[np.ndarray]  # the last is of missing values; empty for a quantity

    @classmethod
    def of_block(cls, block: np.ndarray, feature_levels: np.ndarray) -> "Summary":
        low, high = block.min(axis=0, initial=np.inf), block.max(axis=0, initial=-np.inf)
        n_not_finite = np.zeros((3, block.shape[1]), np.int64)
        incomplete = np.flatnonzero(~(np.isfinite(low) & np.isfinite(high)))
        if len(incomplete):
            values = block[:, incomplete]
            n_not_finite[:, incomplete] = [
                test(values).sum(axis=0) for test in (np.isnan, np.isneginf, np.isposinf)
            ]
            values[np.isinf(values)] = np.nan
            low[incomplete] = np.fmin.reduce(values, initial=np.inf)
            high[incomplete] = np.fmax.reduce(values, initial=-np.inf)
        counts = [np.zeros(0, np.int64)] * len(feature_levels)
        for feature in np.flatnonzero(feature_levels).tolist():
            n_levels = feature_levels[feature]
            # `fmin` turns a gap into the level after the last.
            levels = np.fmin(block[:, feature], n_levels).astype(np.int32)
            counts[feature] = np.bincount(levels, minlength=n_levels + 1)
        return cls(low.astype(np.float64), high.astype(np.float64), n_not_finite, counts)

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.n_not_finite + other.n_not_finite,
            [mine + theirs for mine, theirs in zip(self.level_counts, other.level_counts, strict=True)],
        )

    def keep_features(self, features: np.ndarray) -> "Summary":
        counts = [self.level_counts[feature] for feature in features]
        return Summary(self.low[features], self.high[features], self.n_not_finite[:, features], counts)

    @property
    def n_missing(self) -> np.ndarray:
        return self.n_not_finite[0]

    @property
    def is_ragged(self) -> np.ndarray:
        return self.n_not_finite.sum(axis=0) > 0

    @property
    def is_constant(self) -> np.ndarray:
        """Whether every row has the same value, or every row has none."""
        n_finite_values = np.select([self.low < self.high, self.low == self.high], [2, 1], 0)
        n_other_values = np.count_nonzero(self.n_not_finite, axis=0)
        return n_finite_values + n_other_values == 1
