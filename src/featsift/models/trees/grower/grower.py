"""Growing one tree, depth first, in one kernel call."""

from typing import NamedTuple

import numpy as np
from numba import int64

from featsift.dataset.binning.codes import MISSING
from featsift.models.trees.format import (
    FEATURE,
    LEAF,
    LEFT,
    MISSING_GO_LEFT,
    MISSING_GO_RIGHT,
    RULE,
    SUBSET,
    THRESHOLD,
    WIDE_SUBSET,
    pop_range,
    push_range,
)
from featsift.models.trees.grower.candidates import best_split
from featsift.models.trees.grower.histogram import gather_codes, list_nonzero, record_bag_positions
from featsift.models.trees.grower.levels import order_levels, write_subset
from featsift.models.trees.grower.node import LOW_HALF, describe_classes, describe_numbers, pack_rows
from featsift.models.trees.grower.thresholds import Split, unpack_key
from featsift.models.trees.grower.words import favour_telling_words
from featsift.models.trees.grower.workspace import Bag, TrainingTable, TreeLimits, Workspace
from featsift.runtime.jit import inner_kernel, kernel


class _Partition(NamedTuple):
    right_start: int  # in the bag
    left_weight: int  # in the scale of the packed rows
    first_right_code: int  # the lowest code above the threshold
    has_missing: bool


@kernel(_nrt=False)
def grow_tree(
    training: TrainingTable, limits: TreeLimits, work: Workspace, state: np.ndarray
) -> tuple[int, int]:
    """Grow `work.tree` on the bag in `work.times_drawn`. Returns its numbers of nodes and subset words."""
    bag, nodes, buffers = work.bag, work.tree.nodes, work.buffers
    n_bagged = _fill_bag(training, work)
    record_bag_positions(training.codes, bag.rows[0, :n_bagged], int64(0), work.node)
    if len(work.words.features) and n_bagged:
        favour_telling_words(training, work, n_bagged, state)
    n_nodes = int64(1)
    n_words = int64(0)
    n_stacked = push_range(work.stack, int64(0), int64(0), int64(0), n_bagged, int64(0))
    while n_stacked:
        n_stacked -= 1
        node, start, end, depth = pop_range(work.stack, n_stacked)
        copy = depth & 1
        rows = bag.rows[copy, start:end]
        weights = bag.weights[copy, start:end]
        targets = bag.targets[copy, start:end]

        # The node is a leaf until a split is found.
        nodes[node, FEATURE] = LEAF
        nodes[node, THRESHOLD] = nodes[node, LEFT] = nodes[node, RULE] = 0
        if training.n_outputs == 1:
            summary = describe_numbers(weights, targets)
            work.tree.values[node, 0] = summary.mean
        else:
            summary = describe_classes(weights, targets, work.tree.values[node], state, work.node, buffers)
        work.node_weights[node] = summary.weight

        min_leaf_weight = limits.min_weight_fraction_leaf * work.node_weights[0]
        too_few = len(rows) < limits.min_samples_split or len(rows) < 2 * limits.min_samples_leaf
        too_light = summary.weight < 2 * min_leaf_weight
        is_pure = summary.deviation < 1e-290
        if too_few or too_light or is_pure or depth >= limits.max_depth:
            continue
        totals = pack_rows(
            weights, targets, summary, limits.min_samples_leaf, min_leaf_weight, work.node, buffers
        )
        feature, key = best_split(training, limits, work, state, rows, start, totals)
        if feature < 0 or n_nodes + 2 > len(nodes):
            continue

        # Partition the rows by their codes of the chosen feature.
        split = unpack_key(key)
        n_levels = training.n_levels[feature]
        n_present = 0
        if n_levels:
            order = order_levels(training, feature, rows, totals, work.node, buffers, np.bool_(False))
            n_present = order.n_present
        else:
            n_nonzero = list_nonzero(training.codes, feature, rows, start, work.node)
            gather_codes(training.codes, feature, rows, n_nonzero, work.node, buffers.split_codes)
        partition = _partition(bag, copy, start, end, buffers.split_codes, split, work.node.packed)
        record_bag_positions(training.codes, bag.rows[1 - copy, start:end], start, work.node)

        # Write the split into the tree.
        left_is_heavier = 2 * partition.left_weight > totals.weight
        nodes[node, FEATURE] = feature
        nodes[node, LEFT] = n_nodes
        if n_levels:
            high_byte = training.high_byte[feature]
            nodes[node, RULE] = SUBSET if high_byte < 0 else WIDE_SUBSET + high_byte
            nodes[node, THRESHOLD] = n_words
            n_words = write_subset(
                work.tree.subsets, n_words, n_levels, n_present, split.threshold, left_is_heavier, buffers
            )
        else:
            # Missing values follow the heavier side if this node has seen none.
            missing_go_to_left = split.missing_go_to_left if partition.has_missing else left_is_heavier
            nodes[node, RULE] = MISSING_GO_LEFT if missing_go_to_left else MISSING_GO_RIGHT
            nodes[node, THRESHOLD] = _midpoint(split.threshold, partition.first_right_code)

        n_stacked = push_range(work.stack, n_stacked, n_nodes + 1, partition.right_start, end, depth + 1)
        n_stacked = push_range(work.stack, n_stacked, n_nodes, start, partition.right_start, depth + 1)
        n_nodes += 2
    return n_nodes, n_words


