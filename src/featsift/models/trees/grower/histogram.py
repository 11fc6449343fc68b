"""A node's codes for one feature, and their histogram, from dense or sparse storage."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from featsift.dataset.binning.codes import SparseCodes
from featsift.models.trees.format import code_at
from featsift.models.trees.grower.lanes import prefetch
from featsift.models.trees.grower.node import NodeTotals
from featsift.models.trees.grower.workspace import N_CODES, NodeRows, SplitBuffers
from featsift.runtime.jit import INNER_OPTIONS, inner_kernel


def _by_storage(dense: Callable[..., Any], sparse: Callable[..., Any]) -> Callable[..., Any]:
    """One name for two kernels, chosen by the type of their first argument; only that one is compiled."""

    def either(*arguments: Any) -> None:
        raise NotImplementedError("only for use inside kernels")

    @overload(either, strict=False, jit_options=INNER_OPTIONS)
    def choose(*arguments: Any) -> Any:
        chosen = dense if isinstance(arguments[0], types.Array) else sparse
        return lambda *arguments: chosen(*arguments)

    return either


@inner_kernel
def _fetch_dense(codes: np.ndarray, features: np.ndarray) -> None:
    """Dense codes need no help."""


@inner_kernel
def _fetch_sparse(codes: SparseCodes, features: np.ndarray) -> None:
    """Each candidate's few entries are far away, and asking for all at once hides the wait."""
    for candidate in range(len(features)):
        prefetch(codes.rows, codes.starts[features[candidate]])


@inner_kernel
def _list_dense(codes: np.ndarray, feature: int, rows: np.ndarray, start: int, node: NodeRows) -> int:
    """Every row counts, and nothing needs listing."""
    return len(rows)


@inner_kernel
def _list_sparse(codes: SparseCodes, feature: int, rows: np.ndarray, start: int, node: NodeRows) -> int:
    """Fill `node.nonzero_codes` and `node.nonzero_positions`, and return how many there are."""
    first, last = codes.starts[feature], codes.starts[feature + 1]
    count = 0
    if last - first > 16 * len(rows):
        # For so few rows, a binary search each beats a pass over the feature.
        for position in range(len(rows)):
            node.nonzero_codes[count] = code_at(codes, feature, rows[position])
            node.nonzero_positions[count] = position
            count += node.nonzero_codes[count] != codes.zero_codes[feature]
        return count
    for entry in range(first, last):
        position = node.bag_position_of_row[codes.rows[entry]] - start
        # Unsigned, so that one comparison tests both ends of the node's range.
        if np.uint64(position) < np.uint64(len(rows)):
            node.nonzero_codes[count] = codes.codes[entry]
            node.nonzero_positions[count] = position
            count += 1
    return count


@inner_kernel
def _gather_dense(
    codes: np.ndarray, feature: int, rows: np.ndarray, n_nonzero: int, node: NodeRows, out: np.ndarray
) -> None:
    """Copy the code of each of the node's rows to `out`."""
    column = codes[feature]
    for position in range(len(rows)):
        out[position] = column[rows[position]]


@inner_kernel
def _gather_sparse(
    codes: SparseCodes, feature: int, rows: np.ndarray, n_nonzero: int, node: NodeRows, out: np.ndarray
) -> None:
    """As `_gather_dense`, from what `_list_sparse` found."""
    for position in range(len(rows)):
        out[position] = codes.zero_codes[feature]
    for entry in range(n_nonzero):
        out[node.nonzero_positions[entry]] = node.nonzero_codes[entry]


@inner_kernel
def add_rows(
    column: np.ndarray, rows: np.ndarray, totals: NodeTotals, node: NodeRows, buffers: SplitBuffers
) -> None:
    """Add each of the node's rows to the histogram, in the bin `column[row]`."""
    if totals.n_classes:
        for position in range(len(rows)):
            class_bin = np.uint32(node.classes[position] * N_CODES + column[rows[position]])
            buffers.class_histograms[class_bin] += node.packed[position]
    else:
        for position in range(len(rows)):
            buffers.histogram[column[rows[position]]] += node.packed[position]


@inner_kernel
def _fill_dense(
    codes: np.ndarray,
    feature: int,
    rows: np.ndarray,
    n_nonzero: int,
    totals: NodeTotals,
    node: NodeRows,
    buffers: SplitBuffers,
) -> None:
    """Build the node's histogram of one feature."""
    add_rows(codes[feature], rows, totals, node, buffers)


@inner_kernel
def _fill_sparse(
    codes: SparseCodes,
    feature: int,
    rows: np.ndarray,
    n_nonzero: int,
    totals: NodeTotals,
    node: NodeRows,
    buffers: SplitBuffers,
) -> None:
    """Everything starts in the bin of zero, and the non-zero rows move out."""
    zero = codes.zero_codes[feature]
    if totals.n_classes == 0:
        buffers.histogram[zero] = totals.packed
    for index in range(totals.n_classes):
        buffers.class_histograms[index * N_CODES + zero] = buffers.total_by_class[index]
    for entry in range(n_nonzero):
        position, code = node.nonzero_positions[entry], node.nonzero_codes[entry]
        if totals.n_classes:
            buffers.class_histograms[node.classes[position] * N_CODES + code] += node.packed[position]
            buffers.class_histograms[node.classes[position] * N_CODES + zero] -= node.packed[position]
        else:
            buffers.histogram[code] += node.packed[position]
            buffers.histogram[zero] -= node.packed[position]


@inner_kernel
def _record_dense(codes: np.ndarray, rows: np.ndarray, start: int, node: NodeRows) -> None:
    """Dense codes are read by row, and need no positions."""


@inner_kernel
def _record_sparse(codes: SparseCodes, rows: np.ndarray, start: int, node: NodeRows) -> None:
    """Note where rows now are in the bag, which tells `_list_sparse` whether a node has them."""
    for position in range(len(rows)):
        node.bag_position_of_row[rows[position]] = start + position


prefetch_codes = _by_storage(_fetch_dense, _fetch_sparse)
# `list_nonzero` comes before the next two, which take the count that it returns.
list_nonzero = _by_storage(_list_dense, _list_sparse)
gather_codes = _by_storage(_gather_dense, _gather_sparse)
fill_histogram = _by_storage(_fill_dense, _fill_sparse)
record_bag_positions = _by_storage(_record_dense, _record_sparse)
