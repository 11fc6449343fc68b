"""XGBoost's models, read from their saved form. It computes in float32 throughout."""

from functools import partial
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from featsift.models.imported.boosters import booster_of
from featsift.models.imported.encoding import as_numbers
from featsift.models.imported.flatten import SourceTree, tree_model
from featsift.models.imported.models import Link, TreeModel, Unsupported, identity, sigmoid, softmax
from featsift.models.imported.xgboost_dump import XGBoostDump


def read_xgboost(estimator: Any) -> TreeModel:
    dump = XGBoostDump(booster_of(estimator))
    learner = dump.learner
    booster = learner["gradient_booster"]
    if booster["name"] == "gblinear":
        raise Unsupported("it is a linear booster")
    if not dump.has_trees:
        raise Unsupported("it has no trees")
    if dump.leaf_size > 1:
        raise Unsupported("its leaves hold several outputs")
    model = booster.get("gbtree", booster)["model"]
    n_trees = len(model["tree_info"])
    if "best_iteration" in learner["attributes"]:
        n_iterations = int(learner["attributes"]["best_iteration"]) + 1
        n_trees = model["iteration_indptr"][n_iterations]
    # DART gives each tree a weight.
    tree_weights = booster.get("weight_drop") or model.get("weight_drop") or [1.0] * n_trees
    sizes = learner["learner_model_param"]
    n_outputs = max(int(sizes["num_class"]), int(sizes["num_target"]))
    base_score = np.broadcast_to(np.array(msgspec.json.decode(sizes["base_score"]), np.float32), n_outputs)
    start, link = _start_and_link(learner["objective"]["name"], base_score)
    training_levels = [_levels(column) for column in model.get("cats", {}).get("enc", [])]
    return tree_model(
        *_joined_trees(dump, tree_weights[:n_trees]),
        partial(_read, training_levels=training_levels),
        start,
        link,
        first_output=model["tree_info"][:n_trees],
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


def _joined_trees(dump: XGBoostDump, tree_weights: list[float]) -> tuple[SourceTree, list[int]]:
    """All trees end to end, and the size of each."""
    n_trees = len(tree_weights)
    left, sizes = dump.joined("left_children", n_trees)
    right, _ = dump.joined("right_children", n_trees)
    missing_go_left = dump.joined("default_left", n_trees)[0].astype(bool)
    conditions, _ = dump.joined("split_conditions", n_trees)  # in a leaf, its value
    level_sets = {node: levels for node, levels in _level_sets(dump, sizes).items() if left[node] >= 0}
    # The listed levels go right, so those nodes are mirrored.
    mirrored = list(level_sets)
    left[mirrored], right[mirrored] = right[mirrored], left[mirrored]
    missing_go_left[mirrored] = ~missing_go_left[mirrored]
    joined = SourceTree(
        left=left,
        right=right,
        column=dump.joined("split_indices", n_trees)[0],
        threshold=np.nextafter(conditions, np.float32(-np.inf)),  # it tests x < threshold
        missing_go_left=missing_go_left,
        values=(conditions * np.repeat(np.array(tree_weights, np.float32), sizes))[:, None],
        weights=dump.joined("sum_hessian", n_trees)[0],
        levels_going_left=level_sets,
    )
    return joined, sizes


def _level_sets(dump: XGBoostDump, sizes: list[int]) -> dict[int, np.ndarray]:
    """The levels that each categorical split lists, by its position among the nodes of all trees."""
    n_trees = len(sizes)
    nodes, splits_per_tree = dump.joined("categories_nodes", n_trees)
    if not len(nodes):
        return {}
    levels, levels_per_tree = dump.joined("categories", n_trees)
    starts, _ = dump.joined("categories_segments", n_trees)
    counts, _ = dump.joined("categories_sizes", n_trees)
    nodes = nodes + np.repeat(np.cumsum(sizes) - sizes, splits_per_tree)
    starts = starts + np.repeat(np.cumsum(levels_per_tree) - levels_per_tree, splits_per_tree)
    return {
        node: levels[start : start + count]
        for node, start, count in zip(nodes.tolist(), starts.tolist(), counts.tolist(), strict=True)
    }


def _start_and_link(objective: str, base_score: np.ndarray) -> tuple[np.ndarray, Link]:
    """The base score is stored as a prediction, so it goes back through the link."""
    if objective in ("binary:logistic", "reg:logistic"):
        return -np.log((1 / base_score - 1).astype(float)).astype(np.float32), Link(sigmoid)
    if objective in ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"):
        return np.log(base_score), Link(np.exp)
    return base_score, Link(softmax if objective.startswith("multi:") else identity)
