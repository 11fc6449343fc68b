"""Proximal Newton along a stretch of penalties, with exact steps. A Hessian is reused while it serves."""

from typing import Any, NamedTuple

import numpy as np

from featsift.models.linear.blas import PLAIN, TRANSPOSED, UPPER, gemm, syrk, vector_kernel
from featsift.models.linear.block import copy, multiply_term, term_dot
from featsift.models.linear.losses import RowDerivatives
from featsift.models.linear.penalty import allowed_gap, penalty_of
from featsift.models.linear.solvers.cholesky import Cholesky, clear, extend, is_wanted, newton_step
from featsift.models.linear.solvers.line_search import (
    GAP,
    OBJECTIVE,
    DataFit,
    Iterate,
    Stretch,
    extrapolate,
    line_search,
)
from featsift.runtime.jit import REORDER_SUMS, kernel

MOST_STEPS = 200
# Renewing the Hessian of this many variables costs about one step.
VARIABLES_PER_STEP = 35


class PartialHessian(NamedTuple):
    """The Hessian among the variables that have been given a slot, at one set of predictions.

    It is `weighted_terms @ weighted_terms.T`. Where the loss couples outputs it is minus that, except
    between variables of one output, where it comes from `row_hessians`.
    """

    matrix: np.ndarray  # (slots, slots)
    weighted_terms: np.ndarray  # (slots, rows): each variable's term times its output's `row_factors`
    row_factors: np.ndarray  # (outputs, rows)
    row_hessians: np.ndarray  # (outputs, rows), weighted
    scratch: np.ndarray  # for each row
    slots: np.ndarray  # for each variable, or -1
    variables: np.ndarray  # for each slot


def solve_by_newton(fit: DataFit, iterate: Iterate, stretch: Stretch, tolerance: float) -> None:
    """Fill in the solutions of `stretch`."""
    size = len(fit.terms)
    precision = fit.block.dense.dtype
    hessian = PartialHessian(
        # Rows of 2**k numbers would all fall on the same cache lines.
        matrix=np.empty((size, size | 8), precision),
        weighted_terms=np.empty((size, len(fit.weights)), precision),
        row_factors=np.empty(fit.targets.shape, precision),
        row_hessians=np.empty(fit.targets.shape, precision),
        scratch=np.empty(len(fit.weights), precision),
        slots=np.empty(size, np.int64),
        variables=np.empty(size, np.int64),
    )
    _solve(fit, iterate, stretch, tolerance, hessian, Cholesky.empty(size, precision), np.empty((3, size)))


@kernel(_nrt=False, fastmath=REORDER_SUMS)
def _solve(
    fit: DataFit,
    iterate: Iterate,
    stretch: Stretch,
    tolerance: float,
    hessian: PartialHessian,
    factor: Cholesky,
    scratch: np.ndarray,
) -> None:
    """At each penalty, alternate line searches and Newton steps until the duality gap is small enough."""
    coefs, neg_gradient, _, _, derivatives, figures = iterate
    proposal = scratch[0]
    move = scratch[1]
    old_neg_gradient = scratch[2]
    is_coupled = len(derivatives.coupling) > 0
    # Not a literal 0, for which `_give_slots` would be compiled a second time.
    n_slots: Any = np.int64(0)
    hessian_scale = 1.0
    extra_steps = 0  # since the factor was made, beyond the first at each penalty
    for index in range(len(stretch.gaps)):
        l1 = stretch.l1[index]
        l2 = stretch.l2[index]
        extrapolate(stretch, index, proposal)
        for step in range(MOST_STEPS):
            expected_change = penalty_of(coefs, l1, l2) - penalty_of(proposal, l1, l2)
            for variable in range(len(coefs)):
                move[variable] = proposal[variable] - coefs[variable]
                old_neg_gradient[variable] = neg_gradient[variable]
            share = line_search(fit, iterate, proposal, l1, l2)
            if figures[GAP] <= allowed_gap(figures[OBJECTIVE], tolerance):
                is_done = True
            else:
                # Not even a step from a fresh factor lowered the objective.
                is_done = step > 0 and share == 0 and extra_steps == 0

            if step > 0 and share == 1 and not fit.has_constant_hessian:
                # The gradient's change says how far off an old Hessian is, in the direction that matters.
                found_change = 0.0
                for variable in range(len(coefs)):
                    ridge = l2[variable] * move[variable]
                    before = old_neg_gradient[variable]
                    expected_change += move[variable] * (before + 0.5 * ridge)
                    found_change += move[variable] * (before - neg_gradient[variable] + ridge)
                if found_change > 0 and expected_change > 0:
                    hessian_scale = min(max(hessian_scale * found_change / expected_change, 0.5), 2.0)
            if is_done:
                break

            if step > 0:
                extra_steps += 1
            is_slow = (extra_steps - 1) * VARIABLES_PER_STEP > factor.size[0] or (step > 0 and share < 1)
            if n_slots == 0 or (is_slow and not fit.has_constant_hessian):
                _renew(hessian, fit.weights, derivatives)
                n_slots = 0
                hessian_scale = 1.0
            # The factor also holds the ridge of an earlier penalty.
            if n_slots == 0 or (is_slow and l2[len(l2) - 1] > 0):
                clear(factor)
                extra_steps = 0
            n_slots = _give_slots(fit, hessian, is_coupled, n_slots, coefs, neg_gradient, l1)
            extend(factor, hessian.matrix, hessian.slots, coefs, neg_gradient, l1, l2)
            copy(coefs, proposal)
            newton_step(factor, proposal, neg_gradient, l1, l2, hessian_scale)
        copy(coefs, stretch.coefs[index + 2])
        for output in range(len(fit.targets)):
            copy(derivatives.residuals[output], stretch.residuals[index, output])
        stretch.gaps[index] = figures[GAP]


