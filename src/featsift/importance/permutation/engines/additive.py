"""What the fast engines share: from a model's updated totals to predictions that rounding cannot upset.

A row's totals are the sum of its trees' leaves, or of its linear terms, for each output. Updating a total
rounds differently from adding everything up again. Three rules keep that out of the scores:

- For labels, ranks and probabilities of 0 or 1, the few rows that rounding could decide are added up again
  in the model's own order.
- All rows are, for a scorer of which nothing is known, since it may compare, round or rank predictions.
- All rows are, if the rounding errors are not small beside the differences between predictions.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from math import ceil
from typing import Any

import numpy as np

from featsift.importance.permutation.engines import rounding
from featsift.importance.permutation.engines.base import MEGABYTE, Engine, ShuffledPredictions, Tile, Tiling
from featsift.importance.permutation.predictions import Predictions, Request
from featsift.models.imported.models import Link, identity
from featsift.models.trees.routing.lanes import LANES
from featsift.runtime.parallel import Runner, spans


class AdditiveEngine(Engine):
    link: Link
    baseline_totals: np.ndarray  # (rows, outputs): the model's own, in its own precision
    divisors: np.ndarray | None = None  # (rows, 1): the number of trees that a forest averages
    largest_sum: float  # a bound on any partial sum; 0 where sums never round
    used_feature_groups: np.ndarray  # by the model
    most_block_rows = 2048

    @abstractmethod
    def totals_of(self, X: Any) -> np.ndarray:
        """Of another table."""

    @abstractmethod
    def updated_totals(self, tile: Tile, donors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """float64 (repeats, slots, rows, outputs), and for each of those rows whether anything changed."""

    @abstractmethod
    def exact_totals(self, tile: Tile, donors: np.ndarray) -> np.ndarray:
        """The same totals in any memory order, as the model adds them."""

    @abstractmethod
    def exact_row_totals(
        self, feature_groups: np.ndarray, rows: np.ndarray, donors: np.ndarray
    ) -> np.ndarray:
        """As the model adds them, for ordered pairs of a feature group and a row, and one repeat's donors."""

    def baseline(self, requests: Sequence[Request]) -> Predictions:
        return {request: self.from_totals(request, self.baseline_totals, slice(None)) for request in requests}

    def from_totals(self, request: Request, totals: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        """The predictions that the model makes of the totals of these rows."""
        totals = totals.astype(self.baseline_totals.dtype, copy=False)
        if request.method == "decision_function":
            return totals
        if self.divisors is not None:
            totals = totals / self.divisors[rows]
        if request.needs == "labels":
            return self.link.labels(totals)
        predicted = self.link.response(totals)
        if request.needs == "values" and predicted.shape[-1] == 1:
            return predicted[..., 0]
        return predicted

    def tiling(self, n_repeats: int, may_cut_rows: bool, runner: Runner) -> Tiling:
        row_bytes = 8 * self.baseline_totals.shape[1]
        n_used = max(1, len(self.used_feature_groups))
        if may_cut_rows:
            # Blocks of rows decide the order of sums, so they must not depend on the number of threads.
            tile_bytes = int(np.clip(self.n_bytes // 8, 2 * MEGABYTE, 4 * MEGABYTE))
            batch_size = _even_batch_size(n_repeats, LANES)
            n_cells = tile_bytes // (row_bytes * batch_size)
            block_rows = min(int(np.clip(n_cells // n_used, 16, self.most_block_rows)), self.n_rows)
            n_slots = n_cells // block_rows
        else:
            tile_bytes = max(self.n_bytes // 2, 8 * MEGABYTE) // runner.n_threads
            n_shuffles = tile_bytes // (row_bytes * self.n_rows)
            batch_size = _even_batch_size(n_repeats, int(np.clip(n_shuffles, 1, LANES)))
            block_rows = self.n_rows
            n_slots = min(n_shuffles // batch_size, ceil(n_used / runner.n_threads))
        parts = spans(len(self.used_feature_groups), max(1, n_slots))
        blocks = [self.used_feature_groups[part] for part in parts]
        return Tiling(batch_size, blocks, spans(self.n_rows, block_rows))

    def predict(
        self, tile: Tile, donors: np.ndarray, requests: Sequence[Request], exactly: bool
    ) -> Iterator[ShuffledPredictions]:
        only_labels = all(request.needs == "labels" for request in requests)
        if self.largest_sum > 0 and not only_labels and (exactly or self.rounding_shows):
            totals = self.exact_totals(tile, donors)
            for repeat, slots in _cache_sized_parts(totals):
                exact = np.ascontiguousarray(totals[repeat, slots])
                predictions = {request: self.from_totals(request, exact, tile.rows) for request in requests}
                yield ShuffledPredictions(repeat, slots, predictions)
            return

        totals, is_changed = self.updated_totals(tile, donors)
        for repeat, slots in _cache_sized_parts(totals):
            part = Tile(tile.feature_groups[slots], tile.rows)
            predictions = {}
            for request in requests:
                predictions[request] = self._from_updated_totals(
                    request, part, totals[repeat, slots], is_changed[repeat, slots], donors[repeat]
                )
            yield ShuffledPredictions(repeat, slots, predictions)

    def _from_updated_totals(
        self, request: Request, tile: Tile, totals: np.ndarray, is_changed: np.ndarray, donors: np.ndarray
    ) -> np.ndarray:
        """One repeat's predictions. Rows that rounding could decide are added up again."""
        is_doubtful: np.ndarray | None
        if request.needs == "labels":
            predicted, is_doubtful = self.quick_labels(totals, tile.rows)
        else:
            predicted = self.from_totals(request, totals, tile.rows)
            is_doubtful = self._doubtful_rows(request, predicted)
        if is_doubtful is None or not is_doubtful.any():
            return predicted

        slots, positions = np.nonzero(is_doubtful)
        rows = tile.rows.start + positions
        exact = self.baseline_totals[rows]
        changed = is_changed[slots, positions]
        if changed.any():
            exact[changed] = self.exact_row_totals(tile.feature_groups[slots[changed]], rows[changed], donors)
        if predicted is totals:
            predicted = predicted.copy()  # other requests read the same totals
        predicted[slots, positions] = self.from_totals(request, exact, rows)
        return predicted

    def _doubtful_rows(self, request: Request, predicted: np.ndarray) -> np.ndarray | None:
        if self.largest_sum == 0:
            return None
        has_link = self.link.response is not identity
        if request.needs == "ranks":
            is_squeezed = has_link and request.method == "predict_proba"
            return rounding.near_ties(predicted, self.tolerance, is_squeezed)
        if request.needs == "probabilities" and not has_link:
            return rounding.nearly_certain(predicted, self.tolerance)
        return None

    def quick_labels(self, totals: np.ndarray, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """Each row's label, and whether rounding might have decided it."""
        is_vote = self.link.response is identity and not self.link.labels_from_totals
        if is_vote and totals.shape[-1] == 1:
            # The total counts the votes for the second class, which wins with more than half.
            n_votes = 1 if self.divisors is None else self.divisors[rows]
            totals = totals - 0.5 * n_votes
        return rounding.pick_labels(totals, self.tolerance)

    @property
    def is_float32(self) -> bool:
        return self.baseline_totals.dtype == np.float32

    @property
    def tolerance(self) -> float:
        """How far rounding may move an updated total."""
        return self.largest_sum * (1e-6 if self.is_float32 else 1e-13)

    @property
    def rounding_shows(self) -> bool:
        """As for a target of 1e9 plus small differences, in which the totals' last bits matter."""
        # Sums may be this many times the range of the totals before their last bits show in a score.
        headroom = 10 if self.is_float32 else 1e6
        return self.largest_sum / headroom > self._smallest_range

    @cached_property
    def _smallest_range(self) -> float:
        return float(np.ptp(self.baseline_totals, axis=0).min())

    def updates_are_right(self) -> bool:
        """Whether, for a small shuffle, updating the totals gives what adding them up afresh does."""
        rng = np.random.default_rng(0)
        feature_groups = np.sort(rng.permutation(self.used_feature_groups)[:8])
        donors = rng.integers(self.n_rows, size=(1, 1, self.n_rows), dtype=np.uint32)
        updated, _ = self.updated_totals(Tile(feature_groups, slice(0, min(16, self.n_rows))), donors)
        slots, rows = np.indices(updated.shape[1:3]).reshape(2, -1)
        exact = self.exact_row_totals(feature_groups[slots], rows, donors[0])
        return bool((np.abs(updated[0, slots, rows] - exact) <= 100 * self.tolerance).all())


def _even_batch_size(n_repeats: int, most: int) -> int:
    """The size that cuts the repeats into the fewest batches, all about equal."""
    n_batches = ceil(n_repeats / most)
    return ceil(n_repeats / n_batches)


def _cache_sized_parts(totals: np.ndarray) -> Iterator[tuple[int, slice]]:
    """Each repeat, with so few slots at a time that a score's temporary arrays stay in cache."""
    n_repeats, n_slots = totals.shape[:2]
    slots_at_once = max(1, 2**17 // totals[0, 0].size)
    return product(range(n_repeats), spans(n_slots, slots_at_once))
