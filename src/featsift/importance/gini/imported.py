"""Gini importance of a forest that the user has already fitted."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from featsift.dataset import FeatureGroups, FeatureGroupsLike, Target
from featsift.dataset.resampling import Buckets
from featsift.dataset.resampling.buckets import t_quantile
from featsift.dataset.roles import check_alignment, checked_weights, is_given, related_rows, row_values
from featsift.dataset.targets import Classes, Numbers
from featsift.dataset.targets.base import TargetScale
from featsift.errors import InputError
from featsift.importance.estimate import Estimate
from featsift.importance.forest.intervals import out_of_bag_estimate
from featsift.importance.methods import unit_of
from featsift.importance.permutation.engines.choice import checked_trees
from featsift.importance.permutation.engines.trees import TreeEngine
from featsift.importance.permutation.model_input import as_model_input
from featsift.importance.permutation.predictions import class_numbers
from featsift.importance.permutation.scorer_reading import read_scorers
from featsift.models.imported.bags import no_bags, read_bags, unpacked
from featsift.models.trees.format import LEFT, Trees
from featsift.models.trees.gini import add_corrected_gini
from featsift.models.trees.routing.walk import find_leaves
from featsift.results import Importance
from featsift.runtime.parallel import Runner, spans
from featsift.tables.containers import Table, as_table


def imported_gini(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    corrected: bool,
    sample_weight: Any,
    groups: Any,
    time: Any,
    feature_groups: FeatureGroupsLike | None,
    runner: Runner,
) -> Importance:
    """`X` and `y` are what the forest was fitted on. By default rows weigh as they did in its fit."""
    model_input = as_model_input(X)
    table = as_table(model_input.X)
    n_rows = model_input.n_rows
    scored = FeatureGroups.create(model_input.names, feature_groups)
    if y is None or isinstance(y, str) or np.size(y) != n_rows:
        raise InputError("With estimator=, y must be the one column of values that the forest was fitted on.")
    check_alignment(table, y, n_rows, "target")
    labels = np.asarray(y).ravel()
    scorers = read_scorers(estimator, None, labels)
    if not scorers.need_only_predictions:
        raise no_bags(estimator, "it is not a fitted forest with one target")
    engine, transformed = checked_trees(scorers, model_input, scored.of_column, runner)
    forest = transformed.estimator
    target, scale = _target(labels, scorers.classes).standardised()
    groups = row_values(table, groups, "group") if is_given(groups) else None
    time = row_values(table, time, "time") if is_given(time) else None
    rows = related_rows(n_rows, None, groups, time)

    if corrected:
        bags = read_bags(forest, engine.model, engine.codes, n_rows)
        weights = _weights(forest, table, sample_weight, n_rows)
        # Fewer buckets for a wide table, since each keeps a sum for every feature group.
        buckets = rows.buckets(int(np.clip(2**18 // len(scored.names), 25, 256)))
        estimate = _BaggedTrees(engine, bags, target, scale, weights, buckets).corrected_gini(runner)
    else:
        estimate = _plain_gini(forest, scored.of_column[transformed.column_of_output], len(scored.names))
    return Importance(
        names=scored.names,
        values=estimate.values,
        low=estimate.low,
        high=estimate.high,
        method="Corrected Gini importance" if corrected else "Gini importance",
        unit=unit_of("gini_corrected" if corrected else "gini"),
        interval="rows" if corrected else "trees",
        task=target.task,
        positive_class=target.positive_class,
        n_rows=n_rows,
        frame_library=model_input.library,
    )


def _target(labels: np.ndarray, classes: np.ndarray | None) -> Target:
    """The forest, not the look of the labels, decides its kind."""
    if classes is None:
        return Numbers("y", labels.astype(float))
    numbers = class_numbers(labels, classes)
    if numbers.min() < 0:
        raise InputError("y holds classes that the forest never saw; pass the y that it was fitted on.")
    return Classes("y", numbers, tuple(str(label) for label in classes))


def _weights(forest: Any, table: Table, sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        weights = getattr(forest, "_sample_weight", None)
    else:
        weights = checked_weights(row_values(table, sample_weight, "weight"))
    if weights is None:
        return np.ones(n_rows)
    return np.array(weights / weights.max(), float)


@dataclass(frozen=True, eq=False)
class _BaggedTrees:
    """A forest and its training rows."""

    engine: TreeEngine
    bags: np.ndarray
    target: Target  # standardised
    scale: TargetScale
    weights: np.ndarray
    buckets: Buckets

    def corrected_gini(self, runner: Runner) -> Estimate:
        """As a share of the target's impurity."""
        n_trees = len(self.bags)
        sums = np.zeros((self.buckets.count, self.engine.n_feature_groups))
        for part in runner.map(_sum_gini, spans(n_trees, 8), self, stage="Scoring trees"):
            sums += part
        impurity = max(self.target.impurity(self.weights), np.finfo(float).tiny)  # y may be constant
        shares = sums / (n_trees * impurity)
        return out_of_bag_estimate(shares, self.buckets, self.weights)

    def tree(self, number: int) -> Trees:
        """One tree by itself: its root is node 0, and its values are on the target's scale."""
        model = self.engine.model
        own = model.nodes_of(number)
        nodes = model.trees.nodes[own].copy()
        nodes[:, LEFT] -= own.start
        values = model.trees.values[own]
        if self.target.n_classes == 2:
            values = values[:, -1:]
        return model.trees._replace(nodes=nodes, values=(values - self.scale.centre) / self.scale.scale)


def _sum_gini(numbers: slice, forest: _BaggedTrees) -> np.ndarray:
    """Of some trees, by bucket and feature group."""
    engine, weights = forest.engine, forest.weights
    targets = forest.target.values.astype(float)
    sums = np.zeros((forest.buckets.count, engine.n_feature_groups))
    for number in range(numbers.start, numbers.stop):
        tree = forest.tree(number)
        is_in_bag = unpacked(forest.bags[number], engine.n_rows)
        rows = np.flatnonzero(~is_in_bag & (weights > 0)).astype(np.uint32)
        leaves = np.empty(len(rows), np.int32)
        find_leaves(tree, 0, engine.codes, rows, leaves)
        add_corrected_gini(
            tree,
            len(tree.nodes),
            rows,
            leaves,
            targets,
            weights,
            forest.buckets.of_row,
            engine.feature_group_of_feature,
            sums,
        )
    return sums


def _plain_gini(forest: Any, feature_group_of_input: np.ndarray, n_feature_groups: int) -> Estimate:
    """The forest's `feature_importances_`, with an interval over its trees."""
    if not all(hasattr(forest, name) for name in ("estimators_", "bootstrap", "feature_importances_")):
        raise InputError(
            "corrected=False with estimator= needs a scikit-learn forest; for another model, "
            "read its feature_importances_."
        )

    def importances(model: Any) -> np.ndarray:
        return np.bincount(feature_group_of_input, model.feature_importances_, n_feature_groups)

    by_tree = np.array([importances(tree) for tree in forest.estimators_])
    error = by_tree.std(axis=0) / np.sqrt(max(1, len(by_tree) - 1))
    return Estimate.around(importances(forest), t_quantile(len(by_tree) - 1) * error)
