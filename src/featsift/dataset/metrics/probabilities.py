"""Scores of probabilities and of ranks."""

import numpy as np

from featsift.dataset.metrics.kinds import Weights, row_mean
from featsift.runtime.jit import kernel

# The curves whose areas are known.
ROC, PRECISION_RECALL = 0, 1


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
    y: np.ndarray, predicted: np.ndarray, weights: Weights, area: int, by_size: bool = False
) -> np.ndarray:
    """Each class against the rest, over those that some but not all of the rows have; NaN if none does."""
    if predicted.shape[-1] <= 2:
        return _area_of_class(area, y == 1, predicted[..., -1], weights)
    sizes = np.bincount(y, weights, predicted.shape[-1])
    areas = np.ascontiguousarray(class_areas(y, predicted, weights, area)[..., sizes > 0])
    return row_mean(areas, sizes[sizes > 0] if by_size else None)


def class_areas(y: np.ndarray, predicted: np.ndarray, weights: Weights, area: int) -> np.ndarray:
    two = predicted.shape[-1] <= 2
    scores = [-predicted[..., -1], predicted[..., -1]] if two else np.moveaxis(predicted, -1, 0)
    return np.stack([_area_of_class(area, y == at, own, weights) for at, own in enumerate(scores)], axis=-1)


def _area_of_class(area: int, members: np.ndarray, scores: np.ndarray, weights: Weights) -> np.ndarray:
    sets, sides = scores.reshape(-1, len(members)), []
    for side in members, ~members:
        own = sets.compress(side if weights is None else side & (weights > 0), axis=1).astype(
            float, copy=False
        )
        own_weights = np.empty((0, 0)) if weights is None else weights[side & (weights > 0)][np.argsort(own)]
        own.sort()
        sides += [own, own_weights]
    areas = np.full((len(sets), 2), np.nan)
    if sides[0].size and sides[2].size:
        _areas(sides[0], sides[1], sides[2], sides[3], areas)
    return areas[:, area].reshape(scores.shape[:-1])


@kernel
def _areas(
    inside: np.ndarray,
    inside_weights: np.ndarray,
    outside: np.ndarray,
    outside_weights: np.ndarray,
    areas: np.ndarray,
) -> None:
    """Merge each set's sorted scores of the class and of the rest from the top down, a tie at a time."""
    weighted = len(inside_weights) > 0
    for at in range(len(inside)):
        member, other = inside.shape[1] - 1, outside.shape[1] - 1
        if np.isnan(inside[at, member]) or np.isnan(outside[at, other]):
            continue
        true = false = misordered = precision = 0.0
        while member >= 0:
            score, gained, tied = inside[at, np.uint64(member)], 0.0, 0.0
            while member >= 0 and inside[at, np.uint64(member)] == score:
                gained += inside_weights[at, member] if weighted else 1.0
                member -= 1
            while other >= 0 and outside[at, np.uint64(other)] >= score:
                weight = outside_weights[at, other] if weighted else 1.0
                false += weight
                tied += weight * (outside[at, np.uint64(other)] == score)
                other -= 1
            true += gained
            misordered += gained * (false - tied / 2)
            precision += gained * true / (true + false)
        for rest in range(other + 1):
            false += outside_weights[at, rest] if weighted else 1.0
        areas[at, ROC], areas[at, PRECISION_RECALL] = 1 - misordered / (true * false), precision / true
