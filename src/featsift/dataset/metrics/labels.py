"""Scores of predicted classes."""

from collections.abc import Callable

import numpy as np

from featsift.dataset.metrics.kinds import ACTUAL, N_ROWS, PREDICTED, TRUE_POSITIVES, Weights


def mistakes(y: np.ndarray, predicted: np.ndarray, scale: float) -> np.ndarray:
    return predicted != y


def accuracy(mean: np.ndarray, y: np.ndarray, weights: Weights) -> np.ndarray:
    return 1 - mean


def balanced_accuracy(counts: np.ndarray) -> np.ndarray:
    return recalls(counts).sum(axis=-1) / np.count_nonzero(counts[..., ACTUAL], axis=-1)


def matthews(counts: np.ndarray) -> np.ndarray:
    predicted = counts[..., PREDICTED]
    actual = counts[..., ACTUAL]
    correct = counts[..., TRUE_POSITIVES].sum(axis=-1)
    covariance = correct * actual.sum(axis=-1) - (predicted * actual).sum(axis=-1)
    predicted_variance = predicted.sum(axis=-1) ** 2 - (predicted**2).sum(axis=-1)
    actual_variance = actual.sum(axis=-1) ** 2 - (actual**2).sum(axis=-1)
    return _ratio(covariance, np.sqrt(np.maximum(predicted_variance * actual_variance, 0)))


def precisions(counts: np.ndarray) -> np.ndarray:
    return _ratio(counts[..., TRUE_POSITIVES], counts[..., PREDICTED])


def recalls(counts: np.ndarray) -> np.ndarray:
    return _ratio(counts[..., TRUE_POSITIVES], counts[..., ACTUAL])


def f1_scores(counts: np.ndarray) -> np.ndarray:
    return _ratio(counts[..., TRUE_POSITIVES], (counts[..., PREDICTED] + counts[..., ACTUAL]) / 2)


def jaccard_scores(counts: np.ndarray) -> np.ndarray:
    union = counts[..., PREDICTED] + counts[..., ACTUAL] - counts[..., TRUE_POSITIVES]
    return _ratio(counts[..., TRUE_POSITIVES], union)


def averaged(
    class_scores: Callable[[np.ndarray], np.ndarray], average: str, counts: np.ndarray
) -> np.ndarray:
    """One score from those of the classes, by scikit-learn's `average`."""
    if average == "micro":
        return class_scores(counts.sum(axis=-2))
    scores = class_scores(counts)
    if average == "binary":
        return scores[..., 1]
    if average == "weighted":
        class_weights = counts[..., ACTUAL]
    else:
        class_weights = np.where(counts[..., N_ROWS] > 0, 1, 0)
    return (scores * class_weights).sum(axis=-1) / class_weights.sum(axis=-1)


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.zeros(np.shape(part)), where=whole != 0)
