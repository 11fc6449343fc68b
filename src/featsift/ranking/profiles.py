"""The target against one column, in a few bins or levels."""

import numpy as np

from featsift.dataset import Column, Dataset
from featsift.dataset.columns import RARE_LEVELS
from featsift.randomness import generator
from featsift.results.records import TargetProfile

PROFILED_COLUMNS = 12
PROFILED_ROWS = 200_000
MOST_BINS = 10
MOST_UNBINNED = 12
MOST_CLASSES = 6
LONGEST_LABEL = 24
# A bin aims for at least this many rows.
ROWS_PER_BIN = 5


def leading_profiles(dataset: Dataset, order: list[int], seed: int) -> dict[int, TargetProfile]:
    """Of the first few columns in `order`, by position."""
    leading = sorted(order[:PROFILED_COLUMNS])
    if not leading:
        return {}
    shown = dataset.keep_columns(leading).sample(PROFILED_ROWS, generator(seed, "profiles"))
    return {column: target_profile(shown, at) for at, column in enumerate(leading)}


def target_profile(dataset: Dataset, column: int) -> TargetProfile:
    """Counts are of rows; means and shares use the weights."""
    values, described = dataset.feature(dataset.first_feature[column]), dataset.columns[column]
    known = ~np.isnan(values)
    bins = np.zeros(len(values), np.int64)
    labels: list[str] = []
    if known.any():
        cut = _leading_levels if described.kind == "categorical" else _quantile_bins
        bins[known], labels = cut(values[known], described)
    if not known.all():
        bins[~known] = len(labels)
        labels.append("(missing)" if "missing" in labels else "missing")
    weights = np.ones(len(values)) if dataset.weights is None else dataset.weights
    shares = weights / np.bincount(bins, weights)[bins]
    target, names = dataset.target.values, dataset.target.classes
    classes: list[str] = []
    if len(names) > 2:
        kept, classes = _leading(
            np.bincount(target, minlength=len(names)), names, MOST_CLASSES, by_size=False
        )
        means = np.bincount(bins * len(classes) + kept[target], shares, len(labels) * len(classes))
    else:
        means = np.bincount(bins, shares * target)
    return TargetProfile(
        labels,
        np.bincount(bins).tolist(),
        means.astype(np.float64).reshape(len(labels), -1).tolist(),
        classes,
    )


def _leading_levels(codes: np.ndarray, column: Column) -> tuple[np.ndarray, list[str]]:
    codes = codes.astype(np.int64)
    bins, labels = _leading(np.bincount(codes), column.levels, MOST_BINS, by_size=True)
    short = [
        label if len(label) <= LONGEST_LABEL else f"{label[: LONGEST_LABEL - 9]}…{label[-8:]}"
        for label in labels
    ]
    return bins[codes], short if len(set(short)) == len(short) else labels


def _leading(
    counts: np.ndarray, names: tuple[str, ...], most: int, by_size: bool
) -> tuple[np.ndarray, list[str]]:
    """A bin for each level and the bins' labels; the rarest of more than `most` levels share the last."""
    present = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    shown = present
    if len(present) > most:
        shown = np.array([level for level in present[:most] if names[level] != RARE_LEVELS][: most - 1])
    shown = shown if by_size else np.sort(shown)
    bins = np.full(len(counts), len(shown))
    bins[shown] = np.arange(len(shown))
    labels = [names[level] for level in shown]
    return bins, labels if len(shown) == len(present) else [
        *labels,
        "(other)" if "other" in labels else "other",
    ]


def _quantile_bins(values: np.ndarray, column: Column) -> tuple[np.ndarray, list[str]]:
    distinct, counts = np.unique(values, return_counts=True)
    starts = np.arange(len(distinct))
    if len(distinct) > MOST_UNBINNED:
        starts = _even_starts(counts, int(np.clip(len(values) // ROWS_PER_BIN, 2, MOST_BINS)))
    lows, highs = distinct[starts], distinct[np.append(starts[1:], len(distinct)) - 1]
    write = _write_dates if column.kind == "datetime" else _write_numbers
    texts = write(np.column_stack([lows, highs]))
    return np.searchsorted(lows, values, "right") - 1, [
        low if low == high else f"{low} to {high}" for low, high in texts
    ]


def _even_starts(counts: np.ndarray, n_bins: int) -> np.ndarray:
    """The first distinct value of each bin. What a common value leaves is shared evenly among the rest."""
    ends, starts = np.cumsum(counts), [0]
    for left in range(n_bins, 1, -1):
        before = ends[starts[-1]] - counts[starts[-1]]
        goal = before + (ends[-1] - before) / left
        last = int(np.searchsorted(ends, goal))
        following = max(starts[-1] + 1, last + int(ends[last] - goal <= counts[last] / 2))
        if following >= len(counts):
            break
        starts.append(following)
    return np.array(starts)


def _write_numbers(bounds: np.ndarray) -> list[list[str]]:
    """With the fewest digits that tell the bins apart."""
    for digits in range(3, 18):
        texts = [[_write_number(value, digits) for value in pair] for pair in bounds.tolist()]
        if len({low for low, _ in texts}) == len({high for _, high in texts}) == len(texts):
            break
    return texts


def _write_number(value: float, digits: int) -> str:
    if 10**digits <= abs(value) + 0.5 < 1e10:
        # Years read badly with a separator.
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}"


def _write_dates(bounds: np.ndarray) -> list[list[str]]:
    moments = np.round(bounds * 1e6).astype(np.int64).astype("datetime64[us]")
    for unit in ("D", "m", "s", "us"):
        texts = np.char.replace(moments.astype(f"datetime64[{unit}]").astype(str), "T", " ")
        if len(set(texts[:, 0])) == len(set(texts[:, 1])) == len(texts):
            break
    return texts.tolist()
