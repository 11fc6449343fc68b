"""Encoded tables that are held whole: dense, or sparse."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from featsift.dataset.values.base import Values, spaced_positions
from featsift.runtime.parallel import spans

# Work on a whole table goes by tiles of this many values, so that its temporary arrays stay small.
TILE_CELLS = 1 << 20


def as_values(matrix: Any) -> Values:
    """From a NumPy array or a SciPy CSC array."""
    if isinstance(matrix, np.ndarray):
        return DenseValues(matrix)
    return SparseValues(matrix)


@dataclass(frozen=True, eq=False)
class DenseValues:
    matrix: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape[0], self.matrix.shape[1]

    @property
    def stored_per_row(self) -> float:
        return self.shape[1]

    def take(self, rows: np.ndarray) -> "DenseValues":
        # Keeping the memory order is several times faster.
        if self.matrix.flags.f_contiguous:
            return DenseValues(self.matrix.T.take(rows, axis=1).T)
        return DenseValues(self.matrix[rows])

    def load(self, rows: np.ndarray | None = None) -> "DenseValues":
        return self if rows is None else self.take(rows)

    def keep_features(self, features: np.ndarray) -> "DenseValues":
        return DenseValues(self.matrix[:, features])

    def dense(self, features: Any) -> np.ndarray:
        return np.array(self.matrix[:, features].T, np.float64, order="C")

    def spaced_rows(self, most: int) -> "DenseValues":
        return self.take(spaced_positions(self.shape[0], most))

    def missing_counts(self) -> np.ndarray:
        n_rows, n_features = self.shape
        counts = np.zeros(n_features, np.int64)
        for rows in spans(n_rows, max(1, 4 * TILE_CELLS // n_features)):
            counts += np.isnan(self.matrix[rows]).sum(axis=0)
        return counts

    def is_constant(self) -> np.ndarray:
        # A few rows settle most features.
        return _confirm_constant(self, _all_alike(self.matrix[:64].T))


@dataclass(frozen=True, eq=False)
class SparseValues:
    matrix: Any  # CSC with sorted indices; a value that is not stored is zero

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def stored_per_row(self) -> float:
        return self.matrix.nnz / self.shape[0]

    def take(self, rows: np.ndarray) -> "SparseValues":
        taken = self.matrix[rows]
        taken.sort_indices()
        return SparseValues(taken)

    def load(self, rows: np.ndarray | None = None) -> "SparseValues":
        return self if rows is None else self.take(rows)

    def keep_features(self, features: np.ndarray) -> "SparseValues":
        return SparseValues(self.matrix[:, features])

    def dense(self, features: Any) -> np.ndarray:
        return np.array(self.matrix[:, features].toarray().T, np.float64, order="C")

    def spaced_rows(self, most: int) -> "SparseValues":
        return self.take(spaced_positions(self.shape[0], most))

    def missing_counts(self) -> np.ndarray:
        return self._count_by_feature(np.isnan(self.matrix.data))

    def is_constant(self) -> np.ndarray:
        n_nonzero = self._count_by_feature(self.matrix.data != 0)
        return (n_nonzero == 0) | _confirm_constant(self, n_nonzero == self.shape[0])

    def _count_by_feature(self, is_counted: np.ndarray) -> np.ndarray:
        features = np.searchsorted(self.matrix.indptr, np.flatnonzero(is_counted), "right") - 1
        return np.bincount(features, minlength=self.shape[1])


def _confirm_constant(values: Values, may_be_constant: np.ndarray) -> np.ndarray:
    is_constant = np.zeros(values.shape[1], bool)
    doubtful = np.flatnonzero(may_be_constant)
    for tile in spans(len(doubtful), max(1, TILE_CELLS // values.shape[0])):
        is_constant[doubtful[tile]] = _all_alike(values.dense(doubtful[tile]))
    return is_constant


def _all_alike(features_by_rows: np.ndarray) -> np.ndarray:
    is_equal = (features_by_rows == features_by_rows[:, :1]).all(axis=1)
    return is_equal | np.isnan(features_by_rows).all(axis=1)
