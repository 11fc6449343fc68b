"""The forest's score: out-of-bag permutation importance, from trees that learn where to look."""

from math import sqrt

import numpy as np

from featsift.dataset.binning.bins import Binned, Bins
from featsift.dataset.binning.codes import SparseCodes
from featsift.dataset.resampling import Rows
from featsift.models.trees.out_of_bag import score_trees
from featsift.models.trees.settings import ForestSettings, make_pools, make_training
from featsift.runtime.randomness import kernel_states

N_BATCHES = 4
BATCH_TREES = (12, 40)
BATCH_ROW_TREES = 120_000
DEPTH = 8
# Draws that follow the scores so far, for each one that is uniform.
FOCUS = 4


def with_shadows(binned: Binned, donors: np.ndarray) -> Binned:
    """Twice the features: each of the second half holds in a row what its original holds in the donor.

    The bins are for growing trees only. They have no edges, which would take longer to copy than the codes.
    """
    n_features = len(binned.bins.n_levels)
    counts = np.tile(np.diff(binned.bins.edge_starts), 2)
    bins = Bins(np.empty(0), np.append(0, counts.cumsum()), np.tile(binned.bins.n_levels, 2))
    real, shadow = binned.codes, binned.take(donors).codes
    if isinstance(real, np.ndarray):
        parts = [real[:n_features], shadow[:n_features], real[n_features:], shadow[n_features:]]
        return Binned(bins, np.concatenate(parts), binned.n_rows)
    starts = np.concatenate([real.starts, shadow[0][1:] + real.starts[-1]])
    listed = (np.concatenate(pair) for pair in zip(real[1:], shadow[1:], strict=True))
    return Binned(bins, SparseCodes(starts, *listed), binned.n_rows)


def forest_score(
    binned: Binned,
    feature_group_of_feature: np.ndarray,
    targets: np.ndarray,
    n_classes: int,
    weights: np.ndarray | None,
    rows: Rows,
    donors: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """For each unit, then for each unit's shadow."""
    n_feature_groups = 2 * (int(feature_group_of_feature.max()) + 1)
    units = np.concatenate(
        [feature_group_of_feature, feature_group_of_feature + n_feature_groups // 2]
    ).astype(np.int32)
    training = make_training(with_shadows(binned, donors), targets, n_classes, weights)
    settings = ForestSettings(
        1, round(sqrt(n_feature_groups)), DEPTH, min_samples_leaf=min(5, 1 + rows.count // 25)
    )
    limits = settings.limits(rows.count, n_feature_groups)
    n_trees = int(np.clip(BATCH_ROW_TREES // rows.count, *BATCH_TREES))
    total = np.zeros(n_feature_groups)
    for _ in range(N_BATCHES):
        gains = total.clip(0)
        chances = 1 + np.rint(gains * (FOCUS * n_feature_groups / (gains.sum() or 1))).astype(np.int64)
        pools, states = make_pools(units, chances), kernel_states(rng, n_trees)
        total += score_trees(training, pools, limits, rows.bag_plan, states, mda_feature_groups=units).mda[0]
    return total
