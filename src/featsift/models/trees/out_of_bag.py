"""Growing trees, scoring each on the rows that it has not seen, and discarding it."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint32

from featsift.dataset.binning.codes import Codes
from featsift.dataset.resampling import Buckets
from featsift.dataset.resampling.bags import BagPlan, draw_bag
from featsift.models.trees.format import FEATURE, LEAF, Trees
from featsift.models.trees.gini import add_corrected_gini, add_plain_gini
from featsift.models.trees.grower.grower import grow_tree
from featsift.models.trees.grower.workspace import Limits, Pools, Training, Workspace, allocate
from featsift.models.trees.routing.walk import BLOCK_ROWS, NEW_LEAF, POSITION, UNIT, find_leaves, find_moves
from featsift.runtime.jit import inner_kernel, kernel
from featsift.runtime.randomness import shuffle


class TreeScores(NamedTuple):
    """Sums over trees, in units of the target's squared error (one-hot, for three or more classes)."""

    plain_gini: np.ndarray  # by feature
    corrected_gini: np.ndarray  # by bucket and unit
    mda: np.ndarray  # by bucket and unit: the rise in squared error
    votes: np.ndarray  # by row: the out-of-bag values, their squared length, and the number of trees


class Replacements(NamedTuple):
    """Codes that rows take in place of a shuffle.

    A tree treats values that it has learnt unlike new ones. For the units whose donors are listed, a row
    therefore counts only in the trees that have not seen its donor either.
    """

    codes: Codes
    donors: np.ndarray  # uint16, by listed unit and row
    listing: np.ndarray  # int32: each unit's place in `donors`, or -1


class _Request(NamedTuple):
    bucket_of_row: np.ndarray
    gini_feature_groups: np.ndarray  # empty where not wanted
    mda_feature_groups: np.ndarray
    n_shuffles: int  # 0 where each row is its own donor
    count_spread: bool
    listed_donors: np.ndarray
    listing: np.ndarray


def score_trees(
    training: Training,
    pools: Pools,
    limits: Limits,
    plan: BagPlan,
    states: np.ndarray,
    *,
    buckets: Buckets | None = None,
    gini_feature_groups: np.ndarray | None = None,
    mda_feature_groups: np.ndarray | None = None,
    n_repeats: int = 1,
    replacements: Replacements | None = None,
    count_spread: bool = True,
    votes: bool = False,
) -> TreeScores:
    """Grow a tree from each of `states`, in the calling thread.

    `gini_feature_groups` and `mda_feature_groups` give each feature's unit and ask for that score. A unit's features are
    shuffled together among the out-of-bag rows, or take their row's codes in `replacements`.
    Without `count_spread`, MDA is only the loss of agreement with a centred target, whether or not the
    shuffle also makes predictions more spread out.
    """
    n_rows, n_buckets = len(training.targets), buckets.count if buckets else 1
    gini_feature_groups, mda_feature_groups = (
        np.asarray([] if units is None else units, np.int32)
        for units in (gini_feature_groups, mda_feature_groups)
    )
    n_shuffles = n_repeats if replacements is None else 0
    if replacements is None:
        unlisted = np.full(mda_feature_groups.max(initial=-1) + 1, -1, np.int32)
        replacements = Replacements(training.codes, np.empty((0, n_rows), np.uint16), unlisted)
    request = _Request(
        buckets.of_row if buckets else np.zeros(n_rows, np.int32),
        gini_feature_groups,
        mda_feature_groups,
        n_shuffles,
        count_spread,
        replacements.donors,
        replacements.listing,
    )
    scores = TreeScores(
        np.zeros(len(training.n_bins)),
        np.zeros((n_buckets, gini_feature_groups.max(initial=-1) + 1)),
        np.zeros((n_buckets, mda_feature_groups.max(initial=-1) + 1)),
        np.zeros((n_rows * votes, training.n_outputs + 2)),
    )
    work = allocate(training, pools, limits)
    _score_trees(training, limits, work, plan, states.copy(), replacements.codes, request, scores)
    return scores


