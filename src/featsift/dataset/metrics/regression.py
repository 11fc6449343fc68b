"""Scores of predicted numbers."""

import numpy as np

from featsift.dataset.metrics.kinds import Weights, row_mean, safe_scale


def squared_errors(y: np.ndarray, predicted: np.ndarray, scale: float) -> np.ndarray:
    errors = predicted - y
    if scale != 1:
        errors /= scale
    return np.square(errors, out=errors)


def absolute_errors(y: np.ndarray, predicted: np.ndarray, scale: float) -> np.ndarray:
    return np.abs(predicted - y) / scale


def relative_errors(y: np.ndarray, predicted: np.ndarray, scale: float) -> np.ndarray:
    return np.abs(predicted - y) / np.maximum(np.abs(y), np.finfo(float).eps)


def neg_squared_error(mean: np.ndarray, y: np.ndarray, weights: Weights) -> np.ndarray:
    return -mean * safe_scale(y) * safe_scale(y)


def neg_root_squared_error(mean: np.ndarray, y: np.ndarray, weights: Weights) -> np.ndarray:
    return -np.sqrt(np.maximum(mean, 0)) * safe_scale(y)


def neg_absolute_error(mean: np.ndarray, y: np.ndarray, weights: Weights) -> np.ndarray:
    return -mean * safe_scale(y)


def r2(mean: np.ndarray, y: np.ndarray, weights: Weights) -> np.ndarray:
    """For a constant target, 1 if it is hit exactly and otherwise 0."""
    variance = row_mean(squared_errors(y, row_mean(y, weights), safe_scale(y)), weights)
    return 1 - mean / variance if variance else np.asarray(mean == 0, float)


def explained_variance(y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
    errors = predicted - y
    squares = squared_errors(row_mean(errors, weights)[..., None], errors, safe_scale(y))
    return r2(row_mean(squares, weights), y, weights)


def neg_median_error(y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
    errors = np.abs(predicted - y)
    if weights is None:
        return -np.median(errors, axis=-1)
    order = np.argsort(errors, axis=-1)
    errors = np.take_along_axis(errors, order, -1)
    cumulative_weights = np.cumsum(weights[order], axis=-1)
    half = cumulative_weights[..., -1:] / 2
    # The two differ only where half of the weight falls exactly between two errors.
    middle = np.stack(
        [(cumulative_weights >= half).argmax(-1), (cumulative_weights > half).argmax(-1)], axis=-1
    )
    return -np.take_along_axis(errors, middle, -1).mean(axis=-1)


def neg_max_error(y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
    errors = np.abs(predicted - y)
    return -(errors if weights is None else errors[..., weights > 0]).max(axis=-1)
