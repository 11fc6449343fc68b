"""The Lasso from a Gram matrix alone, without touching the rows."""

from typing import NamedTuple

import numpy as np

from featsift.models.linear.blas import vector_kernel
from featsift.models.linear.block import copy
from featsift.models.linear.penalty import allowed_gap, duality_gap, penalty_of
from featsift.models.linear.solvers.cholesky import Cholesky, clear, extend, newton_step
from featsift.runtime.jit import REORDER_SUMS, kernel

MOST_STEPS = 200
# Beyond this, a Gram matrix leaves the processor's cache, and reading it is the main cost.
MANY_VARIABLES = 500


class Quadratics(NamedTuple):
    """For each penalty, the loss `loss_at_zero - linear @ coefs + coefs @ gram @ coefs / 2`."""

    gram: np.ndarray
    linear: np.ndarray  # (penalties, variables), as are the penalties
    loss_at_zero: float
    l1: np.ndarray
    l2: np.ndarray


def solve_quadratics(
    problems: Quadratics, tolerance: float, factor: Cholesky, coefs: np.ndarray, neg_gradient: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The solutions and their duality gaps.

    `factor`, `coefs` and `neg_gradient` carry the warm start from call to call, and are updated in place.
    Between calls `neg_gradient` lacks the linear part, and so is `-gram @ coefs`.
    """
    solutions = np.empty(problems.l1.shape)
    gaps = np.empty(len(solutions))
    _solve(problems, tolerance, factor, np.arange(len(coefs)), coefs, neg_gradient, solutions, gaps)
    return solutions, gaps


@kernel(_nrt=False, fastmath=REORDER_SUMS)
def _solve(
    problems: Quadratics,
    tolerance: float,
    factor: Cholesky,
    slots: np.ndarray,
    coefs: np.ndarray,
    neg_gradient: np.ndarray,
    solutions: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """At each penalty, take exact steps on a growing active set until the duality gap is small enough."""
    size = len(coefs)
    extra_steps = 0
    for index in range(len(gaps)):
        linear = problems.linear[index]
        l1 = problems.l1[index]
        l2 = problems.l2[index]
        has_ridge = l2[size - 1] > 0
        for variable in range(size):
            neg_gradient[variable] += linear[variable]
        for step in range(MOST_STEPS):
            # The first step keeps the old active set, after which few variables enter in vain.
            if step > 0:
                extend(factor, problems.gram, slots, coefs, neg_gradient, l1, l2)
            newton_step(factor, coefs, neg_gradient, l1, l2, 1.0)
            if not has_ridge and 2 * factor.size[0] > max(size, MANY_VARIABLES):
                _gradient_from_inactive(problems.gram, linear, coefs, l1, factor.is_active, neg_gradient)
            else:
                _gradient_from_active(problems.gram, linear, coefs, neg_gradient)
            loss = problems.loss_at_zero
            for variable in range(size):
                loss -= 0.5 * coefs[variable] * (linear[variable] + neg_gradient[variable])
            loss = max(loss, 0.0)
            gaps[index] = duality_gap(coefs, neg_gradient, l1, l2, loss, loss)
            if gaps[index] <= allowed_gap(loss + penalty_of(coefs, l1, l2), tolerance):
                break
            # The factor holds the ridge of an earlier penalty. Renew it once that has cost as much.
            if step > 0 and has_ridge:
                extra_steps += 1
                if extra_steps * 50 > factor.size[0]:
                    clear(factor)
                    extra_steps = 0
        for variable in range(size):
            solutions[index, variable] = coefs[variable]
            neg_gradient[variable] -= linear[variable]


@vector_kernel
def _gradient_from_active(
    gram: np.ndarray, linear: np.ndarray, coefs: np.ndarray, neg_gradient: np.ndarray
) -> None:
    """Write `linear - gram @ coefs`, reading only the rows of the coefficients that are not zero."""
    copy(linear, neg_gradient)
    for variable in range(len(coefs)):
        coef = coefs[variable]
        if coef != 0:
            for other in range(len(coefs)):
                neg_gradient[other] -= coef * gram[variable, other]


@vector_kernel
def _gradient_from_inactive(
    gram: np.ndarray,
    linear: np.ndarray,
    coefs: np.ndarray,
    l1: np.ndarray,
    is_active: np.ndarray,
    neg_gradient: np.ndarray,
) -> None:
    """The same from the other rows: an exact step leaves each active variable's gradient at its penalty."""
    for variable in range(len(coefs)):
        if is_active[variable] and coefs[variable] != 0:
            neg_gradient[variable] = np.copysign(l1[variable], coefs[variable])
            continue
        total = linear[variable]
        for other in range(len(coefs)):
            total -= gram[variable, other] * coefs[other]
        neg_gradient[variable] = total
