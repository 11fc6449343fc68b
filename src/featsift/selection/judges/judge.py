"""Trying sets of columns on the same rows, folds and bags, so that their scores can be compared in pairs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.metrics import Scoring
from featsift.dataset.prewhitening import LONG_MEMORY, prewhiten
from featsift.dataset.resampling import Rows, Split
from featsift.dataset.resampling.buckets import t_quantile
from featsift.models.linear.term_matrix import TermMatrix
from featsift.results import CurvePoint
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator
from featsift.selection.judges import built_in
from featsift.selection.judges.scoring import Figure, Marks, Yardstick

BENCH_ROWS = (2_000, 30_000)
BENCH_CELLS = 1 << 23
N_FOLDS = 5
N_BUCKETS = 16
# These depend only on the errors, so they mean the same for a target's changes as for the target.
SCORES_OF_ERRORS = (
    "r2",
    "explained_variance",
    "neg_max_error",
    "neg_mean_absolute_error",
    "neg_mean_squared_error",
    "neg_median_absolute_error",
    "neg_root_mean_squared_error",
)


class Trial(NamedTuple):
    columns: np.ndarray  # bool
    score: Figure
    skill: Figure
    importance: np.ndarray  # by column; zero unless it was asked for


def bench_rows(dataset: Dataset) -> int:
    """The most rows that a judge's model is fitted on."""
    width = dataset.values.stored_per_row
    n_classes = len(dataset.target.classes)
    return int(
        np.clip(BENCH_CELLS / (width + 2 * n_classes + 1), max(BENCH_ROWS[0], 5 * n_classes), BENCH_ROWS[1])
    )


def inner_splits(rows: Rows, seed: int) -> list[Split]:
    """Folds that hold out every row once: whole groups, or else whole blocks of time."""
    groups = rows.sets
    if rows.count < 3 or (groups is not None and rows.count - np.bincount(groups).min() < 2):
        return [(np.arange(rows.count),) * 2] if rows.count < 3 else inner_splits(Rows(rows.count), seed)
    return Rows(rows.count, rows.strata, groups).folds(N_FOLDS, generator(seed, "judge's folds"))


@dataclass(frozen=True, eq=False)
class Judge:
    scoring: Scoring
    tolerance: float
    estimator: Any = None
    is_scoring_chosen: bool = False  # by the user

    def bench(self, dataset: Dataset, seed: int, runner: Runner) -> "Bench":
        """On a bounded sample. A target that wanders in time is judged by its changes, where it can be."""
        steady = prewhiten(dataset, LONG_MEMORY)
        wanders = steady is not dataset and not self._can_score_changes(dataset)
        if wanders:
            steady = dataset
        sample = steady.sample(bench_rows(steady), generator(seed, "judge's rows"))
        sample.binned(runner)
        is_now_a_number = sample.target.task != dataset.target.task
        scoring = "r2" if is_now_a_number else self.scoring
        yardstick = Yardstick(scoring, sample.target, sample.weights, sample.rows.buckets(N_BUCKETS))
        return Bench(sample, yardstick, self.tolerance, self.estimator, seed, runner, wanders)

    def _can_score_changes(self, dataset: Dataset) -> bool:
        """Changes are numbers of either sign, which the user's classifier or scorer may not take."""
        if dataset.target.classes:
            return self.estimator is None and not self.is_scoring_chosen
        return self.scoring in SCORES_OF_ERRORS

    def predict(
        self, train: Dataset, test: Dataset, columns: np.ndarray, seed: int, runner: Runner
    ) -> np.ndarray:
        """Rows by outputs, from the marked columns."""
        if not columns.any():
            return np.tile(train.target.guess(train.weights), (test.n_rows, 1))
        train = train.sample(bench_rows(train), generator(seed, "judge's rows"))
        train, test = (part.keep_columns(np.flatnonzero(columns)) for part in (train, test))
        if self.estimator is None:
            return built_in.predict(train, test, inner_splits(train.rows, seed), seed, runner)
        from featsift.selection.judges import foreign

        return foreign.predict(self.estimator, train, test, seed)


@dataclass(frozen=True, eq=False)
class Bench:
    dataset: Dataset
    yardstick: Yardstick
    tolerance: float
    estimator: Any
    seed: int
    runner: Runner
    wanders: bool  # the target does, so any column that wanders too would seem to predict it

    @cached_property
    def splits(self) -> list[Split]:
        return inner_splits(self.dataset.rows, self.seed)

    @cached_property
    def terms(self) -> TermMatrix:
        return TermMatrix.create(self.dataset)

    @cached_property
    def _working(self) -> tuple[Dataset, float, float]:
        return built_in.working_copy(self.dataset)

    @cached_property
    def whole_linear_trial(self) -> tuple[np.ndarray, np.ndarray]:
        return built_in.linear_trial(self._working[0], self.terms, self.splits)

    @property
    def can_stack(self) -> bool:
        return self.estimator is None and built_in.can_stack(self.dataset)

    def trial(self, columns: np.ndarray, weigh: bool = False, stack: bool = False) -> Trial:
        """How well the marked columns predict unseen rows, and if `weigh`, how much each is used.

        `stack` grows the forest on what the linear model leaves.
        """
        importance, positions = np.zeros(len(columns)), np.flatnonzero(columns)
        if len(positions) == 0:
            return Trial(columns, *self.yardstick.guessing, importance)
        if self.estimator is not None:
            from featsift.selection.judges import foreign

            predictions, importance[positions] = foreign.trial(
                self.estimator,
                self.dataset.keep_columns(positions),
                self.splits,
                weigh,
                self.seed,
                self.runner,
            )
            return Trial(columns, *self.yardstick.marks(predictions), importance)
        dataset, terms = self._working[0], self.terms.keep(columns[self.terms.column])
        linear, sizes = (
            self.whole_linear_trial if columns.all() else built_in.linear_trial(dataset, terms, self.splits)
        )
        part = dataset.keep_columns(positions)
        part = built_in.leftovers(part, linear) if stack else part
        forest, importance[positions] = built_in.forest_trial(part, weigh, self.seed, self.runner)
        forest = built_in.stacked(linear, forest) if stack else forest
        shares = built_in.blend_shares(dataset, forest, linear)
        # A model that is out of the blend still breaks ties.
        importance = (shares[0] + 0.01) * importance
        importance += (shares[1] + stack * shares[0] + 0.01) * np.bincount(
            terms.column, sizes[-1], len(columns)
        )
        return Trial(columns, *self._marks(built_in.blended(dataset, shares, forest, linear)), importance)

    def linear_marks(self, allowed: np.ndarray | None = None) -> Marks:
        """Of the linear model alone. `allowed` marks columns for each fold and then for the whole fit."""
        dataset = self._working[0]
        if allowed is None:
            linear = self.whole_linear_trial[0]
        else:
            terms = self.terms.keep(allowed.max(0)[self.terms.column])
            linear = built_in.linear_trial(dataset, terms, self.splits, allowed[:, terms.column])[0]
        return self._marks(
            built_in.blended(dataset, built_in.blend_shares(dataset, linear, linear), linear, linear)
        )

    def _marks(self, predictions: np.ndarray) -> Marks:
        return self.yardstick.marks(self._working[1] + self._working[2] * predictions)

    def point(self, n_columns: int, score: Figure) -> CurvePoint:
        reach = t_quantile(min(self.yardstick.buckets.shape) - 1) * self.yardstick.error(score)
        return CurvePoint(int(n_columns), score.value, score.value - reach, score.value + reach)
