"""From the user's `cv` to training rows and held-out rows."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np

from featsift.dataset.resampling.folds import Split
from featsift.dataset.resampling.rows import Rows
from featsift.errors import InputError
from featsift.runtime.randomness import generator


def make_splits(
    cv: Any, rows: Rows, y: np.ndarray, input_rows: np.ndarray | None, n_input_rows: int, seed: int
) -> list[Split]:
    """`input_rows` says where each row was in the user's table, if some were left out."""
    if cv is None or isinstance(cv, Integral):
        n_folds = 5 if cv is None else int(cv)
        if n_folds < 2:
            raise InputError(f"cv is {cv}; give at least 2 folds.")
        return rows.folds(n_folds, generator(seed, "folds"))
    if hasattr(cv, "test_fold"):
        # A `PredefinedSplit` counts the rows of the user's table, as pairs do.
        cv = list(cv.split())
    if hasattr(cv, "split") and not isinstance(cv, str):
        splits = _from_splitter(cv, rows, y)
    else:
        splits = _from_pairs(cv, np.arange(rows.count) if input_rows is None else input_rows, n_input_rows)
    if not splits or any(len(train) < 2 or len(test) == 0 for train, test in splits):
        raise InputError("cv must give at least one split, each with training rows and held-out rows.")
    return [(np.sort(train), np.sort(test)) for train, test in splits]


def reusable_cv(cv: Any) -> Any:
    """A generator of splits would be spent on the first of several targets."""
    return list(cv) if isinstance(cv, Iterator) else cv


def _from_splitter(splitter: Any, rows: Rows, y: np.ndarray) -> list[Split]:
    # Splitters for time series take the rows' order for their order in time.
    order = np.arange(rows.count) if rows.time is None else np.argsort(rows.time, kind="stable")
    groups = None if rows.groups is None else rows.groups[order]
    try:
        return [
            (order[train], order[test]) for train, test in splitter.split(order[:, None], y[order], groups)
        ]
    except (ValueError, TypeError, IndexError) as error:
        remedy = "give groups=" if groups is None and "groups" in str(error) else "give another cv"
        raise InputError(
            f"{type(splitter).__name__} cannot split these rows; {remedy}. It said: {error}"
        ) from error


def _from_pairs(pairs: Any, input_rows: np.ndarray, n_input_rows: int) -> list[Split]:
    """The pairs count rows of the user's table, some of which may have been left out."""
    position = np.full(max(n_input_rows, len(input_rows)), -1)
    position[input_rows] = np.arange(len(input_rows))
    try:
        found = [(position[train], position[test]) for train, test in pairs]
    except (TypeError, ValueError, IndexError) as error:
        raise InputError("cv must be a number of folds, a splitter, or pairs of row positions.") from error
    return [(train[train >= 0], test[test >= 0]) for train, test in found]
