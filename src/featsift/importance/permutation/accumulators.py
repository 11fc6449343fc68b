"""Turning predictions into scores, a block of rows at a time where the metric allows it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from featsift.dataset.metrics.kinds import FromCounts, Metric, OfAllRows, RowMean, class_counts, safe_scale
from featsift.errors import InputError
from featsift.importance.permutation.predictions import Request
from featsift.runtime.jit import REORDER_SUMS, kernel


@dataclass(frozen=True, eq=False)
class Truth:
    """What predictions are compared with."""

    y: np.ndarray  # numbers, or class numbers
    weights: np.ndarray | None
    n_classes: int = 0
    per_class: bool = False  # whether each class is also scored by itself

    def take(self, rows: np.ndarray) -> "Truth":
        """For the overall score alone."""
        return Truth(self.y[rows], None if self.weights is None else self.weights[rows], self.n_classes)


class Accumulator(ABC):
    """Scores many sets of predictions. The `sums` of all blocks of rows add up to what `scores` takes."""

    request: Request
    takes_blocks = True  # otherwise it must be given all rows at once
    needs_exact_predictions = False  # to the last bit

    @abstractmethod
    def sums(self, predicted: np.ndarray, rows: slice) -> np.ndarray:
        """(sets, sums), from predictions of shape (sets, rows, ...)."""

    @abstractmethod
    def scores(self, sums: np.ndarray) -> np.ndarray:
        """The last axis holds the overall score, then that of each class if they were asked for."""

    @abstractmethod
    def score_rows(self, predicted: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The overall score of each set of predictions, on only those of its rows."""

    def errors(self, sums: np.ndarray) -> np.ndarray | None:
        """The standard error over rows of the change in score, where it is known."""
        return None


def make_accumulator(
    name: str, metric: Metric, request: Request, truth: Truth, baseline: np.ndarray
) -> Accumulator:
    """`baseline` holds the predictions for the unshuffled table."""
    if isinstance(metric, RowMean):
        return MeanLossAccumulator(metric, request, truth, baseline)
    if truth.per_class and metric.class_scores is None:
        raise no_class_scores(name)
    if isinstance(metric, FromCounts):
        return CountAccumulator(metric, request, truth)
    return AllRowsAccumulator(request, partial(_score_all_rows, metric, truth), metric.tolerates_rounding)


def no_class_scores(name: str) -> InputError:
    return InputError(
        f"The score {name!r} has no figure for each class; with per_class=True give a named scorer such as "
        "'accuracy', 'f1_macro', 'neg_log_loss' or 'roc_auc_ovr'."
    )


class MeanLossAccumulator(Accumulator):
    """Sums each row's change of loss, so that rows that did not move add exactly nothing."""

    def __init__(self, metric: RowMean, request: Request, truth: Truth, baseline: np.ndarray) -> None:
        self.metric = metric
        self.request = request
        self.truth = truth
        self.scale = safe_scale(truth.y)
        weights = np.ones(len(truth.y)) if truth.weights is None else truth.weights
        self.row_shares = weights / weights.sum()
        self.baseline_losses = metric.losses(truth.y, baseline, self.scale).astype(float)
        # These two have an entry for all rows together, then one for each class that is scored.
        self.shares = np.ones(1)
        self.baseline_means = np.array([(self.baseline_losses * weights).sum() / weights.sum()])
        if truth.per_class:
            class_shares = np.bincount(truth.y, self.row_shares, truth.n_classes)
            class_shares[class_shares == 0] = 1  # a class with no rows never changes
            class_losses = np.bincount(truth.y, self.row_shares * self.baseline_losses, truth.n_classes)
            self.shares = np.append(self.shares, class_shares)
            self.baseline_means = np.append(self.baseline_means, class_losses / class_shares)

    def sums(self, predicted: np.ndarray, rows: slice) -> np.ndarray:
        y = self.truth.y[rows]
        losses = np.ascontiguousarray(self.metric.losses(y, predicted, self.scale))
        classes = y.astype(np.int32) if self.truth.per_class else np.empty(0, np.int32)
        sums = np.zeros((len(losses), 2 + len(self.shares)))
        _sum_loss_changes(losses, self.baseline_losses[rows], self.row_shares[rows], classes, sums)
        return sums

    def scores(self, sums: np.ndarray) -> np.ndarray:
        return self._score_of_mean(self.baseline_means + sums[..., 2:] / self.shares)

    def score_rows(self, predicted: np.ndarray, rows: np.ndarray) -> np.ndarray:
        truth = self.truth.take(rows)
        return self.metric.compute(truth.y, predicted.take(rows, axis=1), truth.weights)

    def errors(self, sums: np.ndarray) -> np.ndarray:
        squares, products, change = np.moveaxis(sums[..., :3], -1, 0)
        # The sum over rows of (share * (the row's change - the mean change)) ** 2, multiplied out.
        variance = squares - 2 * change * products + change**2 * np.square(self.row_shares).sum()
        error = np.sqrt(np.maximum(variance, 0))
        mean = self.baseline_means[0] + change
        return (self._score_of_mean(mean - error) - self._score_of_mean(mean + error)) / 2

    def _score_of_mean(self, mean_losses: np.ndarray) -> np.ndarray:
        return self.metric.score_of_mean(mean_losses, self.truth.y, self.truth.weights)


