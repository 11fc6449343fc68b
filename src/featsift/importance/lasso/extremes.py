"""Rows whose one wild value would decide a Lasso's penalty."""

from dataclasses import replace

import numpy as np

from featsift.dataset import Dataset
from featsift.errors import quoted
from featsift.results.records import Notice

LEAST_ROWS = 50
# More such rows than this share are heavy tails, not slips.
MOST_SHARE = 0.01
QUICK_ROWS = 200
# In mean absolute deviations. A column with a narrower range cannot hold a wild value.
LEAST_RANGE = 12


def without_extreme_rows(dataset: Dataset) -> Dataset:
    """Leave out a row that holds over two thirds of a measurement's variation.

    In the fold that holds it out, its error would outweigh all others, and the best model would be empty.
    """
    if dataset.is_sparse or dataset.is_streamed or dataset.n_rows < LEAST_ROWS:
        return dataset
    with np.errstate(all="ignore"):
        wild = {at: row for at in _suspects(dataset) if (row := _wild_row(dataset.feature(at))) is not None}
    rows = np.unique(list(wild.values()))
    if not 0 < len(rows) <= max(1, MOST_SHARE * dataset.n_rows):
        return dataset
    kept = np.delete(np.arange(dataset.n_rows), rows)
    if len(np.unique(dataset.target.values[kept])) < max(2, len(dataset.target.classes)):
        return dataset
    names = list(dict.fromkeys(dataset.names[dataset.column_of_feature[at]] for at in wild))
    message = (
        f"The Lasso left out {len(rows):,} of the {dataset.n_rows:,} rows, for a value of {quoted(names)} "
        "that dwarfs all the others. Check whether it is a slip or a code for 'missing'."
    )
    return replace(dataset.take(kept), notices=[*dataset.notices, Notice("extreme_values", message, names)])


def _suspects(dataset: Dataset) -> list[int]:
    values = dataset.values.matrix
    few = values[:: -(-dataset.n_rows // QUICK_ROWS)]
    known = np.isfinite(few)
    counts = known.sum(0)
    deviation = np.abs(few - few.sum(0, where=known) / counts).sum(0, where=known) / counts
    is_wide = np.fmax.reduce(values) - np.fmin.reduce(values) > LEAST_RANGE * deviation
    return [int(at) for at in np.flatnonzero(is_wide & (dataset.feature_levels == 0))]


def _wild_row(values: np.ndarray) -> int | None:
    rows = np.flatnonzero(np.isfinite(values))
    if len(rows) < LEAST_ROWS:
        return None
    distances = np.abs(values[rows] - values[rows].mean())
    if np.square(distances / distances.max()).sum() >= 1.5:
        return None
    # A column that is nearly always the same is all made of rare values.
    low, high = np.quantile(values[rows], (0.25, 0.75))
    return int(rows[distances.argmax()]) if low < high else None
