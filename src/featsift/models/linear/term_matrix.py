"""A table as standardised terms, in the single precision that repeated matrix products want."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np
from scipy import sparse

from featsift.dataset import Dataset
from featsift.dataset.values import TILE_CELLS
from featsift.dataset.vectors import normalised_rows
from featsift.models.linear.standard import StandardDesign
from featsift.runtime.parallel import spans

# A product with a sparse value takes about as long as with this many dense ones.
SPARSE_COST = 10


@dataclass(frozen=True, eq=False)
class TermMatrix:
    """Terms by rows, each of variance 1 or 0: the dense ones, which are centred, then the sparse ones."""

    dense: np.ndarray
    sparse: Any  # CSR
    column: np.ndarray  # of each term

    @classmethod
    def create(cls, dataset: Dataset, winsorise: bool = False) -> "TermMatrix":
        design = StandardDesign.create(replace(dataset, weights=None))
        dense = np.empty(design.dense.shape, np.float32)
        for span in spans(len(dense), max(1, TILE_CELLS // dataset.n_rows)):
            if winsorise:
                dense[span] = winsorised(design.dense[span])
            else:
                dense[span] = design.dense[span]
        return cls(dense, design.block.sparse_part().astype(np.float32), design.column_of_term)

    def __len__(self) -> int:
        return len(self.column)

    @property
    def n_rows(self) -> int:
        return self.dense.shape[1]

    @property
    def cost(self) -> int:
        """Of a product with one vector, in dense multiplications."""
        return self.dense.size + SPARSE_COST * self.sparse.nnz

    @cached_property
    def squared(self) -> "TermMatrix":
        return replace(self, dense=np.square(self.dense), sparse=self.sparse.power(2))

    def products(self, vectors: np.ndarray) -> np.ndarray:
        """From (vectors, rows) to their dot products with the terms, as (vectors, terms)."""
        vectors = vectors.astype(np.float32, copy=False)
        of_dense = vectors @ self.dense.T
        if self.sparse.shape[0] == 0:
            return of_dense
        return np.hstack([of_dense, (self.sparse @ vectors.T).T])

    def combine(self, coefs: np.ndarray) -> np.ndarray:
        """From (vectors, terms) to those linear combinations of the terms, as (vectors, rows)."""
        coefs = coefs.astype(np.float32, copy=False)
        of_dense = coefs[:, : len(self.dense)] @ self.dense
        if self.sparse.shape[0] == 0:
            return of_dense
        return of_dense + (self._sparse_by_rows @ coefs[:, len(self.dense) :].T).T

    @cached_property
    def _sparse_by_rows(self) -> Any:
        """SciPy would otherwise transpose for each product, which can take longer than the product."""
        return self.sparse.T

    @cached_property
    def square_variances(self) -> np.ndarray:
        """The variance of each dense term's square; infinite for the sparse ones."""
        variances = np.einsum("ij,ij->i", self.squared.dense, self.squared.dense) / self.n_rows - 1
        return np.concatenate([variances.clip(0.5), np.full(self.sparse.shape[0], np.inf)])

    def gather(self, terms: np.ndarray) -> np.ndarray:
        """Those terms by rows, dense and centred."""
        is_sparse = terms >= len(self.dense)
        if not is_sparse.any():
            return self.dense[terms]
        found = np.empty((len(terms), self.n_rows), np.float32)
        found[~is_sparse] = self.dense[terms[~is_sparse]]
        listed = self.sparse[terms[is_sparse] - len(self.dense)].toarray()
        found[is_sparse] = listed - listed.mean(1, keepdims=True)
        return found

    def keep(self, wanted: np.ndarray) -> "TermMatrix":
        """The terms that are marked."""
        if wanted.all():
            return self
        of_dense, of_sparse = np.split(wanted, [len(self.dense)])
        listed = self.sparse if of_sparse.all() else self.sparse[np.flatnonzero(of_sparse)]
        return TermMatrix(self.dense[of_dense], listed, self.column[wanted])


def standardised_rows(block: np.ndarray) -> np.ndarray:
    """Each row with a mean of 0 and a variance of 1, or all zero if it is constant."""
    return normalised_rows(block) * np.sqrt(block.shape[1])


def winsorised(block: np.ndarray) -> np.ndarray:
    """Standardised rows whose outliers keep their order but grow only as a logarithm.

    An outlier lies beyond the first or last decile by over three quarters of the distance between the two.
    """
    # About 2,000 values place the deciles well enough.
    sample = np.sort(block[:, :: ceil(block.shape[1] / 2_000)], axis=1)
    tenth = sample.shape[1] // 10
    first_decile, last_decile = sample[:, tenth], sample[:, -1 - tenth]
    margin = 0.75 * (last_decile - first_decile)
    # Where nearly all values are equal, the others are the signal and not outliers.
    low = np.where(margin > 0, (first_decile - margin).astype(np.float64), -np.inf)
    high = np.where(margin > 0, (last_decile + margin).astype(np.float64), np.inf)

    outliers = np.flatnonzero((block < low[:, None]) | (block > high[:, None]))
    vectors, rows = np.divmod(outliers, block.shape[1])
    fences = block[vectors, rows].clip(low[vectors], high[vectors])
    excess = block[vectors, rows] - fences
    scale = margin[vectors] / 4
    block = block.copy()
    block[vectors, rows] = fences + np.sign(excess) * scale * np.log1p(np.abs(excess) / scale)
    block -= block.mean(axis=1, keepdims=True)
    block /= np.sqrt(np.vecdot(block, block) / block.shape[1]).clip(1e-6)[:, None]
    return block


def summing_matrix(owners: np.ndarray, count: int) -> Any:
    """Owners by members: its product with a matrix adds up each owner's rows."""
    ones = np.ones(len(owners), np.float32)
    return sparse.csc_array((ones, owners, np.arange(len(owners) + 1)), shape=(count, len(owners)))
