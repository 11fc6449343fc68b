"""The variance of a gradient where rows share a subject or a time: a cluster-robust estimate."""

import numpy as np

from featsift.dataset.resampling import Buckets
from featsift.dataset.resampling.buckets import t_quantile
from featsift.models.linear.path import Path


def held_out_residuals(path: Path, index: int, residuals: np.ndarray) -> np.ndarray:
    """A fit absorbs much of the noise that related rows share, so residuals must come from outside it."""
    held_out = residuals.copy()
    for fold, (_, test) in enumerate(path.splits, 1):
        observed, expected = path.response.expectations(path.model(index, fold).scores(path.design))
        held_out[:, test] = observed[:, test] - expected[:, test]
    return held_out


def bucket_variances(sums: np.ndarray, buckets: Buckets, weights: np.ndarray, is_timed: bool) -> np.ndarray:
    """Outputs by terms, widened by as much as Student's t is wider than the normal.

    `sums` is (buckets, outputs + 1, 1 + terms): of each output's residuals, then of 1, times [1, terms].
    """
    term_means = sums[:, -1, 1:].sum(axis=0)
    sums = np.concatenate([sums[..., :1], sums[..., 1:] - sums[..., :1] * term_means], axis=-1)
    variances = np.square(buckets.standard_error(sums[:, :-1, 1:], weights))
    fewest_buckets = min(buckets.shape)
    n_independent = np.full(variances.shape, float(fewest_buckets))
    if is_timed:
        # Periods are not independent where a column and the residuals both drift.
        n_periods = buckets.shape[-1]
        by_period = sums.reshape(-1, n_periods, *sums.shape[1:]).sum(axis=0)
        correlations = _autocorrelations(by_period)
        of_products = correlations[:-1, 1:]
        of_residuals = correlations[:-1, :1]
        of_terms = correlations[-1, 1:]
        correlation = np.maximum(of_products, of_residuals * of_terms)
        persistence = (1 + correlation) / (1 - correlation)
        variances = variances * persistence
        n_independent = np.minimum(n_independent, n_periods / persistence)
    least_freedom = min(3, fewest_buckets - 1)
    quantiles = np.array([t_quantile(max(count - 1, least_freedom)) for count in range(fewest_buckets + 1)])
    return variances * (quantiles[n_independent.astype(np.int64)] / 1.96) ** 2


def _autocorrelations(by_period: np.ndarray) -> np.ndarray:
    """The correlation of each period with the next, corrected for the bias of a short series."""
    deviations = by_period - by_period.mean(axis=0)
    raw = (deviations[1:] * deviations[:-1]).sum(axis=0) / (np.square(deviations).sum(axis=0) + 1e-300)
    return np.clip(raw + (1 + 3 * raw) / len(by_period), 0, 0.9)
