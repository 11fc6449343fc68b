"""Proximal Newton along a stretch of penalties, with exact steps. The curvature is reused while it serves."""

from typing import NamedTuple

import numpy as np

from featsift.models.linear.blas import PLAIN, TRANSPOSED, UPPER, gemm, syrk, vector_kernel
from featsift.models.linear.block import Block, copy, term_dot
from featsift.models.linear.factor import Factor, clear, empty_factor, extend, is_wanted, step
from featsift.models.linear.loss_codes import LOGISTIC, MULTINOMIAL, SQUARED
from featsift.models.linear.penalty import allowed_gap, penalty_of
from featsift.models.linear.problem import (
    GAP,
    OBJECTIVE,
    PREDICTIONS,
    RESIDUALS,
    Iterate,
    Problem,
    advance,
    extrapolate,
)
from featsift.runtime.jit import REORDER_SUMS, kernel

MOST_STEPS = 200
# Renewing the curvature of this many variables costs about one step.
VARIABLES_PER_STEP = 35
LEAST_CURVATURE = 1e-9
SOON_WANTED = 0.85


class Curvature(NamedTuple):
    """The Hessian among the variables that have been given a slot, at one set of predictions."""

    gram: np.ndarray  # (slots, slots)
    weighted: np.ndarray  # (slots, rows): each variable's term times its output's `roots`
    roots: np.ndarray  # (outputs, rows)
    heights: np.ndarray  # (outputs + 1, rows): the curvature within a class, and a row of scratch
    slots: np.ndarray  # for each variable, or -1
    holders: np.ndarray  # the variable in each slot


