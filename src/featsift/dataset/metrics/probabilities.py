"""Scores of probabilities and of ranks."""

import numpy as np

from featsift.dataset.metrics.kinds import Weights, row_mean
from featsift.runtime.jit import kernel

# The curves whose areas are known.
ROC, PRECISION_RECALL = 0, 1


def log_losses(y: np.ndarray, predicted: np.ndarray, scale: float) -> np.ndarray:
    if predicted.shape[-1] <= 2:
        # `1 - p` for a row of class 0 and `p` for one of class 1, in the precision of the predictions.
        of_truth = np.abs((y == 0).astype(predicted.dtype) - predicted[..., -1])
    else:
        of_truth = np.ascontiguousarray(predicted[..., np.arange(len(y)), y])
    tiny = np.finfo(predicted.dtype).eps
    return -np.log(np.clip(of_truth, tiny, 1 - tiny, out=of_truth), out=of_truth)


def brier_losses(y: np.ndarray, predicted: np.ndarray, scale: float) -> np.ndarray:
    if predicted.shape[-1] <= 2:
        return np.square(predicted[..., -1] - (y == 1))
    return np.square(predicted - (y[:, None] == np.arange(predicted.shape[-1]))).sum(axis=-1)


def mean_area(
    y: np.ndarray, predicted: np.ndarray, weights: Weights, curve: int, by_size: bool = False
) -> np.ndarray:
    """Each class against the rest, over those that some but not all of the rows have; NaN if none does."""
    if predicted.shape[-1] <= 2:
        return _area(curve, y == 1, predicted[..., -1], weights)
    sizes = np.bincount(y, weights, predicted.shape[-1])
    areas = np.ascontiguousarray(class_areas(y, predicted, weights, curve)[..., sizes > 0])
    return row_mean(areas, sizes[sizes > 0] if by_size else None)


def class_areas(y: np.ndarray, predicted: np.ndarray, weights: Weights, curve: int) -> np.ndarray:
    """(..., classes): the area under the curve of each class against the rest."""
    if predicted.shape[-1] <= 2:
        class_scores = [-predicted[..., -1], predicted[..., -1]]
    else:
        class_scores = list(np.moveaxis(predicted, -1, 0))
    areas = [_area(curve, y == number, scores, weights) for number, scores in enumerate(class_scores)]
    return np.stack(areas, axis=-1)


def _area(curve: int, is_positive: np.ndarray, scores: np.ndarray, weights: Weights) -> np.ndarray:
    sets = scores.reshape(-1, len(is_positive))
    positives, positive_weights = _sorted_scores(sets, is_positive, weights)
    negatives, negative_weights = _sorted_scores(sets, ~is_positive, weights)
    areas = np.full((len(sets), 2), np.nan)
    if positives.size and negatives.size:
        _areas_under_curves(positives, positive_weights, negatives, negative_weights, areas)
    return areas[:, curve].reshape(scores.shape[:-1])


def _sorted_scores(
    sets: np.ndarray, is_chosen: np.ndarray, weights: Weights
) -> tuple[np.ndarray, np.ndarray]:
    """Each set's scores of the chosen rows, and their weights in the same order, or an empty array."""
    if weights is not None:
        is_chosen = is_chosen & (weights > 0)
    scores = sets.compress(is_chosen, axis=1).astype(float, copy=False)
    sorted_weights = np.empty((0, 0)) if weights is None else weights[is_chosen][np.argsort(scores)]
    scores.sort()
    return scores, sorted_weights


@kernel
def _areas_under_curves(
    positives: np.ndarray,
    positive_weights: np.ndarray,
    negatives: np.ndarray,
    negative_weights: np.ndarray,
    areas: np.ndarray,
) -> None:
    """Write each set's ROC AUC and average precision, from the sorted scores of its two kinds of row.

    The threshold falls through the positive rows' scores, a tie at a time.
    """
    is_weighted = len(positive_weights) > 0
    for number in range(len(positives)):
        positive = positives.shape[1] - 1
        negative = negatives.shape[1] - 1
        if np.isnan(positives[number, positive]) or np.isnan(negatives[number, negative]):
            continue
        true_positives = false_positives = misordered_pairs = precision_sum = 0.0
        while positive >= 0:
            threshold = positives[number, np.uint64(positive)]
            tied_positives = tied_negatives = 0.0
            while positive >= 0 and positives[number, np.uint64(positive)] == threshold:
                tied_positives += positive_weights[number, positive] if is_weighted else 1.0
                positive -= 1
            while negative >= 0 and negatives[number, np.uint64(negative)] >= threshold:
                weight = negative_weights[number, negative] if is_weighted else 1.0
                false_positives += weight
                tied_negatives += weight if negatives[number, np.uint64(negative)] == threshold else 0.0
                negative -= 1
            true_positives += tied_positives
            misordered_pairs += tied_positives * (false_positives - tied_negatives / 2)
            precision_sum += tied_positives * true_positives / (true_positives + false_positives)
        for rest in range(negative + 1):
            false_positives += negative_weights[number, rest] if is_weighted else 1.0
        areas[number, ROC] = 1 - misordered_pairs / (true_positives * false_positives)
        areas[number, PRECISION_RECALL] = precision_sum / true_positives
