"""What the rest of featsift may ask of a target, whatever its kind."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl

from featsift.dataset.metrics import Scoring, check_scoring, score_predictions

# The columns that a target has besides its main one, by role. Each keeps the name that the user gave it.
Parts = dict[str, pl.Series]


class TargetColumns(ABC):
    """What users pass as `y` for a kind of target that is made of several columns."""

    task: ClassVar[str]

    @abstractmethod
    def _by_role(self) -> dict[str, Any]:
        """Values or a column's name, or None, for "target" and for each of the kind's `part_roles`."""


class PlainTarget(NamedTuple):
    """Classes or a number that say something about a target, on all its rows or on some."""

    target: "Target"
    rows: np.ndarray | None = None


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
    part_roles: ClassVar[tuple[str, ...]] = ()
    needs_pilot_fit: ClassVar[bool] = False  # its `values` are at their best after `given_pilot_fit`
    can_wander: ClassVar[bool] = True  # so that with `time` it may be judged by its changes

    name: str
    values: np.ndarray  # one for each row: a float64 number, or an int32 position in `classes`
    classes: tuple[str, ...] = ()
    is_prewhitened: bool = False  # only what its own past does not predict is left
    own_weights: np.ndarray | None = None  # such as exposure; they are a factor of `Dataset.weights`
    own_description: str = ""  # where there is more to say than the kind's name

    @classmethod
    @abstractmethod
    def suits(cls, cells: pl.Series) -> bool:
        """Whether cells without gaps look like this kind, when the user names no task."""

    @classmethod
    @abstractmethod
    def from_cells(cls, cells: pl.Series, name: str) -> Self:
        """From cells without gaps, of at least two distinct values."""

    @classmethod
    def usable_cells(cls, cells: pl.Series, parts: Parts, name: str) -> pl.Series:
        """With null in each row that its parts make useless. Refuses what this kind cannot hold."""
        return cells

    @classmethod
    def from_parts(cls, cells: pl.Series, parts: Parts, name: str) -> Self:
        """From `usable_cells` without gaps, and the same rows of its parts."""
        return cls.from_cells(cells, name)

    def of_other_rows(self, cells: pl.Series, parts: Parts) -> Self:
        """The same target in another table. Its `values` are floats, with NaN in any unusable row."""
        return replace(self, values=self.encode(cells))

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
    def linear_values(self) -> np.ndarray:
        """What `linear_loss` is fitted to."""
        return self.values

    @property
    @abstractmethod
    def description(self) -> str:
        """How the target was understood, in a sentence or two for the user."""

    @property
    def may_be_winsorised(self) -> bool:
        """Whether clipping the extremes of its `contrasts` leaves unrelated columns unrelated."""
        return False

    @property
    def has_uneven_noise(self) -> bool:
        """Whether a column can tell noisy rows from quiet ones, in a way that a tree's leaves show.

        A wandering column tells calm times from restless ones, and one that predicts exposure tells rates
        that are well measured from wild ones. Shuffling it then spreads the predictions out, which is no
        sign that it predicted anything.
        """
        return self.is_prewhitened or self.own_weights is not None

    def on_suitable_scale(self) -> Self:
        """As it is best judged, where the user asks for no score or model in its own units."""
        return self

    def in_own_units(self) -> Self:
        """Undoes `on_suitable_scale`."""
        return self

    def weighted_by_precision(self) -> Self:
        """With the `own_weights` that suit a test of columns: the inverse of each row's variance."""
        return self

    def given_pilot_fit(self, scores: np.ndarray, weights: np.ndarray) -> Self:
        """With `values` that draw on each row's score from a first model."""
        return self

    def newton_steps(self, scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For a pilot fit: a step for each row and its weight, whose weighted means improve the scores."""
        return self.values - scores, weights

    def for_leak_checks(self) -> list[PlainTarget]:
        """What no column should give away."""
        return [PlainTarget(self.in_own_units())]

    def for_pictures(self) -> tuple["Target", str]:
        """What is averaged over the rows of a bin in a picture, and what that average is called."""
        return self.in_own_units(), "mean"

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
        own_weights = None if self.own_weights is None else self.own_weights[rows]
        return replace(self, values=self.values[rows], own_weights=own_weights)

    def row_losses(self, predictions: np.ndarray) -> np.ndarray:
        """By default the squared error of each row. Standardise a target of unknown size first."""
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
