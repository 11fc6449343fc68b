"""Scores of probabilities and of ranks."""

from collections.abc import Callable

import numpy as np

from featsift.metrics.kinds import Weights, row_mean

Area = Callable[[np.ndarray, np.ndarray], np.ndarray]


def log_losses(y: np.ndarray, predicted: np.ndarray, scale: float) -> np.ndarray:
    if predicted.shape[-1] <= 2:
        of_truth = np.abs((y == 0) - predicted[..., -1])
    else:
        of_truth = np.ascontiguousarray(predicted[..., np.arange(len(y)), y])
    tiny = np.finfo(predicted.dtype).eps
    return -np.log(np.clip(of_truth, tiny, 1 - tiny, out=of_truth), out=of_truth)


def brier_losses(y: np.ndarray, predicted: np.ndarray, scale: float) -> np.ndarray:
    if predicted.shape[-1] <= 2:
        return np.square(predicted[..., -1] - (y == 1))
    return np.square(predicted - (y[:, None] == np.arange(predicted.shape[-1]))).sum(axis=-1)


def mean_area(
    y: np.ndarray, predicted: np.ndarray, weights: Weights, area: Area, by_size: bool = False
) -> np.ndarray:
    """Each class against the rest, over those that some but not all of the rows have; NaN if none does."""
    if predicted.shape[-1] <= 2:
        return _area_of_class(area, y == 1, predicted[..., -1], weights)
    sizes = np.bincount(y, weights, predicted.shape[-1])
    areas = np.ascontiguousarray(class_areas(y, predicted, weights, area)[..., sizes > 0])
    return row_mean(areas, sizes[sizes > 0] if by_size else None)


def class_areas(y: np.ndarray, predicted: np.ndarray, weights: Weights, area: Area) -> np.ndarray:
    two = predicted.shape[-1] <= 2
    scores = [-predicted[..., -1], predicted[..., -1]] if two else np.moveaxis(predicted, -1, 0)
    return np.stack([_area_of_class(area, y == at, own, weights) for at, own in enumerate(scores)], axis=-1)


def _area_of_class(area: Area, members: np.ndarray, scores: np.ndarray, weights: Weights) -> np.ndarray:
    weights = np.ones(len(members)) if weights is None else weights
    inside, outside = weights * members, weights * ~members
    if not (inside.any() and outside.any()):
        return np.full(scores.shape[:-1], np.nan)
    return area(*_curve(scores, inside, outside))


def _curve(scores: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Running weights of true and false positives from the top score down, stepping once for each tie."""
    falling = -scores
    order = np.argsort(falling, axis=-1)
    falling.sort(axis=-1)
    true, false = np.cumsum(inside[order], axis=-1), np.cumsum(outside[order], axis=-1)
    tied = falling[..., :-1] == falling[..., 1:]
    if tied.any():
        for running in true, false:
            running[..., :-1] *= ~tied
            np.maximum.accumulate(running, axis=-1, out=running)
    return true, false


def roc_area(true: np.ndarray, false: np.ndarray) -> np.ndarray:
    strips = (np.diff(false) * (true[..., 1:] + true[..., :-1])).sum(axis=-1) + false[..., 0] * true[..., 0]
    return strips / (2 * true[..., -1] * false[..., -1])


def precision_area(true: np.ndarray, false: np.ndarray) -> np.ndarray:
    precision = true / np.maximum(true + false, np.finfo(float).tiny)
    return (np.diff(true, prepend=0) * precision).sum(axis=-1) / true[..., -1]
