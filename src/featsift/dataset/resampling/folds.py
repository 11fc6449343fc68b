"""Dividing rows into training rows and held-out rows, with related rows on the same side."""

from math import ceil

import numpy as np

Split = tuple[np.ndarray, np.ndarray]  # training rows, held-out rows

# Past this many rows, arrays with an entry for each are kept narrow, and sorting is avoided.
MANY_ROWS = 1 << 20


def dealt_folds(
    n_rows: int, strata: np.ndarray | None, groups: np.ndarray | None, n_folds: int, rng: np.random.Generator
) -> list[Split]:
    """Deal rows or groups to the folds in turn, stratum by stratum and the largest groups first."""
    if groups is None and n_rows > MANY_ROWS:
        fold_of_row = _deal_rows(n_rows, strata, n_folds, rng)
    else:
        fold_of_row = _deal_groups(np.arange(n_rows) if groups is None else groups, strata, n_folds, rng)
    return [(_positions(fold_of_row != fold), _positions(fold_of_row == fold)) for fold in range(n_folds)]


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


def stratum_members(strata: np.ndarray) -> list[np.ndarray]:
    """The ascending rows of each stratum that has any."""
    ends = np.cumsum(np.bincount(strata))
    order = np.argsort(strata.astype(np.min_scalar_type(len(ends))), kind="stable").astype(np.uint32)
    return [rows for rows in np.split(order, ends) if len(rows)]


def _positions(is_chosen: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(is_chosen)
    return rows.astype(np.int32) if MANY_ROWS < len(is_chosen) < 2**31 else rows
