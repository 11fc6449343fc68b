"""A table's features as the terms of a linear model: quantities, and one indicator for each level.

Terms are read in working units, `value * inverse_unit - shift`, in which no sum of squares overflows or loses
its digits. Dense terms are read from the table when needed; rare levels and sparse columns stay sparse.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy import sparse

from featsift.dataset.values import Values, as_values
from featsift.dataset.values.streamed import StreamedValues
from featsift.runtime.parallel import spans

QUANTITY = -1
# A term with more values than this is centred, without which it would be too like the intercept.
DENSE_SHARE = 0.25
# A sparse value takes about as long as this many dense ones.
SPARSE_COST = 6
TILE_CELLS = 1 << 17


@dataclass(frozen=True, eq=False)
class Terms:
    """In order: dense quantities, dense levels, sparse quantities, sparse levels."""

    feature: np.ndarray
    level: np.ndarray  # QUANTITY, a level, or the number of levels for the level "missing"
    feature_levels: np.ndarray
    n_dense: int
    low: np.ndarray  # infinities count as the finite extremes
    high: np.ndarray
    inverse_unit: np.ndarray
    shift: np.ndarray

    def __len__(self) -> int:
        return len(self.feature)

    @cached_property
    def n_dense_quantities(self) -> int:
        return int(np.count_nonzero(self.level[: self.n_dense] == QUANTITY))


@dataclass(frozen=True, eq=False)
class Design:
    terms: Terms
    # Holds the features of the dense terms; it may be the caller's memory. For `StreamedValues`, see `map_parts`.
    source: Any
    source_column: np.ndarray  # for each dense term
    sparse: Any  # CSC, rows by sparse terms, in working units with NaN for gaps
    is_ragged: np.ndarray  # for each dense term: whether it may have gaps or infinities

    @classmethod
    def create(cls, values: Any, feature_levels: np.ndarray) -> "Design":
        terms, is_ragged = _learn_terms(_source_of(values), feature_levels)
        return replace(cls.of_terms(terms, values), is_ragged=is_ragged)

    @classmethod
    def of_terms(cls, terms: Terms, values: Any) -> "Design":
        """Other rows of the same features."""
        values = _source_of(values)
        source, source_column = values, terms.feature[: terms.n_dense]
        if sparse.issparse(values):
            features, source_column = np.unique(source_column, return_inverse=True)
            source = values[:, features].toarray(order="F")
        is_ragged = terms.level[: terms.n_dense] == QUANTITY
        return cls(terms, source, source_column, _sparse_part(terms, values), is_ragged)

    @property
    def n_rows(self) -> int:
        return self.source.shape[0]

    @property
    def is_streamed(self) -> bool:
        return isinstance(self.source, StreamedValues)

    def at_hand(self) -> "Design":
        """Itself; or of a long table, a sample that needs no reading."""
        return Design.of_terms(self.terms, self.source.spaced_rows(10_000)) if self.is_streamed else self

    def map_parts(
        self, task: Callable[..., Any], item_of: Callable[[slice], Any] | None, *shared: Any
    ) -> Iterator[Any]:
        """Yield `task(design of some rows, item_of(their span), *shared)`, for all rows in order.

        A long table is read again, a batch at a time. Any other is one part.
        """
        if not self.is_streamed:
            return iter([task(self, item_of and item_of(slice(0, self.n_rows)), *shared)])
        passed = self.source.map_batches(
            _on_batch, item_of, self.terms, self.is_ragged, task, shared, stage="Lasso"
        )
        return (result for _, result in passed)

    @property
    def n_cells(self) -> int:
        """What one pass over the table costs, in dense values."""
        return self.n_rows * self.terms.n_dense + SPARSE_COST * self.sparse.nnz

    @property
    def order(self) -> Literal["C", "F"]:
        """The memory order in which tiles are quickest to read."""
        return "F" if self.source.flags.f_contiguous else "C"

    @cached_property
    def has_gaps(self) -> np.ndarray:
        """For each term, whether it may."""
        found = np.r_[self.is_ragged, np.zeros(self.sparse.shape[1], bool)]
        at = np.flatnonzero(np.isnan(self.sparse.data))
        found[self.terms.n_dense + np.searchsorted(self.sparse.indptr, at, "right") - 1] = True
        return found

    @cached_property
    def sparse_by_row(self) -> Any:
        return self.sparse.tocsr()

    def read_dense(self, rows: Any, out: np.ndarray, span: slice = slice(None)) -> None:
        """Write a span of the dense terms into `out`, which is rows by terms, with NaN for gaps."""
        terms, columns = self.terms, self.source_column[span]
        if len(columns) == 0:
            return
        span = slice(*span.indices(terms.n_dense))
        is_run = (np.diff(columns) == 1).all()
        source = self.source[:, columns[0] : columns[-1] + 1] if is_run else self.source
        tile = source[rows] if isinstance(rows, slice) else as_values(source).take(rows).matrix
        tile = tile if is_run else tile[:, columns]
        cut = max(0, terms.n_dense_quantities - span.start)
        if cut < len(columns):
            levels, of_levels = terms.level[span][cut:], tile[:, cut:]
            is_missing = levels == terms.feature_levels[terms.feature[span][cut:]]
            out[:, cut:] = (of_levels == levels) | (np.isnan(of_levels) & is_missing)
            tile, out, span = tile[:, :cut], out[:, :cut], slice(span.start, span.start + cut)
        if self.is_ragged[span].any():
            tile = np.clip(tile, terms.low[span], terms.high[span]) if np.isinf(tile).any() else tile
        if (terms.inverse_unit[span] != 1).any():
            tile = tile * terms.inverse_unit[span]
        # The shift is one of the values, so it is exact in their precision.
        np.subtract(tile, terms.shift[span].astype(np.result_type(tile, out)), out=out)

    def read(self, rows: Any, out: np.ndarray) -> None:
        """The same for all terms, where they are few."""
        self.read_dense(rows, out[:, : self.terms.n_dense])
        if self.sparse.shape[1]:
            out[:, self.terms.n_dense :] = self.sparse_by_row[rows].toarray()

    def row_spans(self, cells: int = TILE_CELLS) -> list[slice]:
        return spans(self.n_rows, max(64, cells // max(1, self.terms.n_dense)))


def _on_batch(
    values: np.ndarray, item: Any, terms: Terms, is_ragged: np.ndarray, task: Any, shared: tuple
) -> Any:
    return task(replace(Design.of_terms(terms, as_values(values)), is_ragged=is_ragged), item, *shared)


def suits_one_pass(feature_levels: np.ndarray) -> bool:
    """Whether a long table's terms are few enough to be all dense, with a Gram matrix for each fold."""
    return bool(len(feature_levels) <= 1_000 and feature_levels.sum() <= 256)


