"""A node's codes for one feature, and their histogram, from dense or sparse storage."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from featsift.dataset.binning.codes import SparseCodes
from featsift.models.trees.format import code_at
from featsift.models.trees.grower.lanes import prefetch
from featsift.models.trees.grower.node import Totals
from featsift.models.trees.grower.workspace import N_CODES, NodeRows, Sums
from featsift.runtime.jit import inner_kernel


def _by_storage(dense: Callable[..., Any], sparse: Callable[..., Any]) -> Callable[..., Any]:
    """One name for two kernels, chosen by the type of their first argument; only that one is compiled."""

    def either(*arguments: Any) -> None:
        raise NotImplementedError("only for use inside kernels")

    @overload(either, strict=False, jit_options={"_nrt": False, "forceinline": True, "error_model": "numpy"})
    def choose(*arguments: Any) -> Any:
        chosen = dense if isinstance(arguments[0], types.Array) else sparse
        return lambda *arguments: chosen(*arguments)

    return either


@inner_kernel
def _fetch_dense(codes: np.ndarray, features: np.ndarray) -> None:
    pass


@inner_kernel
def _fetch_sparse(codes: SparseCodes, features: np.ndarray) -> None:
    """Each candidate's few entries are far away, and asking for all at once hides the wait."""
    for at in range(len(features)):
        prefetch(codes.rows, codes.starts[features[at]])


@inner_kernel
def _list_dense(codes: np.ndarray, feature: int, rows: np.ndarray, start: int, node: NodeRows) -> int:
    return len(rows)


@inner_kernel
def _list_sparse(codes: SparseCodes, feature: int, rows: np.ndarray, start: int, node: NodeRows) -> int:
    """Put the node's non-zero codes in `node.codes` and their positions in `node.listed`; count them."""
    first, last, count = codes.starts[feature], codes.starts[feature + 1], 0
    if last - first > 16 * len(rows):
        for at in range(len(rows)):
            node.codes[count], node.listed[count] = code_at(codes, feature, rows[at]), at
            count += node.codes[count] != codes.zero_codes[feature]
        return count
    for entry in range(first, last):
        at = node.slot_of_row[codes.rows[entry]] - start
        if np.uint64(at) < np.uint64(len(rows)):
            node.codes[count], node.listed[count] = codes.codes[entry], at
            count += 1
    return count


@inner_kernel
def _gather_dense(
    codes: np.ndarray, feature: int, rows: np.ndarray, n_listed: int, node: NodeRows, out: np.ndarray
) -> None:
    column = codes[feature]
    for at in range(len(rows)):
        out[at] = column[rows[at]]


@inner_kernel
def _gather_sparse(
    codes: SparseCodes, feature: int, rows: np.ndarray, n_listed: int, node: NodeRows, out: np.ndarray
) -> None:
    for at in range(len(rows)):
        out[at] = codes.zero_codes[feature]
    for entry in range(n_listed):
        out[node.listed[entry]] = node.codes[entry]


@inner_kernel
def add_rows(column: np.ndarray, rows: np.ndarray, totals: Totals, node: NodeRows, sums: Sums) -> None:
    """Add position `at` of the node to the bin `column[rows[at]]`."""
    if totals.n_classes:
        for at in range(len(rows)):
            sums.by_class_and_code[np.uint32(node.classes[at] * N_CODES + column[rows[at]])] += node.packed[
                at
            ]
    else:
        for at in range(len(rows)):
            sums.by_code[column[rows[at]]] += node.packed[at]


@inner_kernel
def _fill_dense(
    codes: np.ndarray,
    feature: int,
    rows: np.ndarray,
    n_listed: int,
    totals: Totals,
    node: NodeRows,
    sums: Sums,
) -> None:
    add_rows(codes[feature], rows, totals, node, sums)


@inner_kernel
def _fill_sparse(
    codes: SparseCodes,
    feature: int,
    rows: np.ndarray,
    n_listed: int,
    totals: Totals,
    node: NodeRows,
    sums: Sums,
) -> None:
    """Everything starts in the bin of zero, and the listed rows move out."""
    zero = codes.zero_codes[feature]
    if totals.n_classes == 0:
        sums.by_code[zero] = totals.packed
    for number in range(totals.n_classes):
        sums.by_class_and_code[number * N_CODES + zero] = sums.total_by_class[number]
    for entry in range(n_listed):
        at, code = node.listed[entry], node.codes[entry]
        if totals.n_classes:
            sums.by_class_and_code[node.classes[at] * N_CODES + code] += node.packed[at]
            sums.by_class_and_code[node.classes[at] * N_CODES + zero] -= node.packed[at]
        else:
            sums.by_code[code] += node.packed[at]
            sums.by_code[zero] -= node.packed[at]


@inner_kernel
def _ignore_slots(codes: np.ndarray, rows: np.ndarray, start: int, node: NodeRows) -> None:
    pass


@inner_kernel
def _note_slots(codes: SparseCodes, rows: np.ndarray, start: int, node: NodeRows) -> None:
    for at in range(len(rows)):
        node.slot_of_row[rows[at]] = start + at


prefetch_codes = _by_storage(_fetch_dense, _fetch_sparse)
# `list_codes` comes before the next two, which take the count that it returns.
list_codes = _by_storage(_list_dense, _list_sparse)
gather_codes = _by_storage(_gather_dense, _gather_sparse)
fill_histogram = _by_storage(_fill_dense, _fill_sparse)
note_slots = _by_storage(_ignore_slots, _note_slots)