@inner_kernel
def _fill_bag(training: TrainingTable, work: Workspace) -> int:
    """List the rows that were drawn, each once, weighted by its draws. Returns how many."""
    count = 0
    for row in range(len(work.times_drawn)):
        weight = work.times_drawn[row] * training.weights[row]
        position = np.uint64(count)
        work.bag.rows[0, position] = row
        work.bag.weights[0, position] = weight
        work.bag.targets[0, position] = training.targets[row]
        work.node.bag_position_of_row[row] = -1
        count += weight > 0
    return count


@inner_kernel
def _partition(
    bag: Bag, copy: int, start: int, end: int, codes: np.ndarray, split: Split, packed: np.ndarray
) -> _Partition:
    """Move a node's rows to the bag's other copy, the left ones first.

    `x & -flag` is x or 0, without a branch on the data.
    """
    rows = bag.rows[copy, start:end]
    weights = bag.weights[copy, start:end]
    targets = bag.targets[copy, start:end]
    to_rows, to_weights, to_targets = bag.rows[1 - copy], bag.weights[1 - copy], bag.targets[1 - copy]
    next_left = start
    next_right = end - 1
    for position in range(len(rows)):
        goes_left = _goes_left(int64(codes[position]), split)
        to = np.uint64(next_right + ((next_left - next_right) & -goes_left))
        to_rows[to], to_weights[to], to_targets[to] = rows[position], weights[position], targets[position]
        next_left += goes_left
        next_right -= 1 - goes_left

    # A loop of its own, which the compiler can vectorise.
    left_total = 0
    first_right_code = MISSING
    has_missing = False
    for position in range(len(rows)):
        code = int64(codes[position])
        left_total += packed[position] & -_goes_left(code, split)
        right_code = code if code > split.threshold else MISSING
        first_right_code = right_code if right_code < first_right_code else first_right_code
        has_missing |= code == MISSING
    return _Partition(next_left, left_total & LOW_HALF, first_right_code, has_missing)


@inner_kernel
def _goes_left(code: int, split: Split) -> int:
    """1 or 0."""
    return int64((code <= split.threshold) | (split.missing_go_to_left & (code == MISSING)))


@inner_kernel
def _midpoint(last_left_code: int, first_right_code: int) -> int:
    """The threshold halfway between the two sides, unless one side holds only missing values."""
    if first_right_code == MISSING:
        return MISSING - 1
    if last_left_code < 0:
        return -1
    return (last_left_code + first_right_code) >> 1