def inverse_units(magnitudes: np.ndarray) -> np.ndarray:
    """Powers of two, which scale without rounding; 1 for everyday magnitudes."""
    exponents = np.frexp(magnitudes)[1].clip(-1000, 1000)
    return np.ldexp(1.0, np.where(np.abs(exponents) < 40, 0, -exponents))


def _source_of(values: Values) -> Any:
    return values if isinstance(values, StreamedValues) else values.matrix


def _learn_terms(values: Any, feature_levels: np.ndarray) -> tuple[Terms, np.ndarray]:
    n_rows, n_features = values.shape
    low, high, is_ragged = _finite_range(values)
    is_streamed = isinstance(values, StreamedValues)
    is_full = np.diff(values.indptr) > DENSE_SHARE * n_rows if sparse.issparse(values) else True
    features = [np.flatnonzero(feature_levels == 0)]
    levels = [np.full(len(features[0]), QUANTITY)]
    is_dense = [np.broadcast_to(is_full, n_features)[features[0]]]
    for category in np.flatnonzero(feature_levels).tolist():
        if is_streamed:
            counts = values.summary.level_counts[category]
        else:
            counts = np.bincount(_level_codes(values, category, feature_levels[category]))
        present = np.flatnonzero(counts)
        # Of two levels one says it all, and its sign then means something.
        present = present[1:] if len(present) == 2 else present
        features.append(np.full(len(present), category))
        levels.append(present)
        is_dense.append((counts[present] > DENSE_SHARE * n_rows) | is_streamed)
    feature, level, dense = (np.concatenate(parts) for parts in (features, levels, is_dense))
    order = np.argsort(~dense, kind="stable")
    feature, level, n_dense = feature[order], level[order], int(dense.sum())

    is_quantity = level == QUANTITY
    low, high = np.where(is_quantity, low[feature], 0.0), np.where(is_quantity, high[feature], 1.0)
    inverse_unit = inverse_units(np.maximum(-low, high))
    shift = np.zeros(len(feature))
    shifted = slice(np.count_nonzero(is_quantity[:n_dense]))
    shift[shifted] = _typical(values, feature[shifted], low[shifted], high[shifted]) * inverse_unit[shifted]
    terms = Terms(feature, level, feature_levels, n_dense, low, high, inverse_unit, shift)
    return terms, (is_ragged[feature] & is_quantity)[:n_dense]


