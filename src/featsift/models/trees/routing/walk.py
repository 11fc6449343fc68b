"""Kernels that send rows down a tree, and find where a shuffle would send them instead.

Each pass moves every row of a work list down one level and drops those that reached a leaf. No branch
depends on the data, so the processor overlaps the rows' memory reads. To that end a loop writes every
item, and keeps it by `count += is_kept`.
"""

import numpy as np
from numba import int64, uint32

from featsift.dataset.binning.codes import Codes
from featsift.models.trees.format import (
    FEATURE,
    LEAF,
    LEFT,
    MISSING_GO_LEFT,
    RULE,
    SUBSET,
    THRESHOLD,
    Trees,
    child_of,
    code_at,
    pop_range,
    push_range,
)
from featsift.runtime.jit import inner_kernel, kernel

# Rows in a work list: few enough for the list to stay in the fastest cache.
BLOCK_ROWS = 512

# The three fields of a move.
POSITION = 0
FEATURE_GROUP = 1
NEW_LEAF = 2


@kernel
def find_leaves(trees: Trees, root: int, codes: Codes, rows: np.ndarray, leaves: np.ndarray) -> None:
    """Set `leaves[i]` (int32) to the leaf that `rows[i]` (uint32) reaches from `root`."""
    nodes = trees.nodes
    # An entry is a position and its row in one number. A partition goes from one copy to the other.
    entries = np.empty((2, len(rows)), np.uint64)
    for position in range(len(rows)):
        entries[0, position] = np.uint64(position) << np.uint64(32) | np.uint64(rows[position])
    # While this many rows share a node, they are partitioned together, which reads the node only once.
    min_partitioned = 24
    walking = np.empty(BLOCK_ROWS + min_partitioned, np.uint32)
    count = int64(0)
    stack = np.empty((64, 4), np.int64)
    n_stacked = push_range(stack, int64(0), int64(root), int64(0), len(rows), int64(0))
    while n_stacked:
        n_stacked -= 1
        node, start, end, depth = pop_range(stack, n_stacked)
        here = entries[depth & 1, start:end]
        is_split = nodes[node, FEATURE] != LEAF
        if is_split and len(here) >= min_partitioned:
            depth += 1
            middle = start + _partition(trees, node, codes, here, entries[depth & 1, start:end])
            left = int64(nodes[node, LEFT])
            # The smaller part goes on top, which keeps the stack short.
            if middle - start < end - middle:
                n_stacked = push_range(stack, n_stacked, left + 1, middle, end, depth)
                n_stacked = push_range(stack, n_stacked, left, start, middle, depth)
            else:
                n_stacked = push_range(stack, n_stacked, left, start, middle, depth)
                n_stacked = push_range(stack, n_stacked, left + 1, middle, end, depth)
            continue
        for index in range(len(here)):
            entry_position = here[index] >> np.uint64(32)
            leaves[entry_position] = node
            walking[np.uint64(count)] = entry_position
            count += is_split
        while count >= BLOCK_ROWS:
            count = _step(trees, codes, rows, leaves, walking, count)
    while count:
        count = _step(trees, codes, rows, leaves, walking, count)


@inner_kernel
def _partition(trees: Trees, node: int, codes: Codes, entries: np.ndarray, parted: np.ndarray) -> int:
    """Copy the entries to `parted`, with those that go left first. Returns how many do."""
    nodes = trees.nodes
    feature, threshold, left = nodes[node, FEATURE], nodes[node, THRESHOLD], nodes[node, LEFT]
    also_left = trees.missing_code if nodes[node, RULE] == MISSING_GO_LEFT else -1
    is_subset = nodes[node, RULE] >= SUBSET
    n_left = 0
    for index in range(len(entries)):
        entry = entries[index]
        row = uint32(entry)
        if is_subset:
            goes_left = child_of(nodes, trees.subsets, trees.missing_code, node, codes, row) == left
        else:
            code = np.int64(code_at(codes, feature, row))
            goes_left = (code <= threshold) | (code == also_left)
        # Written at both ends; the wrong one is overwritten later.
        n_right = index - n_left
        parted[np.uint64(n_left)] = parted[np.uint64(len(entries) - 1 - n_right)] = entry
        n_left += goes_left
    return n_left


