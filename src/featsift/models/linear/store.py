"""A whole design laid out term by term, for solvers that pass over the rows many times."""

from dataclasses import dataclass

import numpy as np

from featsift.models.linear.block import Block
from featsift.models.linear.design import TILE_CELLS, Design
from featsift.models.linear.fold import Scaling
from featsift.models.linear.moments import scaling_from_sums
from featsift.runtime.jit import kernel
from featsift.runtime.parallel import Runner, spans

TASK_CELLS = 1 << 20


@dataclass(frozen=True, eq=False)
class Store:
    """In working units, with 0 in the gaps."""

    dense: np.ndarray  # (dense terms, rows)
    sparse: Block  # with no dense terms
    gaps: Block  # an indicator for each term, dense or sparse

    @classmethod
    def create(cls, design: Design, precision: type, runner: Runner) -> "Store":
        n_rows, n_dense, part = design.n_rows, design.terms.n_dense, design.sparse
        dense: np.ndarray = np.empty((n_dense, n_rows), precision)
        tasks = spans(n_dense, max(16, TASK_CELLS // n_rows))
        gaps = list(runner.local.map(_read_terms, tasks, design, dense))
        values = part.data
        at = np.flatnonzero(np.isnan(values))
        gaps.append((n_dense + np.searchsorted(part.indptr, at, "right") - 1, part.indices[at]))
        values = np.where(np.isnan(values), 0, values) if len(at) else values
        gap_terms, gap_rows = (np.concatenate(side) for side in zip(*gaps, strict=True))
        starts = np.searchsorted(gap_terms, np.arange(len(design.terms) + 1))
        return cls(
            dense,
            Block.of_sparse(n_rows, part.indptr, part.indices, values),
            Block.of_sparse(n_rows, starts, gap_rows, np.ones(len(gap_rows))),
        )

    @property
    def n_rows(self) -> int:
        return self.dense.shape[1]

    def scalings(self, weights: np.ndarray) -> list[Scaling]:
        """For each row of `weights`, which sums to 1. Sparse terms are not centred."""
        sums, squares = [], []
        for span in spans(len(self.dense), max(1, TILE_CELLS // self.n_rows)):
            band = self.dense[span].astype(np.float64)
            sums.append(weights @ band.T)
            squares.append(weights @ np.square(band, out=band).T)
        sums.append(self.sparse.correlate(weights))
        squares.append(self.sparse.squared().correlate(weights))
        is_dense = np.arange(len(self.gaps.starts) - 1) < len(self.dense)
        found = map(scaling_from_sums, np.hstack(sums), np.hstack(squares), self.gaps.correlate(weights))
        return [Scaling(fill, centre * is_dense, scale) for fill, centre, scale in found]

    def correlate(self, vectors: np.ndarray, fill: np.ndarray) -> np.ndarray:
        """Vectors by terms: the products with the filled terms."""
        products = vectors.astype(self.dense.dtype) @ self.dense.T
        if self.sparse.n_terms:
            products = np.hstack([products, self.sparse.correlate(vectors)])
        if len(self.gaps.rows):
            products += self.gaps.correlate(vectors) * fill
        return products

    def gather(self, terms: np.ndarray, rows: np.ndarray, scaling: Scaling) -> Block:
        """A column of ones and then these ascending terms, standardised, on these distinct rows."""
        n_dense = np.searchsorted(terms, len(self.dense))
        of_sparse, gaps = terms[n_dense:] - len(self.dense), self.gaps.starts
        most = (self.sparse.starts[of_sparse + 1] - self.sparse.starts[of_sparse]).sum()
        most += (gaps[terms[n_dense:] + 1] - gaps[terms[n_dense:]]).sum()
        starts = np.zeros(len(of_sparse) + 1, np.int64)
        block = Block(
            np.empty((1 + n_dense, len(rows)), self.dense.dtype),
            starts,
            np.empty(most, np.uint32),
            np.empty(most),
        )
        position = np.full(self.n_rows, -1, np.int32)
        position[rows] = np.arange(len(rows))
        _gather(self.dense, self.sparse, self.gaps, terms, rows.astype(np.uint32), position, scaling, block)
        return Block(block.dense, starts, block.rows[: starts[-1]], block.values[: starts[-1]])


def _read_terms(span: slice, design: Design, dense: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the terms and rows of the gaps."""
    band = dense[span]
    for rows in spans(design.n_rows, max(256, TILE_CELLS // len(band))):
        design.read_dense(rows, band[:, rows].T, span)
    if not design.is_ragged[span].any():
        return np.arange(0), np.arange(0)
    terms, gap_rows = np.nonzero(np.isnan(band))
    band[terms, gap_rows] = 0
    return terms + span.start, gap_rows


@kernel(_nrt=False)
def _gather(
    dense: np.ndarray,
    sparse: Block,
    gaps: Block,
    terms: np.ndarray,
    rows: np.ndarray,
    position: np.ndarray,
    scaling: Scaling,
    out: Block,
) -> None:
    for row in range(len(rows)):
        out.dense[0, row] = 1.0
    written = 0
    for index in range(len(terms)):
        term = terms[index]
        centre, scale = scaling.centre[term], scaling.scale[term]
        if term < len(dense):
            for row in range(len(rows)):
                out.dense[index + 1, row] = (dense[term, rows[row]] - centre) * scale
            for at in range(gaps.starts[term], gaps.starts[term + 1]):
                if position[gaps.rows[at]] >= 0:
                    out.dense[index + 1, position[gaps.rows[at]]] = 0.0
            continue
        for at in range(sparse.starts[term - len(dense)], sparse.starts[term - len(dense) + 1]):
            if position[sparse.rows[at]] >= 0 and sparse.values[at] != 0:
                out.rows[written], out.values[written] = position[sparse.rows[at]], sparse.values[at] * scale
                written += 1
        for at in range(gaps.starts[term], gaps.starts[term + 1]):
            if position[gaps.rows[at]] >= 0:
                out.rows[written], out.values[written] = position[gaps.rows[at]], scaling.fill[term] * scale
                written += 1
        out.starts[index + 2 - len(out.dense)] = written
