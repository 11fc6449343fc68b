"""Splitting a category: with its levels in order of mean target, the best subset is a threshold."""

import numpy as np
from numba import uint32

from featsift.models.trees.format import code_at
from featsift.models.trees.grower.lanes import LANES, lane_numbers, load, spread, store, where
from featsift.models.trees.grower.node import LOW_HALF, Totals
from featsift.models.trees.grower.workspace import N_CODES, NodeRows, Sums, Training
from featsift.runtime.jit import REORDER_SUMS, inner_kernel

# A category that looks like pure noise may still split, but only where nothing else can.
LEAST_TRUST = 0.01


@inner_kernel
def order_levels(
    training: Training,
    feature: int,
    rows: np.ndarray,
    totals: Totals,
    node: NodeRows,
    sums: Sums,
    to_histogram: bool,
) -> tuple[int, int, float]:
    """Give each level a code that rises with its mean target in this node.

    Fills `sums.by_code` if `to_histogram`, and otherwise each row's code in `sums.split_codes`. Returns the
    numbers of codes and of levels present, and the sum of squares between the levels.
    """
    high_byte, n_present, levels = training.high_byte[feature], 0, node.listed
    n_levels = training.n_levels[feature]
    if high_byte < 0 and n_levels < len(rows):
        for at in range(len(rows)):
            level = levels[at] = code_at(training.codes, feature, rows[at])
            sums.by_level[level] += node.packed[at]
        for number in range(n_levels):
            sums.levels_present[uint32(n_present)] = number
            n_present += sums.by_level[number] != 0
    else:
        for at in range(len(rows)):
            levels[at] = code_at(training.codes, feature, rows[at])
            if high_byte >= 0:
                levels[at] += 256 * code_at(training.codes, high_byte, rows[at])
            sums.levels_present[np.uint32(n_present)] = levels[at]
            n_present += sums.by_level[levels[at]] == 0
            sums.by_level[levels[at]] += node.packed[at]
    between = 0.0
    for number in range(n_present):
        total = sums.by_level[uint32(sums.levels_present[number])]
        mean = (total >> 32) / (total & LOW_HALF)
        sums.level_means[number] = mean
        between += (total & LOW_HALF) * (mean - totals.mean) * (mean - totals.mean)
    n_codes = _rank_means(n_present, sums) if n_present <= LANES else _bin_means(n_present, sums)
    for number in range(n_present):
        level, code = uint32(sums.levels_present[number]), np.uint8(sums.level_codes[number])
        sums.code_of_level[level] = code
        sums.by_code[code] += sums.by_level[level] * to_histogram
        sums.by_level[level] = 0
    if not to_histogram:
        for at in range(len(rows)):
            sums.split_codes[at] = sums.code_of_level[levels[at]]
    return n_codes, n_present, between


@inner_kernel
def _rank_means(n_present: int, sums: Sums) -> int:
    """Levels with equal means can still part, which an interaction further down may need."""
    means, ranks = load(sums.level_means, 0), spread(0)
    for number in range(n_present):
        mean = sums.level_means[number]
        ranks = ranks + where(
            lane_numbers() <= number, where(means > mean, spread(1), 0), where(means >= mean, spread(1), 0)
        )
    store(sums.level_codes, 0, ranks)
    return n_present


@inner_kernel
def _bin_means(n_present: int, sums: Sums) -> int:
    lowest, highest = np.inf, -np.inf
    for number in range(n_present):
        mean = np.float64(sums.level_means[number])
        lowest, highest = mean if mean < lowest else lowest, mean if mean > highest else highest
    scale = (N_CODES - 2) / (highest - lowest) if highest > lowest else 0.0
    for number in range(n_present):
        sums.level_codes[number] = (sums.level_means[number] - lowest) * scale + 0.5 if scale else number & 1
    return N_CODES - 1


@inner_kernel(fastmath=REORDER_SUMS)
def describe_noise(n_rows: int, totals: Totals, node: NodeRows) -> tuple[float, float]:
    """The node's sum of squares, and the factor by which unequal weights make its means noisier."""
    squares = squared_weights = 0.0
    for at in range(n_rows):
        weight = np.float64(np.int32(node.packed[at]))
        deviation = np.float64(np.int32(node.packed[at] >> 32)) - weight * totals.mean
        squares += deviation * deviation / weight
        squared_weights += weight * weight
    return squares, squared_weights * n_rows / totals.weight / totals.weight


@inner_kernel
def trust_in_levels(between: float, n_present: int, n_rows: int, squares: float, unevenness: float) -> float:
    """The share of a subset's gain that unseen rows can be expected to confirm.

    Many levels can be parted to fit any noise, and would otherwise take the splits from better columns.
    """
    if n_present <= 2:
        return 1.0
    by_chance = (n_present - 2) * unevenness * (squares - between) / (n_rows - n_present)
    reliability = 1 - by_chance / between
    return reliability * reliability if n_rows > n_present and reliability > LEAST_TRUST else LEAST_TRUST**2


@inner_kernel
def write_subset(
    subsets: np.ndarray,
    first_word: int,
    n_levels: int,
    n_present: int,
    threshold: int,
    left_is_heavier: bool,
    sums: Sums,
) -> int:
    """Set the bits of the levels that go left; return the next free word.

    A level that the node has not seen is a rare one, so it follows most levels rather than most rows.
    """
    end, n_left = first_word + (n_levels + 63) // 64, 0
    for number in range(n_present):
        n_left += sums.code_of_level[sums.levels_present[number]] <= threshold
    unseen_left = 2 * n_left + left_is_heavier > n_present
    for word in range(first_word, end):
        subsets[word] = np.uint64(-np.int64(unseen_left))
    for number in range(n_present):
        level = sums.levels_present[number]
        if (sums.code_of_level[level] <= threshold) != unseen_left:
            subsets[first_word + (level >> 6)] ^= np.uint64(1) << np.uint64(level & 63)
    return end
