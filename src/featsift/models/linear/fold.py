"""What every way of following a path has in common: one training set's scaling, penalties and solutions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# Variables are numbered `output * (terms + 1) + 1 + term`, so that each output starts with its intercept.

# The square of a weight must still be a float.
MAX_PENALTY_WEIGHT = 1e100


class Scaling(NamedTuple):
    """Learnt on training rows. A term is standardised as `(value or fill - centre) * scale`."""

    fill: np.ndarray
    centre: np.ndarray
    scale: np.ndarray  # 0 for a constant term


class Solution(NamedTuple):
    variables: np.ndarray
    coefs: np.ndarray  # of standardised terms, in the response's working unit
    gap: float
    held_out_loss: float


@dataclass(frozen=True, eq=False)
class Penalties:
    """A falling sequence, in the response's working unit."""

    l1: np.ndarray
    l2: np.ndarray

    def reaches(self, is_squared: bool) -> np.ndarray:
        """Each step's length over the one before, on the scale on which the path is straightest."""
        sizes = self.l1 + self.l2
        steps = np.diff(sizes if is_squared else np.log(sizes + 1e-300))
        return np.r_[0.0, 0.0, np.minimum(steps[1:] / np.minimum(steps[:-1], -1e-300), 2)][: len(sizes)]


def scales_of(means: np.ndarray, mean_squares: np.ndarray) -> np.ndarray:
    variances = mean_squares - means * means
    varies = variances > 1e-12 * mean_squares + 1e-280
    return varies / np.sqrt(np.where(varies, variances, 1))


class FoldPath:
    """The path on one training set, followed as far as it has been asked to."""

    scaling: Scaling
    null_slopes: np.ndarray  # (outputs, terms): minus the gradient where only intercepts are fitted
    null_loss: float  # held out

    def __init__(self) -> None:
        self.solutions: list[Solution] = []

    def weigh(self, inverse_unit: np.ndarray | None) -> None:
        """Give the terms' units to penalise coefficients in those; None penalises standardised ones."""
        scale = self.scaling.scale
        with np.errstate(over="ignore"):
            weights = np.ones(len(scale)) if inverse_unit is None else scale * inverse_unit
        weights = weights.clip(1 / MAX_PENALTY_WEIGHT, MAX_PENALTY_WEIGHT)
        # The intercept's comes first.
        self.penalty_weights = np.r_[0.0, np.where(scale > 0, weights, 1.0)]

    def penalties_of(
        self, penalties: Penalties, span: slice, variables: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        weights = self.penalty_weights[variables % len(self.penalty_weights)]
        with np.errstate(over="ignore"):
            l1, l2 = np.outer(penalties.l1[span], weights), np.outer(penalties.l2[span], weights * weights)
        # This holds any coefficient at zero, and still fits in single precision.
        return np.minimum(l1, 1e25), np.minimum(l2, 1e25)

    def advance(self, penalties: Penalties, stop: int, tolerance: float) -> None:
        """Add solutions until there are at least `stop`."""
        raise NotImplementedError


def unstandardised(coefs: np.ndarray, scaling: Scaling) -> np.ndarray:
    """From (..., 1 + terms) coefficients of standardised terms to those of filled terms in working units."""
    raw = coefs * np.r_[1.0, scaling.scale]
    raw[..., 0] -= raw[..., 1:] @ scaling.centre
    return raw
