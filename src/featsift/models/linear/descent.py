"""Proximal Newton by coordinate descent, for working sets too large or too sparse for a Cholesky factor.

In each row the curvature is `diag(heights) - outer(heights, shares)`. `shares` has no rows unless the loss is
multinomial, where the classes compete.
"""

import numpy as np

from featsift.models.linear.block import Block, add_term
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

MOST_STEPS = 100
MOST_ROUNDS = 8
PASSES_PER_ROUND = 6


def solve_by_descent(
    block: Block,
    problem: Problem,
    iterate: Iterate,
    penalties: tuple[np.ndarray, np.ndarray, np.ndarray],
    tolerance: float,
    answers: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """The same job as `solve_exactly`."""
    solutions, residuals, gaps = answers
    figures = iterate.figures
    for index, (l1, l2, reach) in enumerate(zip(*penalties, strict=True)):
        proposal = np.empty(len(l1))
        extrapolate(solutions[index:], reach, l1, proposal)
        for count in range(MOST_STEPS):
            share = advance(block, problem, iterate, proposal, l1, l2)
            allowed = allowed_gap(figures[OBJECTIVE], tolerance)
            if figures[GAP] <= allowed or (count and share == 0):
                break
            # The gap falls with the slopes, and a pass's gain with their square.
            wanted_gain = np.clip(0.3 * allowed / figures[GAP], 0.03, 0.3) ** 2
            proposal = _minimise_model(block, problem, iterate, l1, l2, wanted_gain)
        solutions[index + 2], residuals[index] = iterate.coefs, iterate.per_row[RESIDUALS]
        gaps[index] = figures[GAP]


def _minimise_model(
    block: Block, problem: Problem, iterate: Iterate, l1: np.ndarray, l2: np.ndarray, wanted_gain: float
) -> np.ndarray:
    """Descend until a pass gains only the share `wanted_gain` of what the first did."""
    predicted = iterate.per_row[PREDICTIONS]
    shares = predicted if problem.loss == MULTINOMIAL else predicted[:0]
    if problem.loss == MULTINOMIAL:
        heights = problem.weights * predicted
    elif problem.loss == LOGISTIC:
        heights = problem.weights * predicted * (1 - predicted)
    else:
        heights = np.tile(problem.weights, (len(predicted), 1))
    chosen = np.flatnonzero((iterate.coefs != 0) | (np.abs(iterate.slopes) > 0.98 * l1))
    terms, outputs, start, slopes, l1, l2 = (
        array[chosen] for array in (problem.terms, problem.outputs, iterate.coefs, iterate.slopes, l1, l2)
    )
    if problem.loss != SQUARED:
        # A rare term's curvature can be nearly nothing where its rows are confidently classified. This pull
        # toward the start keeps its move to a few log odds, and fades as the slopes reach their penalties.
        counts = np.r_[np.full(len(block.dense), heights.shape[1]), np.diff(block.starts)][terms]
        misses = np.abs(np.where(start == 0, np.abs(slopes) - l1, slopes - l1 * np.sign(start) - l2 * start))
        damping = (0.3 * misses + 0.01 * l1) * np.sqrt(heights.shape[1] / np.maximum(counts, 1))
        slopes, l2 = slopes + damping * start, l2 + damping
    curvatures = np.empty(len(chosen))
    _own_curvatures(block, terms, outputs, heights * (1 - shares) if len(shares) else heights, curvatures)

    # One vector to extrapolate: the coefficients, the changes of the scores, and their mean over classes.
    n_rows, size = heights.shape[1], len(chosen)
    history = np.zeros((PASSES_PER_ROUND + 1, size + heights.size + n_rows * bool(len(shares))))
    history[0, :size] = start

    def parts(state: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return (
            state[:size],
            state[size : size + heights.size].reshape(-1, n_rows),
            state[size + heights.size :],
        )

    def value(state: np.ndarray) -> float:
        coefs, change, mean = parts(state)
        bend = np.vdot(heights * change, change - mean if len(mean) else change)
        return 0.5 * bend - slopes @ (coefs - start) + penalty_of(coefs, l1, l2)

    enough = 0.0
    for count in range(MOST_ROUNDS * PASSES_PER_ROUND):
        at = count % PASSES_PER_ROUND + 1
        if count and at == 1:
            leap = _anderson_weights(history[:, :size]) @ history[1:]
            history[0] = leap if value(leap) < value(history[-1]) else history[-1]
        history[at] = history[at - 1]
        gain = sweep(block, terms, outputs, heights, shares, curvatures, slopes, l1, l2, *parts(history[at]))
        enough = enough or gain * wanted_gain
        if gain <= enough:
            break
    proposal = iterate.coefs.copy()
    proposal[chosen] = history[at, :size]
    return proposal


def _anderson_weights(history: np.ndarray) -> np.ndarray:
    """The mixture of the iterates whose moves most nearly cancel."""
    moves = np.diff(history, axis=0)
    products = moves @ moves.T
    products /= products.trace() + 1e-300
    weights = np.linalg.solve(products + 1e-12 * np.eye(len(moves)), np.ones(len(moves)))
    return weights / weights.sum()


@kernel(_nrt=False, fastmath=REORDER_SUMS)
def _own_curvatures(
    block: Block, terms: np.ndarray, outputs: np.ndarray, heights: np.ndarray, curvatures: np.ndarray
) -> None:
    dense, starts, rows, values = block
    for variable in range(len(terms)):
        term, height, total = terms[variable], heights[outputs[variable]], 1e-12
        if term < len(dense):
            for row in range(len(height)):
                total += dense[term, row] * dense[term, row] * height[row]
        else:
            for at in range(np.uint64(starts[term - len(dense)]), np.uint64(starts[term - len(dense) + 1])):
                total += values[at] * values[at] * height[rows[at]]
        curvatures[variable] = total


@kernel(_nrt=False, fastmath=REORDER_SUMS)
def sweep(
    block: Block,
    terms: np.ndarray,
    outputs: np.ndarray,
    heights: np.ndarray,
    shares: np.ndarray,
    curvatures: np.ndarray,
    slopes: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
    coefs: np.ndarray,
    changes: np.ndarray,
    mean_change: np.ndarray,
) -> float:
    """Set each variable in turn to its best value. Returns about twice the fall in the objective."""
    dense, starts, rows, values = block
    is_coupled, gain = len(shares) > 0, 0.0
    for variable in range(len(terms)):
        term, output = terms[variable], outputs[variable]
        height, change, slope = heights[output], changes[output], slopes[variable]
        first = last = np.uint64(0)
        if term < len(dense):
            for row in range(len(change)):
                moved = change[row] - mean_change[row] if is_coupled else change[row]
                slope -= dense[term, row] * height[row] * moved
        else:
            first, last = np.uint64(starts[term - len(dense)]), np.uint64(starts[term - len(dense) + 1])
            for at in range(first, last):
                moved = change[rows[at]] - mean_change[rows[at]] if is_coupled else change[rows[at]]
                slope -= values[at] * height[rows[at]] * moved
        pull = slope + curvatures[variable] * coefs[variable]
        best = np.copysign(max(abs(pull) - l1[variable], 0.0), pull) / (curvatures[variable] + l2[variable])
        move = best - coefs[variable]
        if move == 0:
            continue
        coefs[variable] = best
        gain += curvatures[variable] * move * move
        add_term(block, term, move, change)
        if is_coupled and term < len(dense):
            for row in range(len(change)):
                mean_change[row] += move * dense[term, row] * shares[output, row]
        elif is_coupled:
            for at in range(first, last):
                mean_change[rows[at]] += move * values[at] * shares[output, rows[at]]
    return gain
