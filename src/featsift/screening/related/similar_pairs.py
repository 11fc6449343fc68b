"""Pairs of vectors that are nearly parallel, found without a matrix of all pairs.

Pairs are given as two rows of positions, the smaller first.
"""

import numpy as np

from featsift.dataset.values import TILE_CELLS
from featsift.dataset.vectors import Vectors
from featsift.runtime.parallel import Runner, spans

# Beyond this many vectors, they are compared through random projections of this length.
SKETCH_FROM = 1_000
SKETCH_LENGTH = 128
# Beyond this many, only those that share a bucket in some round are compared (locality-sensitive hashing).
BUCKETS_FROM = 5_000
# A vector with more partners than this keeps only its closest: that many, or a few in each round of buckets.
MOST_PARTNERS = 32
PARTNERS_PER_ROUND = 2


def similar_pairs(vectors: Vectors, least: float, runner: Runner, rng: np.random.Generator) -> np.ndarray:
    """Pairs that may correlate at `least`, with either sign."""
    points = vectors.matrix
    if not vectors.is_dense or (len(vectors) > SKETCH_FROM and vectors.n_rows > SKETCH_LENGTH):
        points = vectors.times(rng.standard_normal((vectors.n_rows, SKETCH_LENGTH), np.float32))
        points = (points / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-20)).astype(np.float32)
        # About four standard errors of a projected correlation near 0.8.
        least -= 0.15
    if len(points) <= BUCKETS_FROM:
        return closest_pairs(points, least)
    n_rounds = 14 if len(points) <= 50_000 else 7
    n_buckets = min(len(points) // 300, 400)
    directions = rng.standard_normal((n_rounds, points.shape[1], n_buckets), np.float32)
    pairs = np.empty((2, 0), np.int64)
    for found in runner.local.map(_pairs_in_buckets, list(directions), points, least):
        pairs = distinct_pairs(np.hstack([pairs, found]), len(points))
    return pairs


def closest_pairs(points: np.ndarray, least: float) -> np.ndarray:
    """The same by comparing every pair, for up to `BUCKETS_FROM` dense vectors."""
    return distinct_pairs(_close_pairs(points, least, MOST_PARTNERS), len(points))


def distinct_pairs(pairs: np.ndarray, n_vectors: int) -> np.ndarray:
    keys = np.sort(pairs.min(axis=0) * n_vectors + pairs.max(axis=0))
    # Sorting is several times faster than `np.unique`, which hashes.
    is_new = np.diff(keys, prepend=-1) > 0
    return np.array(np.divmod(keys[is_new], n_vectors))


def may_be_incomplete(pairs: np.ndarray, n_vectors: int) -> bool:
    """Whether a vector has so many partners that some may have gone unlisted."""
    most = MOST_PARTNERS if n_vectors <= BUCKETS_FROM else PARTNERS_PER_ROUND
    return bool(np.bincount(pairs.ravel(), minlength=1).max() >= most)


def _pairs_in_buckets(directions: np.ndarray, points: np.ndarray, least: float) -> np.ndarray:
    """A vector's bucket is the direction that it is most nearly parallel to."""
    buckets = np.empty(len(points), np.int64)
    nearness = np.empty(len(points), np.float32)
    for part in spans(len(points), 4096):
        projections = np.abs(points[part] @ directions)
        buckets[part] = projections.argmax(axis=1)
        nearness[part] = np.take_along_axis(projections, buckets[part, None], axis=1)[:, 0]
    found = []
    for bucket in np.split(np.lexsort((nearness, buckets)), np.cumsum(np.bincount(buckets))[:-1]):
        # An overfull bucket is cut up by nearness, which close vectors share too.
        for members in np.array_split(bucket, 1 + len(bucket) // 800):
            found.append(members[_close_pairs(points[members], least, PARTNERS_PER_ROUND)])
    return np.hstack(found)


def _close_pairs(points: np.ndarray, least: float, n_kept: int) -> np.ndarray:
    """In both orders. A vector with more than `MOST_PARTNERS` keeps only the closest `n_kept`."""
    found = [np.empty((2, 0), np.int64)]
    for part in spans(len(points), max(1, TILE_CELLS // max(1, len(points)))):
        correlations = points[part] @ points.T
        np.abs(correlations, out=correlations)
        np.fill_diagonal(correlations[:, part.start :], 0)
        linked = np.flatnonzero(correlations.max(axis=1) >= least)
        correlations = correlations[linked]
        is_close = correlations >= least
        crowded = np.flatnonzero(np.count_nonzero(is_close, axis=1) > MOST_PARTNERS)
        if len(crowded):
            closest = np.argpartition(correlations[crowded], -n_kept)[:, -n_kept:]
            is_close[crowded] = False
            is_close[crowded[:, None], closest] = True
        first, second = np.divmod(np.flatnonzero(is_close), len(points))
        found.append(np.array([part.start + linked[first], second]))
    return np.hstack(found)
