"""The donors of each repeat: for every row, the row whose values of the shuffled unit it takes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from featsift.dataset import Dataset, FeatureGroups
from featsift.dataset.resampling import Rows
from featsift.errors import InputError
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator

# With fewer groups, swapping them would too often leave a group its own values.
FEWEST_SWAPPED_GROUPS = 5
MOST_CONDITIONAL_CELLS = 2**28


class Shuffles(NamedTuple):
    draws: Iterator[np.ndarray]  # (ways, rows) for each repeat
    n_repeats: int
    n_ways: int = 1  # or one for each unit


def scikit_learn_shuffles(state: np.random.RandomState, n_rows: int, n_repeats: int) -> Shuffles:
    """It reshuffles one list of positions, and applies it to the column as the last repeat left it."""

    def draws() -> Iterator[np.ndarray]:
        positions, donors = np.arange(n_rows), np.arange(n_rows, dtype=np.uint32)
        while True:
            state.shuffle(positions)
            donors = donors[positions]
            yield donors[None]

    return Shuffles(draws(), n_repeats)


def related_shuffles(rows: Rows, n_repeats: int, rng: np.random.Generator) -> Shuffles:
    """Whole groups trade values, and time is shifted."""
    rows = _swappable(rows)
    return Shuffles((rows.shuffle(rng)[None] for _ in range(n_repeats)), n_repeats)


def conditional_shuffles(
    dataset: Dataset, units: FeatureGroups, wanted: np.ndarray, n_repeats: int, seed: int, runner: Runner
) -> Shuffles:
    """Each wanted unit is shuffled among the rows that agree on what the other columns say about it."""
    from featsift.screening.related.conditional import conditional_donors, fit_conditioning

    if len(wanted) * dataset.n_rows > MOST_CONDITIONAL_CELLS:
        raise InputError(
            f"conditional=True takes up to {MOST_CONDITIONAL_CELLS:,} cells, and these are {len(wanted):,} "
            f"columns of {dataset.n_rows:,} rows; score fewer columns or rows."
        )
    conditioning = fit_conditioning(replace(dataset, rows=_swappable(dataset.rows)), units, runner, seed)
    rng = generator(seed, "conditional donors")

    def draw() -> np.ndarray:
        donors = np.empty((len(wanted), dataset.n_rows), np.uint32)
        for way, unit in enumerate(wanted):
            donors[way] = conditional_donors(conditioning, unit, rng)
        return donors

    return Shuffles((draw() for _ in range(n_repeats)), n_repeats, len(wanted))


def _swappable(rows: Rows) -> Rows:
    few = rows.groups is not None and rows.groups.max() + 1 < FEWEST_SWAPPED_GROUPS
    return replace(rows, groups=None) if few else rows
