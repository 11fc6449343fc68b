"""The forest's score: out-of-bag permutation importance, from trees that learn where to look."""

from math import sqrt

import numpy as np

from featsift.dataset.binning.bins import Binned, Bins
from featsift.dataset.binning.codes import SparseCodes
from featsift.dataset.resampling import Rows
from featsift.models.trees.grower.workspace import TrainingTable, TreeLimits
from featsift.models.trees.out_of_bag import score_trees
from featsift.models.trees.settings import ForestSettings, MaxFeatures, make_pools
from featsift.runtime.randomness import kernel_states

N_BATCHES = 3
BATCH_TREES = 12
DEPTH = 8
# Candidates that are drawn by their importance so far, for each one that is drawn uniformly.
FOCUS = 4


def with_shadows(binned: Binned, donors: np.ndarray) -> Binned:
    """Twice the features: each of the second half holds in a row what its original holds in the donor.

    The bins are for growing trees only. They have no edges, which would take longer to copy than the codes.
    """
    n_features = len(binned.bins.n_levels)
    n_edges = np.tile(np.diff(binned.bins.edge_starts), 2)
    bins = Bins(np.empty(0), np.append(0, n_edges.cumsum()), np.tile(binned.bins.n_levels, 2))
    real, shadow = binned.codes, binned.take(donors).codes
    if isinstance(real, np.ndarray):
        # The high bytes of many-level categories come after all features.
        parts = [real[:n_features], shadow[:n_features], real[n_features:], shadow[n_features:]]
        return Binned(bins, np.concatenate(parts), binned.n_rows)
    assert isinstance(shadow, SparseCodes)
    codes = SparseCodes(
        np.concatenate([real.starts, shadow.starts[1:] + real.starts[-1]]),
        np.concatenate([real.rows, shadow.rows]),
        np.concatenate([real.codes, shadow.codes]),
        np.concatenate([real.zero_codes, shadow.zero_codes]),
    )
    return Binned(bins, codes, binned.n_rows)


def shallow_tree_limits(n_rows: int, n_owners: int, max_features: MaxFeatures) -> TreeLimits:
    """Deeper splits mostly fit noise, and cost as much as those that find signal."""
    settings = ForestSettings(1, max_features, DEPTH, min_samples_leaf=min(5, 1 + n_rows // 25))
    return settings.limits(n_rows, n_owners)


def forest_scores(
    training: TrainingTable,
    owners: np.ndarray,
    rows: Rows,
    rng: np.random.Generator,
    count_spread: bool = True,
) -> np.ndarray:
    """The importance of each owner: a feature group or its shadow. `owners` has one for each feature."""
    n_owners = int(owners.max()) + 1
    limits = shallow_tree_limits(rows.count, n_owners, max_features=round(sqrt(n_owners)))
    importance = np.zeros(n_owners)
    for _ in range(N_BATCHES):
        pools = make_pools(owners, _focused_chances(importance))
        states = kernel_states(rng, BATCH_TREES)
        scores = score_trees(
            training,
            pools,
            limits,
            rows.bag_plan,
            states,
            mda_feature_groups=owners,
            count_spread=count_spread,
        )
        importance += scores.mda[0]
    return importance


def _focused_chances(importance: np.ndarray) -> np.ndarray:
    """Columns that matter only together are found once the trees try them together often."""
    gains = importance.clip(0)
    return 1 + np.rint(gains * (FOCUS * len(gains) / (gains.sum() or 1))).astype(np.int64)
