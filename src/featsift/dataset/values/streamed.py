"""The features of a table that is too long to copy: exact for a held sample, and otherwise read again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from featsift.dataset.columns import Column, encode_columns
from featsift.dataset.values.stored_rows import StoredRows, is_ascending
from featsift.dataset.values.summary import Summary
from featsift.tables import source
from featsift.tables.containers import Table
from featsift.tables.source import Source


@dataclass(frozen=True, eq=False)
class _Held:
    rows: np.ndarray  # of the source, ascending
    values: StoredRows


@dataclass(frozen=True, eq=False)
class StreamedValues:
    """Stands in for a dense `Dataset.values`. Indexing gives a real array, so ask for little.

    Rows that are held come at once. Any others, or a whole column, cost a pass over the source.
    """

    source: Source
    positions: list[int]  # of `columns` in the source
    columns: list[Column]
    features: np.ndarray  # of those that `columns` make, the ones in view
    rows: np.ndarray | None  # of the source, ascending; None is all
    held: _Held
    _summary: list[Summary] = field(default_factory=list)  # once it is known

    ndim = 2

    @classmethod
    def read(
        cls,
        source: Source,
        positions: list[int],
        columns: list[Column],
        rows: np.ndarray | None,
        held: np.ndarray,
    ) -> "StreamedValues":
        """One pass. `held` is ascending, and counts among `rows`."""
        (dtype,) = source.map(_encoded_type, {0: None}, positions, columns)
        width = sum(len(column.feature_levels) for column in columns)
        stored = StoredRows.create(len(held), width, dtype, source.runner.budget // 4)
        kept = _Held(held if rows is None else rows[held], stored)
        values = cls(source, positions, columns, np.arange(width), rows, kept)

        def summaries() -> Iterator[Summary]:
            passed = values.map_batches(
                _summarise, lambda span: within(held, span), values.feature_levels, stage="Sampling rows"
            )
            for _, (summary, block) in passed:
                stored.append(block)
                yield summary

        values._summary.append(reduce(add, summaries()))
        return values

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.features)

    @property
    def dtype(self) -> np.dtype:
        return self.held.values.dtype

    def __len__(self) -> int:
        return self.source.n_rows if self.rows is None else len(self.rows)

    @cached_property
    def feature_levels(self) -> np.ndarray:
        return np.array([n for column in self.columns for n in column.feature_levels], np.int32)[
            self.features
        ]

    @property
    def summary(self) -> Summary:
        if not self._summary:
            passed = self.map_batches(_summarise, lambda _: np.arange(0), self.feature_levels)
            self._summary.append(reduce(add, (summary for _, (summary, _) in passed)))
        return self._summary[0]

    def take(self, rows: np.ndarray) -> Any:
        """A real array if the rows are few or held; otherwise a view."""
        if len(rows) <= source.LEAST_HELD_ROWS or self._held_at(rows) is not None or not is_ascending(rows):
            return self[rows]
        return self._view(rows)

    def keep_features(self, features: np.ndarray) -> "StreamedValues":
        known = [summary.keep_features(features) for summary in self._summary]
        return replace(self, features=self.features[features], _summary=known)

    def sampled(self, most: int) -> np.ndarray:
        """Evenly spaced held rows of the whole table, in view or not."""
        count = len(self.held.rows)
        return self.held.values.gather(np.linspace(0, count - 1, min(most, count)).astype(int), self.features)

    def __getitem__(self, index: Any) -> np.ndarray:
        rows, features = index if isinstance(index, tuple) else (index, slice(None))
        chosen = np.arange(len(self.features))[features]
        narrow = self.keep_features(np.atleast_1d(chosen))
        if isinstance(rows, slice):
            found = narrow._read() if rows == slice(None) else narrow[np.arange(*rows.indices(len(self)))]
        elif (at := self._held_at(rows)) is not None:
            found = self.held.values.gather(at, narrow.features)
        elif is_ascending(rows):
            found = narrow._view(rows)._read()
        else:
            distinct, places = np.unique(rows, return_inverse=True)
            found = np.asfortranarray(narrow._view(distinct)._read()[places])
        return found if np.ndim(chosen) else found[:, 0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self._read(), dtype)

    def map_batches(
        self,
        task: Callable[..., Any],
        item_of: Callable[[slice], Any] | None,
        *shared: Any,
        stage: str = "",
    ) -> Iterator[tuple[slice, Any]]:
        """Yield each batch's span of rows, and `task(its values, item_of(span), *shared)`.

        The task runs where the batch is read, which may be on another machine.
        """
        starts = self.source.starts
        edges = (starts if self.rows is None else np.searchsorted(self.rows, starts)).tolist()
        spans = {part: slice(*edges[part : part + 2]) for part in np.flatnonzero(np.diff(edges)).tolist()}
        items = {
            part: (
                None if self.rows is None else self.rows[span],
                int(starts[part]),
                item_of and item_of(span),
            )
            for part, span in spans.items()
        }
        widths = [len(column.feature_levels) for column in self.columns]
        owners = np.repeat(np.arange(len(widths)), widths)
        needed = np.unique(owners[self.features])
        features = np.searchsorted(np.flatnonzero(np.isin(owners, needed)), self.features)
        encoding = [self.columns[at] for at in needed], features, self.dtype
        positions = [self.positions[at] for at in needed]
        results = self.source.map(_on_batch, items, positions, encoding, task, shared, stage=stage)
        return zip(spans.values(), results, strict=True)

    def batches(self) -> Iterator[tuple[slice, np.ndarray]]:
        return self.map_batches(_as_it_is, None)

    def _view(self, rows: np.ndarray) -> "StreamedValues":
        return replace(self, rows=rows if self.rows is None else self.rows[rows], _summary=[])

    def _read(self) -> np.ndarray:
        found = np.empty(self.shape, self.dtype, order="F")
        for span, block in self.batches() if found.size else ():
            found[span] = block
        return found

    def _held_at(self, rows: np.ndarray) -> np.ndarray | None:
        """Where these rows are among the held ones, if all of them are."""
        held = self.held.rows
        if len(rows) > len(held):
            return None
        wanted = rows if self.rows is None else self.rows[rows]
        at = np.searchsorted(held, wanted).clip(max=len(held) - 1)
        return at if (held[at] == wanted).all() else None


def within(rows: np.ndarray, span: slice) -> np.ndarray:
    """Those of the ascending `rows` that are in the span, counted from its start."""
    first, last = np.searchsorted(rows, np.array([span.start, span.stop], rows.dtype))
    return rows[first:last] - span.start


def _encoded_type(table: Table, _: None, columns: Sequence[Column]) -> np.dtype:
    return encode_columns(table, range(len(columns)), columns).dtype


def _on_batch(table: Table, job: tuple, encoding: tuple, task: Any, shared: tuple) -> Any:
    (rows, start, item), (columns, features, dtype) = job, encoding
    block = encode_columns(table, range(len(columns)), columns).astype(dtype, copy=False)
    if not np.array_equal(features, np.arange(block.shape[1])):
        block = block[:, features]
    return task(block if rows is None else take_rows(block, rows - start), item, *shared)


def _summarise(block: np.ndarray, held: np.ndarray, levels: np.ndarray) -> tuple[Summary, np.ndarray]:
    return Summary.of_block(block, levels), take_rows(block, held)


def _as_it_is(block: np.ndarray, _: None) -> np.ndarray:
    return block


def take_rows(values: Any, rows: np.ndarray) -> Any:
    """A real matrix. It keeps the memory order, which is several times faster."""
    if isinstance(values, StreamedValues):
        return values[rows]
    if isinstance(values, np.ndarray):
        return values.T.take(rows, axis=1).T if values.flags.f_contiguous else values[rows]
    taken = values[rows]
    taken.sort_indices()
    return taken
