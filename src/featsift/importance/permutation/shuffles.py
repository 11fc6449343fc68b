"""The donors of each repeat: for every row, the row whose values of the shuffled feature group it takes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from featsift.dataset.columns import Column
from featsift.dataset.resampling import Rows
from featsift.dataset.values import Values
from featsift.errors import InputError
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator
from featsift.screening.related.conditional import condition_values, conditional_donors

MOST_CONDITIONAL_CELLS = 2**28


class Shuffles(NamedTuple):
    draws: Iterator[np.ndarray]  # (permutations, rows) for each repeat, without end
    n_repeats: int
    n_permutations: int = 1  # one that serves every feature group, or one for each

    def next_donors(self, n_repeats: int, n_rows: int) -> np.ndarray:
        """(repeats, permutations, rows)"""
        donors = np.empty((n_repeats, self.n_permutations, n_rows), np.uint32)
        for repeat in range(n_repeats):
            donors[repeat] = next(self.draws)
        return donors


def scikit_learn_shuffles(state: np.random.RandomState, n_rows: int, n_repeats: int) -> Shuffles:
    """It reshuffles one list of positions, and applies it to the column as the last repeat left it."""

    def draws() -> Iterator[np.ndarray]:
        positions = np.arange(n_rows)
        donors = np.arange(n_rows, dtype=np.uint32)
        while True:
            state.shuffle(positions)
            donors = donors[positions]
            yield donors[None]

    return Shuffles(draws(), n_repeats)


def related_shuffles(rows: Rows, n_repeats: int, rng: np.random.Generator) -> Shuffles:
    """Whole groups trade values, and time is shifted."""
    rows = without_too_few_groups(rows)
    return Shuffles((rows.shuffle(rng)[None] for _ in count()), n_repeats)


def conditional_shuffles(
    columns: Sequence[Column],
    values: Values,
    rows: Rows,
    *,
    feature_group_of_column: np.ndarray,
    wanted: np.ndarray,
    n_repeats: int,
    seed: int,
    runner: Runner,
) -> Shuffles:
    """Each wanted feature group is shuffled among rows that agree on what the other columns say about it."""
    if len(wanted) * rows.count > MOST_CONDITIONAL_CELLS:
        raise InputError(
            f"conditional=True takes up to {MOST_CONDITIONAL_CELLS:,} cells, and these are {len(wanted):,} "
            f"columns of {rows.count:,} rows; score fewer columns or rows."
        )
    feature_levels = np.array([levels for column in columns for levels in column.feature_levels], np.int32)
    feature_group_of_feature = np.repeat(feature_group_of_column, [column.n_features for column in columns])
    conditioning = condition_values(
        values, feature_levels, feature_group_of_feature, runner, seed, without_too_few_groups(rows)
    )
    rng = generator(seed, "conditional donors")

    def draw() -> np.ndarray:
        donors = np.empty((len(wanted), rows.count), np.uint32)
        for position, feature_group in enumerate(wanted):
            donors[position] = conditional_donors(conditioning, feature_group, rng)
        return donors

    return Shuffles((draw() for _ in count()), n_repeats, len(wanted))


def without_too_few_groups(rows: Rows) -> Rows:
    """Swapping fewer than five groups would too often leave a group its own values."""
    if rows.groups is not None and rows.groups.max() + 1 < 5:
        return replace(rows, groups=None)
    return rows
