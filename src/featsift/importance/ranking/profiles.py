"""The target against one column, in a few bins or levels, none of which gives a row away."""

import calendar
from dataclasses import replace

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.columns import RARE_LEVELS, TEXT_PARTS, Column
from featsift.dataset.targets.scales import scale_order
from featsift.importance.ranking.profile_edges import MOST_BINS, MOST_UNBINNED, cut_into_ranges
from featsift.importance.ranking.telling_words import telling_words
from featsift.results.disclosure import LEAST_ROWS, join_small_bins, pool_classes, pool_levels, unused_label
from featsift.results.records import TargetProfile
from featsift.runtime.randomness import generator

PROFILED_COLUMNS = 12
PROFILED_ROWS = 200_000
MOST_CLASSES = 6
LONGEST_LABEL = 60
# Kish's effective number of rows. Five rows of mildly uneven weight pass; a mean of one or two does not.
LEAST_EFFECTIVE_ROWS = 3
_CALENDAR_ORDERS = [
    tuple(names) for names in (calendar.day_name, calendar.day_abbr, calendar.month_name, calendar.month_abbr)
]


def leading_profiles(dataset: Dataset, order: list[int], seed: int) -> dict[int, TargetProfile]:
    """Of the first few columns in `order`, by position, but for those that cannot safely be shown."""
    leading = sorted(order[:PROFILED_COLUMNS])
    if not leading:
        return {}
    shown = dataset.sample_of_columns(leading, PROFILED_ROWS, generator(seed, "profiles"))
    shown = shown.with_target(shown.target.for_pictures()[0])
    profiles: dict[int, TargetProfile] = {}
    earlier_bins: list[np.ndarray] = []
    for column in order[:PROFILED_COLUMNS]:
        bins, labels = column_bins(shown, leading.index(column))
        profile = target_profile(shown, bins, labels)
        if len(profile.labels) > 1 and not any(_isolate_few_rows(bins, other) for other in earlier_bins):
            profiles[column] = replace(profile, is_scale=level_steps(dataset.columns[column]) is not None)
            earlier_bins.append(bins)
    return profiles


def _isolate_few_rows(bins: np.ndarray, other_bins: np.ndarray) -> bool:
    """Whether some bins of one column, less some bins of the other, leave only a few rows.

    Take the bins as nodes, and join two that share rows. The target's sum over the shared rows follows from
    the bins' sums exactly when that link is a bridge, which is when its effective resistance is 1.
    """
    n_bins, n_others = bins.max() + 1, other_bins.max() + 1
    shared = np.bincount(bins * n_others + other_bins, minlength=n_bins * n_others).reshape(n_bins, n_others)
    ones, others = np.nonzero(shared)
    is_few = shared[ones, others] < LEAST_ROWS
    # A link that is a side of a square is no bridge, which settles most pairs of columns at little cost.
    is_linked = (shared > 0).astype(np.int64)
    n_walks = (is_linked @ is_linked.T @ is_linked)[ones, others]
    n_retracing_walks = is_linked.sum(axis=1)[ones] + is_linked.sum(axis=0)[others] - 1
    if (n_walks > n_retracing_walks)[is_few].all():
        return False
    nodes = np.eye(n_bins + n_others)
    links = nodes[ones] - nodes[n_bins + others]
    inverse_laplacian = np.linalg.pinv(links.T @ links, 1e-9, hermitian=True)
    resistances = (links @ inverse_laplacian * links).sum(1)
    return bool(np.isclose(resistances[is_few], 1).any())


def target_profile(dataset: Dataset, bins: np.ndarray, labels: list[str]) -> TargetProfile:
    """Counts are of rows; means and shares use the weights."""
    counts = np.bincount(bins)
    weights = np.ones(len(bins)) if dataset.weights is None else dataset.weights
    shares = weights / np.bincount(bins, weights)[bins]
    effective_rows = 1 / np.bincount(bins, np.square(shares))
    is_shown = (counts >= LEAST_ROWS) & (effective_rows >= LEAST_EFFECTIVE_ROWS)
    target, names = dataset.target.values, dataset.target.classes
    classes: list[str] = []
    if names:
        class_counts = np.bincount(target, minlength=len(names))
        leading = sorted(_most_frequent(class_counts, names, MOST_CLASSES))
        pooled, classes = pool_classes(class_counts, names, leading)
        is_shown &= len(classes) > 1
    if len(names) > 2:
        means = np.bincount(bins * len(classes) + pooled[target], shares, len(labels) * len(classes))
    else:
        means, classes = np.bincount(bins, shares * target), []
    return TargetProfile(
        [label for label, shown in zip(labels, is_shown, strict=True) if shown],
        counts[is_shown].tolist(),
        means.astype(np.float64).reshape(len(labels), -1)[is_shown].tolist(),
        classes,
        least_rows=LEAST_ROWS,
    )


