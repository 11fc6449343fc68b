"""The forest that we grow where the user leaves the choice to us."""

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.resampling.folds import stratum_sizes
from featsift.models.trees.settings import ForestSettings, MaxFeatures

# In a larger table, each batch of trees draws this many rows afresh.
MAX_TREE_ROWS = 100_000
# A node costs time for every class, so with more classes than this there are fewer trees and fewer nodes.
MANY_CLASSES = 100


def default_forest_settings(
    dataset: Dataset,
    n_estimators: int | None = None,
    max_features: MaxFeatures = "auto",
    min_samples_leaf: int | float | None = None,
    max_depth: int | None = None,
) -> ForestSettings:
    if n_estimators is None:
        n_estimators = _tree_count(dataset)
    if min_samples_leaf is None:
        min_samples_leaf = _leaf_size(dataset)
    if max_depth is None and dataset.is_sparse and not isinstance(dataset.binned().codes, np.ndarray):
        # A split on a sparse column peels off a few rows, so depth, and time, would grow with the rows.
        max_depth = 64
    return ForestSettings(n_estimators, max_features, max_depth, min_samples_leaf=min_samples_leaf)


def _tree_count(dataset: Dataset) -> int:
    n_rows = min(dataset.n_rows, MAX_TREE_ROWS)
    # Many rows steady a tree by themselves.
    n_trees = min(1e7 / n_rows, 500)
    n_trees = max(n_trees / max(1, dataset.target.n_classes / MANY_CLASSES), 128)
    # Few rows give few splits, to be shared by all columns. From 10,000 rows there are always enough.
    columns_per_row = min(len(dataset.columns), 10_000) / n_rows
    return int(n_trees * np.clip(columns_per_row, 1, 8))


def _leaf_size(dataset: Dataset) -> int:
    """Leaves of a few rows are steadier, but must leave room for the rarest class."""
    size = min(dataset.n_rows, MAX_TREE_ROWS) // 20
    strata = dataset.target.strata
    if strata is not None and dataset.target.n_classes <= MANY_CLASSES:
        size = min(size, stratum_sizes(strata).min() // 4)
    return int(np.clip(size, 1, 5))
