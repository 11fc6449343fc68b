"""Some terms of a design on some rows, ready for a solver: the dense ones, then the sparse ones."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from featsift.models.linear.blas import vector_kernel


class Block(NamedTuple):
    dense: np.ndarray  # (terms, rows), in single or double precision
    starts: np.ndarray  # int64; these three are compressed sparse columns
    rows: np.ndarray  # uint32
    values: np.ndarray  # float64

    @classmethod
    def of_sparse(cls, n_rows: int, starts: np.ndarray, rows: np.ndarray, values: np.ndarray) -> "Block":
        rows = np.require(rows, np.int32, ["C", "W"]).view(np.uint32)
        return cls(
            np.empty((0, n_rows)), starts.astype(np.int64), rows, np.require(values, np.float64, ["C", "W"])
        )

    @property
    def n_terms(self) -> int:
        return len(self.dense) + len(self.starts) - 1

    def sparse_part(self) -> Any:
        """Terms by rows, as a SciPy matrix over the same memory."""
        starts = self.starts.astype(np.int32) if self.starts[-1] < 2**31 else self.starts
        shape = len(starts) - 1, self.dense.shape[1]
        return csr_array((self.values, self.rows.view(np.int32), starts), shape=shape)

    def squared(self) -> "Block":
        return self._replace(dense=np.square(self.dense), values=np.square(self.values))

    def correlate(self, vectors: np.ndarray) -> np.ndarray:
        """From (vectors, rows) to (vectors, terms)."""
        products = np.zeros((len(vectors), self.n_terms))
        products[:, : len(self.dense)] = vectors.astype(self.dense.dtype, copy=False) @ self.dense.T
        if len(self.rows):
            products[:, len(self.dense) :] = (self.sparse_part() @ vectors.T).T
        return products

    def combine(self, coefs: np.ndarray) -> np.ndarray:
        """From (vectors, terms) to (vectors, rows)."""
        scores = np.asarray(coefs[:, : len(self.dense)].astype(self.dense.dtype) @ self.dense, np.float64)
        if len(self.rows):
            scores += coefs[:, len(self.dense) :] @ self.sparse_part()
        return scores

    def combine_sparsely(self, coefs: Any) -> np.ndarray:
        """The same for a SciPy matrix of coefficients."""
        of_dense = coefs[:, : len(self.dense)]
        used = np.unique(of_dense.indices)
        scores = of_dense[:, used] @ self.dense[used]
        if len(self.rows):
            scores += (coefs[:, len(self.dense) :] @ self.sparse_part()).toarray()
        return scores


@vector_kernel
def term_dot(block: Block, term: int, vector: np.ndarray) -> float:
    dense, starts, rows, values = block
    total = 0.0
    if term < len(dense):
        for row in range(len(vector)):
            total += dense[term, row] * vector[row]
    else:
        for at in range(np.uint64(starts[term - len(dense)]), np.uint64(starts[term - len(dense) + 1])):
            total += values[at] * vector[rows[at]]
    return total


@vector_kernel
def add_term(block: Block, term: int, amount: float, vector: np.ndarray) -> None:
    dense, starts, rows, values = block
    if term < len(dense):
        for row in range(len(vector)):
            vector[row] += amount * dense[term, row]
    else:
        for at in range(np.uint64(starts[term - len(dense)]), np.uint64(starts[term - len(dense) + 1])):
            vector[rows[at]] += amount * values[at]


@vector_kernel
def copy(source: np.ndarray, destination: np.ndarray) -> None:
    for at in range(len(source)):
        destination[at] = source[at]
