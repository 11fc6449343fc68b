"""scikit-learn's trees, forests, bagged trees and both boostings."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.tree import BaseDecisionTree

from featsift.models.imported.encoding import as_numbers, require_fitted_order
from featsift.models.imported.flatten import SourceTree, set_bits, tree_model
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
    width = len(estimator.classes_) if classifier else members[0].n_outputs_
    sources = []
    for at, member in enumerate(members):
        source = _source(member.tree_)
        if source.values.shape[1] != width:  # a bag that lacked some classes
            values = np.zeros((len(source.left), width))
            values[:, member.classes_.astype(int)] = source.values
            source = source._replace(values=values)
        if hasattr(estimator, "estimators_features_"):
            source = source._replace(column=estimator.estimators_features_[at][source.column.clip(0)])
        sources.append(source)
    return tree_model(sources, _read_float32, np.zeros(width), Link(), divisor=len(members))


def read_gradient_boosting(estimator: Any) -> TreeModel:
    first = estimator.init_
    is_constant = first == "zero" or type(first) is DummyRegressor
    if not (is_constant or (type(first) is DummyClassifier and first.strategy != "stratified")):
        raise Unsupported("it starts from another model's predictions")
    start = estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_), np.float32))[0]
    sources = [_source(member.tree_) for member in estimator.estimators_.ravel()]
    sources = [source._replace(values=estimator.learning_rate * source.values) for source in sources]
    link = Link()
    if is_classifier(estimator):
        slope = 2.0 if estimator.loss == "exponential" else 1.0
        response = softmax if len(start) > 1 else partial(sigmoid, slope=slope)
        link = Link(response, labels_from_totals=True, zero_is_positive=True)
    return tree_model(sources, _read_float32, start, link)


def read_histogram_boosting(estimator: Any) -> TreeModel:
    sources = []
    for predictor in (predictor for iteration in estimator._predictors for predictor in iteration):
        nodes = predictor.nodes
        is_split = nodes["is_leaf"] == 0
        level_sets = {
            node: set_bits(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
            for node in np.flatnonzero(is_split & (nodes["is_categorical"] != 0)).tolist()
        }
        sources.append(
            SourceTree(
                np.where(is_split, nodes["left"].astype(np.int64), -1),
                nodes["right"],
                nodes["feature_idx"],
                nodes["num_threshold"],
                nodes["missing_go_to_left"],
                nodes["value"][:, None],
                level_sets,
            )
        )
    start = np.ravel(estimator._baseline_prediction).astype(np.float64)
    if is_classifier(estimator):
        link = Link(softmax if len(start) > 1 else sigmoid, labels_from_totals=True)
    else:
        link = Link(np.exp if estimator.loss in ("poisson", "gamma") else identity)
    if estimator._preprocessor is None:
        return tree_model(sources, as_numbers, start, link)
    # Its own encoder numbers the levels, makes unseen ones missing, and puts those columns first.
    moved = np.argsort(~estimator.is_categorical_, kind="stable")
    read = partial(_preprocess, estimator._preprocessor)
    return tree_model(sources, read, start, link, input_columns=moved)


def _preprocess(preprocessor: Any, X: Any) -> Any:
    require_fitted_order(preprocessor, X)
    return preprocessor.transform(X)


def _source(tree: Any) -> SourceTree:
    values = tree.value.reshape(tree.node_count, -1)
    return SourceTree(
        tree.children_left, tree.children_right, tree.feature, tree.threshold, tree.missing_go_to_left, values
    )