def solve_exactly(
    block: Block,
    problem: Problem,
    iterate: Iterate,
    penalties: tuple[np.ndarray, np.ndarray, np.ndarray],
    tolerance: float,
    answers: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Takes (l1, l2, reach) for each penalty, and fills in (solutions, residuals, gaps).

    `solutions` has two more rows, at its head: the solutions that came before, the latest of them second.
    """
    size, (n_outputs, n_rows) = len(problem.terms), problem.targets.shape
    precision = block.dense.dtype
    curvature = Curvature(
        np.empty((size, size | 8), precision),
        np.empty((size, n_rows), precision),
        np.empty((n_outputs, n_rows), precision),
        np.empty((n_outputs + 1, n_rows), precision),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
    )
    factor = empty_factor(size, precision)
    _solve(block, problem, iterate, *penalties, tolerance, curvature, factor, np.empty((3, size)), *answers)


@kernel(_nrt=False, fastmath=REORDER_SUMS)
def _solve(
    block: Block,
    problem: Problem,
    iterate: Iterate,
    l1s: np.ndarray,
    l2s: np.ndarray,
    reaches: np.ndarray,
    tolerance: float,
    curvature: Curvature,
    factor: Factor,
    work: np.ndarray,
    solutions: np.ndarray,
    residuals: np.ndarray,
    gaps: np.ndarray,
) -> None:
    coefs, slopes, per_row, figures = iterate
    proposal, moves, old_slopes, stiffness = work[0], work[1], work[2], 1.0
    # Not a literal 0, for which `_give_slots` would be compiled a second time.
    n_slots, slow_steps, is_stale = len(gaps[:0]), 0, True
    for index in range(len(l1s)):
        l1, l2 = l1s[index], l2s[index]
        extrapolate(solutions[index:], reaches[index], l1, proposal)
        for count in range(MOST_STEPS):
            expected = penalty_of(coefs, l1, l2) - penalty_of(proposal, l1, l2)
            for at in range(len(coefs)):
                moves[at], old_slopes[at] = proposal[at] - coefs[at], slopes[at]
            share = advance(block, problem, iterate, proposal, l1, l2)
            if count and share == 1 and problem.loss != SQUARED:
                # The change in the slopes says how far off an old Hessian is, in the direction that matters.
                found = 0.0
                for at in range(len(coefs)):
                    expected += moves[at] * (old_slopes[at] + 0.5 * l2[at] * moves[at])
                    found += moves[at] * (old_slopes[at] - slopes[at] + l2[at] * moves[at])
                if found > 0 and expected > 0:
                    stiffness = min(max(stiffness * found / expected, 0.5), 2.0)
            if figures[GAP] <= allowed_gap(figures[OBJECTIVE], tolerance):
                break
            if count and share == 0 and slow_steps == 0:
                break
            slow_steps += count > 0
            is_slow = (slow_steps - 1) * VARIABLES_PER_STEP > factor.size[0] or (count > 0 and share < 1)
            if is_stale or (is_slow and problem.loss != SQUARED):
                _renew(problem, per_row[PREDICTIONS], curvature)
                n_slots, stiffness = 0, 1.0
            if n_slots == 0 or (is_slow and l2[len(l2) - 1] > 0):
                clear(factor)
                slow_steps, is_stale = 0, False
            n_slots = _give_slots(block, problem, curvature, n_slots, coefs, slopes, l1)
            extend(factor, curvature.gram, curvature.slots, coefs, slopes, l1, l2)
            copy(coefs, proposal)
            step(factor, proposal, slopes, l1, l2, stiffness)
        copy(coefs, solutions[index + 2])
        for output in range(len(problem.targets)):
            copy(per_row[RESIDUALS, output], residuals[index, output])
        gaps[index] = figures[GAP]


@vector_kernel
def _renew(problem: Problem, predictions: np.ndarray, curvature: Curvature) -> None:
    for output in range(len(predictions)):
        for row in range(len(problem.weights)):
            weight, share = problem.weights[row], predictions[output, row]
            height = weight * max(share * (1 - share), LEAST_CURVATURE)
            root = np.sqrt(height if problem.loss == LOGISTIC else weight)
            curvature.heights[output, row] = height
            curvature.roots[output, row] = root * share if problem.loss == MULTINOMIAL else root
    for variable in range(len(curvature.slots)):
        curvature.slots[variable] = -1


@vector_kernel
def _write_product(block: Block, term: int, factors: np.ndarray, out: np.ndarray) -> None:
    dense, starts, rows, values = block
    if term < len(dense):
        for row in range(len(out)):
            out[row] = dense[term, row] * factors[row]
        return
    for row in range(len(out)):
        out[row] = 0
    for at in range(starts[term - len(dense)], starts[term - len(dense) + 1]):
        out[rows[at]] = values[at] * factors[rows[at]]


@vector_kernel
def _give_slots(
    block: Block,
    problem: Problem,
    curvature: Curvature,
    old: int,
    coefs: np.ndarray,
    slopes: np.ndarray,
    l1: np.ndarray,
) -> int:
    """Extend the Hessian to the wanted variables. Returns how many slots are then in use."""
    gram, weighted, roots, heights, slots, holders = curvature
    terms, outputs = problem.terms, problem.outputs
    is_needed = False
    for variable in range(len(coefs)):
        is_needed |= slots[variable] < 0 and is_wanted(coefs[variable], slopes[variable], l1[variable])
    if not is_needed:
        return old
    end, n_rows, stride = old, weighted.shape[1], gram.shape[1]
    for variable in range(len(coefs)):
        # Those that will soon be wanted come along, since one large product is cheaper than many small.
        if slots[variable] < 0 and (
            coefs[variable] != 0 or abs(slopes[variable]) >= SOON_WANTED * l1[variable]
        ):
            slots[variable], holders[end] = end, variable
            _write_product(block, terms[variable], roots[outputs[variable]], weighted[end])
            end += 1
    sign = -1.0 if problem.loss == MULTINOMIAL else 1.0
    added, new = end - old, (weighted, old * n_rows)
    syrk((UPPER, TRANSPOSED, added, n_rows, sign, new, n_rows, 0.0, (gram, old * stride + old), stride))
    side = (gram, old * stride)
    gemm((TRANSPOSED, PLAIN, old, added, n_rows, sign, (weighted, 0), n_rows, new, n_rows, 0.0, side, stride))
    scratch = heights[len(heights) - 1]
    for slot in range(old, end):
        output = outputs[holders[slot]]
        if problem.loss == MULTINOMIAL:
            _write_product(block, terms[holders[slot]], heights[output], scratch)
        for other in range(slot + 1):
            if problem.loss == MULTINOMIAL and outputs[holders[other]] == output:
                gram[slot, other] = term_dot(block, terms[holders[other]], scratch)
            gram[other, slot] = gram[slot, other]
    return end
