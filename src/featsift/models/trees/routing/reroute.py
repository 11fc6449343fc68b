"""How an ensemble's totals change under up to eight shuffles at once.

A row walks each tree once. Where donors' values go the other way, a detour starts, which carries the
set of those shuffles as bits. Below the fork they share every step, and part only at a node that tests
the shuffled feature group again.

`add_leaf_changes` adds `new leaf - old leaf` to the totals, which is the least work but rounds otherwise
than the model does. `add_leaves_in_order` adds every tree's leaf in turn, as the model itself would.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from featsift.dataset.binning.codes import Codes, code_type
from featsift.models.trees.format import (
    FEATURE,
    LEAF,
    LEFT,
    RULE,
    SUBSET,
    THRESHOLD,
    Trees,
    child_of,
    code_at,
)
from featsift.models.trees.routing.lanes import LANES, lanes_at_most
from featsift.runtime.jit import inner_kernel, kernel

# Few enough for the donors' codes and the totals of a block to stay in cache from tree to tree.
BLOCK_ROWS = 128
# Adding in order passes over all of a block's totals for each tree, so it takes fewer rows of a wide table.
BLOCK_TOTALS_BYTES = 2**18

# The four fields of a detour.
POSITION, SLOT, NODE, SHUFFLES = range(4)
# A move has this in place of the slot: `shuffle * slots + slot`.
LANE = SLOT


class Shuffled(NamedTuple):
    """What is shuffled. A slot is a feature group's position among those in hand."""

    features: np.ndarray  # int32, the features of those feature groups
    slot_of_feature: np.ndarray  # int32, -1 for a feature that keeps its values
    donors: np.ndarray  # uint32 (shuffles, ways, rows)
    way_of_slot: np.ndarray  # int32: which of a shuffle's permutations (ways) the slot takes


class _Work(NamedTuple):
    donor_codes: np.ndarray  # flat (1 + shuffled features, block rows, LANES); the first is a blank
    start_of_feature: np.ndarray  # in `donor_codes`, counted in chunks of LANES
    departed: np.ndarray  # (1 + slots, block rows): the shuffles that have left the row's own path
    leaves: np.ndarray  # each row's own
    detours: np.ndarray  # (detours, 4)
    pending: np.ndarray  # the rows or detours that are not yet finished


class _Moves(NamedTuple):
    """The shuffles of rows that end in another leaf of one tree."""

    places: np.ndarray  # (moves, 3): POSITION, LANE and NODE
    totals: np.ndarray  # with the new leaf added


def add_leaf_changes(
    trees: Trees,
    first_output: np.ndarray,
    depth: int,
    codes: Codes,
    shuffled: Shuffled,
    skipped: np.ndarray,
    first_row: int,
    totals: np.ndarray,
) -> np.ndarray:
    """Add each change of leaf to `totals[shuffle, slot, row - first_row]`; return where any was added.

    A tree's values go to the outputs from `first_output[tree]` on. `skipped[tree]` has a bit for each
    row that the tree leaves out, low bits first; it may have no trees.
    """
    _, n_slots, n_rows, _ = totals.shape
    work = _allocate(codes, shuffled, depth, n_slots, min(BLOCK_ROWS, n_rows))
    touched = np.zeros(totals.shape[:3], bool)
    _reroute(trees, first_output, codes, shuffled, skipped, first_row, work, totals, touched)
    return touched


