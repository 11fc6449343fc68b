"""Trees made ready for SHAP, and their values for a batch of rows."""

from functools import cache
from math import ceil

import numpy as np
from scipy.special import roots_legendre

from featsift.dataset.binning.codes import Codes
from featsift.models.trees.format import Trees
from featsift.models.trees.shap.lanes import LANES, zero_lanes
from featsift.models.trees.shap.quadrature import MAX_BLOCKS, Quadrature, add_shap_values, allocate_path
from featsift.models.trees.shap.splits import list_splits


class TreeShap:
    """The SHAP values of a sum of trees. Each tree adds its values to the outputs from its `first_output` on.

    Features of one column are separate players, whose values are summed.
    """

    def __init__(
        self, trees: Trees, node_weights: np.ndarray, first_output: np.ndarray, column_of_feature: np.ndarray
    ) -> None:
        self._trees = trees
        self._first_output = first_output
        self._splits = list_splits(trees, node_weights)
        self._max_depth = int(self._splits.depth.max(initial=0))
        self._n_points = (self._splits.most_features + 1) // 2
        self._quadrature = _gauss_legendre(frozenset(self._n_points.tolist()))
        # The only columns whose values can be other than zero.
        self.columns, self._position_of_feature = np.unique(column_of_feature, return_inverse=True)

        self.largest_leaves = self._splits.largest_leaves
        width = trees.values.shape[1]
        self.mean = np.zeros(first_output.max() + width)
        np.add.at(self.mean, first_output[:, None] + np.arange(width), self._splits.mean_values)

    def rows_per_batch(self, n_rows: int, n_threads: int) -> int:
        """Few enough to bound memory, to keep each call short, and to give every thread work."""
        steps_per_row = int(np.diff(self._splits.tree_starts) @ self._n_points) + 1
        bytes_per_row = 8 * (len(self.columns) * len(self.mean) + len(self._position_of_feature)) + 1
        most_rows = min(2**30 // steps_per_row, 2**22 // bytes_per_row)
        n_batches = ceil(n_rows / max(most_rows, LANES))
        # A thread pays from a few milliseconds of work.
        n_threads = max(1, min(n_threads, n_rows * steps_per_row // 2**23))
        n_batches = ceil(n_batches / n_threads) * n_threads
        return ceil(n_rows / n_batches / LANES) * LANES

    def values(self, codes: Codes, n_rows: int) -> np.ndarray:
        """(rows, `columns`, outputs). A row's values do not depend on the other rows of the batch."""
        n_points = int(self._n_points.max())
        n_walks = ceil(n_rows / LANES / MAX_BLOCKS)
        n_blocks = ceil(n_rows / LANES / n_walks)
        totals = zero_lanes(n_walks, len(self.columns), len(self.mean), n_blocks)
        path = allocate_path(self._max_depth, self._trees.values.shape[1], n_blocks, n_points)
        add_shap_values(
            self._trees,
            self._splits,
            self._quadrature,
            self._first_output,
            self._position_of_feature,
            _in_blocks(codes, n_rows, n_walks, n_blocks),
            path,
            totals,
        )
        shape = (n_walks * n_blocks * LANES, len(self.columns), len(self.mean))
        by_row = totals.transpose(0, 3, 4, 1, 2).reshape(shape)
        return by_row[:n_rows]


def _gauss_legendre(sizes: frozenset[int]) -> Quadrature:
    """The rules with those numbers of points, on [0, 1]."""
    starts = np.zeros(max(sizes) + 1, np.int64)
    rules = [np.empty((2, 0))]
    n_points = 0
    for size in sizes - {0}:
        starts[size] = n_points
        rules.append(_rule(size))
        n_points += size
    points, weights = np.hstack(rules)
    return Quadrature(points, weights, starts)


@cache
def _rule(n_points: int) -> np.ndarray:
    points, weights = roots_legendre(n_points)
    return np.array([(points + 1) / 2, weights / 2])


def _in_blocks(codes: Codes, n_rows: int, n_walks: int, n_blocks: int) -> np.ndarray:
    """As int32 (walks, features, blocks, LANES), filled up with zeros."""
    n_features = len(codes) if isinstance(codes, np.ndarray) else len(codes.zero_codes)
    padded = np.zeros((n_features, n_walks * n_blocks * LANES), np.int32)
    if isinstance(codes, np.ndarray):
        padded[:, :n_rows] = codes
    else:
        padded[:, :n_rows] = codes.zero_codes[:, None]
        padded[np.repeat(np.arange(n_features), np.diff(codes.starts)), codes.rows] = codes.codes
    return np.ascontiguousarray(padded.reshape(n_features, n_walks, n_blocks, LANES).swapaxes(0, 1))
