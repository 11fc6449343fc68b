"""Growing trees, scoring each on the rows that it has not seen, and discarding it."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint32

from featsift.dataset.binning.codes import Codes
from featsift.dataset.resampling import Buckets
from featsift.dataset.resampling.bags import BagPlan, draw_bag
from featsift.models.trees.format import FEATURE, LEAF, Trees
from featsift.models.trees.gini import add_corrected_gini, add_plain_gini, nonzero_output
from featsift.models.trees.grower.grower import grow_tree
from featsift.models.trees.grower.workspace import (
    FeaturePools,
    TrainingTable,
    TreeLimits,
    Workspace,
    allocate,
)
from featsift.models.trees.routing.walk import (
    BLOCK_ROWS,
    FEATURE_GROUP,
    NEW_LEAF,
    POSITION,
    find_leaves,
    find_moves,
)
from featsift.runtime.jit import inner_kernel, kernel
from featsift.runtime.randomness import shuffle


class TreeScores(NamedTuple):
    """Sums over trees, in units of the target's squared error (one-hot, for three or more classes)."""

    plain_gini: np.ndarray  # by feature
    corrected_gini: np.ndarray  # by bucket and feature group
    mda: np.ndarray  # by bucket and feature group: the rise in squared error
    votes: np.ndarray  # by row: the out-of-bag values, their squared length, and the number of trees


class Replacements(NamedTuple):
    """Codes that rows take in place of a shuffle.

    A tree treats values that it has learnt unlike new ones. For the feature groups whose donors are listed,
    a row therefore counts only in the trees that have not seen its donor either.
    """

    codes: Codes
    donors: np.ndarray  # uint16, by listed feature group and row
    listing: np.ndarray  # int32: each feature group's place in `donors`, or -1


class _Request(NamedTuple):
    bucket_of_row: np.ndarray
    gini_feature_groups: np.ndarray  # empty where not wanted
    mda_feature_groups: np.ndarray  # likewise
    n_repeats: int
    shuffles_rows: bool  # otherwise each row takes its own codes in `replacements`
    count_spread: bool
    replacements: Replacements


class _OutOfBag(NamedTuple):
    """The rows that the tree in hand has not seen."""

    rows: np.ndarray
    leaves: np.ndarray  # beside `rows`
    weight: float
    squared_lengths: np.ndarray  # by node: the summed squares of its values
    # By listed feature group: the share of `weight` whose donors are out of bag too.
    usable_shares: np.ndarray


