"""The features of a table that is too long to copy: exact for a held sample, and otherwise read again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from featsift.dataset.columns import Column, encode_columns
from featsift.dataset.values.base import Values, spaced_positions
from featsift.dataset.values.in_memory import DenseValues
from featsift.dataset.values.stored_rows import StoredRows, is_ascending
from featsift.dataset.values.summary import Summary
from featsift.runtime.parallel import spans
from featsift.tables.containers import Table
from featsift.tables.source import Source, part_rows, rows_of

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


class _Batch(NamedTuple):
    window: slice  # of its part's rows
    start: int  # in the source
    rows: np.ndarray | None  # of the source: those in view; None is all
    item: Any


class _NoSource(Source):
    """Stands in for the source of rows that are all held."""

    def __init__(self) -> None:
        self.set_sizes([])

    def read(self, part: int, positions: list[int]) -> Table:
        raise AssertionError("Held rows are never read again.")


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
        if len(rows) <= FEW_ROWS or self.among_held(rows) is not None or not is_ascending(rows):
            return self.load(rows)
        return self._view(rows)

    def load(self, rows: np.ndarray | None = None) -> DenseValues:
        if rows is None:
            return DenseValues(self.matrix)
        places = self.among_held(rows)
        if places is not None:
            return DenseValues(self.held.values.gather(places, self.features))
        if is_ascending(rows):
            return DenseValues(self._view(rows).matrix)
        distinct, places = np.unique(rows, return_inverse=True)
        return DenseValues(np.asfortranarray(self._view(distinct).matrix[places]))

    def held_only(self, rows: np.ndarray) -> "StreamedValues":
        """Those rows, all held, with no copy and no tie to the source: all that another machine needs."""
        return replace(self._view(rows), source=_NoSource())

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
        positions, encoding = self._columns_in_view()
        n_words = sum(len(column.words) for column in encoding.columns)
        # Parts are sized by their columns, and a column of sentences grows into many features.
        batch_rows = part_rows(len(positions) + n_words) if n_words else self.source.n_rows
        batch_spans = []
        jobs: dict[int, list[_Batch]] = {}
        for part, start in enumerate(starts[:-1].tolist()):
            for window in spans(int(starts[part + 1]) - start, batch_rows):
                span = self._span_in_view(start + window.start, start + window.stop)
                if span.start == span.stop:
                    continue
                rows = None if self.rows is None else self.rows[span]
                item = None if item_of is None else item_of(span)
                jobs.setdefault(part, []).append(_Batch(window, start + window.start, rows, item))
                batch_spans.append(span)
        results = self.source.map(_on_part, jobs, positions, encoding, task, shared, stage=stage)
        return zip(batch_spans, chain.from_iterable(results), strict=True)

    def _span_in_view(self, start: int, stop: int) -> slice:
        """Of the source's rows from `start` to `stop`."""
        if self.rows is None:
            return slice(start, stop)
        first, last = np.searchsorted(self.rows, np.array([start, stop], self.rows.dtype)).tolist()
        return slice(first, last)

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

    def among_held(self, rows: np.ndarray) -> np.ndarray | None:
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


def _on_part(table: Table, batches: list[_Batch], encoding: _Encoding, task: Any, shared: tuple) -> list[Any]:
    return [task(_encoded(table, batch, encoding), batch.item, *shared) for batch in batches]


def _encoded(part: Table, batch: _Batch, encoding: _Encoding) -> np.ndarray:
    matrix = encode_columns(rows_of(part, batch.window), range(len(encoding.columns)), encoding.columns)
    matrix = matrix.astype(encoding.dtype, copy=False)
    if not np.array_equal(encoding.features, np.arange(matrix.shape[1])):
        matrix = matrix[:, encoding.features]
    if batch.rows is not None:
        matrix = DenseValues(matrix).take(batch.rows - batch.start).matrix
    return matrix


def _summarise_batch(batch: np.ndarray, held: np.ndarray, levels: np.ndarray) -> tuple[Summary, np.ndarray]:
    return Summary.of_block(batch, levels), DenseValues(batch).take(held).matrix


def _as_it_is(batch: np.ndarray, _: None) -> np.ndarray:
    return batch
