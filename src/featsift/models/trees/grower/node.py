"""A node's value, and its rows in the fixed-point form that the split search adds up.

One int64 holds a row's weight and its weighted target, scaled afresh in every node. A histogram then
takes one addition per row, sums are exact in any order, and precision does not fall with depth or scale.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint32

from featsift.models.trees.grower.workspace import NodeRows, Sums
from featsift.runtime.jit import REORDER_SUMS, inner_kernel

FULL_SCALE = float(2**30)
LOW_HALF = 0xFFFFFFFF
# Up to this many rows, the weight's low bits also count them. Above, rows are counted by their weight.
MAX_COUNTED_ROWS = 4095


class Totals(NamedTuple):
    """A split is allowed if `least <= left weight & count_mask <= most`, and both sides weigh enough."""

    packed: int
    weight: int
    mean: float  # of the centred targets, which rounding keeps from being exactly 0
    count_mask: int
    least: int
    most: int
    least_weight: int
    n_classes: int  # 0 where one number describes the target


@inner_kernel(fastmath=REORDER_SUMS)
def describe_numbers(weights: np.ndarray, targets: np.ndarray) -> tuple[float, float, float]:
    """Total weight, mean, and a bound on the summed absolute deviation that is 0 only if all are equal."""
    first, weight, shift, spread = targets[0], 0.0, 0.0, 0.0
    for at in range(len(weights)):
        deviation = weights[at] * (targets[at] - first)
        weight += weights[at]
        shift += deviation
        spread += abs(deviation)
    return weight, first + shift / weight, 2 * spread


@inner_kernel
def describe_classes(
    weights: np.ndarray, targets: np.ndarray, shares: np.ndarray, node: NodeRows, sums: Sums
) -> tuple[float, int]:
    """Fill each class's share, and number the classes present. Returns total weight and their count."""
    for label in range(len(shares)):
        shares[label] = 0
    weight = 0.0
    for at in range(len(weights)):
        shares[uint32(targets[at])] += weights[at]
        weight += weights[at]
    n_present = 0
    for label in range(len(shares)):
        sums.number_of_class[label] = n_present
        n_present += shares[label] > 0
        shares[label] /= weight
    for at in range(len(weights)):
        node.classes[at] = sums.number_of_class[uint32(targets[at])]
    return weight, n_present


@inner_kernel
def pack_rows(
    weights: np.ndarray,
    targets: np.ndarray,
    weight: float,
    mean: float,
    spread: float,
    one_class: float,
    min_samples_leaf: int,
    min_weight: float,
    packed: np.ndarray,
) -> Totals:
    """Where `one_class` is not negative, the target is whether a row has that class."""
    n_rows, count_bits = len(weights), 0
    if min_samples_leaf > 1 and n_rows <= MAX_COUNTED_ROWS:
        while n_rows >> count_bits:
            count_bits += 1
    weight_scale, target_scale = FULL_SCALE / (1 << count_bits) / weight, FULL_SCALE / spread
    total = 0
    for at in range(n_rows):
        target = targets[at] if one_class < 0 else np.float64(targets[at] == one_class)
        low = int64(np.int32(weights[at] * weight_scale + 0.5))
        low = ((low + (low == 0)) << count_bits) + (count_bits > 0)
        packed[at] = (int64(np.int32(weights[at] * (target - mean) * target_scale)) << 32) + low
        total += packed[at]
    low = total & LOW_HALF
    if count_bits:
        mask, least, size = (1 << count_bits) - 1, min_samples_leaf, n_rows
    else:
        mask, least, size = -1, (min_samples_leaf - 1) * low // n_rows + 1, low
    return Totals(
        total, low, (total >> 32) / low, mask, least, size - least, int64(min_weight / weight * low), 0
    )


@inner_kernel
def with_classes(totals: Totals, n_rows: int, n_classes: int, node: NodeRows, sums: Sums) -> Totals:
    for number in range(n_classes):
        sums.total_by_class[number] = 0
    for at in range(n_rows):
        sums.total_by_class[uint32(node.classes[at])] += node.packed[at] & LOW_HALF
    packed, weight, mean, count_mask, least, most, least_weight, _ = totals
    return Totals(packed, weight, mean, count_mask, least, most, least_weight, n_classes)
