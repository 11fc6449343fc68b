"""Pairs of vectors that are nearly parallel, found without a matrix of all pairs."""

import numpy as np

from featsift.importance.vectors import TILE_CELLS, Vectors
from featsift.parallel import Runner, spans

# Many long vectors are compared through random projections of this length.
SKETCH_LENGTH = 128
SKETCH_FROM = 1_000
# About four standard errors of a projected correlation near 0.8.
SKETCH_SLACK = 0.15
# Beyond this many vectors, only those that share a bucket in some round are compared.
BUCKETS_FROM = 5_000
BUCKET_SIZE = 400
BUCKET_ROUNDS = 14
MOST_PARTNERS = 32


def similar_pairs(vectors: Vectors, least: float, runner: Runner, rng: np.random.Generator) -> np.ndarray:
    """Two rows of positions, the smaller first: pairs that may correlate at `least`, either way.

    Of a vector with very many such partners, only the closest are listed.
    """
    points = vectors.matrix
    if not isinstance(points, np.ndarray) or (len(vectors) > SKETCH_FROM and vectors.n_rows > SKETCH_LENGTH):
        points = vectors.times(rng.standard_normal((vectors.n_rows, SKETCH_LENGTH), np.float32))
        points = (points / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-20)).astype(np.float32)
        least -= SKETCH_SLACK
    if len(points) <= BUCKETS_FROM:
        return closest_pairs(points, least)
    shape = (BUCKET_ROUNDS, points.shape[1], len(points) // BUCKET_SIZE)
    keys = np.empty((2, 0), np.int64)
    for found in runner.local.map(
        _pairs_in_buckets, list(rng.standard_normal(shape, np.float32)), points, least
    ):
        keys = distinct_pairs(np.hstack([keys, found]), len(points))
    return keys


def closest_pairs(points: np.ndarray, least: float) -> np.ndarray:
    """The same by comparing every pair, for up to `BUCKETS_FROM` dense vectors."""
    return distinct_pairs(_pairs_within(np.arange(len(points)), points, least), len(points))


def distinct_pairs(pairs: np.ndarray, count: int) -> np.ndarray:
    keys = np.sort(pairs.min(0) * count + pairs.max(0))
    return np.array(np.divmod(keys[np.diff(keys, prepend=-1) > 0], count))


def _pairs_in_buckets(directions: np.ndarray, points: np.ndarray, least: float) -> np.ndarray:
    """A vector's bucket is the direction that it is most nearly parallel to."""
    parts = spans(len(points), 4096)
    buckets = np.concatenate([np.abs(points[part] @ directions).argmax(1) for part in parts])
    members = np.split(np.argsort(buckets, kind="stable"), np.cumsum(np.bincount(buckets))[:-1])
    return np.hstack([_pairs_within(bucket, points, least) for bucket in members])


def _pairs_within(members: np.ndarray, points: np.ndarray, least: float) -> np.ndarray:
    points = points[members]
    found = [np.empty((2, 0), np.int64)]
    # A bucket this full is a crowd of near-copies, and meeting part of the crowd links each to it.
    others = points[:BUCKETS_FROM]
    for part in spans(len(members), max(1, TILE_CELLS // max(1, len(others)))):
        closeness = np.abs(points[part] @ others.T)
        np.fill_diagonal(closeness[:, part.start :], 0)
        linked = np.flatnonzero(closeness.max(1) >= least)
        closeness = closeness[linked]
        close = closeness >= least
        crowded = np.flatnonzero(close.sum(1) > MOST_PARTNERS)
        if len(crowded):
            close[crowded] = False
            close[
                crowded[:, None], np.argpartition(closeness[crowded], -MOST_PARTNERS)[:, -MOST_PARTNERS:]
            ] = True
        first, second = np.nonzero(close)
        found.append(members[np.array([linked[first] + part.start, second])])
    return np.hstack(found)
