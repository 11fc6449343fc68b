"""A node's value, and its rows in the fixed-point form that the split search adds up.

One int64 holds a row's weight and its weighted target, scaled afresh in every node. A histogram then
takes one addition per row, sums are exact in any order, and precision does not fall with depth or scale.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint32

from featsift.models.trees.grower.workspace import NodeRows, SplitBuffers
from featsift.runtime.jit import REORDER_SUMS, inner_kernel
from featsift.runtime.randomness import draw_below

FULL_SCALE = float(2**30)
LOW_HALF = 0xFFFFFFFF
# Up to this many rows, the weight's low bits also count them. Above, rows are counted by their weight.
MAX_COUNTED_ROWS = 4095


class NodeSummary(NamedTuple):
    weight: float
    mean: float
    deviation: float  # a bound on the summed absolute deviation, which is 0 only in a pure node
    n_classes: int  # present in the node; 0 where the tree has one output
    # With several outputs, the indicator of this class stands in for the target. Otherwise -1.
    indicated_class: float


class NodeTotals(NamedTuple):
    """Sums of the packed rows, and what a split must leave on each side."""

    packed: int
    weight: int
    mean: float  # of the centred targets, which rounding keeps from being exactly 0
    size_mask: int  # a side's size is `weight & size_mask`
    min_left_size: int
    max_left_size: int
    min_leaf_weight: int
    n_classes: int  # 0 where one number describes the target, as it does two classes


@inner_kernel(fastmath=REORDER_SUMS)
def describe_numbers(weights: np.ndarray, targets: np.ndarray) -> NodeSummary:
    """Summarise a node of one output. Targets are measured from the first, so equal ones give exactly 0."""
    first = targets[0]
    weight = shift = deviation = 0.0
    for position in range(len(weights)):
        difference = weights[position] * (targets[position] - first)
        weight += weights[position]
        shift += difference
        deviation += abs(difference)
    return NodeSummary(weight, first + shift / weight, 2 * deviation, int64(0), -1.0)


@inner_kernel
def describe_classes(
    weights: np.ndarray,
    targets: np.ndarray,
    shares: np.ndarray,
    state: np.ndarray,
    node: NodeRows,
    buffers: SplitBuffers,
) -> NodeSummary:
    """Summarise a node of several outputs: fill in each class's share, and number the classes present."""
    for label in range(len(shares)):
        shares[label] = 0
    weight = 0.0
    for position in range(len(weights)):
        shares[uint32(targets[position])] += weights[position]
        weight += weights[position]
    n_present = 0
    for label in range(len(shares)):
        buffers.class_index[label] = n_present
        n_present += shares[label] > 0
        shares[label] /= weight
    for position in range(len(weights)):
        node.classes[position] = buffers.class_index[uint32(targets[position])]
    # One class's indicator is exact where two are present; with more, it only orders a category's levels.
    indicated_class = targets[draw_below(state, len(targets))]
    deviation = weight if n_present > 1 else 0.0
    return NodeSummary(weight, shares[int64(indicated_class)], deviation, n_present, indicated_class)


@inner_kernel
def pack_rows(
    weights: np.ndarray,
    targets: np.ndarray,
    summary: NodeSummary,
    min_samples_leaf: int,
    min_leaf_weight: float,
    node: NodeRows,
    buffers: SplitBuffers,
) -> NodeTotals:
    """Fill `node.packed`, and with three or more classes `buffers.total_by_class`."""
    n_rows = len(weights)
    count_bits = 0
    if min_samples_leaf > 1 and n_rows <= MAX_COUNTED_ROWS:
        while n_rows >> count_bits:
            count_bits += 1
    one_row = 1 if count_bits else 0
    weight_scale = FULL_SCALE / (1 << count_bits) / summary.weight
    target_scale = FULL_SCALE / summary.deviation
    total = 0
    for position in range(n_rows):
        target = targets[position]
        if summary.indicated_class >= 0:
            target = np.float64(target == summary.indicated_class)
        low = int64(np.int32(weights[position] * weight_scale + 0.5))
        low += low == 0  # no row is rounded away
        high = int64(np.int32(weights[position] * (target - summary.mean) * target_scale))
        node.packed[position] = (high << 32) + (low << count_bits) + one_row
        total += node.packed[position]

    n_classes = summary.n_classes if summary.n_classes > 2 else 0
    if n_classes:
        for index in range(n_classes):
            buffers.total_by_class[index] = 0
        for position in range(n_rows):
            buffers.total_by_class[uint32(node.classes[position])] += node.packed[position] & LOW_HALF

    weight = total & LOW_HALF
    if count_bits:
        size_mask = (1 << count_bits) - 1
        size = n_rows
        min_size = min_samples_leaf
    else:
        size_mask = -1
        size = weight
        min_size = (min_samples_leaf - 1) * weight // n_rows + 1
    return NodeTotals(
        packed=total,
        weight=weight,
        mean=(total >> 32) / weight,
        size_mask=size_mask,
        min_left_size=min_size,
        max_left_size=size - min_size,
        min_leaf_weight=int64(min_leaf_weight / summary.weight * weight),
        n_classes=n_classes,
    )
