"""Kernels that send rows down a tree, and find where a shuffle would send them instead.

Each pass moves every row of a work list down one level and drops those that reached a leaf. No branch
depends on the data, so the processor overlaps the rows' memory reads.
"""

import numpy as np
from numba import uint32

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
)
from featsift.runtime.jit import inner_kernel, kernel

# Rows in a work list: few enough for the list to stay in the fastest cache.
BLOCK_ROWS = 512
CROWD = 24

# The three fields of a move.
POSITION = 0
UNIT = 1
NEW_LEAF = 2


@kernel
def find_leaves(trees: Trees, root: int, codes: Codes, rows: np.ndarray, leaves: np.ndarray) -> None:
    """Set `leaves[i]` (int32) to the leaf that `rows[i]` (uint32) reaches from `root`."""
    # While many rows share a node, they are parted together, which reads the node only once.
    nodes, n_rows = trees.nodes, len(rows)
    sides, pending = np.empty((2, n_rows), np.uint64), np.empty((64, 4), np.int64)
    walking, count, n_pending = np.empty(BLOCK_ROWS + CROWD, np.uint32), 0, 1
    for position in range(n_rows):
        sides[0, position] = np.uint64(position) << np.uint64(32) | np.uint64(rows[position])
    pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = root, 0, n_rows, 0
    while n_pending:
        n_pending -= 1
        node, start, end, side = (
            pending[n_pending, 0],
            pending[n_pending, 1],
            pending[n_pending, 2],
            pending[n_pending, 3],
        )
        if end - start >= CROWD and nodes[node, FEATURE] != LEAF:
            middle = start + _part(trees, node, codes, sides[side, start:end], sides[1 - side, start:end])
            # The smaller part is taken first, which keeps the stack short.
            for turn in range(2):
                right = (2 * middle < start + end) != (turn == 1)
                pending[n_pending, 0], pending[n_pending, 3] = nodes[node, LEFT] + right, 1 - side
                pending[n_pending, 1], pending[n_pending, 2] = (middle, end) if right else (start, middle)
                n_pending += 1
            continue
        is_walking = nodes[node, FEATURE] != LEAF
        for at in range(start, end):
            whose = sides[side, np.uint64(at)] >> np.uint64(32)
            leaves[whose], walking[np.uint64(count)] = node, whose
            count += is_walking
        while count >= BLOCK_ROWS:
            count = _step(trees, codes, rows, leaves, walking, count)
    while count:
        count = _step(trees, codes, rows, leaves, walking, count)


