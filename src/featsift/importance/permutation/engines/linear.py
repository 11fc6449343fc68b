"""The engine for linear models: a shuffle changes the margin by one feature group's terms."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from featsift.importance.permutation.engines.additive import AdditiveEngine
from featsift.importance.permutation.engines.base import MEGABYTE, Tile, permutation_of, slots_in
from featsift.models.imported.encoding import as_numbers
from featsift.models.imported.models import ImportedLinear
from featsift.runtime.jit import kernel


class LinearEngine(AdditiveEngine):
    path = "linear"

    def __init__(
        self,
        model: ImportedLinear,
        X: Any,
        feature_group_of_column: np.ndarray,
        n_feature_groups: int,
        n_bytes: int,
    ) -> None:
        self.model = model
        self.link = model.link
        self.X = _as_floats(X)  # dense in any order, or CSR
        self.n_rows = X.shape[0]
        self.n_feature_groups = n_feature_groups
        self.n_bytes = n_bytes
        self.coef = np.array(model.coef.T, np.float64, order="C")
        is_used = self.coef.any(axis=1)
        self.feature_group_of_column = np.where(is_used, feature_group_of_column, -1).astype(np.int32)
        self.used_feature_groups = np.setdiff1d(self.feature_group_of_column, [-1])
        self.baseline_totals = np.ascontiguousarray(model.totals(self.X))

        row_bytes = 12 * self.X.nnz // self.n_rows + 1 if sparse.issparse(self.X) else 8 * self.X.shape[1]
        # A multiple of 64 rows: BLAS may round a row's sum differently in what is left over after its blocks.
        self.product_rows = max(1, MEGABYTE // row_bytes // 64) * 64

        sample = self.X[:: max(1, self.n_rows // 1000)]
        largest_terms = (abs(sample) @ np.abs(self.coef)).max()
        largest_total = np.abs(self.baseline_totals).max()
        self.largest_sum = float(max(largest_terms, largest_total) + np.abs(model.intercept).max())

    def totals_of(self, X: Any) -> np.ndarray:
        return self.model.totals(_as_floats(X))

    def updated_totals(self, tile: Tile, donors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slots = slots_in(tile, self.feature_group_of_column, self.n_feature_groups)
        permutations = permutation_of(tile.feature_groups, donors)
        before = self.baseline_totals[tile.rows].astype(np.float64)
        totals = np.tile(before, (len(donors), len(tile.feature_groups), 1, 1))
        is_changed = np.zeros(totals.shape[:3], bool)
        X = self.X
        if sparse.issparse(X):
            _swap_sparse_terms(
                X.indptr,
                X.indices,
                X.data,
                self.coef,
                slots,
                permutations,
                donors,
                tile.rows.start,
                totals,
                is_changed,
            )
        else:
            _swap_dense_terms(X, self.coef, slots, permutations, donors, tile.rows.start, totals, is_changed)
        return totals, is_changed

    def exact_totals(self, tile: Tile, donors: np.ndarray) -> np.ndarray:
        totals, is_changed = self.updated_totals(tile, donors)
        for repeat, slot in np.argwhere(is_changed.any(axis=-1)):
            changed = np.flatnonzero(is_changed[repeat, slot])
            feature_groups = np.full(len(changed), tile.feature_groups[slot])
            rows = tile.rows.start + changed
            totals[repeat, slot, changed] = self.exact_row_totals(feature_groups, rows, donors[repeat])
        return totals

    def exact_row_totals(
        self, feature_groups: np.ndarray, rows: np.ndarray, donors: np.ndarray
    ) -> np.ndarray:
        totals = np.empty((len(rows), self.baseline_totals.shape[1]), self.baseline_totals.dtype)
        blocks = rows // self.product_rows
        # One matrix product serves each run of pairs that share a feature group and a block of rows.
        run_starts = np.flatnonzero((np.diff(feature_groups) != 0) | (np.diff(blocks) != 0)) + 1
        for first, last in pairwise([0, *run_starts, len(rows)]):
            feature_group = feature_groups[first]
            start = blocks[first] * self.product_rows
            block = slice(start, start + self.product_rows)
            block_donors = donors[permutation_of(feature_group, donors), block]
            shuffled = self._shuffled_block(block, block_donors, feature_group)
            totals[first:last] = self.model.totals(shuffled)[rows[first:last] - start]
        return totals

    def _shuffled_block(self, rows: slice, donors: np.ndarray, feature_group: int) -> Any:
        is_shuffled = self.feature_group_of_column == feature_group
        if sparse.issparse(self.X):
            own = self.X[rows].copy()
            own.data[is_shuffled[own.indices]] = 0
            donated = self.X[donors]
            donated.data[~is_shuffled[donated.indices]] = 0
            return own + donated
        block = self.X[rows].copy(order="K")
        block[:, is_shuffled] = self.X[np.ix_(donors, is_shuffled)]
        return block


def _as_floats(X: Any) -> Any:
    """As scikit-learn reads a table: float32 only if every column is."""
    dtypes = [X.dtype] if isinstance(X, np.ndarray) or sparse.issparse(X) else getattr(X, "dtypes", [None])
    is_float32 = all(str(dtype).lower() == "float32" for dtype in set(dtypes))
    return as_numbers(X, np.float32 if is_float32 else np.float64)


@kernel
def _swap_dense_terms(
    X: np.ndarray,
    coef: np.ndarray,
    slot_of_column: np.ndarray,
    permutation_of_slot: np.ndarray,
    donors: np.ndarray,
    first_row: int,
    totals: np.ndarray,
    is_changed: np.ndarray,
) -> None:
    """Add `(the donor's value - the row's own) * coef` of each shuffled column to its slot's totals."""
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
                permutation = np.uint32(permutation_of_slot[slot])
                for offset in range(count):
                    row = np.uint64(first_row + start + offset)
                    donor = donors[repeat, permutation, row]
                    changes[offset] = np.float64(X[donor, column]) - X[row, column]
                for offset in range(count):
                    is_changed[repeat, slot, np.uint64(start + offset)] |= changes[offset] != 0
                for output in range(n_outputs):
                    weight = coef[column, output]
                    for offset in range(count):
                        totals[repeat, slot, np.uint64(start + offset), output] += changes[offset] * weight


@kernel
def _swap_sparse_terms(
    row_starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    coef: np.ndarray,
    slot_of_column: np.ndarray,
    permutation_of_slot: np.ndarray,
    donors: np.ndarray,
    first_row: int,
    totals: np.ndarray,
    is_changed: np.ndarray,
) -> None:
    """For a CSR matrix, take each row's own shuffled terms out of the totals, and put its donors' in."""
    n_repeats, _, n_rows, n_outputs = totals.shape
    for repeat in range(n_repeats):
        for position in range(n_rows):
            row = first_row + position
            for cell in range(row_starts[row], row_starts[row + 1]):
                slot = slot_of_column[columns[cell]]
                if slot >= 0:
                    is_changed[repeat, slot, position] = True
                    for output in range(n_outputs):
                        totals[repeat, slot, position, output] -= values[cell] * coef[columns[cell], output]
            for permutation in range(donors.shape[1]):
                donor = donors[repeat, permutation, row]
                for cell in range(row_starts[donor], row_starts[donor + 1]):
                    slot = slot_of_column[columns[cell]]
                    if slot >= 0 and permutation_of_slot[slot] == permutation:
                        is_changed[repeat, slot, position] = True
                        for output in range(n_outputs):
                            term = values[cell] * coef[columns[cell], output]
                            totals[repeat, slot, position, output] += term
