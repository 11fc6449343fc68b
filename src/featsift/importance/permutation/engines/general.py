"""The engine for any model: it is asked for its own predictions, on several shuffled copies at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from math import ceil
from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from featsift.importance.permutation.engines.base import (
    MEGABYTE,
    Engine,
    ShuffledPredictions,
    Tile,
    Tiling,
    permutation_of,
)
from featsift.importance.permutation.model_input import ModelInput, Moves
from featsift.importance.permutation.predictions import Predictions, Request, agree_within_rounding
from featsift.runtime.parallel import Runner, spans, thread_count


class GeneralEngine(Engine):
    path = "general"

    def __init__(
        self,
        ask: Callable[[Any, Sequence[Request]], Predictions],
        table: ModelInput,
        *,
        feature_group_of_column: np.ndarray,
        n_feature_groups: int,
        requests: Sequence[Request],
        n_jobs: int | None,
        may_stack: bool,
    ) -> None:
        """`ask(X, requests)` gives the predictions for a table."""
        self.ask = ask
        self.table = table
        self.feature_group_of_column = feature_group_of_column
        self.n_feature_groups = n_feature_groups
        self.n_jobs = n_jobs
        self.n_rows = table.n_rows
        self.n_bytes = table.n_bytes

        copy = table.copy()
        self.unshuffled = ask(copy, requests)
        self.writes_to_input = not table.is_intact(copy)
        del copy

        # Stacking copies saves the model's checks on each call. Past these sizes they no longer matter,
        # and the model's own arrays fall out of cache.
        most_copies = min(4096 // table.n_rows, MEGABYTE // max(1, table.n_bytes))
        self.n_stacked = 1
        if may_stack and most_copies > 1 and self._stacking_changes_nothing(requests):
            self.n_stacked = most_copies

    def _stacking_changes_nothing(self, requests: Sequence[Request]) -> bool:
        """False of a model whose prediction for one row depends on the others, or on chance."""
        n_rows = self.n_rows
        rows = np.tile(np.arange(n_rows), (2, 2))
        # The second copy is the table as it is. The first is unlike it in order, in means and in pairings.
        rows[:, :n_rows] = np.random.default_rng(0).integers(0, n_rows // 2 + 1, (2, n_rows)) % n_rows
        try:
            stacked = self.table.mix(rows, np.arange(self.table.n_columns) % 2)
            if hasattr(stacked, "iloc"):
                stacked = stacked.reset_index(drop=True)
            found = self.ask(stacked, requests)
        except Exception:
            return False
        for request in requests:
            agree = np.array_equal if request.needs in ("labels", "ranks") else agree_within_rounding
            if not agree(found[request][n_rows:], self.unshuffled[request]):
                return False
        return True

    def baseline(self, requests: Sequence[Request]) -> Predictions:
        return self.unshuffled

    def tiling(self, n_repeats: int, may_cut_rows: bool, runner: Runner) -> Tiling:
        n_workers = thread_count(self.n_jobs or 1)
        n_tiles = 4 * n_workers if n_workers > 1 else 1
        if runner.report or runner.client:
            n_tiles = max(n_tiles, 20)  # for a progress bar to move, or a cluster to share
        feature_groups = np.setdiff1d(self.feature_group_of_column, [-1])
        parts = spans(len(feature_groups), max(1, ceil(len(feature_groups) / n_tiles)))
        return Tiling(n_repeats, [feature_groups[part] for part in parts], [slice(0, self.n_rows)])

    def map(
        self, runner: Runner, task: Callable[..., Any], tiles: Sequence[Tile], *shared: Any
    ) -> Iterable[Any]:
        if runner.client is not None:
            return runner.map(task, tiles, *shared)
        # As in scikit-learn: an unknown model may hold the GIL, be unsafe in threads, or run threads itself.
        return Parallel(self.n_jobs, return_as="generator")(delayed(task)(tile, *shared) for tile in tiles)

    def predict(
        self, tile: Tile, donors: np.ndarray, requests: Sequence[Request], exactly: bool
    ) -> Iterator[ShuffledPredictions]:
        shuffles = list(product(range(len(tile.feature_groups)), range(len(donors))))
        stack = None
        n_copies = 0
        for part in spans(len(shuffles), self.n_stacked):
            batch = shuffles[part]
            if n_copies != len(batch) or self.writes_to_input:
                del stack  # so that two are never held
                n_copies = len(batch)
                stack = self.table.copy(n_copies)
            with self.table.moved(stack, self._moves(tile, batch, donors)) as shuffled:
                # Copied, since a prediction may be a view of the table.
                found = {
                    request: np.array(values) for request, values in self.ask(shuffled, requests).items()
                }
            for copy, (slot, repeat) in enumerate(batch):
                rows = self._rows_of_copy(copy)
                predictions = {request: found[request][None, rows] for request in requests}
                yield ShuffledPredictions(repeat, slice(slot, slot + 1), predictions)

    def _moves(self, tile: Tile, batch: list[tuple[int, int]], donors: np.ndarray) -> Moves:
        """Those that give each copy in a stack its own shuffle, which is a slot and a repeat."""
        moves: dict[int, np.ndarray] = {}
        permutations = permutation_of(tile.feature_groups, donors)
        for copy, (slot, repeat) in enumerate(batch):
            for column in np.flatnonzero(self.feature_group_of_column == tile.feature_groups[slot]).tolist():
                if column not in moves:
                    moves[column] = np.tile(np.arange(self.n_rows), len(batch))
                moves[column][self._rows_of_copy(copy)] = donors[repeat, permutations[slot]]
        return moves

    def _rows_of_copy(self, copy: int) -> slice:
        return slice(copy * self.n_rows, (copy + 1) * self.n_rows)
