"""The kernel of path-dependent Tree SHAP.

Let each feature be known with probability t. A row follows a split on a known feature, and otherwise takes
both branches, in the shares of the training weight. A feature's Shapley value is the integral over t, from 0
to 1, of what knowing it adds to the expected prediction (Owen, 1972). That is a polynomial whose degree is
below the number of distinct features on a path, so Gauss-Legendre with half as many points is exact.

At a split, let s be the share that goes left, and z the product of the shares at earlier splits on the same
feature. A row's `deviation` is 1 - s if it goes left, -s if it goes right, and 0 if it failed one of those
earlier splits. Otherwise it passes them with probability f = t + (1 - t) z. Then:

    the probability of going left      = s + deviation * t / f
    the split's part in the integrand  = deviation * z / f**2 * reach * (left mean - right mean)

`reach`, the probability of getting to the split, is carried down the tree, and the expected values of the
subtrees are carried up.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int32, int64, uint32

from featsift.models.trees.format import (
    FEATURE,
    LEFT,
    MISSING_GO_LEFT,
    RULE,
    SUBSET,
    THRESHOLD,
    Trees,
    child_of,
)
from featsift.models.trees.shap.lanes import (
    ALL_ROWS,
    LANES,
    broadcast,
    load,
    rows_at_most,
    store,
    where,
    zero_lanes,
)
from featsift.models.trees.shap.splits import SplitList
from featsift.runtime.jit import inner_kernel, kernel

# The most blocks of rows that share a walk through a tree, and so the cost of reading its nodes.
MAX_BLOCKS = 4


class Quadrature(NamedTuple):
    """The rule of n points lies from `starts[n]` on."""

    points: np.ndarray
    weights: np.ndarray
    starts: np.ndarray


class PathState(NamedTuple):
    """By depth, for the path to the current split and a few blocks of rows. Depth 0 is above the root."""

    split: np.ndarray
    side: np.ndarray  # 0 for a left child, 1 for a right one
    going_left: np.ndarray  # (depths, blocks): sets of rows
    passing: np.ndarray  # likewise: those that pass the feature's splits, down to the branch taken here
    deviation: np.ndarray  # (depths, blocks, LANES)
    known: np.ndarray  # (depths, points): t / f
    scale: np.ndarray  # (depths, points): the point's weight times z / f**2
    reach: np.ndarray  # (depths, blocks, points, LANES)
    means: np.ndarray  # (depths, sides, outputs, blocks, points, LANES)


def allocate_path(max_depth: int, n_outputs: int, n_blocks: int, n_points: int) -> PathState:
    """Points are independent, so a tree that needs more than there is room for takes several passes."""
    n_depths = max_depth + 2
    bytes_per_point = n_depths * (2 * n_outputs + 1) * MAX_BLOCKS * LANES * 8
    n_points = max(1, min(n_points, 16, 2**25 // bytes_per_point))
    path = PathState(
        split=np.zeros(n_depths, np.int64),
        side=np.zeros(n_depths, np.int64),
        going_left=np.zeros((n_depths, n_blocks), np.int64),
        passing=np.full((n_depths, n_blocks), ALL_ROWS, np.int64),
        deviation=zero_lanes(n_depths, n_blocks),
        known=np.zeros((n_depths, n_points)),
        scale=np.zeros((n_depths, n_points)),
        reach=zero_lanes(n_depths, n_blocks, n_points),
        means=zero_lanes(n_depths, 2, n_outputs, n_blocks, n_points),
    )
    path.reach[0] = 1
    return path


@kernel(_nrt=False)
def add_shap_values(
    trees: Trees,
    splits: SplitList,
    quadrature: Quadrature,
    first_output: np.ndarray,
    column_of_feature: np.ndarray,
    codes: np.ndarray,
    path: PathState,
    totals: np.ndarray,
) -> None:
    """Add every tree's values to `totals[walk, column, output, block, row]`.

    The blocks of rows in `codes[walk, feature, block, row]` go through a tree together.
    """
    points_per_pass = path.known.shape[1]
    for tree in range(len(trees.roots)):
        first_split, end_split = splits.tree_starts[tree], splits.tree_starts[tree + 1]
        n_points = (splits.most_features[tree] + 1) // 2
        end_point = quadrature.starts[n_points] + n_points
        for first_point in range(quadrature.starts[n_points], end_point, points_per_pass):
            in_pass = slice(first_point, min(first_point + points_per_pass, end_point))
            points, weights = quadrature.points[in_pass], quadrature.weights[in_pass]
            for walk in range(len(codes)):
                for split in range(first_split, end_split):
                    depth = uint32(splits.depth[split])
                    path.split[depth] = split
                    _enter(trees, splits, depth, len(points), path)
                    _weigh_points(splits.passing_share[split], depth, points, weights, path)
                    _route_rows(trees, splits, depth, codes[walk], path)
                    next_depth = splits.depth[split + 1] if split + 1 < end_split else 1
                    while depth >= next_depth:
                        node = uint32(splits.node[uint32(path.split[depth])])
                        column = uint32(column_of_feature[uint32(trees.nodes[node, FEATURE])])
                        _leave(
                            trees, splits, depth, len(points), path, totals[walk, column], first_output[tree]
                        )
                        depth = uint32(depth - 1)


@inner_kernel
def _enter(trees: Trees, splits: SplitList, depth: int, n_points: int, path: PathState) -> None:
    """Follow the branch to the path's split at that depth: its reach, and the rows that pass the branch."""
    above = uint32(depth - 1)
    split, parent = uint32(path.split[depth]), uint32(path.split[above])
    is_right = depth > 1 and splits.node[split] != trees.nodes[uint32(splits.node[parent]), LEFT]
    path.side[depth] = is_right
    share = 1.0
    if depth > 1:
        share = 1 - splits.left_share[parent] if is_right else splits.left_share[parent]
    sign = -1.0 if is_right else 1.0
    earlier = uint32(splits.earlier_depth[parent])
    for block in range(path.going_left.shape[1]):
        if depth > 1:
            following = ~path.going_left[above, block] if is_right else path.going_left[above, block]
            path.passing[above, block] = path.passing[earlier, block] & following
        deviation = load(path.deviation, (above, block)) * sign
        for point in range(n_points):
            probability = deviation * path.known[above, point] + share
            store(path.reach, (depth, block, point), load(path.reach, (above, block, point)) * probability)