def column_bins(dataset: Dataset, position: int) -> tuple[np.ndarray, list[str]]:
    """A bin for each row, and the bins' labels."""
    values, column = dataset.feature(dataset.first_feature[position]), dataset.columns[position]
    known = ~np.isnan(values)
    bins = np.zeros(len(values), np.int64)
    if np.count_nonzero(known) < LEAST_ROWS:
        labels = ["other"] if known.any() else []
    elif column.kind == "text":
        codes, levels = _first_telling_word(dataset, position)
        bins[known], labels = _leading_levels(codes[known], levels)
    elif column.kind == "categorical":
        bins[known], labels = _leading_levels(
            values[known].astype(np.int64), column.levels, level_steps(column)
        )
    elif column.parts and column.parts[0] != "trend":
        bins[known], labels = _cycle_bins(values[known].astype(np.int64), column.parts[0])
    else:
        bins[known], labels = cut_into_ranges(values[known], is_date=column.kind == "datetime")
    if not known.all():
        bins[~known] = len(labels)
        labels.append(unused_label("missing", labels))
    joined, labels = join_small_bins(np.bincount(bins), labels)
    return joined[bins], labels


def level_steps(column: Column) -> np.ndarray | None:
    """The place of each of a few levels on the scale that they form, or None if they form none."""
    if column.kind != "categorical" or column.parts or not 2 <= len(column.levels) <= MOST_UNBINNED:
        return None
    for order in column.declared_order, *_CALENDAR_ORDERS, scale_order(column.levels) or ():
        step_of = {level.casefold(): step for step, level in enumerate(order)}
        if all(level.casefold() in step_of for level in column.levels):
            return np.array([step_of[level.casefold()] for level in column.levels])
    return None


def _first_telling_word(dataset: Dataset, position: int) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's level is the strongest telling word that it holds, and the last level is for none."""
    words = telling_words(dataset, position, seed=0)
    first_word = dataset.first_feature[position] + len(TEXT_PARTS)
    codes = np.full(dataset.n_rows, len(words))
    for code, word in reversed(list(enumerate(words))):
        holds_word = dataset.feature(first_word + dataset.columns[position].words.index(word)) == 1
        codes[holds_word] = code
    return codes, (*words, "other text")


def _cycle_bins(codes: np.ndarray, cycle: str) -> tuple[np.ndarray, list[str]]:
    """Hours count from 0, and months and weekdays from 1."""
    present, bins = np.unique(codes if cycle == "hour" else codes + 1, return_inverse=True)
    return bins, [f"{cycle} {number}" for number in present]


def _leading_levels(
    codes: np.ndarray, levels: tuple[str, ...], steps: np.ndarray | None = None
) -> tuple[np.ndarray, list[str]]:
    """All the levels of a scale, in the order of their `steps`; of others, the commonest."""
    counts = np.bincount(codes, minlength=len(levels))
    shown = _most_frequent(counts, levels, MOST_BINS) if steps is None else np.argsort(steps).tolist()
    bins, labels = pool_levels(counts, levels, shown)
    short = [label if len(label) <= LONGEST_LABEL else f"{label[: LONGEST_LABEL - 1]}…" for label in labels]
    return bins[codes], short if len(set(short)) == len(short) else labels


def _most_frequent(counts: np.ndarray, names: tuple[str, ...], most: int) -> list[int]:
    """Of more than `most` levels, one fewer, which leaves a place for the others."""
    present = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
    if len(present) <= most:
        return present
    return [level for level in present[:most] if names[level] != RARE_LEVELS][: most - 1]
