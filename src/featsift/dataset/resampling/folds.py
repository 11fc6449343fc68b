"""Dividing rows into training rows and held-out rows, with related rows on the same side."""

from collections.abc import Iterator
from math import ceil

import numpy as np

Split = tuple[np.ndarray, np.ndarray]  # training rows, held-out rows

# Past this many rows, arrays with an entry for each are kept narrow, and sorting is avoided.
MANY_ROWS = 1 << 20
# Up to this many, a pass for each stratum is as quick as a sort, and needs a third of the memory.
FEW_STRATA = 16


def dealt_folds(
    n_rows: int, strata: np.ndarray | None, groups: np.ndarray | None, n_folds: int, rng: np.random.Generator
) -> Iterator[Split]:
    """Deal rows or groups to the folds in turn, stratum by stratum and the largest groups first."""
    if groups is None and n_rows > MANY_ROWS:
        fold_of_row = _deal_rows(n_rows, strata, n_folds, rng)
    else:
        fold_of_row = _deal_groups(np.arange(n_rows) if groups is None else groups, strata, n_folds, rng)
    for fold in range(n_folds):
        yield _positions(fold_of_row != fold), _positions(fold_of_row == fold)


def _deal_rows(n_rows: int, strata: np.ndarray | None, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    fold_of_row = np.empty(n_rows, np.min_scalar_type(n_folds))
    n_dealt = 0
    for members in [np.arange(n_rows)] if strata is None else stratum_members(strata):
        turns = np.roll(np.arange(n_folds, dtype=fold_of_row.dtype), -n_dealt)
        fold_of_row[members] = rng.permuted(np.tile(turns, ceil(len(members) / n_folds))[: len(members)])
        n_dealt += len(members)
    return fold_of_row


def _deal_groups(
    groups: np.ndarray, strata: np.ndarray | None, n_folds: int, rng: np.random.Generator
) -> np.ndarray:
    sizes = np.bincount(groups)
    stratum_of_group = np.zeros(len(sizes), np.int64)
    if strata is not None:
        stratum_of_group[groups] = strata
    order = np.lexsort((rng.random(len(sizes)), -sizes, stratum_of_group))
    fold_of_group = np.empty(len(sizes), np.int32)
    fold_of_group[order] = np.arange(len(sizes)) % n_folds
    return fold_of_group[groups]


def forward_folds(
    time_blocks: np.ndarray, groups: np.ndarray | None, n_folds: int, rng: np.random.Generator
) -> list[Split]:
    """Each of the last blocks is held out in turn, after training on those before it."""
    n_blocks = time_blocks.max() + 1
    splits = []
    for block in range(max(1, n_blocks - n_folds), n_blocks):
        is_train, is_test = time_blocks < block, time_blocks == block
        if groups is not None:
            # A third of the block's groups are held out, in the past too.
            present = np.unique(groups[is_test])
            is_unseen = np.isin(groups, rng.choice(present, ceil(len(present) / 3), replace=False))
            is_train, is_test = is_train & ~is_unseen, is_test & is_unseen
        splits.append((_positions(is_train), _positions(is_test)))
    return splits


def stratum_sizes(strata: np.ndarray) -> np.ndarray:
    """As `np.bincount`, which would first copy all rows at 8 bytes each."""
    sizes = np.zeros(int(strata.max(initial=-1)) + 1, np.int64)
    for start in range(0, len(strata), MANY_ROWS):
        sizes += np.bincount(strata[start : start + MANY_ROWS], minlength=len(sizes))
    return sizes


def stratum_members(strata: np.ndarray) -> list[np.ndarray]:
    """The ascending rows of each stratum that has any."""
    sizes = stratum_sizes(strata)
    if len(strata) > MANY_ROWS and len(sizes) <= FEW_STRATA:
        return [_positions(strata == stratum) for stratum in np.flatnonzero(sizes).tolist()]
    order = np.argsort(strata.astype(np.min_scalar_type(len(sizes))), kind="stable").astype(np.uint32)
    return [rows for rows in np.split(order, np.cumsum(sizes)) if len(rows)]


def _positions(is_chosen: np.ndarray) -> np.ndarray:
    if not MANY_ROWS < len(is_chosen) < 2**31:
        return np.flatnonzero(is_chosen)
    rows = np.empty(np.count_nonzero(is_chosen), np.int32)
    n_found = 0
    for start in range(0, len(is_chosen), MANY_ROWS):
        found = start + np.flatnonzero(is_chosen[start : start + MANY_ROWS])
        rows[n_found : n_found + len(found)] = found
        n_found += len(found)
    return rows