def _finite_range(values: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each feature's least and greatest finite value, and whether it has any other."""
    n_rows, n_features = values.shape
    low, high = np.full(n_features, np.inf), np.full(n_features, -np.inf)
    is_ragged = np.zeros(n_features, bool)
    if sparse.issparse(values):
        counts = np.diff(values.indptr)
        filled, is_finite = np.flatnonzero(counts), np.isfinite(values.data)
        if len(filled):
            data = values.data if is_finite.all() else np.where(is_finite, values.data, np.nan)
            starts = values.indptr[filled]
            low[filled], high[filled] = np.fmin.reduceat(data, starts), np.fmax.reduceat(data, starts)
            is_ragged[filled] = ~np.logical_and.reduceat(is_finite, starts)
        zero = np.where(counts < n_rows, 0, np.nan)
        low, high = np.fmin(low, zero), np.fmax(high, zero)
    elif isinstance(values, StreamedValues):
        low, high, is_ragged = values.summary.low, values.summary.high, values.summary.is_ragged
    else:
        by_column = values.flags.f_contiguous
        size = max(1, TILE_CELLS // n_rows) if by_column else max(16, TILE_CELLS // n_features)
        for span in spans(n_features if by_column else n_rows, size):
            tile, at = (values[:, span], span) if by_column else (values[span], slice(None))
            least, most = tile.min(axis=0), tile.max(axis=0)
            ragged = np.flatnonzero(~(np.isfinite(least) & np.isfinite(most)))
            if len(ragged):
                finite = tile[:, ragged]
                finite[np.isinf(finite)] = np.nan
                least[ragged], most[ragged] = np.fmin.reduce(finite), np.fmax.reduce(finite)
                is_ragged[at][ragged] = True
            low[at], high[at] = np.fmin(low[at], least), np.fmax(high[at], most)
    has_values = low <= high
    return np.where(has_values, low, 0.0), np.where(has_values, high, 0.0), is_ragged


def _typical(values: Any, features: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The median of a few rows: near the bulk of the values, however wild the extremes."""
    values = values.spaced_rows(9).matrix if isinstance(values, StreamedValues) else values
    rows = np.linspace(0, values.shape[0] - 1, 9).astype(np.int64)
    few = values[:, features][rows].toarray() if sparse.issparse(values) else values[rows][:, features]
    few = np.sort(few.T.astype(np.float64, order="C"))
    middle = few[np.arange(len(few)), np.count_nonzero(few == few, axis=1) // 2]
    return np.fmin(np.fmax(middle, low), high)


def _level_codes(values: Any, feature: int, n_levels: int) -> np.ndarray:
    column = values[:, [feature]].toarray()[:, 0] if sparse.issparse(values) else values[:, feature]
    return np.fmin(column, n_levels).astype(np.int16)


def _sparse_part(terms: Terms, values: Any) -> Any:
    n_rows = values.shape[0]
    rest = np.arange(terms.n_dense, len(terms))
    quantities, indicators = rest[terms.level[rest] == QUANTITY], rest[terms.level[rest] != QUANTITY]
    parts = []
    if len(quantities):
        is_whole = len(quantities) == values.shape[1]
        part = sparse.csc_array(values if is_whole else values[:, terms.feature[quantities]])
        data, counts = part.data.astype(np.float64, copy=False), np.diff(part.indptr)
        if np.isinf(data).any():
            data = data.clip(terms.low[quantities].repeat(counts), terms.high[quantities].repeat(counts))
        if (terms.inverse_unit[quantities] != 1).any():
            data = data * terms.inverse_unit[quantities].repeat(counts)
        parts.append(sparse.csc_array((data, part.indices, part.indptr), shape=part.shape))
    for feature in np.unique(terms.feature[indicators]):
        n_levels = terms.feature_levels[feature]
        levels = terms.level[indicators[terms.feature[indicators] == feature]]
        codes = _level_codes(values, feature, n_levels)
        is_listed = np.zeros(n_levels + 1, bool)
        is_listed[levels] = True
        rows = np.argsort(codes, kind="stable").astype(np.int32)
        rows = rows[is_listed[codes[rows]]]
        starts = np.r_[0, np.bincount(codes, minlength=n_levels + 1)[levels].cumsum()].astype(np.int32)
        parts.append(sparse.csc_array((np.ones(len(rows)), rows, starts), shape=(n_rows, len(levels))))
    if len(parts) > 1:
        return sparse.hstack(parts, format="csc")
    return parts[0] if parts else sparse.csc_array((n_rows, 0))
