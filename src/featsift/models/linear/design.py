"""The design matrix of a table: its terms in working units, read from the table when they are needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy import sparse

from featsift.dataset.values import DenseValues, SparseValues, StreamedValues, Values
from featsift.models.linear.block import TermBlock
from featsift.models.linear.scaling import Scaling
from featsift.models.linear.terms import QUANTITY, Terms, learn_terms, level_codes
from featsift.runtime.parallel import spans

# A sparse value takes about as long as this many dense ones.
SPARSE_COST = 6


@dataclass(frozen=True, eq=False)
class Design:
    """Of a streamed table, only the batches that `map_batches` gives can be read."""

    terms: Terms
    source: Values  # dense or streamed; it holds the features of the dense terms
    source_column: np.ndarray  # for each dense term
    sparse: Any  # CSC, rows by sparse terms, with NaN for gaps
    has_nonfinite: np.ndarray  # for each dense term: whether it may have gaps or infinities

    @classmethod
    def create(cls, values: Values, feature_levels: np.ndarray) -> "Design":
        terms, has_nonfinite = learn_terms(values, feature_levels)
        return replace(cls.of_terms(terms, values), has_nonfinite=has_nonfinite)

    @classmethod
    def of_terms(cls, terms: Terms, values: Values) -> "Design":
        """Other rows of the same features."""
        source = values
        source_column = terms.feature[: terms.n_dense]
        if isinstance(values, SparseValues):
            features, source_column = np.unique(source_column, return_inverse=True)
            source = DenseValues(values.matrix[:, features].toarray(order="F"))
        is_quantity = terms.level[: terms.n_dense] == QUANTITY
        return cls(terms, source, source_column, _sparse_terms(terms, values), is_quantity)

    @property
    def n_rows(self) -> int:
        return self.source.shape[0]

    @property
    def n_cells(self) -> int:
        """What one pass over the table costs, in dense values."""
        return self.n_rows * self.terms.n_dense + SPARSE_COST * self.sparse.nnz

    @property
    def is_streamed(self) -> bool:
        return isinstance(self.source, StreamedValues)

    @property
    def order(self) -> Literal["C", "F"]:
        """The memory order in which tiles are quickest to read."""
        return "F" if self.source.matrix.flags.f_contiguous else "C"

    @cached_property
    def terms_with_gaps(self) -> np.ndarray:
        """Those that may have any, in ascending order."""
        gap_entries = np.flatnonzero(np.isnan(self.sparse.data))
        of_sparse = np.unique(np.searchsorted(self.sparse.indptr, gap_entries, "right") - 1)
        return np.r_[np.flatnonzero(self.has_nonfinite), self.terms.n_dense + of_sparse]

    @cached_property
    def _sparse_by_row(self) -> Any:
        return self.sparse.tocsr()

    def in_memory(self) -> "Design":
        """Itself; or of a streamed table, a sample that needs no reading."""
        return Design.of_terms(self.terms, self.source.spaced_rows(10_000)) if self.is_streamed else self

    def map_batches(
        self, task: Callable[..., Any], item_of: Callable[[slice], Any] | None, *shared: Any
    ) -> Iterator[Any]:
        """Yield `task(design of some rows, item_of(their span), *shared)`, for all rows in order.

        A streamed table is read again, a batch at a time. Any other is one batch.
        """
        if isinstance(self.source, StreamedValues):
            results = self.source.map_batches(
                _on_batch, item_of, self.terms, self.has_nonfinite, task, shared, stage="Lasso"
            )
            return (result for _, result in results)
        item = None if item_of is None else item_of(slice(0, self.n_rows))
        return iter([task(self, item, *shared)])

    def read_dense(self, rows: np.ndarray | slice, out: np.ndarray, span: slice = slice(None)) -> None:
        """Write a span of the dense terms into `out`, which is rows by terms, with NaN for gaps."""
        terms = self.terms
        start, stop, _ = span.indices(terms.n_dense)
        if start == stop:
            return
        tile = self._read_source(rows, self.source_column[span])
        n_quantities = min(max(terms.n_dense_quantities, start), stop) - start
        if start + n_quantities < stop:
            of_levels = slice(start + n_quantities, stop)
            codes = tile[:, n_quantities:]
            stands_for_gaps = terms.level[of_levels] == terms.feature_levels[terms.feature[of_levels]]
            out[:, n_quantities:] = (codes == terms.level[of_levels]) | (np.isnan(codes) & stands_for_gaps)

        span = slice(start, start + n_quantities)
        tile = tile[:, :n_quantities]
        if self.has_nonfinite[span].any() and np.isinf(tile).any():
            tile = np.clip(tile, terms.low[span], terms.high[span])
        if (terms.inverse_unit[span] != 1).any():
            tile = tile * terms.inverse_unit[span]
        # The shift is one of the values, so it is exact in their precision.
        np.subtract(tile, terms.shift[span].astype(np.result_type(tile, out)), out=out[:, :n_quantities])

    def _read_source(self, rows: np.ndarray | slice, columns: np.ndarray) -> np.ndarray:
        """With no copy, where the rows and the columns are both runs."""
        matrix = self.source.matrix
        is_run = (np.diff(columns) == 1).all()
        if is_run:
            matrix = matrix[:, columns[0] : columns[-1] + 1]
        tile = matrix[rows] if isinstance(rows, slice) else DenseValues(matrix).take(rows).matrix
        return tile if is_run else tile[:, columns]

    def read_with_gap_indicators(
        self, rows: np.ndarray | slice, out: np.ndarray, fill: float | np.ndarray
    ) -> None:
        """Write the columns [1, every term with `fill` in its gaps, an indicator of each term's gaps]."""
        end = 1 + len(self.terms)
        terms = out[:, 1:end]
        out[:, 0] = 1
        self.read_dense(rows, terms[:, : self.terms.n_dense])
        if self.sparse.shape[1]:
            terms[:, self.terms.n_dense :] = self._sparse_by_row[rows].toarray()
        if len(self.terms_with_gaps):
            is_gap = np.isnan(terms)
            out[:, end:] = is_gap[:, self.terms_with_gaps]
            np.copyto(terms, fill, "same_kind", where=is_gap)

    def standardised_blocks(self, scaling: Scaling) -> Iterator[tuple[slice, TermBlock]]:
        """A column of ones and every standardised term, some rows at a time."""
        n_dense = self.terms.n_dense
        fill, _, scale = scaling
        row_spans = spans(self.n_rows, max(64, (1 << 20) // max(1, n_dense)))
        for rows in row_spans:
            n_rows = rows.stop - rows.start
            dense = np.empty((n_rows, 1 + n_dense), order=self.order).T
            self.read_dense(rows, dense[1:].T)
            dense[0] = 1
            dense[1:] -= fill[:n_dense, None]
            dense[1:] *= scale[:n_dense, None]
            if self.has_nonfinite.any():
                np.copyto(dense, 0.0, where=np.isnan(dense))

            part = self.sparse if len(row_spans) == 1 else self._sparse_by_row[rows].tocsc()
            counts = np.diff(part.indptr)
            values = part.data
            if (self.terms_with_gaps >= n_dense).any():
                values = np.where(np.isnan(values), fill[n_dense:].repeat(counts), values)
            values = values * scale[n_dense:].repeat(counts)
            yield rows, TermBlock.of_sparse(n_rows, part.indptr, part.indices, values)._replace(dense=dense)


def _on_batch(
    batch: np.ndarray, item: Any, terms: Terms, has_nonfinite: np.ndarray, task: Any, shared: tuple
) -> Any:
    design = replace(Design.of_terms(terms, DenseValues(batch)), has_nonfinite=has_nonfinite)
    return task(design, item, *shared)


def _sparse_terms(terms: Terms, values: Values) -> Any:
    sparse_terms = np.arange(terms.n_dense, len(terms))
    is_quantity = terms.level[sparse_terms] == QUANTITY
    parts = []
    if is_quantity.any():
        parts.append(_sparse_quantities(terms, sparse_terms[is_quantity], values))
    indicators = sparse_terms[~is_quantity]
    if len(indicators):
        parts.append(_sparse_indicators(terms, indicators, values))
    if len(parts) > 1:
        return sparse.hstack(parts, format="csc")
    return parts[0] if parts else sparse.csc_array((values.shape[0], 0))


def _sparse_quantities(terms: Terms, wanted: np.ndarray, values: Values) -> Any:
    if len(wanted) < values.shape[1]:
        values = values.keep_features(terms.feature[wanted])
    part = sparse.csc_array(values.matrix)
    data = part.data.astype(np.float64, copy=False)
    counts = np.diff(part.indptr)
    if np.isinf(data).any():
        data = data.clip(terms.low[wanted].repeat(counts), terms.high[wanted].repeat(counts))
    if (terms.inverse_unit[wanted] != 1).any():
        data = data * terms.inverse_unit[wanted].repeat(counts)
    return sparse.csc_array((data, part.indices, part.indptr), shape=part.shape)


def _sparse_indicators(terms: Terms, wanted: np.ndarray, values: Values) -> Any:
    """Built as one matrix, since a column of sentences has hundreds of features."""
    rows, counts = [], []
    for feature in np.unique(terms.feature[wanted]).tolist():
        levels = terms.level[wanted[terms.feature[wanted] == feature]]
        n_levels = terms.feature_levels[feature]
        codes = level_codes(values, feature, n_levels)
        is_listed = np.zeros(n_levels + 1, bool)
        is_listed[levels] = True
        listed = np.flatnonzero(is_listed[codes]).astype(np.int32)
        rows.append(listed[np.argsort(codes[listed], kind="stable")])
        counts.append(np.bincount(codes[listed], minlength=n_levels + 1)[levels])
    starts = np.append(0, np.concatenate(counts).cumsum()).astype(np.int32)
    shape = (values.shape[0], len(wanted))
    return sparse.csc_array((np.ones(starts[-1]), np.concatenate(rows), starts), shape=shape)
