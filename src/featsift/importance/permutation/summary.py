"""From the scores of one or more held-out sets to importances and their intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from featsift.dataset.resampling import Rows, Split
from featsift.dataset.resampling.buckets import t_quantile
from featsift.errors import InputError
from featsift.importance.estimate import Estimate
from featsift.importance.permutation.measuring import ShuffleScores


class Fold(NamedTuple):
    """One score on one set of rows."""

    scores: ShuffleScores
    rows: Rows  # those that were shuffled
    n_training_rows: int = 0
    whole_table_score: float | None = None  # if only a sample of the rows was shuffled

    @property
    def baseline(self) -> float:
        """The score that falls are measured from."""
        return self.scores.before[0] if self.whole_table_score is None else self.whole_table_score


class ShuffleSummary(NamedTuple):
    importances: np.ndarray  # (feature groups, repeats of the first fold, then of the second...)
    estimate: Estimate  # their means
    interval: str  # what the estimate's intervals are over
    baseline: float


def summarise(folds: Sequence[Fold], relative: bool = False) -> ShuffleSummary:
    """The falls in score. With `relative`, each is a share of its fold's baseline."""
    baselines = np.array([fold.baseline for fold in folds])
    if relative and baselines.min() <= 0:
        raise InputError(
            f"The score before shuffling is {baselines.min():.3g}, and a fall cannot be a share of a "
            "score at or below zero; leave out relative=True, or choose another score."
        )
    divisors = baselines if relative else np.ones(len(folds))
    falls = [
        (fold.baseline - fold.scores.after[..., 0]) / divisor
        for fold, divisor in zip(folds, divisors, strict=True)
    ]
    if len(folds) > 1:
        interval = "folds"
        half_widths = _half_widths_over_folds(folds, falls)
    else:
        fold = folds[0]
        half_widths, interval = _half_widths_within(fold)
        # A sample's score differs from the whole table's, which shifts every fall alike.
        shift = abs(fold.baseline - fold.scores.before[0])
        half_widths = (half_widths + shift) / divisors[0]
    importances = np.hstack(falls)
    estimate = Estimate.around(importances.mean(axis=1), half_widths)
    return ShuffleSummary(importances, estimate, interval, float(baselines.mean()))


def _half_widths_over_folds(folds: Sequence[Fold], falls: list[np.ndarray]) -> np.ndarray:
    """With Nadeau and Bengio's correction for folds that share training rows."""
    test_to_train = np.mean([fold.rows.count / fold.n_training_rows for fold in folds])
    fold_means = np.transpose([fall.mean(axis=1) for fall in falls])
    spread = standard_deviation(fold_means, ddof=1)
    return t_quantile(len(folds) - 1) * spread * np.sqrt(1 / len(folds) + test_to_train)


def _half_widths_within(fold: Fold) -> tuple[np.ndarray, str]:
    """Also what they are over."""
    scores = fold.scores
    if scores.errors is not None and fold.rows.independent:
        return t_quantile(fold.rows.count - 1) * scores.errors.mean(axis=1), "rows"
    if scores.half_widths_over_rows is None:
        return half_widths_over_repeats(scores), "repeats"
    return np.maximum(half_widths_over_repeats(scores), scores.half_widths_over_rows), "rows"


def half_widths_over_repeats(scores: ShuffleScores) -> np.ndarray:
    """Right for a column of noise, for which the table as given is just one more shuffle."""
    after = scores.after[..., 0]
    n_repeats = after.shape[1]
    if n_repeats == 1:
        return np.full(len(after), np.inf)
    return t_quantile(n_repeats - 1) * standard_deviation(after, ddof=1) * np.sqrt(1 + 1 / n_repeats)


def standard_deviation(values: np.ndarray, ddof: int = 0) -> np.ndarray:
    """Of each row. It is scaled by a power of two, which is exact, so that the squares cannot overflow."""
    _, exponents = np.frexp(np.abs(values).max(axis=1))
    scale = np.ldexp(1.0, exponents - 1)
    return (values / scale[:, None]).std(axis=1, ddof=ddof) * scale


def shufflable(splits: Sequence[Split]) -> list[Split]:
    """The splits that hold out more than one row."""
    kept = [(train, test) for train, test in splits if len(test) > 1]
    if not kept:
        raise InputError("cv holds out one row at a time, which cannot be shuffled; give larger folds.")
    return kept
