"""What every engine can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from featsift.importance.permutation.predictions import Predictions, Request
from featsift.runtime.parallel import Runner

MEGABYTE = 2**20


class Tile(NamedTuple):
    """One task. A feature group's slot is its position in `feature_groups`."""

    feature_groups: np.ndarray
    rows: slice


class Tiling(NamedTuple):
    """How an engine wants its work cut up."""

    n_repeats: int  # at a time
    feature_group_blocks: list[np.ndarray]  # those that cannot change a prediction are left out
    row_blocks: list[slice]

    def tiles(self) -> list[Tile]:
        return [Tile(block, rows) for block in self.feature_group_blocks for rows in self.row_blocks]


class ShuffledPredictions(NamedTuple):
    """For one repeat and some feature groups of a tile. Each array is (slots, rows, ...)."""

    repeat: int
    slots: slice
    predictions: Predictions


class Engine(ABC):
    """Predicts the rows of one table with one feature group's values taken from donor rows."""

    path: str  # its name in the result
    n_feature_groups: int
    n_rows: int
    n_bytes: int  # of the input, by which working memory is bounded

    @abstractmethod
    def baseline(self, requests: Sequence[Request]) -> Predictions:
        """For the table as it is."""

    @abstractmethod
    def tiling(self, n_repeats: int, may_cut_rows: bool, runner: Runner) -> Tiling:
        """For up to `n_repeats` at a time."""

    @abstractmethod
    def predict(
        self, tile: Tile, donors: np.ndarray, requests: Sequence[Request], exactly: bool
    ) -> Iterator[ShuffledPredictions]:
        """Cover every repeat and feature group of the tile, a few at a time.

        `donors` is uint32 (repeats, permutations, all rows). With `exactly`, predictions must be rounded
        just as the model's own are.
        """

    def map(
        self, runner: Runner, task: Callable[..., Any], tiles: Sequence[Tile], *shared: Any
    ) -> Iterable[Any]:
        """Run `task(tile, *shared)` for each tile, in order."""
        return runner.map(task, tiles, *shared)


def permutation_of(feature_groups: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """Which permutation each feature group takes: `donors` has one for all, or one for each."""
    return (feature_groups % donors.shape[-2]).astype(np.int32)


def slots_in(tile: Tile, feature_groups: np.ndarray, n_feature_groups: int) -> np.ndarray:
    """The slot of each of `feature_groups`, or -1 if it is not in the tile or is itself -1."""
    slots = np.full(n_feature_groups + 1, -1, np.int32)
    slots[tile.feature_groups] = np.arange(len(tile.feature_groups))
    return slots[feature_groups]
