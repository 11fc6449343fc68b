"""A forest that is kept, to predict with."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.binning.bins import Binned, Bins
from featsift.dataset.binning.codes import MISSING, Codes
from featsift.dataset.resampling.bags import BagPlan, draw_bag
from featsift.models.trees.format import FEATURE, LEAF, LEFT, RULE, SUBSET, THRESHOLD, Trees
from featsift.models.trees.gini import add_plain_gini
from featsift.models.trees.grower.grower import grow_tree
from featsift.models.trees.grower.workspace import Limits, Pools, Training, allocate
from featsift.models.trees.routing.walk import sum_leaves
from featsift.models.trees.settings import ForestSettings, make_pools, make_training
from featsift.runtime.parallel import Runner, spans
from featsift.runtime.randomness import generator, kernel_states

PREDICT_ROWS = 16_384
# Rows times trees in a task: enough work to hide the cost of starting it.
TASK_ROW_TREES = 20_000


@dataclass(frozen=True, eq=False)
class Forest:
    """A prediction is the mean over trees of a leaf's values.

    Those are the target for regression, the second class's share for two classes, and every class's share
    for more.
    """

    trees: Trees
    bins: Bins
    n_classes: int  # 0 for regression
    gini: np.ndarray  # each feature's summed fall in impurity
    plan: BagPlan | None  # None without bootstrap
    bag_share: float
    states: np.ndarray  # from which each tree's bag was drawn

    def encode(self, values: Any, runner: Runner) -> Codes:
        """The codes of a matrix of features, such as `Dataset.values`."""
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
        used, codes = np.unique(tested[tested != LEAF]), np.empty(values.shape[::-1], np.uint8)
        if len(used):
            codes[used] = self.bins.keep_features(used).encode(values.take(used, axis=1), runner)
        return codes

    def predict_codes(self, codes: Codes, n_rows: int, runner: Runner) -> np.ndarray:
        size = min(PREDICT_ROWS, max(512, -(-n_rows // runner.n_threads)))
        totals = np.concatenate(list(runner.local.map(_sum_span, spans(n_rows, size), self.trees, codes)))
        return self.as_predictions(totals / len(self.trees.roots))

    def predict_out_of_bag(self, codes: Codes, runner: Runner) -> np.ndarray:
        """For the training rows, each by the trees that did not see it; NaN where there are none."""
        parts = runner.local.map(_sum_out_of_bag, spans(len(self.states), 16), self, codes)
        totals = sum(parts, np.zeros(1))
        with np.errstate(invalid="ignore"):
            return self.as_predictions(totals[:, :-1] / totals[:, -1:])

    def as_predictions(self, means: np.ndarray) -> np.ndarray:
        if self.n_classes == 0:
            return means[:, 0]
        return np.hstack([1 - means, means])[:, : self.n_classes] if self.n_classes <= 2 else means


def fit_forest(dataset: Dataset, settings: ForestSettings, seed: int, runner: Runner) -> Forest:
    binned: Binned = dataset.binned(runner)
    n_classes = len(dataset.target.classes)
    target, (centre, scale) = dataset.target.standardised()
    training = make_training(binned, target.values, n_classes, dataset.weights)
    pools = make_pools(dataset.column_of_feature)
    limits = settings.limits(dataset.n_rows, len(dataset.columns))
    plan, share = dataset.rows.bag_plan if settings.bootstrap else None, settings.bag_share(dataset.n_rows)
    states = kernel_states(generator(seed, "forest"), settings.n_estimators)
    per_task = max(1, min(TASK_ROW_TREES // dataset.n_rows + 1, len(states) // 8))
    tasks = [states[span] for span in spans(len(states), per_task)]
    grown: list[Trees] = []
    gini = np.zeros(len(training.n_bins))
    for trees, decreases in runner.map(
        _grow_trees, tasks, training, pools, limits, plan, share, stage="Growing trees"
    ):
        grown += trees
        gini += decreases
    joined = _joined(grown)
    if not n_classes:
        np.add(np.multiply(joined.values, scale, out=joined.values), centre, out=joined.values)
    return Forest(joined, binned.bins, n_classes, gini, plan, share, states)


def _grow_trees(
    states: np.ndarray, training: Training, pools: Pools, limits: Limits, plan: BagPlan | None, share: float
) -> tuple[list[Trees], np.ndarray]:
    work = allocate(training, pools, limits)
    tree, trees, gini = work.tree, [], np.zeros(len(training.n_bins))
    for state in states.copy():
        if plan is None:
            work.times_drawn[:] = 1
        else:
            draw_bag(plan, share, state, work.times_drawn)
        n_nodes, n_words = grow_tree(training, limits, work, state)
        add_plain_gini(tree, n_nodes, work.node_weights, gini)
        nodes, subsets, values = tree.nodes[:n_nodes], tree.subsets[:n_words], tree.values[:n_nodes]
        trees.append(tree._replace(nodes=nodes.copy(), subsets=subsets.copy(), values=values.copy()))
    return trees, gini


def _joined(trees: list[Trees]) -> Trees:
    roots, n_nodes, n_words = [], 0, 0
    for tree in trees:
        roots.append(n_nodes)
        tree.nodes[:, LEFT] += n_nodes
        if len(tree.subsets):
            tree.nodes[(tree.nodes[:, RULE] >= SUBSET) & (tree.nodes[:, FEATURE] != LEAF), THRESHOLD] += (
                n_words
            )
        n_nodes, n_words = n_nodes + len(tree.nodes), n_words + len(tree.subsets)
    nodes, subsets, values = (np.concatenate([tree[field] for tree in trees]) for field in range(3))
    return Trees(nodes, subsets, values, np.array(roots, np.int32), MISSING)


def _sum_span(span: slice, trees: Trees, codes: Codes) -> np.ndarray:
    totals = np.zeros((span.stop - span.start, trees.values.shape[1]))
    sum_leaves(trees, codes, np.arange(span.start, span.stop, dtype=np.uint32), totals)
    return totals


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
