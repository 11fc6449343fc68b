"""How well a forest predicts its out-of-bag rows, against guessing."""

import numpy as np

from featsift.dataset import Target
from featsift.dataset.resampling import Buckets
from featsift.importance.estimate import Estimate


def out_of_bag_losses(
    votes: np.ndarray, target: Target, weights: np.ndarray | None, buckets: Buckets
) -> np.ndarray:
    """The squared errors of the forest and of guessing, each summed by bucket.

    `votes` holds for each row the sum of its trees' predictions, the sum of their squared lengths, and
    their number.
    """
    prediction_sums, square_sums, n_trees = votes[:, :-2], votes[:, -2], votes[:, -1]
    weights = np.where(n_trees >= 2, 1.0 if weights is None else weights, 0.0)
    if not weights.any():
        return np.zeros((2, buckets.count))
    n_trees = np.maximum(n_trees, 2)
    predictions = prediction_sums / n_trees[:, None]
    # The part of the error that is only due to a row having few trees is taken out.
    variance_of_mean = (square_sums / n_trees - np.square(predictions).sum(axis=1)) / (n_trees - 1)
    outputs = target.tree_outputs()
    forest_losses = np.square(predictions - outputs).sum(axis=1) - variance_of_mean
    guess_losses = np.square(outputs - np.average(outputs, axis=0, weights=weights)).sum(axis=1)
    return np.array(
        [
            np.bincount(buckets.of_row, losses * weights, buckets.count)
            for losses in (forest_losses, guess_losses)
        ]
    )


def skill_estimate(losses: np.ndarray, buckets: Buckets, weights: np.ndarray | None) -> Estimate | None:
    """R2 or Brier skill, as one value. None if no row was out of bag."""
    forest_losses, guess_losses = losses
    if not guess_losses.any():
        return None
    gains = (guess_losses - forest_losses)[:, None] / guess_losses.sum()
    return Estimate.around(np.minimum(gains.sum(axis=0), 1), buckets.half_width(gains, weights))
