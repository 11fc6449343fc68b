"""The fast path for trees: only the rows that a shuffle moves are sent down again."""

import numpy as np

from featsift.dataset.binning.codes import Codes, code_type
from featsift.importance.permutation.additive_engine import AdditiveEngine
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

# Rows in a task that adds up the trees, and the most codes that are gathered for one.
SUMMED_ROWS = 2**13
GATHERED_CODES = 2**19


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
        self.model, self.codes, self.link, self.n_feature_groups, self.n_bytes = (
            model,
            codes,
            model.link,
            n_feature_groups,
            n_bytes,
        )
        self.n_rows = n_rows
        self.in_bag = np.empty((0, 0), np.uint8) if in_bag is None else in_bag
        self.feature_group_of_feature = feature_group_of_column[model.column_of_feature].astype(np.int32)
        self.tested = _tested_features(model.trees)
        self.active = np.setdiff1d(self.feature_group_of_feature[self.tested], [-1])
        self.depth = _depth(model.trees)
        self.magnitude = _magnitude(model)
        blocks = spans(n_rows, min(SUMMED_ROWS, -(-n_rows // runner.n_threads)))
        self.exact = np.concatenate(list(runner.local.map(_sum_block, blocks, self)))
        if in_bag is not None:
            n_trees = sum((~unpacked(bits, n_rows) for bits in in_bag), np.zeros(n_rows))
            self.divisors = n_trees[:, None]
        elif model.divisor != 1:
            self.divisors = np.full((n_rows, 1), float(model.divisor))

    def changed_totals(
        self, units: np.ndarray, rows: slice, donors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        totals = np.tile(self.exact[rows].astype(np.float64, copy=False), (len(donors), len(units), 1, 1))
        trees, first_output, shuffled = (
            self.model.trees,
            self.model.first_output,
            self._shuffled(units, donors),
        )
        return totals, add_leaf_changes(
            trees, first_output, self.depth, self.codes, shuffled, self.in_bag, rows.start, totals
        )

    def all_exact_totals(self, units: np.ndarray, rows: slice, donors: np.ndarray) -> np.ndarray:
        totals = np.empty((*self.exact[rows].shape, len(donors), len(units)), self.exact.dtype)
        totals[:] = self.model.start[:, None, None]
        trees, first_output, shuffled = (
            self.model.trees,
            self.model.first_output,
            self._shuffled(units, donors),
        )
        add_leaves_in_order(
            trees, first_output, self.depth, self.codes, shuffled, self.in_bag, rows.start, totals
        )
        return totals.transpose(2, 3, 0, 1)

    def _shuffled(self, units: np.ndarray, donors: np.ndarray) -> Shuffled:
        slot_of_unit = np.full(self.n_feature_groups + 1, -1, np.int32)
        slot_of_unit[units] = np.arange(len(units))
        slot_of_feature = slot_of_unit[self.feature_group_of_feature]
        features = self.tested[slot_of_feature[self.tested] >= 0]
        return Shuffled(features, slot_of_feature, donors, (units % donors.shape[1]).astype(np.int32))

    def exact_totals(self, units: np.ndarray, rows: np.ndarray, donors: np.ndarray) -> np.ndarray:
        n_features, parts = len(self.feature_group_of_feature), []
        for part in spans(len(rows), max(64, GATHERED_CODES // max(1, n_features))):
            own, unit = rows[part], units[part]
            mixed = np.empty((n_features, len(own)), code_type(self.codes))
            gather_codes(
                self.codes, self.feature_group_of_feature, unit, own, donors[unit % len(donors), own], mixed
            )
            parts.append(self.add_up(mixed, np.arange(len(own), dtype=np.uint32), own))
        return np.concatenate(parts)

    @property
    def rounding_shows(self) -> bool:
        # In float32 every tree's addition rounds, and hundreds of such errors pile up.
        return self.exact.dtype == np.float32 or super().rounding_shows

    def add_up(self, codes: Codes, positions: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The totals of the table's `rows`, which are at `positions` in `codes`."""
        if not len(self.in_bag):
            return self.model.totals(codes, positions)
        trees = self.model.trees
        totals = np.zeros((len(rows), len(self.model.start)))
        byte, bit = rows >> 3, (1 << (rows & 7)).astype(np.uint8)
        for tree, bits in enumerate(self.in_bag):
            unseen = np.flatnonzero(bits[byte] & bit == 0)
            part = totals[unseen]
            sum_leaves(trees._replace(roots=trees.roots[tree : tree + 1]), codes, positions[unseen], part)
            totals[unseen] = part
        return totals


def _sum_block(block: slice, engine: TreeEngine) -> np.ndarray:
    rows = np.arange(block.start, block.stop, dtype=np.uint32)
    return engine.add_up(engine.codes, rows, rows)


def _tested_features(trees: Trees) -> np.ndarray:
    return np.flatnonzero(np.bincount(trees.nodes[:, FEATURE] + 1)[1:]).astype(np.int32)


def _depth(trees: Trees) -> int:
    depth, level = 0, trees.roots
    while len(left := trees.nodes[level[trees.nodes[level, FEATURE] != LEAF], LEFT]):
        depth, level = depth + 1, np.concatenate([left, left + 1])
    return depth


def _magnitude(model: TreeModel) -> float:
    trees = model.trees
    is_leaf = trees.nodes[:, FEATURE] == LEAF
    sizes = np.zeros(len(is_leaf))
    is_whole = not model.start.any() and model.start.dtype == np.float64
    for output in trees.values.T:
        in_leaves = np.where(is_leaf, output, 0)
        np.maximum(sizes, np.abs(in_leaves), out=sizes)
        is_whole = is_whole and bool((in_leaves == in_leaves.round()).all())
    by_output = np.bincount(model.first_output, np.maximum.reduceat(sizes, trees.roots))
    bound = float(by_output.max() + np.abs(model.start).max())
    # Fully grown classification trees hold only ones and zeros, and whole numbers add up exactly.
    return 0.0 if is_whole and bound < 2**50 else bound
