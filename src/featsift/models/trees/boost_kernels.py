"""Kernels that grow the booster's shallow trees, level by level, on histograms of a few dozen bins.

A tree is complete: the children of node `i` are `2i + 1` and `2i + 2`. A histogram's cell holds a sum of
weighted residuals in its high 32 bits and a sum of weights in its low ones, so that a row costs one addition.
"""

from typing import NamedTuple

import numpy as np

from featsift.runtime.jit import REORDER_SUMS, inner_kernel, kernel
from featsift.runtime.randomness import draw_below

LOW_BITS = (1 << 32) - 1
FIXED_POINT = float(1 << 30)
# In rows of average weight: the least in a leaf, and how many at zero are added to each mean.
LEAST_LEAF_ROWS = 3
PRIOR_ROWS = 5.0


class _Table(NamedTuple):
    """A position counts among `features`. An entry is a feature's start plus one of its codes."""

    codes: np.ndarray
    features: np.ndarray
    starts: np.ndarray
    entries: np.ndarray
    bin_of_entry: np.ndarray


@kernel(fastmath=REORDER_SUMS)
def add_trees(
    codes: np.ndarray,
    n_codes: np.ndarray,
    is_category: np.ndarray,
    features: np.ndarray,
    weights: np.ndarray,
    residuals: np.ndarray,
    gains: np.ndarray,
    n_trees: int,
    depth: int,
    n_bins: int,
    learning_rate: float,
    state: np.ndarray,
) -> None:
    """Grow trees on `features`, and subtract their predictions from every row's `residuals`.

    `codes` is features by rows and `residuals` outputs by rows. Rows of weight 0 are only predicted. A
    random half of the others, the bag, chooses a tree's splits. The other half orders each category's
    levels and measures the `gains`, so that neither favours a feature for having many values.
    """
    n_rows, n_features = codes.shape[1], len(features)
    starts = np.empty(n_features + 1, np.int64)
    starts[0] = 0
    for position in range(n_features):
        starts[position + 1] = starts[position] + n_codes[features[position]]
    # Each feature's codes get a range of their own in one table of bins.
    bin_of_entry = np.empty(starts[-1], np.uint8)
    # The draws do not depend on the features, so two sets of them get the same bags and compare closely.
    offset = draw_below(state, 1024) / 1024
    are_gaps_low = draw_below(state, 2) == 1
    for position in range(n_features):
        if not is_category[features[position]]:
            _bin_quantity(bin_of_entry[starts[position] : starts[position + 1]], n_bins, offset, are_gaps_low)
    training = _weighted_rows(weights)
    table = _Table(codes, features, starts, _entries(codes, features, starts, training), bin_of_entry)

    half = (len(training) + 1) // 2
    bag, others = training[:half], training[half:]
    histograms = np.empty((2**depth - 1, n_bins, n_features), np.int64)
    split_position = np.empty(2**depth - 1, np.uint32)
    split_bin = np.empty(2**depth - 1, np.uint8)
    node_of_row = np.empty(n_rows, np.uint8)
    gradients = np.empty(n_rows, np.float32)
    for _ in range(n_trees):
        for slot in range(half):
            other = slot + draw_below(state, len(training) - slot)
            training[slot], training[other] = training[other], training[slot]
        _mix_outputs(residuals, weights, state, gradients)
        for position in range(n_features):
            if is_category[features[position]]:
                bins = bin_of_entry[starts[position] : starts[position + 1]]
                _bin_levels(codes[features[position]], others, gradients, weights, n_bins, bins)
        _choose_splits(table, bag, gradients, weights, histograms, split_position, split_bin, node_of_row)
        _add_gains(node_of_row, bag, others, gradients, weights, features, split_position, gains)
        _subtract_leaves(node_of_row, training, weights, 2 ** (depth + 1), learning_rate, residuals)


@kernel
def _weighted_rows(weights: np.ndarray) -> np.ndarray:
    """The rows whose weight is above 0."""
    rows = np.empty(len(weights), np.uint32)
    count = 0
    for row in range(len(weights)):
        rows[count] = row
        if weights[row] > 0:
            count += 1
    return rows[:count]


