"""The one-byte codes of a streamed table. Only its held rows are encoded until others are asked for."""

from functools import cached_property

import numpy as np

from featsift.dataset.binning.bins import SAMPLE_ROWS, Binned, Bins, learn_bins
from featsift.dataset.binning.codes import Codes
from featsift.dataset.values import TILE_CELLS, StreamedValues, Values
from featsift.dataset.values.stored_rows import StoredRows
from featsift.runtime.parallel import Runner, spans
from featsift.tables.source import HELD_CELLS


class StreamedBinned(Binned):
    """`take` held rows before touching `codes`. Any others cost a pass over the source."""

    def __init__(self, bins: Bins, values: StreamedValues, held_codes: StoredRows, columns: np.ndarray):
        # The base class is frozen, and its `codes` are here a cached property.
        vars(self).update(bins=bins, n_rows=values.shape[0])
        self._values = values
        self._held_codes = held_codes
        self._columns = columns  # of `held_codes`, those in view

    @classmethod
    def encode(cls, values: StreamedValues) -> "StreamedBinned":
        """From the held values, without reading the source."""
        runner = values.source.runner.local
        n_held, n_features = len(values.held.rows), values.shape[1]
        sample = values.spaced_rows(min(SAMPLE_ROWS, max(20_000, HELD_CELLS // n_features))).matrix
        bins = learn_bins(sample, values.feature_levels, runner)
        del sample
        width = n_features + int(np.count_nonzero(bins.high_byte >= 0))
        held_codes = StoredRows.create(n_held, width, np.dtype(np.uint8), runner.budget // 2)
        tiles = spans(n_held, max(256, TILE_CELLS // n_features))
        for codes in runner.map(_encode_held, tiles, values, bins, stage="Encoding"):
            held_codes.append(codes)
        return cls(bins, values, held_codes, np.arange(width))

    @cached_property
    def codes(self) -> Codes:
        rows = np.arange(self.n_rows)
        return self.take_with_values(rows, self._values.load(rows)).codes

    def take(self, rows: np.ndarray) -> Binned:
        places = self._values.among_held(rows)
        if places is None:
            return self.take_with_values(rows, self._values.take(rows))
        return self._gather(places)

    def take_with_values(self, rows: np.ndarray, values: Values) -> Binned:
        """As `take`, for a caller that has the `values` of those rows already."""
        if isinstance(values, StreamedValues):
            return StreamedBinned(self.bins, values, self._held_codes, self._columns)
        places = self._values.among_held(rows)
        if places is None:
            return Binned(self.bins, self.bins.encode(values.matrix, Runner()), len(rows))
        return self._gather(places)

    def keep_features(self, features: np.ndarray) -> Binned:
        high = self.bins.high_byte[features]
        columns = self._columns[np.concatenate([features, high[high >= 0]])]
        values = self._values.keep_features(features)
        return StreamedBinned(self.bins.keep_features(features), values, self._held_codes, columns)

    def _gather(self, places: np.ndarray) -> Binned:
        return Binned(self.bins, self._held_codes.gather(places, self._columns).T, len(places))


def _encode_held(places: slice, values: StreamedValues, bins: Bins) -> np.ndarray:
    block = values.held.values.gather(np.arange(places.start, places.stop), values.features)
    codes = bins.encode(block, Runner())
    assert isinstance(codes, np.ndarray)
    by_row = np.empty(codes.shape[::-1], np.uint8)
    for start in range(0, len(by_row), 2048):
        by_row[start : start + 2048] = codes[:, start : start + 2048].T
    return by_row
