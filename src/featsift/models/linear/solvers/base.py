"""What every solver offers: the path on each training set, followed as far as it is asked to."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from featsift.models.linear.penalty import Penalties, penalty_weights
from featsift.models.linear.scaling import Scaling


class Solution(NamedTuple):
    variables: np.ndarray
    coefs: np.ndarray  # of standardised terms, in the response's working unit
    gap: float
    held_out_loss: float


class FoldPath:
    """The path on one training set."""

    # These two are of the null model, which has only intercepts.
    null_neg_gradient: np.ndarray  # (outputs, terms)
    null_loss: float  # held out

    def __init__(self, scaling: Scaling, inverse_unit: np.ndarray | None) -> None:
        """With the terms' `inverse_unit`, coefficients are penalised in natural units, not standardised."""
        self.scaling = scaling
        self.penalty_weights = penalty_weights(scaling.scale, inverse_unit)
        self.solutions: list[Solution] = []

    def weights_of(self, variables: np.ndarray) -> np.ndarray:
        """The penalty weight of each variable."""
        return self.penalty_weights[variables % len(self.penalty_weights)]

    def keep(self, variables: np.ndarray, coefs: np.ndarray, gaps: np.ndarray, losses: np.ndarray) -> None:
        """Add a solution for each row of `coefs`."""
        for row, gap, held_out_loss in zip(coefs, gaps, losses, strict=True):
            self.solutions.append(Solution(variables, row, gap, held_out_loss))


class PathSolver(Protocol):
    @property
    def folds(self) -> Sequence[FoldPath]:
        """The first trains on all rows."""

    @property
    def search_fall(self) -> float:
        """A search looks at the held-out loss each time the penalty has fallen to this share."""

    def advance(self, penalties: Penalties, stop: int, tolerances: Sequence[float]) -> None:
        """Add solutions until each fold has `stop`. There is a tolerance for each fold."""
