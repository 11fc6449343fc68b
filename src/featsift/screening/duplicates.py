"""Keep copies of a row together, so that a model is never judged on a row that it has learned."""

from dataclasses import replace
from typing import Any

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.resampling.rows import Rows, dense_ranks
from featsift.dataset.values import StreamedValues, as_values
from featsift.results.records import Notice
from featsift.runtime.parallel import spans

# Fewer copies than this share of the rows cannot move a score.
LEAST_SHARE = 0.025
# A row this common is a default or a blank, not a copy.
COMMON_SHARE = 0.05
# Copies must be this many times as frequent as chance would make them.
EXCESS = 2.5
# Copies share their target; rows that are alike by chance often do not. A share of the chance rate.
MOST_DISAGREEMENT = 0.2
FEATURES_AT_ONCE = 8
MOST_FEATURES = 300


def tie_duplicates(dataset: Dataset, clusters: np.ndarray | None = None) -> Dataset:
    """The dataset with each row's copies in one group, where chance cannot explain them.

    With `clusters`, rows are compared on each cluster's coarsest column: a blurred copy of a column does
    not make equal rows different.
    """
    features = np.arange(dataset.values.shape[1]) if clusters is None else _coarsest(dataset, clusters)
    originals = (_long_originals if dataset.is_streamed else _originals)(dataset, features)
    rows = None if originals is None else _tied(dataset.rows, originals, max(2, LEAST_SHARE * dataset.n_rows))
    if rows is None:
        return dataset
    n_copies = np.count_nonzero(originals != np.arange(dataset.n_rows))
    message = (
        f"{n_copies:,} of the {dataset.n_rows:,} rows repeat another row, more than chance explains. "
        "Copies are kept together when rows are held out, so that they do not make noise look important."
    )
    return replace(dataset, rows=rows, notices=[*dataset.notices, Notice("duplicate_rows", message)])


def _long_originals(dataset: Dataset, features: np.ndarray) -> np.ndarray | None:
    """The held rows decide: copies too scattered to meet in them do not meet in a tree's sample either."""
    assert isinstance(dataset.values, StreamedValues)
    first = dataset.values.keep_features(features[:FEATURES_AT_ONCE]).spaced_rows(dataset.n_rows).matrix
    if _equal_rows(first, np.arange(first.shape[1]), LEAST_SHARE * len(first)) is None:
        return None
    held = dataset.held()
    originals = _originals(held, features)
    if originals is None:
        return None
    untied = np.bincount(originals)[originals] == 1
    alike, sizes = np.unique(_row_hashes(held.values.matrix, None, features)[untied], return_counts=True)
    hashes = np.concatenate([part for _, part in dataset.values.map_batches(_row_hashes, None, features)])
    _, firsts, patterns = np.unique(hashes, return_index=True, return_inverse=True)
    return np.where(np.isin(hashes, alike[sizes > 1]), np.arange(dataset.n_rows), firsts[patterns])


def _row_hashes(values: np.ndarray, _: None, features: np.ndarray) -> np.ndarray:
    parts = (features[span] for span in spans(len(features), FEATURES_AT_ONCE))
    return np.sum([_hash(as_values(values).dense(part), part[:, None]).sum(0) for part in parts], axis=0)


def _originals(dataset: Dataset, features: np.ndarray) -> np.ndarray | None:
    """For each row, the first of its copies; None if there are too few, or chance explains them."""
    least = max(2, LEAST_SHARE * dataset.n_rows)
    patterns = _equal_rows(dataset.values.matrix, features, least)
    if patterns is None:
        return None
    _, firsts, sizes = np.unique(patterns, return_index=True, return_counts=True)
    if (sizes[sizes <= max(5, COMMON_SHARE * dataset.n_rows)] - 1).sum() < least:
        return None
    expected = dataset.n_rows * np.exp(_log_chances(dataset.values.load(firsts).matrix[:, features], sizes))
    rare = (expected <= np.maximum(1, (sizes - 1) / EXCESS)) & (
        sizes <= max(5, COMMON_SHARE * dataset.n_rows)
    )
    originals = np.where(rare[patterns], firsts[patterns], np.arange(dataset.n_rows))
    copies = np.flatnonzero(originals != np.arange(dataset.n_rows))
    by_chance = expected[rare].sum() / 2
    if len(copies) < max(least, EXCESS * by_chance + 3 * np.sqrt(by_chance)):
        return None
    target = dataset.target.values
    differ_by_chance = 1 - np.square(np.unique(target, return_counts=True)[1] / len(target)).sum()
    if np.mean(target[copies] != target[originals[copies]]) > MOST_DISAGREEMENT * differ_by_chance:
        return None
    return originals


