"""The three losses. Scores and targets are (outputs, rows): one output, or one for each class."""

from typing import Literal

import numpy as np

from featsift.models.linear.blas import vector_kernel

Loss = Literal["squared", "logistic", "multinomial"]
SQUARED, LOGISTIC, MULTINOMIAL = range(3)
LOSS_CODES = {"squared": SQUARED, "logistic": LOGISTIC, "multinomial": MULTINOMIAL}

# A class that no training row has would need an intercept of minus infinity.
RAREST_SHARE = 1e-12


def predictions_of(loss: Loss, scores: np.ndarray) -> np.ndarray:
    """Values or probabilities, for scores that are (..., outputs, rows)."""
    if loss == "squared":
        return scores
    if loss == "logistic":
        return 1 / (1 + np.exp(np.minimum(-scores, 700)))
    odds = np.exp(scores - scores.max(axis=-2, keepdims=True))
    return odds / odds.sum(axis=-2, keepdims=True)


def row_losses(loss: Loss, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Half the squared error, or the log loss, of each row."""
    if loss == "squared":
        return 0.5 * np.square(scores - targets).sum(axis=-2)
    if loss == "logistic":
        against = scores[..., 0, :] * (1 - 2 * targets[0])
        return np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
    shifted = scores - scores.max(axis=-2, keepdims=True)
    return np.log(np.exp(shifted).sum(axis=-2)) - (shifted * targets).sum(axis=-2)


def guessing_scores(loss: Loss, means: np.ndarray) -> np.ndarray:
    """The intercepts of the model with no columns, from the mean of each output."""
    if loss == "squared":
        return means
    logs = np.log(np.maximum(means, RAREST_SHARE))
    return logs - np.log(np.maximum(1 - means, RAREST_SHARE)) if loss == "logistic" else logs - logs.mean()


@vector_kernel
def evaluate(
    loss: int,
    scores: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    predictions: np.ndarray,
    residuals: np.ndarray,
) -> tuple[float, float]:
    """Fill in predictions and weighted residuals. Returns the loss, and the misfit for `duality_gap`."""
    n_outputs, n_rows = scores.shape
    total = misfit = 0.0
    if loss == SQUARED:
        for output in range(n_outputs):
            for row in range(n_rows):
                error = targets[output, row] - scores[output, row]
                residuals[output, row] = weights[row] * error
                total += 0.5 * weights[row] * error * error
        return total, total
    if loss == LOGISTIC:
        for row in range(n_rows):
            side = 2 * targets[0, row] - 1
            against = -side * scores[0, row]
            odds = np.exp(min(against, 300.0))
            wrong = odds / (1 + odds)
            predictions[0, row] = targets[0, row] - side * wrong
            residuals[0, row] = weights[row] * side * wrong
            total += weights[row] * (np.log(1 + odds) + max(against - 300, 0.0))
            misfit += weights[row] * odds
        return total, misfit
    for row in range(n_rows):
        top, of_truth, summed = scores[0, row], 0.0, 0.0
        for output in range(n_outputs):
            top = max(top, scores[output, row])
            of_truth += targets[output, row] * scores[output, row]
        for output in range(n_outputs):
            predictions[output, row] = np.exp(scores[output, row] - top)
            summed += predictions[output, row]
        for output in range(n_outputs):
            predictions[output, row] /= summed
            residuals[output, row] = weights[row] * (targets[output, row] - predictions[output, row])
        surprise = np.log(summed) + top - of_truth
        total += weights[row] * surprise
        misfit += weights[row] * (np.exp(min(surprise, 300.0)) - 1)
    return total, misfit
