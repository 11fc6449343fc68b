"""Values that vary more than all the others of their column together."""

from typing import NamedTuple

import numpy as np

from featsift.dataset.values import TILE_CELLS, SparseValues, StreamedValues, Values
from featsift.runtime.parallel import spans

# Fewer rows than this cannot show what is usual.
LEAST_OTHER_ROWS = 10


class DwarfingCell(NamedTuple):
    row: int
    feature: int
    ratio: float  # of its squared deviation to the sum of the other rows'
    surprise: float  # minus the logarithm of its chance, given how heavy the feature's tail is


def dwarfing_cells(values: Values, feature_levels: np.ndarray) -> list[DwarfingCell]:
    """Those of the quantities. Few are read in full, since most have too narrow a range."""
    is_quantity = feature_levels == 0
    cells = []
    if isinstance(values, SparseValues):
        is_mostly_zero = np.diff(values.matrix.indptr) < values.shape[0] / 4
        cells += _among_zeros(values, is_quantity & is_mostly_zero)
        features = np.flatnonzero(is_quantity & ~is_mostly_zero)
    else:
        features = np.flatnonzero(is_quantity & _has_wide_range(values))
    # Each tile of a streamed table costs a pass over it.
    n_cells = 16 * TILE_CELLS if isinstance(values, StreamedValues) else TILE_CELLS
    for tile in spans(len(features), max(1, n_cells // values.shape[0])):
        for feature, column in zip(features[tile].tolist(), values.dense(features[tile]), strict=True):
            cells += dwarfing_in(column, feature)
    return cells


def dwarfing_in(column: np.ndarray, feature: int) -> list[DwarfingCell]:
    """The one or two cells that each vary twice as much as all others together."""
    rows = np.flatnonzero(np.isfinite(column))
    if len(rows) < LEAST_OTHER_ROWS + 2:
        return []
    # Halves cannot overflow when they are subtracted.
    halves = column[rows] / 2
    spaced = np.sort(halves[:: 1 + len(rows) // 1000])
    return _dwarfing(feature, rows, np.abs(halves - spaced[len(spaced) // 2]), len(rows))


def _dwarfing(feature: int, rows: np.ndarray, deviations: np.ndarray, n_rows: int) -> list[DwarfingCell]:
    """From the deviations of `rows` from the median, at which the rest of the `n_rows` lie."""
    n_varying = np.count_nonzero(deviations)
    if n_varying < LEAST_OTHER_ROWS + 2:
        return []
    first = int(deviations.argmax())
    others = deviations.copy()
    others[first] = 0
    second = int(others.argmax())
    others[second] = 0
    third_size = others.max()
    sum_of_others = np.square(others / third_size).sum()
    with np.errstate(over="ignore"):
        first_square, second_square = np.square(deviations[[first, second]] / third_size).clip(max=1e300)

    # In a short column, twice the others' sum is within chance, so it also takes ten standard deviations.
    least_ratio = max(2, 100 / n_rows)
    if n_varying < n_rows / 4:
        # A column that is nearly always the same is all made of rare values, so it takes more.
        least_ratio = 10
    if second_square >= least_ratio * sum_of_others:
        ratios = {first: first_square / sum_of_others, second: second_square / sum_of_others}
    elif first_square >= least_ratio * (second_square + sum_of_others):
        ratios = {first: first_square / (second_square + sum_of_others)}
    else:
        return []

    # Hill's estimator: in a Pareto tail, the logarithm of the gap to the next value is exponential.
    n_tail = len(ratios) + int(np.clip(n_varying // 4, 5, 20))
    log_tail = np.log(np.sort(deviations)[-n_tail : -len(ratios)])
    mean_gap = max(np.mean(log_tail - log_tail[0]), 0.2)
    cells = []
    for position, ratio in ratios.items():
        surprise = (np.log(deviations[position]) - log_tail[-1]) / mean_gap
        # However heavy the tail, a value that holds nearly all the variation leaves the others no say.
        cells.append(DwarfingCell(int(rows[position]), feature, ratio, max(surprise, 1.5 * np.log(ratio))))
    return cells


def _has_wide_range(values: Values) -> np.ndarray:
    """A dwarfing value is over `sqrt(n)` standard deviations out; a few rows give a low estimate of one."""
    n_rows, n_features = values.shape
    if isinstance(values, StreamedValues):
        low, high = values.summary.low, values.summary.high
        few = values.spaced_rows(max(64, 4 * TILE_CELLS // n_features)).matrix
    else:
        low, high = np.fmin.reduce(values.matrix), np.fmax.reduce(values.matrix)
        few = values.spaced_rows(int(np.clip(TILE_CELLS // 16 // n_features, 32, 1000))).matrix
    ordered = np.sort(few, axis=0).astype(np.float64)
    with np.errstate(all="ignore"):
        # Without the two values at each end, which may be the odd ones. Gaps are sorted last.
        n_known = np.count_nonzero(~np.isnan(ordered), axis=0)
        is_inner = (np.arange(len(ordered))[:, None] < n_known - 2) & np.isfinite(ordered)
        is_inner[:2] = False
        shares = (ordered - low) / (high.astype(np.float64) - low)
        means = shares.sum(axis=0, where=is_inner) / is_inner.sum(axis=0)
        variances = np.square(shares - means).sum(axis=0, where=is_inner) / len(ordered)
    return (low < high) & ~(n_rows * variances > 1)


def _among_zeros(values: SparseValues, is_wanted: np.ndarray) -> list[DwarfingCell]:
    """Of features whose median is zero, from their stored values alone."""
    matrix = values.matrix
    n_stored = np.diff(matrix.indptr)
    filled = np.flatnonzero(n_stored)
    if len(filled) == 0:
        return []
    sizes = np.abs(matrix.data)
    sizes[~np.isfinite(sizes)] = 0
    largest = np.maximum.reduceat(sizes, matrix.indptr[filled])
    with np.errstate(over="ignore"):
        means = np.add.reduceat(sizes, matrix.indptr[filled], dtype=np.float64) / n_stored[filled]
    # No sum of squares is less than that of equal values, which leaves few features to look at.
    may_dwarf = largest / np.sqrt(n_stored[filled]) >= means
    cells = []
    for feature in filled[may_dwarf & is_wanted[filled] & (n_stored[filled] > LEAST_OTHER_ROWS)].tolist():
        stored = slice(matrix.indptr[feature], matrix.indptr[feature + 1])
        cells += _dwarfing(feature, matrix.indices[stored], sizes[stored].astype(np.float64), matrix.shape[0])
    return cells
