"""Splitting a category: with its levels in order of mean target, the best subset is a threshold."""

from typing import NamedTuple

import numpy as np
from numba import uint32

from featsift.models.trees.format import code_at
from featsift.models.trees.grower.lanes import LANES, broadcast, lane_numbers, load, store, where
from featsift.models.trees.grower.node import LOW_HALF, NodeTotals
from featsift.models.trees.grower.workspace import N_CODES, NodeRows, SplitBuffers, TrainingTable
from featsift.runtime.jit import REORDER_SUMS, inner_kernel


class LevelOrder(NamedTuple):
    n_codes: int
    n_present: int  # the levels that the node has
    between_squares: float  # the sum of squares between those levels


@inner_kernel
def order_levels(
    training: TrainingTable,
    feature: int,
    rows: np.ndarray,
    totals: NodeTotals,
    node: NodeRows,
    buffers: SplitBuffers,
    to_histogram: bool,
) -> LevelOrder:
    """Give each level a code that rises with its mean target in this node.

    Fills `buffers.histogram` if `to_histogram`, and otherwise each row's code in `buffers.split_codes`.
    """
    n_present = _sum_levels(training, feature, rows, node, buffers)
    between_squares = 0.0
    for index in range(n_present):
        total = buffers.level_histogram[uint32(buffers.levels_present[index])]
        weight = total & LOW_HALF
        mean = (total >> 32) / weight
        buffers.level_means[index] = mean
        between_squares += weight * (mean - totals.mean) * (mean - totals.mean)
    n_codes = _rank_means(n_present, buffers) if n_present <= LANES else _bin_means(n_present, buffers)
    for index in range(n_present):
        level = uint32(buffers.levels_present[index])
        code = np.uint8(buffers.level_codes[index])
        buffers.code_of_level[level] = code
        if to_histogram:
            buffers.histogram[code] += buffers.level_histogram[level]
        buffers.level_histogram[level] = 0
    if not to_histogram:
        for position in range(len(rows)):
            buffers.split_codes[position] = buffers.code_of_level[node.levels[position]]
    return LevelOrder(n_codes, n_present, between_squares)


@inner_kernel
def _sum_levels(
    training: TrainingTable, feature: int, rows: np.ndarray, node: NodeRows, buffers: SplitBuffers
) -> int:
    """Fill `node.levels`, the levels' histogram and the list of levels present. Returns their number."""
    high_byte = training.high_byte[feature]
    n_levels = training.n_levels[feature]
    n_present = 0
    if high_byte < 0 and n_levels < len(rows):
        # With fewer levels than rows, it is quicker to look for those present afterwards.
        for position in range(len(rows)):
            code = node.levels[position] = code_at(training.codes, feature, rows[position])
            buffers.level_histogram[code] += node.packed[position]
        for level in range(n_levels):
            buffers.levels_present[uint32(n_present)] = level
            n_present += buffers.level_histogram[level] != 0
        return n_present
    for position in range(len(rows)):
        node.levels[position] = code_at(training.codes, feature, rows[position])
        if high_byte >= 0:
            node.levels[position] += 256 * code_at(training.codes, high_byte, rows[position])
        row_level = node.levels[position]
        buffers.levels_present[uint32(n_present)] = row_level
        n_present += buffers.level_histogram[row_level] == 0
        buffers.level_histogram[row_level] += node.packed[position]
    return n_present


@inner_kernel
def _rank_means(n_present: int, buffers: SplitBuffers) -> int:
    """Code a few levels by the ranks of their means. Returns the number of codes.

    Ties are broken by order, so that equal levels can still part, which an interaction further down may need.
    """
    means = load(buffers.level_means, 0)
    ranks = broadcast(0)
    for index in range(n_present):
        mean = buffers.level_means[index]
        above = where(means > mean, broadcast(1), 0)
        above_or_equal = where(means >= mean, broadcast(1), 0)
        ranks = ranks + where(lane_numbers() <= index, above, above_or_equal)
    store(buffers.level_codes, 0, ranks)
    return n_present


@inner_kernel
def _bin_means(n_present: int, buffers: SplitBuffers) -> int:
    """Code many levels by equal-width bins of their means, with no sort. Returns the number of codes."""
    lowest, highest = np.inf, -np.inf
    for index in range(n_present):
        mean = np.float64(buffers.level_means[index])
        lowest = mean if mean < lowest else lowest
        highest = mean if mean > highest else highest
    if highest > lowest:
        scale = (N_CODES - 2) / (highest - lowest)
        for index in range(n_present):
            buffers.level_codes[index] = (buffers.level_means[index] - lowest) * scale + 0.5
    else:
        for index in range(n_present):
            buffers.level_codes[index] = index & 1
    return N_CODES - 1


@inner_kernel(fastmath=REORDER_SUMS)
def describe_noise(n_rows: int, totals: NodeTotals, node: NodeRows) -> tuple[float, float]:
    """The node's sum of squares, and Kish's design effect: how much noisier unequal weights make a mean."""
    sum_of_squares = squared_weights = 0.0
    for position in range(n_rows):
        weight = np.float64(np.int32(node.packed[position]))
        deviation = np.float64(np.int32(node.packed[position] >> 32)) - weight * totals.mean
        sum_of_squares += deviation * deviation / weight
        squared_weights += weight * weight
    return sum_of_squares, squared_weights * n_rows / totals.weight / totals.weight


@inner_kernel
def gain_discount(order: LevelOrder, n_rows: int, sum_of_squares: float, design_effect: float) -> float:
    """The share of a subset's gain that unseen rows can be expected to confirm.

    Many levels can be parted to fit any noise, and would otherwise take the splits from better columns. As in
    an analysis of variance, the variance within levels says how far their means would differ by chance.
    """
    if order.n_present <= 2:
        return 1.0
    within_squares = sum_of_squares - order.between_squares
    by_chance = (order.n_present - 2) * design_effect * within_squares / (n_rows - order.n_present)
    reliability = 1 - by_chance / order.between_squares
    # A category that looks like pure noise may still split, but only where nothing else can.
    floor = 0.01
    if n_rows > order.n_present and reliability > floor:
        return reliability * reliability
    return floor * floor


@inner_kernel
def write_subset(
    subsets: np.ndarray,
    first_word: int,
    n_levels: int,
    n_present: int,
    threshold: int,
    left_is_heavier: bool,
    buffers: SplitBuffers,
) -> int:
    """Set the bits of the levels that go left; return the next free word.

    A level that the node has not seen is a rare one, so it follows most levels rather than most rows.
    """
    end = first_word + (n_levels + 63) // 64
    n_left = 0
    for index in range(n_present):
        n_left += buffers.code_of_level[buffers.levels_present[index]] <= threshold
    unseen_go_left = left_is_heavier if 2 * n_left == n_present else 2 * n_left > n_present
    for word in range(first_word, end):
        subsets[word] = ~np.uint64(0) if unseen_go_left else np.uint64(0)
    for index in range(n_present):
        level = buffers.levels_present[index]
        if (buffers.code_of_level[level] <= threshold) != unseen_go_left:
            subsets[first_word + (level >> 6)] ^= np.uint64(1) << np.uint64(level & 63)
    return end
