"""Sums of products over sets of rows. They add up, so a table is read once, a tile at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featsift.dataset.resampling import Split
from featsift.dataset.values.stored_rows import is_ascending
from featsift.dataset.values.streamed import within
from featsift.models.linear.design import Design
from featsift.models.linear.response import Response
from featsift.models.linear.scaling import Scaling
from featsift.models.linear.terms import CACHE_CELLS
from featsift.runtime.parallel import Runner, spans

TASK_ROWS = 8_192


@dataclass(eq=False)
class Moments:
    """Weighted sums over the columns [1, terms with 0 in their gaps, an indicator of each term's gaps]."""

    gram: np.ndarray
    with_targets: np.ndarray  # (outputs, columns)
    target_squares: np.ndarray
    terms_with_gaps: np.ndarray  # only these have an indicator

    @classmethod
    def of_rows(cls, rows: np.ndarray, design: Design, response: Response) -> "Moments":
        with_gaps = design.terms_with_gaps
        end = 1 + len(design.terms)
        width = end + len(with_gaps)
        tile_rows = min(len(rows), max(CACHE_CELLS // (width + response.n_outputs), 2 * width))
        buffer = np.empty((tile_rows, width), order=design.order)

        def of_tile(some_rows: np.ndarray) -> "Moments":
            tile = buffer[: len(some_rows)]
            design.read_with_gap_indicators(some_rows, tile, fill=0.0)
            targets = response.targets(some_rows)
            weights = response.weights[some_rows]
            if (weights != 1).any():
                tile *= np.sqrt(weights)[:, None]
                targets *= np.sqrt(weights)
            return cls(tile.T @ tile, targets @ tile, np.einsum("or,or->o", targets, targets), with_gaps)

        first, *others = spans(len(rows), tile_rows)
        total = of_tile(rows[first])
        for span in others:
            total.add(of_tile(rows[span]))
        return total

    @classmethod
    def total(cls, parts: Sequence["Moments"]) -> "Moments":
        """In fresh memory."""
        first = parts[0]
        total = cls(
            first.gram.copy(), first.with_targets.copy(), first.target_squares.copy(), first.terms_with_gaps
        )
        for part in parts[1:]:
            total.add(part)
        return total

    def add(self, other: "Moments") -> None:
        self.gram += other.gram
        self.with_targets += other.with_targets
        self.target_squares += other.target_squares

    def target_means(self) -> np.ndarray:
        return self.with_targets[:, 0] / self.gram[0, 0]

    def scaling(self) -> Scaling:
        """Gaps are filled with the mean of the values that are there."""
        end = len(self.gram) - len(self.terms_with_gaps)
        weight = self.gram[0, 0]
        sums = self.gram[0, 1:end]
        squares = self.gram.diagonal()[1:end]
        missing = np.zeros(end - 1)
        missing[self.terms_with_gaps] = self.gram[0, end:]
        return Scaling.from_sums(sums / weight, squares / weight, missing / weight)

    def filled(self, fill: np.ndarray) -> "Moments":
        """Over [1, terms] alone, with the gaps filled. Not a copy, if there are none."""
        with_gaps = self.terms_with_gaps
        if len(with_gaps) == 0:
            return self
        end = len(self.gram) - len(with_gaps)

        def fill_columns(sums: np.ndarray) -> np.ndarray:
            result = sums[:, :end].copy()
            result[:, 1 + with_gaps] += sums[:, end:] * fill[with_gaps]
            return result

        gram = fill_columns(fill_columns(self.gram).T)
        return Moments(gram, fill_columns(self.with_targets), self.target_squares, with_gaps[:0])


class FoldMoments(NamedTuple):
    """Each side is a list of parts to be added up. Folds share the parts' memory."""

    train: list[Moments]
    test: list[Moments]


def moments_of_folds(
    design: Design, response: Response, splits: Sequence[Split], runner: Runner
) -> list[FoldMoments]:
    """First for training on all rows, then for each split."""
    parts, part_splits = _split_into_parts(design.n_rows, splits)
    if design.is_streamed:
        results = _sum_batches(parts, design, response)
    else:
        results = _sum_in_memory(parts, design, response, runner)
    totals: dict[int, Moments] = {}
    for result in results:
        for part, moments in result.items():
            if part in totals:
                totals[part].add(moments)
            else:
                totals[part] = moments
    return [
        FoldMoments([totals[part] for part in train], [totals[part] for part in test])
        for train, test in part_splits
    ]


def _split_into_parts(n_rows: int, splits: Sequence[Split]) -> tuple[list[np.ndarray], list[Split]]:
    """Sets of rows, and each fold as the positions of the sets that it trains and tests on.

    Ordinary folds are made of each other's held-out sets, so that each row is summed only once.
    """
    part_of_row = np.full(n_rows, len(splits), np.int32)
    for part, (_, test) in enumerate(splits):
        part_of_row[test] = part
    sizes = np.bincount(part_of_row)
    sides = [rows for split in splits for rows in split]
    counts = [np.bincount(part_of_row[rows], minlength=len(sizes)) for rows in sides]
    has_whole_parts = all(((count == 0) | (count == sizes)).all() for count in counts)
    has_no_repeats = all((np.diff(rows) > 0).all() for rows in sides)
    if has_whole_parts and has_no_repeats and sizes.all():
        parts = [np.flatnonzero(part_of_row == part) for part in range(len(sizes))]
        all_rows = np.arange(len(parts))
        parts_of_side = [np.flatnonzero(count) for count in counts]
    else:
        parts = [np.arange(n_rows), *sides]
        all_rows = np.array([0])
        parts_of_side = [np.array([1 + side]) for side in range(len(sides))]
    return parts, [(all_rows, np.arange(0)), *zip(parts_of_side[::2], parts_of_side[1::2], strict=True)]


def _sum_batches(parts: list[np.ndarray], design: Design, response: Response) -> Iterator[dict[int, Moments]]:
    ordered = [rows if is_ascending(rows) else np.sort(rows) for rows in parts]

    def in_batch(span: slice) -> tuple[dict[int, np.ndarray], Response]:
        return _nonempty([within(rows, span) for rows in ordered]), response.take(span)

    return design.map_batches(_sum_batch, in_batch)


def _sum_in_memory(
    parts: list[np.ndarray], design: Design, response: Response, runner: Runner
) -> Iterator[dict[int, Moments]]:
    # A task takes all parts of a run of rows, which then stays in the cache.
    ends = np.arange(TASK_ROWS, design.n_rows, TASK_ROWS)
    pieces = [np.split(rows, np.searchsorted(rows, ends)) for rows in parts]
    tasks = [_nonempty(run) for run in zip(*pieces, strict=True)]
    if len(tasks) == 1:
        tasks = [{part: rows} for part, rows in tasks[0].items()]
    return runner.map(_sum_pieces, tasks, design, response)


def _nonempty(pieces: Sequence[np.ndarray]) -> dict[int, np.ndarray]:
    return {part: rows for part, rows in enumerate(pieces) if len(rows)}


def _sum_batch(design: Design, batch: tuple[dict[int, np.ndarray], Response]) -> dict[int, Moments]:
    pieces, response = batch
    return _sum_pieces(pieces, design, response)


def _sum_pieces(pieces: dict[int, np.ndarray], design: Design, response: Response) -> dict[int, Moments]:
    return {part: Moments.of_rows(rows, design, response) for part, rows in pieces.items()}
