"""The direction and shape of a column's effect, from its contributions, without giving a row away."""

import numpy as np

from featsift.dataset import Dataset
from featsift.importance.ranking.profiles import column_bins, level_steps
from featsift.results.disclosure import LEAST_ROWS
from featsift.results.explanation import Effect

MOST_DOTS = 250
# A step back of less than this share of the effect's whole range is no turn.
LEAST_TURN = 0.2
DIRECTIONS = {"rises": 1, "falls": -1}


def column_effect(dataset: Dataset, column: int, contributions: np.ndarray, towards: str | None) -> Effect:
    """`contributions` has a number for each row of `dataset`."""
    bins, labels = column_bins(dataset, column)
    counts = np.bincount(bins)
    means = np.bincount(bins, contributions) / counts
    n_ordered = _n_ordered_bins(dataset, column, bins)
    rows_per_dot = max(LEAST_ROWS, len(bins) // MOST_DOTS)
    dots = []
    for number, count in enumerate(counts):
        parts = np.array_split(np.sort(contributions[bins == number]), max(1, count // rows_per_dot))
        dots.append([float(part.mean()) for part in parts])

    if not contributions.any():
        shape = "none"
    elif len(labels) == 1:
        shape = "no common values"
    elif np.var(means[bins]) <= 0.1 * np.var(contributions):
        # The column's own value says next to nothing about its contribution.
        shape = "no steady direction"
    elif n_ordered > 1 and np.ptp(means[:n_ordered]) >= LEAST_TURN * np.ptp(means):
        shape = _course(means[:n_ordered])
    else:
        shape = f"highest for {labels[means.argmax()]}"
    return Effect(
        shape=shape,
        labels=labels,
        counts=counts.tolist(),
        means=means.tolist(),
        n_ordered=n_ordered,
        dots=dots,
        towards=towards,
    )


def _n_ordered_bins(dataset: Dataset, column: int, bins: np.ndarray) -> int:
    """Ranges and the steps of a scale have an order. The bin for gaps, which is the last, has none."""
    described = dataset.columns[column]
    is_scale = level_steps(described) is not None and len(described.levels) > 2
    if described.kind in ("categorical", "text") and not is_scale:
        return 0
    is_gap = np.isnan(dataset.feature(dataset.first_feature[column]))
    last = int(bins.max())
    return last if is_gap[bins == last].mean() > 0.5 else last + 1


def _course(means: np.ndarray) -> str:
    tolerance = LEAST_TURN * np.ptp(means)

    def never_falls(values: np.ndarray) -> bool:
        return bool((np.maximum.accumulate(values) - values).max() <= tolerance)

    peak, trough = int(means.argmax()), int(means.argmin())
    if never_falls(means):
        return "rises"
    if never_falls(-means):
        return "falls"
    if never_falls(means[: peak + 1]) and never_falls(-means[peak:]):
        return "rises, then falls"
    if never_falls(-means[: trough + 1]) and never_falls(means[trough:]):
        return "falls, then rises"
    return "rises and falls"
