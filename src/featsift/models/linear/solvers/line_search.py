"""A penalised fit on a working set, and the line search that `newton` and `descent` share."""

from typing import NamedTuple

import numpy as np

from featsift.models.linear.block import TermBlock, add_term, term_dot
from featsift.models.linear.losses import Loss, RowDerivatives, evaluate_in_kernel, loss_number
from featsift.models.linear.penalty import duality_gap, penalty_of
from featsift.runtime.jit import REORDER_SUMS, kernel

# Positions in `Iterate.figures`, an array because a kernel cannot assign to a field.
LOSS, OBJECTIVE, GAP = range(3)


class DataFit(NamedTuple):
    """The loss as a function of the variables in a working set."""

    loss_number: int
    has_constant_hessian: bool
    block: TermBlock
    targets: np.ndarray  # (outputs, rows)
    weights: np.ndarray  # they sum to 1
    terms: np.ndarray  # for each variable, its term in `block`
    outputs: np.ndarray  # for each variable

    @classmethod
    def create(
        cls,
        loss: Loss,
        block: TermBlock,
        targets: np.ndarray,
        weights: np.ndarray,
        terms: np.ndarray,
        outputs: np.ndarray,
    ) -> "DataFit":
        return cls(loss_number(loss), loss.has_constant_hessian, block, targets, weights, terms, outputs)


class Stretch(NamedTuple):
    """Some successive penalties, and room for what a solver finds at each."""

    l1: np.ndarray  # (penalties, variables)
    l2: np.ndarray
    step_ratios: np.ndarray
    coefs: np.ndarray  # (2 + penalties, variables): the two solutions that came before, then the new ones
    residuals: np.ndarray  # (penalties, outputs, rows), weighted
    gaps: np.ndarray

    @classmethod
    def create(
        cls, fit: DataFit, l1: np.ndarray, l2: np.ndarray, step_ratios: np.ndarray, last_two: np.ndarray
    ) -> "Stretch":
        coefs = np.vstack([last_two, np.empty(l1.shape)])
        return cls(l1, l2, step_ratios, coefs, np.empty((len(l1), *fit.targets.shape)), np.empty(len(l1)))


class Iterate(NamedTuple):
    """A solver's current coefficients, and all that follows from them."""

    coefs: np.ndarray
    neg_gradient: np.ndarray
    scores: np.ndarray  # (outputs, rows)
    score_change: np.ndarray  # scratch
    derivatives: RowDerivatives
    figures: np.ndarray

    @classmethod
    def at_zero(cls, fit: DataFit, loss: Loss) -> "Iterate":
        """Its loss is huge, so that the first line search takes its proposal in full."""
        return cls(
            coefs=np.zeros(len(fit.terms)),
            neg_gradient=np.zeros(len(fit.terms)),
            scores=np.zeros(fit.targets.shape),
            score_change=np.zeros(fit.targets.shape),
            derivatives=RowDerivatives.zeros(loss, *fit.targets.shape),
            figures=np.full(3, 1e300),
        )


@kernel(_nrt=False, fastmath=REORDER_SUMS)
def line_search(
    fit: DataFit, iterate: Iterate, proposal: np.ndarray, l1: np.ndarray, l2: np.ndarray
) -> float:
    """Move toward `proposal`, halving the move until the objective falls. Returns the share taken."""
    coefs, neg_gradient, scores, score_change, derivatives, figures = iterate
    n_outputs, n_rows = scores.shape
    # The gradient is computed afresh at the end, so until then its memory holds the move.
    move = neg_gradient
    for output in range(n_outputs):
        for row in range(n_rows):
            score_change[output, row] = 0.0
    for variable in range(len(coefs)):
        move[variable] = proposal[variable] - coefs[variable]
        if move[variable] != 0:
            add_term(fit.block, fit.terms[variable], move[variable], score_change[fit.outputs[variable]])

    objective_before = figures[LOSS] + penalty_of(coefs, l1, l2)
    share = 1.0
    share_in_scores = 0.0
    while True:
        for output in range(n_outputs):
            for row in range(n_rows):
                scores[output, row] += (share - share_in_scores) * score_change[output, row]
        share_in_scores = share
        if share < 1:
            for variable in range(len(coefs)):
                proposal[variable] = coefs[variable] + share * move[variable]
        loss, chi_square = evaluate_in_kernel(fit.loss_number, scores, fit.targets, fit.weights, derivatives)
        objective = loss + penalty_of(proposal, l1, l2)
        if objective <= objective_before * (1 + 1e-12) or share == 0:
            break
        share = share / 2 if share > 1e-6 else 0.0

    for variable in range(len(coefs)):
        coefs[variable] = proposal[variable]
        residuals = derivatives.residuals[fit.outputs[variable]]
        neg_gradient[variable] = term_dot(fit.block, fit.terms[variable], residuals)
    figures[LOSS] = loss
    figures[OBJECTIVE] = objective
    figures[GAP] = duality_gap(coefs, neg_gradient, l1, l2, loss, chi_square)
    return share


# With no `fastmath` of its own it would inherit its first caller's, and results would vary with that order.
@kernel(_nrt=False, fastmath=REORDER_SUMS)
def extrapolate(stretch: Stretch, index: int, proposal: np.ndarray) -> None:
    """A warm start for penalty `index`: carry on the last move, stopping each penalised variable at zero."""
    for variable in range(len(proposal)):
        latest = stretch.coefs[index + 1, variable]
        ahead = latest + stretch.step_ratios[index] * (latest - stretch.coefs[index, variable])
        if ahead * latest > 0 or stretch.l1[index, variable] == 0:
            proposal[variable] = ahead
        else:
            proposal[variable] = 0.0
