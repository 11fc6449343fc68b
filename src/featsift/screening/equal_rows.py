"""Which rows are equal, and how likely each is to recur by chance."""

import numpy as np

from featsift.dataset.resampling.rows import dense_ranks
from featsift.dataset.values import SparseValues, Values
from featsift.runtime.parallel import spans

FEATURES_AT_ONCE = 8
# The chance of a row is worked out on at most this many dense features.
MOST_FEATURES = 300


def row_patterns(values: Values, features: np.ndarray, least_repeats: float) -> np.ndarray | None:
    """A number for each row, shared by rows that are equal in `features`; None if too few rows repeat."""
    hashes = np.zeros(values.shape[0], np.uint64)
    if isinstance(values, SparseValues):
        stored_features, stored_rows, data = _nonzero_entries(values.keep_features(features))
        np.add.at(hashes, stored_rows, _hash(data, stored_features))
    else:
        for n_parts, part in enumerate(spans(len(features), FEATURES_AT_ONCE), start=1):
            hashes += row_hashes(values, features[part])
            # A few features tell most tables' rows apart, so look after 1, 2, 4... parts.
            is_time_to_look = n_parts.bit_count() == 1 and part.stop < len(features)
            if is_time_to_look and _count_repeats(hashes) < least_repeats:
                return None
    if _count_repeats(hashes) < least_repeats:
        return None
    return dense_ranks(hashes)


def row_hashes(values: Values, features: np.ndarray) -> np.ndarray:
    hashes = np.zeros(values.shape[0], np.uint64)
    for part in spans(len(features), FEATURES_AT_ONCE):
        hashes += _hash(values.dense(features[part]), features[part, None]).sum(axis=0)
    return hashes


def log_chances(distinct_rows: Values, sizes: np.ndarray) -> np.ndarray:
    """Of drawing each distinct row, which the table has `sizes` times, if its features were independent.

    A recoded copy of a feature, and the indicators of one category, count once. Otherwise they would make
    every row of a small one-hot table look too rare to recur.
    """
    n_rows, n_features = distinct_rows.shape
    if isinstance(distinct_rows, SparseValues) and n_features > MOST_FEATURES:
        return _sparse_log_chances(distinct_rows)
    logs = np.zeros(n_rows)
    seen_partitions = set()
    is_undecided = np.ones(n_rows, bool)  # rows that have had no 1 yet in the current run of indicators
    for feature in range(min(n_features, MOST_FEATURES)):
        column = distinct_rows.dense([feature])[0]
        levels, first_rows, codes = np.unique(column, return_index=True, return_inverse=True)
        partition = hash(first_rows[codes].tobytes())
        if len(levels) > n_rows / 2:
            # Any two measurements part the rows alike, yet neither is a copy of the other.
            logs += np.log(np.bincount(codes) / n_rows)[codes]
        elif partition not in seen_partitions:
            continues_run = len(levels) == 2 and not codes[~is_undecided].any()
            if not continues_run:
                is_undecided[:] = True
            counts = np.bincount(codes[is_undecided], sizes[is_undecided])
            logs[is_undecided] += np.log(counts[codes[is_undecided]] / counts.sum())
            is_undecided &= codes == 0
        seen_partitions.add(partition)
        # Once no row could recur, more features change nothing.
        if logs.max() < -3 * np.log(sizes.sum()) - 20:
            break
    return logs


def _sparse_log_chances(distinct_rows: Values) -> np.ndarray:
    """The chance of a row of zeros, corrected for each entry that is stored."""
    n_rows, n_features = distinct_rows.shape
    features, rows, data = _nonzero_entries(distinct_rows)
    _, codes, counts = np.unique(_hash(data, features), return_inverse=True, return_counts=True)
    log_zero_shares = np.log1p(-np.bincount(features, minlength=n_features) / (n_rows + 1))
    corrections = np.log(counts[codes] / n_rows) - log_zero_shares[features]
    return log_zero_shares.sum() + np.bincount(rows, corrections, n_rows)


def _count_repeats(hashes: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(np.sort(hashes)) == 0))


def _nonzero_entries(sparse_values: Values) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The feature, row and value of each."""
    matrix = sparse_values.matrix
    is_nonzero = matrix.data != 0
    features = np.repeat(np.arange(matrix.shape[1]), np.diff(matrix.indptr))
    return features[is_nonzero], matrix.indices[is_nonzero], matrix.data[is_nonzero].astype(np.float64)


def _hash(values: np.ndarray, features: np.ndarray) -> np.ndarray:
    """SplitMix64 of each value's bits and its feature. Both zeros are one value, as are all gaps."""
    bits = np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)
    bits += (features.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))
