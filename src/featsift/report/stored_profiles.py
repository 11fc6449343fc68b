"""What a page may show of a profile that release 0.1.0 stored, with bins of any size and rows as edges."""

import numpy as np

from featsift.results import Analysis, ColumnResult, TargetProfile
from featsift.results.disclosure import LEAST_ROWS, join_small_bins, pool_classes, pool_levels, run_starts


def shareable_profile(result: Analysis, column: ColumnResult) -> TargetProfile | None:
    profile = column.profile
    if profile is None or not profile.labels:
        return None
    if profile.least_rows >= LEAST_ROWS and min(profile.counts) >= LEAST_ROWS:
        return profile
    # Without the weights, means cannot be pooled, nor can one that is a single heavy row's be told.
    if result.settings.get("weighted"):
        return None
    counts, means = np.array(profile.counts), np.array(profile.means)
    bins, labels = _bins(profile.labels, counts, is_ordered=column.kind != "categorical")
    classes = profile.classes
    if result.task == "classification":
        shares = means.clip(0, 1)
        class_counts = np.rint(counts @ (shares if classes else np.hstack([1 - shares, shares])))
        names = classes or ["negative", "positive"]
        pooled, pooled_names = pool_classes(class_counts, names, range(len(names)))
        if len(pooled_names) < 2:
            return None
        if classes:
            means, classes = shares @ np.eye(len(pooled_names))[pooled], pooled_names
    if len(labels) < 2:
        return None
    sizes = np.bincount(bins, counts).astype(np.int64)
    pooled_means = np.zeros((len(labels), means.shape[1]))
    np.add.at(pooled_means, bins, means * (counts / sizes[bins])[:, None])
    return TargetProfile(labels, sizes.tolist(), pooled_means.tolist(), classes, LEAST_ROWS)


def _bins(labels: list[str], counts: np.ndarray, is_ordered: bool) -> tuple[np.ndarray, list[str]]:
    """A new bin for each stored one, and the new labels."""
    n_known = len(labels) - (labels[-1] in ("missing", "(missing)"))
    known = counts[:n_known]
    if is_ordered and known.sum() >= LEAST_ROWS:
        bins, names = _ranges(labels[:n_known], known)
    else:
        named = [at for at in range(n_known) if labels[at] not in ("other", "(other)")]
        bins, names = pool_levels(known, labels, named)
    if n_known < len(labels):
        bins, names = np.append(bins, len(names)), [*names, labels[-1]]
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
