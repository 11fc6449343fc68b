"""Scores of predicted classes."""

import numpy as np

from featsift.dataset.metrics.kinds import ACTUAL, CLAIMED, HITS, SEEN, Weights


def mistakes(y: np.ndarray, predicted: np.ndarray, scale: float) -> np.ndarray:
    return predicted != y


def accuracy(mean: np.ndarray, y: np.ndarray, weights: Weights) -> np.ndarray:
    return 1 - mean


def balanced_accuracy(counts: np.ndarray) -> np.ndarray:
    return overlaps(counts, "recall").sum(axis=-1) / np.count_nonzero(counts[..., ACTUAL], axis=-1)


def matthews(counts: np.ndarray) -> np.ndarray:
    hits, claimed, actual = counts[..., HITS], counts[..., CLAIMED], counts[..., ACTUAL]
    spreads = [side.sum(axis=-1) ** 2 - (side**2).sum(axis=-1) for side in (claimed, actual)]
    covariance = hits.sum(axis=-1) * actual.sum(axis=-1) - (claimed * actual).sum(axis=-1)
    return _ratio(covariance, np.sqrt(np.maximum(spreads[0] * spreads[1], 0)))


def overlaps(counts: np.ndarray, kind: str) -> np.ndarray:
    """The precision, recall, F1 or Jaccard index of each class."""
    hits, claimed, actual = counts[..., HITS], counts[..., CLAIMED], counts[..., ACTUAL]
    wholes = {
        "precision": claimed,
        "recall": actual,
        "f1": (claimed + actual) / 2,
        "jaccard": claimed + actual - hits,
    }
    return _ratio(hits, wholes[kind])


def overlap(counts: np.ndarray, kind: str, average: str) -> np.ndarray:
    """With no average, that of class 1."""
    if average == "micro":
        return overlaps(counts.sum(axis=-2), kind)
    scores = overlaps(counts, kind)
    if not average:
        return scores[..., 1]
    shares = counts[..., ACTUAL] if average == "weighted" else counts[..., SEEN] > 0
    return (scores * shares).sum(axis=-1) / shares.sum(axis=-1)


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.zeros(np.shape(part)), where=whole != 0)
