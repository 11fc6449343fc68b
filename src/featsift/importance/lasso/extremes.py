"""Rows in a heavy tail whose one value would decide a Lasso's penalty. Trees are not moved by them."""

import numpy as np

from featsift.dataset import Dataset
from featsift.errors import quoted
from featsift.results.records import Notice
from featsift.screening.odd_rows.dwarfing_values import dwarfing_cells


def without_extreme_rows(dataset: Dataset) -> Dataset:
    """In the fold that holds one out, its error would outweigh all others, and the best model be empty."""
    if dataset.is_sparse or dataset.is_streamed or dataset.n_rows < 50:
        return dataset
    cells = dwarfing_cells(dataset.values, dataset.feature_levels)
    rows = np.unique([cell.row for cell in cells])
    if not 0 < len(rows) <= max(1, dataset.n_rows // 100):
        return dataset
    kept = np.delete(np.arange(dataset.n_rows), rows)
    if len(np.unique(dataset.target.values[kept])) < max(2, dataset.target.n_classes):
        return dataset

    columns = np.unique([dataset.column_of_feature[cell.feature] for cell in cells])
    names = [dataset.names[column] for column in columns]
    message = (
        f"The Lasso left out {len(rows):,} of the {dataset.n_rows:,} rows, for a value far out in the long "
        f"tail of {quoted(names)}. A logarithm may suit such a column better."
    )
    return dataset.take(kept).with_notice(Notice("extreme_values", message, names))
