"""Intervals for the scores of a forest."""

import numpy as np

from featsift.dataset.resampling import Buckets
from featsift.dataset.resampling.buckets import t_quantile
from featsift.importance.estimate import Estimate

# A row also acts through the trees that it is in the bag of, which its out-of-bag part does not show.
# In theory that multiplies the standard error by the root of 2 for noise, and by up to 2 for a clear signal.
IN_BAG_FACTOR_OF_NOISE = 1.5
IN_BAG_FACTOR_OF_SIGNAL = 2.0


def out_of_bag_estimate(sums: np.ndarray, buckets: Buckets, weights: np.ndarray | None) -> Estimate:
    """From out-of-bag contributions, summed by bucket of rows and by feature group."""
    values = sums.sum(axis=0)
    half_widths = buckets.half_width(sums, weights)
    # A score is noise up to one half-width from zero, and a clear signal from two.
    distance = values / np.maximum(IN_BAG_FACTOR_OF_NOISE * half_widths, 1e-150)
    factors = np.interp(distance, (1, 2), (IN_BAG_FACTOR_OF_NOISE, IN_BAG_FACTOR_OF_SIGNAL))
    return Estimate.around(values, half_widths * factors)


def shares_over_batches(sums: np.ndarray) -> Estimate:
    """Shares that add up to 1, from sums by batch of trees and by feature group."""
    shares = sums / max(sums.sum(), np.finfo(float).tiny)
    values, n_batches = shares.sum(axis=0), len(shares)
    deviations = shares - np.outer(shares.sum(axis=1), values)
    standard_errors = np.sqrt(np.square(deviations).sum(axis=0) * n_batches / max(1, n_batches - 1))
    return Estimate.around(values, t_quantile(n_batches - 1) * standard_errors)
