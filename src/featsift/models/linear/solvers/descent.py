"""Proximal Newton by coordinate descent, for working sets too large or too sparse for a Cholesky factor."""

from typing import NamedTuple

import numpy as np

from featsift.models.linear.block import TermBlock, add_term, stored_range
from featsift.models.linear.penalty import allowed_gap, penalty_of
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

MOST_STEPS = 100
MOST_SWEEPS = 48
SWEEPS_PER_EXTRAPOLATION = 6


class QuadraticModel(NamedTuple):
    """The loss to second order about `start`, in the variables that may move.

    A row's Hessian is `diag(row_weights) - outer(row_weights, coupling)`.
    """

    terms: np.ndarray
    outputs: np.ndarray
    start: np.ndarray
    neg_gradient: np.ndarray
    hessian_diagonal: np.ndarray
    l1: np.ndarray
    l2: np.ndarray
    row_weights: np.ndarray  # (outputs, rows)
    coupling: np.ndarray  # as in `RowDerivatives`


def solve_by_descent(fit: DataFit, iterate: Iterate, stretch: Stretch, tolerance: float) -> None:
    """Fill in the solutions of `stretch`."""
    figures = iterate.figures
    for index, (l1, l2) in enumerate(zip(stretch.l1, stretch.l2, strict=True)):
        proposal = np.empty(len(l1))
        extrapolate(stretch, index, proposal)
        for step in range(MOST_STEPS):
            share = line_search(fit, iterate, proposal, l1, l2)
            allowed = allowed_gap(figures[OBJECTIVE], tolerance)
            if figures[GAP] <= allowed or (step > 0 and share == 0):
                break
            # The gap falls with the gradient, and a sweep's gain with its square.
            wanted_gain = np.clip(0.3 * allowed / figures[GAP], 0.03, 0.3) ** 2
            movable = np.flatnonzero((iterate.coefs != 0) | (np.abs(iterate.neg_gradient) > 0.98 * l1))
            model = _quadratic_model(fit, iterate, movable, l1[movable], l2[movable])
            proposal = iterate.coefs.copy()
            proposal[movable] = _minimise(fit.block, model, wanted_gain)
        stretch.coefs[index + 2] = iterate.coefs
        stretch.residuals[index] = iterate.derivatives.residuals
        stretch.gaps[index] = figures[GAP]


def _quadratic_model(
    fit: DataFit, iterate: Iterate, variables: np.ndarray, l1: np.ndarray, l2: np.ndarray
) -> QuadraticModel:
    terms = fit.terms[variables]
    outputs = fit.outputs[variables]
    start = iterate.coefs[variables]
    neg_gradient = iterate.neg_gradient[variables]
    if not fit.has_constant_hessian:
        # A rare term's Hessian can be nearly nothing where its rows are confidently predicted. A ridge
        # toward the start keeps its move to a few log odds, and fades as the optimum comes near.
        if_zero = np.abs(neg_gradient) - l1
        if_active = neg_gradient - l1 * np.sign(start) - l2 * start
        violations = np.abs(np.where(start == 0, if_zero, if_active))
        rarity = len(fit.weights) / np.maximum(fit.block.stored_counts()[terms], 1)
        damping = (0.3 * violations + 0.01 * l1) * np.sqrt(rarity)
        neg_gradient = neg_gradient + damping * start
        l2 = l2 + damping

    row_hessians = fit.weights * iterate.derivatives.hessians
    diagonal = np.empty(len(variables))
    _hessian_diagonal(fit.block, terms, outputs, row_hessians, diagonal)
    coupling = iterate.derivatives.coupling
    row_weights = fit.weights * coupling if len(coupling) else row_hessians
    return QuadraticModel(terms, outputs, start, neg_gradient, diagonal, l1, l2, row_weights, coupling)