@vector_kernel
def _renew(hessian: PartialHessian, weights: np.ndarray, derivatives: RowDerivatives) -> None:
    """Empty the slots, and take each row's Hessian from the current predictions."""
    for output in range(len(derivatives.hessians)):
        for row in range(len(weights)):
            # The floor keeps steps finite where every row is confidently predicted.
            row_hessian = weights[row] * max(derivatives.hessians[output, row], 1e-9)
            hessian.row_hessians[output, row] = row_hessian
            if len(derivatives.coupling):
                hessian.row_factors[output, row] = np.sqrt(weights[row]) * derivatives.coupling[output, row]
            else:
                hessian.row_factors[output, row] = np.sqrt(row_hessian)
    for variable in range(len(hessian.slots)):
        hessian.slots[variable] = -1


@vector_kernel
def _give_slots(
    fit: DataFit,
    hessian: PartialHessian,
    is_coupled: bool,
    n_old: int,
    coefs: np.ndarray,
    neg_gradient: np.ndarray,
    l1: np.ndarray,
) -> int:
    """Extend the Hessian to the wanted variables. Returns how many slots are then in use."""
    matrix, weighted_terms, row_factors, row_hessians, scratch, slots, variables = hessian
    is_needed = False
    for variable in range(len(coefs)):
        if slots[variable] < 0 and is_wanted(coefs[variable], neg_gradient[variable], l1[variable]):
            is_needed = True
    if not is_needed:
        return n_old

    n_slots = n_old
    for variable in range(len(coefs)):
        # Those that will soon be wanted come along, since one large product is cheaper than many small.
        is_near = coefs[variable] != 0 or abs(neg_gradient[variable]) >= 0.85 * l1[variable]
        if slots[variable] < 0 and is_near:
            slots[variable] = n_slots
            variables[n_slots] = variable
            factors = row_factors[fit.outputs[variable]]
            multiply_term(fit.block, fit.terms[variable], factors, weighted_terms[n_slots])
            n_slots += 1

    n_new = n_slots - n_old
    n_rows = weighted_terms.shape[1]
    stride = matrix.shape[1]
    sign = -1.0 if is_coupled else 1.0
    old = (weighted_terms, 0)
    new = (weighted_terms, n_old * n_rows)
    new_by_new = (matrix, n_old * stride + n_old)
    new_by_old = (matrix, n_old * stride)
    syrk((UPPER, TRANSPOSED, n_new, n_rows, sign, new, n_rows, 0.0, new_by_new, stride))
    gemm((TRANSPOSED, PLAIN, n_old, n_new, n_rows, sign, old, n_rows, new, n_rows, 0.0, new_by_old, stride))

    for slot in range(n_old, n_slots):
        output = fit.outputs[variables[slot]]
        if is_coupled:
            multiply_term(fit.block, fit.terms[variables[slot]], row_hessians[output], scratch)
        for other in range(slot + 1):
            if is_coupled and fit.outputs[variables[other]] == output:
                matrix[slot, other] = term_dot(fit.block, fit.terms[variables[other]], scratch)
            matrix[other, slot] = matrix[slot, other]
    return n_slots
