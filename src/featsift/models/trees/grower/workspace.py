"""What the grower reads, and the memory that it reuses from tree to tree."""

from math import ceil
from typing import NamedTuple

import numpy as np

from featsift.dataset.binning.codes import MISSING, Codes
from featsift.models.trees.format import Trees
from featsift.models.trees.grower.lanes import LANES

# Up to this many rows, comparing all pairs of rows beats a histogram.
SMALL_NODE = 24
N_CODES = 256
# A pool with this many yes/no features is taken for words.
LEAST_WORDS = 8


class TrainingTable(NamedTuple):
    """The binned table and its target."""

    codes: Codes
    n_bins: np.ndarray  # int32, of each ordered feature
    n_levels: np.ndarray  # int32, of each categorical feature, otherwise 0
    high_byte: np.ndarray  # int32: the row of `codes` that holds a level's second byte, or -1
    targets: np.ndarray  # float64: a number, or a class from 0
    weights: np.ndarray  # float64
    # Regression and two classes have one output, the mean target. More classes have a share each.
    n_outputs: int


class TreeLimits(NamedTuple):
    """`ForestSettings` for one table, with shares turned into counts."""

    max_features: int
    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    discount_levels: bool


class FeaturePools(NamedTuple):
    """A pool is a set of features that count as one towards `max_features`.

    A node draws a pool, then one of its features. So a date's parts, or a cluster of near-copies, are tried
    as often as a single column.
    """

    tickets: np.ndarray  # int32: the pools to draw from; one that is listed twice is twice as likely
    starts: np.ndarray  # int32: where each pool begins in `features`
    features: np.ndarray  # int32


class WordPools(NamedTuple):
    """The yes/no features of the pools that have many; see `words.py`."""

    starts: np.ndarray  # int32: where each such pool begins in the other arrays
    features: np.ndarray  # int32
    places: np.ndarray  # int32: where they stand in `FeaturePools.features`
    running_chances: np.ndarray  # float64, of the tree in hand


class Bag(NamedTuple):
    """The distinct rows of a tree's bootstrap sample, in two copies.

    A node owns a range of copy `depth % 2`, and its split partitions that range into the other copy.
    """

    rows: np.ndarray  # uint32 (2, rows)
    weights: np.ndarray
    targets: np.ndarray


class NodeRows(NamedTuple):
    """The rows of the node that is being split, by their position in it."""

    packed: np.ndarray  # int64: weight in the low half, weight x centred target in the high half
    classes: np.ndarray  # int32, numbered among the classes that the node has
    levels: np.ndarray  # uint32, of the categorical feature that is being tried
    nonzero_codes: np.ndarray  # uint8, of the sparse feature that is being tried
    nonzero_positions: np.ndarray  # uint32, beside `nonzero_codes`
    bag_position_of_row: np.ndarray  # int32, by row of the table; kept only for sparse codes
    positions: np.ndarray  # uint32: 0, 1, 2...


class SplitBuffers(NamedTuple):
    """Memory for the split search. The three histograms are all zero between uses."""

    histogram: np.ndarray  # int64 (codes): sums of packed rows
    class_histograms: np.ndarray  # int32 (classes * codes): sums of weights
    level_histogram: np.ndarray  # int64 (levels): sums of packed rows
    left_by_class: np.ndarray  # int32 (classes * LANES)
    total_by_class: np.ndarray  # int32 (classes)
    class_index: np.ndarray  # int32 (classes): each class's number among those that the node has
    levels_present: np.ndarray  # int32 (levels)
    level_means: np.ndarray  # float32, beside `levels_present`
    level_codes: np.ndarray  # int32, likewise
    code_of_level: np.ndarray  # uint8 (levels)
    gain_factors: np.ndarray  # float32 (LANES), by candidate
    small_node_codes: np.ndarray  # int32 (SMALL_NODE, LANES): each row's code for each candidate
    split_codes: np.ndarray  # uint8 (rows): each row's code for one candidate


