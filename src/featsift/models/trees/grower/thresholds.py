"""The best threshold, from a histogram or, in a small node, by comparing all pairs of rows.

Gini impurity is the summed variance of one-hot classes, so one gain serves both tasks: the squared sum of
centred targets on the left, over the product of the two sides' weights.

Each search returns a key (see `largest_key`) whose tag holds the candidate, the side that missing values
take, and the threshold.
"""

from typing import Any, NamedTuple

import numpy as np

from featsift.dataset.binning.codes import MISSING
from featsift.models.trees.grower.lanes import (
    LANES,
    as_floats,
    broadcast,
    broadcast_last,
    lane_numbers,
    largest_key,
    load,
    load_halves,
    running_sum,
    store,
    where,
)
from featsift.models.trees.grower.node import LOW_HALF, NodeTotals
from featsift.models.trees.grower.workspace import N_CODES, NodeRows, SplitBuffers
from featsift.runtime.jit import inner_kernel

# A tag is candidate * CANDIDATE + (MISSING_LEFT or 0) + threshold + 1.
MISSING_LEFT = 512
CANDIDATE = 1024


class Split(NamedTuple):
    candidate: int  # a position in `Workspace.candidates`
    missing_go_to_left: bool
    threshold: int  # -1 where only missing values go left


