"""From another library's trees to the flat format and the encoder that goes with it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from featsift.models.imported.encoding import ThresholdEncoder
from featsift.models.imported.models import Link, TreeModel, Unsupported
from featsift.models.trees.format import FEATURE, LEAF, LEFT, RULE, SUBSET, THRESHOLD, Trees


class SourceTree(NamedTuple):
    """One array entry for each node; the root is node 0, and children come after their parent.

    Several trees may lie end to end. Children then still count from their own tree's root.
    """

    left: np.ndarray  # negative in a leaf
    right: np.ndarray
    column: np.ndarray
    threshold: np.ndarray  # values up to this go left
    missing_go_left: np.ndarray
    values: np.ndarray  # (nodes, outputs)
    weights: np.ndarray  # of the training rows that reached the node, as the library counts them
    levels_going_left: dict[int, np.ndarray]  # for the nodes that split on categories


def tree_model(
    joined: SourceTree,
    sizes: Sequence[int] | np.ndarray,
    read: Callable[[Any], Any],
    start: np.ndarray,
    link: Link,
    *,
    first_output: Any = None,
    divisor: int = 1,
    missing_value: float | np.ndarray = np.nan,
    absent_value: float = 0.0,
    input_columns: np.ndarray | None = None,
) -> TreeModel:
    """From trees of those sizes, end to end. Only the columns that some split tests become features.

    `missing_value` is one number, or one for each column. `input_columns` says where each column of
    `read(X)` was in X, if it moves them. By default the trees take turns over the outputs.
    """
    source_roots = np.cumsum(sizes) - sizes
    splits = np.flatnonzero(joined.left >= 0)
    layout = _lay_out(joined, splits, source_roots)

    is_used = np.bincount(joined.column[splits], minlength=1) > 0
    columns = np.flatnonzero(is_used)
    feature_of_column = np.cumsum(is_used) - 1
    features = feature_of_column[joined.column[splits]]
    level_sets = {
        int(np.searchsorted(splits, node)): levels for node, levels in joined.levels_going_left.items()
    }
    is_categorical = np.zeros(len(columns), bool)
    is_categorical[features[list(level_sets)]] = True
    if is_categorical[features].sum() != len(level_sets):
        raise Unsupported("it splits a column both as numbers and as categories")
    cuts, cut_starts, ranks = _rank_cuts(features, joined.threshold[splits], level_sets, is_categorical)

    split_nodes = np.empty((len(splits), 4), np.int32)
    split_nodes[:, FEATURE] = features
    split_nodes[:, THRESHOLD] = ranks
    split_nodes[:, LEFT] = layout.left_of_split
    split_nodes[:, RULE] = joined.missing_go_left[splits]
    subsets = _write_subsets(split_nodes, level_sets, cuts, cut_starts)
    nodes = np.zeros((len(joined.left), 4), np.int32)
    nodes[:, FEATURE] = LEAF
    nodes[splits] = split_nodes
    nodes = nodes.take(layout.source_of_node, axis=0)
    values = joined.values.take(layout.source_of_node, axis=0).astype(np.float64, copy=False)

    if isinstance(missing_value, np.ndarray):
        missing_values = missing_value[columns]
    else:
        missing_values = np.full(len(columns), missing_value)
    encoder = ThresholdEncoder(read, columns, cuts, cut_starts, is_categorical, missing_values, absent_value)
    if first_output is None:
        first_output = np.arange(len(sizes)) * values.shape[1] % len(start)
    return TreeModel(
        trees=Trees(nodes, subsets, values, layout.roots, encoder.missing_code),
        node_weights=joined.weights.take(layout.source_of_node).astype(np.float64, copy=False),
        encode=encoder,
        column_of_feature=columns if input_columns is None else input_columns[columns],
        start=start,
        link=link,
        first_output=np.array(first_output, np.int32),
        divisor=divisor,
    )


def join_trees(sources: Sequence[SourceTree]) -> tuple[SourceTree, np.ndarray]:
    """All trees end to end, and the size of each."""
    if not sources:
        raise Unsupported("it has no trees")
    sizes = np.array([len(source.left) for source in sources])
    roots = np.cumsum(sizes) - sizes
    levels_going_left = {}
    for root, source in zip(roots, sources, strict=True):
        for node, levels in source.levels_going_left.items():
            levels_going_left[root + node] = levels
    joined = SourceTree(
        left=np.concatenate([source.left for source in sources]),
        right=np.concatenate([source.right for source in sources]),
        column=np.concatenate([source.column for source in sources]),
        threshold=np.concatenate([source.threshold for source in sources]),
        missing_go_left=np.concatenate([source.missing_go_left for source in sources]),
        values=np.concatenate([source.values for source in sources]),
        weights=np.concatenate([source.weights for source in sources]),
        levels_going_left=levels_going_left,
    )
    return joined, sizes


class _NodeOrder(NamedTuple):
    """Where the nodes go in the flat format, in which a right child follows its sibling."""

    source_of_node: np.ndarray
    roots: np.ndarray
    left_of_split: np.ndarray


def _lay_out(joined: SourceTree, splits: np.ndarray, source_roots: np.ndarray) -> _NodeOrder:
    """A tree's root is followed by the pair of children of each of its splits in turn."""
    n_trees = len(source_roots)
    tree_of_split = np.searchsorted(source_roots, splits, "right") - 1
    roots = 2 * np.searchsorted(splits, source_roots) + np.arange(n_trees)
    left = 2 * np.arange(len(splits)) + tree_of_split + 1
    source_of_node = np.empty(2 * len(splits) + n_trees, np.int64)
    source_of_node[roots] = source_roots
    source_of_node[left] = joined.left[splits] + source_roots[tree_of_split]
    source_of_node[left + 1] = joined.right[splits] + source_roots[tree_of_split]
    return _NodeOrder(source_of_node, roots.astype(np.int32), left)


