"""Growing one tree, depth first, in one kernel call."""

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
)
from featsift.models.trees.grower.candidates import best_split
from featsift.models.trees.grower.histogram import gather_codes, list_codes, note_slots
from featsift.models.trees.grower.levels import order_levels, write_subset
from featsift.models.trees.grower.node import (
    LOW_HALF,
    describe_classes,
    describe_numbers,
    pack_rows,
    with_classes,
)
from featsift.models.trees.grower.thresholds import unpack_key
from featsift.models.trees.grower.workspace import Bag, Limits, Training, Workspace
from featsift.runtime.jit import inner_kernel, kernel
from featsift.runtime.randomness import draw_below


@kernel(_nrt=False)
def grow_tree(training: Training, limits: Limits, work: Workspace, state: np.ndarray) -> tuple[int, int]:
    """Grow `work.tree` on the bag in `work.times_drawn`. Returns its numbers of nodes and subset words."""
    bag, nodes, values, pending = work.bag, work.tree.nodes, work.tree.values, work.pending
    n_bagged = _fill_bag(training, work)
    note_slots(training.codes, bag.rows[0, :n_bagged], int64(0), work.node)
    pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = 0, 0, n_bagged, 0
    n_pending, n_nodes, n_words = 1, 1, int64(0)
    while n_pending:
        n_pending -= 1
        node, start = pending[n_pending, 0], int64(pending[n_pending, 1])
        end, depth = int64(pending[n_pending, 2]), pending[n_pending, 3]
        side, n_rows = depth & 1, end - start
        rows, weights, targets = (
            bag.rows[side, start:end],
            bag.weights[side, start:end],
            bag.targets[side, start:end],
        )
        nodes[node, FEATURE], nodes[node, THRESHOLD], nodes[node, LEFT], nodes[node, RULE] = LEAF, 0, 0, 0

        one_class, n_classes = -1.0, 0
        if training.n_outputs == 1:
            weight, mean, spread = describe_numbers(weights, targets)
            values[node, 0] = mean
        else:
            weight, n_classes = describe_classes(weights, targets, values[node], work.node, work.sums)
            # Exact for two classes; with more, it only orders a category's levels.
            one_class = targets[draw_below(state, n_rows)]
            mean, spread = values[node, int64(one_class)], weight * (n_classes > 1)
        work.node_weights[node] = weight
        too_few = n_rows < limits.min_samples_split or n_rows < 2 * limits.min_samples_leaf
        min_weight = limits.min_weight_fraction_leaf * work.node_weights[0]
        if too_few or weight < 2 * min_weight or depth >= limits.max_depth or spread < 1e-290:
            continue
        totals = pack_rows(
            weights,
            targets,
            weight,
            mean,
            spread,
            one_class,
            limits.min_samples_leaf,
            min_weight,
            work.node.packed,
        )
        if n_classes > 2:
            totals = with_classes(totals, n_rows, n_classes, work.node, work.sums)
        feature, key = best_split(training, limits, work, state, rows, start, totals)
        if feature < 0 or n_nodes + 2 > len(nodes):
            continue

        _, missing_left, threshold = unpack_key(key)
        codes, n_levels, n_present = work.sums.split_codes, training.n_levels[feature], 0
        if n_levels:
            n_present = order_levels(training, feature, rows, totals, work.node, work.sums, np.bool_(False))[
                1
            ]
        else:
            n_listed = list_codes(training.codes, feature, rows, start, work.node)
            gather_codes(training.codes, feature, rows, n_listed, work.node, codes)
        middle, left_weight, next_code, any_missing = _partition(
            bag, side, start, end, codes, threshold, missing_left, work.node.packed
        )
        note_slots(training.codes, bag.rows[1 - side, start:end], start, work.node)

        # Gaps follow the heavier side if this node has seen none.
        left_is_heavier = 2 * left_weight > totals.weight
        nodes[node, FEATURE], nodes[node, LEFT] = feature, n_nodes
        if n_levels:
            high_byte = training.high_byte[feature]
            nodes[node, THRESHOLD], nodes[node, RULE] = (
                n_words,
                SUBSET if high_byte < 0 else WIDE_SUBSET + high_byte,
            )
            n_words = write_subset(
                work.tree.subsets, n_words, n_levels, n_present, threshold, left_is_heavier, work.sums
            )
        else:
            goes_left = missing_left if any_missing else left_is_heavier
            nodes[node, RULE] = MISSING_GO_LEFT if goes_left else MISSING_GO_RIGHT
            nodes[node, THRESHOLD] = _halfway(threshold, next_code)
        for child in range(2):
            pending[n_pending, 0], pending[n_pending, 3] = n_nodes + 1 - child, depth + 1
            pending[n_pending, 1], pending[n_pending, 2] = (start, middle) if child else (middle, end)
            n_pending += 1
        n_nodes += 2
    return n_nodes, n_words


@inner_kernel
def _fill_bag(training: Training, work: Workspace) -> int:
    count = 0
    for row in range(len(work.times_drawn)):
        weight, at = work.times_drawn[row] * training.weights[row], np.uint64(count)
        work.bag.rows[0, at], work.bag.weights[0, at], work.bag.targets[0, at] = (
            row,
            weight,
            training.targets[row],
        )
        work.node.slot_of_row[row] = -1
        count += weight > 0
    return count


@inner_kernel
def _partition(
    bag: Bag,
    side: int,
    start: int,
    end: int,
    codes: np.ndarray,
    threshold: int,
    missing_left: bool,
    packed: np.ndarray,
) -> tuple[int, int, int, bool]:
    """Move the rows to the bag's other side, the left ones first, with no branch on the data.

    Returns where the right ones start, the left weight, the lowest code above the threshold, and whether
    any code is missing.
    """
    rows, weights, targets = (
        bag.rows[side, start:end],
        bag.weights[side, start:end],
        bag.targets[side, start:end],
    )
    to_rows, to_weights, to_targets = bag.rows[1 - side], bag.weights[1 - side], bag.targets[1 - side]
    left, right = start, end - 1
    for at in range(len(rows)):
        goes_left = int64((codes[at] <= threshold) | (missing_left & (codes[at] == MISSING)))
        to = np.uint64(right + ((left - right) & -goes_left))
        to_rows[to], to_weights[to], to_targets[to] = rows[at], weights[at], targets[at]
        left += goes_left
        right -= 1 - goes_left
    left_weight, next_code, any_missing = 0, MISSING, False
    for at in range(len(rows)):
        code = int64(codes[at])
        left_weight += packed[at] & -int64((code <= threshold) | (missing_left & (code == MISSING)))
        above = code if code > threshold else MISSING
        next_code = above if above < next_code else next_code
        any_missing |= code == MISSING
    return left, left_weight & LOW_HALF, next_code, any_missing


@inner_kernel
def _halfway(last_left: int, first_right: int) -> int:
    """The middle of the gap between the two sides, unless the split is on being missing."""
    if first_right == MISSING:
        return MISSING - 1
    return -1 if last_left < 0 else (last_left + first_right) >> 1
