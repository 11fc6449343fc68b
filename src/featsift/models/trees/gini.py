"""The fall in impurity at a tree's splits: as grown, and as its out-of-bag rows confirm it."""

import numpy as np
from numba import uint32

from featsift.models.trees.format import FEATURE, LEAF, LEFT, Trees
from featsift.models.trees.routing.walk import BLOCK_ROWS
from featsift.runtime.jit import inner_kernel, kernel


@kernel(_nrt=False)
def add_plain_gini(tree: Trees, n_nodes: int, node_weights: np.ndarray, by_feature: np.ndarray) -> None:
    """Add each split's weighted fall in variance, summed over the outputs, to its feature."""
    for node in range(n_nodes):
        feature, left = tree.nodes[node, FEATURE], tree.nodes[node, LEFT]
        if feature == LEAF:
            continue
        squared_distance = 0.0
        for output in range(tree.values.shape[1]):
            difference = tree.values[left, output] - tree.values[left + 1, output]
            squared_distance += difference * difference
        balance = node_weights[left] / node_weights[node] * node_weights[left + 1]
        by_feature[feature] += squared_distance * balance / node_weights[0]


@inner_kernel
def nonzero_output(target: float, n_outputs: int) -> tuple[int, float]:
    """The one output in which a row's target need not be 0, and its value: with several, they are one-hot."""
    if n_outputs == 1:
        return uint32(0), np.float64(target)
    return uint32(target), 1.0


@kernel
def add_corrected_gini(
    tree: Trees,
    n_nodes: int,
    rows: np.ndarray,
    leaves: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    bucket_of_row: np.ndarray,
    feature_group_of_feature: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each out-of-bag row's part in each split on its path to `sums[bucket, feature group]`.

    The tree's root is node 0. A split's plain fall is `balance * difference * difference`, of its children's
    means. Here one difference is the bag's and the other the out-of-bag rows', so that a split that only
    fitted noise has an expected fall of zero.
    """
    values = tree.values
    n_outputs = values.shape[1]
    # By node, over the out-of-bag rows: the sums of the weighted targets, then of the weights.
    node_sums = np.zeros((n_nodes, n_outputs + 1))
    for position in range(len(rows)):
        row, leaf = rows[position], uint32(leaves[position])
        output, target = nonzero_output(targets[row], n_outputs)
        node_sums[leaf, output] += weights[row] * target
        node_sums[leaf, n_outputs] += weights[row]
    parents = np.zeros(n_nodes, np.uint32)
    parent_feature_groups = np.zeros(n_nodes, np.uint32)
    centres = np.zeros(n_nodes)
    _sum_towards_root(tree, feature_group_of_feature, node_sums, parents, parent_feature_groups, centres)
    scale = 1 / node_sums[0, n_outputs]

    # A block of rows climbs from leaf to root in step, so that no row waits on its own memory reads.
    climbing_rows = np.empty(BLOCK_ROWS, np.uint32)
    reached_nodes = np.empty(BLOCK_ROWS, np.uint32)
    for start in range(0, len(rows), BLOCK_ROWS):
        end = start + BLOCK_ROWS if start + BLOCK_ROWS < len(rows) else len(rows)
        count = 0
        for position in range(start, end):
            climbing_rows[count] = rows[position]
            reached_nodes[count] = leaves[position]
            count += leaves[position] != 0
        while count:
            n_kept = 0
            for index in range(count):
                row, node = climbing_rows[index], reached_nodes[index]
                parent = parents[node]
                output, target = nonzero_output(targets[row], n_outputs)
                part = (values[node, output] - values[parent, output]) * target - centres[node]
                sums[uint32(bucket_of_row[row]), parent_feature_groups[node]] += scale * weights[row] * part
                climbing_rows[uint32(n_kept)] = row
                reached_nodes[uint32(n_kept)] = parent
                n_kept += parent != 0
            count = n_kept


@inner_kernel
def _sum_towards_root(
    tree: Trees,
    feature_group_of_feature: np.ndarray,
    node_sums: np.ndarray,
    parents: np.ndarray,
    parent_feature_groups: np.ndarray,
    centres: np.ndarray,
) -> None:
    """Add the leaves' sums up the tree, and fill in the last three arrays for each node but the root.

    A node's centre is the step in value from its parent, times the mean target of the parent's rows.
    """
    nodes, values = tree.nodes, tree.values
    n_outputs = values.shape[1]
    for node in range(len(parents) - 1, -1, -1):
        if nodes[node, FEATURE] == LEAF:
            continue
        left = np.uint64(nodes[node, LEFT])
        right = left + np.uint64(1)
        weight = node_sums[left, n_outputs] + node_sums[right, n_outputs]
        node_sums[node, n_outputs] = weight
        left_centre = right_centre = 0.0
        for output in range(n_outputs):
            total = node_sums[left, output] + node_sums[right, output]
            node_sums[node, output] = total
            left_centre += (values[left, output] - values[node, output]) * total
            right_centre += (values[right, output] - values[node, output]) * total
        centres[left] = left_centre / weight
        centres[right] = right_centre / weight
        parents[left] = parents[right] = node
        feature_group = feature_group_of_feature[nodes[node, FEATURE]]
        parent_feature_groups[left] = parent_feature_groups[right] = feature_group