def _rank_cuts(
    features: np.ndarray,
    thresholds: np.ndarray,
    level_sets: dict[int, np.ndarray],
    is_categorical: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each feature's distinct cuts in order, where each feature's start, and each split's rank in them."""
    n_features = len(is_categorical)
    numeric = np.flatnonzero(~is_categorical[features])
    level_features = [np.full(len(levels), features[split]) for split, levels in level_sets.items()]
    feature_of_cut = np.concatenate([features[numeric], *level_features])
    cuts = np.concatenate([thresholds[numeric], *level_sets.values()], dtype=np.float64)

    # By feature, then by value. Stable sorts of two-byte keys are radix sorts, which beat `lexsort`.
    order = np.argsort(cuts)
    order = order[np.argsort(feature_of_cut[order].astype(np.min_scalar_type(n_features)), kind="stable")]
    feature_of_cut = feature_of_cut[order]
    cuts = cuts[order]

    is_new = np.ones(len(cuts), bool)
    is_new[1:] = (cuts[1:] != cuts[:-1]) | (feature_of_cut[1:] != feature_of_cut[:-1])
    cut_starts = np.searchsorted(feature_of_cut[is_new], np.arange(n_features + 1))
    rank_of_cut = np.empty(len(cuts), np.int32)
    rank_of_cut[order] = np.cumsum(is_new) - 1 - cut_starts[feature_of_cut]
    ranks = np.zeros(len(features), np.int32)
    ranks[numeric] = rank_of_cut[: len(numeric)]
    return cuts[is_new], cut_starts, ranks


def _write_subsets(
    split_nodes: np.ndarray, level_sets: dict[int, np.ndarray], cuts: np.ndarray, cut_starts: np.ndarray
) -> np.ndarray:
    """Turn the categorical splits into subset rules, and return their bits."""
    words = [np.zeros(1, np.uint64)]
    n_words = 1
    for split, levels in level_sets.items():
        feature = split_nodes[split, FEATURE]
        known = cuts[cut_starts[feature] : cut_starts[feature + 1]]
        missing_code = len(known) + 1
        goes_left = np.zeros((missing_code // 64 + 1) * 64, bool)
        goes_left[np.searchsorted(known, levels) + 1] = True
        goes_left[missing_code] = split_nodes[split, RULE]
        split_nodes[split, THRESHOLD] = n_words
        split_nodes[split, RULE] = SUBSET
        words.append(np.packbits(goes_left, bitorder="little").view("<u8"))
        n_words += len(words[-1])
    return np.concatenate(words)


def set_bits(words: np.ndarray) -> np.ndarray:
    """The members of a bit set of 32-bit words."""
    return np.flatnonzero(np.unpackbits(np.asarray(words, "<u4").view(np.uint8), bitorder="little"))
