"""Taking out of the target, and out of the other columns, what the forced columns say."""

from dataclasses import dataclass

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.values import TILE_CELLS, as_values
from featsift.dataset.vectors import normalised_rows
from featsift.runtime.parallel import spans
from featsift.screening.related.basis import Basis as FlexibleTerms

MOST_LEVELS = 256
# Curved effects are fitted where each forced feature has this many rows.
ROWS_FOR_BENDS = 60
CELL_ROWS = 20


@dataclass(frozen=True, eq=False)
class Given:
    """The forced columns of a table that is small enough to copy."""

    block: np.ndarray  # their features by rows
    is_forced: np.ndarray  # of each feature
    basis: np.ndarray  # orthonormal functions of them, by rows

    @classmethod
    def create(cls, dataset: Dataset, forced: np.ndarray) -> "Given":
        is_forced = forced[dataset.column_of_feature]
        block = dataset.values.dense(np.flatnonzero(is_forced))
        bends = dataset.n_rows >= ROWS_FOR_BENDS * len(block)
        vectors = FlexibleTerms.create(block, dataset.feature_levels[is_forced], MOST_LEVELS, bends).vectors
        sizes, directions = np.linalg.eigh(vectors @ vectors.T)
        real = sizes > 1e-9
        return cls(block, is_forced, (directions[:, real] / np.sqrt(sizes[real])).T @ vectors)

    def residuals(self, vectors: np.ndarray) -> np.ndarray:
        """Of centred vectors by rows. One that is fully explained becomes exactly zero."""
        left = vectors - vectors @ self.basis.T @ self.basis
        return left * (np.square(left).sum(1) > 1e-10 * np.square(vectors).sum(1))[:, None]

    def adjusted(self, dataset: Dataset) -> Dataset:
        """With residuals in place of the other quantities. Categories and sparse columns stay as they are."""
        features = np.flatnonzero(~self.is_forced & (dataset.feature_levels == 0))
        if dataset.is_sparse or len(features) == 0:
            return dataset
        values = np.array(dataset.values.matrix, order="F")
        for span in spans(len(features), max(1, TILE_CELLS // dataset.n_rows)):
            block = as_values(values).dense(features[span])
            values[:, features[span]] = np.where(
                np.isnan(block), np.nan, self.residuals(normalised_rows(block))
            ).T
        return dataset.with_values(as_values(values))

    def cells(self, targets: np.ndarray) -> np.ndarray:
        """A number shared by rows that agree on the forced columns, or on what those say of the targets."""
        n_rows = self.block.shape[1]
        cells = np.zeros(n_rows, np.int64)
        for feature in self.block:
            codes = np.unique(feature, return_inverse=True)[1]
            cells = np.unique(cells * n_rows + codes, return_inverse=True)[1]
        if (cells.max() + 1) * CELL_ROWS // 4 <= n_rows:
            return cells
        if len(self.block) > 1:
            leading = np.linalg.svd(targets @ self.basis.T, full_matrices=False)[2][:1].sum(0)
            cells = np.lexsort((cells, (leading @ self.basis).round(9))).argsort()
        return cells.argsort(kind="stable").argsort() // CELL_ROWS
