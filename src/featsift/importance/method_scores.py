"""What an importance method hands to `rank`."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from featsift.importance.estimate import Estimate
from featsift.importance.joint_scores import Sharing
from featsift.results import LassoCurve, ModelScore, Notice


class OrderEvidence(NamedTuple):
    """A method's say in the order of the columns."""

    strength: np.ndarray  # of each column, in standard errors
    described: str  # for the sentence on how the order was reached
    # Methods that look at the same forest are averaged. One with a model of its own adds to their mean.
    is_added: bool = False


class HeldOutModel(NamedTuple):
    score: ModelScore
    beats_guessing: bool


@dataclass(kw_only=True, eq=False)
class MethodScores:
    """Only `by_column` is needed."""

    by_column: Estimate  # NaN for a column that was not scored
    evidence: OrderEvidence | None = None  # None for a method that is only shown
    unit: str | None = None  # where it is not the method's usual one
    # For each column, the score of the cluster or feature group that it was scored with; NaN if none.
    joint: Estimate | None = None
    sharing: Sharing | None = None  # which columns those are, and the share of each
    signs: np.ndarray | None = None
    lasso_path: LassoCurve | None = None
    model: HeldOutModel | None = None
    notices: list[Notice] = field(default_factory=list)
