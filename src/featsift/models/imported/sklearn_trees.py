"""scikit-learn's trees, forests, bagged trees and both boostings."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.tree import BaseDecisionTree

from featsift.models.imported.encoding import as_numbers, require_fitted_order
from featsift.models.imported.flatten import SourceTree, join_trees, set_bits, tree_model
from featsift.models.imported.models import Link, TreeModel, Unsupported, identity, sigmoid, softmax

# All but histogram boosting round their input to float32, and compare it with float64 thresholds.
_read_float32 = partial(as_numbers, dtype=np.float32)


def read_forest(estimator: Any) -> TreeModel:
    """A single tree, a forest, or bagged trees."""
    members = getattr(estimator, "estimators_", [estimator])
    if not isinstance(members[0], BaseDecisionTree):
        raise Unsupported("its members are not trees")
    classifier = is_classifier(estimator)
    if classifier and members[0].n_outputs_ > 1:
        raise Unsupported("it predicts several labels for each row")
    n_outputs = len(estimator.classes_) if classifier else members[0].n_outputs_
    sources = []
    for number, member in enumerate(members):
        source = _source(member.tree_)
        if source.values.shape[1] != n_outputs:  # a bag that lacked some classes
            values = np.zeros((len(source.left), n_outputs))
            values[:, member.classes_.astype(int)] = source.values
            source = source._replace(values=values)
        if hasattr(estimator, "estimators_features_"):
            source = source._replace(column=estimator.estimators_features_[number][source.column.clip(0)])
        sources.append(source)
    return tree_model(*join_trees(sources), _read_float32, np.zeros(n_outputs), Link(), divisor=len(members))


def read_gradient_boosting(estimator: Any) -> TreeModel:
    if not _is_constant(estimator.init_):
        raise Unsupported("it starts from another model's predictions")
    start = estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_), np.float32))[0]
    sources = [_source(member.tree_) for member in estimator.estimators_.ravel()]
    sources = [source._replace(values=estimator.learning_rate * source.values) for source in sources]
    link = Link()
    if is_classifier(estimator):
        slope = 2.0 if estimator.loss == "exponential" else 1.0
        response = softmax if len(start) > 1 else partial(sigmoid, slope=slope)
        link = Link(response, labels_from_totals=True, zero_is_positive=True)
    return tree_model(*join_trees(sources), _read_float32, start, link)


def _is_constant(init: Any) -> bool:
    if type(init) is DummyClassifier:
        return init.strategy != "stratified"
    return init == "zero" or type(init) is DummyRegressor


def read_histogram_boosting(estimator: Any) -> TreeModel:
    sources = [_histogram_source(tree) for iteration in estimator._predictors for tree in iteration]
    start = np.ravel(estimator._baseline_prediction).astype(np.float64)
    if is_classifier(estimator):
        link = Link(softmax if len(start) > 1 else sigmoid, labels_from_totals=True)
    else:
        link = Link(np.exp if estimator.loss in ("poisson", "gamma") else identity)
    if estimator._preprocessor is None:
        return tree_model(*join_trees(sources), as_numbers, start, link)
    # Its own encoder numbers the levels, makes unseen ones missing, and puts those columns first.
    input_columns = np.argsort(~estimator.is_categorical_, kind="stable")
    read = partial(_preprocess, estimator._preprocessor)
    return tree_model(*join_trees(sources), read, start, link, input_columns=input_columns)


def _preprocess(preprocessor: Any, X: Any) -> Any:
    require_fitted_order(preprocessor, X)
    return preprocessor.transform(X)


def _source(tree: Any) -> SourceTree:
    return SourceTree(
        left=tree.children_left,
        right=tree.children_right,
        column=tree.feature,
        threshold=tree.threshold,
        missing_go_left=tree.missing_go_to_left,
        values=tree.value.reshape(tree.node_count, -1),
        weights=tree.weighted_n_node_samples,
        levels_going_left={},
    )


def _histogram_source(tree: Any) -> SourceTree:
    nodes = tree.nodes
    is_split = nodes["is_leaf"] == 0
    levels_going_left = {
        node: set_bits(tree.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
        for node in np.flatnonzero(is_split & (nodes["is_categorical"] != 0)).tolist()
    }
    return SourceTree(
        left=np.where(is_split, nodes["left"].astype(np.int64), -1),
        right=nodes["right"],
        column=nodes["feature_idx"],
        threshold=nodes["num_threshold"],
        missing_go_left=nodes["missing_go_to_left"],
        values=nodes["value"][:, None],
        weights=nodes["count"],
        levels_going_left=levels_going_left,
    )
