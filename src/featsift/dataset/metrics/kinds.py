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

# The four counts of a class: the weight of the rows rightly given it, of all that were given it, of those
# that have it, and the number of rows of any weight that have it or were given it.
HITS, CLAIMED, ACTUAL, SEEN = range(4)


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
    """`finish(mean, y, weights)` of the mean of `losses(y, predicted, safe_scale(y))`."""

    needs: Needs
    losses: Callable[[np.ndarray, np.ndarray, float], np.ndarray]
    finish: Compute = negated

    def compute(self, y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
        return self.finish(row_mean(self.losses(y, predicted, safe_scale(y)), weights), y, weights)


@dataclass(frozen=True)
class FromCounts:
    """A function of `class_counts`."""

    score: Callable[[np.ndarray], np.ndarray]
    class_scores: Callable[[np.ndarray], np.ndarray] | None = None
    needs: Needs = "labels"

    def compute(self, y: np.ndarray, predicted: np.ndarray, weights: Weights) -> np.ndarray:
        return self.score(class_counts(y, predicted, weights, max(y.max(), predicted.max(), 1) + 1))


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
    """(..., classes, 4)."""
    sets = predicted.reshape(-1, len(y))
    cells = sets + n_classes * np.arange(len(sets))[:, None]
    cells *= 2
    cells += sets == y

    def totals(weights: Weights) -> np.ndarray:
        found = np.bincount(cells.ravel(), weights, 2 * n_classes * len(sets))
        return found.reshape(*predicted.shape[:-1], n_classes, 2)

    numbers = totals(None)
    weighed = numbers if weights is None else totals(np.tile(weights, len(sets)))
    counts = np.empty((*numbers.shape[:-1], 4))
    counts[..., HITS], counts[..., CLAIMED] = weighed[..., 1], weighed[..., 0] + weighed[..., 1]
    counts[..., ACTUAL] = np.bincount(y, weights, n_classes)
    counts[..., SEEN] = numbers[..., 0] + np.bincount(y, None, n_classes)
    return counts
