"""Gini importance of a forest that the user has already fitted."""

from typing import Any

import numpy as np

from featsift.dataset import FeatureGroups, FeatureGroupsLike, Target
from featsift.dataset.binning.codes import Codes
from featsift.dataset.preparing import check_alignment, checked_weights, related_rows, row_values
from featsift.dataset.resampling import Buckets
from featsift.dataset.resampling.buckets import t_quantile
from featsift.dataset.targets import Classes, Numbers
from featsift.errors import InputError
from featsift.importance.estimate import Estimate, as_importance
from featsift.importance.forest.intervals import out_of_bag_estimate
from featsift.importance.methods import unit_of
from featsift.importance.permutation.fitted import bagged_trees, bare_dataset
from featsift.importance.permutation.scorers import class_numbers, read_scorers
from featsift.importance.permutation.tables import as_model_input
from featsift.models.imported.bags import no_bags, read_bags, unpacked
from featsift.models.imported.models import TreeModel
from featsift.models.trees.format import LEFT
from featsift.models.trees.gini import add_corrected_gini
from featsift.models.trees.routing.walk import find_leaves
from featsift.results import Importance
from featsift.runtime.parallel import Runner, spans
from featsift.study import Study
from featsift.tables.containers import as_table

TREES_IN_TASK = 8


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
    table = as_model_input(X)
    view, units = as_table(table.X), FeatureGroups.create(table.names, feature_groups)
    if y is None or isinstance(y, str) or np.size(y) != table.n_rows:
        raise InputError("With estimator=, y must be the one column of values that the forest was fitted on.")
    check_alignment(view, y, table.n_rows, "target")
    labels = np.asarray(y).ravel()
    scorers = read_scorers(estimator, None, labels)
    if scorers.parts is None:
        raise no_bags(estimator, "it is not a fitted forest with one target")
    engine, given = bagged_trees(scorers, table, units.of_column, runner)
    forest, model, classes = given.estimator, engine.model, scorers.classes

    centre, scale = 0.0, 1.0
    target: Target
    if classes is None:
        target, (centre, scale) = Numbers("y", labels.astype(float)).standardised()
    else:
        target = Classes("y", class_numbers(labels, classes), tuple(map(str, classes)))
        if target.values.min() < 0:
            raise InputError("y holds classes that the forest never saw; pass the y that it was fitted on.")
    related = [
        None if ids is None else row_values(view, ids, role)
        for ids, role in ((groups, "group"), (time, "time"))
    ]
    dataset = bare_dataset(related_rows(table.n_rows, None, *related), target.values)
    dataset.target, dataset.frame_library = target, table.library
    if not corrected:
        estimate = _plain_gini(forest, units.of_column[given.column_of_output], len(units.names))
        return as_importance(
            Study(dataset, units, 0, runner), estimate, "Gini importance", unit_of("gini"), interval="trees"
        )

    bags = read_bags(forest, model, engine.codes, table.n_rows)
    weights = getattr(forest, "_sample_weight", None)
    if sample_weight is not None:
        weights = checked_weights(row_values(view, sample_weight, "weight"))
    weights = np.ones(table.n_rows) if weights is None else np.array(weights / weights.max(), float)
    buckets = dataset.rows.buckets(int(np.clip(2**18 // len(units.names), 25, 256)))
    shared = (
        model,
        engine.codes,
        bags,
        target,
        weights,
        (centre, scale),
        buckets,
        engine.feature_group_of_feature,
        len(units.names),
    )
    parts = runner.map(_sum_corrected_gini, spans(len(bags), TREES_IN_TASK), *shared, stage="Scoring trees")
    sums = sum(parts, np.zeros(1)) / (len(bags) * target.impurity(weights))
    estimate = out_of_bag_estimate(sums, buckets, weights)
    return as_importance(
        Study(dataset, units, 0, runner), estimate, "Corrected Gini importance", unit_of("gini_corrected")
    )


def _sum_corrected_gini(
    span: slice,
    model: TreeModel,
    codes: Codes,
    bags: np.ndarray,
    target: Target,
    weights: np.ndarray,
    standard: tuple[float, float],
    buckets: Buckets,
    feature_group_of_feature: np.ndarray,
    n_feature_groups: int,
) -> np.ndarray:
    trees, targets = model.trees, target.values.astype(float)
    bounds, sums = [*trees.roots.tolist(), len(trees.nodes)], np.zeros((buckets.count, n_feature_groups))
    for number in range(span.start, span.stop):
        rows = np.flatnonzero(~unpacked(bags[number], len(weights)) & (weights > 0)).astype(np.uint32)
        own = slice(bounds[number], bounds[number + 1])
        nodes, leaves = trees.nodes[own].copy(), np.empty(len(rows), np.int32)
        nodes[:, LEFT] -= own.start
        values = trees.values[own] if len(target.classes) > 2 else trees.values[own, -1:]
        tree = trees._replace(nodes=nodes, values=(values - standard[0]) / standard[1])
        find_leaves(tree, 0, codes, rows, leaves)
        add_corrected_gini(
            tree, len(nodes), rows, leaves, targets, weights, buckets.of_row, feature_group_of_feature, sums
        )
    return sums


def _plain_gini(forest: Any, unit_of_input: np.ndarray, n_feature_groups: int) -> Estimate:
    """The forest's `feature_importances_`, with an interval over its trees."""
    if not (
        hasattr(forest, "estimators_")
        and hasattr(forest, "bootstrap")
        and hasattr(forest, "feature_importances_")
    ):
        raise InputError(
            "corrected=False with estimator= needs a scikit-learn forest; for another model, "
            "read its feature_importances_."
        )
    by_tree = np.array(
        [
            np.bincount(unit_of_input, tree.feature_importances_, n_feature_groups)
            for tree in forest.estimators_
        ]
    )
    error = by_tree.std(axis=0) / np.sqrt(max(1, len(by_tree) - 1))
    return Estimate.around(
        np.bincount(unit_of_input, forest.feature_importances_, n_feature_groups),
        t_quantile(len(by_tree) - 1) * error,
    )
