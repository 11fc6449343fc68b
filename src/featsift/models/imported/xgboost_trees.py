"""XGBoost's models, read from their JSON form. It computes in float32 throughout."""

from functools import partial
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from featsift.models.imported.boosters import booster_of
from featsift.models.imported.encoding import as_numbers
from featsift.models.imported.flatten import SourceTree, tree_model
from featsift.models.imported.models import Link, TreeModel, Unsupported, identity, sigmoid, softmax


def read_xgboost(estimator: Any) -> TreeModel:
    learner = msgspec.json.decode(booster_of(estimator).save_raw("json"))["learner"]
    booster = learner["gradient_booster"]
    if booster["name"] == "gblinear":
        raise Unsupported("it is a linear booster")
    model = booster.get("gbtree", booster)["model"]
    trees = model["trees"]
    if "best_iteration" in learner["attributes"]:
        n_iterations = int(learner["attributes"]["best_iteration"]) + 1
        trees = trees[: model["iteration_indptr"][n_iterations]]
    # DART gives each tree a weight.
    weights = booster.get("weight_drop") or model.get("weight_drop") or [1.0] * len(trees)
    sizes = learner["learner_model_param"]
    n_outputs = max(int(sizes["num_class"]), int(sizes["num_target"]))
    base_score = np.broadcast_to(np.array(msgspec.json.decode(sizes["base_score"]), np.float32), n_outputs)
    start, link = _start_and_link(learner["objective"]["name"], base_score)
    training_levels = [_levels(column) for column in model.get("cats", {}).get("enc", [])]
    return tree_model(
        [_source(tree, weight) for tree, weight in zip(trees, weights, strict=False)],
        partial(_read, training_levels=training_levels),
        start,
        link,
        first_output=model["tree_info"][: len(trees)],
        missing_value=float(np.float32(getattr(estimator, "missing", np.nan))),
        absent_value=np.nan,
    )


def _read(X: Any, training_levels: list[list[Any]]) -> Any:
    levels = {position: known for position, known in enumerate(training_levels) if known}
    if hasattr(X, "iloc") and not levels:
        # A model that stores no levels takes the table's own.
        levels = {
            position: dtype.categories for position, dtype in enumerate(X.dtypes) if dtype.name == "category"
        }
    return as_numbers(X, np.float32, levels)


def _levels(column: dict[str, Any]) -> list[Any]:
    """Numbers are stored as they are; text is stored as bytes with offsets."""
    if "offsets" not in column:
        return column["values"]
    text = np.array(column["values"], np.int64).astype(np.uint8).tobytes()
    return [text[start:stop].decode() for start, stop in pairwise(column["offsets"])]


def _source(tree: dict[str, Any], weight: float) -> SourceTree:
    if int(tree["tree_param"]["size_leaf_vector"]) > 1:
        raise Unsupported("its leaves hold several outputs")
    left = np.array(tree["left_children"])
    right = np.array(tree["right_children"])
    missing_go_left = np.array(tree["default_left"], bool)
    conditions = np.array(tree["split_conditions"], np.float32)  # in a leaf, its value
    level_sets = {
        node: np.array(tree["categories"][start : start + size])
        for node, start, size in zip(
            tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True
        )
        if left[node] >= 0
    }
    # The listed levels go right, so those nodes are mirrored.
    mirrored = list(level_sets)
    left[mirrored], right[mirrored] = right[mirrored], left[mirrored]
    missing_go_left[mirrored] = ~missing_go_left[mirrored]
    return SourceTree(
        left=left,
        right=right,
        column=np.array(tree["split_indices"]),
        threshold=np.nextafter(conditions, np.float32(-np.inf)),  # it tests x < threshold
        missing_go_left=missing_go_left,
        values=(conditions * np.float32(weight))[:, None],
        weights=np.array(tree["sum_hessian"], np.float32),
        levels_going_left=level_sets,
    )


def _start_and_link(objective: str, base_score: np.ndarray) -> tuple[np.ndarray, Link]:
    """The base score is stored as a prediction, so it goes back through the link."""
    if objective in ("binary:logistic", "reg:logistic"):
        return -np.log((1 / base_score - 1).astype(float)).astype(np.float32), Link(sigmoid)
    if objective in ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"):
        return np.log(base_score), Link(np.exp)
    return base_score, Link(softmax if objective.startswith("multi:") else identity)
