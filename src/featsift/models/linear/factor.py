"""Exact steps on the variables that are not zero, through a Cholesky factor that grows and shrinks with them.

Coordinate descent needs thousands of passes where columns are correlated or nearly as many as the rows.
These steps do not mind either.
"""

from typing import Any, NamedTuple

import numpy as np

from featsift.models.linear.blas import LOWER, PLAIN, RIGHT, TRANSPOSED, potrf, syrk, trsm, vector_kernel
from featsift.models.linear.penalty import ROUNDING


class Factor(NamedTuple):
    upper: np.ndarray  # upper.T @ upper is the curvature among the members
    members: np.ndarray  # the variable at each position
    is_member: np.ndarray  # for each variable
    size: np.ndarray  # one number
    work: np.ndarray  # three rows of scratch
    status: np.ndarray  # LAPACK's
    # Added to the diagonal, so that dependent columns give a long step that ends when one of them is zero.
    damping: float


def empty_factor(size: int, precision: Any = np.float64) -> Factor:
    """For `size` variables, in the precision of the curvatures that it will be given."""
    # Rows of 2**k numbers would all fall on the same cache lines.
    return Factor(
        np.empty((size, size | 16), precision),
        np.empty(size, np.int64),
        np.zeros(size, np.bool_),
        np.zeros(1, np.int64),
        np.empty((3, size), precision),
        np.zeros(1, np.int32),
        1e-11 if precision == np.float64 else 1e-6,
    )


@vector_kernel
def is_wanted(coef: float, slope: float, l1: float) -> bool:
    """Whether a variable is in the model, or would lower the objective by entering."""
    return (coef != 0) | (abs(slope) > l1 + ROUNDING)


@vector_kernel
def extend(
    factor: Factor,
    gram: np.ndarray,
    slots: np.ndarray,
    coefs: np.ndarray,
    slopes: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
) -> None:
    """Make every wanted variable a member. Its curvatures are at `slots[variable]` in `gram`."""
    upper, members, is_member, size, _, status, damping = factor
    old = end = size[0]
    # Those already in the model go first: leaving is cheapest for the last members.
    for entering in range(2):
        for variable in range(len(coefs)):
            if (coefs[variable] == 0) != entering or is_member[variable]:
                continue
            if is_wanted(coefs[variable], slopes[variable], l1[variable]):
                members[end], is_member[variable] = variable, True
                end += 1
    size[0] = end
    if end == old:
        return
    added, stride = end - old, upper.shape[1]
    side, corner = (upper, old), (upper, old * stride + old)
    while damping < 10:
        for row in range(end):
            curvatures = gram[slots[members[row]]]
            for column in range(max(row, old), end):
                upper[row, column] = curvatures[slots[members[column]]]
            if row >= old:
                upper[row, row] += damping * (abs(upper[row, row]) + 1e-6) + l2[members[row]]
        if old:
            trsm((RIGHT, LOWER, TRANSPOSED, PLAIN, added, old, 1.0, (upper, 0), stride, side, stride))
            syrk((LOWER, PLAIN, added, old, -1.0, side, stride, 1.0, corner, stride))
        potrf((LOWER, added, corner, stride, (status, 0)))
        if status[0] == 0:
            break
        damping *= 100


@vector_kernel
def clear(factor: Factor) -> None:
    for position in range(factor.size[0]):
        factor.is_member[factor.members[position]] = False
    factor.size[0] = 0


@vector_kernel
def step(
    factor: Factor, coefs: np.ndarray, slopes: np.ndarray, l1: np.ndarray, l2: np.ndarray, stiffness: float
) -> None:
    """Move `coefs` to the minimum of the quadratic over the members. One that reaches zero leaves.

    The curvature is taken to be `stiffness` times the factor's.
    """
    upper, members, is_member, _, work, _, _ = factor
    size = factor.size[0]
    pull, move, signs = work[0], work[1], work[2]
    for position in range(size):
        variable = members[position]
        lead = coefs[variable] if coefs[variable] != 0 else slopes[variable]
        signs[position] = 0.0 if l1[variable] == 0 else 1.0 if lead > 0 else -1.0
        force = slopes[variable] - l1[variable] * signs[position] - l2[variable] * coefs[variable]
        pull[position] = force / stiffness
    for row in range(size):
        solved = pull[row] = pull[row] / upper[row, row]
        for column in range(np.uint64(row + 1), np.uint64(size)):
            pull[column] -= solved * upper[row, column]
    share = 0.0
    while share < 1:
        share, first_to_stop = 1.0, -1
        for row in range(size - 1, -1, -1):
            known = upper[row, row] - upper[row, row]  # zero, in the factor's precision
            for column in range(np.uint64(row + 1), np.uint64(size)):
                known += upper[row, column] * move[column]
            move[row] = (pull[row] - known) / upper[row, row]
            coef = coefs[members[row]]
            if signs[row] * (coef + share * move[row]) < 0:
                share, first_to_stop = abs(coef / move[row]), row
        if first_to_stop >= 0:
            share = min(share, 1 - 1e-16)
        for position in range(size):
            coefs[members[position]] += share * move[position]
            pull[position] *= 1 - share
        for position in range(size - 1, -1, -1):
            variable, sign = members[position], signs[position]
            if position == first_to_stop or (sign * move[position] < 0 and sign * coefs[variable] <= 0):
                coefs[variable], is_member[variable] = 0.0, False
                size -= 1
                _remove(upper, pull, position, size)
                for later in range(position, size):
                    members[later], signs[later] = members[later + 1], signs[later + 1]
    factor.size[0] = size


@vector_kernel
def _remove(upper: np.ndarray, pull: np.ndarray, position: int, size: int) -> None:
    """Cut out one column, and rotate the rows below it back to a triangle of `size`."""
    one, end = np.uint64(1), np.uint64(size)
    for row in range(position + 1):
        for column in range(np.uint64(position), end):
            upper[row, column] = upper[row, column + one]
    for row in range(position, size):
        top, bottom = upper[row], upper[row + 1]
        length = np.sqrt(top[row] * top[row] + bottom[row + 1] * bottom[row + 1])
        cosine, sine = top[row] / length, bottom[row + 1] / length
        for column in range(np.uint64(row), end):
            above, below = top[column], bottom[column + one]
            top[column], bottom[column] = cosine * above + sine * below, cosine * below - sine * above
        above, below = pull[row], pull[row + 1]
        pull[row], pull[row + 1] = cosine * above + sine * below, cosine * below - sine * above
