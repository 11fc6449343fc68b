"""Keep copies of a row together, so that a model is never judged on a row that it has learned."""

from dataclasses import replace

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.resampling.rows import Rows, dense_ranks
from featsift.dataset.values import DenseValues, StreamedValues
from featsift.results.records import Notice
from featsift.screening.equal_rows import FEATURES_AT_ONCE, log_chances, row_hashes, row_patterns

# Rows of a few yes/no columns recur anyway, so copies must be this many times as frequent as by chance.
EXCESS_OVER_CHANCE = 2.5


def tie_duplicates(dataset: Dataset, clusters: np.ndarray | None = None) -> Dataset:
    """The dataset with each row's copies in one group, where chance cannot explain them.

    With `clusters`, rows are compared on each cluster's coarsest column: a blurred copy of a column does
    not make equal rows different.
    """
    if clusters is None:
        features = np.arange(dataset.values.shape[1])
    else:
        features = _coarsest_features(dataset, clusters)
    if isinstance(dataset.values, StreamedValues):
        originals = _streamed_originals(dataset, dataset.values, features)
    else:
        originals = _originals(dataset, features)
    if originals is None:
        return dataset
    rows = _tied_rows(dataset.rows, originals)
    if rows is None:
        return dataset
    if any(notice.code == "duplicate_rows" for notice in dataset.notices):
        return replace(dataset, rows=rows)
    n_copies = np.count_nonzero(originals != np.arange(dataset.n_rows))
    message = (
        f"{n_copies:,} of the {dataset.n_rows:,} rows repeat another row, more than chance explains. "
        "Copies are kept together when rows are held out, so that they do not make noise look important."
    )
    return replace(dataset, rows=rows).with_notice(Notice("duplicate_rows", message))


def _least_copies(n_rows: int) -> float:
    """Many clean tables have a few copies, and so few cannot move a score."""
    return max(2, 0.025 * n_rows)


def _coarsest_features(dataset: Dataset, clusters: np.ndarray) -> np.ndarray:
    """Those of the column with the fewest values in each cluster."""
    coarsest_first = np.argsort(dataset.binned().bins.n_bins[dataset.first_feature], kind="stable")
    _, first_of_cluster = np.unique(clusters[coarsest_first], return_index=True)
    return np.flatnonzero(np.isin(dataset.column_of_feature, coarsest_first[first_of_cluster]))


def _originals(dataset: Dataset, features: np.ndarray) -> np.ndarray | None:
    """For each row, the first of its copies; None if there are too few, or chance explains them."""
    n_rows = dataset.n_rows
    least_copies = _least_copies(n_rows)
    patterns = row_patterns(dataset.values, features, least_copies)
    if patterns is None:
        return None
    _, first_rows, sizes = np.unique(patterns, return_index=True, return_counts=True)
    # A row that makes up much of the table is a default or a blank, not a copy.
    is_uncommon = sizes <= max(5, 0.05 * n_rows)
    if (sizes[is_uncommon] - 1).sum() < least_copies:
        return None
    distinct_rows = dataset.values.load(first_rows).keep_features(features)
    expected_sizes = n_rows * np.exp(log_chances(distinct_rows, sizes))
    is_unlikely = is_uncommon & (expected_sizes <= np.maximum(1, (sizes - 1) / EXCESS_OVER_CHANCE))
    originals = np.where(is_unlikely[patterns], first_rows[patterns], np.arange(n_rows))
    copies = np.flatnonzero(originals != np.arange(n_rows))
    # Among many unlikely rows some still meet, about as a Poisson count with this mean.
    n_by_chance = expected_sizes[is_unlikely].sum() / 2
    if len(copies) < max(least_copies, EXCESS_OVER_CHANCE * n_by_chance + 3 * np.sqrt(n_by_chance)):
        return None
    if not _share_their_target(dataset.target.values, copies, originals[copies]):
        return None
    return originals


def _share_their_target(target: np.ndarray, copies: np.ndarray, originals: np.ndarray) -> bool:
    """True copies do. Rows that are equal only because their columns are correlated often do not."""
    _, counts = np.unique(target, return_counts=True)
    differ_by_chance = 1 - np.square(counts / len(target)).sum()
    return bool(np.mean(target[copies] != target[originals]) <= 0.2 * differ_by_chance)


def _streamed_originals(dataset: Dataset, values: StreamedValues, features: np.ndarray) -> np.ndarray | None:
    """The held rows decide: copies too scattered to meet in them do not meet in a tree's sample either."""
    # A few features usually show that nothing repeats, without a copy of all held values.
    few = values.keep_features(features[:FEATURES_AT_ONCE]).spaced_rows(dataset.n_rows)
    if row_patterns(few, np.arange(few.shape[1]), _least_copies(few.shape[0])) is None:
        return None
    held = dataset.held()
    held_originals = _originals(held, features)
    if held_originals is None:
        return None
    is_untied = np.bincount(held_originals)[held_originals] == 1
    untied_hashes, sizes = np.unique(row_hashes(held.values, features)[is_untied], return_counts=True)
    equal_by_chance = untied_hashes[sizes > 1]
    hashes = np.concatenate([part for _, part in values.map_batches(_batch_hashes, None, features)])
    _, first_rows, patterns = np.unique(hashes, return_index=True, return_inverse=True)
    return np.where(np.isin(hashes, equal_by_chance), np.arange(dataset.n_rows), first_rows[patterns])


def _batch_hashes(batch: np.ndarray, _: None, features: np.ndarray) -> np.ndarray:
    return row_hashes(DenseValues(batch), features)


def _tied_rows(rows: Rows, originals: np.ndarray) -> Rows | None:
    """None if the copies are together already, or if tying them would leave too little to hold out."""
    group_or_period = rows.sets
    if group_or_period is None:
        return replace(rows, groups=dense_ranks(originals))
    if np.count_nonzero(group_or_period != group_or_period[originals]) < _least_copies(rows.count):
        return None
    if rows.groups is not None:
        groups = _merged_groups(rows.groups, originals)
        return replace(rows, groups=groups) if np.bincount(groups).max() <= rows.count / 3 else None
    # Groups would break the order in time, so a copy takes its earliest time instead.
    assert rows.time is not None
    earliest = rows.time.copy()
    np.minimum.at(earliest, originals, rows.time)
    time = dense_ranks(earliest[originals])
    return replace(rows, time=time) if np.bincount(time).max() <= rows.count / 2 else None


def _merged_groups(groups: np.ndarray, originals: np.ndarray) -> np.ndarray:
    """Groups that share a row become one."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n_groups = groups.max() + 1
    share_a_row = coo_array((np.ones(len(groups), bool), (groups, groups[originals])), (n_groups, n_groups))
    _, merged = connected_components(share_a_row, directed=False)
    return merged[groups]
