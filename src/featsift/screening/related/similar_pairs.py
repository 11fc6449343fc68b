"""Pairs of vectors that are nearly parallel, found without a matrix of all pairs."""

import numpy as np

from featsift.dataset.values import TILE_CELLS
from featsift.dataset.vectors import Vectors
from featsift.runtime.parallel import Runner, spans

# Many long vectors are compared through random projections of this length.
SKETCH_LENGTH = 128
SKETCH_FROM = 1_000
# About four standard errors of a projected correlation near 0.8.
SKETCH_SLACK = 0.15
# Beyond this many vectors, only those that share a bucket in some round are compared.
BUCKETS_FROM = 5_000
BUCKET_SIZE = 300
MOST_BUCKETS = 400
BUCKET_ROUNDS = 14
FEWER_ROUNDS_FROM = 50_000
LARGEST_BUCKET = 800
MOST_PARTNERS = 32
CROWD_PARTNERS = 2  # in each round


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
    rounds = BUCKET_ROUNDS if len(points) <= FEWER_ROUNDS_FROM else BUCKET_ROUNDS // 2
    shape = (rounds, points.shape[1], min(len(points) // BUCKET_SIZE, MOST_BUCKETS))
    keys = np.empty((2, 0), np.int64)
    for found in runner.local.map(
        _pairs_in_buckets, list(rng.standard_normal(shape, np.float32)), points, least
    ):
        keys = distinct_pairs(np.hstack([keys, found]), len(points))
    return keys


def closest_pairs(points: np.ndarray, least: float) -> np.ndarray:
    """The same by comparing every pair, for up to `BUCKETS_FROM` dense vectors."""
    return distinct_pairs(_pairs_within(np.arange(len(points)), points, least, MOST_PARTNERS), len(points))


def distinct_pairs(pairs: np.ndarray, count: int) -> np.ndarray:
    keys = np.sort(pairs.min(0) * count + pairs.max(0))
    return np.array(np.divmod(keys[np.diff(keys, prepend=-1) > 0], count))


def may_be_incomplete(pairs: np.ndarray, count: int) -> bool:
    """Whether one of `count` vectors has so many partners that some may have gone unlisted."""
    most = MOST_PARTNERS if count <= BUCKETS_FROM else CROWD_PARTNERS
    return bool(np.bincount(pairs.ravel(), minlength=1).max() >= most)


def _pairs_in_buckets(directions: np.ndarray, points: np.ndarray, least: float) -> np.ndarray:
    """A vector's bucket is the direction that it is most nearly parallel to."""
    buckets, nearness = np.empty(len(points), np.int64), np.empty(len(points), np.float32)
    for part in spans(len(points), 4096):
        projections = np.abs(points[part] @ directions)
        buckets[part] = projections.argmax(1)
        nearness[part] = np.take_along_axis(projections, buckets[part, None], 1)[:, 0]
    members = np.split(np.lexsort((nearness, buckets)), np.cumsum(np.bincount(buckets))[:-1])
    # An overfull bucket is cut up by nearness, which close vectors share too.
    pieces = [
        piece for bucket in members for piece in np.array_split(bucket, 1 + len(bucket) // LARGEST_BUCKET)
    ]
    return np.hstack([_pairs_within(piece, points, least, CROWD_PARTNERS) for piece in pieces])


def _pairs_within(members: np.ndarray, points: np.ndarray, least: float, of_crowd: int) -> np.ndarray:
    """A vector with more than `MOST_PARTNERS` keeps only the closest `of_crowd`."""
    points = points[members]
    found = [np.empty((2, 0), np.int64)]
    for part in spans(len(members), max(1, TILE_CELLS // max(1, len(members)))):
        closeness = points[part] @ points.T
        np.abs(closeness, out=closeness)
        np.fill_diagonal(closeness[:, part.start :], 0)
        linked = np.flatnonzero(closeness.max(1) >= least)
        closeness = closeness[linked]
        close = closeness >= least
        crowded = np.flatnonzero(np.count_nonzero(close, axis=1) > MOST_PARTNERS)
        if len(crowded):
            close[crowded] = False
            close[crowded[:, None], np.argpartition(closeness[crowded], -of_crowd)[:, -of_crowd:]] = True
        first, second = np.divmod(np.flatnonzero(close), len(members))
        found.append(members[np.array([linked[first] + part.start, second])])
    return np.hstack(found)
