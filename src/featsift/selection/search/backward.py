"""Backward elimination, which sees columns that matter only together."""

from collections.abc import Iterator

import numpy as np

from featsift.models.linear.term_matrix import TermMatrix
from featsift.models.trees.boosting import BoostingCodes
from featsift.selection.judges.comparison import Comparison, Trial
from featsift.selection.search.grouping import Grouping
from featsift.selection.search.overlap import Overlap

# The numbers of feature groups that are tried, whatever the start, so that two runs meet at the same sizes.
# Above the last, each step halves.
EVERY_SIZE_UP_TO = 10
SIZES = (*range(EVERY_SIZE_UP_TO + 1), 12, 14, 17, 20, 24, 29, 36, 45, 60, 90, 150)


def next_size(size: int) -> int:
    if size > 2 * SIZES[-1]:
        return size // 2
    return max(smaller for smaller in SIZES if smaller < size)


def eliminate(comparison: Comparison, grouping: Grouping, start: Trial) -> Iterator[Trial]:
    """Nested sets, from `start` down to one free feature group. The judge is refitted at each step."""
    trial, importance, overlap = start, start.importance, None
    present = grouping.free(start.columns)
    if len(present) <= 1:
        return
    strength = _strength_alone(comparison, grouping, start.columns)
    while len(present) > 1:
        size = next_size(len(present))
        if len(present) > SIZES[-1]:
            columns = grouping.strongest(importance, trial.columns, size)
        else:
            overlap = overlap or _overlap(comparison, grouping, trial.columns & ~grouping.forced)
            spared = overlap.least_needed(present, grouping.totals(importance), strength, len(present) - size)
            columns = grouping.columns(np.setdiff1d(present, spared))
        trial = comparison.trial(columns)
        yield trial
        # Earlier fits keep a vote, so that one fit's luck does not decide.
        importance = (importance + trial.importance) / 2
        present = grouping.free(columns)


def _strength_alone(comparison: Comparison, grouping: Grouping, columns: np.ndarray) -> np.ndarray:
    """What each feature group says of the target by itself. No fold or draw goes into it, so it is steady."""
    dataset = comparison.dataset
    codes = BoostingCodes.create(dataset.binned(), np.flatnonzero(columns[dataset.column_of_feature]))
    positions, weights = np.arange(len(codes.features)), dataset.row_weights.astype(np.float32)
    gains = np.zeros(len(positions))
    for contrast in dataset.target.contrasts(10):
        centred = (contrast - np.average(contrast, weights=weights)).astype(np.float32)
        gains += codes.gains_alone(positions, weights, centred[None], np.zeros(1, np.uint64))
    return grouping.totals(np.bincount(dataset.column_of_feature[codes.features], gains, len(columns)))


def _overlap(comparison: Comparison, grouping: Grouping, columns: np.ndarray) -> Overlap:
    positions = np.flatnonzero(columns)
    terms = TermMatrix.create(comparison.dataset.keep_columns(positions))
    return Overlap(terms, grouping.of_column[positions[terms.column]])
