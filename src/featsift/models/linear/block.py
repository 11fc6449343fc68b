"""Some terms of a design on some rows, ready for a solver: the dense ones, then the sparse ones."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from featsift.models.linear.blas import vector_kernel
from featsift.models.linear.scaling import Scaling
from featsift.runtime.jit import inner_kernel, kernel


class TermBlock(NamedTuple):
    """Where a solver is given one, its term 0 is the intercept's column of ones."""

    dense: np.ndarray  # (terms, rows), in single or double precision
    starts: np.ndarray  # int64; these three are compressed sparse columns
    rows: np.ndarray  # uint32
    values: np.ndarray  # float64

    @classmethod
    def of_sparse(cls, n_rows: int, starts: np.ndarray, rows: np.ndarray, values: np.ndarray) -> "TermBlock":
        rows = np.require(rows, np.int32, ["C", "W"]).view(np.uint32)
        values = np.require(values, np.float64, ["C", "W"])
        return cls(np.empty((0, n_rows)), starts.astype(np.int64), rows, values)

    @property
    def n_terms(self) -> int:
        return len(self.dense) + len(self.starts) - 1

    def stored_counts(self) -> np.ndarray:
        """For each term, the number of values that it stores."""
        return np.r_[np.full(len(self.dense), self.dense.shape[1]), np.diff(self.starts)]

    def sparse_part(self) -> Any:
        """Terms by rows, as a SciPy matrix over the same memory."""
        starts = self.starts.astype(np.int32) if self.starts[-1] < 2**31 else self.starts
        shape = len(starts) - 1, self.dense.shape[1]
        return csr_array((self.values, self.rows.view(np.int32), starts), shape=shape)

    def squared(self) -> "TermBlock":
        return self._replace(dense=np.square(self.dense), values=np.square(self.values))

    def correlate(self, vectors: np.ndarray) -> np.ndarray:
        """Dot products with every term: from (vectors, rows) to (vectors, terms)."""
        products = np.zeros((len(vectors), self.n_terms))
        products[:, : len(self.dense)] = vectors.astype(self.dense.dtype, copy=False) @ self.dense.T
        if len(self.rows):
            products[:, len(self.dense) :] = (self.sparse_part() @ vectors.T).T
        return products

    def combine(self, coefs: np.ndarray) -> np.ndarray:
        """Linear combinations of the terms: from (vectors, terms) to (vectors, rows)."""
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


@inner_kernel
def stored_range(block: TermBlock, term: int) -> tuple[Any, Any]:
    """Where a sparse term's values start and end. Unsigned indexes spare Numba's check for negative ones."""
    position = term - len(block.dense)
    return np.uint64(block.starts[position]), np.uint64(block.starts[position + 1])


@vector_kernel
def term_dot(block: TermBlock, term: int, vector: np.ndarray) -> float:
    """The dot product of one term with `vector`."""
    total = 0.0
    if term < len(block.dense):
        for row in range(len(vector)):
            total += block.dense[term, row] * vector[row]
    else:
        first, end = stored_range(block, term)
        for entry in range(first, end):
            total += block.values[entry] * vector[block.rows[entry]]
    return total


@vector_kernel
def add_term(block: TermBlock, term: int, amount: float, vector: np.ndarray) -> None:
    """Add `amount` times one term to `vector`."""
    if term < len(block.dense):
        for row in range(len(vector)):
            vector[row] += amount * block.dense[term, row]
    else:
        first, end = stored_range(block, term)
        for entry in range(first, end):
            vector[block.rows[entry]] += amount * block.values[entry]


@vector_kernel
def multiply_term(block: TermBlock, term: int, factors: np.ndarray, out: np.ndarray) -> None:
    """Write one term times `factors`, row by row, into `out`."""
    if term < len(block.dense):
        for row in range(len(out)):
            out[row] = block.dense[term, row] * factors[row]
        return
    for row in range(len(out)):
        out[row] = 0
    first, end = stored_range(block, term)
    for entry in range(first, end):
        out[block.rows[entry]] = block.values[entry] * factors[block.rows[entry]]


@vector_kernel
def copy(source: np.ndarray, destination: np.ndarray) -> None:
    """`destination[:] = source`, which is slow to compile as written."""
    for position in range(len(source)):
        destination[position] = source[position]


@kernel(_nrt=False)
def gather_standardised(
    dense: np.ndarray,
    sparse: TermBlock,
    gaps: TermBlock,
    terms: np.ndarray,
    rows: np.ndarray,
    new_row: np.ndarray,
    scaling: Scaling,
    out: TermBlock,
) -> None:
    """Write ones and then `terms`, standardised, on `rows`. `new_row` is -1 for a row that is left out."""
    for row in range(len(rows)):
        out.dense[0, row] = 1.0
    written = 0
    for index in range(len(terms)):
        term = terms[index]
        centre = scaling.centre[term]
        scale = scaling.scale[term]
        if term < len(dense):
            for row in range(len(rows)):
                out.dense[index + 1, row] = (dense[term, rows[row]] - centre) * scale
            for entry in range(gaps.starts[term], gaps.starts[term + 1]):
                if new_row[gaps.rows[entry]] >= 0:
                    out.dense[index + 1, new_row[gaps.rows[entry]]] = 0.0
            continue
        for entry in range(sparse.starts[term - len(dense)], sparse.starts[term - len(dense) + 1]):
            if new_row[sparse.rows[entry]] >= 0 and sparse.values[entry] != 0:
                out.rows[written] = new_row[sparse.rows[entry]]
                out.values[written] = sparse.values[entry] * scale
                written += 1
        for entry in range(gaps.starts[term], gaps.starts[term + 1]):
            if new_row[gaps.rows[entry]] >= 0:
                out.rows[written] = new_row[gaps.rows[entry]]
                out.values[written] = scaling.fill[term] * scale
                written += 1
        out.starts[index + 2 - len(out.dense)] = written