def score_trees(
    training: TrainingTable,
    pools: FeaturePools,
    limits: TreeLimits,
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

    `gini_feature_groups` and `mda_feature_groups` give each feature's feature group, and ask for that score.
    A feature group is shuffled as one among the out-of-bag rows, or takes its codes from `replacements`.
    Without `count_spread`, MDA is only the loss of agreement with a centred target, whether or not the
    shuffle also makes predictions more spread out.
    """
    n_rows = len(training.targets)
    n_buckets = buckets.count if buckets else 1
    gini_feature_groups, n_gini_scores = _feature_groups_and_count(gini_feature_groups)
    mda_feature_groups, n_mda_scores = _feature_groups_and_count(mda_feature_groups)
    shuffles_rows = replacements is None
    if replacements is None:
        unlisted = np.full(n_mda_scores, -1, np.int32)
        replacements = Replacements(training.codes, np.empty((0, n_rows), np.uint16), unlisted)
    request = _Request(
        bucket_of_row=buckets.of_row if buckets else np.zeros(n_rows, np.int32),
        gini_feature_groups=gini_feature_groups,
        mda_feature_groups=mda_feature_groups,
        n_repeats=n_repeats if shuffles_rows else 1,
        shuffles_rows=shuffles_rows,
        count_spread=count_spread,
        replacements=replacements,
    )
    scores = TreeScores(
        plain_gini=np.zeros(len(training.n_bins)),
        corrected_gini=np.zeros((n_buckets, n_gini_scores)),
        mda=np.zeros((n_buckets, n_mda_scores)),
        votes=np.zeros((n_rows if votes else 0, training.n_outputs + 2)),
    )
    _score_trees(training, limits, allocate(training, pools, limits), plan, states.copy(), request, scores)
    return scores


def _feature_groups_and_count(feature_groups: np.ndarray | None) -> tuple[np.ndarray, int]:
    if feature_groups is None:
        return np.empty(0, np.int32), 0
    return np.asarray(feature_groups, np.int32), int(np.max(feature_groups, initial=-1)) + 1


@kernel
def _score_trees(
    training: TrainingTable,
    limits: TreeLimits,
    work: Workspace,
    plan: BagPlan,
    states: np.ndarray,
    request: _Request,
    scores: TreeScores,
) -> None:
    """Grow each tree in `work`, and add what `request` asks for to `scores`."""
    tree = work.tree
    root = int64(0)
    wants_gini = len(request.gini_feature_groups) > 0
    wants_mda = len(request.mda_feature_groups) > 0
    wants_votes = len(scores.votes) > 0
    row_buffer = np.empty(len(training.targets), np.uint32)
    donor_buffer = np.empty(len(training.targets), np.uint32)
    leaf_buffer = np.empty(len(training.targets), np.int32)
    squared_lengths = np.empty(len(tree.nodes))
    usable_shares = np.empty(len(request.replacements.donors))

    for number in range(len(states)):
        state = states[number]
        draw_bag(plan, np.float64(1), state, work.times_drawn)
        n_nodes, _ = grow_tree(training, limits, work, state)
        add_plain_gini(tree, n_nodes, work.node_weights, scores.plain_gini)
        if not (wants_gini or wants_mda or wants_votes):
            continue

        count, weight = _list_out_of_bag(work.times_drawn, training.weights, row_buffer)
        rows, leaves, donors = row_buffer[:count], leaf_buffer[:count], donor_buffer[:count]
        unseen = _OutOfBag(rows, leaves, weight, squared_lengths, usable_shares)
        if wants_mda or wants_votes:
            _fill_squared_lengths(tree, n_nodes, squared_lengths)
        if wants_mda:
            _fill_usable_shares(unseen, training.weights, work.times_drawn, request.replacements.donors)
            donor_codes = request.replacements.codes
            feature_groups = request.mda_feature_groups
            for _ in range(request.n_repeats):
                _pick_donors(rows, request.shuffles_rows, state, donors)
                for start in range(0, count, BLOCK_ROWS):
                    # This finds the rows' own leaves too.
                    moves = find_moves(
                        tree, root, training.codes, donor_codes, rows, donors, feature_groups, leaves, start
                    )
                    _add_loss_rises(moves, unseen, training, tree, work.times_drawn, request, scores.mda)
        else:
            find_leaves(tree, root, training.codes, rows, leaves)
        if wants_gini:
            add_corrected_gini(
                tree,
                n_nodes,
                rows,
                leaves,
                training.targets,
                training.weights,
                request.bucket_of_row,
                request.gini_feature_groups,
                scores.corrected_gini,
            )
        if wants_votes:
            _add_votes(unseen, tree, scores.votes)


@inner_kernel
def _list_out_of_bag(times_drawn: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> tuple[int, float]:
    """Fill `rows` with those that were never drawn, with no branch on the data. Returns count and weight."""
    count = 0
    weight = 0.0
    for row in range(len(times_drawn)):
        is_out_of_bag = times_drawn[row] == 0
        rows[np.uint64(count)] = row
        count += is_out_of_bag
        weight += weights[row] * is_out_of_bag
    return count, weight


@inner_kernel
def _fill_usable_shares(
    unseen: _OutOfBag, weights: np.ndarray, times_drawn: np.ndarray, listed_donors: np.ndarray
) -> None:
    """Fill `unseen.usable_shares`, with no branch on the data."""
    for listed in range(len(listed_donors)):
        usable_weight = 0.0
        for position in range(len(unseen.rows)):
            row = unseen.rows[position]
            is_usable = times_drawn[listed_donors[listed, row]] == 0
            usable_weight += weights[row] * is_usable
        unseen.usable_shares[listed] = usable_weight / unseen.weight


@inner_kernel
def _pick_donors(rows: np.ndarray, shuffles_rows: bool, state: np.ndarray, donors: np.ndarray) -> None:
    """The rows themselves, or a random permutation of them."""
    for position in range(len(rows)):
        donors[position] = rows[position]
    if shuffles_rows:
        shuffle(state, donors)


@inner_kernel
def _fill_squared_lengths(tree: Trees, n_nodes: int, squared_lengths: np.ndarray) -> None:
    """Sum the squares of each leaf's values. With one output, doing every node is quicker than testing."""
    for node in range(n_nodes):
        squared_lengths[node] = 0
        if tree.values.shape[1] == 1 or tree.nodes[node, FEATURE] == LEAF:
            for output in range(tree.values.shape[1]):
                squared_lengths[node] += tree.values[node, output] * tree.values[node, output]


@inner_kernel
def _add_loss_rises(
    moves: np.ndarray,
    unseen: _OutOfBag,
    training: TrainingTable,
    tree: Trees,
    times_drawn: np.ndarray,
    request: _Request,
    sums: np.ndarray,
) -> None:
    """Add each move's rise in squared error, `|new|^2 - |old|^2 - 2 y . (new - old)`, to `sums`."""
    scale = 1 / (unseen.weight * request.n_repeats)
    for move in range(len(moves)):
        position, feature_group = moves[move, POSITION], moves[move, FEATURE_GROUP]
        row = unseen.rows[position]
        old_leaf, new_leaf = uint32(unseen.leaves[position]), moves[move, NEW_LEAF]
        output, target = nonzero_output(training.targets[row], training.n_outputs)
        rise = -2 * target * (tree.values[new_leaf, output] - tree.values[old_leaf, output])
        if request.count_spread:
            rise += unseen.squared_lengths[new_leaf] - unseen.squared_lengths[old_leaf]
        listed = request.replacements.listing[feature_group]
        if listed >= 0 and unseen.usable_shares[listed] > 0:
            # The usable rows stand in for the others.
            is_usable = times_drawn[request.replacements.donors[listed, row]] == 0
            rise *= is_usable / unseen.usable_shares[listed]
        sums[uint32(request.bucket_of_row[row]), feature_group] += scale * training.weights[row] * rise


@inner_kernel
def _add_votes(unseen: _OutOfBag, tree: Trees, votes: np.ndarray) -> None:
    """Add the tree's prediction for each of its out-of-bag rows, as `TreeScores.votes` describes."""
    n_outputs = tree.values.shape[1]
    for position in range(len(unseen.rows)):
        row, leaf = unseen.rows[position], uint32(unseen.leaves[position])
        for output in range(n_outputs):
            votes[row, output] += tree.values[leaf, output]
        votes[row, n_outputs] += unseen.squared_lengths[leaf]
        votes[row, n_outputs + 1] += 1
