"""Plain fits on a few dense terms: least squares, Newton's method for any loss, and forward selection."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from featsift.models.linear.losses import Loss

# Only keeps the coefficients of standardised terms finite where they part the classes perfectly.
TINY_RIDGE = 1e-5


def fit_unpenalised(
    loss: Loss, terms: np.ndarray, targets: np.ndarray, weights: np.ndarray, start: np.ndarray | None = None
) -> np.ndarray:
    """Coefficients, outputs by terms, from standardised terms by rows and targets as outputs by rows.

    There is no intercept unless a term is constant. Newton's method sets out from `start`.
    """
    if loss.has_constant_hessian:
        weighted = terms * weights
        return np.linalg.lstsq(weighted @ terms.T, weighted @ targets.T, rcond=1e-14)[0].T

    def objective(coefs: np.ndarray) -> float:
        return loss.row_losses(coefs @ terms, targets) @ weights + TINY_RIDGE / 2 * np.square(coefs).sum()

    coefs = np.zeros((len(targets), len(terms))) if start is None else start
    current = objective(coefs)
    for _ in range(30):
        step = _newton_step(loss, terms, targets, weights, coefs)
        previous = current
        for length in 0.5 ** np.arange(12):
            current = objective(coefs - length * step)
            if current <= previous:
                break
        coefs = coefs - length * step
        if previous - current < 1e-3 * current:
            break
    return coefs


def _newton_step(
    loss: Loss, terms: np.ndarray, targets: np.ndarray, weights: np.ndarray, coefs: np.ndarray
) -> np.ndarray:
    scores = coefs @ terms
    row_gradients, row_hessians = loss.gradient_hessian(scores, targets)
    gradient = (row_gradients * weights) @ terms.T + TINY_RIDGE * coefs
    hessian = np.zeros((coefs.size, coefs.size))
    if loss.couples_outputs:
        coupled = (loss.predict(scores)[:, None] * terms).reshape(coefs.size, -1)
        hessian -= (coupled * weights) @ coupled.T
    for output, row_hessian in enumerate(row_hessians):
        block = slice(output * len(terms), (output + 1) * len(terms))
        hessian[block, block] = (terms * (row_hessian * weights)) @ terms.T
    hessian += TINY_RIDGE * np.eye(coefs.size)
    return np.linalg.solve(hessian, gradient.ravel()).reshape(coefs.shape)


class StepwiseFit(NamedTuple):
    terms: np.ndarray  # in the order in which they were chosen
    gains: list[float]  # the R2 that each of them added
    coefs: np.ndarray  # chosen terms by outputs
    r2: float  # leaving each row out in turn


def fit_stepwise(
    terms: np.ndarray,
    gram: np.ndarray,
    outputs: np.ndarray,
    *,
    is_allowed: np.ndarray,
    p_to_enter: float,
    effective_rows: np.ndarray | float,
    most_steps: int = 48,
) -> StepwiseFit | None:
    """Least squares by forward selection with a likelihood-ratio test; None if no term is significant.

    `terms` are centred vectors of length one, and `gram` is their matrix of products. `outputs` are centred
    vectors whose squares sum to one. `effective_rows` is the number of independent rows, for each term or
    for all. Each step adds a row to a Cholesky factor of `gram`, so none needs a pass over the rows.
    """
    # Correlated outputs count as fewer (Satterthwaite's approximation).
    degrees_of_freedom = 1 / np.square(outputs @ outputs.T).sum()
    critical_value = chdtri(degrees_of_freedom, p_to_enter) / degrees_of_freedom
    # These two describe the part of each term that is orthogonal to the chosen ones.
    products = terms @ outputs.T
    squared_lengths = np.where(is_allowed, 1.0, 0.0)
    cholesky = np.empty((min(most_steps, outputs.shape[1] // 3), len(terms)))
    chosen, chosen_gains = [], []
    unexplained = 1.0
    for step in range(len(cholesky)):
        gains = np.einsum("ij,ij->i", products, products)
        gains /= np.where(squared_lengths > 1e-7, squared_lengths, np.inf)
        partial_r2 = np.minimum(gains / unexplained, 1 - 1e-12)
        # With Bartlett's correction for few rows.
        chi_squares = -np.log1p(-partial_r2) * (effective_rows - step - 2.5)
        is_significant = chi_squares >= critical_value
        term = int(np.where(is_significant, gains, 0).argmax())
        if not is_significant[term] or unexplained < 1e-6:
            break
        length = np.sqrt(squared_lengths[term])
        cholesky[step] = (gram[term] - cholesky[:step, term] @ cholesky[:step]) / length
        products -= np.outer(cholesky[step], products[term] / length)
        squared_lengths -= cholesky[step] ** 2
        unexplained = max(unexplained - gains[term], 1e-12)
        chosen.append(term)
        chosen_gains.append(gains[term])
    if not chosen:
        return None
    to_orthonormal = np.linalg.inv(np.triu(cholesky[: len(chosen), chosen]))
    orthonormal = to_orthonormal.T @ terms[chosen]
    loadings = orthonormal @ outputs.T
    r2 = _leave_one_out_r2(orthonormal, loadings, outputs)
    return StepwiseFit(np.array(chosen), chosen_gains, to_orthonormal @ loadings, r2)


def _leave_one_out_r2(orthonormal: np.ndarray, loadings: np.ndarray, outputs: np.ndarray) -> float:
    leverages = np.einsum("ij,ij->j", orthonormal, orthonormal) + 1 / outputs.shape[1]
    residuals = (outputs - loadings.T @ orthonormal) / (1 - leverages).clip(1e-6)
    # A row that alone decides a term cannot be predicted without itself.
    residuals = np.where(leverages < 1 - 1e-6, residuals, outputs)
    return 1 - float(np.square(residuals).sum())
