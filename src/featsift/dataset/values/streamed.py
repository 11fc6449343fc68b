"""The features of a table that is too long to copy: exact for a held sample, and otherwise read again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from featsift.dataset.columns import Column, encode_columns
from featsift.dataset.values.base import Values, spaced_positions
from featsift.dataset.values.in_memory import DenseValues
from featsift.dataset.values.stored_rows import StoredRows, is_ascending
from featsift.dataset.values.summary import Summary
from featsift.tables.containers import Table
from featsift.tables.source import Source

# So few rows are cheaper to read now than to keep in view and read at each use.
FEW_ROWS = 100_000


class HeldSample(NamedTuple):
    rows: np.ndarray  # of the source, ascending
    values: StoredRows


class _Encoding(NamedTuple):
    """What a batch needs to become features, where it is read."""

    columns: list[Column]
    features: np.ndarray  # of those that `columns` make
    dtype: np.dtype


@dataclass(eq=False)
class StreamedValues:
    """Rows that are held come at once. Any others, or a whole feature, cost a pass over the source."""

    source: Source
    positions: list[int]  # of `columns` in the source
    columns: list[Column]
    features: np.ndarray  # of those that `columns` make, the ones in view
    rows: np.ndarray | None  # of the source, ascending; None is all
    held: HeldSample
    _summary: Summary | None = None

    @classmethod
    def read(
        cls,
        source: Source,
        positions: list[int],
        columns: list[Column],
        rows: np.ndarray | None,
        rows_to_hold: np.ndarray,
    ) -> "StreamedValues":
        """One pass. `rows_to_hold` is ascending, and counts among `rows`."""
        (dtype,) = source.map(_encoded_type, {0: None}, positions, columns)
        width = sum(column.n_features for column in columns)
        stored = StoredRows.create(len(rows_to_hold), width, dtype, source.runner.budget // 4)
        held = HeldSample(rows_to_hold if rows is None else rows[rows_to_hold], stored)
        values = cls(source, positions, columns, np.arange(width), rows, held)
        values._summary = values._summarise(rows_to_hold, stage="Sampling rows")
        return values

    @property
    def shape(self) -> tuple[int, int]:
        n_rows = self.source.n_rows if self.rows is None else len(self.rows)
        return n_rows, len(self.features)

    @property
    def stored_per_row(self) -> float:
        return len(self.features)

    @property
    def dtype(self) -> np.dtype:
        return self.held.values.dtype

    @property
    def matrix(self) -> np.ndarray:
        matrix = np.empty(self.shape, self.dtype, order="F")
        if matrix.size:
            for span, batch in self.map_batches(_as_it_is, None):
                matrix[span] = batch
        return matrix

    @cached_property
    def feature_levels(self) -> np.ndarray:
        levels = [count for column in self.columns for count in column.feature_levels]
        return np.array(levels, np.int32)[self.features]

    @property
    def summary(self) -> Summary:
        if self._summary is None:
            self._summary = self._summarise(np.arange(0))
        return self._summary

    def take(self, rows: np.ndarray) -> Values:
        if len(rows) <= FEW_ROWS or self._among_held(rows) is not None or not is_ascending(rows):
            return self.load(rows)
        return self._view(rows)

    def load(self, rows: np.ndarray | None = None) -> DenseValues:
        if rows is None:
            return DenseValues(self.matrix)
        places = self._among_held(rows)
        if places is not None:
            return DenseValues(self.held.values.gather(places, self.features))
        if is_ascending(rows):
            return DenseValues(self._view(rows).matrix)
        distinct, places = np.unique(rows, return_inverse=True)
        return DenseValues(np.asfortranarray(self._view(distinct).matrix[places]))

    def keep_features(self, features: np.ndarray) -> "StreamedValues":
        summary = None if self._summary is None else self._summary.keep_features(features)
        return replace(self, features=self.features[features], _summary=summary)

    def dense(self, features: Any) -> np.ndarray:
        chosen = np.arange(len(self.features))[features]
        return np.asarray(self.keep_features(chosen).matrix.T, np.float64, order="C")

    def spaced_rows(self, most: int) -> DenseValues:
        """They are held rows of the whole table, in view or not."""
        return DenseValues(
            self.held.values.gather(spaced_positions(len(self.held.rows), most), self.features)
        )

    def missing_counts(self) -> np.ndarray:
        return self.summary.n_missing

    def is_constant(self) -> np.ndarray:
        return self.summary.is_constant

    def map_batches(
        self,
        task: Callable[..., Any],
        item_of: Callable[[slice], Any] | None,
        *shared: Any,
        stage: str = "",
    ) -> Iterator[tuple[slice, Any]]:
        """Yield each batch's span of rows, and `task(its matrix, item_of(span), *shared)`.

        The task runs where the batch is read, which may be on another machine.
        """
        starts = self.source.starts
        edges = starts if self.rows is None else np.searchsorted(self.rows, starts)
        spans, jobs = [], {}
        for part in np.flatnonzero(np.diff(edges)).tolist():
            span = slice(int(edges[part]), int(edges[part + 1]))
            rows = None if self.rows is None else self.rows[span]
            spans.append(span)
            jobs[part] = rows, int(starts[part]), None if item_of is None else item_of(span)
        positions, encoding = self._columns_in_view()
        results = self.source.map(_on_batch, jobs, positions, encoding, task, shared, stage=stage)
        return zip(spans, results, strict=True)

    def _columns_in_view(self) -> tuple[list[int], _Encoding]:
        """Only these need be read: their positions in the source, and how to encode them."""
        widths = [column.n_features for column in self.columns]
        column_of_feature = np.repeat(np.arange(len(widths)), widths)
        needed = np.unique(column_of_feature[self.features])
        features = np.searchsorted(np.flatnonzero(np.isin(column_of_feature, needed)), self.features)
        encoding = _Encoding([self.columns[column] for column in needed], features, self.dtype)
        return [self.positions[column] for column in needed], encoding

    def _summarise(self, rows_to_hold: np.ndarray, stage: str = "") -> Summary:
        """One pass, which also stores the held rows if any are given."""
        total = None
        batches = self.map_batches(
            _summarise_batch, lambda span: within(rows_to_hold, span), self.feature_levels, stage=stage
        )
        for _, (summary, held) in batches:
            if len(rows_to_hold):
                self.held.values.append(held)
            total = summary if total is None else total + summary
        assert total is not None
        return total

    def _view(self, rows: np.ndarray) -> "StreamedValues":
        return replace(self, rows=rows if self.rows is None else self.rows[rows], _summary=None)

    def _among_held(self, rows: np.ndarray) -> np.ndarray | None:
        """Where these rows are among the held ones, if all of them are."""
        held = self.held.rows
        if len(rows) > len(held):
            return None
        wanted = rows if self.rows is None else self.rows[rows]
        places = np.searchsorted(held, wanted).clip(max=len(held) - 1)
        return places if (held[places] == wanted).all() else None


def within(rows: np.ndarray, span: slice) -> np.ndarray:
    """Those of the ascending `rows` that are in the span, counted from its start."""
    first, last = np.searchsorted(rows, np.array([span.start, span.stop], rows.dtype))
    return rows[first:last] - span.start


def _encoded_type(table: Table, _: None, columns: Sequence[Column]) -> np.dtype:
    return encode_columns(table, range(len(columns)), columns).dtype


def _on_batch(table: Table, job: tuple, encoding: _Encoding, task: Any, shared: tuple) -> Any:
    rows, start, item = job
    batch = encode_columns(table, range(len(encoding.columns)), encoding.columns)
    batch = batch.astype(encoding.dtype, copy=False)
    if not np.array_equal(encoding.features, np.arange(batch.shape[1])):
        batch = batch[:, encoding.features]
    if rows is not None:
        batch = DenseValues(batch).take(rows - start).matrix
    return task(batch, item, *shared)


def _summarise_batch(batch: np.ndarray, held: np.ndarray, levels: np.ndarray) -> tuple[Summary, np.ndarray]:
    return Summary.of_block(batch, levels), DenseValues(batch).take(held).matrix


def _as_it_is(batch: np.ndarray, _: None) -> np.ndarray:
    return batch
