"""The Lasso from a Gram matrix alone, without touching the rows."""

import numpy as np

from featsift.models.linear.factor import Factor, clear, extend, step
from featsift.models.linear.penalty import allowed_gap, duality_gap, penalty_of
from featsift.runtime.jit import REORDER_SUMS, kernel

MOST_STEPS = 200
MANY_VARIABLES = 500


@kernel(_nrt=False, fastmath=REORDER_SUMS)
def solve_quadratics(
    gram: np.ndarray,
    pulls: np.ndarray,
    loss_at_zero: float,
    l1s: np.ndarray,
    l2s: np.ndarray,
    tolerance: float,
    factor: Factor,
    slots: np.ndarray,
    coefs: np.ndarray,
    slopes: np.ndarray,
    solutions: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """For each row of `pulls`, `l1s` and `l2s` in turn, minimise `b @ gram @ b / 2 - pull @ b + penalty`.

    `coefs`, `slopes` (which is `-gram @ coefs`) and `factor` carry the warm start from call to call.
    """
    size = len(coefs)
    slow_steps = 0
    for index in range(len(l1s)):
        pull, l1, l2 = pulls[index], l1s[index], l2s[index]
        for at in range(size):
            slopes[at] += pull[at]
        for count in range(MOST_STEPS):
            # The first step keeps the old members, after which few variables enter in vain.
            if count:
                extend(factor, gram, slots, coefs, slopes, l1, l2)
            step(factor, coefs, slopes, l1, l2, 1.0)
            # The step leaves each member's slope at its penalty, which saves reading most of a large matrix.
            is_known = l2[size - 1] == 0 and 2 * factor.size[0] > max(size, MANY_VARIABLES)
            for at in range(size):
                slope = pull[at]
                if is_known and factor.is_member[at] and coefs[at] != 0:
                    slope = np.copysign(l1[at], coefs[at])
                elif is_known:
                    for other in range(size):
                        slope -= gram[at, other] * coefs[other]
                slopes[at] = slope
            for variable in range(0 if is_known else size):
                coef = coefs[variable]
                if coef != 0:
                    for at in range(size):
                        slopes[at] -= coef * gram[variable, at]
            loss = loss_at_zero
            for at in range(size):
                loss -= 0.5 * coefs[at] * (pull[at] + slopes[at])
            loss = max(loss, 0.0)
            gaps[index] = duality_gap(coefs, slopes, l1, l2, loss, loss)
            if gaps[index] <= allowed_gap(loss + penalty_of(coefs, l1, l2), tolerance):
                break
            # The factor holds the ridge of an earlier penalty. Renew it once that has cost as much.
            if count and l2[size - 1] > 0:
                slow_steps += 1
                if slow_steps * 50 > factor.size[0]:
                    clear(factor)
                    slow_steps = 0
        for at in range(size):
            solutions[index, at] = coefs[at]
            slopes[at] -= pull[at]
