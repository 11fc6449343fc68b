"""The flat tree format that serves our forests and imported models.

Trees test unsigned whole-number codes, never raw values. `codes[feature, row]` is a dense array, or
a `SparseCodes`; read either through `code_at`.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, types
from numba.extending import overload

from featsift.dataset.binning.codes import Codes, SparseCodes
from featsift.runtime.jit import INNER_OPTIONS, inner_kernel

# The four fields of a node.
FEATURE = 0  # LEAF in a leaf
THRESHOLD = 1  # codes up to this go left; for a subset, where its bits start in `subsets`
LEFT = 2  # the right child is the next node, and both come after their parent
RULE = 3

LEAF = -1

# Rules. From WIDE_SUBSET up, a level takes two codes: its high byte is feature `rule - WIDE_SUBSET`.
MISSING_GO_RIGHT = 0
MISSING_GO_LEFT = 1
SUBSET = 2
WIDE_SUBSET = 3


class Trees(NamedTuple):
    """Any number of trees, whose nodes lie one after another."""

    nodes: np.ndarray  # int32 (nodes, 4)
    subsets: np.ndarray  # uint64 words; a level whose bit is set goes left
    values: np.ndarray  # float64 (nodes, outputs)
    roots: np.ndarray  # int32, the first node of each tree
    missing_code: int  # above every threshold


def code_at(codes: Codes, feature: int, row: int) -> int:
    """`codes[feature, row]`, for dense or sparse codes."""
    raise NotImplementedError("only for use inside kernels")


@overload(code_at, strict=False, jit_options=INNER_OPTIONS)
def _code_at(codes: Any, feature: Any, row: Any) -> Any:
    if isinstance(codes, types.Array):
        return lambda codes, feature, row: codes[np.uint64(feature), np.uint64(row)]
    return lambda codes, feature, row: _sparse_code_at(codes, feature, row)


@inner_kernel
def _sparse_code_at(codes: SparseCodes, feature: int, row: int) -> int:
    """A binary search among the feature's listed rows, with no branch on the data."""
    low = codes.starts[feature]
    count = codes.starts[feature + 1] - low
    while count > 1:
        half = count >> 1
        # All ones if the middle entry is at or before the row, otherwise 0.
        mask = (np.int64(codes.rows[np.uint64(low + half)]) - np.int64(row) - 1) >> 63
        low += half & mask
        count -= half
    return codes.codes[low] if count and codes.rows[low] == row else codes.zero_codes[feature]


@inner_kernel
def child_of(
    nodes: np.ndarray, subsets: np.ndarray, missing_code: int, node: int, codes: Codes, row: int
) -> int:
    """The child of a split node that a row goes to."""
    index = np.uint64(node)
    code = np.int64(code_at(codes, nodes[index, FEATURE], row))
    rule, threshold = nodes[index, RULE], nodes[index, THRESHOLD]
    if rule < SUBSET:
        goes_left = (code <= threshold) | ((code == missing_code) & (rule == MISSING_GO_LEFT))
    else:
        if rule >= WIDE_SUBSET:
            code += np.int64(code_at(codes, rule - WIDE_SUBSET, row)) << 8
        word = subsets[np.uint64(threshold + (code >> 6))]
        goes_left = (word >> np.uint64(code & 63)) & np.uint64(1) != 0
    return nodes[index, LEFT] + 1 - np.int64(goes_left)


@inner_kernel
def push_range(stack: np.ndarray, n_stacked: int, node: int, start: int, end: int, depth: int) -> int:
    """Put a node and its range of rows on the stack of a depth-first pass. Returns the stack's new size."""
    stack[n_stacked, 0] = node
    stack[n_stacked, 1] = start
    stack[n_stacked, 2] = end
    stack[n_stacked, 3] = depth
    return n_stacked + 1


@inner_kernel
def pop_range(stack: np.ndarray, top: int) -> tuple[int, int, int, int]:
    """The node, start, end and depth that `push_range` stored."""
    return int64(stack[top, 0]), int64(stack[top, 1]), int64(stack[top, 2]), int64(stack[top, 3])
