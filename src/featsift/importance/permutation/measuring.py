"""The one loop behind every permutation importance: shuffle, predict, score, in tiles of bounded size."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from featsift.importance.permutation.accumulators import Accumulator
from featsift.importance.permutation.engines.base import MEGABYTE, Engine, Tile, Tiling
from featsift.importance.permutation.predictions import Request
from featsift.importance.permutation.shuffles import Shuffles
from featsift.runtime.parallel import Runner, spans


class ShuffleScores(NamedTuple):
    """The last axis holds the overall score, then that of each class if they were asked for."""

    before: np.ndarray
    after: np.ndarray  # (feature groups, repeats, ...)
    errors: np.ndarray | None  # (feature groups, repeats): standard errors over rows of the overall change
    half_widths_over_rows: np.ndarray | None = None  # of each feature group's fall, from subsamples


def measure(
    engine: Engine,
    accumulators: Mapping[str, Accumulator],
    shuffles: Shuffles,
    runner: Runner,
    only: np.ndarray | None = None,
) -> dict[str, ShuffleScores]:
    """Each accumulator's scores. The repeats run in batches, so that only a few shuffles are held at once.

    With `only`, no other feature groups are shuffled.
    """
    tiling = _tiling(engine, accumulators, shuffles, runner)
    stage = "Shuffling"
    if only is not None:
        blocks = [np.intersect1d(block, only) for block in tiling.feature_group_blocks]
        tiling = tiling._replace(feature_group_blocks=[block for block in blocks if len(block)])
        stage = "Finding intervals"
    tiles = tiling.tiles()
    unshuffled = _unshuffled_sums(engine, accumulators, tiling)
    batches = spans(shuffles.n_repeats, tiling.n_repeats)
    scored: dict[str, list[ShuffleScores]] = {name: [] for name in accumulators}

    with counting(runner, stage, len(batches) * len(tiles)) as advance:
        for batch in batches:
            donors = shuffles.next_donors(batch.stop - batch.start, engine.n_rows)
            # A feature group that is in no tile keeps the sums of the unshuffled table.
            shape = (engine.n_feature_groups, len(donors), 1)
            totals = {name: np.tile(sums, shape) for name, sums in unshuffled.items()}
            tile_sums = engine.map(runner, _sum_tile, tiles, engine, accumulators, donors)
            for tile, sums in zip(tiles, tile_sums, strict=True):
                for name, total in totals.items():
                    if tile.rows.start == 0:
                        total[tile.feature_groups] = sums[name]
                    else:
                        total[tile.feature_groups] += sums[name]
                advance()
            for name, accumulator in accumulators.items():
                scored[name].append(_scores(accumulator, unshuffled[name], totals[name]))
    return {name: _join_repeats(parts) for name, parts in scored.items()}


def _tiling(
    engine: Engine, accumulators: Mapping[str, Accumulator], shuffles: Shuffles, runner: Runner
) -> Tiling:
    donor_budget = max(engine.n_bytes // 4, 4 * MEGABYTE)
    bytes_per_repeat = 4 * shuffles.n_permutations * engine.n_rows
    n_repeats = min(shuffles.n_repeats, max(1, donor_budget // bytes_per_repeat))
    may_cut_rows = all(accumulator.takes_blocks for accumulator in accumulators.values())
    return engine.tiling(n_repeats, may_cut_rows, runner)


def _requests(accumulators: Mapping[str, Accumulator]) -> list[Request]:
    return list(dict.fromkeys(accumulator.request for accumulator in accumulators.values()))


def _unshuffled_sums(
    engine: Engine, accumulators: Mapping[str, Accumulator], tiling: Tiling
) -> dict[str, np.ndarray]:
    """Added over the same blocks as the shuffles are, so that no change gives exactly zero."""
    baseline = engine.baseline(_requests(accumulators))
    totals = {}
    for name, accumulator in accumulators.items():
        predicted = baseline[accumulator.request]
        block_sums = [accumulator.sums(predicted[None, rows], rows)[0] for rows in tiling.row_blocks]
        totals[name] = np.asarray(sum(block_sums))
    return totals


def _sum_tile(
    tile: Tile, engine: Engine, accumulators: Mapping[str, Accumulator], donors: np.ndarray
) -> dict[str, np.ndarray]:
    """Each accumulator's (slots, repeats, sums)."""
    tile_sums: dict[str, np.ndarray] = {}
    exactly = any(accumulator.needs_exact_predictions for accumulator in accumulators.values())
    for repeat, slots, predictions in engine.predict(tile, donors, _requests(accumulators), exactly):
        for name, accumulator in accumulators.items():
            sums = accumulator.sums(predictions[accumulator.request], tile.rows)
            if name not in tile_sums:
                tile_sums[name] = np.empty((len(tile.feature_groups), len(donors), sums.shape[1]))
            tile_sums[name][slots, repeat] = sums
    return tile_sums


def _scores(accumulator: Accumulator, unshuffled: np.ndarray, shuffled: np.ndarray) -> ShuffleScores:
    return ShuffleScores(
        accumulator.scores(unshuffled), accumulator.scores(shuffled), accumulator.errors(shuffled)
    )


def _join_repeats(batches: list[ShuffleScores]) -> ShuffleScores:
    after = np.concatenate([batch.after for batch in batches], axis=1)
    errors = [batch.errors for batch in batches if batch.errors is not None]
    return ShuffleScores(batches[0].before, after, np.concatenate(errors, axis=1) if errors else None)


@contextmanager
def counting(runner: Runner, stage: str, total: int) -> Iterator[Callable[[], None]]:
    """Report a stage's progress. Gives a function to call after each of its steps."""
    report = runner.report or (lambda stage, done, total: None)
    done = 0

    def advance() -> None:
        nonlocal done
        done += 1
        if done < total:
            report(stage, done, total)

    report(stage, 0, total)
    try:
        yield advance
    finally:
        report(stage, total, total)
