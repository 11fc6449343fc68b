"""Features as centred vectors of length one, so that a dot product is a correlation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from featsift.dataset.values import TILE_CELLS, as_values
from featsift.runtime.parallel import spans


def normalised_rows(block: np.ndarray) -> np.ndarray:
    """Each row centred and of length one, or zero if it is constant. Gaps sit at the mean."""
    known = np.isfinite(block)
    complete = known.all()
    block = block if complete else np.where(known, block, 0)
    # Dividing by a power of two is exact, and keeps squares in range.
    block = np.ldexp(block, -np.frexp(np.abs(block).max(1, keepdims=True))[1])
    # Subtracting a real value first leaves a constant row at exactly zero.
    block -= np.take_along_axis(block, known.argmax(1)[:, None], 1)
    if complete:
        block -= block.mean(1, keepdims=True)
    else:
        block *= known
        block -= block.sum(1, keepdims=True) / np.maximum(known.sum(1, keepdims=True), 1)
        block *= known
    lengths = np.sqrt(np.einsum("ij,ij->i", block, block))[:, None]
    block /= np.where(lengths > 0, lengths, 1)
    return block


def mid_ranks(block: np.ndarray) -> np.ndarray:
    """Ranks within each row. Ties share their middle rank, and gaps stay gaps."""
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
    """One for each feature. A sparse one is stored uncentred, with its part along the constant."""

    matrix: Any  # features by rows, dense or CSR
    offsets: np.ndarray

    @classmethod
    def create(cls, values: Any) -> "Vectors":
        """From rows by features, dense or sparse."""
        if not isinstance(values, np.ndarray):
            return cls.from_sparse(values)
        units = np.empty(values.shape[::-1], np.float32)
        for tile in spans(len(units), max(1, TILE_CELLS // 8 // len(values))):
            units[tile] = normalised_rows(as_values(values).dense(tile))
        return cls.from_dense(units)

    @classmethod
    def from_dense(cls, units: np.ndarray) -> "Vectors":
        return cls(units, np.zeros(len(units), np.float32))

    @classmethod
    def from_sparse(cls, values: Any) -> "Vectors":
        """From rows by features. Gaps count as zeros."""
        from scipy.sparse import csr_array

        matrix = csr_array(values.T, dtype=np.float64, copy=True)
        count, n_rows = matrix.shape
        owners = np.repeat(np.arange(count), np.diff(matrix.indptr))
        data = np.nan_to_num(matrix.data, posinf=0, neginf=0)
        data /= np.bincount(owners, np.abs(data) / n_rows, count).clip(np.finfo(float).tiny)[owners]
        offsets = np.bincount(owners, data, count) / np.sqrt(n_rows)
        squares = np.bincount(owners, data * data, count)
        spread = squares - offsets**2
        lengths = np.sqrt(np.where(spread > 1e-9 * squares, spread, np.inf))
        matrix.data = data / lengths[owners]
        return cls(matrix, offsets / lengths)

    def __len__(self) -> int:
        return len(self.offsets)

    @property
    def n_rows(self) -> int:
        return self.matrix.shape[1]

    def take(self, features: np.ndarray) -> "Vectors":
        return Vectors(self.matrix[features], self.offsets[features])

    def times(self, columns: np.ndarray) -> np.ndarray:
        """The product of the centred vectors with a matrix of rows by anything."""
        return np.asarray(self.matrix @ (columns - columns.mean(0)).astype(self.matrix.dtype))

    def correlations(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Of each listed pair."""
        dense = isinstance(self.matrix, np.ndarray)
        width = self.n_rows if dense else 1 + self.matrix.nnz // len(self)
        dots = np.empty(len(first))
        for part in spans(len(first), max(1, TILE_CELLS // width)):
            left, right = self.matrix[first[part]], self.matrix[second[part]]
            dots[part] = np.einsum("ij,ij->i", left, right) if dense else left.multiply(right).sum(1)
        return dots - self.offsets[first] * self.offsets[second]

    def kurtosis(self) -> np.ndarray:
        if isinstance(self.matrix, np.ndarray):
            squares = np.square(self.matrix)
            return self.n_rows * np.einsum("ij,ij->i", squares, squares).astype(np.float64)
        listed, means = np.diff(self.matrix.indptr), self.offsets / np.sqrt(self.n_rows)
        owners = np.repeat(np.arange(len(self)), listed)
        fourths = np.bincount(owners, (self.matrix.data - means[owners]) ** 4, len(self))
        return self.n_rows * (fourths + (self.n_rows - listed) * means**4)