@kernel
def _entries(codes: np.ndarray, features: np.ndarray, starts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Rows by features, filled in for `rows` alone: each code's place in the table of bins."""
    entries = np.empty((codes.shape[1], len(features)), np.uint32)
    for first in range(0, len(rows), 256):
        for position in range(len(features)):
            column, start = codes[features[position]], starts[position]
            for row in rows[first : first + 256]:
                entries[row, position] = start + column[row]
    return entries


@inner_kernel(fastmath=REORDER_SUMS)
def _bin_quantity(bins: np.ndarray, n_bins: int, offset: float, are_gaps_low: bool) -> None:
    """Merge neighbouring codes, from a random offset so that over many trees every threshold is on offer.

    Code 0, a gap, has a bin to itself, at one end or the other.
    """
    n_values = len(bins) - 1
    first_bin = 1 if are_gaps_low else 0
    bins[0] = 0 if are_gaps_low else n_bins - 1
    step = min(1.0, (n_bins - 2) / n_values)
    for code in range(n_values):
        bins[code + 1] = first_bin + int(code * step + offset)


@kernel(fastmath=REORDER_SUMS)
def _bin_levels(
    levels: np.ndarray,
    rows: np.ndarray,
    gradients: np.ndarray,
    weights: np.ndarray,
    n_bins: int,
    bins: np.ndarray,
) -> None:
    """Put a category's levels in the order of their mean residual in `rows`."""
    means = np.zeros(len(bins))
    sizes = np.zeros(len(bins))
    for row in rows:
        means[levels[row]] += gradients[row]
        sizes[levels[row]] += weights[row]
    for level in range(len(bins)):
        means[level] /= sizes[level] + PRIOR_ROWS
    if len(bins) <= n_bins:
        for level in range(len(bins)):
            n_below = 0
            for other in range(len(bins)):
                n_below += means[other] < means[level]
            bins[level] = n_below
    else:
        low = high = means[0]
        for mean in means:
            low = mean if mean < low else low
            high = mean if mean > high else high
        for level in range(len(bins)):
            bins[level] = int((means[level] - low) / (high - low + 1e-30) * (n_bins - 1))


@kernel(fastmath=REORDER_SUMS)
def _mix_outputs(
    residuals: np.ndarray, weights: np.ndarray, state: np.ndarray, gradients: np.ndarray
) -> None:
    """One weighted residual for each row: the outputs' sum with random signs, as in SketchBoost."""
    for row in range(len(weights)):
        gradients[row] = weights[row] * residuals[0, row]
    for output in range(1, len(residuals)):
        sign = np.float32(2 * draw_below(state, 2) - 1)
        for row in range(len(weights)):
            gradients[row] += sign * weights[row] * residuals[output, row]


@kernel(fastmath=REORDER_SUMS)
def _choose_splits(
    table: _Table,
    bag: np.ndarray,
    gradients: np.ndarray,
    weights: np.ndarray,
    histograms: np.ndarray,
    split_position: np.ndarray,
    split_bin: np.ndarray,
    node_of_row: np.ndarray,
) -> None:
    """Grow one tree on the bag, and leave every row's leaf in `node_of_row`."""
    n_nodes, n_bins, n_features = histograms.shape
    entries, bin_of_entry = table.entries, table.bin_of_entry
    packed, row_weight = _pack(bag, gradients, weights)
    cells = histograms.reshape(-1)
    is_counted = np.empty(n_nodes, np.uint8)
    is_counted[0] = True
    slots = np.empty(len(bag), np.uint32)
    node_of_row[:] = 0
    first = 0
    while first < n_nodes:
        end = 2 * first + 1
        cells[first * n_bins * n_features : end * n_bins * n_features] = 0
        n_slots = 0
        for slot in range(len(bag)):
            slots[np.uint64(n_slots)] = slot
            n_slots += is_counted[node_of_row[bag[slot]]]
        for slot in slots[:n_slots]:
            row, value = bag[slot], packed[slot]
            base = np.int64(node_of_row[row]) * n_bins * n_features
            for position in range(n_features):
                bin_number = np.int64(bin_of_entry[entries[row, position]])
                cells[np.uint64(base + bin_number * n_features + position)] += value
        for node in range(first, end):
            if is_counted[node]:
                _accumulate(histograms, node)
        for node in range(first, end):
            # Only the smaller child is counted; the other is their parent less it.
            if not is_counted[node]:
                _subtract_sibling(histograms, node)
            position, last_bin, is_left_smaller = _best_split(histograms, node, row_weight)
            split_position[node], split_bin[node] = position, last_bin
            if 2 * node + 2 < n_nodes:
                is_counted[2 * node + 1] = is_left_smaller
                is_counted[2 * node + 2] = not is_left_smaller
        _descend(table, split_position, split_bin, node_of_row)
        first = end


@kernel(_nrt=False)
def _descend(
    table: _Table, split_position: np.ndarray, split_bin: np.ndarray, node_of_row: np.ndarray
) -> None:
    """Move every row from its node to one of the children."""
    for row in range(len(node_of_row)):
        node = node_of_row[row]
        position = split_position[node]
        entry = table.starts[position] + table.codes[np.uint64(table.features[position]), row]
        node_of_row[row] = 2 * node + 1 + (table.bin_of_entry[np.uint64(entry)] > split_bin[node])


@kernel(fastmath=REORDER_SUMS)
def _pack(bag: np.ndarray, gradients: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Each bagged row's gradient and weight as one whole number, and the mean weight in those terms."""
    total_gradient = 1e-30
    total_weight = 0.0
    for row in bag:
        total_gradient += abs(gradients[row])
        total_weight += weights[row]
    gradient_scale, weight_scale = FIXED_POINT / total_gradient, FIXED_POINT / total_weight
    packed = np.empty(len(bag), np.int64)
    for slot in range(len(bag)):
        gradient = np.int64(gradients[bag[slot]] * gradient_scale)
        packed[slot] = (gradient << 32) + np.int64(weights[bag[slot]] * weight_scale)
    return packed, FIXED_POINT / len(bag)


@kernel(_nrt=False)
def _accumulate(histograms: np.ndarray, node: int) -> None:
    """Turn a node's sums by bin into sums up to each bin."""
    for bin_number in range(1, histograms.shape[1]):
        below, own = histograms[node, bin_number - 1], histograms[node, bin_number]
        for position in range(len(own)):
            own[position] += below[position]


@kernel(_nrt=False)
def _subtract_sibling(histograms: np.ndarray, node: int) -> None:
    """A node's sums, from those of its parent and its sibling."""
    sibling = node + 1 if node % 2 == 1 else node - 1
    for bin_number in range(histograms.shape[1]):
        parent, other = histograms[(node - 1) // 2, bin_number], histograms[sibling, bin_number]
        own = histograms[node, bin_number]
        for position in range(len(own)):
            own[position] = parent[position] - other[position]


@kernel(fastmath=REORDER_SUMS)
def _best_split(histograms: np.ndarray, node: int, row_weight: float) -> tuple[int, int, bool]:
    """The feature's position, the last bin on the left, and whether the left is the lighter side.

    With no split, the last bin of all: every row goes left.
    """
    _, n_bins, n_features = histograms.shape
    sums = histograms[node].reshape(-1)
    total_gradient, total_weight = np.float32(sums[-1] >> 32), np.float32(sums[-1] & LOW_BITS)
    least, prior = np.float32((LEAST_LEAF_ROWS - 0.5) * row_weight), np.float32(PRIOR_ROWS * row_weight)
    if total_weight < 2 * least:
        return 0, n_bins - 1, False
    # A score's bits order as the score does, and its lowest ones make room for the cell's number.
    best = 0
    for cell in range(len(sums)):
        left_gradient = np.float32(np.int32(sums[cell] >> 32))
        left_weight = np.float32(np.int32(sums[cell] & LOW_BITS))
        right_gradient, right_weight = total_gradient - left_gradient, total_weight - left_weight
        score = left_gradient**2 / (left_weight + prior) + right_gradient**2 / (right_weight + prior)
        if min(left_weight, right_weight) < least:
            score = np.float32(0)
        ranked = (np.int64(np.float32(score).view(np.int32)) << 32) + (LOW_BITS - cell)
        best = max(best, ranked)  # type: ignore[assignment]
    if best >> 32 == 0:
        return 0, n_bins - 1, False
    cell = LOW_BITS - (best & LOW_BITS)
    return cell % n_features, cell // n_features, 2 * (sums[cell] & LOW_BITS) < total_weight


@kernel(fastmath=REORDER_SUMS)
def _add_gains(
    leaf_of_row: np.ndarray,
    bag: np.ndarray,
    others: np.ndarray,
    gradients: np.ndarray,
    weights: np.ndarray,
    features: np.ndarray,
    split_position: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Credit each split with the product of its steps in the two halves: 0 on average for noise."""
    n_splits = len(split_position)
    sums = np.zeros((2 * n_splits + 1, 4))
    for row in bag:
        sums[leaf_of_row[row], 0] += gradients[row]
        sums[leaf_of_row[row], 1] += weights[row]
    for row in others:
        sums[leaf_of_row[row], 2] += gradients[row]
        sums[leaf_of_row[row], 3] += weights[row]
    for node in range(n_splits - 1, -1, -1):
        left, right = 2 * node + 1, 2 * node + 2
        for part in range(4):
            sums[node, part] = sums[left, part] + sums[right, part]
        if sums[right, 1] > 0:
            step = sums[left, 0] / (sums[left, 1] + 1) - sums[right, 0] / (sums[right, 1] + 1)
            surplus = sums[left, 2] - sums[node, 2] * sums[left, 3] / (sums[node, 3] + 1e-30)
            gains[features[split_position[node]]] += step * surplus


@kernel(fastmath=REORDER_SUMS)
def _subtract_leaves(
    leaf_of_row: np.ndarray,
    training: np.ndarray,
    weights: np.ndarray,
    n_nodes: int,
    learning_rate: float,
    residuals: np.ndarray,
) -> None:
    """Take a share of each leaf's mean training residual from all of its rows."""
    sizes = np.empty(n_nodes, np.float32)
    sizes[:] = 0
    steps = np.empty(n_nodes, np.float32)
    for row in training:
        sizes[leaf_of_row[row]] += weights[row]
    for output in range(len(residuals)):
        own = residuals[output]
        steps[:] = 0
        for row in training:
            steps[leaf_of_row[row]] += weights[row] * own[row]
        for node in range(n_nodes):
            steps[node] *= learning_rate / (sizes[node] + PRIOR_ROWS)
        for row in range(len(own)):
            own[row] -= steps[leaf_of_row[row]]


@kernel(fastmath=REORDER_SUMS)
def marginal_gains(
    codes: np.ndarray,
    n_codes: np.ndarray,
    is_category: np.ndarray,
    features: np.ndarray,
    weights: np.ndarray,
    residuals: np.ndarray,
    state: np.ndarray,
) -> np.ndarray:
    """The squared error that each of `features` removes alone, in a few bins, beyond what chance would."""
    gradients = np.empty(len(weights), np.float32)
    _mix_outputs(residuals, weights, state, gradients)
    training = _weighted_rows(weights)
    n_bins = 4 if len(training) < 400 else 8
    gains = np.zeros(len(features))
    most_bins = n_bins + 1
    for feature in features:
        most_bins = max(most_bins, n_codes[feature])
    sums = np.empty((most_bins, 3), np.float32)
    for position, feature in enumerate(features):
        n_used = n_codes[feature]
        step = 1 << 16
        if not is_category[feature] and n_used > n_bins + 1:
            step = (n_bins << 16) // n_used
            n_used = n_bins + 1
        sums[:n_used] = 0
        for row in training:
            # Rounding up leaves code 0, a gap, alone in its bin.
            bin_number = np.uint64((codes[feature, row] * step + 0xFFFF) >> 16)
            sums[bin_number, 0] += gradients[row]
            sums[bin_number, 1] += gradients[row] ** 2
            sums[bin_number, 2] += weights[row]
        for used in range(n_used):
            gains[position] += (sums[used, 0] ** 2 - sums[used, 1]) / (sums[used, 2] + PRIOR_ROWS)
    return gains
