"""Rows that by themselves tie the target to columns.

A row's leverage in a column is its share of that column's variation. With `n` rows, it moves the z-score of
the column's correlation with the target by `sqrt(n * leverage in the column * leverage in the target)`.
A heavy tail has leverage too, but there other rows bear the relation out, or many rows are as far out.
"""

from functools import partial

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.targets import Target
from featsift.dataset.values.base import spaced_positions
from featsift.dataset.vectors import normalised_rows
from featsift.runtime.randomness import generator

# A longer table is judged on a sample of this many, and on the rows of its most extreme targets.
MOST_ROWS = 2_000


def influential_rows(dataset: Dataset) -> np.ndarray:
    """At most two that decide one column, and two that sway a quarter of the columns."""
    n_rows = dataset.n_rows
    # In place, as a long table has many rows.
    target_scores = _target_leverages(dataset)
    target_scores *= n_rows
    np.sqrt(target_scores, out=target_scores)
    is_extreme = target_scores.max() >= 5
    if target_scores.max() < 1.5 or (n_rows > MOST_ROWS and not is_extreme):
        return np.arange(0)
    rows, weights = _rows_to_judge(dataset, target_scores)
    most_cells = 2**21 if is_extreme else 2**18
    features = spaced_positions(dataset.values.shape[1], most_cells // len(rows))
    values = dataset.values
    if len(features) < values.shape[1]:
        values = values.keep_features(features)
    block = values.load(rows).dense(np.arange(len(features)))
    is_category = dataset.feature_levels[features] > 0
    vectors = normalised_rows(block[~is_category])
    leverages = np.vstack(
        [_leverages(vectors, weights), *(_level_leverages(codes, weights) for codes in block[is_category])]
    )
    target_scores = target_scores[rows]
    if (np.sqrt(leverages.max(axis=0)) * target_scores).max() < 0.5:
        return np.arange(0)

    # A level of one or two rows has no other rows that could bear it out.
    is_unrelated = np.ones(len(features), bool)
    is_unrelated[: len(vectors)] = ~_is_related(vectors, dataset.target.take(rows))
    leverages = leverages[is_unrelated & leverages.any(axis=1)]
    if len(leverages) == 0:
        return np.arange(0)
    found = []
    for over_columns, least_shift in ((np.max, 3), (partial(np.quantile, q=0.75), 1)):
        outliers = _standing_out(over_columns(leverages, axis=0), n_rows)
        shifts = np.sqrt(leverages[:, outliers]) @ target_scores[outliers]
        if over_columns(shifts) >= least_shift:
            found += rows[outliers].tolist()
    return np.unique(np.array(found, np.int64))


def _rows_to_judge(dataset: Dataset, target_scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With the number of the table's rows for which each stands."""
    if dataset.n_rows <= MOST_ROWS:
        return np.arange(dataset.n_rows), np.ones(dataset.n_rows)
    far_out = np.flatnonzero(target_scores >= 4)
    extreme = far_out[np.argsort(-target_scores[far_out], kind="stable")[:20]]
    # The seed is fixed, so that which rows are odd does not depend on the user's.
    rows = np.union1d(dataset.rows.draw(MOST_ROWS, generator(0, "odd rows")), extreme)
    return rows, np.where(np.isin(rows, extreme), 1.0, dataset.n_rows / len(rows))


def _standing_out(leverages: np.ndarray, n_rows: int) -> np.ndarray:
    """The one or two rows that are three standard deviations out, with twice the leverage of any other."""
    third, *highest = np.argsort(leverages)[-3:]
    least = max(9 / n_rows, 2 * leverages[third])
    return np.array([row for row in highest if leverages[row] >= least], np.int64)


def weighted_outputs(dataset: Dataset) -> np.ndarray:
    """A numeric target's contrasts. A light row, such as a rate over a short exposure, is drawn in."""
    outputs = dataset.target.contrasts(4)
    if dataset.weights is None:
        return outputs
    return (outputs - np.median(outputs, axis=1, keepdims=True)) * np.minimum(dataset.weights, 1)


def _target_leverages(dataset: Dataset) -> np.ndarray:
    target = dataset.target
    if target.n_classes:
        sizes = np.bincount(target.values).clip(min=1)
        return ((1 / sizes - 1 / len(target.values)) / (target.n_classes - 1))[target.values]
    return np.square(normalised_rows(weighted_outputs(dataset))).max(axis=0)


def _leverages(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    squares = np.square(vectors)
    return squares / (squares @ weights).clip(np.finfo(float).tiny)[:, None]


def _level_leverages(codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each degree of freedom, so that they sum to one as a quantity's do. Gaps are a level."""
    levels = np.nan_to_num(codes, nan=-1).astype(np.int64) + 1
    sizes = np.bincount(levels, weights)
    n_degrees = max(np.count_nonzero(sizes) - 1, 1)
    return (1 / sizes[levels] - 1 / sizes.sum()) / n_degrees


def _is_related(vectors: np.ndarray, target: Target) -> np.ndarray:
    """Whether each correlates with the target beyond chance, once both are winsorised."""
    outputs = target.contrasts(4)
    correlations = normalised_rows(_winsorised(vectors)) @ normalised_rows(_winsorised(outputs)).T
    return np.abs(correlations).max(axis=1) * np.sqrt(outputs.shape[1]) >= 3


def _winsorised(block: np.ndarray) -> np.ndarray:
    """The two values at each end are drawn in to the third."""
    ordered = np.sort(block, axis=1)
    return block.clip(ordered[:, 2:3], ordered[:, -3:-2])
