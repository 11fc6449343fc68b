"""CatBoost's models of numeric columns, read from their JSON form."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import numpy as np

from featsift.models.imported.encoding import as_numbers, column_names
from featsift.models.imported.flatten import SourceTree, join_trees, tree_model
from featsift.models.imported.models import Link, TreeModel, Unsupported, identity, sigmoid, softmax


def read_catboost(estimator: Any) -> TreeModel:
    other_columns = [
        *estimator.get_cat_feature_indices(),
        *estimator.get_text_feature_indices(),
        *estimator.get_embedding_feature_indices(),
    ]
    if other_columns:
        raise Unsupported("CatBoost splits categories and text on statistics of its own, not on the columns")
    # It can only write to a file.
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        estimator.save_model(str(path), format="json")
        document = msgspec.json.decode(path.read_bytes())

    features = document["features_info"]["float_features"]
    missing_go_left = np.array([feature["nan_value_treatment"] != "AsTrue" for feature in features])
    scale, bias = document["scale_and_bias"]
    if "oblivious_trees" in document:
        sources = [_symmetric_source(tree, missing_go_left) for tree in document["oblivious_trees"]]
    else:
        sources = [_nested_source(tree, missing_go_left) for tree in document["trees"]]
    joined, sizes = join_trees(sources)
    start = np.zeros(joined.values.shape[1]) + (bias or 0)
    return tree_model(
        joined._replace(values=scale * joined.values),
        sizes,
        partial(_read, fitted_names=estimator.feature_names_),
        start,
        _link(document["model_info"].get("params", {}).get("loss_function", {}).get("type")),
    )


def _read(X: Any, fitted_names: list[str]) -> Any:
    """CatBoost finds a table's columns by name, and rounds them to float32."""
    names = [str(name) for name in column_names(X) or []]
    if names != fitted_names and set(names) >= set(fitted_names):
        raise Unsupported("the columns are not those of its fit, in the same order")
    return as_numbers(X, np.float32)


def _symmetric_source(tree: dict[str, Any], missing_go_left: np.ndarray) -> SourceTree:
    """Every node of a level has the same split, and the last split is the root's."""
    splits = (tree["splits"] or [])[::-1]
    n_leaves = 2 ** len(splits)
    level_weights = [np.array(tree["leaf_weights"], float)]
    for _ in splits:
        level_weights.append(level_weights[-1][::2] + level_weights[-1][1::2])

    # The leaves are a last level, which tests nothing.
    level_sizes = 2 ** np.arange(len(splits) + 1)
    column = np.repeat([*(split["float_feature_index"] for split in splits), 0], level_sizes)
    threshold = np.repeat(np.array([*(split["border"] for split in splits), 0], np.float32), level_sizes)
    left = 2 * np.arange(2 * n_leaves - 1) + 1
    left[n_leaves - 1 :] = -1
    leaf_values = np.reshape(tree["leaf_values"], (n_leaves, -1))
    return SourceTree(
        left=left,
        right=left + 1,
        column=column,
        threshold=threshold,
        missing_go_left=missing_go_left[column],
        values=np.concatenate([np.zeros_like(leaf_values[1:]), leaf_values]),
        weights=np.concatenate(level_weights[::-1]),
        levels_going_left={},
    )


def _nested_source(root: dict[str, Any], missing_go_left: np.ndarray) -> SourceTree:
    """A tree that was grown by depth or by loss."""
    nodes = [root]
    left = []
    for node in nodes:  # the list grows as it is read
        if "split" in node:
            left.append(len(nodes))
            nodes += [node["left"], node["right"]]
        else:
            left.append(-1)

    column = np.zeros(len(nodes), np.int64)
    threshold = np.zeros(len(nodes), np.float32)
    values = np.zeros((len(nodes), np.size(nodes[-1]["value"])))
    weights = np.zeros(len(nodes))
    for number in reversed(range(len(nodes))):
        node = nodes[number]
        if "split" in node:
            column[number] = node["split"]["float_feature_index"]
            threshold[number] = node["split"]["border"]
            weights[number] = weights[left[number]] + weights[left[number] + 1]
        else:
            values[number] = node["value"]
            weights[number] = node["weight"]
    return SourceTree(
        left=np.array(left),
        right=np.array(left) + 1,
        column=column,
        threshold=threshold,
        missing_go_left=missing_go_left[column],
        values=values,
        weights=weights,
        levels_going_left={},
    )


def _link(loss: str | None) -> Link:
    if loss in ("Logloss", "CrossEntropy", "MultiClassOneVsAll"):
        return Link(sigmoid, labels_from_totals=True)
    if loss == "MultiClass":
        return Link(softmax, labels_from_totals=True)
    return Link(np.exp if loss in ("Poisson", "Tweedie") else identity)
