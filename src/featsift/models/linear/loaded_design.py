"""A copy of a whole design, laid out term by term, for solvers that pass over the rows many times."""

from dataclasses import dataclass

import numpy as np

from featsift.models.linear.block import TermBlock, gather_standardised
from featsift.models.linear.design import Design
from featsift.models.linear.scaling import Scaling
from featsift.models.linear.terms import CACHE_CELLS
from featsift.runtime.parallel import Runner, spans


@dataclass(frozen=True, eq=False)
class LoadedDesign:
    """In working units, with 0 in the gaps. It is not standardised, since each fold has its own scaling."""

    dense: np.ndarray  # (dense terms, rows)
    sparse: TermBlock  # with no dense terms
    gaps: TermBlock  # an indicator for each term, dense or sparse

    @classmethod
    def create(cls, design: Design, precision: type, runner: Runner) -> "LoadedDesign":
        n_rows = design.n_rows
        n_dense = design.terms.n_dense
        dense: np.ndarray = np.empty((n_dense, n_rows), precision)
        tasks = spans(n_dense, max(16, (1 << 20) // n_rows))
        gaps = list(runner.local.map(_read_terms, tasks, design, dense))

        part = design.sparse
        is_gap = np.isnan(part.data)
        entries = np.flatnonzero(is_gap)
        gaps.append((n_dense + np.searchsorted(part.indptr, entries, "right") - 1, part.indices[entries]))
        values = np.where(is_gap, 0, part.data) if len(entries) else part.data

        gap_terms = np.concatenate([terms for terms, _ in gaps])
        gap_rows = np.concatenate([rows for _, rows in gaps])
        gap_starts = np.searchsorted(gap_terms, np.arange(len(design.terms) + 1))
        return cls(
            dense,
            TermBlock.of_sparse(n_rows, part.indptr, part.indices, values),
            TermBlock.of_sparse(n_rows, gap_starts, gap_rows, np.ones(len(gap_rows))),
        )

    @property
    def n_rows(self) -> int:
        return self.dense.shape[1]

    def scalings(self, weights: np.ndarray) -> list[Scaling]:
        """For each row of `weights`, which sums to 1. Sparse terms are not centred."""
        sums, squares = [], []
        for span in spans(len(self.dense), max(1, CACHE_CELLS // self.n_rows)):
            band = self.dense[span].astype(np.float64)
            sums.append(weights @ band.T)
            squares.append(weights @ np.square(band, out=band).T)
        sums.append(self.sparse.correlate(weights))
        squares.append(self.sparse.squared().correlate(weights))
        scalings = map(Scaling.from_sums, np.hstack(sums), np.hstack(squares), self.gaps.correlate(weights))
        return [scaling.centring_only(len(self.dense)) for scaling in scalings]

    def correlate(self, vectors: np.ndarray, fill: np.ndarray) -> np.ndarray:
        """Vectors by terms: the dot products with the filled terms."""
        products = vectors.astype(self.dense.dtype) @ self.dense.T
        if self.sparse.n_terms:
            products = np.hstack([products, self.sparse.correlate(vectors)])
        if len(self.gaps.rows):
            products += self.gaps.correlate(vectors) * fill
        return products

    def gather(self, terms: np.ndarray, rows: np.ndarray, scaling: Scaling) -> TermBlock:
        """A column of ones and then these ascending terms, standardised, on these distinct rows."""
        n_dense = np.searchsorted(terms, len(self.dense))
        sparse_terms = terms[n_dense:]
        among_sparse = sparse_terms - len(self.dense)
        n_values = (self.sparse.starts[among_sparse + 1] - self.sparse.starts[among_sparse]).sum()
        n_gaps = (self.gaps.starts[sparse_terms + 1] - self.gaps.starts[sparse_terms]).sum()
        block = TermBlock(
            dense=np.empty((1 + n_dense, len(rows)), self.dense.dtype),
            starts=np.zeros(len(sparse_terms) + 1, np.int64),
            rows=np.empty(n_values + n_gaps, np.uint32),
            values=np.empty(n_values + n_gaps),
        )
        new_row = np.full(self.n_rows, -1, np.int32)
        new_row[rows] = np.arange(len(rows))
        rows = rows.astype(np.uint32)
        gather_standardised(self.dense, self.sparse, self.gaps, terms, rows, new_row, scaling, block)
        n_written = block.starts[-1]
        return block._replace(rows=block.rows[:n_written], values=block.values[:n_written])


def _read_terms(span: slice, design: Design, dense: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fill in `dense[span]`. Returns the terms and rows of the gaps."""
    band = dense[span]
    for rows in spans(design.n_rows, max(256, CACHE_CELLS // len(band))):
        design.read_dense(rows, band[:, rows].T, span)
    if not design.has_nonfinite[span].any():
        return np.arange(0), np.arange(0)
    gap_terms, gap_rows = np.nonzero(np.isnan(band))
    band[gap_terms, gap_rows] = 0
    return gap_terms + span.start, gap_rows