def _coarsest(dataset: Dataset, clusters: np.ndarray) -> np.ndarray:
    """The features of the column with the fewest values in each cluster."""
    order = np.lexsort((dataset.binned().bins.n_bins[dataset.first_feature], clusters))
    columns = order[np.flatnonzero(np.diff(clusters[order], prepend=-1))]
    return np.flatnonzero(np.isin(dataset.column_of_feature, columns))


def _tied(rows: Rows, originals: np.ndarray, least: float) -> Rows | None:
    """None if the copies are together already, or if tying them would leave too little to hold out."""
    units = rows.sets
    if units is None:
        return replace(rows, groups=dense_ranks(originals))
    if np.count_nonzero(units != units[originals]) < least:
        return None
    if rows.groups is None:
        # Groups of one would break the order in time, so a copy takes its earliest time instead.
        assert rows.time is not None
        earliest = rows.time.copy()
        np.minimum.at(earliest, originals, rows.time)
        time = dense_ranks(earliest[originals])
        return replace(rows, time=time) if np.bincount(time).max() <= rows.count / 2 else None
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = units.max() + 1
    shared = coo_array((np.ones(rows.count, bool), (units, units[originals])), (count, count))
    groups = connected_components(shared, directed=False)[1][units]
    return replace(rows, groups=groups) if np.bincount(groups).max() <= rows.count / 3 else None


def _equal_rows(values: Any, compared: np.ndarray, least: float) -> np.ndarray | None:
    """A number for each row, shared by equal rows; None once it is clear that few rows repeat."""
    n_rows, n_features = values.shape[0], len(compared)
    hashes = np.zeros(n_rows, np.uint64)
    if not isinstance(values, np.ndarray):
        features, listed, data = _listed(values[:, compared])
        np.add.at(hashes, listed, _hash(data, features))
        return dense_ranks(hashes) if _count_repeats(hashes) >= least else None
    next_look = 1
    for step, part in enumerate(spans(n_features, FEATURES_AT_ONCE), 1):
        hashes += _hash(as_values(values).dense(compared[part]), compared[part, None]).sum(0)
        if step == next_look or part.stop == n_features:
            next_look *= 2
            if _count_repeats(hashes) < least:
                return None
    return dense_ranks(hashes)


def _count_repeats(hashes: np.ndarray) -> int:
    return int((np.diff(np.sort(hashes)) == 0).sum())


def _listed(values: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The feature, row and value of each entry of a CSC matrix that is not zero."""
    kept = values.data != 0
    features = np.repeat(np.arange(values.shape[1]), np.diff(values.indptr))
    return features[kept], values.indices[kept], values.data[kept].astype(np.float64)


def _hash(values: np.ndarray, features: np.ndarray) -> np.ndarray:
    """SplitMix64 of each value's bits and its feature. Both zeros are one value, as are all gaps."""
    bits = np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)
    bits += (features.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def _log_chances(distinct: Any, sizes: np.ndarray) -> np.ndarray:
    """Of drawing each distinct row, were the features independent but for copies and one-hot runs."""
    n_rows, n_features = distinct.shape
    if not isinstance(distinct, np.ndarray) and n_features > MOST_FEATURES:
        features, listed, data = _listed(distinct)
        _, value, counts = np.unique(_hash(data, features), return_inverse=True, return_counts=True)
        log_zero = np.log1p(-np.bincount(features, minlength=n_features) / (n_rows + 1))
        gains = np.log(counts[value] / n_rows) - log_zero[features]
        return log_zero.sum() + np.bincount(listed, gains, n_rows)
    logs, seen = np.zeros(n_rows), set()
    unmarked = np.ones(n_rows, bool)  # by the current run of one-hot features
    for feature in range(min(n_features, MOST_FEATURES)):
        column = as_values(distinct).dense([feature])[0]
        levels, firsts, value = np.unique(column, return_index=True, return_inverse=True)
        partition = hash(firsts[value].tobytes())
        if len(levels) > n_rows / 2:
            logs += np.log(np.bincount(value) / n_rows)[value]
        elif partition not in seen:
            # Of one-hot features, a later one is drawn only for the rows that no earlier one marked.
            if len(levels) != 2 or value[~unmarked].any():
                unmarked[:] = True
            counts = np.bincount(value, sizes * unmarked)
            logs[unmarked] += np.log(counts[value[unmarked]] / counts.sum())
            unmarked &= value == 0
        seen.add(partition)
        if logs.max() < -3 * np.log(sizes.sum()) - 20:
            break
    return logs
