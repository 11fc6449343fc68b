"""A forest that is kept, to predict with."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.binning.bins import Bins
from featsift.dataset.binning.codes import MISSING, Codes, SparseCodes
from featsift.dataset.resampling.bags import BagPlan, draw_bag
from featsift.dataset.targets.base import TargetScale
from featsift.models.trees.format import FEATURE, LEAF, LEFT, RULE, SUBSET, THRESHOLD, Trees
from featsift.models.trees.gini import add_plain_gini
from featsift.models.trees.grower.grower import grow_tree
from featsift.models.trees.grower.workspace import FeaturePools, TrainingTable, TreeLimits, allocate
from featsift.models.trees.routing.walk import sum_leaves
from featsift.models.trees.settings import ForestSettings, make_pools, make_training
from featsift.runtime.parallel import Runner, spans
from featsift.runtime.randomness import generator, kernel_states

# Sparse codes are laid out densely for this many cells at a time, if that covers enough rows to pay.
BLOCK_CELLS = 1 << 24
LEAST_BLOCK_ROWS = 128


@dataclass(frozen=True, eq=False)
class Forest:
    """A prediction is the mean over trees of a leaf's values.

    Those are the target for regression, the second class's share for two classes, and every class's share
    for more.
    """

    trees: Trees
    node_weights: np.ndarray  # of the bag's rows that reached each node
    bins: Bins
    n_classes: int  # 0 for regression
    gini: np.ndarray  # each feature's summed fall in impurity
    plan: BagPlan | None  # None without bootstrap
    bag_share: float
    states: np.ndarray  # from which each tree's bag was drawn

    def encode(self, values: Any, runner: Runner) -> Codes:
        """The codes of a matrix of features, dense or sparse."""
        return self.bins.encode(values, runner)

    def out_of_bag_rows(self, tree: int) -> np.ndarray:
        """The training rows that a tree did not see, as uint32."""
        assert self.plan is not None
        times_drawn = np.empty(self.plan.blocks.shape[1], np.int32)
        draw_bag(self.plan, self.bag_share, self.states[tree].copy(), times_drawn)
        return np.flatnonzero(times_drawn == 0).astype(np.uint32)

    def predict(self, values: Any, runner: Runner) -> np.ndarray:
        """Numbers for regression, otherwise rows by class probabilities."""
        return self.predict_codes(self._encode_used(values, runner), values.shape[0], runner)

    def _encode_used(self, values: Any, runner: Runner) -> Codes:
        """Most features of a wide table are in no tree. Their codes are left unset."""
        is_wide = isinstance(values, np.ndarray) and len(self.trees.nodes) < 2 * values.shape[1]
        if not is_wide or self.bins.n_levels.any():
            return self.encode(values, runner)
        tested = self.trees.nodes[:, FEATURE]
        used = np.unique(tested[tested != LEAF])
        codes = np.empty(values.shape[::-1], np.uint8)
        if len(used):
            codes[used] = self.bins.keep_features(used).encode(values.take(used, axis=1), runner)
        return codes

    def predict_codes(self, codes: Codes, n_rows: int, runner: Runner) -> np.ndarray:
        """As `predict`, from the result of `encode`."""
        rows_per_task = min(16_384, max(512, ceil(n_rows / runner.n_threads)))
        rows_per_block = BLOCK_CELLS // len(self.bins.n_levels)
        if isinstance(codes, SparseCodes) and rows_per_block >= LEAST_BLOCK_ROWS:
            blocks = spans(n_rows, min(rows_per_task, rows_per_block))
            by_row = _by_row(codes, n_rows)
            parts = runner.local.map(_sum_sparse_span, blocks, self.trees, by_row, codes.zero_codes)
        else:
            parts = runner.local.map(_sum_span, spans(n_rows, rows_per_task), self.trees, codes)
        return self._as_predictions(np.concatenate(list(parts)) / len(self.trees.roots))

    def predict_out_of_bag(self, codes: Codes, runner: Runner) -> np.ndarray:
        """For the training rows, each by the trees that did not see it; NaN where there are none."""
        parts = runner.local.map(_sum_out_of_bag, spans(len(self.states), 16), self, codes)
        totals = sum(parts, np.zeros(1))
        with np.errstate(invalid="ignore"):
            return self._as_predictions(totals[:, :-1] / totals[:, -1:])

    def _as_predictions(self, means: np.ndarray) -> np.ndarray:
        if self.n_classes == 0:
            return means[:, 0]
        if self.n_classes == 1:
            return 1 - means
        if self.n_classes == 2:
            return np.hstack([1 - means, means])
        return means


def fit_forest(dataset: Dataset, settings: ForestSettings, seed: int, runner: Runner) -> Forest:
    """Grow all trees on the dataset, and keep them."""
    binned = dataset.binned(runner)
    target, target_scale = dataset.target.standardised()
    training = make_training(binned, target.values, target.n_classes, dataset.weights)
    pools = make_pools(dataset.column_of_feature)
    limits = settings.limits(dataset.n_rows, len(dataset.columns))
    plan = dataset.rows.bag_plan if settings.bootstrap else None
    bag_share = settings.bag_share(dataset.n_rows)
    states = kernel_states(generator(seed, "forest"), settings.n_estimators)

    # A task of 20,000 rows times trees hides the cost of starting it, and eight tasks keep threads busy.
    trees_per_task = max(1, min(20_000 // dataset.n_rows + 1, len(states) // 8))
    tasks = [states[span] for span in spans(len(states), trees_per_task)]
    grown: list[Trees] = []
    node_weights: list[np.ndarray] = []
    gini = np.zeros(len(training.n_bins))
    results = runner.map(_grow_trees, tasks, training, pools, limits, plan, bag_share, stage="Growing trees")
    for task_trees, task_weights, task_gini in results:
        grown += task_trees
        node_weights += task_weights
        gini += task_gini

    trees = _joined(grown)
    if target_scale != TargetScale():
        # In place, as the values of a large forest fill much memory.
        np.multiply(trees.values, target_scale.scale, out=trees.values)
        np.add(trees.values, target_scale.centre, out=trees.values)
    return Forest(
        trees, np.concatenate(node_weights), binned.bins, target.n_classes, gini, plan, bag_share, states
    )


def _grow_trees(
    states: np.ndarray,
    training: TrainingTable,
    pools: FeaturePools,
    limits: TreeLimits,
    plan: BagPlan | None,
    share: float,
) -> tuple[list[Trees], list[np.ndarray], np.ndarray]:
    """A tree for each state, the weights of its nodes, and each feature's summed fall in impurity."""
    work = allocate(training, pools, limits)
    trees = []
    node_weights = []
    gini = np.zeros(len(training.n_bins))
    for state in states.copy():
        if plan is None:
            work.times_drawn[:] = 1
        else:
            draw_bag(plan, share, state, work.times_drawn)
        n_nodes, n_words = grow_tree(training, limits, work, state)
        add_plain_gini(work.tree, n_nodes, work.node_weights, gini)
        tree = work.tree._replace(
            nodes=work.tree.nodes[:n_nodes].copy(),
            subsets=work.tree.subsets[:n_words].copy(),
            values=work.tree.values[:n_nodes].copy(),
        )
        trees.append(tree)
        node_weights.append(work.node_weights[:n_nodes].copy())
    return trees, node_weights, gini


