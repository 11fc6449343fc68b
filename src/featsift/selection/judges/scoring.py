"""Scoring held-out predictions so that any two scores can be compared, with an error for their difference."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from featsift.dataset import Target
from featsift.dataset.metrics import Scoring
from featsift.dataset.resampling import Buckets, Rows
from featsift.errors import InputError


def metric_name(scoring: Scoring) -> str:
    return scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "the given score")


@dataclass(frozen=True, eq=False)
class Figure:
    """A value, and how far each bucket of rows pulls it."""

    value: float
    pulls: np.ndarray

    def __sub__(self, other: "Figure") -> "Figure":
        return Figure(self.value - other.value, self.pulls - other.pulls)


class Marks(NamedTuple):
    score: Figure  # by the metric
    skill: Figure  # R2 or Brier skill, which is steadier than most metrics


@dataclass(frozen=True, eq=False)
class Yardstick:
    """The held-out rows. A row may be listed more than once."""

    scoring: Scoring
    target: Target
    weights: np.ndarray | None
    buckets: Buckets

    @cached_property
    def guess(self) -> np.ndarray:
        return np.tile(self.target.guess(self.weights), (len(self.target.values), 1))

    @cached_property
    def guessing(self) -> Marks:
        return self.marks(self.guess)

    def take(self, rows: np.ndarray, related: Rows) -> "Yardstick":
        if len(rows) == related.count:
            return self
        weights = None if self.weights is None else self.weights[rows]
        buckets = related.take(rows).buckets(self.buckets.count)
        return Yardstick(self.scoring, self.target.take(rows), weights, buckets)

    def marks(self, predictions: np.ndarray) -> Marks:
        gains = (self._guess_losses - self._losses(predictions)) / (self._guess_losses.sum() or 1)
        return Marks(self._score(predictions), Figure(float(gains.sum()), gains))

    def error(self, figure: Figure) -> float:
        unit = np.abs(figure.pulls).max() or 1.0
        return float(unit * self.buckets.standard_error(figure.pulls[:, None] / unit, self.weights)[0])

    def allowance(self, tolerance: float) -> float:
        """The tolerance in the metric's units. For a loss, it is a share of the loss of guessing."""
        is_loss = metric_name(self.scoring).startswith("neg_") or self.guessing.score.value < -1e-6
        return tolerance * (abs(self.guessing.score.value) if is_loss else 1)

    @cached_property
    def _guess_losses(self) -> np.ndarray:
        return self._losses(self.guess)

    def _losses(self, predictions: np.ndarray) -> np.ndarray:
        errors = predictions / 2 - self.target.outputs() / 2
        losses = np.square((errors / self._unit).clip(-1e50, 1e50)).sum(1)
        weighted = losses if self.weights is None else losses * self.weights
        return np.bincount(self.buckets.of_row, weighted, self.buckets.count)

    @cached_property
    def _unit(self) -> float:
        return self.target.standardised()[1].scale

    def _score(self, predictions: np.ndarray) -> Figure:
        """By the jackknife, which serves any metric."""

        def score(rows: np.ndarray | slice) -> float:
            weights = None if self.weights is None else self.weights[rows]
            return self.target.take(rows).score(self.scoring, predictions[rows], weights)

        value, pulls = score(slice(None)), np.zeros(self.buckets.count)
        for bucket in range(self.buckets.count):
            others = self.buckets.of_row != bucket
            if others.any() and not others.all():
                # A score can be undefined without the one bucket that holds a rare class.
                with suppress(InputError):
                    pulls[bucket] = (value - score(others)) * others.mean()
        return Figure(value, pulls)
