"""From another library's trees to the flat format and the encoder that goes with it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from featsift.models.imported.encoding import Encoder
from featsift.models.imported.models import Link, TreeModel, Unsupported
from featsift.models.trees.format import FEATURE, LEAF, LEFT, RULE, SUBSET, THRESHOLD, Trees


class SourceTree(NamedTuple):
    """One array entry for each node; the root is node 0, and children come after their parent."""

    left: np.ndarray  # negative in a leaf
    right: np.ndarray
    column: np.ndarray
    threshold: np.ndarray  # values up to this go left
    missing_go_left: np.ndarray
    values: np.ndarray  # (nodes, outputs)
    levels_going_left: dict[int, np.ndarray] | None = None  # for the nodes that split on categories


def tree_model(
    sources: Sequence[SourceTree],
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
    """Only the columns that some split tests become features.

    `missing_value` is one number, or one for each column. `input_columns` says where each column of
    `read(X)` was in X, if it moves them. By default the trees take turns over the outputs.
    """
    if not sources:
        raise Unsupported("it has no trees")
    sizes = np.array([len(source.left) for source in sources])
    firsts = np.cumsum(sizes) - sizes
    left, right, column, threshold, missing_go_left, values = (
        np.concatenate([source[field] for source in sources]) for field in range(6)
    )
    splits = np.flatnonzero(left >= 0)
    tree_of_split = np.searchsorted(firsts, splits, "right") - 1
    # A tree's root is followed by the pair of children of each of its splits in turn.
    roots = 2 * np.searchsorted(splits, firsts) + np.arange(len(sources))
    new_left = 2 * np.arange(len(splits)) + tree_of_split + 1
    source_of = np.empty(2 * len(splits) + len(sources), np.int64)
    source_of[roots] = firsts
    source_of[new_left] = left[splits] + firsts[tree_of_split]
    source_of[new_left + 1] = right[splits] + firsts[tree_of_split]

    is_used = np.bincount(column[splits], minlength=1) > 0
    columns, features = np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[column[splits]]
    level_sets = {
        int(np.searchsorted(splits, first + node)): levels
        for first, source in zip(firsts, sources, strict=True)
        for node, levels in (source.levels_going_left or {}).items()
    }
    is_categorical = np.zeros(len(columns), bool)
    is_categorical[features[list(level_sets)]] = True
    if is_categorical[features].sum() != len(level_sets):
        raise Unsupported("it splits a column both as numbers and as categories")
    cuts, cut_starts, ranks = _rank_cuts(features, threshold[splits], level_sets, is_categorical)

    fields = np.empty((len(splits), 4), np.int32)
    fields[:, FEATURE], fields[:, THRESHOLD], fields[:, LEFT] = features, ranks, new_left
    fields[:, RULE] = missing_go_left[splits]
    subsets = _write_subsets(fields, level_sets, cuts, cut_starts)
    nodes = np.zeros((len(left), 4), np.int32)
    nodes[:, FEATURE], nodes[splits] = LEAF, fields

    missing_values = np.broadcast_to(missing_value, np.shape(missing_value) or is_used.shape)[columns]
    encoder = Encoder(
        read, columns, cuts, cut_starts, is_categorical, missing_values.astype(float), absent_value
    )
    values = values.take(source_of, axis=0).astype(np.float64, copy=False)
    if first_output is None:
        first_output = np.arange(len(sources)) * values.shape[1] % len(start)
    return TreeModel(
        trees=Trees(
            nodes.take(source_of, axis=0), subsets, values, roots.astype(np.int32), encoder.missing_code
        ),
        encode=encoder,
        column_of_feature=columns if input_columns is None else input_columns[columns],
        start=start,
        link=link,
        first_output=np.array(first_output, np.int32),
        divisor=divisor,
    )


def _rank_cuts(
    features: np.ndarray,
    thresholds: np.ndarray,
    level_sets: dict[int, np.ndarray],
    is_categorical: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each feature's distinct cuts in order, where each feature's start, and each split's rank in them."""
    numeric = np.flatnonzero(~is_categorical[features])
    owners = np.concatenate(
        [features[numeric], *(np.full(len(s), features[at]) for at, s in level_sets.items())]
    )
    cuts = np.concatenate([thresholds[numeric], *level_sets.values()], dtype=np.float64)
    order = np.argsort(cuts)
    # Stable sorts of two-byte keys are radix sorts.
    order = order[np.argsort(owners[order].astype(np.min_scalar_type(len(is_categorical))), kind="stable")]
    owners, cuts = owners[order], cuts[order]
    is_new = np.ones(len(cuts), bool)
    is_new[1:] = (cuts[1:] != cuts[:-1]) | (owners[1:] != owners[:-1])
    cut_starts = np.searchsorted(owners[is_new], np.arange(len(is_categorical) + 1))
    rank_of_cut = np.empty(len(cuts), np.int32)
    rank_of_cut[order] = np.cumsum(is_new) - 1 - cut_starts[owners]
    ranks = np.zeros(len(features), np.int32)
    ranks[numeric] = rank_of_cut[: len(numeric)]
    return cuts[is_new], cut_starts, ranks


def _write_subsets(
    fields: np.ndarray, level_sets: dict[int, np.ndarray], cuts: np.ndarray, cut_starts: np.ndarray
) -> np.ndarray:
    """Turn the categorical splits among `fields` into subset rules, and return their bits."""
    words, n_words = [np.zeros(1, np.uint64)], 1
    for split, levels in level_sets.items():
        feature = fields[split, FEATURE]
        known = cuts[cut_starts[feature] : cut_starts[feature + 1]]
        bits = np.zeros(((len(known) + 1) // 64 + 1) * 64, bool)
        bits[np.searchsorted(known, levels) + 1] = True
        bits[len(known) + 1] = fields[split, RULE]
        fields[split, THRESHOLD], fields[split, RULE] = n_words, SUBSET
        words.append(np.packbits(bits, bitorder="little").view("<u8"))
        n_words += len(words[-1])
    return np.concatenate(words)


def set_bits(words: np.ndarray) -> np.ndarray:
    """The members of a bit set of 32-bit words."""
    return np.flatnonzero(np.unpackbits(np.asarray(words, "<u4").view(np.uint8), bitorder="little"))
