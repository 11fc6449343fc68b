"""Drawing a node's candidate features, and finding the best split among them."""

import numpy as np
from numba import int64, uint32

from featsift.models.trees.grower.histogram import (
    add_rows,
    fill_histogram,
    gather_codes,
    list_nonzero,
    prefetch_codes,
)
from featsift.models.trees.grower.lanes import LANES
from featsift.models.trees.grower.levels import describe_noise, gain_discount, order_levels
from featsift.models.trees.grower.node import MAX_COUNTED_ROWS, NodeTotals
from featsift.models.trees.grower.thresholds import (
    search_class_histogram,
    search_histogram,
    search_pairs,
    unpack_key,
)
from featsift.models.trees.grower.workspace import SMALL_NODE, TrainingTable, TreeLimits, Workspace
from featsift.runtime.jit import inner_kernel
from featsift.runtime.randomness import draw_below

# Where leaves have a least size, a node may have no allowed split in any of very many columns.
MAX_DRAWS_WITHOUT_SPLIT = 512


@inner_kernel
def best_split(
    training: TrainingTable,
    limits: TreeLimits,
    work: Workspace,
    state: np.ndarray,
    rows: np.ndarray,
    start: int,
    totals: NodeTotals,
) -> tuple[int, int]:
    """The feature and key of the best split among `max_features` random features, or -1 for both.

    As in scikit-learn, more features are drawn until one can split. They are tried in batches of `LANES`:
    in a small node all at once, otherwise each through its histogram.
    """
    node, buffers = work.node, work.buffers
    n_rows = len(rows)
    is_small = n_rows <= SMALL_NODE
    work.last_drawn[-1] += 1
    best_feature = best_key = int64(-1)
    n_tickets_used = int64(0)
    # Any feature that parts two rows parts them perfectly.
    n_wanted = 1 if n_rows == 2 else limits.max_features
    # One side of a split on a sparse feature holds only non-zero rows.
    min_nonzero = limits.min_samples_leaf if n_rows <= MAX_COUNTED_ROWS else 1
    # Worked out when the first categorical feature needs them.
    sum_of_squares = design_effect = 0.0

    while n_tickets_used < len(work.pools.tickets):
        if n_wanted <= 0:
            if best_feature >= 0 or (min_nonzero > 1 and n_tickets_used >= MAX_DRAWS_WITHOUT_SPLIT):
                break
            n_wanted = limits.max_features
        batch_size = n_wanted if n_wanted < LANES else LANES
        n_drawn, n_tickets_used = _draw_candidates(work, state, batch_size, n_tickets_used)
        n_wanted -= n_drawn
        prefetch_codes(training.codes, work.candidates[:n_drawn])

        batch_key = int64(-1)
        n_tried = int64(0)
        for drawn in range(n_drawn):
            feature = int64(work.candidates[drawn])
            n_nonzero = list_nonzero(training.codes, feature, rows, start, node)
            if n_nonzero < min_nonzero:
                continue
            candidate = n_tried
            n_tried += 1
            work.candidates[candidate] = feature
            buffers.gain_factors[candidate] = 1
            n_bins = int64(training.n_bins[feature])

            if training.n_levels[feature]:
                to_histogram = not is_small and totals.n_classes == 0
                order = order_levels(training, feature, rows, totals, node, buffers, to_histogram)
                n_bins = order.n_codes
                if order.n_present == 1 and not is_small:
                    buffers.histogram[0] = 0
                    continue
                if limits.discount_levels:
                    if design_effect == 0:
                        sum_of_squares, design_effect = describe_noise(n_rows, totals, node)
                    discount = gain_discount(order, n_rows, sum_of_squares, design_effect)
                    buffers.gain_factors[candidate] = discount
                if is_small:
                    for position in range(n_rows):
                        buffers.small_node_codes[position, candidate] = buffers.split_codes[position]
                    continue
                if not to_histogram:
                    add_rows(buffers.split_codes, node.positions[:n_rows], totals, node, buffers)
            elif is_small:
                lane = buffers.small_node_codes[:, candidate]
                gather_codes(training.codes, feature, rows, n_nonzero, node, lane)
                continue
            else:
                fill_histogram(training.codes, feature, rows, n_nonzero, totals, node, buffers)

            if totals.n_classes:
                key = search_class_histogram(n_bins, candidate, totals, buffers)
            else:
                key = search_histogram(n_bins, candidate, totals, buffers)
            batch_key = key if key > batch_key else batch_key

        if is_small and n_tried:
            batch_key = search_pairs(n_rows, n_tried, totals, node, buffers)
        # Only the gains are compared, so that the earlier batch wins a tie.
        if batch_key >> 32 > best_key >> 32:
            best_key = batch_key
            best_feature = int64(work.candidates[unpack_key(best_key).candidate])
    return best_feature, best_key


@inner_kernel
def _draw_candidates(work: Workspace, state: np.ndarray, n_wanted: int, n_used: int) -> tuple[int, int]:
    """Fill `work.candidates` from pools that this node has not drawn, by a partial shuffle of the tickets.

    Returns the number of candidates, and of tickets used so far.
    """
    tickets, starts, features = work.pools
    this_search = work.last_drawn[-1]
    count = 0
    while count < n_wanted and n_used < len(tickets):
        picked = np.uint64(n_used + draw_below(state, len(tickets) - n_used))
        pool = uint32(tickets[picked])
        tickets[picked] = tickets[np.uint64(n_used)]
        tickets[np.uint64(n_used)] = pool
        n_used += 1
        size = starts[pool + uint32(1)] - starts[pool]
        member = draw_below(state, size) if size > 1 else 0
        work.candidates[np.uint64(count)] = features[np.uint64(starts[pool] + member)]
        count += work.last_drawn[pool] != this_search
        work.last_drawn[pool] = this_search
    return count, n_used
