"""What the grower reads, and the memory that it reuses from tree to tree."""

from typing import NamedTuple

import numpy as np

from featsift.dataset.binning.codes import MISSING, Codes
from featsift.models.trees.format import Trees
from featsift.models.trees.grower.lanes import LANES

# Up to this many rows, comparing all pairs of rows beats a histogram.
SMALL_NODE = 24
N_CODES = 256


class Training(NamedTuple):
    codes: Codes
    n_bins: np.ndarray  # int32, of each ordered feature
    n_levels: np.ndarray  # int32, of each feature that is split by subsets, otherwise 0
    high_byte: np.ndarray  # int32
    targets: np.ndarray  # float64: a number, or a class from 0
    weights: np.ndarray  # float64
    # Regression and two classes have one output, the mean target. More classes have a share each.
    n_outputs: int


class Limits(NamedTuple):
    n_candidates: int
    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    discount_levels: bool


class Pools(NamedTuple):
    """A candidate is drawn in two steps: a ticket, which names a pool, then one feature of that pool.

    So a date's parts, or a cluster of near-copies, get the chances of a single column.
    """

    tickets: np.ndarray  # int32; a pool may hold several
    starts: np.ndarray  # int32
    features: np.ndarray  # int32


class Bag(NamedTuple):
    """The distinct rows in the bag. Nodes at even depths own a stretch of row 0, the others of row 1."""

    rows: np.ndarray  # uint32 (2, rows)
    weights: np.ndarray
    targets: np.ndarray


class NodeRows(NamedTuple):
    """About each row of the node that is being split, from position 0."""

    packed: np.ndarray  # int64: weight in the low half, weight x centred target in the high half
    classes: np.ndarray  # int32, numbered among the classes that the node has
    codes: np.ndarray  # uint8: a sparse feature's listed codes
    listed: np.ndarray  # uint32: their positions; or a category's levels
    slot_of_row: np.ndarray  # int32: for sparse codes, where each row of the table is in the bag
    positions: np.ndarray  # uint32: 0, 1, 2...


class Sums(NamedTuple):
    """Histograms and their kin. The first three are all zero between uses."""

    by_code: np.ndarray  # int64 (codes)
    by_class_and_code: np.ndarray  # int32 (classes * codes)
    by_level: np.ndarray  # int64 (levels)
    left_by_class: np.ndarray  # int32 (classes * LANES)
    total_by_class: np.ndarray  # int32 (classes)
    number_of_class: np.ndarray  # int32 (classes)
    levels_present: np.ndarray  # int32 (levels)
    level_means: np.ndarray  # float32, beside `levels_present`
    level_codes: np.ndarray  # int32, likewise
    trust: np.ndarray  # float32 (LANES): the factor on each candidate's gain
    code_of_level: np.ndarray  # uint8 (levels)
    code_lanes: np.ndarray  # int32 (SMALL_NODE, LANES): each row's code for LANES candidates
    split_codes: np.ndarray  # uint8 (rows): each row's code for one candidate


class Workspace(NamedTuple):
    times_drawn: np.ndarray
    bag: Bag
    node: NodeRows
    sums: Sums
    pools: Pools
    last_drawn: np.ndarray  # int64: the node for which each pool was last drawn; then a count of nodes
    candidates: np.ndarray  # int32 (LANES)
    pending: np.ndarray  # int32 (rows, 4): the node, start, end and depth of nodes still to grow
    tree: Trees
    node_weights: np.ndarray


def allocate(training: Training, pools: Pools, limits: Limits) -> Workspace:
    """Sized for the largest possible tree; pages that are never touched cost nothing."""
    n_rows, n_outputs = len(training.targets), training.n_outputs
    n_leaves = min(max(1, n_rows // limits.min_samples_leaf) + 1, 2 ** min(limits.max_depth, 31))
    n_levels = int(training.n_levels.max())
    subsets = np.empty(n_leaves * -(-n_levels // 64) + 1, np.uint64)
    nodes, values = np.empty((2 * n_leaves, 4), np.int32), np.empty((2 * n_leaves, n_outputs))
    return Workspace(
        np.empty(n_rows, np.int32),
        Bag(np.empty((2, n_rows), np.uint32), np.empty((2, n_rows)), np.empty((2, n_rows))),
        NodeRows(
            np.empty(n_rows, np.int64),
            np.empty(n_rows, np.int32),
            np.empty(n_rows, np.uint8),
            np.empty(n_rows, np.uint32),
            np.empty(n_rows, np.int32),
            np.arange(n_rows, dtype=np.uint32),
        ),
        Sums(
            np.zeros(N_CODES, np.int64),
            np.zeros(n_outputs * N_CODES, np.int32),
            np.zeros(n_levels, np.int64),
            np.zeros(n_outputs * LANES, np.int32),
            np.zeros(n_outputs, np.int32),
            np.zeros(n_outputs, np.int32),
            np.zeros(n_levels + 1, np.int32),
            np.zeros(n_levels + LANES, np.float32),
            np.zeros(n_levels + LANES, np.int32),
            np.ones(LANES, np.float32),
            np.zeros(n_levels, np.uint8),
            np.zeros((SMALL_NODE, LANES), np.int32),
            np.empty(n_rows, np.uint8),
        ),
        pools._replace(tickets=pools.tickets.copy()),
        np.zeros(len(pools.starts), np.int64),
        np.zeros(LANES, np.int32),
        np.empty((n_leaves + 1, 4), np.int32),
        Trees(nodes, subsets, values, np.zeros(1, np.int32), MISSING),
        np.empty(2 * n_leaves),
    )
