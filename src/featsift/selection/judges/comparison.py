"""Trying sets of columns on the same rows and folds, so that their scores can be compared in pairs."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakValueDictionary

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.prewhitening import LONG_MEMORY, prewhiten
from featsift.dataset.resampling import Split
from featsift.results import CurvePoint, Notice
from featsift.runtime.parallel import Runner
from featsift.selection.judges.criterion import Criterion
from featsift.selection.judges.judge import CrossValidation, inner_splits, training_sample
from featsift.selection.judges.scoring import HeldOutRows, PairedScore

# In a short table the luck of the folds would decide, so they are dealt again until this many rows were
# held out, and the repeats' predictions and importances are pooled.
CONSENSUS_ROWS = 1_000
MOST_REPEATS = 3
# The jackknife scores the metric once for each bucket, so it gets fewer.
SKILL_BUCKETS = 64
METRIC_BUCKETS = 10


@dataclass(frozen=True, eq=False)
class Trial:
    """How well one set of columns predicts the held-out rows."""

    columns: np.ndarray  # bool
    skill: PairedScore  # 1 - loss / the loss of guessing, as R2 is
    predictions: np.ndarray
    fold_importance: np.ndarray  # folds by columns

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.columns))

    @cached_property
    def importance(self) -> np.ndarray:
        return self.fold_importance.mean(axis=0)


@dataclass(frozen=True, eq=False)
class Comparison:
    """A judge with fixed rows and folds. `trial(columns)` cross-validates it on one set of columns."""

    dataset: Dataset
    criterion: Criterion
    splits: list[Split]
    model: CrossValidation
    wanders: bool  # the target does, so any column that wanders too would seem to predict it
    notices: list[Notice]
    _trials: WeakValueDictionary = field(default_factory=WeakValueDictionary)

    @classmethod
    def create(
        cls, dataset: Dataset, criterion: Criterion, typical: np.ndarray, seed: int, runner: Runner
    ) -> "Comparison":
        """On a bounded sample. A target that wanders in time is judged by its changes, where it can be."""
        changes = prewhiten(dataset, LONG_MEMORY)
        wanders = changes is not dataset and not criterion.can_judge_changes(changes.target)
        if changes is not dataset and not wanders:
            dataset = changes
            if not criterion.is_scoring_chosen:
                criterion = replace(criterion, scoring=changes.target.default_metric())
        sample = training_sample(dataset, seed, "The comparison of sets of columns")
        if wanders:
            # Between two training periods, a wandering column could fill in the target.
            splits = sample.splits(None, seed)
        else:
            n_repeats = min(max(CONSENSUS_ROWS // sample.n_rows, 1), MOST_REPEATS)
            splits = inner_splits(sample.rows, seed, n_repeats)
        model = criterion.judge.cross_validation(sample, splits, typical, seed, runner)
        return cls(sample, criterion, splits, model, wanders, sample.notices[len(dataset.notices) :])

    def trial(self, columns: np.ndarray, with_importance: bool = True) -> Trial:
        """A set is fitted only once while its trial is in use."""
        key = columns.tobytes(), with_importance
        trial = self._trials.get(key)
        if trial is None:
            trial = self.trial_by_fold(np.tile(columns, (len(self.splits), 1)), columns, with_importance)
            self._trials[key] = trial
        return trial

    def trial_by_fold(self, by_fold: np.ndarray, columns: np.ndarray, with_importance: bool = True) -> Trial:
        """Each fold uses columns of its own choosing. The result stands for `columns`, chosen alike."""
        if by_fold.any():
            predictions, importance = self.model.held_out(by_fold, with_importance)
            predictions = predictions[self.held_out_rows]
        else:
            predictions, importance = self.by_skill.guesses, np.zeros(by_fold.shape)
        return Trial(columns, self.by_skill.skill(predictions), predictions, importance)

    def curve_point(self, trial: Trial) -> CurvePoint:
        score = self.by_metric.score(trial.predictions)
        half_width = self.by_metric.half_width(score)
        return CurvePoint(trial.size, score.value, score.value - half_width, score.value + half_width)

    def is_clearly_better(self, trial: Trial, other: Trial, n_errors: float, by: float = 0.0) -> bool:
        """Whether its skill leads by more than `by`, and by more than so many standard errors."""
        lead = trial.skill - other.skill
        return lead.value > by and lead.value > n_errors * self.by_skill.standard_error(lead)

    @cached_property
    def held_out_rows(self) -> np.ndarray:
        return np.unique(np.concatenate([test for _, test in self.splits]))

    @cached_property
    def by_skill(self) -> HeldOutRows:
        """The held-out rows, divided for the standard error of the skill."""
        return self._in_buckets(SKILL_BUCKETS)

    @cached_property
    def by_metric(self) -> HeldOutRows:
        """The held-out rows, divided for the standard error of the user's metric."""
        return self._in_buckets(METRIC_BUCKETS)

    def _in_buckets(self, n_buckets: int) -> HeldOutRows:
        dataset, rows = self.dataset, self.held_out_rows
        weights = None if dataset.weights is None else dataset.weights[rows]
        buckets = dataset.rows.take(rows).buckets(n_buckets)
        return HeldOutRows(self.criterion.scoring, dataset.target.take(rows), weights, buckets)
