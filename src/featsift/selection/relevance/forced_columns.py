"""Taking out of the target, and out of the other columns, what the forced columns say."""

from dataclasses import dataclass

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.resampling.rows import dense_ranks
from featsift.dataset.values import TILE_CELLS, as_values
from featsift.dataset.vectors import normalised_rows
from featsift.runtime.parallel import spans
from featsift.screening.related.basis import Basis

MOST_LEVELS = 256
# Curved effects are fitted where each forced feature has this many rows.
ROWS_FOR_CURVES = 60
STRATUM_ROWS = 20


@dataclass(frozen=True, eq=False)
class ForcedColumns:
    """Of a table that is small enough to copy."""

    values: np.ndarray  # their features by rows
    is_forced: np.ndarray  # of each feature of the table
    basis: np.ndarray  # orthonormal functions of them, by rows

    @classmethod
    def create(cls, dataset: Dataset, forced: np.ndarray) -> "ForcedColumns":
        is_forced = forced[dataset.column_of_feature]
        values = dataset.values.dense(np.flatnonzero(is_forced))
        has_curves = dataset.n_rows >= ROWS_FOR_CURVES * len(values)
        terms = Basis.create(values, dataset.feature_levels[is_forced], MOST_LEVELS, has_curves).vectors
        variances, directions = np.linalg.eigh(terms @ terms.T)
        varies = variances > 1e-9
        return cls(values, is_forced, (directions[:, varies] / np.sqrt(variances[varies])).T @ terms)

    def residuals(self, vectors: np.ndarray) -> np.ndarray:
        """Of centred vectors by rows."""
        residuals = vectors - vectors @ self.basis.T @ self.basis
        # What is left of a fully explained vector is rounding, which must not be scaled up into a signal.
        is_explained = np.square(residuals).sum(axis=1) <= 1e-10 * np.square(vectors).sum(axis=1)
        residuals[is_explained] = 0
        return residuals

    def partialled_out(self, dataset: Dataset) -> Dataset:
        """With residuals in place of the other quantities. Categories and sparse columns stay as they are."""
        features = np.flatnonzero(~self.is_forced & (dataset.feature_levels == 0))
        if dataset.is_sparse or len(features) == 0:
            return dataset
        matrix = np.array(dataset.values.matrix, order="F")
        for span in spans(len(features), max(1, TILE_CELLS // dataset.n_rows)):
            block = dataset.values.dense(features[span])
            residuals = self.residuals(normalised_rows(block))
            residuals[np.isnan(block)] = np.nan
            matrix[:, features[span]] = residuals.T
        return dataset.with_values(as_values(matrix))

    def strata(self, targets: np.ndarray) -> np.ndarray:
        """A number shared by rows that agree on the forced columns, or on what those say of the targets."""
        n_rows = self.values.shape[1]
        combinations = np.zeros(n_rows, np.int64)
        for feature in self.values:
            combinations = dense_ranks(combinations * n_rows + dense_ranks(feature)).astype(np.int64)
        if n_rows / (combinations.max() + 1) >= STRATUM_ROWS / 4:
            return combinations
        # Too few rows agree exactly, so neighbours in an order stand in for them.
        if len(self.values) == 1:
            order = np.argsort(combinations, kind="stable")
        else:
            order = np.lexsort((combinations, self._leading_prediction(targets).round(9)))
        return np.argsort(order) // STRATUM_ROWS

    def _leading_prediction(self, targets: np.ndarray) -> np.ndarray:
        """For each row, the first principal component of the predicted targets; zero with no basis."""
        _, _, components = np.linalg.svd(targets @ self.basis.T, full_matrices=False)
        return components[:1].sum(axis=0) @ self.basis
