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


class Quadrature(NamedTuple):
    """The rule of n points lies from `starts[n]` on."""

    points: np.ndarray
    weights: np.ndarray
    starts: np.ndarray


class PathState(NamedTuple):
    """By depth, for the path to the current split and a block of rows. Depth 0 is above the root."""

    split: np.ndarray
    side: np.ndarray  # 0 for a left child, 1 for a right one
    going_left: np.ndarray  # a set of rows
    passing: np.ndarray  # the set of rows that pass this feature's splits, up to the branch taken here
    deviation: np.ndarray  # (depths, LANES)
    known: np.ndarray  # (depths, points): t / f
    scale: np.ndarray  # (depths, points): the point's weight times z / f**2
    reach: np.ndarray  # (depths, points, LANES)
    means: np.ndarray  # (depths, sides, outputs, points, LANES)


def allocate_path(max_depth: int, n_outputs: int, n_points: int) -> PathState:
    """Points are independent, so a tree that needs more than there is room for takes several passes."""
    n_depths = max_depth + 2
    bytes_per_point = n_depths * (2 * n_outputs + 1) * LANES * 8
    n_points = max(1, min(n_points, 16, 2**24 // bytes_per_point))
    path = PathState(
        split=np.zeros(n_depths, np.int64),
        side=np.zeros(n_depths, np.int64),
        going_left=np.zeros(n_depths, np.int64),
        passing=np.full(n_depths, ALL_ROWS, np.int64),
        deviation=zero_lanes(n_depths),
        known=np.zeros((n_depths, n_points)),
        scale=np.zeros((n_depths, n_points)),
        reach=zero_lanes(n_depths, n_points),
        means=zero_lanes(n_depths, 2, n_outputs, n_points),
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
    """Add every tree's values to `totals[block, column, output, row]`, from `codes[block, feature, row]`."""
    points_per_pass = path.known.shape[1]
    for tree in range(len(trees.roots)):
        first_split, end_split = splits.tree_starts[tree], splits.tree_starts[tree + 1]
        n_points = (splits.most_features[tree] + 1) // 2
        end_point = quadrature.starts[n_points] + n_points
        for first_point in range(quadrature.starts[n_points], end_point, points_per_pass):
            in_pass = slice(first_point, min(first_point + points_per_pass, end_point))
            points, weights = quadrature.points[in_pass], quadrature.weights[in_pass]
            for block in range(len(codes)):
                block_codes, block_totals = codes[block], totals[block]
                for split in range(first_split, end_split):
                    depth = np.int64(splits.depth[split])
                    _enter(trees, splits, split, depth, points, weights, block_codes, path)
                    next_depth = splits.depth[split + 1] if split + 1 < end_split else 1
                    while depth >= next_depth:
                        column = column_of_feature[trees.nodes[splits.node[path.split[depth]], FEATURE]]
                        _leave(
                            trees, splits, depth, len(points), path, block_totals[column], first_output[tree]
                        )
                        depth -= 1


@inner_kernel
def _enter(
    trees: Trees,
    splits: SplitList,
    split: int,
    depth: int,
    points: np.ndarray,
    weights: np.ndarray,
    codes: np.ndarray,
    path: PathState,
) -> None:
    """Extend the path to a split: its reach at each point, and where it sends the rows."""
    node = splits.node[split]
    above = depth - 1
    share = 1.0
    deviation = load(path.deviation, (above,))
    if depth > 1:
        parent = path.split[above]
        side = node - trees.nodes[splits.node[parent], LEFT]
        share = splits.left_share[parent]
        following = path.going_left[above]
        if side:
            share = 1 - share
            deviation = deviation * -1.0
            following = ~following
        path.side[depth] = side
        path.passing[above] = path.passing[splits.earlier_depth[parent]] & following

    passing_share = splits.passing_share[split]
    for point in range(len(points)):
        probability = deviation * path.known[above, point] + share
        store(path.reach, (depth, point), load(path.reach, (above, point)) * probability)
        inverse = 1 / (points[point] + (1 - points[point]) * passing_share)
        path.known[depth, point] = points[point] * inverse
        path.scale[depth, point] = weights[point] * passing_share * inverse * inverse

    going_left = _rows_going_left(trees, node, codes)
    left_share = splits.left_share[split]
    deviation = where(going_left, broadcast(1 - left_share), broadcast(-left_share))
    store(
        path.deviation, (depth,), where(path.passing[splits.earlier_depth[split]], deviation, broadcast(0.0))
    )
    path.going_left[depth] = going_left
    path.split[depth] = split


@inner_kernel
def _rows_going_left(trees: Trees, node: int, codes: np.ndarray) -> int:
    nodes = trees.nodes
    feature, rule = nodes[node, FEATURE], nodes[node, RULE]
    if rule < SUBSET:
        rows = rows_at_most(codes, (feature,), nodes[node, THRESHOLD])
        if rule == MISSING_GO_LEFT:
            rows |= ~rows_at_most(codes, (feature,), np.int32(trees.missing_code - 1))
        return rows
    rows = 0
    for row in range(LANES):
        child = child_of(nodes, trees.subsets, trees.missing_code, node, codes, row)
        rows |= np.int64(child == nodes[node, LEFT]) << row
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
    split, side = path.split[depth], path.side[depth]
    left = trees.nodes[splits.node[split], LEFT]
    left_share = splits.left_share[split]
    deviation = load(path.deviation, (depth,))
    for output in range(splits.common_values.shape[1]):
        left_value, right_value = splits.common_values[left, output], splits.common_values[left + 1, output]
        if left_value == right_value:
            continue
        integral = broadcast(0.0)
        for point in range(n_points):
            left_mean = _mean(path, depth + 1, 0, output, point, left_value)
            right_mean = _mean(path, depth + 1, 1, output, point, right_value)
            difference = left_mean - right_mean
            going_left = deviation * path.known[depth, point] + left_share
            store(path.means, (depth, side, output, point), going_left * difference + right_mean)
            integral = load(path.reach, (depth, point)) * path.scale[depth, point] * difference + integral
        index = (first_output + output,)
        store(column_totals, index, deviation * integral + load(column_totals, index))


@inner_kernel
def _mean(path: PathState, depth: int, side: int, output: int, point: int, common_value: float) -> Any:
    """A subtree's expected value for each row. It is stored only where its leaves differ."""
    if np.isnan(common_value):
        return load(path.means, (depth, side, output, point))
    return broadcast(common_value)
