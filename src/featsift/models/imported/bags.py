"""The rows that each tree of a fitted forest was grown on."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from featsift.dataset.binning.codes import Codes
from featsift.errors import InputError
from featsift.models.imported.models import TreeModel
from featsift.models.trees.forest import Forest
from featsift.models.trees.format import FEATURE, LEAF
from featsift.models.trees.routing.walk import find_leaves


def forest_bags(forest: Forest, n_rows: int, training_rows: np.ndarray | None = None) -> np.ndarray:
    """Packed bits (trees, rows), low bits first: set unless the row is out of the tree's bag."""
    rows = np.arange(n_rows) if training_rows is None else training_rows
    n_trees = len(forest.trees.roots)
    return _packed((np.delete(rows, forest.out_of_bag_rows(tree)) for tree in range(n_trees)), n_rows)


def read_bags(estimator: Any, model: TreeModel, codes: Codes, n_rows: int) -> np.ndarray:
    """As `forest_bags`, for any fitted forest, once the table has proved to be the one it was fitted on."""
    is_bagging = hasattr(estimator, "estimators_features_")  # which may also draw without replacement
    if not (getattr(estimator, "bootstrap", False) or is_bagging):
        raise no_bags(estimator)
    bags = _recorded_bags(estimator, n_rows)
    if bags is None or not _bags_fill_the_leaves(estimator, model, codes, bags):
        raise InputError(
            "Out-of-bag scores need the very rows that the forest was fitted on, in the same order, "
            "and X holds others; pass the training table."
        )
    return bags


def _recorded_bags(estimator: Any, n_rows: int) -> np.ndarray | None:
    """None if it was fitted on another number of rows."""
    is_ours = hasattr(estimator, "forest_")
    if not is_ours:
        return _packed(estimator.estimators_samples_, n_rows) if estimator._n_samples == n_rows else None
    rows = estimator.training_rows_
    fits = estimator.forest_.plan.blocks.shape[1] == n_rows if rows is None else rows.max() < n_rows
    return forest_bags(estimator.forest_, n_rows, rows) if fits else None


def rows_out_of_bag(bags: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows that some tree has not seen, and the bits of those rows alone."""
    rows = np.flatnonzero(~unpacked(np.bitwise_and.reduce(bags), n_rows))
    if len(rows) < 2:
        raise InputError("Fewer than two rows are out of any tree's bag; give more trees or more rows.")
    if len(rows) < n_rows:
        bags = np.array([np.packbits(unpacked(bits, n_rows)[rows], bitorder="little") for bits in bags])
    return rows, bags


def no_bags(estimator: Any, reason: str = "") -> InputError:
    why = f", as {reason}" if reason else ""
    return InputError(
        f"This {type(estimator).__name__} has no out-of-bag rows that can be scored{why}; "
        "give a forest or bagged trees fitted with bootstrap=True, or score on held-out rows."
    )


def unpacked(bits: np.ndarray, n_rows: int) -> np.ndarray:
    """For each row, whether it is in one tree's bag."""
    return np.unpackbits(bits, count=n_rows, bitorder="little").view(bool)


def _packed(bags: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    return np.array(
        [np.packbits(np.bincount(rows, minlength=n_rows) > 0, bitorder="little") for rows in bags]
    )


def _bags_fill_the_leaves(estimator: Any, model: TreeModel, codes: Codes, bags: np.ndarray) -> bool:
    """A bag's rows must reach every leaf, and in the numbers that scikit-learn recorded."""
    for tree in range(min(3, len(bags))):  # a few trees are proof enough
        rows = np.flatnonzero(np.unpackbits(bags[tree], bitorder="little")).astype(np.uint32)
        nodes = model.nodes_of(tree)
        leaves = np.empty(len(rows), np.int32)
        find_leaves(model.trees, nodes.start, codes, rows, leaves)
        is_leaf = model.trees.nodes[nodes, FEATURE] == LEAF
        leaf_sizes = np.bincount(leaves - nodes.start, minlength=len(is_leaf))[is_leaf]
        if not leaf_sizes.all():
            return False
        if hasattr(estimator, "estimators_"):
            recorded = estimator.estimators_[tree].tree_
            recorded_sizes = recorded.n_node_samples[recorded.children_left < 0]
            if not np.array_equal(np.sort(leaf_sizes), np.sort(recorded_sizes)):
                return False
    return True
