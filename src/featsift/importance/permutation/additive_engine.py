"""What the fast paths share: from a model's changed totals to predictions that rounding cannot upset.

Adding a change to a total rounds differently from adding everything up again. Three rules keep that out of
the scores:

- For labels, ranks and probabilities of 0 or 1, the few rows that rounding could decide are added up again
  in the model's own order.
- All rows are, for a scorer of which nothing is known, since it may compare, round or rank predictions.
- All rows are, if the rounding errors are not small beside the differences between predictions.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from featsift.importance.permutation.measuring import MEGABYTE, Engine, Plan, Predictions
from featsift.importance.permutation.tallies import Request
from featsift.models.imported.models import Link, identity
from featsift.models.trees.routing.lanes import LANES
from featsift.runtime.jit import kernel
from featsift.runtime.parallel import Runner, spans

# Totals that are scored at once: the scores' temporary arrays should stay in cache.
SCORED_CELLS = 2**17
# Among more rows than this, two that swap ranks move a score by less than float32 can tell.
FLOAT32_RANKED_ROWS = 2_500
# Sums may be this many times the range of the totals before their last bits show in a score.
FLOAT64_HEADROOM, FLOAT32_HEADROOM = 1e6, 10


class AdditiveEngine(Engine):
    link: Link
    exact: np.ndarray  # (rows, outputs): the model's own totals, in its own precision
    divisors: np.ndarray | None = None  # (rows, 1)
    magnitude: float  # a bound on any partial sum; 0 where sums never round
    most_block_rows = 2048
    active: np.ndarray  # the units that the model uses

    @abstractmethod
    def changed_totals(
        self, units: np.ndarray, rows: slice, donors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """float64 (repeats, units, rows, outputs), and for each row whether anything in it changed."""

    @abstractmethod
    def exact_totals(self, units: np.ndarray, rows: np.ndarray, donors: np.ndarray) -> np.ndarray:
        """As the model adds them, for each pair of a unit and a row, in order. `donors` is (ways, rows)."""

    @abstractmethod
    def all_exact_totals(self, units: np.ndarray, rows: slice, donors: np.ndarray) -> np.ndarray:
        """(repeats, units, rows, outputs) in any memory order, as the model adds them."""

    def baseline(self, requests: Sequence[Request]) -> Predictions:
        return {request: self.respond(request, self.exact, slice(None)) for request in requests}

    def respond(self, request: Request, totals: np.ndarray, rows: Any) -> np.ndarray:
        totals = totals.astype(self.exact.dtype, copy=False)
        if request.method == "decision_function":
            return totals
        if self.divisors is not None:
            totals = totals / self.divisors[rows]
        if request.needs == "labels":
            return self.link.labels(totals)
        assert self.link.response is not None
        found = self.link.response(totals)
        return found[..., 0] if request.needs == "values" and found.shape[-1] == 1 else found

    def plan(self, n_repeats: int, by_blocks: bool, runner: Runner) -> Plan:
        n_rows, n_outputs = self.exact.shape
        if by_blocks:
            # Blocks of rows decide the order of sums, so they must not depend on the number of threads.
            tile_bytes = int(np.clip(self.n_bytes // 8, 2 * MEGABYTE, 4 * MEGABYTE))
            most_repeats = LANES
        else:
            tile_bytes = max(self.n_bytes // 2, 8 * MEGABYTE) // runner.n_threads
            most_repeats = tile_bytes // (8 * n_outputs * n_rows)
        n_rounds = -(-n_repeats // int(np.clip(most_repeats, 1, LANES)))
        at_once = -(-n_repeats // n_rounds)
        cells = tile_bytes // (8 * n_outputs * at_once)
        block = (
            int(np.clip(cells // max(1, len(self.active)), 16, self.most_block_rows)) if by_blocks else n_rows
        )
        n_feature_groups = max(1, cells // min(block, n_rows))
        if not by_blocks:
            n_feature_groups = min(n_feature_groups, max(1, -(-len(self.active) // runner.n_threads)))
        return Plan(
            at_once,
            [self.active[part] for part in spans(len(self.active), n_feature_groups)],
            spans(n_rows, block),
        )

    def predict(
        self, units: np.ndarray, rows: slice, donors: np.ndarray, requests: Sequence[Request], exactly: bool
    ) -> Iterator[tuple[int, slice, Predictions]]:
        only_labels = all(request.needs == "labels" for request in requests)
        sums_round = self.magnitude > 0
        if sums_round and not only_labels and (exactly or self.rounding_shows):
            totals = self.all_exact_totals(units, rows, donors)
            for repeat, part in _scored_parts(totals):
                exact = np.ascontiguousarray(totals[repeat, part])
                yield repeat, part, {request: self.respond(request, exact, rows) for request in requests}
        else:
            totals, touched = self.changed_totals(units, rows, donors)
            for repeat, part in _scored_parts(totals):
                given = totals[repeat, part], touched[repeat, part], units[part], rows, donors[repeat]
                yield repeat, part, {request: self._settled(request, *given) for request in requests}

    def _settled(
        self,
        request: Request,
        totals: np.ndarray,
        touched: np.ndarray,
        units: np.ndarray,
        rows: slice,
        donors: np.ndarray,
    ) -> np.ndarray:
        if request.needs == "labels":
            found, doubtful = self.quick_labels(totals, rows)
        else:
            found = self.respond(request, totals, rows)
            if self.magnitude == 0:
                return found
            if request.needs == "ranks":
                doubtful = self._near_ties(request, found)
            elif request.needs == "probabilities" and self.link.response is identity:
                doubtful = np.zeros(found.shape[:-1], bool)
                _mark_nearly_certain(found.ravel(), found.shape[-1], self._tolerance(), doubtful.ravel())
            else:
                return found
        if doubtful.any():
            slots, positions = np.nonzero(doubtful)
            chosen, moved = rows.start + positions, touched[slots, positions]
            exact = self.exact[chosen]
            if moved.any():
                exact[moved] = self.exact_totals(units[slots[moved]], chosen[moved], donors)
            found = found.copy() if found is totals else found
            found[slots, positions] = self.respond(request, exact, chosen)
        return found

    @property
    def rounding_shows(self) -> bool:
        """As for a target of 1e9 plus small differences, in which the totals' last bits matter."""
        headroom = FLOAT32_HEADROOM if self.exact.dtype == np.float32 else FLOAT64_HEADROOM
        return self.magnitude / headroom > self._smallest_range

    @cached_property
    def _smallest_range(self) -> float:
        return float(np.ptp(self.exact, axis=0).min())

    def updates_hold(self) -> bool:
        """Whether, for a small shuffle, updating the totals gives what adding them up afresh does."""
        rng = np.random.default_rng(0)
        units = np.sort(rng.permutation(self.active)[:8])
        donors = rng.integers(self.n_rows, size=(1, 1, self.n_rows), dtype=np.uint32)
        totals = self.changed_totals(units, slice(0, min(16, self.n_rows)), donors)[0][0]
        slots, rows = np.indices(totals.shape[:2]).reshape(2, -1)
        exact = self.exact_totals(units[slots], rows, donors[0])
        return bool((np.abs(totals[slots, rows] - exact) <= 100 * self._tolerance()).all())

    def quick_labels(self, totals: np.ndarray, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each row's label, and whether rounding might have decided it."""
        labels, doubtful = np.empty(totals.shape[:-1], np.int32), np.empty(totals.shape[:-1], bool)
        if totals.shape[-1] == 1 and self.link.response is identity and not self.link.labels_from_totals:
            totals = totals - 0.5 * (1 if self.divisors is None else self.divisors[rows])  # shares of class 1
        # With one output, a total of exactly zero is left to the model's own rule.
        tolerance = self._tolerance() or (0.0 if totals.shape[-1] == 1 else -1.0)
        flat = totals.astype(np.float64, copy=False).ravel()
        _pick_labels(flat, totals.shape[-1], tolerance, labels.ravel(), doubtful.ravel())
        return labels, doubtful

    def _tolerance(self) -> float:
        return self.magnitude * (1e-6 if self.exact.dtype == np.float32 else 1e-13)

    def _near_ties(self, request: Request, found: np.ndarray) -> np.ndarray:
        """The rows whose figure for some class is within rounding of another row's."""
        scores = np.moveaxis(found if found.shape[-1] > 2 else found[..., -1:], -1, 1)
        tolerance = self._tolerance()
        if found.dtype == np.float32 and found.shape[1] > FLOAT32_RANKED_ROWS:
            tolerance = 0.0
        ordered = np.sort(scores)
        lower, upper = ordered[..., :-1], ordered[..., 1:]
        reach: Any = tolerance
        if request.method == "predict_proba" and self.link.response is not identity:
            # The link squeezes rounding errors together with the totals.
            reach = (4 * tolerance * (1 - lower) + 4 * np.finfo(found.dtype).eps * bool(tolerance)) * upper
        near = upper - lower <= reach
        doubtful = np.zeros(found.shape[:2], bool)
        for slot, output in zip(*np.nonzero(near.any(axis=-1)), strict=True):
            marked = np.append(near[slot, output], False)
            marked[1:] |= near[slot, output]
            doubtful[slot, np.argsort(scores[slot, output])[marked]] = True
        return doubtful


def _scored_parts(totals: np.ndarray) -> Iterator[tuple[int, slice]]:
    """Each repeat, with its units a few at a time."""
    n_repeats, n_feature_groups = totals.shape[:2]
    return product(range(n_repeats), spans(n_feature_groups, max(1, SCORED_CELLS // totals[0, 0].size)))


@kernel
def _mark_nearly_certain(
    probabilities: np.ndarray, n_outputs: int, tolerance: float, doubtful: np.ndarray
) -> None:
    """The rows in which a share of votes has just missed 0 or 1, which a logarithm would magnify."""
    for at in range(len(probabilities)):
        # At most one of the two factors is small.
        distance = abs(probabilities[at] * (1 - probabilities[at]))
        if (distance > 0) & (distance <= tolerance):
            doubtful[at // n_outputs] = True


@kernel
def _pick_labels(
    totals: np.ndarray, n_outputs: int, tolerance: float, labels: np.ndarray, doubtful: np.ndarray
) -> None:
    """The first largest output, or the side of zero that a single one is on; and whether that was close."""
    if n_outputs == 1:
        for at in range(len(labels)):
            labels[at], doubtful[at] = totals[at] > 0, abs(totals[at]) <= tolerance
    elif n_outputs == 2:
        for at in range(len(labels)):
            lead = totals[np.uint64(2 * at + 1)] - totals[np.uint64(2 * at)]
            labels[at], doubtful[at] = lead > 0, abs(lead) <= tolerance
    else:
        for at in range(len(labels)):
            label, best, second = 0, -np.inf, -np.inf
            for output in range(n_outputs):
                total = totals[np.uint64(at * n_outputs + output)]
                lesser = total if total < best else best
                second = lesser if lesser > second else second
                label = output if total > best else label
                best = total if total > best else best
            labels[at], doubtful[at] = label, best - second <= tolerance
