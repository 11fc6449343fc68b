"""Tight clusters of columns that can stand in for one another."""

import numpy as np

from featsift.dataset import Dataset
from featsift.runtime.parallel import Runner, single_threaded_blas
from featsift.runtime.randomness import generator
from featsift.screening.related.association import Associations
from featsift.screening.related.similar_pairs import may_be_incomplete

# The closest columns are joined first and then move as one, so a threshold never parts near-copies.
LEVELS = (0.97, 0.9, 0.8)
# The least that the links from a column to its cluster's leader may multiply to.
WEAKEST_PATH = 0.75
SAMPLE_CELLS = 1 << 20
SAMPLE_ROWS = (1_000, 10_000)
SPARSE_SAMPLE_ROWS = 50_000


def find_clusters(dataset: Dataset, runner: Runner, seed: int) -> np.ndarray:
    """A cluster number for each column, counted in order of first column. The target plays no part."""
    count = len(dataset.columns)
    if count < 2:
        return np.zeros(count, np.int32)
    rng = generator(seed, "clusters")
    most = SPARSE_SAMPLE_ROWS if dataset.is_sparse else int(np.clip(SAMPLE_CELLS // count, *SAMPLE_ROWS))
    values = dataset.values.load(dataset.rows.draw(most, rng)).matrix
    if values.shape[1] > count:
        values = values[:, dataset.first_feature]
    leader_of, weakest = np.arange(count), np.ones(count)
    with single_threaded_blas():
        associations = Associations.create(values, dataset.feature_levels[dataset.first_feature], runner)
        pairs, strengths = associations.links(leader_of, LEVELS[-1], runner, rng)
        crowded = may_be_incomplete(pairs, count)
        # Both ends of a lone link are equally central; their looser links decide.
        tie_breaks = -np.bincount(pairs.ravel(), np.tile(strengths, 2), count)
        for level in LEVELS:
            while _join(
                leader_of, weakest, pairs[:, strengths >= level], strengths[strengths >= level], tie_breaks
            ):
                if not crowded:
                    break
                # Only the closest links were listed, so the leaders may have others.
                linked = np.unique(leader_of[pairs])
                pairs, strengths = associations.links(linked, LEVELS[-1], runner, rng)
                crowded = may_be_incomplete(pairs, len(linked))
    _, firsts, clusters = np.unique(leader_of, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[clusters].astype(np.int32)


def _join(
    leader_of: np.ndarray,
    weakest: np.ndarray,
    pairs: np.ndarray,
    strengths: np.ndarray,
    tie_breaks: np.ndarray,
) -> bool:
    """Let the best-linked leaders take in the clusters of their neighbours; say whether any did."""
    leaders, followers = np.hstack([pairs, pairs[::-1]])
    strengths = np.tile(strengths, 2)
    usable = (leader_of[leaders] == leaders) & (leader_of[followers] == followers)
    usable &= strengths * weakest[followers] >= WEAKEST_PATH
    if not usable.any():
        return False
    order = np.flatnonzero(usable)[np.argsort(leaders[usable], kind="stable")]
    leaders, followers, strengths = leaders[order], followers[order], strengths[order]
    count = len(leader_of)
    starts = np.searchsorted(leaders, np.arange(count + 1))
    centrality = np.bincount(leaders, strengths, count)
    leads, follows = np.zeros(count, bool), np.zeros(count, bool)
    for column in np.lexsort((tie_breaks, -centrality))[: np.count_nonzero(centrality)]:
        if not follows[column]:
            leads[column] = True
            follows[followers[starts[column] : starts[column + 1]]] = True
    offers = np.flatnonzero(leads[leaders] & ~leads[followers])
    offers = offers[np.argsort(-strengths[offers], kind="stable")]
    offers = offers[np.unique(followers[offers], return_index=True)[1]]
    np.minimum.at(weakest, leaders[offers], strengths[offers] * weakest[followers[offers]])
    new_leader = np.arange(count)
    new_leader[followers[offers]] = leaders[offers]
    leader_of[:] = new_leader[leader_of]
    return len(offers) > 0
