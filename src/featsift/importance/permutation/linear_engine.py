"""The fast path for linear models: a shuffle changes the margin by one unit's terms."""

from typing import Any

import numpy as np
from scipy import sparse

from featsift.importance.permutation.additive_engine import MEGABYTE, AdditiveEngine
from featsift.models.imported.models import ImportedLinear
from featsift.runtime.jit import kernel


class LinearEngine(AdditiveEngine):
    path = "linear"

    def __init__(
        self,
        model: ImportedLinear,
        numbers: Any,
        feature_group_of_column: np.ndarray,
        n_feature_groups: int,
        n_bytes: int,
    ) -> None:
        """`numbers` is a dense matrix of floats in any order, or CSR."""
        self.model, self.numbers, self.link, self.n_feature_groups, self.n_bytes = (
            model,
            numbers,
            model.link,
            n_feature_groups,
            n_bytes,
        )
        self.coef = np.array(model.coef.T, np.float64, order="C")
        self.feature_group_of_column = np.where(self.coef.any(axis=1), feature_group_of_column, -1).astype(
            np.int32
        )
        self.active = np.setdiff1d(self.feature_group_of_column, [-1])
        self.exact = np.ascontiguousarray(model.totals(numbers))
        self.n_rows = n_rows = numbers.shape[0]
        row_bytes = 12 * numbers.nnz // n_rows + 1 if sparse.issparse(numbers) else 8 * numbers.shape[1]
        # A multiple of 64 rows: BLAS may round a row's sum differently in what is left over after its blocks.
        self.block = max(1, MEGABYTE // row_bytes // 64) * 64
        sample = abs(numbers[:: max(1, n_rows // 1000)]) @ np.abs(self.coef)
        self.magnitude = float(max(sample.max(), np.abs(self.exact).max()) + np.abs(model.intercept).max())

    def changed_totals(
        self, units: np.ndarray, rows: slice, donors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        slot_of_unit = np.full(self.n_feature_groups + 1, -1, np.int32)
        slot_of_unit[units] = np.arange(len(units))
        slots, before = slot_of_unit[self.feature_group_of_column], self.exact[rows].astype(np.float64)
        ways = (units % donors.shape[1]).astype(np.int32)
        totals = np.tile(before, (len(donors), len(units), 1, 1))
        touched = np.zeros(totals.shape[:3], bool)
        numbers = self.numbers
        if sparse.issparse(numbers):
            cells = numbers.indptr, numbers.indices, numbers.data
            _swap_sparse_terms(*cells, self.coef, slots, ways, donors, rows.start, totals, touched)
        else:
            _swap_dense_terms(numbers, self.coef, slots, ways, donors, rows.start, totals, touched)
        return totals, touched

    def all_exact_totals(self, units: np.ndarray, rows: slice, donors: np.ndarray) -> np.ndarray:
        totals, touched = self.changed_totals(units, rows, donors)
        for repeat, slot in zip(*np.nonzero(touched.any(axis=-1)), strict=True):
            moved = np.flatnonzero(touched[repeat, slot])
            unit = np.full(len(moved), units[slot])
            totals[repeat, slot, moved] = self.exact_totals(unit, rows.start + moved, donors[repeat])
        return totals

    def exact_totals(self, units: np.ndarray, rows: np.ndarray, donors: np.ndarray) -> np.ndarray:
        totals = np.empty((len(rows), self.exact.shape[1]), self.exact.dtype)
        blocks = rows // self.block
        changes = np.flatnonzero((np.diff(units) != 0) | (np.diff(blocks) != 0)) + 1
        for first, last in zip([0, *changes], [*changes, len(rows)], strict=True):
            unit, start = units[first], blocks[first] * self.block
            block = slice(start, start + self.block)
            mixed = self._mixed(
                block, donors[unit % len(donors), block], self.feature_group_of_column == unit
            )
            totals[first:last] = self.model.totals(mixed)[rows[first:last] - start]
        return totals

    def _mixed(self, rows: slice, donors: np.ndarray, is_shuffled: np.ndarray) -> Any:
        if sparse.issparse(self.numbers):
            own, given = self.numbers[rows].copy(), self.numbers[donors]
            own.data[is_shuffled[own.indices]] = 0
            given.data[~is_shuffled[given.indices]] = 0
            return own + given
        mixed = self.numbers[rows].copy(order="K")
        mixed[:, is_shuffled] = self.numbers[np.ix_(donors, is_shuffled)]
        return mixed


@kernel
def _swap_dense_terms(
    numbers: np.ndarray,
    coef: np.ndarray,
    slot_of_column: np.ndarray,
    way_of_slot: np.ndarray,
    donors: np.ndarray,
    first_row: int,
    totals: np.ndarray,
    touched: np.ndarray,
) -> None:
    n_repeats, _, n_rows, n_outputs = totals.shape
    # Few enough rows for their cache lines to last from one column to the next.
    changes = np.empty(128)
    for repeat in range(n_repeats):
        for start in range(0, n_rows, len(changes)):
            count = len(changes) if start + len(changes) < n_rows else n_rows - start
            for column in range(len(slot_of_column)):
                slot = slot_of_column[column]
                if slot < 0:
                    continue
                way = np.uint32(way_of_slot[slot])
                for at in range(count):
                    row = np.uint64(first_row + start + at)
                    changes[at] = np.float64(numbers[donors[repeat, way, row], column]) - numbers[row, column]
                for at in range(count):
                    touched[repeat, slot, np.uint64(start + at)] |= changes[at] != 0
                for output in range(n_outputs):
                    weight = coef[column, output]
                    for at in range(count):
                        totals[repeat, slot, np.uint64(start + at), output] += changes[at] * weight


@kernel
def _swap_sparse_terms(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    coef: np.ndarray,
    slot_of_column: np.ndarray,
    way_of_slot: np.ndarray,
    donors: np.ndarray,
    first_row: int,
    totals: np.ndarray,
    touched: np.ndarray,
) -> None:
    n_repeats, _, n_rows, n_outputs = totals.shape
    for repeat in range(n_repeats):
        for position in range(n_rows):
            # Way -1 takes the row's own terms out; each other way puts its donor's in.
            for way in range(-1, donors.shape[1]):
                row = first_row + position if way < 0 else donors[repeat, way, first_row + position]
                for cell in range(starts[row], starts[row + 1]):
                    slot = slot_of_column[columns[cell]]
                    if slot >= 0 and (way < 0 or way == way_of_slot[slot]):
                        value = -values[cell] if way < 0 else values[cell]
                        touched[repeat, slot, position] = True
                        for output in range(n_outputs):
                            totals[repeat, slot, position, output] += value * coef[columns[cell], output]
