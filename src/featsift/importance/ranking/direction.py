"""Whether the target rises or falls with a column, read from the bins of the column's profile."""

from typing import NamedTuple

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.columns import Column
from featsift.importance.ranking.profile_edges import MOST_BINS, MOST_UNBINNED, cut_into_ranges
from featsift.importance.ranking.profiles import PROFILED_COLUMNS, PROFILED_ROWS, level_steps
from featsift.results.disclosure import LEAST_ROWS
from featsift.runtime.randomness import generator

# In a wider table, the columns further down are nearly all noise.
DIRECTED_COLUMNS = 200
# Rows for a column that has no profile to agree with.
QUICK_ROWS = 10_000
# A trend outweighs its dips if a monotone curve explains this share of the variance of the bins' means,
DOMINANT_SHARE = 0.6
# and the first and last bins span this share of their range. A wave fails one or the other; a U the second.
END_TO_END_SHARE = 0.8


class TargetValues(NamedTuple):
    """What a profile averages, and with which weights."""

    values: np.ndarray
    weights: np.ndarray


def leading_directions(dataset: Dataset, order: list[int], seed: int) -> dict[int, int]:
    """1, -1 or 0 for the first columns in `order`, by position."""
    profiled, others = order[:PROFILED_COLUMNS], order[PROFILED_COLUMNS:DIRECTED_COLUMNS]
    directions = {}
    for columns, most_rows in (profiled, PROFILED_ROWS), (others, QUICK_ROWS):
        if not columns:
            continue
        part = dataset.sample_of_columns(columns, most_rows, generator(seed, "profiles"))
        outcome = _outcome(part)
        if outcome is None:
            return {}
        for position, column in enumerate(sorted(columns)):
            directions[column] = _direction(part, position, outcome, is_profiled=columns is profiled)
    return directions


def signed_level(column: Column) -> str | None:
    """Of two levels, the one that a sign refers to. The Lasso takes the same."""
    if column.kind == "categorical" and len(column.levels) == 2 and not column.parts:
        return column.levels[1]
    return None


def _outcome(dataset: Dataset) -> TargetValues | None:
    """None where the target has no one way up, as with three classes."""
    dataset = dataset.with_target(dataset.target.for_pictures()[0])
    outputs = dataset.target.standardised()[0].outputs()
    if outputs.shape[1] > 1 and dataset.target.positive_class is None:
        return None
    return TargetValues(outputs[:, -1], dataset.row_weights)


def _direction(dataset: Dataset, position: int, outcome: TargetValues, is_profiled: bool) -> int:
    column = dataset.columns[position]
    is_quantity = column.kind == "numeric" or column.parts[:1] == ("trend",)
    # Two levels keep the order of the Lasso's sign.
    steps = None if signed_level(column) is not None else level_steps(column)
    if not is_quantity and signed_level(column) is None and steps is None:
        return 0
    values = dataset.feature(dataset.first_feature[position])
    known = ~np.isnan(values)
    if np.count_nonzero(known) < 2 * LEAST_ROWS:
        return 0
    if steps is not None:
        bins = steps[values[known].astype(np.int64)]
    elif is_profiled:
        bins, _ = cut_into_ranges(values[known], is_date=column.kind == "datetime")
    else:
        bins = _quantile_bins(values[known])
    return monotone_direction(bins, outcome.values[known], outcome.weights[known])


def _quantile_bins(values: np.ndarray) -> np.ndarray:
    """As a profile's, without the slow search for round edges."""
    distinct, bins, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) <= MOST_UNBINNED:
        return bins
    n_bins = min(len(values) // LEAST_ROWS, MOST_BINS)
    mid_ranks = np.cumsum(counts) - counts / 2
    return (n_bins * mid_ranks / len(values)).astype(np.int64)[bins]


def monotone_direction(bins: np.ndarray, outcome: np.ndarray, weights: np.ndarray) -> int:
    """The sign of a clear trend in the bins' means, or 0 unless it outweighs their turns."""
    totals = np.bincount(bins, weights)
    filled = totals > 0
    n_bins = np.count_nonzero(filled)
    centred = outcome - np.average(outcome, weights=weights)
    variance = np.average(np.square(centred), weights=weights)
    if n_bins < 2 or variance == 0:
        return 0
    means = np.bincount(bins, weights * centred)[filled] / totals[filled]
    shares = totals[filled] / totals.sum()
    # The sandwich form holds whether a weight stands for rows or, as an exposure does, for precision.
    variance_of_mean = np.square(weights * centred).sum() / weights.sum() ** 2

    # The linear-by-linear test of Mantel and Haenszel, on the bins' mid-ranks, at 5%.
    ranks = np.cumsum(shares) - shares / 2 - 0.5
    z = shares @ (ranks * means) / np.sqrt(shares @ np.square(ranks) * variance_of_mean)
    if abs(z) < 1.96:
        return 0

    sign = 1 if z > 0 else -1
    between = shares @ np.square(means)
    left_over = shares @ np.square(sign * means - _isotonic(sign * means, shares))
    by_chance = (n_bins - 1) * variance_of_mean * (1 - between / variance)
    is_monotone = left_over <= by_chance + 0.05 * between
    # A mix of populations, such as species, puts real dips into a trend that still runs from end to end.
    runs_end_to_end = sign * (means[-1] - means[0]) >= END_TO_END_SHARE * np.ptp(means)
    outweighs_dips = runs_end_to_end and left_over <= (1 - DOMINANT_SHARE) * between
    return sign if is_monotone or outweighs_dips else 0


def _isotonic(means: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The closest rising curve, by the max-min formula, which spares the slow import of scipy.optimize."""
    sums, sizes = np.cumsum(np.append(0, means * shares)), np.cumsum(np.append(0, shares))
    first, last = np.triu_indices(len(means))
    run_means = np.full((len(means), len(means)), np.inf)
    run_means[first, last] = (sums[last + 1] - sums[first]) / np.maximum(
        sizes[last + 1] - sizes[first], 1e-300
    )
    least_from_here = np.minimum.accumulate(run_means[:, ::-1], axis=1)[:, ::-1]
    return np.maximum.accumulate(least_from_here, axis=0).diagonal()
