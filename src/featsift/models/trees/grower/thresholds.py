"""The best threshold, from a histogram or, in a small node, by comparing all pairs of rows.

Gini impurity is the summed variance of one-hot classes, so one gain serves both tasks: the squared sum of
centred targets on the left, over the product of the two sides' weights.

Each search returns a key (see `largest_key`) whose tag holds the candidate, the side that missing values
take, and the threshold.
"""

from typing import Any

import numpy as np

from featsift.dataset.binning.codes import MISSING
from featsift.models.trees.grower.lanes import (
    LANES,
    as_floats,
    lane_numbers,
    largest_key,
    load,
    load_halves,
    running_sum,
    spread,
    spread_last,
    store,
    where,
)
from featsift.models.trees.grower.node import LOW_HALF, Totals
from featsift.models.trees.grower.workspace import N_CODES, NodeRows, Sums
from featsift.runtime.jit import inner_kernel

# A tag is candidate * CANDIDATE + (MISSING_LEFT or 0) + threshold + 1.
MISSING_LEFT = 512
CANDIDATE = 1024


@inner_kernel
def unpack_key(key: int) -> tuple[int, bool, int]:
    """The candidate, whether missing values go left, and the threshold."""
    tag = ~key & LOW_HALF
    threshold = tag % MISSING_LEFT - 1
    # A histogram's last lane is empty, so it can tie with the one before; as a threshold it would take gaps.
    return tag // CANDIDATE, tag & MISSING_LEFT != 0, threshold - (threshold == MISSING)


@inner_kernel
def _gains(weight: Any, squares: Any, totals: Totals) -> Any:
    size, right_weight = weight & totals.count_mask, spread(totals.weight) - weight
    allowed = (size >= totals.least) & (size <= totals.most)
    allowed = allowed & (weight >= totals.least_weight) & (right_weight >= totals.least_weight)
    return where(allowed, squares / (as_floats(weight) * as_floats(right_weight)), -1.0)


@inner_kernel
def _number_gains(weight: Any, target: Any, totals: Totals) -> Any:
    centred = as_floats(target) - as_floats(weight) * totals.mean
    return _gains(weight, centred * centred, totals)


@inner_kernel
def _class_gains(weight: Any, totals: Totals, sums: Sums) -> Any:
    squares, share = spread(0.0), as_floats(weight) * (1.0 / totals.weight)
    for number in range(totals.n_classes):
        centred = as_floats(load(sums.left_by_class, number * LANES)) - share * sums.total_by_class[number]
        squares = squares + centred * centred
    return _gains(weight, squares, totals)


@inner_kernel
def search_histogram(n_bins: int, candidate: int, totals: Totals, sums: Sums) -> int:
    """Sixteen thresholds at a time. The histogram is left empty."""
    best, best_tags = spread(-1.0), spread(0)
    missing = sums.by_code[MISSING]
    sums.by_code[MISSING] = 0
    for side in range(missing != 0, -1, -1):
        weight, target = spread(missing * side), spread((missing * side) >> 32)
        tags = lane_numbers() + (candidate * CANDIDATE + side * MISSING_LEFT + 1)
        for first in range(0, n_bins, LANES):
            weights, targets = load_halves(sums.by_code, first)
            if side == 0:
                store(sums.by_code, first, spread(0))
            weights, targets = running_sum(weights), running_sum(targets)
            gains = _number_gains(weight + weights, target + targets, totals)
            best_tags, best = where(gains > best, tags + first, best_tags), where(gains > best, gains, best)
            weight, target = weight + spread_last(weights), target + spread_last(targets)
    return largest_key(best * sums.trust[candidate], best_tags)


@inner_kernel
def search_class_histogram(n_bins: int, candidate: int, totals: Totals, sums: Sums) -> int:
    """As `search_histogram`, for three or more classes."""
    best, best_tags = spread(-1.0), spread(0)
    histogram, missing = sums.by_class_and_code, 0
    for number in range(totals.n_classes):
        missing |= histogram[number * N_CODES + MISSING]
    for side in range(missing != 0, -1, -1):
        for number in range(totals.n_classes):
            store(sums.left_by_class, number * LANES, spread(histogram[number * N_CODES + MISSING]))
            histogram[number * N_CODES + MISSING] = 0
        tags = lane_numbers() + (candidate * CANDIDATE + side * MISSING_LEFT + 1)
        for first in range(0, n_bins, LANES):
            weight = spread(0)
            for number in range(totals.n_classes):
                left = running_sum(load(histogram, number * N_CODES + first))
                left = left + sums.left_by_class[np.uint32(number * LANES + LANES - 1)]
                store(sums.left_by_class, number * LANES, left)
                weight = weight + left
                if side == 0:
                    store(histogram, number * N_CODES + first, spread(0))
            gains = _class_gains(weight, totals, sums)
            best_tags, best = where(gains > best, tags + first, best_tags), where(gains > best, gains, best)
    return largest_key(best * sums.trust[candidate], best_tags)


@inner_kernel
def search_pairs(n_rows: int, n_candidates: int, totals: Totals, node: NodeRows, sums: Sums) -> int:
    """Each row's code in `sums.code_lanes` is tried as a threshold, for sixteen candidates at once."""
    best, best_tags = spread(-1.0), spread(0)
    in_use, highest = lane_numbers() <= n_candidates - 1, spread(0)
    for at in range(n_rows):
        codes = where(in_use, load(sums.code_lanes, at * LANES), 0)
        store(sums.code_lanes, at * LANES, codes)
        highest = where(codes > highest, codes, highest)
    has_missing = largest_key(as_floats(highest - MISSING), highest) >= 0
    for side in range(1 + has_missing):
        tags = lane_numbers() * CANDIDATE + (side * MISSING_LEFT + 1)
        for at in range(n_rows * side):
            codes = load(sums.code_lanes, at * LANES)
            store(sums.code_lanes, at * LANES, where(codes <= MISSING - 1, codes, -1))
        for at in range(n_rows):
            threshold, weight, target = load(sums.code_lanes, at * LANES), spread(0), spread(0)
            if totals.n_classes:
                for number in range(totals.n_classes):
                    store(sums.left_by_class, number * LANES, spread(0))
                for other in range(n_rows):
                    added = where(
                        load(sums.code_lanes, other * LANES) <= threshold, spread(node.packed[other]), 0
                    )
                    offset = node.classes[other] * LANES
                    store(sums.left_by_class, offset, load(sums.left_by_class, offset) + added)
                    weight = weight + added
                gains = _class_gains(weight, totals, sums)
            else:
                for other in range(n_rows):
                    goes_left = load(sums.code_lanes, other * LANES) <= threshold
                    weight = where(goes_left, weight + node.packed[other], weight)
                    target = where(goes_left, target + (node.packed[other] >> 32), target)
                gains = _number_gains(weight, target, totals)
            best_tags, best = (
                where(gains > best, tags + threshold, best_tags),
                where(gains > best, gains, best),
            )
    return largest_key(best * load(sums.trust, 0), best_tags)
