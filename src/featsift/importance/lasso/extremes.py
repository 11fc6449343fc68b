"""Rows whose one wild value would decide a Lasso's penalty."""

import math

import numpy as np

from featsift.dataset import Dataset
from featsift.errors import quoted
from featsift.results.records import Notice

LEAST_ROWS = 50
# More such rows than this share are heavy tails, not slips.
MOST_SHARE = 0.01


def without_extreme_rows(dataset: Dataset) -> Dataset:
    """Leave out a row that holds over two thirds of a measurement's variation.

    In the fold that holds it out, its error would outweigh all others, and the best model would be empty.
    """
    if dataset.is_sparse or dataset.is_streamed or dataset.n_rows < LEAST_ROWS:
        return dataset
    row_of_feature = {}
    with np.errstate(all="ignore"):
        for feature in _wide_features(dataset):
            row = _extreme_row(dataset.feature(feature))
            if row is not None:
                row_of_feature[feature] = row
    rows = np.unique(list(row_of_feature.values()))
    if not 0 < len(rows) <= max(1, MOST_SHARE * dataset.n_rows):
        return dataset
    kept = np.delete(np.arange(dataset.n_rows), rows)
    if len(np.unique(dataset.target.values[kept])) < max(2, dataset.target.n_classes):
        return dataset

    columns = np.unique(dataset.column_of_feature[list(row_of_feature)])
    names = [dataset.names[column] for column in columns]
    message = (
        f"The Lasso left out {len(rows):,} of the {dataset.n_rows:,} rows, for a value of {quoted(names)} "
        "that dwarfs all the others. Check whether it is a slip or a code for 'missing'."
    )
    return dataset.take(kept).with_notice(Notice("extreme_values", message, names))


def _wide_features(dataset: Dataset) -> list[int]:
    """A quick first look: a range under 12 mean absolute deviations, of 200 rows, holds no such value."""
    values = dataset.values.matrix
    few = values[:: math.ceil(dataset.n_rows / 200)]
    is_known = np.isfinite(few)
    counts = is_known.sum(axis=0)
    means = few.sum(axis=0, where=is_known) / counts
    deviations = np.abs(few - means).sum(axis=0, where=is_known) / counts
    is_wide = np.fmax.reduce(values) - np.fmin.reduce(values) > 12 * deviations
    return np.flatnonzero(is_wide & (dataset.feature_levels == 0)).tolist()


def _extreme_row(values: np.ndarray) -> int | None:
    rows = np.flatnonzero(np.isfinite(values))
    if len(rows) < LEAST_ROWS:
        return None
    distances = np.abs(values[rows] - values[rows].mean())
    share_of_variation = 1 / np.square(distances / distances.max()).sum()
    if share_of_variation <= 2 / 3:
        return None
    # A column that is nearly always the same is all made of rare values.
    low, high = np.quantile(values[rows], (0.25, 0.75))
    return int(rows[distances.argmax()]) if low < high else None