def _joined(trees: list[Trees]) -> Trees:
    """Lay single trees end to end, shifting their references to nodes and subsets in place."""
    roots = []
    n_nodes = n_words = 0
    for tree in trees:
        roots.append(n_nodes)
        tree.nodes[:, LEFT] += n_nodes
        if len(tree.subsets):
            tree.nodes[tree.nodes[:, RULE] >= SUBSET, THRESHOLD] += n_words
        n_nodes += len(tree.nodes)
        n_words += len(tree.subsets)
    return Trees(
        nodes=np.concatenate([tree.nodes for tree in trees]),
        subsets=np.concatenate([tree.subsets for tree in trees]),
        values=np.concatenate([tree.values for tree in trees]),
        roots=np.array(roots, np.int32),
        missing_code=MISSING,
    )


def _sum_span(span: slice, trees: Trees, codes: Codes) -> np.ndarray:
    totals = np.zeros((span.stop - span.start, trees.values.shape[1]))
    sum_leaves(trees, codes, np.arange(span.start, span.stop, dtype=np.uint32), totals)
    return totals


def _by_row(codes: SparseCodes, n_rows: int) -> Any:
    """The listed codes as a CSR matrix."""
    from scipy.sparse import csc_array

    return csc_array((codes.codes, codes.rows, codes.starts), shape=(n_rows, len(codes.zero_codes))).tocsr()


def _sum_sparse_span(span: slice, trees: Trees, by_row: Any, zero_codes: np.ndarray) -> np.ndarray:
    """Filling in the zeros once costs less than a search for the row at every node."""
    listed = by_row[span].tocoo()
    n_rows = listed.shape[0]
    codes = np.empty((len(zero_codes), n_rows), np.uint8)
    codes[:] = zero_codes[:, None]
    codes[listed.col, listed.row] = listed.data
    return _sum_span(slice(0, n_rows), trees, codes)


def _sum_out_of_bag(span: slice, forest: Forest, codes: Codes) -> np.ndarray:
    """Each row's summed values, then its number of trees."""
    assert forest.plan is not None
    n_outputs = forest.trees.values.shape[1]
    totals = np.zeros((forest.plan.blocks.shape[1], n_outputs + 1))
    for tree in range(span.start, span.stop):
        rows = forest.out_of_bag_rows(tree)
        values = np.zeros((len(rows), n_outputs + 1))
        values[:, -1] = 1
        sum_leaves(forest.trees._replace(roots=forest.trees.roots[tree : tree + 1]), codes, rows, values)
        totals[rows] += values
    return totals