@kernel(fastmath=REORDER_SUMS)
def _sum_loss_changes(
    losses: np.ndarray, baseline: np.ndarray, shares: np.ndarray, classes: np.ndarray, sums: np.ndarray
) -> None:
    """For each shuffle, sum the rows' weighted changes of loss.

    `sums[shuffle]` gets their squares, their products with the shares, their total, and then their total
    in each class, unless `classes` is empty.
    """
    for shuffle in range(len(losses)):
        squares = products = total = 0.0
        for row in range(len(baseline)):
            change = shares[row] * (losses[shuffle, row] - baseline[row])
            squares += change * change
            products += change * shares[row]
            total += change
        sums[shuffle, 0] = squares
        sums[shuffle, 1] = products
        sums[shuffle, 2] = total
        for row in range(len(classes)):
            sums[shuffle, 3 + classes[row]] += shares[row] * (losses[shuffle, row] - baseline[row])


@dataclass(eq=False)
class CountAccumulator(Accumulator):
    """Sums the right and wrong labels of each class."""

    metric: FromCounts
    request: Request
    truth: Truth

    def sums(self, predicted: np.ndarray, rows: slice) -> np.ndarray:
        weights = None if self.truth.weights is None else self.truth.weights[rows]
        counts = class_counts(self.truth.y[rows], predicted, weights, self.truth.n_classes)
        return counts.reshape(len(predicted), -1)

    def scores(self, sums: np.ndarray) -> np.ndarray:
        counts = sums.reshape(*sums.shape[:-1], self.truth.n_classes, -1)
        overall = self.metric.score(counts)[..., None]
        if self.truth.per_class and self.metric.class_scores:
            return np.concatenate([overall, self.metric.class_scores(counts)], axis=-1)
        return overall

    def score_rows(self, predicted: np.ndarray, rows: np.ndarray) -> np.ndarray:
        truth = self.truth.take(rows)
        return self.metric.score(
            class_counts(truth.y, predicted.take(rows, axis=1), truth.weights, truth.n_classes)
        )


class AllRowsAccumulator(Accumulator):
    """For a score that does not add up over rows. Its sums are the scores themselves."""

    takes_blocks = False

    def __init__(
        self, request: Request, score_sets: Callable[..., np.ndarray], tolerates_rounding: bool
    ) -> None:
        """`score_sets(predicted, rows=None)` is told which rows were predicted, unless all were."""
        self.request = request
        self.score_sets = score_sets
        # Engines always give exact labels.
        self.needs_exact_predictions = not tolerates_rounding and request.needs != "labels"

    def sums(self, predicted: np.ndarray, rows: slice) -> np.ndarray:
        return self.score_sets(predicted).reshape(len(predicted), -1)

    def scores(self, sums: np.ndarray) -> np.ndarray:
        return sums

    def score_rows(self, predicted: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.score_sets(predicted.take(rows, axis=1), rows)


def _score_all_rows(
    metric: OfAllRows, truth: Truth, predicted: np.ndarray, rows: np.ndarray | None = None
) -> np.ndarray:
    if rows is not None:
        truth = truth.take(rows)
    overall = metric.compute(truth.y, predicted, truth.weights)
    if truth.per_class and metric.class_scores:
        # A class that no row has is given the same score under every shuffle.
        by_class = np.nan_to_num(metric.class_scores(truth.y, predicted, truth.weights))
        return np.column_stack([overall, by_class])
    return overall
