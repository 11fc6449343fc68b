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

CHECKED_TREES = 3


def forest_bags(forest: Forest, n_rows: int, training_rows: np.ndarray | None = None) -> np.ndarray:
    """Packed bits (trees, rows), low bits first: set unless the row is out of the tree's bag."""
    rows = np.arange(n_rows) if training_rows is None else training_rows
    return _packed(
        (np.delete(rows, forest.out_of_bag_rows(tree)) for tree in range(len(forest.states))), n_rows
    )


def read_bags(estimator: Any, model: TreeModel, codes: Codes, n_rows: int) -> np.ndarray:
    """As `forest_bags`, for any fitted forest, once the table has proved to be the one it was fitted on."""
    if not hasattr(estimator, "bootstrap") or not (
        estimator.bootstrap or hasattr(estimator, "estimators_features_")
    ):
        raise no_bags(estimator)
    if hasattr(estimator, "forest_"):
        rows = estimator.training_rows_
        fits = estimator.forest_.plan.blocks.shape[1] == n_rows if rows is None else rows.max() < n_rows
        bags = forest_bags(estimator.forest_, n_rows, rows) if fits else None
    else:
        bags = _packed(estimator.estimators_samples_, n_rows) if estimator._n_samples == n_rows else None
    if bags is None or not _bags_fill_the_leaves(estimator, model, codes, bags):
        raise InputError(
            "Out-of-bag scores need the very rows that the forest was fitted on, in the same order, "
            "and X holds others; pass the training table."
        )
    return bags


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
    return np.unpackbits(bits, count=n_rows, bitorder="little").view(bool)


def _packed(bags: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    return np.array(
        [np.packbits(np.bincount(rows, minlength=n_rows) > 0, bitorder="little") for rows in bags]
    )


def _bags_fill_the_leaves(estimator: Any, model: TreeModel, codes: Codes, bags: np.ndarray) -> bool:
    """A bag's rows must reach every leaf, and in the numbers that scikit-learn recorded."""
    trees = model.trees
    ends = [*trees.roots[1:], len(trees.nodes)]
    for tree in range(min(CHECKED_TREES, len(bags))):
        rows = np.flatnonzero(np.unpackbits(bags[tree], bitorder="little")).astype(np.uint32)
        root, leaves = int(trees.roots[tree]), np.empty(len(rows), np.int32)
        find_leaves(trees, root, codes, rows, leaves)
        counts = np.bincount(leaves - root, minlength=ends[tree] - root)
        counts = counts[trees.nodes[root : ends[tree], FEATURE] == LEAF]
        if not counts.all():
            return False
        if hasattr(estimator, "estimators_"):
            recorded = estimator.estimators_[tree].tree_
            if not np.array_equal(
                np.sort(counts), np.sort(recorded.n_node_samples[recorded.children_left < 0])
            ):
                return False
    return True
