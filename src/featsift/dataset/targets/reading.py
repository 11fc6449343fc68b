"""The target: which task it poses, and its values as classes or numbers."""

from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import polars as pl

from featsift.errors import InputError
from featsift.results.records import Task
from featsift.tables.cells import infer_meaning, merge_labels
from featsift.tables.containers import as_labels, nan_as_null

# Whole numbers with at most this many distinct values are taken for class labels.
MAX_INFERRED_CLASSES = 20
MAX_CLASSES = 2_000
# Means and ensembles add up targets, so their total must stay well short of the largest float.
MAX_TOTAL = 1e305
# Smaller differences are subnormal: they have lost digits, and a share of them rounds to zero.
MIN_RANGE = float(np.finfo(float).tiny)


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    task: Task
    values: np.ndarray  # float64 numbers, or int32 positions in `classes`
    classes: tuple[str, ...] = ()
    filtered: bool = False  # only what its own past does not predict is left

    @property
    def positive_class(self) -> str | None:
        return self.classes[1] if len(self.classes) == 2 else None

    def take(self, rows: np.ndarray) -> "Target":
        return replace(self, values=self.values[rows])


def interpret_target(series: pl.Series, task: Task | None) -> pl.Series:
    """The target's values as numbers or labels, with null for missing."""
    if task is not None and task not in get_args(Task):
        raise InputError(f"The task {task!r} is unknown; give 'classification' or 'regression'.")
    if series.dtype == pl.String or (task == "regression" and series.dtype in (pl.Categorical, pl.Enum)):
        text = series.cast(pl.String)
        meaning = infer_meaning(text)
        if series.dtype == pl.Enum and meaning.kind == "categorical":
            return series  # its labels count in their own order
        series = meaning.convert(text)
        # Words among numbered classes are classes too, not gaps.
        if meaning.kind == "numeric" and task != "regression" and _looks_like_classes(series.drop_nulls()):
            series = series if series.null_count() == text.null_count() else _labels_or_gaps(text, series)
    if series.dtype in (pl.String, pl.Categorical):
        return merge_labels(series.cast(pl.String))
    if series.dtype == pl.Duration:
        return series.dt.total_microseconds() / 1e6
    if series.dtype.is_nested():
        raise InputError("The target holds several values in each row; give one class or number.")
    if series.dtype.is_temporal() and task != "classification":
        raise InputError("The target holds dates or times; turn it into a number, such as days elapsed.")
    return nan_as_null(series)


def _labels_or_gaps(text: pl.Series, numbers: pl.Series) -> pl.Series:
    unread = text.filter(numbers.is_null())
    words = infer_meaning(unread).convert(unread)
    if words.null_count() == len(words):
        return numbers
    return as_labels(numbers).scatter(numbers.is_null().arg_true(), as_labels(words))


def encode_target(series: pl.Series, name: str, task: Task | None) -> Target:
    """From an interpreted series without gaps."""
    numeric = series.dtype.is_numeric()
    if numeric and not np.isfinite(series.cast(pl.Float64).to_numpy()).all():
        raise InputError(f"The target {name!r} has infinite values; drop those rows or cap them.")
    distinct = series.unique().sort()
    if series.dtype == pl.String:
        # Whether "Yes" or "no" is the positive class must not turn on how they were typed.
        distinct = pl.Series(sorted(distinct, key=str.casefold))
    if len(distinct) < 2:
        raise InputError(
            f"The target {name!r} has a single value, {as_labels(distinct)[0]!r}, so there is nothing "
            "to predict; give rows of at least two classes or values."
        )
    task = task or ("regression" if numeric and not _looks_like_classes(series) else "classification")
    if task == "regression" and (numeric or series.dtype == pl.Boolean):
        return regression_target(name, series.cast(pl.Float64).to_numpy(writable=True))
    if task == "classification" and (
        len(distinct) > MAX_CLASSES or len(distinct) > max(20, 0.9 * len(series))
    ):
        raise InputError(
            f"The target {name!r} has {len(distinct):,} classes in {len(series):,} rows, too many to learn; "
            "merge classes, choose another target, or set the task to regression."
        )
    classes = tuple(as_labels(distinct))
    if numeric:
        codes = distinct.search_sorted(series).to_numpy()
    else:
        codes = as_labels(series).cast(pl.Enum(classes)).to_physical().to_numpy()
    if task == "regression":
        # Asked for by name: the labels count as 0, 1, 2... in sorted order.
        return Target(name, task, codes.astype(np.float64))
    return Target(name, task, codes.astype(np.int32), classes)


def regression_target(name: str, values: np.ndarray) -> Target:
    """From finite float64 values, which must be of a size that can be computed with."""
    low, high = float(values.min()), float(values.max())
    largest = max(-low, high)
    if largest * len(values) > MAX_TOTAL and np.abs(values / MAX_TOTAL).sum() > 1:
        raise InputError(
            f"The target {name!r} has values as large as {largest:.3g}, too large to add up; "
            "divide it by a power of ten, or drop the rows where such a value stands for a gap."
        )
    if 0 < high - low < MIN_RANGE:
        raise InputError(
            f"The values of the target {name!r} differ by at most {high - low:.3g}, too little to compute "
            "with; multiply it by a power of ten."
        )
    return Target(name, "regression", values)


def _looks_like_classes(numbers: pl.Series) -> bool:
    values = numbers.cast(pl.Float64).to_numpy()
    if len(np.unique(values[:100_000])) > MAX_CLASSES:
        return False
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) > MAX_CLASSES:
        return False
    if len(distinct) <= 2:
        return True
    if (distinct != np.round(distinct)).any():
        return False
    if len(distinct) <= MAX_INFERRED_CLASSES:
        return bool(counts.mean() >= 3)
    # Many classes show as labels 0, 1, 2... or 1, 2, 3... of about equal frequency.
    numbered = distinct[0] in (0, 1) and distinct[-1] - distinct[0] + 1 == len(distinct)
    return bool(numbered and counts.min() >= max(5, counts.max() / 2))
