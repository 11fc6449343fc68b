"""Scores of probabilities and of ranks. `y` is (rows,) class numbers.

`predicted` is (..., rows, classes), or with two classes (..., rows, 1): the figure for class 1 alone.
"""

from collections.abc import Callable

import numpy as np

from featsift.metrics.regression import Weights, row_mean


def neg_log_loss(y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
    if predicted.shape[-1] == 1:
        of_truth = np.abs((y == 0) - predicted[..., 0])
    else:
        of_truth = np.ascontiguousarray(predicted[..., np.arange(len(y)), y])
    tiny = np.finfo(predicted.dtype).eps
    return row_mean(np.log(np.clip(of_truth, tiny, 1 - tiny)), weights)


def neg_brier(y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
    return -row_mean(np.square(predicted - _membership(y, predicted)).sum(axis=-1), weights)


def roc_auc(y: np.ndarray, predicted: np.ndarray, weights: Weights, average: str = "macro") -> np.ndarray:
    return _one_against_rest(_roc_area, y, predicted, weights, average)


def average_precision(y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
    return _one_against_rest(_precision_area, y, predicted, weights, "macro")


def _membership(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    width = predicted.shape[-1]
    return y[:, None] == (np.arange(width) if width > 1 else 1)


def _one_against_rest(
    area: Callable[[np.ndarray, np.ndarray], np.ndarray],
    y: np.ndarray,
    predicted: np.ndarray,
    weights: Weights,
    average: str,
) -> np.ndarray:
    """The mean area over the classes that some, but not all, of the rows have; NaN if there is none."""
    weights = np.ones(len(y)) if weights is None else weights
    areas, sizes = [], []
    for column, members in enumerate(_membership(y, predicted).T):
        inside, outside = weights * members, weights * ~members
        if inside.any() and outside.any():
            areas.append(area(*_curve(predicted[..., column], inside, outside)))
            sizes.append(inside.sum())
    if not areas:
        return np.full(predicted.shape[:-2], np.nan)
    return row_mean(np.stack(areas, axis=-1), np.array(sizes) if average == "weighted" else None)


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


def _roc_area(true: np.ndarray, false: np.ndarray) -> np.ndarray:
    strips = (np.diff(false) * (true[..., 1:] + true[..., :-1])).sum(axis=-1) + false[..., 0] * true[..., 0]
    return strips / (2 * true[..., -1] * false[..., -1])


def _precision_area(true: np.ndarray, false: np.ndarray) -> np.ndarray:
    precision = true / np.maximum(true + false, np.finfo(float).tiny)
    return (np.diff(true, prepend=0) * precision).sum(axis=-1) / true[..., -1]
