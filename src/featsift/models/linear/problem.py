"""One penalised fit on a working set, and the line search that every way of solving it shares.

A variable is one term's coefficient for one output. Term 0 is the intercept's column of ones.
"""

from typing import NamedTuple

import numpy as np

from featsift.models.linear.block import Block, add_term, term_dot
from featsift.models.linear.loss_codes import evaluate
from featsift.models.linear.penalty import duality_gap, penalty_of
from featsift.runtime.jit import REORDER_SUMS, kernel

# Positions in `Iterate.figures`.
LOSS, MISFIT, OBJECTIVE, GAP = range(4)


class Problem(NamedTuple):
    loss: int
    targets: np.ndarray  # (outputs, rows)
    weights: np.ndarray  # they sum to 1
    terms: np.ndarray  # for each variable
    outputs: np.ndarray  # for each variable


class Iterate(NamedTuple):
    coefs: np.ndarray
    slopes: np.ndarray  # minus the gradient of the loss
    per_row: np.ndarray  # (4, outputs, rows): scores, predictions, weighted residuals and scratch
    figures: np.ndarray


SCORES, PREDICTIONS, RESIDUALS, SCRATCH = range(4)


def iterate_at_zero(problem: Problem) -> Iterate:
    """Its loss is infinite, so that the first `advance` is taken in full."""
    size = len(problem.terms)
    return Iterate(np.zeros(size), np.zeros(size), np.zeros((4, *problem.targets.shape)), np.full(4, 1e300))


@kernel(_nrt=False, fastmath=REORDER_SUMS)
def advance(
    block: Block, problem: Problem, iterate: Iterate, proposal: np.ndarray, l1: np.ndarray, l2: np.ndarray
) -> float:
    """Move toward `proposal`, halving the move until the objective falls. Returns the share taken."""
    kind, targets, weights, terms, outputs = problem
    coefs, slopes, per_row, figures = iterate
    scores, change = per_row[SCORES], per_row[SCRATCH]
    for output in range(len(change)):
        for row in range(len(weights)):
            change[output, row] = 0.0
    for at in range(len(coefs)):
        # `slopes` holds the move until the search is over.
        slopes[at] = proposal[at] - coefs[at]
        if slopes[at] != 0:
            add_term(block, terms[at], slopes[at], change[outputs[at]])
    before = figures[LOSS] + penalty_of(coefs, l1, l2)
    share, taken = 1.0, 0.0
    while True:
        for output in range(len(change)):
            for row in range(len(weights)):
                scores[output, row] += (share - taken) * change[output, row]
        for at in range(len(coefs)):
            proposal[at] = proposal[at] if share == 1 else coefs[at] + share * slopes[at]
        loss, misfit = evaluate(kind, scores, targets, weights, per_row[PREDICTIONS], per_row[RESIDUALS])
        objective = loss + penalty_of(proposal, l1, l2)
        if objective <= before * (1 + 1e-12) or share == 0:
            break
        share, taken = share / 2 if share > 1e-6 else 0.0, share
    for at in range(len(coefs)):
        coefs[at] = proposal[at]
        slopes[at] = term_dot(block, terms[at], per_row[RESIDUALS, outputs[at]])
    figures[LOSS], figures[MISFIT], figures[OBJECTIVE] = loss, misfit, objective
    figures[GAP] = duality_gap(coefs, slopes, l1, l2, loss, misfit)
    return share


@kernel(_nrt=False)
def extrapolate(solutions: np.ndarray, reach: float, l1: np.ndarray, proposal: np.ndarray) -> None:
    """Carry on `reach` times the move between the first two `solutions`, stopping each variable at zero."""
    for at in range(len(proposal)):
        latest = solutions[1, at]
        ahead = latest + reach * (latest - solutions[0, at])
        proposal[at] = ahead if ahead * latest > 0 or l1[at] == 0 else 0.0
