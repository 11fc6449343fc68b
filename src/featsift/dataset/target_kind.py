"""Settling the kind of a target of a few whole numbers, which takes a look at the columns."""

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.dataset.targets import Classes, Numbers
from featsift.dataset.targets.whole_numbers import is_quantity, may_be_quantity
from featsift.runtime.randomness import generator

MOST_ROWS = 5_000
MOST_CELLS = 2_000_000
MOST_LEVELS = 8


def with_settled_kind(dataset: Dataset, wants_numbers: bool | None) -> Dataset:
    """Classes become numbers if they are a count or a rating, unless the user's score says which it wants."""
    target = dataset.target
    if not isinstance(target, Classes) or target.numbers is None:
        return dataset
    counts = np.bincount(target.values, minlength=target.n_classes)
    if wants_numbers is None and may_be_quantity(target.numbers, counts):
        sample = dataset.sample(MOST_ROWS, generator(0, "kind of target"))
        wants_numbers = is_quantity(target.numbers, counts, sample.target.values, _numeric_columns(sample))
    if not wants_numbers:
        return dataset
    description = (
        f"{target.name!r} is taken for a count or a rating, and so for a number; the task classification "
        "would make each value a class."
    )
    return dataset.with_target(
        Numbers(target.name, target.numbers[target.values], own_description=description)
    )


def _numeric_columns(sample: Dataset) -> np.ndarray:
    """Columns by rows, without gaps. A category gives an indicator for each of its commonest levels."""
    n_features = len(sample.feature_levels)
    features = np.arange(0, n_features, 1 + n_features * sample.n_rows // MOST_CELLS)
    columns = []
    for values, n_levels in zip(sample.values.dense(features), sample.feature_levels[features], strict=True):
        is_known = np.isfinite(values)
        if not is_known.any():
            continue
        if n_levels > 2:
            commonest = np.argsort(-np.bincount(values[is_known].astype(np.int64)))[:MOST_LEVELS]
            columns += list(values == commonest[:, None])
        # In a table that is sorted by class, a row number would seem to put the classes in order.
        elif not (values[1:] > values[:-1]).all():
            values = values / max(np.abs(values[is_known]).max(), np.finfo(float).tiny)
            columns.append(np.where(is_known, values, values[is_known].mean()))
    return np.array(columns, np.float64).reshape(len(columns), sample.n_rows)
