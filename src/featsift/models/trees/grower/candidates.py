"""Drawing a node's candidate features, and finding the best split among them."""

import numpy as np
from numba import int64, uint32

from featsift.models.trees.grower.histogram import (
    add_rows,
    fill_histogram,
    gather_codes,
    list_codes,
    prefetch_codes,
)
from featsift.models.trees.grower.lanes import LANES
from featsift.models.trees.grower.levels import describe_noise, order_levels, trust_in_levels
from featsift.models.trees.grower.node import MAX_COUNTED_ROWS, Totals
from featsift.models.trees.grower.thresholds import (
    search_class_histogram,
    search_histogram,
    search_pairs,
    unpack_key,
)
from featsift.models.trees.grower.workspace import SMALL_NODE, Limits, Training, Workspace
from featsift.runtime.jit import inner_kernel
from featsift.runtime.randomness import draw_below

# Where leaves have a least size, a node may have no allowed split in any of very many columns.
MOST_FRUITLESS_DRAWS = 512


@inner_kernel
def best_split(
    training: Training,
    limits: Limits,
    work: Workspace,
    state: np.ndarray,
    rows: np.ndarray,
    start: int,
    totals: Totals,
) -> tuple[int, int]:
    """The feature and key of the best split among the candidates; more are drawn until one can split."""
    node, sums, n_rows = work.node, work.sums, len(rows)
    work.last_drawn[-1] += 1
    best_feature, best_key, n_tickets_used = int64(-1), int64(-1), int64(0)
    # Any feature that parts two rows parts them perfectly.
    wanted = 1 if n_rows == 2 else limits.n_candidates
    squares = unevenness = 0.0
    least_listed = limits.min_samples_leaf if n_rows <= MAX_COUNTED_ROWS else 1
    while n_tickets_used < len(work.pools.tickets) and (wanted > 0 or best_feature < 0):
        if wanted <= 0:
            if least_listed > 1 and n_tickets_used >= MOST_FRUITLESS_DRAWS:
                break
            wanted = limits.n_candidates
        count, n_tickets_used = _draw_candidates(
            work, state, wanted if wanted < LANES else LANES, n_tickets_used
        )
        wanted -= count
        prefetch_codes(training.codes, work.candidates[:count])
        key, n_tried = int64(-1), int64(0)
        for drawn in range(count):
            feature = int64(work.candidates[drawn])
            # One side of a split on a sparse column holds only listed rows.
            n_listed = list_codes(training.codes, feature, rows, start, node)
            if n_listed < least_listed:
                continue
            candidate, n_tried = n_tried, n_tried + 1
            work.candidates[candidate] = feature
            n_bins = int64(training.n_bins[feature])
            sums.trust[candidate] = 1
            if training.n_levels[feature]:
                to_histogram = n_rows > SMALL_NODE and totals.n_classes == 0
                n_bins, n_present, between = order_levels(
                    training, feature, rows, totals, node, sums, to_histogram
                )
                if n_present == 1 and n_rows > SMALL_NODE:
                    sums.by_code[0] = 0
                    continue
                if limits.discount_levels:
                    if unevenness == 0:
                        squares, unevenness = describe_noise(n_rows, totals, node)
                    sums.trust[candidate] = trust_in_levels(between, n_present, n_rows, squares, unevenness)
                if n_rows <= SMALL_NODE:
                    for at in range(n_rows):
                        sums.code_lanes[at, candidate] = sums.split_codes[at]
                    continue
                if not to_histogram:
                    add_rows(sums.split_codes, node.positions[:n_rows], totals, node, sums)
            elif n_rows <= SMALL_NODE:
                gather_codes(training.codes, feature, rows, n_listed, node, sums.code_lanes[:, candidate])
                continue
            else:
                fill_histogram(training.codes, feature, rows, n_listed, totals, node, sums)
            if totals.n_classes:
                found = search_class_histogram(n_bins, candidate, totals, sums)
            else:
                found = search_histogram(n_bins, candidate, totals, sums)
            key = found if found > key else key
        if n_rows <= SMALL_NODE and n_tried:
            key = search_pairs(n_rows, n_tried, totals, node, sums)
        if key >> 32 > best_key >> 32:
            best_feature, best_key = int64(work.candidates[unpack_key(key)[0]]), key
    return best_feature, best_key


@inner_kernel
def _draw_candidates(work: Workspace, state: np.ndarray, wanted: int, n_used: int) -> tuple[int, int]:
    """Fill `work.candidates` from pools that this node has not drawn, in random order."""
    tickets, starts, features = work.pools
    count, this_node = 0, work.last_drawn[-1]
    while count < wanted and n_used < len(tickets):
        picked = np.uint64(n_used + draw_below(state, len(tickets) - n_used))
        pool = uint32(tickets[picked])
        tickets[picked] = tickets[np.uint64(n_used)]
        tickets[np.uint64(n_used)] = pool
        n_used += 1
        first, size = starts[pool], starts[pool + uint32(1)] - starts[pool]
        work.candidates[np.uint64(count)] = features[
            np.uint64(first + (draw_below(state, size) if size > 1 else 0))
        ]
        count += work.last_drawn[pool] != this_node
        work.last_drawn[pool] = this_node
    return count, n_used