@inner_kernel
def _weigh_points(
    passing_share: float, depth: int, points: np.ndarray, weights: np.ndarray, path: PathState
) -> None:
    """The two factors of a split that depend on the point but not on the row."""
    for point in range(len(points)):
        inverse = 1 / (points[point] + (1 - points[point]) * passing_share)
        path.known[depth, point] = points[point] * inverse
        path.scale[depth, point] = weights[point] * passing_share * inverse * inverse


@inner_kernel
def _route_rows(trees: Trees, splits: SplitList, depth: int, codes: np.ndarray, path: PathState) -> None:
    """Which rows go left at the path's split at that depth, and each row's deviation."""
    split = uint32(path.split[depth])
    node = uint32(splits.node[split])
    feature, threshold, rule = (
        trees.nodes[node, FEATURE],
        trees.nodes[node, THRESHOLD],
        trees.nodes[node, RULE],
    )
    # Codes above this one go left too. The missing code is the greatest.
    last_going_right = int32(trees.missing_code - 1 if rule == MISSING_GO_LEFT else trees.missing_code)
    left_share = splits.left_share[split]
    earlier = uint32(splits.earlier_depth[split])
    for block in range(path.going_left.shape[1]):
        if rule < SUBSET:
            rows = rows_at_most(codes, (feature, block), threshold)
            rows |= ~rows_at_most(codes, (feature, block), last_going_right)
        else:
            rows = _rows_in_subset(trees, node, codes[:, block])
        path.going_left[depth, block] = rows
        deviation = where(rows, broadcast(1 - left_share), broadcast(-left_share))
        store(path.deviation, (depth, block), where(path.passing[earlier, block], deviation, broadcast(0.0)))


@inner_kernel(forceinline=False)
def _rows_in_subset(trees: Trees, node: int, codes: np.ndarray) -> int:
    rows = 0
    for row in range(LANES):
        child = child_of(trees.nodes, trees.subsets, trees.missing_code, node, codes, row)
        rows |= int64(child == trees.nodes[node, LEFT]) << row
    return rows


@inner_kernel
def _leave(
    trees: Trees,
    splits: SplitList,
    depth: int,
    n_points: int,
    path: PathState,
    column_totals: np.ndarray,
    first_output: int,
) -> None:
    """Once both subtrees of the path's split at that depth are done: its own mean, and its column's part."""
    split, side = uint32(path.split[depth]), path.side[depth]
    left = uint32(trees.nodes[uint32(splits.node[split]), LEFT])
    left_share = splits.left_share[split]
    for output in range(splits.common_values.shape[1]):
        left_value, right_value = splits.common_values[left, output], splits.common_values[left + 1, output]
        if left_value == right_value:
            continue
        for block in range(path.going_left.shape[1]):
            deviation = load(path.deviation, (depth, block))
            integral = broadcast(0.0)
            for point in range(n_points):
                left_mean = _mean(path.means, (depth + 1, 0, output, block, point), left_value)
                right_mean = _mean(path.means, (depth + 1, 1, output, block, point), right_value)
                difference = left_mean - right_mean
                going_left = deviation * path.known[depth, point] + left_share
                store(path.means, (depth, side, output, block, point), going_left * difference + right_mean)
                weighted_reach = load(path.reach, (depth, block, point)) * path.scale[depth, point]
                integral = weighted_reach * difference + integral
            index = (first_output + output, block)
            store(column_totals, index, deviation * integral + load(column_totals, index))


@inner_kernel
def _mean(means: np.ndarray, index: tuple[int, ...], common_value: float) -> Any:
    """A subtree's expected value for each row. It is stored only where its leaves differ."""
    if np.isnan(common_value):
        return load(means, index)
    return broadcast(common_value)
