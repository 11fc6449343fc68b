"""The one-byte codes of a streamed table, for all of its rows. Subsets are views until they are small."""

from functools import cached_property

import numpy as np

from featsift.dataset.binning.bins import SAMPLE_ROWS, Binned, Bins, learn_bins
from featsift.dataset.values.stored_rows import StoredRows
from featsift.dataset.values.streamed import StreamedValues
from featsift.runtime.parallel import Runner
from featsift.tables.source import HELD_CELLS, held_rows


class StreamedBinned(Binned):
    """`take` a sample before touching `codes`, which loads them all."""

    def __init__(
        self, bins: Bins, n_rows: int, stored: StoredRows, rows: np.ndarray | None, columns: np.ndarray
    ):
        # The base class is frozen, and its `codes` are here a cached property.
        vars(self).update(bins=bins, n_rows=n_rows)
        self._stored = stored
        self._rows, self._columns = rows, columns  # of `stored`, those in view

    @classmethod
    def encode(cls, values: StreamedValues) -> "StreamedBinned":
        """One pass."""
        runner = values.source.runner
        sample = values.spaced_rows(min(SAMPLE_ROWS, max(20_000, HELD_CELLS // values.shape[1]))).matrix
        bins = learn_bins(sample, values.feature_levels, runner)
        del sample
        width = values.shape[1] + np.count_nonzero(bins.high_byte >= 0)
        stored = StoredRows.create(values.shape[0], int(width), np.dtype(np.uint8), runner.budget // 2)
        for _, codes in values.map_batches(_encode, None, bins, stage="Encoding"):
            stored.append(codes)
        return cls(bins, values.shape[0], stored, None, np.arange(width))

    @cached_property
    def codes(self) -> np.ndarray:
        return self._gather(self._columns)

    def feature_codes(self, feature: int) -> np.ndarray:
        return self._gather(self._columns[[feature]])[0]

    def take(self, rows: np.ndarray) -> Binned:
        stored_rows = rows if self._rows is None else self._rows[rows]
        taken = StreamedBinned(self.bins, len(rows), self._stored, stored_rows, self._columns)
        # A sample may pass the size that was asked for, to keep its rare classes.
        is_small = len(rows) <= 1.25 * held_rows(len(self._columns))
        return Binned(self.bins, taken.codes, len(rows)) if is_small else taken

    def keep_features(self, features: np.ndarray) -> Binned:
        high = self.bins.high_byte[features]
        columns = self._columns[np.concatenate([features, high[high >= 0]])]
        return StreamedBinned(
            self.bins.keep_features(features), self.n_rows, self._stored, self._rows, columns
        )

    def _gather(self, columns: np.ndarray) -> np.ndarray:
        return self._stored.gather(np.arange(self.n_rows) if self._rows is None else self._rows, columns).T


def _encode(block: np.ndarray, _: None, bins: Bins) -> np.ndarray:
    codes = bins.encode(block, Runner())
    assert isinstance(codes, np.ndarray)
    by_row = np.empty(codes.shape[::-1], np.uint8)
    for start in range(0, len(by_row), 2048):
        by_row[start : start + 2048] = codes[:, start : start + 2048].T
    return by_row