@inner_kernel
def _part(trees: Trees, node: int, codes: Codes, entries: np.ndarray, parted: np.ndarray) -> int:
    """Copy entries (a position, then a row) with those that go left first. Returns how many do."""
    nodes, n_left, last = trees.nodes, 0, len(entries) - 1
    feature, threshold, left = nodes[node, FEATURE], nodes[node, THRESHOLD], nodes[node, LEFT]
    missing = trees.missing_code if nodes[node, RULE] == MISSING_GO_LEFT else -1
    is_subset = nodes[node, RULE] >= SUBSET
    for at in range(len(entries)):
        entry = entries[at]
        if is_subset:
            goes_left = child_of(nodes, trees.subsets, trees.missing_code, node, codes, uint32(entry)) == left
        else:
            code = np.int64(code_at(codes, feature, uint32(entry)))
            goes_left = (code <= threshold) | (code == missing)
        parted[np.uint64(n_left)] = parted[np.uint64(last - at + n_left)] = entry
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

    A move (POSITION, UNIT, NEW_LEAF) says that `rows[position]` leaves its leaf for another once it has
    the values that row `donors[position]` of `donor_codes` has in that unit's features. Each is listed
    once. Features of unit -1 keep their values. The rows' own leaves are written to `leaves`.

        for start in range(0, len(rows), BLOCK_ROWS):
            moves = find_moves(trees, root, codes, codes, rows, donors, feature_group_of_feature, leaves, start)
    """
    walking = np.empty(BLOCK_ROWS, np.uint32)
    count = _start_block(trees, root, start, len(rows), leaves, walking)
    moves = np.empty((8 * BLOCK_ROWS, 3), np.uint32)
    n_moves = count * 0  # a literal 0 would compile the step twice
    while count:
        if n_moves + count > len(moves):
            larger = np.empty((2 * len(moves), 3), np.uint32)
            for move in range(n_moves):
                for field in range(3):
                    larger[move, field] = moves[move, field]
            moves = larger
        count, n_moves = _step_with_donors(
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
def _start_block(
    trees: Trees, root: int, start: int, n_rows: int, leaves: np.ndarray, walking: np.ndarray
) -> int:
    count = n_rows - start if n_rows - start < BLOCK_ROWS else BLOCK_ROWS
    for slot in range(count):
        leaves[start + slot] = root
        walking[slot] = start + slot
    return count if trees.nodes[root, FEATURE] != LEAF else 0


@inner_kernel
def _step(
    trees: Trees, codes: Codes, rows: np.ndarray, leaves: np.ndarray, walking: np.ndarray, count: int
) -> int:
    nodes, kept = trees.nodes, 0
    for slot in range(count):
        position = walking[slot]
        child = child_of(nodes, trees.subsets, trees.missing_code, leaves[position], codes, rows[position])
        leaves[position] = child
        walking[np.uint64(kept)] = position
        kept += nodes[np.uint64(child), FEATURE] != LEAF
    return kept


@inner_kernel
def _step_with_donors(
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
    """One level down, noting each fork: a node where the donor's value goes the other way."""
    nodes, kept = trees.nodes, 0
    for slot in range(count):
        position = walking[slot]
        node = leaves[position]
        unit = feature_group_of_feature[np.uint32(nodes[np.uint32(node), FEATURE])]
        child = child_of(nodes, trees.subsets, trees.missing_code, node, codes, rows[position])
        other = child_of(nodes, trees.subsets, trees.missing_code, node, donor_codes, donors[position])
        move = np.uint64(n_moves)
        moves[move, POSITION], moves[move, UNIT], moves[move, NEW_LEAF] = position, unit, other
        n_moves += (other != child) & (unit >= 0)
        leaves[position] = child
        walking[np.uint64(kept)] = position
        kept += nodes[np.uint64(child), FEATURE] != LEAF
    return kept, n_moves


@inner_kernel
def _keep_first_forks(moves: np.ndarray, n_moves: int, start: int, scratch: np.ndarray) -> int:
    """A row leaves its path at a unit's first fork, and never reaches the later ones.

    Each row has 64 bits for the units seen so far, and a chain of its forks that is searched only when
    units may share a bit.
    """
    latest, seen, earlier = 2 * BLOCK_ROWS, 0, 3 * BLOCK_ROWS
    for slot in range(earlier):
        scratch[slot] = 0
    all_units = 0
    for move in range(n_moves):
        all_units |= moves[move, UNIT]
    kept = 0
    for move in range(n_moves):
        position, unit, node = moves[move, POSITION], moves[move, UNIT], moves[move, NEW_LEAF]
        slot = position - start
        word = np.uint64(seen + 2 * slot + ((unit >> 5) & 1))
        bit = 1 << (unit & 31)
        is_new = scratch[word] & bit == 0
        scratch[word] |= bit
        if all_units >= 64:
            link = scratch[np.uint64(latest + slot)]
            if not is_new:
                match = link
                while match and moves[match - 1, UNIT] != unit:
                    match = scratch[earlier + match - 1]
                if match:
                    continue
                is_new = True
            scratch[np.uint64(earlier + kept)] = link
            scratch[np.uint64(latest + slot)] = kept + 1
        to = np.uint64(kept)
        moves[to, POSITION], moves[to, UNIT], moves[to, NEW_LEAF] = position, unit, node
        kept += is_new
    return kept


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
    nodes, count = trees.nodes, 0
    for move in range(n_moves):
        walking[np.uint64(count)] = move
        count += nodes[moves[move, NEW_LEAF], FEATURE] != LEAF
    while count:
        kept = 0
        for slot in range(count):
            at = walking[slot]
            position, node = moves[at, POSITION], moves[at, NEW_LEAF]
            if feature_group_of_feature[np.uint32(nodes[node, FEATURE])] == moves[at, UNIT]:
                source, row = donor_codes, donors[position]
            else:
                source, row = codes, rows[position]
            child = child_of(nodes, trees.subsets, trees.missing_code, node, source, row)
            moves[at, NEW_LEAF] = child
            walking[np.uint64(kept)] = at
            kept += nodes[np.uint64(child), FEATURE] != LEAF
        count = kept
