"""What the rest of featsift may ask of a target, whatever its kind."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
import polars as pl

from featsift.dataset.metrics import Scoring, check_scoring, score_predictions


class TargetScale(NamedTuple):
    """Leads from a standardised target back to the user's."""

    centre: float = 0.0
    scale: float = 1.0

    def restore(self, predictions: np.ndarray) -> np.ndarray:
        return self.centre + self.scale * predictions


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """One subclass for each kind. Predictions of any kind are rows by outputs, shaped as `outputs()` is."""

    task: ClassVar[str]  # as `task=` and the result name it
    skill_name: ClassVar[str]  # of 1 - loss / the loss of guessing
    skill_metric: ClassVar[str]  # the same, as a result's `metric` names it

    name: str
    values: np.ndarray  # one for each row: a float64 number, or an int32 position in `classes`
    classes: tuple[str, ...] = ()
    is_prewhitened: bool = False  # only what its own past does not predict is left

    @classmethod
    @abstractmethod
    def suits(cls, cells: pl.Series) -> bool:
        """Whether cells without gaps look like this kind, when the user names no task."""

    @classmethod
    @abstractmethod
    def from_cells(cls, cells: pl.Series, name: str) -> Self:
        """From cells without gaps, of at least two distinct values."""

    @abstractmethod
    def encode(self, cells: pl.Series) -> np.ndarray:
        """Other rows' cells as `values`, in floats, with NaN for any that this target does not know."""

    @abstractmethod
    def outputs(self) -> np.ndarray:
        """Rows by outputs: the predictions that would be exactly right."""

    @abstractmethod
    def guess(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The one prediction that is best for all rows."""

    @abstractmethod
    def guess_loss(self, weights: np.ndarray | None = None) -> float:
        """The mean of `row_losses` for the guess."""

    @abstractmethod
    def contrasts(self, most: int, rng: np.random.Generator | None = None) -> np.ndarray:
        """At most `most` numeric outputs by rows, for methods that learn by least squares.

        Where not all fit, `rng` lets each call give another view of the target.
        """

    @abstractmethod
    def standardised(self) -> tuple[Self, TargetScale]:
        """With values whose squares can be summed safely, and the way back."""

    @abstractmethod
    def default_metric(self, weights: np.ndarray | None = None) -> str: ...

    @property
    @abstractmethod
    def linear_loss(self) -> str:
        """The name of the loss by which a linear model fits it."""

    @property
    def strata(self) -> np.ndarray | None:
        """A whole number for each row, to be spread evenly over folds and kept in samples."""
        return None

    @property
    def n_classes(self) -> int:
        """0 where the target is a number."""
        return len(self.classes)

    @property
    def positive_class(self) -> str | None:
        return self.classes[1] if self.n_classes == 2 else None

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, values=self.values[rows])

    def row_losses(self, predictions: np.ndarray) -> np.ndarray:
        """The squared error of each row. Standardise a target of unknown size first."""
        return np.square(predictions - self.outputs()).sum(axis=1)

    def tree_outputs(self) -> np.ndarray:
        """Rows by the outputs that a tree's leaves hold."""
        return self.outputs()

    def impurity(self, weights: np.ndarray | None = None) -> float:
        """The summed variance of `tree_outputs`, which a tree's splits lower."""
        return self.guess_loss(weights)

    def check_scoring(self, scoring: Scoring) -> None:
        """Refuse a score that does not suit this target."""
        check_scoring(scoring, self.n_classes)

    def score(self, scoring: Scoring, predictions: np.ndarray, weights: np.ndarray | None = None) -> float:
        return score_predictions(scoring, self.values, predictions, weights, self.classes or None)
