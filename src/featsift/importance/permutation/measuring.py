"""The one loop behind every permutation importance: shuffle, predict, tally, in tiles of bounded size."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from featsift.importance.permutation.shuffles import Shuffles
from featsift.importance.permutation.tallies import Request, Tally
from featsift.runtime.parallel import Runner, spans

MEGABYTE = 2**20

Predictions = Mapping[Request, np.ndarray]


class Tile(NamedTuple):
    units: np.ndarray
    rows: slice


class Plan(NamedTuple):
    """How an engine wants its work cut up."""

    n_repeats: int  # at a time
    unit_blocks: list[np.ndarray]  # units that cannot change a prediction are left out
    row_blocks: list[slice]


class Engine(ABC):
    """Predicts the rows of one table with one unit's values taken from donor rows."""

    path: str
    n_feature_groups: int
    n_rows: int
    n_bytes: int  # of the input, by which working memory is bounded

    @abstractmethod
    def baseline(self, requests: Sequence[Request]) -> Predictions:
        """For the table as it is."""

    @abstractmethod
    def plan(self, n_repeats: int, by_blocks: bool, runner: Runner) -> Plan:
        """For up to `n_repeats` at a time. Rows may be cut into blocks only if `by_blocks`."""

    @abstractmethod
    def predict(
        self, units: np.ndarray, rows: slice, donors: np.ndarray, requests: Sequence[Request], exactly: bool
    ) -> Iterator[tuple[int, slice, Predictions]]:
        """Yield (repeat, a part of `units`, their predictions) until all are done.

        `donors` is uint32 (repeats, ways, all rows), with one way in all or one for each unit. With
        `exactly`, predictions must be rounded just as the model's own are.
        """

    def map(self, runner: Runner, task: Any, tiles: Sequence[Tile], *shared: Any) -> Iterable[Any]:
        return runner.map(task, tiles, *shared)


class Scores(NamedTuple):
    """The last axis holds the overall score, then that of each class if they were asked for."""

    before: np.ndarray
    after: np.ndarray  # (units, repeats, ...)
    errors: np.ndarray | None  # (units, repeats): standard errors over rows of the overall change


def measure(
    engine: Engine, tallies: Mapping[str, Tally], shuffles: Shuffles, runner: Runner
) -> dict[str, Scores]:
    """Only a few repeats' donors are held at a time."""
    requests, n_repeats = list(dict.fromkeys(tally.request for tally in tallies.values())), shuffles.n_repeats
    most_repeats = max(engine.n_bytes // 4, 4 * MEGABYTE) // (4 * shuffles.n_ways * engine.n_rows)
    by_blocks = all(tally.by_blocks for tally in tallies.values())
    plan = engine.plan(min(n_repeats, max(1, most_repeats)), by_blocks, runner)
    baseline = engine.baseline(requests)
    # Summed over the same blocks as the shuffles are, so that no change gives exactly zero.
    unchanged = {
        name: sum(tally.add(baseline[tally.request][None, rows], rows)[0] for rows in plan.row_blocks)
        for name, tally in tallies.items()
    }
    after: dict[str, list[np.ndarray]] = {name: [] for name in tallies}
    errors: dict[str, list[Any]] = {name: [] for name in tallies}
    tiles = [Tile(units, rows) for units in plan.unit_blocks for rows in plan.row_blocks]
    rounds = spans(n_repeats, plan.n_repeats)
    with counting(runner, "Shuffling", len(rounds) * len(tiles)) as advance:
        for repeats in rounds:
            donors = np.empty((repeats.stop - repeats.start, shuffles.n_ways, engine.n_rows), np.uint32)
            for repeat in range(len(donors)):
                donors[repeat] = next(shuffles.draws)
            totals = {
                name: np.tile(sums, (engine.n_feature_groups, len(donors), 1))
                for name, sums in unchanged.items()
            }
            found = engine.map(runner, _tally_tile, tiles, engine, tallies, requests, donors)
            for tile, sums in zip(tiles, found, strict=True):
                for name, total in totals.items():
                    total[tile.units] = sums[name] + (total[tile.units] if tile.rows.start else 0)
                advance()
            for name, tally in tallies.items():
                after[name].append(tally.scores(totals[name]))
                errors[name].append(tally.errors(totals[name]))
    return {
        name: Scores(
            tally.scores(np.asarray(unchanged[name])),
            np.concatenate(after[name], axis=1),
            None if errors[name][0] is None else np.concatenate(errors[name], axis=1),
        )
        for name, tally in tallies.items()
    }


@contextmanager
def counting(runner: Runner, stage: str, total: int) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each of a stage's steps."""
    report, done = runner.report or (lambda *_: None), count(1)

    def advance() -> None:
        if (step := next(done)) < total:
            report(stage, step, total)

    report(stage, 0, total)
    try:
        yield advance
    finally:
        report(stage, total, total)


def _tally_tile(
    tile: Tile, engine: Engine, tallies: Mapping[str, Tally], requests: Sequence[Request], donors: np.ndarray
) -> dict[str, np.ndarray]:
    sums: dict[str, np.ndarray] = {}
    exactly = any(tally.needs_exact_predictions for tally in tallies.values())
    for repeat, part, predictions in engine.predict(tile.units, tile.rows, donors, requests, exactly):
        for name, tally in tallies.items():
            found = tally.add(predictions[tally.request], tile.rows)
            if name not in sums:
                sums[name] = np.empty((len(tile.units), len(donors), found.shape[1]))
            sums[name][part, repeat] = found
    return sums