@kernel
def sum_leaves(trees: Trees, codes: Codes, rows: np.ndarray, totals: np.ndarray) -> None:
    """Add the values of the leaves that `rows[i]` reaches to `totals[i]`, in the order of the trees."""
    leaves = np.empty(len(rows), np.int32)
    for root in trees.roots:
        find_leaves(trees, np.int64(root), codes, rows, leaves)  # type: ignore[arg-type]
        for position in range(len(rows)):
            leaf = np.uint64(leaves[position])
            for output in range(trees.values.shape[1]):
                totals[position, output] += trees.values[leaf, output]


@kernel
def find_moves(
    trees: Trees,
    root: int,
    codes: Codes,
    donor_codes: Codes,
    rows: np.ndarray,
    donors: np.ndarray,
    feature_group_of_feature: np.ndarray,
    leaves: np.ndarray,
    start: int,
) -> np.ndarray:
    """The moves of the `BLOCK_ROWS` rows from position `start` on, as uint32 (moves, 3).

    A move (POSITION, FEATURE_GROUP, NEW_LEAF) says that `rows[position]` leaves its leaf for another once it
    has the values that row `donors[position]` of `donor_codes` has in that feature group. Each is listed
    once. Features of feature group -1 keep their values. The rows' own leaves are written to `leaves`.
    """
    walking = np.empty(BLOCK_ROWS, np.uint32)
    count = _start_block(trees, root, start, len(rows), leaves, walking)
    moves = np.empty((8 * BLOCK_ROWS, 3), np.uint32)
    n_moves = int64(0)
    while count:
        if n_moves + count > len(moves):
            larger = np.empty((2 * len(moves), 3), np.uint32)
            _copy_moves(moves, n_moves, larger)
            moves = larger
        count, n_moves = _step_noting_forks(
            trees,
            codes,
            donor_codes,
            rows,
            donors,
            feature_group_of_feature,
            leaves,
            walking,
            count,
            moves,
            n_moves,
        )
    scratch = np.empty(n_moves + 3 * BLOCK_ROWS, np.uint32)
    n_moves = _keep_first_forks(moves, n_moves, start, scratch)
    _finish_moves(trees, codes, donor_codes, rows, donors, feature_group_of_feature, moves, n_moves, scratch)
    return moves[:n_moves]


@inner_kernel
def _write_move(moves: np.ndarray, move: int, position: int, feature_group: int, node: int) -> None:
    """Set the three fields of a move."""
    moves[np.uint64(move), POSITION] = position
    moves[np.uint64(move), FEATURE_GROUP] = feature_group
    moves[np.uint64(move), NEW_LEAF] = node


@inner_kernel
def _copy_moves(moves: np.ndarray, n_moves: int, larger: np.ndarray) -> None:
    """By a loop, since assigning to a slice takes Numba seconds to compile."""
    for move in range(n_moves):
        for field in range(3):
            larger[move, field] = moves[move, field]


@inner_kernel
def _start_block(
    trees: Trees, root: int, start: int, n_rows: int, leaves: np.ndarray, walking: np.ndarray
) -> int:
    """Put a block of rows at the root. Returns how many have to walk."""
    count = n_rows - start if n_rows - start < BLOCK_ROWS else BLOCK_ROWS
    for index in range(count):
        leaves[start + index] = root
        walking[index] = start + index
    return count if trees.nodes[root, FEATURE] != LEAF else 0


@inner_kernel
def _step(
    trees: Trees, codes: Codes, rows: np.ndarray, leaves: np.ndarray, walking: np.ndarray, count: int
) -> int:
    """Move the walking rows down one level. Returns how many are not yet in a leaf."""
    nodes = trees.nodes
    n_kept = 0
    for index in range(count):
        position = walking[index]
        child = child_of(nodes, trees.subsets, trees.missing_code, leaves[position], codes, rows[position])
        leaves[position] = child
        walking[np.uint64(n_kept)] = position
        n_kept += nodes[np.uint64(child), FEATURE] != LEAF
    return n_kept


