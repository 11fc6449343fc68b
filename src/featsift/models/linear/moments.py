"""Sums of products over sets of rows. They add up, so a table is read once, a block at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from featsift.dataset.resampling import Split
from featsift.dataset.values.stored_rows import is_ascending
from featsift.dataset.values.streamed import within
from featsift.models.linear.design import TILE_CELLS, Design
from featsift.models.linear.fold import Scaling, scales_of
from featsift.models.linear.response import Response
from featsift.runtime.parallel import Runner, spans

TASK_ROWS = 8_192


@dataclass(frozen=True, eq=False)
class Moments:
    """Weighted sums over the columns [1, terms with 0 in their gaps, an indicator of each term's gaps]."""

    gram: np.ndarray
    with_targets: np.ndarray  # (outputs, columns)
    target_squares: np.ndarray

    @classmethod
    def of_rows(cls, rows: np.ndarray, design: Design, response: Response) -> "Moments":
        gappy, end = np.flatnonzero(design.has_gaps), 1 + len(design.terms)
        width = end + len(gappy)
        size = min(len(rows), max(TILE_CELLS // (width + response.n_outputs), 2 * width))
        buffer = np.empty((size, width), order=design.order)
        total = None
        for span in spans(len(rows), size):
            some = rows[span]
            tile, targets, weights = buffer[: len(some)], response.read(some), response.weights[some]
            tile[:, 0] = 1
            design.read(some, tile[:, 1:end])
            if len(gappy):
                is_gap = np.isnan(tile[:, 1:end])
                tile[:, end:] = is_gap[:, gappy]
                np.copyto(tile[:, 1:end], 0.0, where=is_gap)
            if (weights != 1).any():
                tile *= np.sqrt(weights)[:, None]
                targets *= np.sqrt(weights)
            part = cls(tile.T @ tile, targets @ tile, np.einsum("or,or->o", targets, targets))
            total = part if total is None else total.add(part)
        assert total is not None
        return total

    def add(self, other: "Moments") -> "Moments":
        """In place."""
        for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            mine += theirs
        return self

    @classmethod
    def total(cls, parts: Sequence["Moments"]) -> "Moments":
        total = cls(*(array.copy() for array in vars(parts[0]).values()))
        for part in parts[1:]:
            total.add(part)
        return total

    def scaling(self, gappy: np.ndarray) -> Scaling:
        """Gaps are filled with the mean of the values that are there."""
        end = len(self.gram) - len(gappy)
        weight, sums, squares = self.gram[0, 0], self.gram[0, 1:end], self.gram.diagonal()[1:end]
        missing = np.zeros(end - 1)
        missing[gappy] = self.gram[0, end:]
        return scaling_from_sums(sums / weight, squares / weight, missing / weight)

    def filled(self, gappy: np.ndarray, fill: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`gram` and `with_targets` over [1, terms], with the gaps filled. Not copies, if there are none."""
        if len(gappy) == 0:
            return self.gram, self.with_targets
        end = len(self.gram) - len(gappy)

        def fill_columns(sums: np.ndarray) -> np.ndarray:
            result = sums[:, :end].copy()
            result[:, 1 + gappy] += sums[:, end:] * fill[gappy]
            return result

        return fill_columns(fill_columns(self.gram).T), fill_columns(self.with_targets)


def scaling_from_sums(sums: np.ndarray, squares: np.ndarray, missing: np.ndarray) -> Scaling:
    """From sums over the values that are there, with weights that add up to 1 over all rows."""
    means = sums / np.maximum(1 - missing, 1e-12)
    return Scaling(means, means, scales_of(means, squares + missing * means * means))


@dataclass(frozen=True, eq=False)
class Parts:
    """Sets of rows from which every training and held-out set can be put together."""

    rows: list[np.ndarray]
    splits: list[tuple[np.ndarray, np.ndarray]]  # positions in `rows`; the first split trains on everything

    @classmethod
    def create(cls, n_rows: int, splits: Sequence[Split]) -> "Parts":
        part_of_row = np.full(n_rows, len(splits), np.int32)
        for index, (_, test) in enumerate(splits):
            part_of_row[test] = index
        sizes = np.bincount(part_of_row)
        counts = [
            [np.bincount(part_of_row[side], minlength=len(sizes)) for side in split] for split in splits
        ]
        is_whole = all(((count == 0) | (count == sizes)).all() for pair in counts for count in pair)
        if is_whole and sizes.all() and all((np.diff(side) > 0).all() for split in splits for side in split):
            rows = [np.flatnonzero(part_of_row == part) for part in range(len(sizes))]
            pairs = [(np.flatnonzero(train), np.flatnonzero(test)) for train, test in counts]
            return cls(rows, [(np.arange(len(rows)), np.arange(0)), *pairs])
        rows = [np.arange(n_rows), *(side for split in splits for side in split)]
        pairs = [(np.array([2 * at + 1]), np.array([2 * at + 2])) for at in range(len(splits))]
        return cls(rows, [(np.array([0]), np.arange(0)), *pairs])

    def moments(self, design: Design, response: Response, runner: Runner) -> list[Moments]:
        found: dict[int, Moments] = {}
        for sums in (
            self._batch_sums(design, response)
            if design.is_streamed
            else self._run_sums(design, response, runner)
        ):
            for at, moments in sums.items():
                found[at] = found[at].add(moments) if at in found else moments
        return [found[at] for at in range(len(self.rows))]

    def _batch_sums(self, design: Design, response: Response) -> Iterator[dict[int, Moments]]:
        ordered = [rows if is_ascending(rows) else np.sort(rows) for rows in self.rows]

        def batch(span: slice) -> tuple[dict[int, np.ndarray], Response]:
            pieces = {at: some for at, rows in enumerate(ordered) if len(some := within(rows, span))}
            return pieces, replace(response, values=response.values[span], weights=response.weights[span])

        return design.map_parts(_moments_of_batch, batch)

    def _run_sums(self, design: Design, response: Response, runner: Runner) -> Iterator[dict[int, Moments]]:
        # A task takes all parts of a run of rows, which then stays in the cache.
        ends = np.arange(TASK_ROWS, design.n_rows, TASK_ROWS)
        pieces = [np.split(rows, np.searchsorted(rows, ends)) for rows in self.rows]
        tasks = [{at: rows for at, rows in enumerate(run) if len(rows)} for run in zip(*pieces, strict=True)]
        if len(tasks) == 1:
            tasks = [{at: rows} for at, rows in tasks[0].items()]
        return runner.map(_moments_of_pieces, tasks, design, response)


def _moments_of_batch(design: Design, batch: tuple[dict[int, np.ndarray], Response]) -> dict[int, Moments]:
    return _moments_of_pieces(batch[0], design, batch[1])


def _moments_of_pieces(
    pieces: dict[int, np.ndarray], design: Design, response: Response
) -> dict[int, Moments]:
    return {at: Moments.of_rows(rows, design, response) for at, rows in pieces.items()}