def add_leaves_in_order(
    trees: Trees,
    first_output: np.ndarray,
    depth: int,
    codes: Codes,
    shuffled: Shuffled,
    skipped: np.ndarray,
    first_row: int,
    totals: np.ndarray,
) -> None:
    """Add each tree's leaf to `totals[row - first_row, output, shuffle, slot]`, in their own precision.

    The other arguments are those of `add_leaf_changes`.
    """
    n_rows, n_outputs, _, n_slots = totals.shape
    row_bytes = totals[0, : trees.values.shape[1]].nbytes
    block = int(np.clip(BLOCK_TOTALS_BYTES // row_bytes, 16, BLOCK_ROWS))
    work = _allocate(codes, shuffled, depth, n_slots, min(block, n_rows))
    most_moves = len(work.detours)
    moves = _Moves(np.empty((most_moves, 3), np.uint32), np.empty(most_moves, totals.dtype))
    lanes = totals.reshape(n_rows, n_outputs, -1)
    _reroute_in_order(trees, first_output, codes, shuffled, skipped, first_row, work, moves, lanes)


def _allocate(codes: Codes, shuffled: Shuffled, depth: int, n_slots: int, block: int) -> _Work:
    n_shuffles = len(shuffled.donors)
    start_of_feature = np.zeros(len(shuffled.slot_of_feature), np.int64)
    start_of_feature[shuffled.features] = block * np.arange(1, len(shuffled.features) + 1)
    most_detours = block * min(depth, n_slots * n_shuffles) * n_shuffles + block + 1
    return _Work(
        donor_codes=np.zeros((len(shuffled.features) + 1) * block * LANES, code_type(codes)),
        start_of_feature=start_of_feature,
        departed=np.zeros((n_slots + 1, block), np.uint8),
        leaves=np.empty(block, np.uint32),
        detours=np.empty((most_detours, 4), np.uint32),
        pending=np.empty(most_detours, np.uint32),
    )


@kernel
def gather_codes(
    codes: Codes,
    slot_of_feature: np.ndarray,
    slots: np.ndarray,
    rows: np.ndarray,
    donors: np.ndarray,
    out: np.ndarray,
) -> None:
    """`out[:, i]` is `rows[i]`, with the codes of `donors[i]` in the features of `slots[i]`."""
    for feature in range(out.shape[0]):
        for index in range(out.shape[1]):
            row = donors[index] if slot_of_feature[feature] == slots[index] else rows[index]
            out[feature, index] = code_at(codes, feature, row)


@kernel(_nrt=False)
def _reroute(
    trees: Trees,
    first_output: np.ndarray,
    codes: Codes,
    shuffled: Shuffled,
    skipped: np.ndarray,
    first_row: int,
    work: _Work,
    totals: np.ndarray,
    touched: np.ndarray,
) -> None:
    """The kernel of `add_leaf_changes`."""
    block = len(work.leaves)
    for offset in range(0, totals.shape[2], block):
        start = first_row + offset
        n_rows = block if offset + block < totals.shape[2] else totals.shape[2] - offset
        _load_donors(codes, shuffled, start, n_rows, work)
        for tree in range(len(trees.roots)):
            n_detours = _walk_tree(trees, tree, codes, shuffled, skipped, start, n_rows, work)
            _add_changes(trees.values, first_output[tree], offset, n_detours, work, totals, touched)


@kernel(_nrt=False)
def _reroute_in_order(
    trees: Trees,
    first_output: np.ndarray,
    codes: Codes,
    shuffled: Shuffled,
    skipped: np.ndarray,
    first_row: int,
    work: _Work,
    moves: _Moves,
    totals: np.ndarray,
) -> None:
    """The kernel of `add_leaves_in_order`. `totals` is (rows, outputs, lanes)."""
    block = len(work.leaves)
    n_slots = len(work.departed) - 1
    places = moves.places
    as_total = totals.dtype.type
    for offset in range(0, len(totals), block):
        start = first_row + offset
        n_rows = block if offset + block < len(totals) else len(totals) - offset
        _load_donors(codes, shuffled, start, n_rows, work)
        for tree in range(len(trees.roots)):
            n_detours = _walk_tree(trees, tree, codes, shuffled, skipped, start, n_rows, work)
            n_moves = _list_moves(n_detours, n_slots, work, places)
            for column in range(trees.values.shape[1]):
                output = np.uint64(first_output[tree] + column)
                # The moved totals are set aside, so that all lanes of a row can take its own leaf at once.
                for move in range(n_moves):
                    total = totals[np.uint64(offset + places[move, POSITION]), output, places[move, LANE]]
                    moves.totals[move] = total + as_total(trees.values[places[move, NODE], column])
                for position in range(n_rows):
                    if _takes_row(skipped, tree, start + position):
                        row = np.uint64(offset + position)
                        value = as_total(trees.values[work.leaves[position], column])
                        for lane in range(totals.shape[2]):
                            totals[row, output, lane] += value
                for move in range(n_moves):
                    row = np.uint64(offset + places[move, POSITION])
                    totals[row, output, places[move, LANE]] = moves.totals[move]


@inner_kernel
def _takes_row(skipped: np.ndarray, tree: int, row: int) -> bool:
    """Whether the tree's bit for the row is clear in `skipped`."""
    return len(skipped) == 0 or (skipped[tree, row >> 3] >> (row & 7)) & 1 == 0


@inner_kernel
def _walk_tree(
    trees: Trees,
    tree: int,
    codes: Codes,
    shuffled: Shuffled,
    skipped: np.ndarray,
    start: int,
    n_rows: int,
    work: _Work,
) -> int:
    """Find the own leaves of a block's rows and the leaves of their detours. Returns how many detours."""
    root = trees.roots[tree]
    count = 0
    has_splits = trees.nodes[root, FEATURE] != LEAF
    for position in range(n_rows):
        work.leaves[position] = root
        work.pending[count] = position
        count += has_splits & _takes_row(skipped, tree, start + position)
    n_detours = _find_forks(trees, codes, shuffled, start, count, work)
    return _follow_detours(trees, codes, shuffled, start, n_detours, work)


@inner_kernel
def _list_moves(count: int, n_slots: int, work: _Work, places: np.ndarray) -> int:
    """A move for each shuffle of each detour, in rounds as in `_add_changes`. Returns how many."""
    detours, pending = work.detours, work.pending
    n_moves = 0
    for index in range(count):
        pending[index] = index
    while count:
        n_kept = 0
        for index in range(count):
            detour = pending[index]
            move = np.uint64(n_moves + index)
            shuffles = detours[detour, SHUFFLES]
            places[move, POSITION] = detours[detour, POSITION]
            places[move, NODE] = detours[detour, NODE]
            places[move, LANE] = trailing_zeros(shuffles) * n_slots + detours[detour, SLOT]
            shuffles &= shuffles - np.uint32(1)  # clears the lowest bit
            detours[detour, SHUFFLES] = shuffles
            pending[np.uint64(n_kept)] = detour
            n_kept += shuffles != 0
        n_moves += count
        count = n_kept
    return n_moves


@inner_kernel
def _load_donors(codes: Codes, shuffled: Shuffled, start: int, n_rows: int, work: _Work) -> None:
    """Lay the codes of each row's donors side by side, so that one instruction compares them all."""
    for feature in shuffled.features:
        way = np.uint32(shuffled.way_of_slot[shuffled.slot_of_feature[feature]])
        for shuffle in range(len(shuffled.donors)):
            first = work.start_of_feature[feature] * LANES + shuffle
            for position in range(n_rows):
                donor = shuffled.donors[shuffle, way, np.uint64(start + position)]
                work.donor_codes[np.uint64(first + position * LANES)] = code_at(codes, feature, donor)


@inner_kernel
def _donors_going_left(
    trees: Trees, codes: Codes, shuffled: Shuffled, node: int, start: int, position: int, work: _Work
) -> int:
    """A bit for each shuffle: whether the row's donor goes left at this node."""
    nodes = trees.nodes
    feature, rule = np.uint32(nodes[node, FEATURE]), nodes[node, RULE]
    if rule < SUBSET:
        chunk = work.start_of_feature[feature] + position
        threshold = nodes[node, THRESHOLD]
        below = lanes_at_most(work.donor_codes, chunk, threshold)
        missing = ~lanes_at_most(work.donor_codes, chunk, trees.missing_code - 1)
        # Masks of all ones or all zeros, in place of branches. A threshold of -1 has no code below it.
        has_threshold = ~(threshold >> 31)
        missing_go_to_left = -rule
        return (below & has_threshold) | (missing & missing_go_to_left)
    slot = shuffled.slot_of_feature[feature]
    if slot < 0:
        return 0
    going_left = 0
    for shuffle in range(len(shuffled.donors)):
        donor = shuffled.donors[shuffle, shuffled.way_of_slot[slot], start + position]
        child = child_of(nodes, trees.subsets, trees.missing_code, node, codes, donor)
        going_left |= (child == nodes[node, LEFT]) << shuffle
    return going_left


@inner_kernel
def _write_detour(
    detours: np.ndarray, detour: int, position: int, slot: int, node: int, shuffles: int
) -> None:
    """Set the four fields of a detour."""
    detours[np.uint64(detour), POSITION] = position
    detours[np.uint64(detour), SLOT] = slot
    detours[np.uint64(detour), NODE] = node
    detours[np.uint64(detour), SHUFFLES] = shuffles


@inner_kernel
def _find_forks(trees: Trees, codes: Codes, shuffled: Shuffled, start: int, count: int, work: _Work) -> int:
    """Walk the pending rows to their own leaves, and start a detour wherever a shuffle first departs."""
    nodes, detours, pending = trees.nodes, work.detours, work.pending
    every_shuffle = (1 << len(shuffled.donors)) - 1
    n_detours = 0
    while count:
        n_kept = 0
        for index in range(count):
            position = pending[index]
            node = work.leaves[position]
            child = child_of(nodes, trees.subsets, trees.missing_code, node, codes, start + position)
            went_right = child - nodes[node, LEFT]
            slot = shuffled.slot_of_feature[np.uint32(nodes[node, FEATURE])]
            going_left = _donors_going_left(trees, codes, shuffled, node, start, position, work)
            departed = work.departed[np.uint64(slot + 1), position]
            going_the_other_way = going_left ^ (went_right - 1)
            is_shuffled = ~(slot >> 31)  # all ones, or 0 for slot -1
            departing = going_the_other_way & ~departed & every_shuffle & is_shuffled
            work.departed[np.uint64(slot + 1), position] = departed | departing
            sibling = child + 1 - 2 * went_right
            _write_detour(detours, n_detours, position, slot, sibling, departing)
            n_detours += departing != 0
            work.leaves[position] = child
            pending[np.uint64(n_kept)] = position
            n_kept += nodes[np.uint64(child), FEATURE] != LEAF
        count = n_kept
    return n_detours


@inner_kernel
def _follow_detours(
    trees: Trees, codes: Codes, shuffled: Shuffled, start: int, n_detours: int, work: _Work
) -> int:
    """Take every detour to a leaf. One whose shuffles part ways leaves a new detour for a later round."""
    nodes, detours, pending = trees.nodes, work.detours, work.pending
    n_started = count = 0
    while count or n_started < n_detours:
        for new in range(n_started, n_detours):
            work.departed[detours[new, SLOT] + np.uint32(1), detours[new, POSITION]] = 0
            pending[np.uint64(count)] = new
            count += nodes[detours[new, NODE], FEATURE] != LEAF
        n_started = n_detours
        n_kept = 0
        for index in range(count):
            detour = pending[index]
            position, node = detours[detour, POSITION], detours[detour, NODE]
            if shuffled.slot_of_feature[np.uint32(nodes[node, FEATURE])] != detours[detour, SLOT]:
                child = child_of(nodes, trees.subsets, trees.missing_code, node, codes, start + position)
            else:
                shuffles = detours[detour, SHUFFLES]
                left = shuffles & _donors_going_left(trees, codes, shuffled, node, start, position, work)
                parting = (left != 0) & (left != shuffles)
                child = nodes[node, LEFT] + (left == 0)
                _write_detour(detours, n_detours, position, detours[detour, SLOT], child + 1, shuffles ^ left)
                n_detours += parting
                detours[detour, SHUFFLES] = left if parting else shuffles
            detours[detour, NODE] = child
            pending[np.uint64(n_kept)] = detour
            n_kept += nodes[np.uint64(child), FEATURE] != LEAF
        count = n_kept
    return n_detours


@inner_kernel
def _add_changes(
    values: np.ndarray,
    first_output: int,
    offset: int,
    count: int,
    work: _Work,
    totals: np.ndarray,
    touched: np.ndarray,
) -> None:
    """Add each detour's change of leaf to the totals of its shuffles.

    Each round serves one shuffle of every detour; a loop over a detour's bits would be mispredicted.
    """
    detours, pending = work.detours, work.pending
    for index in range(count):
        pending[index] = index
    while count:
        n_kept = 0
        for index in range(count):
            detour = pending[index]
            position, slot = detours[detour, POSITION], detours[detour, SLOT]
            new_leaf, own_leaf = detours[detour, NODE], work.leaves[position]
            shuffles = detours[detour, SHUFFLES]
            shuffle = trailing_zeros(shuffles)
            row = np.uint64(offset + position)
            touched[shuffle, slot, row] = True
            output = np.uint64(0)
            while True:  # not a range, for which LLVM sets up vectors that one or two outputs never fill
                change = values[new_leaf, output] - values[own_leaf, output]
                totals[shuffle, slot, row, np.uint64(first_output) + output] += change
                output += np.uint64(1)
                if output == values.shape[1]:
                    break
            shuffles &= shuffles - np.uint32(1)  # clears the lowest bit
            detours[detour, SHUFFLES] = shuffles
            pending[np.uint64(n_kept)] = detour
            n_kept += shuffles != 0
        count = n_kept
