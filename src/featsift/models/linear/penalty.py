"""The penalty `sum(l1 * |coef| + l2 / 2 * coef**2)`, and the duality gap that every solver stops on."""

from dataclasses import dataclass

import numpy as np

from featsift.runtime.jit import REORDER_SUMS, kernel

# Columns and targets have unit scale, so a gradient under this is rounding.
ROUNDING = 1e-13
# The square of a weight must still be a float.
MAX_PENALTY_WEIGHT = 1e100


@dataclass(frozen=True, eq=False)
class Penalties:
    """A falling sequence, in the response's working unit."""

    l1: np.ndarray
    l2: np.ndarray

    def last_above(self, start: int, share: float) -> int:
        """One past the last penalty that is at least `share` of the one at `start`."""
        sizes = self.l1 + self.l2
        return int(np.count_nonzero(sizes >= share * sizes[start]))

    def step_ratios(self, log_scale: bool) -> np.ndarray:
        """Each step's length over the one before, by which a solver extrapolates its last move."""
        sizes = self.l1 + self.l2
        steps = np.diff(np.log(sizes + 1e-300) if log_scale else sizes)
        ratios = np.zeros(len(sizes))
        ratios[2:] = np.minimum(steps[1:] / np.minimum(steps[:-1], -1e-300), 2)
        return ratios

    def weighted(self, span: slice, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`l1` and `l2` as (penalties in `span`, variables), for variables with these penalty weights."""
        with np.errstate(over="ignore"):
            l1 = np.outer(self.l1[span], weights)
            l2 = np.outer(self.l2[span], weights * weights)
        # This holds any coefficient at zero, and still fits in single precision.
        return np.minimum(l1, 1e25), np.minimum(l2, 1e25)


def penalty_weights(scale: np.ndarray, inverse_unit: np.ndarray | None) -> np.ndarray:
    """For the intercept and each standardised term. With `inverse_unit`, they penalise in natural units."""
    weights = np.ones(len(scale))
    if inverse_unit is not None:
        with np.errstate(over="ignore"):
            natural = np.clip(scale * inverse_unit, 1 / MAX_PENALTY_WEIGHT, MAX_PENALTY_WEIGHT)
        weights = np.where(scale > 0, natural, 1.0)
    return np.r_[0.0, weights]


@kernel(_nrt=False, fastmath=REORDER_SUMS)
def penalty_of(coefs: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> float:
    """The elastic-net penalty of these coefficients."""
    total = 0.0
    for variable in range(len(coefs)):
        size = abs(coefs[variable])
        total += (l1[variable] + 0.5 * l2[variable] * size) * size
    return total


@kernel(_nrt=False, fastmath=REORDER_SUMS)
def duality_gap(
    coefs: np.ndarray,
    neg_gradient: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
    loss: float,
    chi_square: float,
) -> float:
    """An upper bound on how far the objective is above its minimum.

    The dual point is the residual, shrunk until it is feasible. Shrinking it by a share s costs at most
    `s * loss`, and at most `s**2 * chi_square`. With a ridge it is feasible unshrunk, at a cost of its own.
    """
    kept_share = 1.0
    penalty = alignment = ridge_cost = unpenalised_cost = 0.0
    for variable in range(len(coefs)):
        coef = coefs[variable]
        steepness = abs(neg_gradient[variable])
        excess = steepness - l1[variable] - ROUNDING
        if l1[variable] == 0 and l2[variable] == 0:
            # No shrinking makes an unpenalised gradient feasible, so it counts in full.
            unpenalised_cost += max(excess, 0.0) * (1 + abs(coef))
            continue
        penalty += l1[variable] * abs(coef) + 0.5 * l2[variable] * coef * coef
        alignment += neg_gradient[variable] * coef
        if excess > 0:
            kept_share = min(kept_share, 1 - excess / steepness)
            ridge_cost += excess * excess / (2 * l2[variable])
    shrinking_cost = min((1 - kept_share) * loss, (1 - kept_share) ** 2 * chi_square)
    shrunk_gap = shrinking_cost + penalty - kept_share * alignment
    unshrunk_gap = penalty - alignment + ridge_cost
    return max(min(shrunk_gap, unshrunk_gap), 0.0) + unpenalised_cost


@kernel(_nrt=False)
def allowed_gap(objective: float, tolerance: float) -> float:
    """The tolerance is a share of the objective, but a near-perfect fit is not held to less than rounding."""
    return max(tolerance * objective, 10 * ROUNDING)
