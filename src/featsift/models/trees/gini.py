"""The fall in impurity at a tree's splits: as grown, and as its out-of-bag rows confirm it."""

import numpy as np
from numba import uint32

from featsift.models.trees.format import FEATURE, LEAF, LEFT, Trees
from featsift.models.trees.routing.walk import BLOCK_ROWS
from featsift.runtime.jit import kernel


@kernel(_nrt=False)
def add_plain_gini(tree: Trees, n_nodes: int, node_weights: np.ndarray, by_feature: np.ndarray) -> None:
    """Add each split's weighted fall in variance, summed over the outputs, to its feature."""
    for node in range(n_nodes):
        feature, left = tree.nodes[node, FEATURE], tree.nodes[node, LEFT]
        if feature != LEAF:
            distance = 0.0
            for output in range(tree.values.shape[1]):
                gap = tree.values[left, output] - tree.values[left + 1, output]
                distance += gap * gap
            balance = node_weights[left] / node_weights[node] * node_weights[left + 1]
            by_feature[feature] += distance * balance / node_weights[0]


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
    """Add each out-of-bag row's part in each split on its path to `sums[bucket, unit]`.

    The tree's root is node 0. A split's plain fall is `balance * gap * gap`, where the gap is between its
    children's means. Here one gap is the bag's and the other the out-of-bag rows', so that a gap that was
    only fitted noise has an expected fall of zero.
    """
    nodes, values, n_outputs = tree.nodes, tree.values, tree.values.shape[1]
    # Out-of-bag sums of the weighted targets, then of the weights.
    unseen = np.zeros((n_nodes, n_outputs + 1))
    for at in range(len(rows)):
        row, leaf = rows[at], uint32(leaves[at])
        if n_outputs == 1:
            unseen[leaf, 0] += weights[row] * targets[row]
        else:
            unseen[leaf, uint32(targets[row])] += weights[row]
        unseen[leaf, n_outputs] += weights[row]
    # For each node but the root: its parent, the parent's unit, and the mean part of the parent's rows.
    parents, units, centres = np.zeros(n_nodes, np.uint32), np.zeros(n_nodes, np.uint32), np.zeros(n_nodes)
    for node in range(n_nodes - 1, -1, -1):
        if nodes[node, FEATURE] != LEAF:
            left = np.uint64(nodes[node, LEFT])
            right = left + np.uint64(1)
            weight = unseen[left, n_outputs] + unseen[right, n_outputs]
            left_centre = right_centre = 0.0
            for output in range(n_outputs):
                total = unseen[left, output] + unseen[right, output]
                unseen[node, output] = total
                left_centre += (values[left, output] - values[node, output]) * total
                right_centre += (values[right, output] - values[node, output]) * total
            unseen[node, n_outputs] = weight
            centres[left], centres[right] = left_centre / weight, right_centre / weight
            parents[left] = parents[right] = node
            units[left] = units[right] = feature_group_of_feature[nodes[node, FEATURE]]
    # A block of rows climbs in step, so that no row waits on its own memory reads.
    climbers, reached = np.empty(BLOCK_ROWS, np.uint32), np.empty(BLOCK_ROWS, np.uint32)
    for start in range(0, len(rows), BLOCK_ROWS):
        count = 0
        for at in range(start, start + BLOCK_ROWS if start + BLOCK_ROWS < len(rows) else len(rows)):
            climbers[count], reached[count] = rows[at], leaves[at]
            count += leaves[at] != 0
        while count:
            kept, scale = 0, 1 / unseen[0, n_outputs]
            for at in range(count):
                row, node = climbers[at], reached[at]
                parent, target = parents[node], targets[row]
                output, target = (uint32(0), target) if n_outputs == 1 else (uint32(target), 1.0)
                part = (values[node, output] - values[parent, output]) * target - centres[node]
                sums[uint32(bucket_of_row[row]), units[node]] += scale * weights[row] * part
                climbers[uint32(kept)], reached[uint32(kept)] = row, parent
                kept += parent != 0
            count = kept
