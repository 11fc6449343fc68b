"""Scores of predicted classes. `y` is (rows,) and `predicted` is (..., rows), both class numbers."""

import numpy as np

from featsift.metrics.regression import Weights, row_mean


def accuracy(y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
    return row_mean(predicted == y, weights)


def balanced_accuracy(y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
    hits, _, actual = _class_totals(y, predicted, weights)
    return _ratio(hits, actual).sum(axis=-1) / np.count_nonzero(actual)


def matthews(y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
    hits, claimed, actual = _class_totals(y, predicted, weights)
    total, total_claimed = actual.sum(), claimed.sum(axis=-1)
    spreads = (total_claimed**2 - (claimed**2).sum(axis=-1)) * (total**2 - (actual**2).sum())
    covariance = hits.sum(axis=-1) * total - (claimed * actual).sum(axis=-1)
    return _ratio(covariance, np.sqrt(np.maximum(spreads, 0)))


def overlap(y: np.ndarray, predicted: np.ndarray, weights: Weights, kind: str, average: str) -> np.ndarray:
    """Precision, recall, F1 or Jaccard: of class 1, or averaged over the classes."""
    hits, claimed, actual = _class_totals(y, predicted, weights)
    if average == "micro":
        hits, claimed, actual = hits.sum(axis=-1), claimed.sum(axis=-1), actual.sum()
    wholes = {
        "precision": claimed,
        "recall": actual,
        "f1": (claimed + actual) / 2,
        "jaccard": claimed + actual - hits,
    }
    scores = _ratio(hits, wholes[kind])
    if average == "macro":
        # A class counts if any row has it or is given it, even a row of no weight.
        if weights is not None and not weights.all():
            _, claimed, actual = _class_totals(y, predicted, None)
        return scores.sum(axis=-1) / np.count_nonzero(claimed + actual, axis=-1)
    if average == "weighted":
        return row_mean(scores, actual)
    return scores if average == "micro" else scores[..., 1]


def _class_totals(
    y: np.ndarray, predicted: np.ndarray, weights: Weights
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each class, the weight of the rows rightly given it, of all given it, and of those that have it."""
    n_classes = max(int(y.max()), int(predicted.max()), 1) + 1
    sets = predicted.reshape(-1, len(y))
    cells = 2 * (sets + n_classes * np.arange(len(sets))[:, None]) + (sets == y)
    tiled = None if weights is None else np.tile(weights, len(sets))
    totals = np.bincount(cells.ravel(), tiled, 2 * n_classes * len(sets)).astype(float)
    totals = totals.reshape(*predicted.shape[:-1], n_classes, 2)
    return totals[..., 1], totals.sum(axis=-1), np.bincount(y, weights, n_classes).astype(float)


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.zeros(np.shape(part)), where=whole != 0)
