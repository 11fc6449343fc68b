"""Kept columns whose values differ between the training rows and the held-out ones."""

from collections.abc import Sequence

import numpy as np

from featsift.dataset import Dataset
from featsift.errors import quoted
from featsift.results import Notice

# The share of rows that must be out of place, beyond what chance would give. 0.15 is a shift of about
# 0.4 standard deviations.
LEAST_DRIFT = 0.15
MOST_COLUMNS = 500


def drift_notices(pairs: Sequence[Sequence[Dataset]], kept: np.ndarray) -> list[Notice]:
    """Each pair is training rows and held-out rows."""
    if not pairs:
        return []
    columns = np.flatnonzero(kept)[:MOST_COLUMNS].tolist()
    all_names, times = pairs[0][0].names, _time_columns(pairs[0][0])
    columns = [column for column in columns if all_names[column] not in times]
    names = [
        all_names[column]
        for column in columns
        if np.mean([_drift(train, test, column) for train, test in pairs]) >= LEAST_DRIFT
    ]
    if not names:
        return []
    message = (
        f"The values of {quoted(names)} differ between the training rows and the held-out ones. A model that "
        "relies on a drifting column can fail on new rows; check why it moves."
    )
    return [Notice("drift", message, names)]


def _time_columns(dataset: Dataset) -> list[str]:
    """The column that was named as the time or taken for it. Later rows differ in it by design."""
    if "time" in dataset.role_names:
        return [dataset.role_names["time"]]
    return [name for notice in dataset.notices if notice.code == "time_assumed" for name in notice.columns]


def _drift(train: Dataset, test: Dataset, column: int) -> float:
    """The largest gap between the two distributions, or 0 where chance could explain it."""
    feature = train.first_feature[column]
    values = np.concatenate([train.feature(feature), test.feature(feature)])
    distinct, codes = np.unique(values, return_inverse=True)
    shares = [
        np.bincount(own, part.weights, len(distinct))
        for own, part in zip(np.split(codes, [train.n_rows]), (train, test), strict=True)
    ]
    before, after = (own / own.sum() for own in shares)
    counts = [
        part.n_rows if part.rows.groups is None else part.rows.groups.max() + 1 for part in (train, test)
    ]
    chance = np.sqrt(1 / counts[0] + 1 / counts[1])
    if train.feature_levels[feature] > 2:
        pooled = np.bincount(codes) / len(codes)
        gap = np.abs(before - after).sum() / 2 - 0.4 * chance * np.sqrt(pooled).sum()
    else:
        gap = np.abs(np.cumsum(before - after)).max()
    # Kolmogorov and Smirnov's bound, at one chance in a thousand.
    return float(gap) if gap > 1.95 * chance else 0.0