@inner_kernel
def unpack_key(key: int) -> Split:
    """The split that a search's key stands for."""
    tag = ~key & LOW_HALF
    threshold = tag % MISSING_LEFT - 1
    # A histogram's last lane is empty, so it can tie with the one before; as a threshold it would take gaps.
    if threshold == MISSING:
        threshold -= 1
    return Split(tag // CANDIDATE, tag & MISSING_LEFT != 0, threshold)


@inner_kernel
def _gains(left_weight: Any, squares: Any, totals: NodeTotals) -> Any:
    """The gain of each lane's split, or -1 where it leaves too little on one side."""
    left_size = left_weight & totals.size_mask
    right_weight = broadcast(totals.weight) - left_weight
    has_rows = (left_size >= totals.min_left_size) & (left_size <= totals.max_left_size)
    has_weight = (left_weight >= totals.min_leaf_weight) & (right_weight >= totals.min_leaf_weight)
    return where(has_rows & has_weight, squares / (as_floats(left_weight) * as_floats(right_weight)), -1.0)


@inner_kernel
def _variance_gains(left_weight: Any, left_target: Any, totals: NodeTotals) -> Any:
    """The gains for one output."""
    centred = as_floats(left_target) - as_floats(left_weight) * totals.mean
    return _gains(left_weight, centred * centred, totals)


@inner_kernel
def _gini_gains(left_weight: Any, totals: NodeTotals, buffers: SplitBuffers) -> Any:
    """The gains for three or more classes, from `buffers.left_by_class`."""
    left_share = as_floats(left_weight) * (1.0 / totals.weight)
    squares = broadcast(0.0)
    for index in range(totals.n_classes):
        expected = left_share * buffers.total_by_class[index]
        centred = as_floats(load(buffers.left_by_class, index * LANES)) - expected
        squares = squares + centred * centred
    return _gains(left_weight, squares, totals)


@inner_kernel
def search_histogram(n_bins: int, candidate: int, totals: NodeTotals, buffers: SplitBuffers) -> int:
    """The key of the best threshold, trying sixteen at a time. The histogram is left empty."""
    best_gains = broadcast(-1.0)
    best_tags = broadcast(0)
    missing = buffers.histogram[MISSING]
    buffers.histogram[MISSING] = 0
    # One pass with the missing values on the left, if there are any; then one with them on the right.
    for missing_go_to_left in range(1 if missing else 0, -1, -1):
        carried = missing if missing_go_to_left else 0
        weight_before = broadcast(carried)
        target_before = broadcast(carried >> 32)
        tags = lane_numbers() + (candidate * CANDIDATE + missing_go_to_left * MISSING_LEFT + 1)
        for first_bin in range(0, n_bins, LANES):
            weights, targets = load_halves(buffers.histogram, first_bin)
            if not missing_go_to_left:
                store(buffers.histogram, first_bin, broadcast(0))
            weights, targets = running_sum(weights), running_sum(targets)
            gains = _variance_gains(weight_before + weights, target_before + targets, totals)
            best_tags = where(gains > best_gains, tags + first_bin, best_tags)
            best_gains = where(gains > best_gains, gains, best_gains)
            weight_before = weight_before + broadcast_last(weights)
            target_before = target_before + broadcast_last(targets)
    return largest_key(best_gains * buffers.gain_factors[candidate], best_tags)


@inner_kernel
def search_class_histogram(n_bins: int, candidate: int, totals: NodeTotals, buffers: SplitBuffers) -> int:
    """As `search_histogram`, for three or more classes."""
    best_gains = broadcast(-1.0)
    best_tags = broadcast(0)
    histograms = buffers.class_histograms
    missing = 0
    for index in range(totals.n_classes):
        missing |= histograms[index * N_CODES + MISSING]
    for missing_go_to_left in range(1 if missing else 0, -1, -1):
        for index in range(totals.n_classes):
            store(buffers.left_by_class, index * LANES, broadcast(histograms[index * N_CODES + MISSING]))
            histograms[index * N_CODES + MISSING] = 0
        tags = lane_numbers() + (candidate * CANDIDATE + missing_go_to_left * MISSING_LEFT + 1)
        for first_bin in range(0, n_bins, LANES):
            left_weight = broadcast(0)
            for index in range(totals.n_classes):
                weight_before = buffers.left_by_class[np.uint32(index * LANES + LANES - 1)]
                left = running_sum(load(histograms, index * N_CODES + first_bin)) + weight_before
                store(buffers.left_by_class, index * LANES, left)
                left_weight = left_weight + left
                if not missing_go_to_left:
                    store(histograms, index * N_CODES + first_bin, broadcast(0))
            gains = _gini_gains(left_weight, totals, buffers)
            best_tags = where(gains > best_gains, tags + first_bin, best_tags)
            best_gains = where(gains > best_gains, gains, best_gains)
    return largest_key(best_gains * buffers.gain_factors[candidate], best_tags)


@inner_kernel
def search_pairs(
    n_rows: int, n_candidates: int, totals: NodeTotals, node: NodeRows, buffers: SplitBuffers
) -> int:
    """The key of a small node's best split: each row's code is a threshold, and each lane a candidate."""
    node_codes = buffers.small_node_codes
    in_use = lane_numbers() <= n_candidates - 1
    highest = broadcast(0)
    for position in range(n_rows):
        codes = where(in_use, load(node_codes, position * LANES), 0)
        store(node_codes, position * LANES, codes)
        highest = where(codes > highest, codes, highest)
    has_missing = largest_key(as_floats(highest - MISSING), highest) >= 0

    best_gains = broadcast(-1.0)
    best_tags = broadcast(0)
    for missing_go_to_left in range(2 if has_missing else 1):
        if missing_go_to_left:
            for position in range(n_rows):
                codes = load(node_codes, position * LANES)
                store(node_codes, position * LANES, where(codes <= MISSING - 1, codes, -1))
        tags = lane_numbers() * CANDIDATE + (missing_go_to_left * MISSING_LEFT + 1)
        for position in range(n_rows):
            thresholds = load(node_codes, position * LANES)
            gains = _small_node_gains(thresholds, n_rows, totals, node, buffers)
            best_tags = where(gains > best_gains, tags + thresholds, best_tags)
            best_gains = where(gains > best_gains, gains, best_gains)
    return largest_key(best_gains * load(buffers.gain_factors, 0), best_tags)


@inner_kernel
def _small_node_gains(
    thresholds: Any, n_rows: int, totals: NodeTotals, node: NodeRows, buffers: SplitBuffers
) -> Any:
    """The gain of one threshold for each candidate, by a pass over the node's rows."""
    left_weight = broadcast(0)
    if totals.n_classes:
        for index in range(totals.n_classes):
            store(buffers.left_by_class, index * LANES, broadcast(0))
        for position in range(n_rows):
            goes_left = load(buffers.small_node_codes, position * LANES) <= thresholds
            added = where(goes_left, broadcast(node.packed[position]), 0)
            offset = node.classes[position] * LANES
            store(buffers.left_by_class, offset, load(buffers.left_by_class, offset) + added)
            left_weight = left_weight + added
        return _gini_gains(left_weight, totals, buffers)
    left_target = broadcast(0)
    for position in range(n_rows):
        goes_left = load(buffers.small_node_codes, position * LANES) <= thresholds
        left_weight = where(goes_left, left_weight + node.packed[position], left_weight)
        left_target = where(goes_left, left_target + (node.packed[position] >> 32), left_target)
    return _variance_gains(left_weight, left_target, totals)