def _minimise(block: TermBlock, model: QuadraticModel, wanted_gain: float) -> np.ndarray:
    """Sweep, with Anderson acceleration, until one gains only the share `wanted_gain` of the first's gain."""
    n_variables = len(model.start)
    state_size = n_variables + model.row_weights.size
    if len(model.coupling):
        state_size += model.coupling.shape[1]
    states = np.zeros((SWEEPS_PER_EXTRAPOLATION + 1, state_size))
    states[0, :n_variables] = model.start

    enough_gain = 0.0
    for count in range(MOST_SWEEPS):
        latest = count % SWEEPS_PER_EXTRAPOLATION + 1
        if count > 0 and latest == 1:
            extrapolated = _anderson_weights(states[:, :n_variables]) @ states[1:]
            is_better = _objective(model, extrapolated) < _objective(model, states[-1])
            states[0] = extrapolated if is_better else states[-1]
        states[latest] = states[latest - 1]
        gain = _sweep(block, model, *_unpack(model, states[latest]))
        if count == 0:
            enough_gain = gain * wanted_gain
        if gain <= enough_gain:
            break
    return states[latest, :n_variables]


def _unpack(model: QuadraticModel, state: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A state is one vector, to be extrapolated as a whole.

    It holds the coefficients, the change of the scores, and that change's mean over coupled outputs.
    """
    start = len(model.start)
    end = start + model.row_weights.size
    return state[:start], state[start:end].reshape(model.row_weights.shape), state[end:]


def _objective(model: QuadraticModel, state: np.ndarray) -> float:
    coefs, change, mean_change = _unpack(model, state)
    relative_change = change - mean_change if len(model.coupling) else change
    second_order = 0.5 * np.vdot(model.row_weights * change, relative_change)
    return second_order - model.neg_gradient @ (coefs - model.start) + penalty_of(coefs, model.l1, model.l2)


def _anderson_weights(iterates: np.ndarray) -> np.ndarray:
    """The mixture of the iterates whose moves most nearly cancel."""
    moves = np.diff(iterates, axis=0)
    products = moves @ moves.T
    products /= products.trace() + 1e-300
    weights = np.linalg.solve(products + 1e-12 * np.eye(len(moves)), np.ones(len(moves)))
    return weights / weights.sum()


@kernel(_nrt=False, fastmath=REORDER_SUMS)
def _hessian_diagonal(
    block: TermBlock, terms: np.ndarray, outputs: np.ndarray, row_hessians: np.ndarray, out: np.ndarray
) -> None:
    """Write each variable's sum of its squared term times its output's `row_hessians`."""
    dense, _, rows, values = block
    for variable in range(len(terms)):
        term = terms[variable]
        hessians = row_hessians[outputs[variable]]
        total = 1e-12
        if term < len(dense):
            for row in range(len(hessians)):
                total += dense[term, row] * dense[term, row] * hessians[row]
        else:
            first, end = stored_range(block, term)
            for entry in range(first, end):
                total += values[entry] * values[entry] * hessians[rows[entry]]
        out[variable] = total


@kernel(_nrt=False, fastmath=REORDER_SUMS)
def _sweep(
    block: TermBlock, model: QuadraticModel, coefs: np.ndarray, changes: np.ndarray, mean_change: np.ndarray
) -> float:
    """Set each variable in turn to its best value. Returns about twice the fall in the objective."""
    dense, _, rows, values = block
    is_coupled = len(model.coupling) > 0
    gain = 0.0
    for variable in range(len(coefs)):
        term = model.terms[variable]
        output = model.outputs[variable]
        weights = model.row_weights[output]
        change = changes[output]
        neg_gradient = model.neg_gradient[variable]
        first = end = np.uint64(0)
        if term < len(dense):
            for row in range(len(change)):
                moved = change[row] - mean_change[row] if is_coupled else change[row]
                neg_gradient -= dense[term, row] * weights[row] * moved
        else:
            first, end = stored_range(block, term)
            for entry in range(first, end):
                moved = change[rows[entry]] - mean_change[rows[entry]] if is_coupled else change[rows[entry]]
                neg_gradient -= values[entry] * weights[rows[entry]] * moved

        hessian = model.hessian_diagonal[variable]
        unshrunk = neg_gradient + hessian * coefs[variable]
        soft_thresholded = np.copysign(max(abs(unshrunk) - model.l1[variable], 0.0), unshrunk)
        best = soft_thresholded / (hessian + model.l2[variable])
        move = best - coefs[variable]
        if move == 0:
            continue
        coefs[variable] = best
        gain += hessian * move * move
        add_term(block, term, move, change)
        if is_coupled and term < len(dense):
            for row in range(len(change)):
                mean_change[row] += move * dense[term, row] * model.coupling[output, row]
        elif is_coupled:
            for entry in range(first, end):
                mean_change[rows[entry]] += move * values[entry] * model.coupling[output, rows[entry]]
    return gain
