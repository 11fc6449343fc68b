"""From the scores of one or more held-out sets to importances and their intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from featsift.dataset.resampling import Rows, Split
from featsift.dataset.resampling.buckets import t_quantile
from featsift.errors import InputError
from featsift.importance.permutation.measuring import Scores


class Fold(NamedTuple):
    scores: Scores
    rows: Rows  # those that were shuffled
    n_training_rows: int = 0
    # The score that falls are measured from, if it is that of more rows than were shuffled.
    baseline: float | None = None


class Falls(NamedTuple):
    each: np.ndarray  # (units, repeats of the first fold, then of the second...)
    half_widths: np.ndarray  # of the 95% intervals of their means
    interval: str
    baseline: float


def summarise(folds: Sequence[Fold], relative: bool = False) -> Falls:
    baselines = np.array(
        [fold.scores.before[0] if fold.baseline is None else fold.baseline for fold in folds]
    )
    if relative and baselines.min() <= 0:
        raise InputError(
            f"The score before shuffling is {baselines.min():.3g}, and a fall cannot be a share of a "
            "score at or below zero; leave out relative=True, or choose another score."
        )
    divisors = baselines if relative else np.ones(len(folds))
    falls = [
        (baseline - fold.scores.after[..., 0]) / divisor
        for fold, baseline, divisor in zip(folds, baselines, divisors, strict=True)
    ]
    if len(folds) == 1:
        half_widths, interval = _within_fold(folds[0])
        half_widths = (half_widths + abs(baselines[0] - folds[0].scores.before[0])) / divisors[0]
    else:
        # Nadeau and Bengio's correction for folds that share training rows.
        overlap = np.mean([fold.rows.count / fold.n_training_rows for fold in folds])
        spread = deviation(np.transpose([fall.mean(axis=1) for fall in falls]), ddof=1)
        half_widths, interval = (
            t_quantile(len(folds) - 1) * spread * np.sqrt(1 / len(folds) + overlap),
            "folds",
        )
    return Falls(np.hstack(falls), half_widths, interval, float(baselines.mean()))


def _within_fold(fold: Fold) -> tuple[np.ndarray, str]:
    _, after, errors = fold.scores
    if errors is not None and fold.rows.independent:
        return t_quantile(fold.rows.count - 1) * errors.mean(axis=1), "rows"
    n_repeats = after.shape[1]
    if n_repeats == 1:
        return np.full(len(after), np.inf), "repeats"
    # For a column of noise, the table as given is just one more shuffle, and no repeat averages that away.
    return t_quantile(n_repeats - 1) * deviation(after[..., 0], ddof=1) * np.sqrt(
        1 + 1 / n_repeats
    ), "repeats"


def deviation(values: np.ndarray, ddof: int = 0) -> np.ndarray:
    """The standard deviation of each row, with no overflow in the squares."""
    scale = np.ldexp(1.0, np.frexp(np.abs(values).max(axis=1))[1] - 1)
    return (values / scale[:, None]).std(axis=1, ddof=ddof) * scale


def shufflable(splits: Sequence[Split]) -> list[Split]:
    kept = [split for split in splits if len(split[1]) > 1]
    if not kept:
        raise InputError("cv holds out one row at a time, which cannot be shuffled; give larger folds.")
    return kept
