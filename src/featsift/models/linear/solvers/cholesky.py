"""Exact steps on the variables that are not zero, through a Cholesky factor that grows and shrinks with them.

Coordinate descent needs thousands of passes where columns are correlated or nearly as many as the rows.
These steps do not mind either. Inner loops count in unsigned numbers, without which they are not vectorised.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from featsift.models.linear.blas import LOWER, PLAIN, RIGHT, TRANSPOSED, potrf, syrk, trsm, vector_kernel
from featsift.models.linear.penalty import ROUNDING


class Cholesky(NamedTuple):
    upper: np.ndarray  # upper.T @ upper is the Hessian among the active variables
    active: np.ndarray  # the variable at each position
    is_active: np.ndarray  # for each variable
    size: np.ndarray  # one number: how many are active
    scratch: np.ndarray
    status: np.ndarray  # LAPACK's
    # Added to the diagonal, so that dependent columns give a long step that ends when one of them is zero.
    damping: float

    @classmethod
    def empty(cls, n_variables: int, precision: DTypeLike = np.float64) -> "Cholesky":
        """In the precision of the Hessian that it will be given."""
        return cls(
            # Rows of 2**k numbers would all fall on the same cache lines.
            upper=np.empty((n_variables, n_variables | 16), precision),
            active=np.empty(n_variables, np.int64),
            is_active=np.zeros(n_variables, np.bool_),
            size=np.zeros(1, np.int64),
            scratch=np.empty((3, n_variables), precision),
            status=np.zeros(1, np.int32),
            damping=1e-11 if precision == np.float64 else 1e-6,
        )


@vector_kernel
def is_wanted(coef: float, neg_gradient: float, l1: float) -> bool:
    """Whether a variable is in the model, or would lower the objective by entering."""
    return coef != 0 or abs(neg_gradient) > l1 + ROUNDING


@vector_kernel
def extend(
    factor: Cholesky,
    hessian: np.ndarray,
    slots: np.ndarray,
    coefs: np.ndarray,
    neg_gradient: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
) -> None:
    """Make every wanted variable active. Its row and column of `hessian` are at `slots[variable]`."""
    upper, active, is_active, size, _, status, damping = factor
    n_old = n_active = size[0]
    # Those already in the model go first: leaving is cheapest from the last positions.
    for is_entering in (False, True):
        for variable in range(len(coefs)):
            if is_active[variable] or (coefs[variable] == 0) != is_entering:
                continue
            if is_wanted(coefs[variable], neg_gradient[variable], l1[variable]):
                active[n_active] = variable
                is_active[variable] = True
                n_active += 1
    size[0] = n_active
    if n_active == n_old:
        return

    n_new = n_active - n_old
    stride = upper.shape[1]
    side = (upper, n_old)
    corner = (upper, n_old * stride + n_old)
    # Where rounding leaves the new corner indefinite, try again with more damping.
    while damping < 10:
        for row in range(n_active):
            hessian_row = hessian[slots[active[row]]]
            for column in range(max(row, n_old), n_active):
                upper[row, column] = hessian_row[slots[active[column]]]
            if row >= n_old:
                upper[row, row] += damping * (abs(upper[row, row]) + 1e-6) + l2[active[row]]
        if n_old:
            trsm((RIGHT, LOWER, TRANSPOSED, PLAIN, n_new, n_old, 1.0, (upper, 0), stride, side, stride))
            syrk((LOWER, PLAIN, n_new, n_old, -1.0, side, stride, 1.0, corner, stride))
        potrf((LOWER, n_new, corner, stride, (status, 0)))
        if status[0] == 0:
            break
        damping *= 100


@vector_kernel
def clear(factor: Cholesky) -> None:
    """Leave no variable active."""
    for position in range(factor.size[0]):
        factor.is_active[factor.active[position]] = False
    factor.size[0] = 0


@vector_kernel
def newton_step(
    factor: Cholesky,
    coefs: np.ndarray,
    neg_gradient: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
    hessian_scale: float,
) -> None:
    """Move `coefs` to the minimum of the quadratic over the active variables. One that reaches zero leaves.

    The Hessian is taken to be `hessian_scale` times the factor's.
    """
    upper, active, is_active, _, scratch, _, _ = factor
    size = factor.size[0]
    right_side = scratch[0]
    move = scratch[1]
    signs = scratch[2]
    for position in range(size):
        variable = active[position]
        direction = coefs[variable] if coefs[variable] != 0 else neg_gradient[variable]
        if l1[variable] == 0:
            signs[position] = 0.0
        else:
            signs[position] = 1.0 if direction > 0 else -1.0
        downhill = neg_gradient[variable] - l1[variable] * signs[position] - l2[variable] * coefs[variable]
        right_side[position] = downhill / hessian_scale

    # Forward substitution is done once: `_remove` keeps its result up to date.
    for row in range(size):
        solved = right_side[row] / upper[row, row]
        right_side[row] = solved
        for column in range(np.uint64(row + 1), np.uint64(size)):
            right_side[column] -= solved * upper[row, column]

    share = 0.0
    while share < 1:
        # Back substitution, noting the share of the move at which a coefficient first changes sign.
        share = 1.0
        first_to_stop = -1
        for row in range(size - 1, -1, -1):
            known = upper.dtype.type(0)
            for column in range(np.uint64(row + 1), np.uint64(size)):
                known += upper[row, column] * move[column]
            move[row] = (right_side[row] - known) / upper[row, row]
            coef = coefs[active[row]]
            if signs[row] * (coef + share * move[row]) < 0:
                share = abs(coef / move[row])
                first_to_stop = row
        if first_to_stop >= 0:
            share = min(share, 1 - 1e-16)
        for position in range(size):
            coefs[active[position]] += share * move[position]
            right_side[position] *= 1 - share

        for position in range(size - 1, -1, -1):
            variable = active[position]
            has_reached_zero = signs[position] * move[position] < 0 and signs[position] * coefs[variable] <= 0
            if position == first_to_stop or has_reached_zero:
                coefs[variable] = 0.0
                is_active[variable] = False
                size -= 1
                _remove(upper, right_side, position, size)
                for later in range(position, size):
                    active[later] = active[later + 1]
                    signs[later] = signs[later + 1]
    factor.size[0] = size


@vector_kernel
def _remove(upper: np.ndarray, right_side: np.ndarray, position: int, size: int) -> None:
    """Cut out one column, and turn the rows below it back into a triangle of `size` by Givens rotations."""
    one = np.uint64(1)
    end = np.uint64(size)
    for row in range(position + 1):
        for column in range(np.uint64(position), end):
            upper[row, column] = upper[row, column + one]
    for row in range(position, size):
        top, bottom = upper[row], upper[row + 1]
        length = np.sqrt(top[row] * top[row] + bottom[row + 1] * bottom[row + 1])
        cosine, sine = top[row] / length, bottom[row + 1] / length
        for column in range(np.uint64(row), end):
            above, below = top[column], bottom[column + one]
            top[column] = cosine * above + sine * below
            bottom[column] = cosine * below - sine * above
        above, below = right_side[row], right_side[row + 1]
        right_side[row] = cosine * above + sine * below
        right_side[row + 1] = cosine * below - sine * above