@inner_kernel
def _step_noting_forks(
    trees: Trees,
    codes: Codes,
    donor_codes: Codes,
    rows: np.ndarray,
    donors: np.ndarray,
    feature_group_of_feature: np.ndarray,
    leaves: np.ndarray,
    walking: np.ndarray,
    count: int,
    moves: np.ndarray,
    n_moves: int,
) -> tuple[int, int]:
    """As `_step`, adding a move for each fork: a node where the donor's value goes the other way.

    Written inside `find_moves`, which allocates, this loop would count references and be much slower.
    """
    nodes = trees.nodes
    n_kept = 0
    for index in range(count):
        position = walking[index]
        node = leaves[position]
        feature_group = feature_group_of_feature[np.uint32(nodes[np.uint32(node), FEATURE])]
        child = child_of(nodes, trees.subsets, trees.missing_code, node, codes, rows[position])
        other = child_of(nodes, trees.subsets, trees.missing_code, node, donor_codes, donors[position])
        _write_move(moves, n_moves, position, feature_group, other)
        n_moves += (other != child) & (feature_group >= 0)
        leaves[position] = child
        walking[np.uint64(n_kept)] = position
        n_kept += nodes[np.uint64(child), FEATURE] != LEAF
    return n_kept, n_moves


@inner_kernel
def _keep_first_forks(moves: np.ndarray, n_moves: int, start: int, scratch: np.ndarray) -> int:
    """A row leaves its path at a feature group's first fork, so drop the later ones. Returns how many stay.

    Each row has 64 bits for the feature groups seen so far. Where there are more, and some share a bit, it
    also has a linked list of its forks. A link is a move's number plus 1.
    """
    seen_bits = scratch[: 2 * BLOCK_ROWS]
    latest_link = scratch[2 * BLOCK_ROWS : 3 * BLOCK_ROWS]
    earlier_link = scratch[3 * BLOCK_ROWS :]
    for index in range(3 * BLOCK_ROWS):
        scratch[index] = 0
    bits_in_use = 0
    for move in range(n_moves):
        bits_in_use |= moves[move, FEATURE_GROUP]
    bits_are_shared = bits_in_use >= 64

    n_kept = 0
    for move in range(n_moves):
        position, feature_group = moves[move, POSITION], moves[move, FEATURE_GROUP]
        in_block = position - start
        word = np.uint64(2 * in_block + ((feature_group >> 5) & 1))
        bit = 1 << (feature_group & 31)
        is_first = seen_bits[word] & bit == 0
        seen_bits[word] |= bit
        if bits_are_shared:
            if not is_first:
                link = latest_link[np.uint64(in_block)]
                while link and moves[link - 1, FEATURE_GROUP] != feature_group:
                    link = earlier_link[link - 1]
                if link:
                    continue
                is_first = True
            earlier_link[np.uint64(n_kept)] = latest_link[np.uint64(in_block)]
            latest_link[np.uint64(in_block)] = n_kept + 1
        _write_move(moves, n_kept, position, feature_group, moves[move, NEW_LEAF])
        n_kept += is_first
    return n_kept


@inner_kernel
def _finish_moves(
    trees: Trees,
    codes: Codes,
    donor_codes: Codes,
    rows: np.ndarray,
    donors: np.ndarray,
    feature_group_of_feature: np.ndarray,
    moves: np.ndarray,
    n_moves: int,
    walking: np.ndarray,
) -> None:
    """Follow each move from its fork to a leaf."""
    nodes = trees.nodes
    count = 0
    for move in range(n_moves):
        walking[np.uint64(count)] = move
        count += nodes[moves[move, NEW_LEAF], FEATURE] != LEAF
    while count:
        n_kept = 0
        for index in range(count):
            current = walking[index]
            position, node = moves[current, POSITION], moves[current, NEW_LEAF]
            if feature_group_of_feature[np.uint32(nodes[node, FEATURE])] == moves[current, FEATURE_GROUP]:
                source, row = donor_codes, donors[position]
            else:
                source, row = codes, rows[position]
            child = child_of(nodes, trees.subsets, trees.missing_code, node, source, row)
            moves[current, NEW_LEAF] = child
            walking[np.uint64(n_kept)] = current
            n_kept += nodes[np.uint64(child), FEATURE] != LEAF
        count = n_kept
