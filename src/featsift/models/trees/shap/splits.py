"""What SHAP needs to know of each split, whatever the row."""

from typing import NamedTuple

import numpy as np

from featsift.models.trees.format import FEATURE, LEAF, LEFT, Trees
from featsift.runtime.jit import inner_kernel, kernel


class SplitList(NamedTuple):
    """The splits of all trees, each tree's in depth-first order. A root has depth 1."""

    tree_starts: np.ndarray  # int64 (trees + 1)
    node: np.ndarray  # int32
    depth: np.ndarray  # int32
    earlier_depth: np.ndarray  # int32: of the nearest ancestor that tests the same feature, or 0
    left_share: np.ndarray  # of the split's training weight
    passing_share: np.ndarray  # the product of the shares at the ancestors that test the same feature
    most_features: np.ndarray  # int32 (trees): the most distinct features on a path
    mean_values: np.ndarray  # (trees, outputs): the leaves' mean, by training weight
    largest_leaves: np.ndarray  # (trees): the greatest absolute value in a leaf
    common_values: np.ndarray  # (nodes, outputs): the value of every leaf under a node; NaN if they differ


def list_splits(trees: Trees, node_weights: np.ndarray) -> SplitList:
    n_trees = len(trees.roots)
    n_splits = (len(trees.nodes) - n_trees) // 2
    splits = SplitList(
        tree_starts=np.zeros(n_trees + 1, np.int64),
        node=np.empty(n_splits, np.int32),
        depth=np.empty(n_splits, np.int32),
        earlier_depth=np.empty(n_splits, np.int32),
        left_share=np.empty(n_splits),
        passing_share=np.empty(n_splits),
        most_features=np.zeros(n_trees, np.int32),
        mean_values=np.zeros((n_trees, trees.values.shape[1])),
        largest_leaves=np.zeros(n_trees),
        common_values=trees.values.copy(),
    )
    _fill_splits(trees.nodes, trees.roots, node_weights, splits)
    return splits


@kernel
def _fill_splits(nodes: np.ndarray, roots: np.ndarray, node_weights: np.ndarray, splits: SplitList) -> None:
    """Walk each tree depth first, and write all that `SplitList` holds. `common_values` has the leaves'."""
    # No path is longer than this. Pages that are never touched cost nothing.
    room = len(splits.node) + 2
    waiting_nodes = np.empty(room, np.int32)
    waiting_depths = np.empty(room, np.int32)
    # By depth, along the path to the current node.
    split_at = np.empty(room, np.int64)
    feature_at = np.empty(room, np.int32)
    share_taken = np.empty(room)  # of the branch that the path takes from there
    share_of_root = np.empty(room)
    n_features = np.empty(room, np.int32)
    share_of_root[1] = 1.0
    n_features[0] = 0

    split = 0
    for tree in range(len(roots)):
        waiting_nodes[0] = roots[tree]
        waiting_depths[0] = 1
        n_waiting = 1
        while n_waiting:
            n_waiting -= 1
            node, depth = waiting_nodes[n_waiting], waiting_depths[n_waiting]
            if depth > 1:
                parent = split_at[depth - 1]
                share = splits.left_share[parent]
                share_taken[depth - 1] = share if node == nodes[splits.node[parent], LEFT] else 1 - share
                share_of_root[depth] = share_of_root[depth - 1] * share_taken[depth - 1]
            feature, left = nodes[node, FEATURE], nodes[node, LEFT]
            if feature == LEAF:
                for output in range(splits.mean_values.shape[1]):
                    value = splits.common_values[node, output]
                    splits.mean_values[tree, output] += share_of_root[depth] * value
                    splits.largest_leaves[tree] = max(splits.largest_leaves[tree], abs(value))
                continue

            earlier = depth - 1
            while earlier > 0 and feature_at[earlier] != feature:
                earlier -= 1
            if earlier:
                splits.passing_share[split] = splits.passing_share[split_at[earlier]] * share_taken[earlier]
                n_features[depth] = n_features[depth - 1]
            else:
                splits.passing_share[split] = 1.0
                n_features[depth] = n_features[depth - 1] + 1
            weight = node_weights[left] + node_weights[left + 1]
            splits.left_share[split] = node_weights[left] / weight if weight > 0 else 0.5
            splits.node[split] = node
            splits.depth[split] = depth
            splits.earlier_depth[split] = earlier
            splits.most_features[tree] = max(splits.most_features[tree], n_features[depth])
            split_at[depth] = split
            feature_at[depth] = feature
            split += 1

            for child in (left + 1, left + 0):
                waiting_nodes[n_waiting] = child
                waiting_depths[n_waiting] = depth + 1
                n_waiting += 1
        splits.tree_starts[tree + 1] = split
        _find_common_values(nodes, splits.node[splits.tree_starts[tree] : split], splits.common_values)


@inner_kernel
def _find_common_values(nodes: np.ndarray, split_nodes: np.ndarray, common_values: np.ndarray) -> None:
    """From the leaves up. In a forest of many classes, most subtrees give most classes nothing."""
    for position in range(len(split_nodes) - 1, -1, -1):
        node = split_nodes[position]
        left = nodes[node, LEFT]
        for output in range(common_values.shape[1]):
            value = common_values[left, output]
            common_values[node, output] = value if value == common_values[left + 1, output] else np.nan
