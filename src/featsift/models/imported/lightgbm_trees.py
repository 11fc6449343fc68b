"""LightGBM's models, read from their text form."""

from functools import partial
from typing import Any

import numpy as np

from featsift.models.imported.boosters import booster_of
from featsift.models.imported.encoding import as_numbers
from featsift.models.imported.flatten import SourceTree, set_bits, tree_model
from featsift.models.imported.models import Link, TreeModel, Unsupported, identity, sigmoid, softmax

# The bits of a split's decision type. The two above them say what counts as missing.
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NOTHING_MISSING, _ZERO_MISSING = 0, 1


def read_lightgbm(estimator: Any) -> TreeModel:
    booster = booster_of(estimator)
    # The text stops at the best iteration, as predictions do.
    text = booster.model_to_string().partition("\nend of trees")[0]
    header_text, *tree_texts = text.split("\nTree=")
    header = _fields(header_text.splitlines(), "=")
    trees = [_fields(tree_text.splitlines(), "=") for tree_text in tree_texts]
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


def _fields(entries: list[str], separator: str) -> dict[str, str]:
    """An entry without the separator is a flag, and has an empty value."""
    fields = {}
    for entry in entries:
        key, _, value = entry.partition(separator)
        fields[key] = value
    return fields


def _read(X: Any, category_lists: list[list[Any]]) -> Any:
    if hasattr(X, "iloc"):
        positions = [position for position, dtype in enumerate(X.dtypes) if dtype.name == "category"]
        return as_numbers(X, levels=dict(zip(positions, category_lists, strict=True)))
    # LightGBM turns a matrix of any other type into float32.
    return as_numbers(X, np.float64 if getattr(X, "dtype", np.float64) == np.float64 else np.float32)


def _source(tree: dict[str, str], missing_values: np.ndarray) -> SourceTree:
    """The splits, then the leaves. Columns in which zero is missing are marked in `missing_values`."""

    def numbers(key: str, dtype: type = np.int64) -> np.ndarray:
        return np.array(tree.get(key, "").split(), dtype)

    column = numbers("split_feature")
    threshold = numbers("threshold", float)
    decision = numbers("decision_type")
    leaf_values = numbers("leaf_value", float)
    n_splits = len(column)

    is_categorical = (decision & _CATEGORICAL) != 0
    missing_kind = decision >> 2
    missing_values[column[(missing_kind == _ZERO_MISSING) & ~is_categorical]] = 0
    # Where training saw no gaps, a gap is read as zero. A missing category always goes right.
    default_is_left = (decision & _DEFAULT_LEFT) != 0
    missing_go_left = np.where(missing_kind == _NOTHING_MISSING, threshold >= 0, default_is_left)
    missing_go_left &= ~is_categorical

    # A categorical split's threshold is the number of its set of levels.
    set_starts = numbers("cat_boundaries")
    words = numbers("cat_threshold")
    levels_going_left = {}
    for node in np.flatnonzero(is_categorical).tolist():
        number = int(threshold[node])
        levels_going_left[node] = set_bits(words[set_starts[number] : set_starts[number + 1]])

    def children(key: str) -> np.ndarray:
        """LightGBM writes leaf `i` as `~i`."""
        child = numbers(key)
        return np.where(child < 0, n_splits + ~child, child)

    def with_leaves(of_splits: np.ndarray) -> np.ndarray:
        return np.concatenate([of_splits, np.full(len(leaf_values), -1)])

    return SourceTree(
        left=with_leaves(children("left_child")),
        right=with_leaves(children("right_child")),
        column=with_leaves(column),
        threshold=with_leaves(threshold),
        missing_go_left=with_leaves(missing_go_left),
        values=np.concatenate([np.zeros(n_splits), leaf_values])[:, None],
        weights=np.concatenate([numbers("internal_count"), numbers("leaf_count")]),
        levels_going_left=levels_going_left,
    )


def _link(objective: str) -> Link:
    name, *words = objective.split()
    options = _fields(words, ":")
    if "sqrt" in options:
        return Link(_signed_square)
    if name in ("binary", "multiclassova", "cross_entropy"):
        return Link(partial(sigmoid, slope=float(options.get("sigmoid", 1))))
    if name in ("poisson", "gamma", "tweedie"):
        return Link(np.exp)
    return Link(softmax if name == "multiclass" else identity)


def _signed_square(totals: np.ndarray) -> np.ndarray:
    return totals * np.abs(totals)
