"""LightGBM's models, read from their text form."""

from functools import partial
from typing import Any

import numpy as np

from featsift.models.imported.encoding import as_numbers
from featsift.models.imported.flatten import SourceTree, set_bits, tree_model
from featsift.models.imported.models import Link, TreeModel, Unsupported, identity, sigmoid, softmax

# The bits of a split's decision type. The two above them say what counts as missing.
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NOTHING_MISSING, _ZERO_MISSING = 0, 1


def read_lightgbm(estimator: Any) -> TreeModel:
    booster = estimator.booster_
    # The text stops at the best iteration, as predictions do.
    text = booster.model_to_string().partition("\nend of trees")[0]
    header, *trees = (
        dict(line.partition("=")[::2] for line in part.splitlines()) for part in text.split("\nTree=")
    )
    if any(tree.get("is_linear") == "1" for tree in trees):
        raise Unsupported("its leaves hold linear models")
    missing_values = np.full(booster.num_feature(), np.nan)
    sources = [_source(tree, missing_values) for tree in trees]
    n_outputs = int(header["num_tree_per_iteration"])
    return tree_model(
        sources,
        partial(_read, category_lists=booster.pandas_categorical or []),
        np.zeros(n_outputs),
        _link(header.get("objective", "custom")),
        divisor=len(trees) // n_outputs if "average_output" in header else 1,
        missing_value=missing_values,
    )


def _read(X: Any, category_lists: list[list[Any]]) -> Any:
    if hasattr(X, "iloc"):
        positions = [at for at, dtype in enumerate(X.dtypes) if dtype.name == "category"]
        return as_numbers(X, levels=dict(zip(positions, category_lists, strict=True)))
    # LightGBM turns a matrix of any other type into float32.
    return as_numbers(X, np.float64 if getattr(X, "dtype", np.float64) == np.float64 else np.float32)


def _source(tree: dict[str, str], missing_values: np.ndarray) -> SourceTree:
    """The splits, then the leaves. Columns in which zero is missing are marked in `missing_values`."""

    def numbers(key: str, dtype: type = np.int64) -> np.ndarray:
        return np.array(tree.get(key, "").split(), dtype)

    leaves, column, decision = (
        numbers("leaf_value", float),
        numbers("split_feature"),
        numbers("decision_type"),
    )
    threshold, missing_kind = numbers("threshold", float), decision >> 2
    is_categorical = decision & _CATEGORICAL != 0
    missing_values[column[(missing_kind == _ZERO_MISSING) & ~is_categorical]] = 0
    # Where training saw no gaps, a gap is read as zero. A missing category always goes right.
    missing_go_left = np.where(
        missing_kind == _NOTHING_MISSING, threshold >= 0, decision & _DEFAULT_LEFT != 0
    )
    bounds, words = numbers("cat_boundaries"), numbers("cat_threshold")
    level_sets = {
        node: set_bits(words[bounds[int(threshold[node])] : bounds[int(threshold[node]) + 1]])
        for node in np.flatnonzero(is_categorical).tolist()
    }
    left, right = (
        np.where(child < 0, len(column) + ~child, child)
        for child in map(numbers, ["left_child", "right_child"])
    )
    blanks = np.full(len(leaves), -1)
    left, right, column, threshold, missing_go_left = (
        np.concatenate([field, blanks])
        for field in (left, right, column, threshold, missing_go_left & ~is_categorical)
    )
    values = np.concatenate([np.zeros(len(decision)), leaves])[:, None]
    return SourceTree(left, right, column, threshold, missing_go_left, values, level_sets)


def _link(objective: str) -> Link:
    name, *words = objective.split()
    options = dict(word.partition(":")[::2] for word in words)
    if "sqrt" in options:
        return Link(_signed_square)
    if name in ("binary", "multiclassova", "cross_entropy"):
        return Link(partial(sigmoid, slope=float(options.get("sigmoid", 1))))
    if name in ("poisson", "gamma", "tweedie"):
        return Link(np.exp)
    return Link(softmax if name == "multiclass" else identity)


def _signed_square(totals: np.ndarray) -> np.ndarray:
    return totals * np.abs(totals)
