"""The three kinds of metric. Two of them add up over rows, so they can be computed a block at a time.

`y` is (rows,), numbers or class numbers. `predicted` may have leading axes, to score many sets of
predictions at once; after them it is (rows,) for values and labels, and (rows, classes) for probabilities
and ranks, where of two classes the first may be left out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

Weights = np.ndarray | None
Needs = Literal["values", "labels", "probabilities", "ranks"]
Compute = Callable[[np.ndarray, np.ndarray, Weights], np.ndarray]  # (y, predicted, weights)

# The four counts of a class.
TRUE_POSITIVES = 0  # the weight of the rows that were rightly given it
PREDICTED = 1  # of all that were given it
ACTUAL = 2  # of all that have it
N_ROWS = 3  # the number of rows, of any weight, that have it or were given it


def row_mean(values: np.ndarray, weights: Weights) -> np.ndarray:
    """The weighted mean along the last axis. Equal rows give equal means, which BLAS does not promise."""
    if weights is None:
        return values.mean(axis=-1, dtype=np.float64)
    return (values * weights).sum(axis=-1) / weights.sum()


def safe_scale(y: np.ndarray) -> float:
    """A divisor that keeps squares from overflowing or vanishing; 1 for an ordinary target."""
    largest = float(np.abs(y).max())
    return largest if 0 < largest < 1e-50 or 1e50 < largest < np.inf else 1.0


def negated(mean: np.ndarray, y: np.ndarray, weights: Weights) -> np.ndarray:
    return -mean


@dataclass(frozen=True)
class RowMean:
    """A function of the mean of the rows' losses."""

    needs: Needs
    losses: Callable[[np.ndarray, np.ndarray, float], np.ndarray]  # (y, predicted, safe_scale(y))
    score_of_mean: Compute = negated  # (mean, y, weights)

    def compute(self, y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
        losses = self.losses(y, predicted, safe_scale(y))
        return self.score_of_mean(row_mean(losses, weights), y, weights)


@dataclass(frozen=True)
class FromCounts:
    """A function of `class_counts`."""

    score: Callable[[np.ndarray], np.ndarray]
    class_scores: Callable[[np.ndarray], np.ndarray] | None = None
    needs: Needs = "labels"

    def compute(self, y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
        n_classes = max(y.max(), predicted.max(), 1) + 1
        return self.score(class_counts(y, predicted, weights, n_classes))


@dataclass(frozen=True)
class OfAllRows:
    """A metric that must see every row at once."""

    needs: Needs
    compute: Compute
    class_scores: Compute | None = None
    # Known to move no further than the predictions do, as long as their order and ties are kept.
    tolerates_rounding: bool = False


Metric = RowMean | FromCounts | OfAllRows


def class_counts(y: np.ndarray, predicted: np.ndarray, weights: Weights, n_classes: int) -> np.ndarray:
    """(..., classes, 4): the four counts of each class, for each set of predictions."""
    sets = predicted.reshape(-1, len(y))
    # One `bincount` serves all sets: a row's cell is its set, its predicted class, and whether that is right.
    cells = sets + n_classes * np.arange(len(sets))[:, None]
    cells *= 2
    cells += sets == y

    def wrong_and_right(weights: Weights) -> np.ndarray:
        totals = np.bincount(cells.ravel(), weights, 2 * n_classes * len(sets))
        return totals.reshape(*predicted.shape[:-1], n_classes, 2)

    unweighted = wrong_and_right(None)
    weighted = unweighted if weights is None else wrong_and_right(np.tile(weights, len(sets)))
    counts = np.empty((*unweighted.shape[:-1], 4))
    counts[..., TRUE_POSITIVES] = weighted[..., 1]
    counts[..., PREDICTED] = weighted[..., 0] + weighted[..., 1]
    counts[..., ACTUAL] = np.bincount(y, weights, n_classes)
    counts[..., N_ROWS] = unweighted[..., 0] + np.bincount(y, minlength=n_classes)
    return counts