class Workspace(NamedTuple):
    times_drawn: np.ndarray  # int32, by row: the bootstrap sample
    bag: Bag
    node: NodeRows
    buffers: SplitBuffers
    pools: FeaturePools
    words: WordPools
    last_drawn: np.ndarray  # int64: the search in which each pool was last drawn; then a count of searches
    candidates: np.ndarray  # int32 (LANES): the features that are being tried
    stack: np.ndarray  # int32 (leaves, 4): the node, start, end and depth of nodes still to grow
    tree: Trees
    node_weights: np.ndarray


def allocate(training: TrainingTable, pools: FeaturePools, limits: TreeLimits) -> Workspace:
    """Sized for the largest possible tree; pages that are never touched cost nothing."""
    n_rows = len(training.targets)
    n_levels = int(training.n_levels.max())
    max_leaves = min(max(1, n_rows // limits.min_samples_leaf) + 1, 2 ** min(limits.max_depth, 31))
    tree = Trees(
        nodes=np.empty((2 * max_leaves, 4), np.int32),
        subsets=np.empty(max_leaves * ceil(n_levels / 64) + 1, np.uint64),
        values=np.empty((2 * max_leaves, training.n_outputs)),
        roots=np.zeros(1, np.int32),
        missing_code=MISSING,
    )
    return Workspace(
        times_drawn=np.empty(n_rows, np.int32),
        bag=Bag(np.empty((2, n_rows), np.uint32), np.empty((2, n_rows)), np.empty((2, n_rows))),
        node=_allocate_node_rows(n_rows),
        buffers=_allocate_buffers(n_rows, training.n_outputs, n_levels),
        # Drawing shuffles the tickets in place, and each tree rewrites the places of words.
        pools=pools._replace(tickets=pools.tickets.copy(), features=pools.features.copy()),
        words=_word_pools(training, pools),
        last_drawn=np.zeros(len(pools.starts), np.int64),
        candidates=np.zeros(LANES, np.int32),
        stack=np.empty((max_leaves + 1, 4), np.int32),
        tree=tree,
        node_weights=np.empty(2 * max_leaves),
    )


def _word_pools(training: TrainingTable, pools: FeaturePools) -> WordPools:
    sizes = np.diff(pools.starts)
    places = np.arange(0)
    counts = np.arange(0)
    if isinstance(training.codes, np.ndarray) and sizes.max(initial=0) >= LEAST_WORDS:
        is_yes_no = ((training.n_bins == 2) & (training.n_levels == 0))[pools.features]
        pool_of_place = np.repeat(np.arange(len(sizes)), sizes)
        counts = np.bincount(pool_of_place[is_yes_no], minlength=len(sizes))
        places = np.flatnonzero(is_yes_no & (counts >= LEAST_WORDS)[pool_of_place])
    starts = np.append(0, counts[counts >= LEAST_WORDS].cumsum())
    return WordPools(
        starts.astype(np.int32), pools.features[places], places.astype(np.int32), np.empty(len(places))
    )


def _allocate_node_rows(n_rows: int) -> NodeRows:
    return NodeRows(
        packed=np.empty(n_rows, np.int64),
        classes=np.empty(n_rows, np.int32),
        levels=np.empty(n_rows, np.uint32),
        nonzero_codes=np.empty(n_rows, np.uint8),
        nonzero_positions=np.empty(n_rows, np.uint32),
        bag_position_of_row=np.empty(n_rows, np.int32),
        positions=np.arange(n_rows, dtype=np.uint32),
    )


def _allocate_buffers(n_rows: int, n_outputs: int, n_levels: int) -> SplitBuffers:
    return SplitBuffers(
        histogram=np.zeros(N_CODES, np.int64),
        class_histograms=np.zeros(n_outputs * N_CODES, np.int32),
        level_histogram=np.zeros(n_levels, np.int64),
        left_by_class=np.zeros(n_outputs * LANES, np.int32),
        total_by_class=np.zeros(n_outputs, np.int32),
        class_index=np.zeros(n_outputs, np.int32),
        levels_present=np.zeros(n_levels + 1, np.int32),
        level_means=np.zeros(n_levels + LANES, np.float32),
        level_codes=np.zeros(n_levels + LANES, np.int32),
        code_of_level=np.zeros(n_levels, np.uint8),
        gain_factors=np.ones(LANES, np.float32),
        small_node_codes=np.zeros((SMALL_NODE, LANES), np.int32),
        split_codes=np.empty(n_rows, np.uint8),
    )
