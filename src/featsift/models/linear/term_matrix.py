"""A table as standardised terms, in the single precision that repeated matrix products want."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from featsift.dataset import Dataset
from featsift.dataset.resampling import Rows
from featsift.dataset.values import TILE_CELLS, as_values
from featsift.dataset.vectors import normalised_rows
from featsift.models.linear.standard import StandardDesign
from featsift.runtime.parallel import spans

# A value is an outlier this many times the span of the middle four fifths beyond that span.
FENCE = 0.75
QUANTILE_ROWS = 2_000
SPARSE_COST = 10


@dataclass(frozen=True, eq=False)
class TermMatrix:
    """Terms by rows, each of variance 1 or 0: the dense ones, which are centred, then the sparse ones."""

    dense: np.ndarray
    sparse: Any  # CSR
    column: np.ndarray  # of each term

    @classmethod
    def create(cls, dataset: Dataset, winsorise: bool = False) -> "TermMatrix":
        """`winsorise` draws outliers in."""
        design = StandardDesign.create(replace(dataset, weights=None))
        dense = np.empty(design.dense.shape, np.float32)
        for span in spans(len(dense), max(1, TILE_CELLS // dataset.n_rows)):
            dense[span] = winsorised(design.dense[span]) if winsorise else design.dense[span]
        return cls(dense, design.block.sparse_part().astype(np.float32), design.column_of_term)

    @classmethod
    def of_values(cls, values: Any, like: Dataset) -> "TermMatrix":
        """Of other rows with the same columns."""
        return cls.create(replace(like, values=as_values(values), rows=Rows(values.shape[0])))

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

    @cached_property
    def square_spreads(self) -> np.ndarray:
        """The variance of each dense term's square; infinite for the sparse ones."""
        spreads = np.einsum("ij,ij->i", self.squared.dense, self.squared.dense) / self.n_rows - 1
        return np.concatenate([spreads.clip(0.5), np.full(self.sparse.shape[0], np.inf)])

    def products(self, vectors: np.ndarray) -> np.ndarray:
        """From (vectors, rows) to (vectors, terms)."""
        vectors = vectors.astype(np.float32, copy=False)
        found = vectors @ self.dense.T
        return np.hstack([found, (self.sparse @ vectors.T).T]) if self.sparse.shape[0] else found

    def combine(self, coefs: np.ndarray) -> np.ndarray:
        """From (vectors, terms) to (vectors, rows)."""
        coefs = coefs.astype(np.float32, copy=False)
        found = coefs[:, : len(self.dense)] @ self.dense
        return found + coefs[:, len(self.dense) :] @ self.sparse if self.sparse.shape[0] else found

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
        return TermMatrix(self.dense[of_dense], self.sparse[np.flatnonzero(of_sparse)], self.column[wanted])


def standardised_rows(block: np.ndarray) -> np.ndarray:
    return normalised_rows(block) * np.sqrt(block.shape[1])


def winsorised(block: np.ndarray) -> np.ndarray:
    """Standardised rows whose outliers keep their order but grow only as a logarithm."""
    some = np.sort(block[:, :: -(-block.shape[1] // QUANTILE_ROWS)], axis=1)
    tenth = some.shape[1] // 10
    low, high = some[:, [tenth]], some[:, [-1 - tenth]]
    margin = FENCE * (high - low)
    low, high = np.where(margin > 0, [low - margin, high + margin], [[[-np.inf]], [[np.inf]]])
    wild = np.divmod(np.flatnonzero((block < low) | (block > high)), block.shape[1])
    inside, unit = block[wild].clip(low[wild[0], 0], high[wild[0], 0]), margin[wild[0], 0] / 4
    excess, block = block[wild] - inside, block.copy()
    block[wild] = inside + np.sign(excess) * unit * np.log1p(np.abs(excess) / unit)
    block -= block.mean(1, keepdims=True)
    block /= np.sqrt(np.vecdot(block, block) / block.shape[1]).clip(1e-6)[:, None]
    return block


def summing_matrix(owners: np.ndarray, count: int) -> Any:
    """Owners by members: its product with a matrix adds up each owner's rows."""
    ones = np.ones(len(owners), np.float32)
    return sparse.csc_array((ones, owners, np.arange(len(owners) + 1)), shape=(count, len(owners)))


def indicators(classes: np.ndarray, n_classes: int) -> np.ndarray:
    """Outputs by rows. Two classes need one output."""
    return (classes == np.arange(n_classes == 2, n_classes)[:, None]).astype(np.float64)
