"""Predict the target from one column by its mean in each level or bin, and give the test rows' losses."""

import numpy as np

from featsift.dataset.targets import Target


def level_losses(
    target: Target, weights: np.ndarray, levels: np.ndarray, train: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """Squared errors of each level's mean. A level without training rows gets the overall mean."""
    # Every training row also counts towards one more level, which stands in for the unseen ones.
    overall = levels.max() + 1
    train_levels = np.concatenate([levels[train], np.full(len(train), overall)])
    train_values = np.tile(target.values[train], 2)
    train_weights = np.tile(weights[train], 2)
    totals = np.bincount(train_levels, train_weights)
    test_levels = np.where(totals[levels[test]] > 0, levels[test], overall)
    if not target.n_classes:
        sums = np.bincount(train_levels, train_weights * train_values)
        return np.square(sums[test_levels] / totals[test_levels] - target.values[test])

    # Only pairs of level and class that occur are listed, as there may be very many of each.
    pairs, pair_of_row = np.unique(train_levels * target.n_classes + train_values, return_inverse=True)
    level_of_pair = pairs // target.n_classes
    probabilities = np.bincount(pair_of_row, train_weights) / totals[level_of_pair]
    true_pairs = test_levels * target.n_classes + target.values[test]
    positions = np.searchsorted(pairs, true_pairs).clip(max=len(pairs) - 1)
    of_true_class = np.where(pairs[positions] == true_pairs, probabilities[positions], 0)
    return 1 - 2 * of_true_class + np.bincount(level_of_pair, probabilities**2)[test_levels]


def curve_losses(
    target: Target,
    weights: np.ndarray,
    values: np.ndarray,
    bins: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
) -> np.ndarray:
    """Squared errors of a curve through the bins' means. Classes take the nearest bin's."""
    finite_train = train[np.isfinite(values[train])]
    if len(finite_train) == 0:
        return level_losses(target, weights, bins, train, test)
    train_bins = bins[finite_train]
    totals = np.bincount(train_bins, weights[finite_train])
    seen_bins = np.flatnonzero(totals)
    shares_of_bin = weights[finite_train] / totals[train_bins]
    # Halves cannot overflow when they are subtracted.
    centres = np.bincount(train_bins, shares_of_bin * (values[finite_train] / 2))[seen_bins]

    is_finite = np.isfinite(values[test])
    finite_test = test[is_finite]
    positions = np.interp(values[finite_test] / 2, centres, np.arange(len(seen_bins)))
    positions = np.nan_to_num(positions, posinf=0, neginf=0).clip(0, len(seen_bins) - 1)
    nearest_bins = bins.copy()
    nearest_bins[finite_test] = seen_bins[np.round(positions).astype(np.int64)]
    losses = level_losses(target, weights, nearest_bins, train, test)
    if not target.n_classes:
        means = np.bincount(train_bins, shares_of_bin * target.values[finite_train])[seen_bins]
        predictions = np.interp(positions, np.arange(len(seen_bins)), means)
        losses[is_finite] = np.square(predictions - target.values[finite_test])
    return losses