@kernel
def _score_trees(
    training: Training,
    limits: Limits,
    work: Workspace,
    plan: BagPlan,
    states: np.ndarray,
    donor_codes: Codes,
    request: _Request,
    scores: TreeScores,
) -> None:
    n_rows, tree, root = len(training.targets), work.tree, int64(0)
    unseen, donors, all_leaves = (
        np.empty(n_rows, np.uint32),
        np.empty(n_rows, np.uint32),
        np.empty(n_rows, np.int32),
    )
    squared_lengths, unseen_shares = np.empty(len(tree.nodes)), np.empty(len(request.listed_donors))
    for number in range(len(states)):
        state = states[number]
        draw_bag(plan, np.float64(1), state, work.times_drawn)
        n_nodes, _ = grow_tree(training, limits, work, state)
        add_plain_gini(tree, n_nodes, work.node_weights, scores.plain_gini)
        if len(request.gini_feature_groups) + len(request.mda_feature_groups) + len(scores.votes) == 0:
            continue
        count, weight = _list_unseen(work.times_drawn, training.weights, unseen)
        rows, leaves = unseen[:count], all_leaves[:count]
        if len(request.mda_feature_groups) + len(scores.votes):
            _square_leaves(tree, n_nodes, squared_lengths)
        if len(request.mda_feature_groups) == 0:
            find_leaves(tree, root, training.codes, rows, leaves)
        n_passes = (len(request.mda_feature_groups) > 0) * (request.n_shuffles + (request.n_shuffles == 0))
        _share_unseen_donors(rows, training.weights, weight, work.times_drawn, request, unseen_shares)
        for _ in range(n_passes):
            _pick_donors(rows, request.n_shuffles > 0, state, donors)
            for start in range(0, count, BLOCK_ROWS):
                moves = find_moves(
                    tree,
                    root,
                    training.codes,
                    donor_codes,
                    rows,
                    donors[:count],
                    request.mda_feature_groups,
                    leaves,
                    start,
                )
                _add_loss_rises(
                    moves,
                    rows,
                    leaves,
                    training,
                    tree,
                    squared_lengths,
                    1 / (weight * n_passes),
                    work.times_drawn,
                    unseen_shares,
                    request,
                    scores.mda,
                )
        if len(request.gini_feature_groups):
            add_corrected_gini(
                tree, n_nodes, rows, leaves, training.targets, training.weights,
                request.bucket_of_row, request.gini_feature_groups, scores.corrected_gini,
            )  # fmt: skip
        if len(scores.votes):
            _add_votes(rows, leaves, tree, squared_lengths, scores.votes)


@inner_kernel
def _list_unseen(times_drawn: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> tuple[int, float]:
    count, weight = 0, 0.0
    for row in range(len(times_drawn)):
        rows[np.uint64(count)] = row
        count += times_drawn[row] == 0
        weight += weights[row] * (times_drawn[row] == 0)
    return count, weight


@inner_kernel
def _share_unseen_donors(
    rows: np.ndarray,
    weights: np.ndarray,
    weight: float,
    times_drawn: np.ndarray,
    request: _Request,
    shares: np.ndarray,
) -> None:
    for listed in range(len(shares)):
        total = 0.0
        for at in range(len(rows)):
            total += weights[rows[at]] * (times_drawn[request.listed_donors[listed, rows[at]]] == 0)
        shares[listed] = total / weight


@inner_kernel
def _pick_donors(rows: np.ndarray, shuffled: bool, state: np.ndarray, donors: np.ndarray) -> None:
    for at in range(len(rows)):
        donors[at] = rows[at]
    if shuffled:
        shuffle(state, donors[: len(rows)])


@inner_kernel
def _square_leaves(tree: Trees, n_nodes: int, squared_lengths: np.ndarray) -> None:
    for node in range(n_nodes):
        squared_lengths[node] = 0
        if tree.values.shape[1] == 1 or tree.nodes[node, FEATURE] == LEAF:
            for output in range(tree.values.shape[1]):
                squared_lengths[node] += tree.values[node, output] * tree.values[node, output]


@inner_kernel
def _add_loss_rises(
    moves: np.ndarray,
    rows: np.ndarray,
    leaves: np.ndarray,
    training: Training,
    tree: Trees,
    squared_lengths: np.ndarray,
    scale: float,
    times_drawn: np.ndarray,
    unseen_shares: np.ndarray,
    request: _Request,
    sums: np.ndarray,
) -> None:
    for move in range(len(moves)):
        row, before, after = (
            rows[moves[move, POSITION]],
            uint32(leaves[moves[move, POSITION]]),
            moves[move, NEW_LEAF],
        )
        target = training.targets[row]
        output, target = (uint32(0), target) if training.n_outputs == 1 else (uint32(target), 1.0)
        rise = (squared_lengths[after] - squared_lengths[before]) * request.count_spread
        rise -= 2 * target * (tree.values[after, output] - tree.values[before, output])
        listed = request.listing[moves[move, UNIT]]
        if listed >= 0 and unseen_shares[listed] > 0:
            rise *= (times_drawn[request.listed_donors[listed, row]] == 0) / unseen_shares[listed]
        sums[uint32(request.bucket_of_row[row]), moves[move, UNIT]] += scale * training.weights[row] * rise


@inner_kernel
def _add_votes(
    rows: np.ndarray, leaves: np.ndarray, tree: Trees, squared_lengths: np.ndarray, votes: np.ndarray
) -> None:
    n_outputs = tree.values.shape[1]
    for at in range(len(rows)):
        row, leaf = rows[at], uint32(leaves[at])
        for output in range(n_outputs):
            votes[row, output] += tree.values[leaf, output]
        votes[row, n_outputs] += squared_lengths[leaf]
        votes[row, n_outputs + 1] += 1
