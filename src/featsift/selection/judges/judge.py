"""What the search and the proof ask of a model."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from featsift.dataset import Dataset, Target
from featsift.dataset.resampling import Rows, Split
from featsift.results import Notice
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator

TRAINING_ROWS = (2_000, 30_000)
TRAINING_CELLS = 1 << 23


class HeldOut(NamedTuple):
    predictions: np.ndarray  # rows by outputs, each row by the folds that held it out
    importance: np.ndarray  # folds by columns, each from its own training rows alone


class CrossValidation(Protocol):
    """A judge on one table and its folds, with whatever the sets of columns can share."""

    def held_out(self, columns: np.ndarray, with_importance: bool) -> HeldOut:
        """Fit in every fold. `columns` is folds by columns, and marks those that each may use."""


class Judge(Protocol):
    """The model that scores sets of columns: the user's estimator, or by default trees with ridge.

    Predictions are rows by outputs, in the target's own units.
    """

    def can_learn(self, target: Target) -> bool: ...

    def notices(self, dataset: Dataset) -> list[Notice]:
        """On what it cannot use of this table."""

    def cross_validation(
        self, dataset: Dataset, splits: Sequence[Split], typical: np.ndarray, seed: int, runner: Runner
    ) -> CrossValidation:
        """Any settings are tuned once, on the columns that `typical` marks."""

    def fit_predict(
        self, train: Dataset, test: Dataset, column_sets: Sequence[np.ndarray], seed: int, runner: Runner
    ) -> list[np.ndarray]:
        """For each set of marked columns, fit on `train` and predict `test`, whose target is not read."""


def training_sample(dataset: Dataset, seed: int, purpose: str | None = None) -> Dataset:
    """As many rows as a judge is fitted on."""
    n_classes = dataset.target.n_classes
    most = TRAINING_CELLS / (dataset.values.stored_per_row + 2 * n_classes + 1)
    most = min(max(most, TRAINING_ROWS[0], 5 * n_classes), TRAINING_ROWS[1])
    return dataset.sample(int(most), generator(seed, "judge's rows"), purpose)


def inner_splits(rows: Rows, seed: int, n_repeats: int = 1) -> list[Split]:
    """Folds that hold out every row once in each repeat: whole groups, or else whole blocks of time."""
    if rows.count < 3:
        return [(np.arange(rows.count), np.arange(rows.count))]
    groups = rows.sets
    if groups is not None and rows.count - np.bincount(groups).min() < 2:
        groups = None
    timeless = Rows(rows.count, rows.strata, groups)
    n_folds = 4 if rows.count < 3_000 else 3
    splits = []
    for repeat in range(n_repeats):
        splits += timeless.folds(n_folds, generator(seed, "judge's folds", repeat))
    return splits
