"""Scores of predicted numbers. `predicted` is (..., rows): many sets of predictions are scored at once."""

import numpy as np

Weights = np.ndarray | None


def row_mean(values: np.ndarray, weights: Weights) -> np.ndarray:
    """The weighted mean along the last axis. Equal rows give equal means, which BLAS does not promise."""
    if weights is None:
        return values.mean(axis=-1, dtype=np.float64)
    return (values * weights).sum(axis=-1) / weights.sum()


def explained_share(loss: np.ndarray, null_loss: np.ndarray) -> np.ndarray:
    """1 - loss / null_loss; for a constant target, 1 if it is hit exactly and otherwise 0."""
    return 1 - loss / null_loss if null_loss else np.asarray(loss == 0, float)


def neg_squared_error(y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
    errors = predicted - y
    return -row_mean(np.square(errors, out=errors), weights)


def neg_root_squared_error(y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
    scale = _safe_scale(y)
    return -np.sqrt(_scaled_squares(predicted - y, scale, weights)) * scale


def neg_absolute_error(y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
    return -row_mean(np.abs(predicted - y), weights)


def neg_percentage_error(y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
    return -row_mean(np.abs(predicted - y) / np.maximum(np.abs(y), np.finfo(float).eps), weights)


def neg_median_error(y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
    errors = np.abs(predicted - y)
    if weights is None:
        return -np.median(errors, axis=-1)
    order = np.argsort(errors, axis=-1)
    errors, running = np.take_along_axis(errors, order, -1), np.cumsum(weights[order], axis=-1)
    half = running[..., -1:] / 2
    # The two differ only where half of the weight falls exactly between two errors.
    middle = np.stack([(running >= half).argmax(-1), (running > half).argmax(-1)], axis=-1)
    return -np.take_along_axis(errors, middle, -1).mean(axis=-1)


def neg_max_error(y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
    errors = np.abs(predicted - y)
    return -(errors if weights is None else errors[..., weights > 0]).max(axis=-1)


def r2(y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
    scale = _safe_scale(y)
    spread = _scaled_squares(y - row_mean(y, weights), scale, weights)
    return explained_share(_scaled_squares(predicted - y, scale, weights), spread)


def explained_variance(y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
    return r2(y, predicted - row_mean(predicted - y, weights)[..., None], weights)


def _safe_scale(y: np.ndarray) -> float:
    """A divisor that keeps squares from overflowing or vanishing; 1 for an ordinary target."""
    largest = float(np.abs(y).max())
    return 1.0 if largest == 0 or 1e-100 < largest < 1e100 else largest


def _scaled_squares(errors: np.ndarray, scale: float, weights: Weights) -> np.ndarray:
    if scale != 1:
        errors /= scale
    return row_mean(np.square(errors, out=errors), weights)
