"""Turning predictions into scores, a block of rows at a time where the metric allows it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featsift.dataset.metrics.kinds import (
    FromCounts,
    Metric,
    Needs,
    OfAllRows,
    RowMean,
    class_counts,
    safe_scale,
)
from featsift.errors import InputError
from featsift.runtime.jit import REORDER_SUMS, kernel


class Request(NamedTuple):
    """The predictions that a score is computed from."""

    method: str  # the estimator's
    needs: Needs


@dataclass(frozen=True, eq=False)
class Truth:
    y: np.ndarray  # numbers, or class numbers
    weights: np.ndarray | None
    n_classes: int = 0
    per_class: bool = False

    def weights_of(self, rows: slice) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]


class Tally(ABC):
    """`add` gives sums for each set of predictions, and `scores` turns their totals into scores."""

    by_blocks = True
    needs_exact_predictions = False  # to the last bit

    def __init__(self, request: Request, truth: Truth) -> None:
        self.request, self.truth = request, truth

    @abstractmethod
    def add(self, predicted: np.ndarray, rows: slice) -> np.ndarray:
        """(sets, sums)"""

    @abstractmethod
    def scores(self, sums: np.ndarray) -> np.ndarray:
        """(..., 1), or if asked for, the overall score followed by that of each class."""

    def errors(self, sums: np.ndarray) -> np.ndarray | None:
        """The standard error over rows of the change in score, where it is known."""
        return None


def make_tally(name: str, metric: Metric, request: Request, truth: Truth, baseline: np.ndarray) -> Tally:
    if isinstance(metric, RowMean):
        return _MeanTally(metric, request, truth, baseline)
    if truth.per_class and metric.class_scores is None:
        raise no_class_scores(name)
    if isinstance(metric, FromCounts):
        return _CountTally(metric, request, truth)
    return _WholeTally(metric, request, truth)


def no_class_scores(name: str) -> InputError:
    return InputError(
        f"The score {name!r} has no figure for each class; with per_class=True give a named scorer such as "
        "'accuracy', 'f1_macro', 'neg_log_loss' or 'roc_auc_ovr'."
    )


class _MeanTally(Tally):
    """Sums each row's change of loss, so that rows that did not move add exactly nothing."""

    def __init__(self, metric: RowMean, request: Request, truth: Truth, baseline: np.ndarray) -> None:
        super().__init__(request, truth)
        self.metric, self.scale = metric, safe_scale(truth.y)
        weights = np.ones(len(truth.y)) if truth.weights is None else truth.weights
        self.shares = weights / weights.sum()
        self.before = metric.losses(truth.y, baseline, self.scale).astype(float)
        self.means = np.array([(self.before * weights).sum() / weights.sum()])
        self.sizes = np.ones(1)
        if truth.per_class:
            sizes = np.bincount(truth.y, self.shares, truth.n_classes)
            sizes[sizes == 0] = 1  # a class with no rows never changes
            self.sizes = np.append(1, sizes)
            self.means = np.append(
                self.means, np.bincount(truth.y, self.shares * self.before, len(sizes)) / sizes
            )

    def add(self, predicted: np.ndarray, rows: slice) -> np.ndarray:
        losses = np.ascontiguousarray(self.metric.losses(self.truth.y[rows], predicted, self.scale))
        sums = np.zeros((len(losses), 2 + len(self.sizes)))
        classes = self.truth.y[rows].astype(np.int32) if self.truth.per_class else np.empty(0, np.int32)
        _sum_changes(losses, self.before[rows], self.shares[rows], classes, sums)
        return sums

    def scores(self, sums: np.ndarray) -> np.ndarray:
        return self._finish(self.means + sums[..., 2:] / self.sizes)

    def errors(self, sums: np.ndarray) -> np.ndarray:
        squares, cross, change = sums[..., 0], sums[..., 1], sums[..., 2]
        error = np.sqrt(
            np.maximum(squares - 2 * change * cross + change**2 * np.square(self.shares).sum(), 0)
        )
        mean = self.means[0] + change
        return (self._finish(mean - error) - self._finish(mean + error)) / 2

    def _finish(self, means: np.ndarray) -> np.ndarray:
        return self.metric.finish(means, self.truth.y, self.truth.weights)


@kernel(fastmath=REORDER_SUMS)
def _sum_changes(
    losses: np.ndarray, before: np.ndarray, shares: np.ndarray, classes: np.ndarray, sums: np.ndarray
) -> None:
    for at in range(len(losses)):
        squares = cross = total = 0.0
        for row in range(len(before)):
            change = shares[row] * (losses[at, row] - before[row])
            squares += change * change
            cross += change * shares[row]
            total += change
        sums[at, 0], sums[at, 1], sums[at, 2] = squares, cross, total
        for row in range(len(classes)):
            sums[at, 3 + classes[row]] += shares[row] * (losses[at, row] - before[row])


class _CountTally(Tally):
    def __init__(self, metric: FromCounts, request: Request, truth: Truth) -> None:
        super().__init__(request, truth)
        self.metric = metric

    def add(self, predicted: np.ndarray, rows: slice) -> np.ndarray:
        counts = class_counts(
            self.truth.y[rows], predicted, self.truth.weights_of(rows), self.truth.n_classes
        )
        return counts.reshape(len(predicted), -1)

    def scores(self, sums: np.ndarray) -> np.ndarray:
        counts = sums.reshape(*sums.shape[:-1], self.truth.n_classes, -1)
        overall = self.metric.score(counts)[..., None]
        if self.truth.per_class and self.metric.class_scores:
            return np.concatenate([overall, self.metric.class_scores(counts)], axis=-1)
        return overall


class WholeScores(Tally):
    """The sums are the scores themselves."""

    by_blocks = False

    def add(self, predicted: np.ndarray, rows: slice) -> np.ndarray:
        return predicted

    def scores(self, sums: np.ndarray) -> np.ndarray:
        return sums


class _WholeTally(WholeScores):
    def __init__(self, metric: OfAllRows, request: Request, truth: Truth) -> None:
        super().__init__(request, truth)
        self.metric = metric
        self.needs_exact_predictions = not metric.tolerates_rounding and metric.needs != "labels"

    def add(self, predicted: np.ndarray, rows: slice) -> np.ndarray:
        given = self.truth.y, predicted, self.truth.weights
        overall = self.metric.compute(*given)[:, None]
        if self.truth.per_class and self.metric.class_scores:
            # A class that no row has is given the same score under every shuffle.
            return np.hstack([overall, np.nan_to_num(self.metric.class_scores(*given))])
        return overall
