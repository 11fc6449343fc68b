"""Features as one-byte codes, which is all that trees look at."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from featsift.dataset.binning.codes import Codes, SparseCodes
from featsift.dataset.binning.edges import MAX_BINS, find_edges, look_up_bins, quantile_levels
from featsift.runtime.parallel import Runner, spans
from featsift.runtime.randomness import generator
from featsift.tables.containers import is_sparse

SAMPLE_ROWS = 100_000
TILE_CELLS = 1 << 18
TILE_FEATURES = 16
DENSE_CELLS = 1 << 22


@dataclass(frozen=True, eq=False)
class Bins:
    """The rule that turns values into codes."""

    edges: np.ndarray  # of all ordered features, one after another
    edge_starts: np.ndarray
    # For a feature that is split by subsets, its levels and one more for missing; otherwise 0.
    n_levels: np.ndarray

    @cached_property
    def high_byte(self) -> np.ndarray:
        """For a feature with over 256 levels, the extra row of codes that it needs; otherwise -1."""
        wide = self.n_levels > 256
        return np.where(wide, len(wide) + np.cumsum(wide) - 1, -1).astype(np.int32)

    @cached_property
    def n_bins(self) -> np.ndarray:
        return (np.diff(self.edge_starts) + 1).astype(np.int32)

    def encode(self, values: Any, runner: Runner) -> Codes:
        if _stays_sparse(values) and not self.n_levels.any():
            return self._encode_sparse(values)
        n_rows, n_features = values.shape
        codes = np.empty((n_features + (self.high_byte >= 0).sum(), n_rows), np.uint8)
        tiles = [
            (rows, features)
            for rows in spans(n_rows, TILE_CELLS // TILE_FEATURES)
            for features in _feature_spans(n_features, n_rows)
        ]
        encoded = runner.local.map(_encode_tile, tiles, self, values)
        for (rows, features), tile in zip(tiles, encoded, strict=True):
            codes[features, rows] = tile
        for feature in np.flatnonzero(self.n_levels):
            levels = _tile(values, slice(None), slice(feature, feature + 1))[0]
            levels = np.nan_to_num(levels, nan=self.n_levels[feature] - 1).astype(np.uint16)
            codes[feature] = levels & 255
            if self.high_byte[feature] >= 0:
                codes[self.high_byte[feature]] = levels >> 8
        return codes

    def _encode_sparse(self, values: Any) -> SparseCodes:
        starts, n_features = values.indptr.astype(np.int64), values.shape[1]
        codes, zero_codes = np.empty(starts[-1], np.uint8), np.empty(n_features, np.uint8)
        look_up_bins(values.data.astype(np.float64), starts, self.edges, self.edge_starts, codes)
        look_up_bins(
            np.zeros(n_features), np.arange(n_features + 1), self.edges, self.edge_starts, zero_codes
        )
        return SparseCodes(starts, values.indices.astype(np.uint32), codes, zero_codes)

    def keep_features(self, features: np.ndarray) -> "Bins":
        positions, starts = _segments(self.edge_starts, features)
        return Bins(self.edges[positions], starts, self.n_levels[features])


@dataclass(frozen=True, eq=False)
class Binned:
    bins: Bins
    codes: Codes  # features (then high bytes) by rows
    n_rows: int

    def feature_codes(self, feature: int) -> np.ndarray:
        if isinstance(self.codes, np.ndarray):
            return self.codes[feature]
        listed = slice(*self.codes.starts[feature : feature + 2])
        dense = np.full(self.n_rows, self.codes.zero_codes[feature])
        dense[self.codes.rows[listed]] = self.codes.codes[listed]
        return dense

    def take(self, rows: np.ndarray) -> "Binned":
        if isinstance(self.codes, np.ndarray):
            return Binned(self.bins, self.codes.take(rows, axis=1), len(rows))
        from scipy.sparse import csc_array

        starts, listed, codes, zero_codes = self.codes
        taken = csc_array((codes, listed, starts), shape=(self.n_rows, len(zero_codes)))[rows]
        taken.sort_indices()
        sparse = SparseCodes(
            taken.indptr.astype(np.int64), taken.indices.astype(np.uint32), taken.data, zero_codes
        )
        return Binned(self.bins, sparse, len(rows))

    def keep_features(self, features: np.ndarray) -> "Binned":
        """Those features in that order; one may be listed twice."""
        codes: Codes
        if isinstance(self.codes, np.ndarray):
            high = self.bins.high_byte[features]
            codes = self.codes[np.concatenate([features, high[high >= 0]])]
        else:
            positions, starts = _segments(self.codes.starts, features)
            codes = SparseCodes(
                starts,
                self.codes.rows[positions],
                self.codes.codes[positions],
                self.codes.zero_codes[features],
            )
        return Binned(self.bins.keep_features(features), codes, self.n_rows)


def bin_features(values: Any, feature_levels: np.ndarray, runner: Runner) -> Binned:
    bins = learn_bins(values, feature_levels, runner)
    return Binned(bins, bins.encode(values, runner), values.shape[0])


def learn_bins(values: Any, feature_levels: np.ndarray, runner: Runner) -> Bins:
    n_rows, n_features = values.shape
    if _stays_sparse(values):
        parts = list(runner.local.map(_sparse_edges, spans(n_features, 4096), values))
    else:
        rows: Any = slice(None)
        if n_rows > SAMPLE_ROWS:
            rows = np.sort(generator(0, "bins").choice(n_rows, SAMPLE_ROWS, replace=False))
        # In a short, very wide table, thresholds take most of a tree's time, and fine ones fit noise.
        n_bins = 64 if n_features >= 20_000 and n_rows <= 2_000 else MAX_BINS
        parts = list(runner.local.map(_dense_edges, _feature_spans(n_features, n_rows), rows, values, n_bins))
    edges = np.concatenate([edges for edges, _ in parts])
    counts = np.concatenate([counts for _, counts in parts])
    # Two levels need no subsets: as numbers, they already part in every possible way.
    n_levels = np.where(feature_levels > 2, feature_levels + 1, 0).astype(np.int32)
    return Bins(edges, _starts(counts), n_levels)


def _stays_sparse(values: Any) -> bool:
    """Sparse input gets dense codes while those are small, or smaller than the input itself."""
    cells = values.shape[0] * values.shape[1]
    return is_sparse(values) and cells > max(DENSE_CELLS, 8 * values.nnz)


def _feature_spans(n_features: int, n_rows: int) -> list[slice]:
    return spans(n_features, max(TILE_FEATURES, TILE_CELLS // max(1, n_rows)))


def _tile(values: Any, rows: Any, features: slice) -> np.ndarray:
    """A fresh float64 copy, features by rows."""
    part = values[:, features][rows]
    return np.array((part.toarray() if is_sparse(part) else part).T, np.float64, order="C")


def _encode_tile(tile: tuple[slice, slice], bins: Bins, values: Any) -> np.ndarray:
    rows, features = tile
    part = _tile(values, rows, features)
    codes = np.empty(part.shape, np.uint8)
    starts = np.arange(len(part) + 1) * part.shape[1]
    look_up_bins(part.ravel(), starts, bins.edges, bins.edge_starts[features.start :], codes.ravel())
    return codes


def _dense_edges(features: slice, rows: Any, values: Any, n_bins: int) -> tuple[np.ndarray, np.ndarray]:
    part = _tile(values, rows, features)
    part.sort(axis=1)
    return _edges(
        part.ravel(), np.arange(len(part) + 1) * part.shape[1], np.zeros(len(part), np.int64), n_bins
    )


def _sparse_edges(features: slice, values: Any) -> tuple[np.ndarray, np.ndarray]:
    part = values[:, features]
    counts = np.diff(part.indptr).astype(np.int64)
    zeros = part.shape[0] - counts
    # One zero is listed for each feature that has any.
    owners = np.concatenate([np.repeat(np.arange(len(counts)), counts), np.flatnonzero(zeros)])
    listed = np.concatenate([part.data, np.zeros(np.count_nonzero(zeros))])
    return _edges(
        listed[np.lexsort((listed, owners))],
        _starts(counts + (zeros > 0)),
        np.maximum(zeros - 1, 0),
        MAX_BINS,
    )


def _edges(
    values: np.ndarray, starts: np.ndarray, extra_zeros: np.ndarray, n_bins: int
) -> tuple[np.ndarray, np.ndarray]:
    edges = np.empty(min(len(values), n_bins * len(extra_zeros)))
    counts = np.empty(len(extra_zeros), np.int64)
    n_edges = find_edges(values, starts, extra_zeros, quantile_levels(n_bins), edges, counts)
    return edges[:n_edges].copy(), counts


def _starts(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def _segments(starts: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions that make up the chosen segments, and where each then starts."""
    counts = starts[chosen + 1] - starts[chosen]
    new_starts = _starts(counts)
    return np.repeat(starts[chosen] - new_starts[:-1], counts) + np.arange(new_starts[-1]), new_starts
