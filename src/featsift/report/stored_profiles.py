"""What a page may show of a profile that release 0.1.0 stored, with bins of any size and rows as edges."""

from dataclasses import replace

import numpy as np

from featsift.results import Analysis, ColumnResult, TargetProfile
from featsift.results.disclosure import LEAST_ROWS, join_small_bins, pool_classes, pool_levels, run_starts


def shareable_profile(result: Analysis, column: ColumnResult) -> TargetProfile | None:
    """The column's profile as it may be drawn, or None if no part of it may be."""
    profile = column.profile
    if profile is None or not profile.labels:
        return None
    if profile.least_rows >= LEAST_ROWS and min(profile.counts) >= LEAST_ROWS:
        return profile
    # Without the weights, means cannot be pooled, nor can one that is a single heavy row's be told.
    if result.settings.get("weighted"):
        return None
    if result.classes:
        profile = _with_rare_classes_pooled(profile)
        if profile is None:
            return None
    return _with_small_bins_joined(profile, is_ordered=column.kind in ("numeric", "datetime"))


def _with_rare_classes_pooled(profile: TargetProfile) -> TargetProfile | None:
    """None if fewer than two classes are left."""
    shares = np.clip(profile.means, 0, 1)
    names = profile.classes
    if not names:
        # With two classes, only the share of the positive one is stored.
        shares = np.hstack([1 - shares, shares])
        names = ["negative", "positive"]
    class_counts = np.rint(np.array(profile.counts) @ shares)
    pool_of_class, pool_names = pool_classes(class_counts, names, range(len(names)))
    if len(pool_names) < 2:
        return None
    if not profile.classes:
        return profile
    pooled_shares = shares @ np.eye(len(pool_names))[pool_of_class]
    return replace(profile, means=pooled_shares.tolist(), classes=pool_names)


def _with_small_bins_joined(profile: TargetProfile, is_ordered: bool) -> TargetProfile | None:
    """None if fewer than two bins are left."""
    counts = np.array(profile.counts)
    means = np.array(profile.means)
    bins, labels = _bins(profile.labels, counts, is_ordered)
    if len(labels) < 2:
        return None
    sizes = np.bincount(bins, counts).astype(np.int64)
    joined_means = np.zeros((len(labels), means.shape[1]))
    np.add.at(joined_means, bins, means * (counts / sizes[bins])[:, None])
    return TargetProfile(labels, sizes.tolist(), joined_means.tolist(), profile.classes, LEAST_ROWS)


def _bins(labels: list[str], counts: np.ndarray, is_ordered: bool) -> tuple[np.ndarray, list[str]]:
    """A new bin for each stored one, and the new labels."""
    has_missing = labels[-1] in ("missing", "(missing)")
    known_labels = labels[:-1] if has_missing else labels
    known_counts = counts[: len(known_labels)]
    if is_ordered and known_counts.sum() >= LEAST_ROWS:
        bins, names = _ranges(known_labels, known_counts)
    else:
        named = [level for level, label in enumerate(known_labels) if label not in ("other", "(other)")]
        bins, names = pool_levels(known_counts, labels, named)
    if has_missing:
        bins = np.append(bins, len(names))
        names.append(labels[-1])
    joined, names = join_small_bins(np.bincount(bins, counts), names)
    return joined[bins], names


def _ranges(labels: list[str], counts: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """A range is named by its percentiles, since its stored edges are the values of rows."""
    starts = run_starts(counts)
    ends = np.append(starts[1:], len(counts))
    percentiles = 100 * np.append(0, np.cumsum(counts)) / counts.sum()
    names = []
    for start, end in zip(starts, ends, strict=True):
        if end == start + 1 and " to " not in labels[start]:
            names.append(labels[start])
        else:
            names.append(f"p{percentiles[start]:.0f} to p{percentiles[end]:.0f}")
    return np.repeat(np.arange(len(starts)), ends - starts), names
