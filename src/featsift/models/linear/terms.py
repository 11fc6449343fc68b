"""A table's features as the terms of a linear model: quantities, and one indicator for each level.

Terms are read in working units, `value * inverse_unit - shift`, in which no sum of squares overflows or loses
its digits. Common terms are dense; rare levels and sparse columns stay sparse.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from featsift.dataset.values import SparseValues, StreamedValues, Values
from featsift.models.linear.scaling import inverse_units
from featsift.runtime.parallel import spans

QUANTITY = -1
# A term with more values than this is centred, without which it would be too like the intercept.
DENSE_SHARE = 0.25
# A tile of this many values stays in the processor's cache.
CACHE_CELLS = 1 << 17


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


class _FiniteRange(NamedTuple):
    """For each feature. One with no finite value has `low > high`, or NaN."""

    low: np.ndarray
    high: np.ndarray
    has_nonfinite: np.ndarray


def learn_terms(values: Values, feature_levels: np.ndarray) -> tuple[Terms, np.ndarray]:
    """The terms, and for each dense one whether it has gaps or infinities."""
    feature, level, n_dense = _list_terms(values, feature_levels)
    is_quantity = level == QUANTITY
    ranges = _finite_range(values)
    has_range = is_quantity & (ranges.low <= ranges.high)[feature]
    low = np.where(has_range, ranges.low[feature], 0.0)
    high = np.where(has_range, ranges.high[feature], 0.0)
    high[~is_quantity] = 1.0
    inverse_unit = inverse_units(np.maximum(-low, high))

    shift = np.zeros(len(feature))
    shifted = np.flatnonzero(is_quantity[:n_dense])
    if len(shifted):
        typical = np.fmin(np.fmax(_rough_medians(values, feature[shifted]), low[shifted]), high[shifted])
        shift[shifted] = typical * inverse_unit[shifted]
    terms = Terms(feature, level, feature_levels, n_dense, low, high, inverse_unit, shift)
    return terms, (ranges.has_nonfinite[feature] & is_quantity)[:n_dense]


def level_codes(values: Values, feature: int, n_levels: int) -> np.ndarray:
    """A gap becomes the level `n_levels`."""
    return np.fmin(values.dense([feature])[0], n_levels).astype(np.int16)


def _list_terms(values: Values, feature_levels: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Each term's feature and level, and how many terms at the head are dense."""
    least_dense = DENSE_SHARE * values.shape[0]
    quantities = np.flatnonzero(feature_levels == 0)
    features = [quantities]
    levels = [np.full(len(quantities), QUANTITY)]
    if isinstance(values, SparseValues):
        dense_masks = [np.diff(values.matrix.indptr)[quantities] > least_dense]
    else:
        dense_masks = [np.ones(len(quantities), bool)]

    is_streamed = isinstance(values, StreamedValues)
    for category in np.flatnonzero(feature_levels).tolist():
        if isinstance(values, StreamedValues):
            counts = values.summary.level_counts[category]
        else:
            counts = np.bincount(level_codes(values, category, feature_levels[category]))
        present = np.flatnonzero(counts)
        if len(present) == 2:
            # Of two levels one says it all, and its sign then means something.
            present = present[1:]
        features.append(np.full(len(present), category))
        levels.append(present)
        # A streamed table has nowhere to keep sparse terms.
        dense_masks.append((counts[present] > least_dense) | is_streamed)

    is_dense = np.concatenate(dense_masks)
    order = np.argsort(~is_dense, kind="stable")
    return np.concatenate(features)[order], np.concatenate(levels)[order], int(is_dense.sum())


def _finite_range(values: Values) -> _FiniteRange:
    if isinstance(values, StreamedValues):
        return _FiniteRange(values.summary.low, values.summary.high, values.summary.is_ragged)
    n_features = values.shape[1]
    ranges = _FiniteRange(
        np.full(n_features, np.inf), np.full(n_features, -np.inf), np.zeros(n_features, bool)
    )
    if isinstance(values, SparseValues):
        _widen_by_sparse(ranges, values.matrix)
    elif values.matrix.flags.f_contiguous:
        for features in spans(n_features, max(1, CACHE_CELLS // values.shape[0])):
            _widen_by_tile(ranges, values.matrix[:, features], features)
    else:
        for rows in spans(values.shape[0], max(16, CACHE_CELLS // n_features)):
            _widen_by_tile(ranges, values.matrix[rows], slice(None))
    return ranges


def _widen_by_tile(ranges: _FiniteRange, tile: np.ndarray, features: slice) -> None:
    low, high = tile.min(axis=0), tile.max(axis=0)
    nonfinite = np.flatnonzero(~(np.isfinite(low) & np.isfinite(high)))
    if len(nonfinite):
        finite = tile[:, nonfinite]
        finite[np.isinf(finite)] = np.nan
        low[nonfinite] = np.fmin.reduce(finite)
        high[nonfinite] = np.fmax.reduce(finite)
        ranges.has_nonfinite[features][nonfinite] = True
    ranges.low[features] = np.fmin(ranges.low[features], low)
    ranges.high[features] = np.fmax(ranges.high[features], high)


def _widen_by_sparse(ranges: _FiniteRange, matrix: Any) -> None:
    counts = np.diff(matrix.indptr)
    stored = np.flatnonzero(counts)
    if len(stored):
        is_finite = np.isfinite(matrix.data)
        data = matrix.data if is_finite.all() else np.where(is_finite, matrix.data, np.nan)
        starts = matrix.indptr[stored]
        ranges.low[stored] = np.fmin.reduceat(data, starts)
        ranges.high[stored] = np.fmax.reduceat(data, starts)
        ranges.has_nonfinite[stored] = ~np.logical_and.reduceat(is_finite, starts)
    has_zeros = counts < matrix.shape[0]
    np.fmin(ranges.low, 0, out=ranges.low, where=has_zeros)
    np.fmax(ranges.high, 0, out=ranges.high, where=has_zeros)


def _rough_medians(values: Values, features: np.ndarray) -> np.ndarray:
    """Of a few rows: near the bulk of the values, however wild the extremes."""
    few = np.sort(values.spaced_rows(9).dense(features))
    n_known = np.count_nonzero(~np.isnan(few), axis=1)
    return few[np.arange(len(few)), n_known // 2]
