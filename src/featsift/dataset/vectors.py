"""Features as centred vectors of length one, so that a dot product is a correlation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from featsift.dataset.values import TILE_CELLS, SparseValues, Values
from featsift.runtime.parallel import spans


def normalised_rows(block: np.ndarray) -> np.ndarray:
    """Each row centred and of length one, or zero if it is constant. Gaps sit at the mean."""
    is_known = np.isfinite(block)
    is_complete = is_known.all()
    if not is_complete:
        block = np.where(is_known, block, 0)
    # Dividing by a power of two is exact, and keeps squares in range.
    _, exponents = np.frexp(np.abs(block).max(axis=1, keepdims=True))
    block = np.ldexp(block, -exponents)
    # Subtracting a real value first leaves a constant row at exactly zero.
    block -= np.take_along_axis(block, is_known.argmax(axis=1)[:, None], axis=1)
    if is_complete:
        block -= block.mean(axis=1, keepdims=True)
    else:
        # Multiplying by the mask zeroes the gaps several times faster than indexing does.
        block *= is_known
        block -= block.sum(axis=1, keepdims=True) / np.maximum(is_known.sum(axis=1, keepdims=True), 1)
        block *= is_known
    lengths = np.sqrt(np.einsum("ij,ij->i", block, block))[:, None]
    block /= np.where(lengths > 0, lengths, 1)
    return block


def mid_ranks(block: np.ndarray) -> np.ndarray:
    """Ranks within each row. Ties share their middle rank, and gaps stay gaps.

    They count from 0. All rows are ranked in one flat pass, which is faster than SciPy's `rankdata`.
    """
    order = np.argsort(block, axis=1)
    order += np.arange(0, block.size, block.shape[1])[:, None]
    ordered = block.ravel()[order]
    is_new = np.ones(block.shape, bool)
    is_new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(is_new)
    sizes = np.diff(starts, append=block.size)
    ranks = np.empty(block.size)
    ranks[order.ravel()] = np.repeat(starts % block.shape[1] + (sizes - 1) / 2, sizes)
    return np.where(np.isnan(block), np.nan, ranks.reshape(block.shape))


@dataclass(frozen=True, eq=False)
class Vectors:
    """One for each feature. Sparse ones are stored uncentred, since centring would fill them in."""

    matrix: Any  # features by rows, dense or CSR
    means: np.ndarray  # of each stored row of `matrix`

    @classmethod
    def create(cls, values: Values) -> "Vectors":
        if isinstance(values, SparseValues):
            return cls.from_sparse(values.matrix)
        n_rows, n_features = values.shape
        normalised = np.empty((n_features, n_rows), np.float32)
        for tile in spans(n_features, max(1, TILE_CELLS // 8 // n_rows)):
            normalised[tile] = normalised_rows(values.dense(tile))
        return cls.from_normalised(normalised)

    @classmethod
    def from_normalised(cls, normalised: np.ndarray) -> "Vectors":
        return cls(normalised, np.zeros(len(normalised), np.float32))

    @classmethod
    def from_sparse(cls, rows_by_features: Any) -> "Vectors":
        """Gaps count as zeros."""
        from scipy.sparse import csr_array

        matrix = csr_array(rows_by_features.T, dtype=np.float64, copy=True)
        n_features, n_rows = matrix.shape
        features = np.repeat(np.arange(n_features), np.diff(matrix.indptr))
        data = np.nan_to_num(matrix.data, posinf=0, neginf=0)
        # Dividing by the mean size keeps squares in range.
        mean_sizes = np.bincount(features, np.abs(data) / n_rows, n_features)
        data /= mean_sizes.clip(np.finfo(float).tiny)[features]
        means = np.bincount(features, data, n_features) / n_rows
        squares = np.bincount(features, data * data, n_features)
        centred_squares = squares - n_rows * means**2
        # An infinite length turns a constant feature into zeros.
        lengths = np.sqrt(np.where(centred_squares > 1e-9 * squares, centred_squares, np.inf))
        matrix.data = data / lengths[features]
        return cls(matrix, means / lengths)

    def __len__(self) -> int:
        return len(self.means)

    @property
    def n_rows(self) -> int:
        return self.matrix.shape[1]

    @property
    def is_dense(self) -> bool:
        return isinstance(self.matrix, np.ndarray)

    def take(self, features: np.ndarray) -> "Vectors":
        return Vectors(self.matrix[features], self.means[features])

    def times(self, columns: np.ndarray) -> np.ndarray:
        """The product of the centred vectors with a matrix of rows by anything."""
        return np.asarray(self.matrix @ (columns - columns.mean(axis=0)).astype(self.matrix.dtype))

    def correlations(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Of each listed pair."""
        stored_per_vector = self.n_rows if self.is_dense else 1 + self.matrix.nnz // len(self)
        products = np.empty(len(first))
        for part in spans(len(first), max(1, TILE_CELLS // stored_per_vector)):
            left, right = self.matrix[first[part]], self.matrix[second[part]]
            if self.is_dense:
                products[part] = np.einsum("ij,ij->i", left, right)
            else:
                products[part] = left.multiply(right).sum(axis=1)
        return products - self.n_rows * self.means[first] * self.means[second]

    def kurtosis(self) -> np.ndarray:
        """Of each vector: 3 for a normal one, and 0 for a constant."""
        if self.is_dense:
            squares = np.square(self.matrix)
            return self.n_rows * np.einsum("ij,ij->i", squares, squares).astype(np.float64)
        n_stored = np.diff(self.matrix.indptr)
        features = np.repeat(np.arange(len(self)), n_stored)
        of_stored = np.bincount(features, (self.matrix.data - self.means[features]) ** 4, len(self))
        of_zeros = (self.n_rows - n_stored) * self.means**4
        return self.n_rows * (of_stored + of_zeros)
