"""Scoring held-out predictions so that any two scores can be compared, with an error for their difference."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featsift.dataset import Target
from featsift.dataset.metrics import Scoring
from featsift.dataset.resampling import Buckets
from featsift.dataset.resampling.buckets import t_quantile
from featsift.dataset.targets.base import TargetScale
from featsift.errors import InputError


def metric_name(scoring: Scoring) -> str:
    return scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "the given score")


@dataclass(frozen=True, eq=False)
class PairedScore:
    """A score, and the influence of each bucket of rows on it. What two scores share cancels between them."""

    value: float
    influence: np.ndarray

    def __sub__(self, other: "PairedScore") -> "PairedScore":
        return PairedScore(self.value - other.value, self.influence - other.influence)


@dataclass(frozen=True, eq=False)
class HeldOutRows:
    """The rows on which predictions are scored. A row may be listed more than once."""

    scoring: Scoring
    target: Target
    weights: np.ndarray | None
    buckets: Buckets

    @cached_property
    def guesses(self) -> np.ndarray:
        return np.tile(self.target.guess(self.weights), (len(self.target.values), 1))

    @cached_property
    def guess_score(self) -> PairedScore:
        return self.score(self.guesses)

    def score(self, predictions: np.ndarray) -> PairedScore:
        """By the metric. The influences are the jackknife's, which serves any metric."""
        value = self.target.score(self.scoring, predictions, self.weights)
        influence = np.zeros(self.buckets.count)
        for bucket in range(self.buckets.count):
            others = np.flatnonzero(self.buckets.of_row != bucket)
            if not 0 < len(others) < len(predictions):
                continue
            weights = None if self.weights is None else self.weights[others]
            # A score can be undefined without the one bucket that holds a rare class.
            with suppress(InputError):
                without = self.target.take(others).score(self.scoring, predictions[others], weights)
                influence[bucket] = (value - without) * (len(others) / len(predictions))
        return PairedScore(value, influence)

    def skill(self, predictions: np.ndarray) -> PairedScore:
        """1 - loss / the loss of guessing, such as R2, which is steadier than most metrics."""
        gains = (self._guess_losses - self._losses(predictions)) / (self._guess_losses.sum() or 1)
        return PairedScore(float(gains.sum()), gains)

    def standard_error(self, score: PairedScore) -> float:
        # Scaled, since the squares of a huge target's errors would overflow.
        size = np.abs(score.influence).max() or 1.0
        return float(size * self.buckets.standard_error(score.influence[:, None] / size, self.weights)[0])

    def half_width(self, score: PairedScore) -> float:
        """Of the 95% interval."""
        return t_quantile(min(self.buckets.shape) - 1) * self.standard_error(score)

    def standardised(self, predictions: np.ndarray) -> np.ndarray:
        """On the scale of `target.standardised()`. Halves cannot overflow when they are subtracted."""
        centre, scale = self._standard[1]
        return ((predictions / 2 - centre / 2) / scale * 2).clip(-1e15, 1e15)

    def residuals(self, predictions: np.ndarray) -> np.ndarray:
        return self._standard[0].outputs() - self.standardised(predictions)

    @cached_property
    def _standard(self) -> tuple[Target, TargetScale]:
        return self.target.standardised()

    @cached_property
    def _guess_losses(self) -> np.ndarray:
        return self._losses(self.guesses)

    def _losses(self, predictions: np.ndarray) -> np.ndarray:
        losses = self._standard[0].row_losses(self.standardised(predictions))
        if self.weights is not None:
            losses = losses * self.weights
        return np.bincount(self.buckets.of_row, losses, self.buckets.count)
