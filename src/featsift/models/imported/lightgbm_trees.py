"""LightGBM's models, read from their text form."""

from functools import partial
from itertools import pairwise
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
    if not trees:
        raise Unsupported("it has no trees")
    if any(tree.get("is_linear") == "1" for tree in trees):
        raise Unsupported("its leaves hold linear models")
    missing_values = np.full(booster.num_feature(), np.nan)
    joined, sizes = _joined_trees(trees, missing_values)
    n_outputs = int(header["num_tree_per_iteration"])
    return tree_model(
        joined,
        sizes,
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


def _joined_trees(trees: list[dict[str, str]], missing_values: np.ndarray) -> tuple[SourceTree, np.ndarray]:
    """All trees end to end, each with its splits and then its leaves, and the size of each.

    Columns in which zero is missing are marked in `missing_values`.
    """

    def numbers(key: str, dtype: type = np.int64) -> np.ndarray:
        return _numbers(" ".join(tree.get(key, "") for tree in trees), dtype)

    column = numbers("split_feature")
    threshold = numbers("threshold", float)
    decision = numbers("decision_type")
    n_leaves = numbers("num_leaves")
    n_splits = n_leaves - 1
    sizes = n_splits + n_leaves
    tree_of_split = np.repeat(np.arange(len(trees)), n_splits)
    splits = np.arange(len(column)) + (np.cumsum(n_leaves) - n_leaves)[tree_of_split]
    is_leaf = np.ones(sizes.sum(), bool)
    is_leaf[splits] = False

    is_categorical = (decision & _CATEGORICAL) != 0
    missing_kind = decision >> 2
    missing_values[column[(missing_kind == _ZERO_MISSING) & ~is_categorical]] = 0
    # Where training saw no gaps, a gap is read as zero. A missing category always goes right.
    default_is_left = (decision & _DEFAULT_LEFT) != 0
    missing_go_left = np.where(missing_kind == _NOTHING_MISSING, threshold >= 0, default_is_left)
    missing_go_left &= ~is_categorical

    # A categorical split's threshold is the number of its set of levels.
    sets_of_tree = {tree: _level_sets(trees[tree]) for tree in set(tree_of_split[is_categorical].tolist())}
    levels_going_left = {
        int(splits[split]): sets_of_tree[tree_of_split[split]][int(threshold[split])]
        for split in np.flatnonzero(is_categorical)
    }

    def children(key: str) -> np.ndarray:
        """LightGBM writes leaf `i` as `~i`."""
        child = numbers(key)
        return np.where(child < 0, n_splits[tree_of_split] + ~child, child)

    def by_node(of_splits: Any, of_leaves: Any = -1) -> np.ndarray:
        joined = np.empty(len(is_leaf), np.result_type(of_splits, of_leaves))
        joined[splits] = of_splits
        joined[is_leaf] = of_leaves
        return joined

    # A tree of one leaf may give no count.
    leaf_counts = _numbers(" ".join(tree.get("leaf_count") or "0" for tree in trees), np.int64)
    joined = SourceTree(
        left=by_node(children("left_child")),
        right=by_node(children("right_child")),
        column=by_node(column),
        threshold=by_node(threshold),
        missing_go_left=by_node(missing_go_left),
        values=by_node(0.0, numbers("leaf_value", float))[:, None],
        weights=by_node(numbers("internal_count"), leaf_counts),
        levels_going_left=levels_going_left,
    )
    return joined, sizes


def _numbers(text: str, dtype: type) -> np.ndarray:
    # NumPy would read mere spaces as one number.
    return np.fromstring(text.strip(), dtype, sep=" ")


def _level_sets(tree: dict[str, str]) -> list[np.ndarray]:
    words = _numbers(tree["cat_threshold"], np.int64)
    return [set_bits(words[start:end]) for start, end in pairwise(_numbers(tree["cat_boundaries"], np.int64))]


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
