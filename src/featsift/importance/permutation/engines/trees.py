"""The engine for trees: only the rows that a shuffle moves are sent down again."""

from math import ceil
from typing import Any

import numpy as np

from featsift.dataset.binning.codes import Codes, code_type
from featsift.importance.permutation.engines.additive import AdditiveEngine
from featsift.importance.permutation.engines.base import Tile, permutation_of, slots_in
from featsift.models.imported.bags import unpacked
from featsift.models.imported.models import TreeModel
from featsift.models.trees.format import FEATURE, LEAF, LEFT, Trees
from featsift.models.trees.routing.reroute import (
    Shuffled,
    add_leaf_changes,
    add_leaves_in_order,
    gather_codes,
)
from featsift.models.trees.routing.walk import sum_leaves
from featsift.runtime.parallel import Runner, spans


class TreeEngine(AdditiveEngine):
    path = "trees"
    most_block_rows = 512  # a row is much work, and threads need tasks to share

    def __init__(
        self,
        model: TreeModel,
        codes: Codes,
        n_rows: int,
        feature_group_of_column: np.ndarray,
        n_feature_groups: int,
        n_bytes: int,
        runner: Runner,
        in_bag: np.ndarray | None = None,
    ) -> None:
        """With `in_bag`, packed bits (trees, rows), a row is predicted by the trees that never saw it."""
        self.model = model
        self.link = model.link
        self.codes = codes
        self.n_rows = n_rows
        self.n_feature_groups = n_feature_groups
        self.n_bytes = n_bytes
        self.in_bag = np.empty((0, 0), np.uint8) if in_bag is None else in_bag
        self.feature_group_of_feature = feature_group_of_column[model.column_of_feature].astype(np.int32)
        self.split_features = _split_features(model.trees)
        self.used_feature_groups = np.setdiff1d(self.feature_group_of_feature[self.split_features], [-1])
        self.depth = _depth(model.trees)
        self.largest_sum = _largest_sum(model)

        blocks = spans(n_rows, min(2**13, ceil(n_rows / runner.n_threads)))
        self.baseline_totals = np.concatenate(list(runner.local.map(self._add_up_block, blocks)))
        if in_bag is not None:
            self.divisors = np.zeros((n_rows, 1))
            for bits in in_bag:
                self.divisors[:, 0] += ~unpacked(bits, n_rows)
        elif model.divisor != 1:
            self.divisors = np.full((n_rows, 1), float(model.divisor))

    @property
    def rounding_shows(self) -> bool:
        # In float32 every tree's addition rounds, and hundreds of such errors pile up.
        return self.is_float32 or super().rounding_shows

    def totals_of(self, X: Any) -> np.ndarray:
        return self.model.totals(self.model.encode(X), np.arange(X.shape[0], dtype=np.uint32))

    def updated_totals(self, tile: Tile, donors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        before = self.baseline_totals[tile.rows].astype(np.float64, copy=False)
        totals = np.tile(before, (len(donors), len(tile.feature_groups), 1, 1))
        model = self.model
        shuffled = self._shuffled(tile, donors)
        first_row = tile.rows.start
        is_changed = add_leaf_changes(
            model.trees, model.first_output, self.depth, self.codes, shuffled, self.in_bag, first_row, totals
        )
        return totals, is_changed

    def exact_totals(self, tile: Tile, donors: np.ndarray) -> np.ndarray:
        before = self.baseline_totals[tile.rows]
        totals = np.empty((*before.shape, len(donors), len(tile.feature_groups)), before.dtype)
        model = self.model
        totals[:] = model.start[:, None, None]
        shuffled = self._shuffled(tile, donors)
        first_row = tile.rows.start
        add_leaves_in_order(
            model.trees, model.first_output, self.depth, self.codes, shuffled, self.in_bag, first_row, totals
        )
        return totals.transpose(2, 3, 0, 1)

    def _shuffled(self, tile: Tile, donors: np.ndarray) -> Shuffled:
        slot_of_feature = slots_in(tile, self.feature_group_of_feature, self.n_feature_groups)
        features = self.split_features[slot_of_feature[self.split_features] >= 0]
        return Shuffled(features, slot_of_feature, donors, permutation_of(tile.feature_groups, donors))

    def exact_row_totals(
        self, feature_groups: np.ndarray, rows: np.ndarray, donors: np.ndarray
    ) -> np.ndarray:
        n_features = len(self.feature_group_of_feature)
        donor_rows = donors[permutation_of(feature_groups, donors), rows]
        rows_at_once = max(64, 2**19 // max(1, n_features))  # bounds the codes that are copied
        totals = []
        for part in spans(len(rows), rows_at_once):
            positions = np.arange(part.stop - part.start, dtype=np.uint32)
            shuffled = np.empty((n_features, len(positions)), code_type(self.codes))
            gather_codes(
                self.codes,
                self.feature_group_of_feature,
                feature_groups[part],
                rows[part],
                donor_rows[part],
                shuffled,
            )
            totals.append(self._add_up(shuffled, positions, rows[part]))
        return np.concatenate(totals)

    def _add_up_block(self, block: slice) -> np.ndarray:
        rows = np.arange(block.start, block.stop, dtype=np.uint32)
        return self._add_up(self.codes, rows, rows)

    def _add_up(self, codes: Codes, positions: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The totals of the table's `rows`, which are at `positions` in `codes`."""
        if len(self.in_bag) == 0:
            return self.model.totals(codes, positions)
        trees = self.model.trees
        totals = np.zeros((len(rows), len(self.model.start)))
        byte_of_row = rows >> 3
        bit_of_row = (1 << (rows & 7)).astype(np.uint8)
        for tree, bits in enumerate(self.in_bag):
            unseen = np.flatnonzero((bits[byte_of_row] & bit_of_row) == 0)
            unseen_totals = totals[unseen]
            one_tree = trees._replace(roots=trees.roots[tree : tree + 1])
            sum_leaves(one_tree, codes, positions[unseen], unseen_totals)
            totals[unseen] = unseen_totals
        return totals


def _split_features(trees: Trees) -> np.ndarray:
    """The features that some split tests. A leaf's feature is -1."""
    n_splits = np.bincount(trees.nodes[:, FEATURE] + 1)[1:]
    return np.flatnonzero(n_splits).astype(np.int32)


def _depth(trees: Trees) -> int:
    """Of the deepest tree."""
    depth = 0
    nodes = trees.roots
    while True:
        splits = nodes[trees.nodes[nodes, FEATURE] != LEAF]
        if len(splits) == 0:
            return depth
        left = trees.nodes[splits, LEFT]
        nodes = np.concatenate([left, left + 1])
        depth += 1


def _largest_sum(model: TreeModel) -> float:
    """The start plus each tree's largest leaf; or 0 if adding them up never rounds."""
    trees = model.trees
    is_leaf = trees.nodes[:, FEATURE] == LEAF
    node_sizes = np.zeros(len(is_leaf))
    is_whole = not model.start.any() and model.start.dtype == np.float64
    for output_values in trees.values.T:
        leaf_values = np.where(is_leaf, output_values, 0)
        np.maximum(node_sizes, np.abs(leaf_values), out=node_sizes)
        is_whole = is_whole and bool((leaf_values == leaf_values.round()).all())
    tree_sizes = np.maximum.reduceat(node_sizes, trees.roots)
    bound = float(np.bincount(model.first_output, tree_sizes).max() + np.abs(model.start).max())
    # Fully grown classification trees hold only ones and zeros, and whole numbers add up exactly.
    return 0.0 if is_whole and bound < 2**50 else bound
