"""The penalty `sum(l1 * |coef| + l2 / 2 * coef**2)`, and the duality gap that every solver stops on."""

import numpy as np

from featsift.runtime.jit import REORDER_SUMS, kernel

# Columns and targets have unit scale, so a slope under this is rounding.
ROUNDING = 1e-13


@kernel(_nrt=False, fastmath=REORDER_SUMS)
def penalty_of(coefs: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> float:
    total = 0.0
    for at in range(len(coefs)):
        total += (l1[at] + 0.5 * l2[at] * abs(coefs[at])) * abs(coefs[at])
    return total


@kernel(_nrt=False, fastmath=REORDER_SUMS)
def duality_gap(
    coefs: np.ndarray, slopes: np.ndarray, l1: np.ndarray, l2: np.ndarray, loss: float, misfit: float
) -> float:
    """An upper bound on how far the objective is above its minimum.

    `slopes` is minus the gradient of the loss. The dual point is the residual, shrunk until it is feasible.
    Shrinking it by a share s costs at most `s * loss`, and at most `s**2 * misfit`, where `misfit` is the
    loss itself for squares and Pearson's chi-square for classes.
    """
    kept, penalty, gain, ridge_gap, free = 1.0, 0.0, 0.0, 0.0, 0.0
    for at in range(len(coefs)):
        coef, slope = coefs[at], slopes[at]
        excess = abs(slope) - l1[at] - ROUNDING
        if l1[at] == 0 and l2[at] == 0:
            # No shrinking makes an unpenalised slope feasible, so it counts in full.
            free += max(excess, 0.0) * (1 + abs(coef))
            continue
        penalty += l1[at] * abs(coef) + 0.5 * l2[at] * coef * coef
        gain += slope * coef
        if excess > 0:
            kept = min(kept, 1 - excess / abs(slope))
            ridge_gap += excess * excess / (2 * l2[at])
    shrunk_gap = min((1 - kept) * loss, (1 - kept) ** 2 * misfit) + penalty - kept * gain
    return max(min(shrunk_gap, penalty - gain + ridge_gap), 0.0) + free


@kernel(_nrt=False)
def allowed_gap(objective: float, tolerance: float) -> float:
    """The tolerance is a share of the objective, but a near-perfect fit is not held to less than rounding."""
    return max(tolerance * objective, 10 * ROUNDING)
