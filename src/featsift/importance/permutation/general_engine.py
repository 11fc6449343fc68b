"""The path for any model: it is asked for its own predictions, on several shuffled copies at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from featsift.importance.permutation.measuring import Engine, Plan, Predictions, Tile
from featsift.importance.permutation.tables import ModelInput
from featsift.importance.permutation.tallies import Request
from featsift.runtime.parallel import Runner, spans, thread_count

# Stacking copies saves the model's checks on each call. Past these sizes they no longer matter, and the
# model's own arrays fall out of cache.
BATCH_ROWS = 4096
BATCH_BYTES = 2**20
PROGRESS_STEPS = 20

# Gives each request's predictions for a table.
Ask = Callable[[Any, Sequence[Request]], Predictions]


class GeneralEngine(Engine):
    path = "general"

    def __init__(
        self,
        ask: Ask,
        table: ModelInput,
        feature_group_of_column: np.ndarray,
        n_feature_groups: int,
        requests: Sequence[Request],
        n_jobs: int | None,
        *,
        may_stack: bool,
    ) -> None:
        self.ask, self.table, self.feature_group_of_column, self.n_feature_groups = (
            ask,
            table,
            feature_group_of_column,
            n_feature_groups,
        )
        self.n_jobs, self.n_copies, self.n_rows, self.n_bytes = n_jobs, 1, table.n_rows, table.n_bytes
        copy = table.copy()
        self.unshuffled = ask(copy, requests)
        self.reuses_copy = table.is_intact(copy)
        del copy
        n_copies = min(BATCH_ROWS // table.n_rows, BATCH_BYTES // max(1, table.n_bytes))
        if may_stack and n_copies > 1 and self._stacking_changes_nothing(requests):
            self.n_copies = n_copies

    def _stacking_changes_nothing(self, requests: Sequence[Request]) -> bool:
        """False of a model whose prediction for one row depends on the others, or on chance."""
        n_rows = self.table.n_rows
        rows = np.tile(np.arange(n_rows), (2, 2))
        # The second copy is the table as it is. The first is unlike it in order, in means and in pairings.
        rows[:, :n_rows] = np.random.default_rng(0).integers(0, n_rows // 2 + 1, (2, n_rows)) % n_rows
        try:
            stacked = self.table.mix(rows, np.arange(self.table.n_columns) % 2)
            found = self.ask(
                stacked.reset_index(drop=True) if hasattr(stacked, "iloc") else stacked, requests
            )
        except Exception:
            return False
        return all(
            agree(
                found[request][n_rows:],
                self.unshuffled[request],
                exactly=request.needs in ("labels", "ranks"),
            )
            for request in requests
        )

    def baseline(self, requests: Sequence[Request]) -> Predictions:
        return self.unshuffled

    def plan(self, n_repeats: int, by_blocks: bool, runner: Runner) -> Plan:
        units = np.setdiff1d(self.feature_group_of_column, [-1])
        n_workers = thread_count(self.n_jobs or 1)
        n_tiles = max(
            PROGRESS_STEPS if runner.report or runner.client else 1, 4 * n_workers if n_workers > 1 else 1
        )
        blocks = [units[part] for part in spans(len(units), max(1, -(-len(units) // n_tiles)))]
        return Plan(n_repeats, blocks, [slice(0, self.table.n_rows)])

    def map(self, runner: Runner, task: Any, tiles: Sequence[Tile], *shared: Any) -> Iterable[Any]:
        if runner.client is not None:
            return runner.map(task, tiles, *shared)
        # As in scikit-learn: an unknown model may hold the GIL, be unsafe in threads, or run threads itself.
        return Parallel(self.n_jobs, return_as="generator")(delayed(task)(tile, *shared) for tile in tiles)

    def predict(
        self, units: np.ndarray, rows: slice, donors: np.ndarray, requests: Sequence[Request], exactly: bool
    ) -> Iterator[tuple[int, slice, Predictions]]:
        n_rows = self.table.n_rows
        jobs = [(slot, repeat) for slot in range(len(units)) for repeat in range(len(donors))]
        copy, n_held = None, 0
        for part in spans(len(jobs), self.n_copies):
            batch = jobs[part]
            if n_held != len(batch) or not self.reuses_copy:
                del copy
                copy, n_held = self.table.copy(len(batch)), len(batch)
            moves: dict[int, np.ndarray] = {}
            for at, (slot, repeat) in enumerate(batch):
                for column in np.flatnonzero(self.feature_group_of_column == units[slot]).tolist():
                    if column not in moves:
                        moves[column] = np.tile(np.arange(n_rows), n_held)
                    moves[column][at * n_rows : (at + 1) * n_rows] = donors[
                        repeat, units[slot] % donors.shape[1]
                    ]
            with self.table.moved(copy, moves) as shuffled:
                # Copied, since a prediction may be a view of the table.
                found = {
                    request: np.array(values) for request, values in self.ask(shuffled, requests).items()
                }
            for at, (slot, repeat) in enumerate(batch):
                own = slice(at * n_rows, (at + 1) * n_rows)
                yield (
                    repeat,
                    slice(slot, slot + 1),
                    {request: found[request][own][None] for request in requests},
                )


def agree(found: np.ndarray, expected: np.ndarray, *, exactly: bool = False) -> bool:
    """To the precision in which they were computed, and closely beside the differences between them."""
    if found.shape != expected.shape or exactly:
        return np.array_equal(found, expected)
    of_size, of_range = (1e-5, 1e-4) if np.float32 in (found.dtype, expected.dtype) else (1e-12, 1e-6)
    tolerance = min(of_size * np.abs(expected).max(), of_range * np.ptp(expected.astype(float)))
    return bool((np.abs(found - expected) <= tolerance).all())
