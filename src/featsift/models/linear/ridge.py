"""Cross-validated ridge regression by conjugate gradients, all folds at once, for terms of any shape."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from featsift.dataset.resampling import Split
from featsift.models.linear.term_matrix import TermMatrix

# Times terms over rows. The first suits a faint signal, the last a nearly exact one.
PENALTIES = (16, 4, 1, 1 / 4, 1 / 16, 1e-2, 1e-3, 1e-5)
MOST_STEPS = 12
# The search ends when a step or a penalty gains less than this share of the loss.
LEAST_GAIN = 1e-3


class RidgeFit(NamedTuple):
    held_out: np.ndarray  # outputs by rows: each row by the fold that held it out, otherwise by the whole fit
    coefs: np.ndarray  # (folds and then the whole fit, outputs, terms)


def fit_ridge(
    terms: TermMatrix,
    targets: np.ndarray,
    weights: np.ndarray,
    splits: Sequence[Split],
    allowed: np.ndarray | None = None,
) -> RidgeFit:
    """`targets` is outputs by rows, of a scale near 1. Rows of weight 0 are only predicted.

    `allowed` marks the terms that each fold, and then the whole fit, may use.
    """
    n_rows = terms.n_rows
    shares = np.array([*(np.bincount(train, None, n_rows) for train, _ in splits), np.ones(n_rows)]) * weights
    shares = (shares / shares.sum(1, keepdims=True)).astype(np.float32)[:, None]
    fold_of_row = np.full(n_rows, len(splits))
    for fold, (_, test) in enumerate(splits):
        fold_of_row[test] = fold
    judged = weights * (fold_of_row < len(splits))
    # A rare level is left at its natural small size, so that it is shrunk the most.
    filled = np.concatenate([np.ones(len(terms.dense)), np.diff(terms.sparse.indptr) * 4 / n_rows])
    scales = (np.sqrt(filled.clip(0, 1)) * (np.ones((1, 1)) if allowed is None else allowed))[:, None]
    scales = scales.astype(np.float32)

    def centred(vectors: np.ndarray) -> np.ndarray:
        return vectors - _dots(vectors, shares)

    def slopes_at(penalty: np.ndarray) -> np.ndarray:
        products = terms.products((residuals * shares).reshape(-1, n_rows)).reshape(coefs.shape)
        return products * scales - penalty * coefs

    def held_out() -> tuple[float, RidgeFit]:
        errors = residuals[fold_of_row, :, np.arange(n_rows)].T
        return float(np.square(errors).sum(0) @ judged), RidgeFit(targets - errors, coefs * scales)

    residuals = centred(np.tile(targets.astype(np.float32), (len(shares), 1, 1)))
    coefs = np.zeros((len(shares), len(targets), len(terms)), np.float32)
    least_loss, best = held_out()
    crowding = np.square(scales).sum(2, keepdims=True) / np.count_nonzero(weights)
    for factor in PENALTIES if len(terms) else ():
        penalty = crowding * np.float32(factor)
        direction = slopes = slopes_at(penalty)
        for _ in range(MOST_STEPS):
            moves = centred(
                terms.combine((direction * scales).reshape(-1, len(terms))).reshape(residuals.shape)
            )
            urge = _dots(slopes, slopes)
            step = urge / (_dots(moves * moves, shares) + penalty * _dots(direction, direction) + 1e-30)
            coefs += step * direction
            residuals -= step * moves
            if (step * urge).sum() <= LEAST_GAIN / 2 * _dots(residuals * residuals, shares).sum():
                break
            slopes = slopes_at(penalty)
            direction = slopes + _dots(slopes, slopes) / (urge + 1e-30) * direction
        loss, fit = held_out()
        is_last = factor < PENALTIES[0] and loss > (1 - LEAST_GAIN) * least_loss
        if loss < least_loss:
            least_loss, best = loss, fit
        if is_last:
            break
    return best


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.vecdot(first, second)[..., None]


def as_probabilities(fitted: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Rows by classes, from held-out least-squares fits of the indicators, as in discriminant analysis.

    A temperature and an offset for each class are fitted on the rows that have weight.
    """
    fitted = np.vstack([1 - fitted, fitted]) if len(fitted) == 1 else fitted
    weights = weights / weights.sum()
    priors = np.bincount(classes, weights, len(fitted))[:, None].clip(1e-9)
    leanings = (fitted / priors - 1) * (priors > 1e-9)
    own = leanings[classes, np.arange(len(classes))]
    offsets, heat = np.log(priors), 0.5
    for _ in range(10):
        logits = heat * leanings + offsets
        chances = np.exp(logits - logits.max(0))
        chances /= chances.sum(0)
        expected = (chances * leanings).sum(0)
        curvature = ((chances * leanings**2).sum(0) - expected**2) @ weights
        heat = float(np.clip(heat + (own - expected) @ weights / (curvature + 1e-9), heat / 2, heat * 1.6))
        offsets += np.log(priors / (chances @ weights)[:, None].clip(1e-9))
    return chances.T
