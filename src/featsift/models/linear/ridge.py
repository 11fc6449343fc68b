"""Ridge regression in every fold at once, at the penalty with the least held-out loss."""

from collections.abc import Iterator

import numpy as np

from featsift.models.cross_fitting import CrossFit, Folds
from featsift.models.linear.term_matrix import TermMatrix

# Times terms over rows. The first suits a faint signal, the last a nearly exact one.
PENALTIES = (64, 16, 4, 1, 1 / 4, 1 / 16, 1e-2, 1e-3, 1e-5)
# Up to this many terms, solving exactly is quicker than conjugate gradients.
FEW_TERMS = 40
# A descent ends when a step, or a smaller penalty, gains less than this share of the loss.
LEAST_GAIN = 1e-3

# Each fold's coefficients and residuals, at one penalty after another.
Solutions = Iterator[tuple[np.ndarray, np.ndarray]]


def fit_ridge(terms: TermMatrix, outputs: np.ndarray, folds: Folds, allowed: np.ndarray) -> CrossFit:
    """`outputs` is outputs by rows, of a size near 1. `allowed` marks the terms that each fold may use."""
    residuals = folds.centred(outputs)
    errors = folds.held_out(residuals)
    least_loss = folds.loss(errors)
    best = CrossFit(outputs - errors, np.zeros(allowed.shape))
    if len(terms) == 0:
        return best

    # A rare level is left at its natural small size, so that it is shrunk the most.
    sparse_sizes = np.minimum(4 * np.diff(terms.sparse.indptr) / terms.n_rows, 1)
    sizes = np.concatenate([np.ones(len(terms.dense)), sparse_sizes])
    scales = np.where(allowed, np.sqrt(sizes), 0).astype(np.float32)[:, None]
    row_shares = (folds.training_weights / folds.training_weights.sum(axis=1, keepdims=True))[:, None]
    n_training_rows = np.count_nonzero(folds.training_weights[0])
    terms_per_row = np.maximum(np.square(scales).sum(axis=2, keepdims=True), 1) / n_training_rows
    penalties = [terms_per_row * np.float32(factor) for factor in PENALTIES]

    solve = _solve_exactly if len(terms) <= FEW_TERMS else _solve_by_conjugate_gradients
    for step, (coefs, left) in enumerate(solve(terms, residuals, row_shares, scales, penalties)):
        errors = folds.held_out(left)
        loss = folds.loss(errors)
        is_last = step >= 2 and loss > (1 - LEAST_GAIN) * least_loss
        if loss < least_loss or step == 0:
            least_loss = loss
            best = CrossFit(outputs - errors, np.square(coefs * scales).sum(axis=1))
        if is_last:
            break
    return best


def _solve_exactly(
    terms: TermMatrix, outputs: np.ndarray, row_shares: np.ndarray, scales: np.ndarray, penalties: list
) -> Solutions:
    design = terms.gather(np.arange(len(terms)))
    design = (design - (row_shares[:, 0] @ design.T)[:, :, None]) * scales.mT
    weighted = design * row_shares
    gram = (weighted @ design.mT).astype(np.float64)
    products = weighted @ outputs.mT
    for penalty in penalties:
        # The floor keeps single precision's rounding from making the system singular.
        coefs = np.linalg.solve(gram + (penalty + 1e-6) * np.eye(len(terms)), products).mT.astype(np.float32)
        yield coefs, outputs - coefs @ design


def _solve_by_conjugate_gradients(
    terms: TermMatrix, outputs: np.ndarray, row_shares: np.ndarray, scales: np.ndarray, penalties: list
) -> Solutions:
    """Each penalty starts from the solution at the one before."""
    residuals = outputs.copy()
    coefs = np.zeros((*outputs.shape[:2], len(terms)), np.float32)

    def downhill(penalty: np.ndarray) -> np.ndarray:
        products = terms.products((residuals * row_shares).reshape(-1, terms.n_rows))
        return products.reshape(coefs.shape) * scales - penalty * coefs

    for penalty in penalties:
        gradient = downhill(penalty)
        direction = gradient
        for _ in range(12):
            moves = terms.combine((direction * scales).reshape(-1, len(terms))).reshape(residuals.shape)
            moves -= _dots(moves, row_shares)
            squared_norm = _dots(gradient, gradient)
            curvature = _dots(moves * moves, row_shares) + penalty * _dots(direction, direction)
            step = squared_norm / (curvature + 1e-30)
            coefs += step * direction
            residuals -= step * moves
            if (step * squared_norm).sum() <= LEAST_GAIN / 2 * _dots(residuals * residuals, row_shares).sum():
                break
            gradient = downhill(penalty)
            direction = gradient + _dots(gradient, gradient) / (squared_norm + 1e-30) * direction
        yield coefs, residuals


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.vecdot(first, second)[..., None]


def as_probabilities(fitted: np.ndarray, indicators: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """From held-out least-squares fits of the classes' indicators, as in discriminant analysis.

    All three end in rows. A slope, and an offset for each class, are fitted by Newton's method on the rows
    that have weight; the weights sum to 1.
    """
    priors = (indicators @ weights)[:, None].clip(1e-9)
    lifts = np.where(priors > 1e-9, fitted / priors - 1, 0)
    observed = (lifts * indicators).sum(axis=0) @ weights
    offsets = np.log(priors)
    slope = 0.5
    for _ in range(10):
        logits = slope * lifts + offsets
        probabilities = np.exp(logits - logits.max(axis=0))
        probabilities /= probabilities.sum(axis=0)
        weighted_lifts = probabilities * lifts
        expected = weighted_lifts.sum(axis=0)
        hessian = ((weighted_lifts * lifts).sum(axis=0) - expected**2) @ weights
        step = float((observed - expected @ weights) / (hessian + 1e-9))
        corrections = np.log(priors / (probabilities @ weights)[:, None].clip(1e-9))
        if abs(step) < 0.02 * slope and np.abs(corrections).max() < 0.02:
            break
        slope = min(max(slope + step, slope / 2), slope * 1.6)
        offsets += corrections
    return probabilities
