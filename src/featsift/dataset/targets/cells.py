"""The cells of a target column, read as numbers or as labels."""

import numpy as np
import polars as pl

from featsift.errors import InputError
from featsift.tables.cells import Meaning, infer_meaning, merge_labels
from featsift.tables.cells.text import unnamed
from featsift.tables.containers import as_labels

# Whole numbers with at most this many distinct values may be class labels.
MAX_INFERRED_CLASSES = 20
MAX_CLASSES = 2_000


def read_cells(series: pl.Series, as_numbers: bool = False, as_classes: bool = False) -> pl.Series:
    """Numbers or labels, with null for missing. The flags say what the user asked for, if anything."""
    is_category = series.dtype in (pl.Categorical, pl.Enum)
    if series.dtype == pl.String or (as_numbers and is_category):
        text = series.cast(pl.String)
        meaning = infer_meaning(text)
        if meaning.numbers and not as_classes:
            # A target cannot be both, and so many numbers are no classes.
            meaning = Meaning(meaning.numbers)
        if series.dtype == pl.Enum and meaning.kind == "categorical":
            return series  # its labels count in their own order
        series = meaning.convert(text)
        has_words = meaning.kind == "numeric" and series.null_count() > text.null_count()
        if has_words and not as_numbers and looks_like_classes(series.drop_nulls()):
            series = _with_words_as_classes(text, series)
    if series.dtype in (pl.String, pl.Categorical):
        return merge_labels(series.cast(pl.String))
    if series.dtype == pl.Duration:
        return series.dt.total_microseconds() / 1e6
    if series.dtype.is_nested():
        raise InputError("The target holds several values in each row; give one class or number.")
    if series.dtype.is_temporal() and not as_classes:
        raise InputError("The target holds dates or times; turn it into a number, such as days elapsed.")
    return series.fill_nan(None) if series.dtype.is_float() else series


def _with_words_as_classes(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Words among numbered classes, such as `3+`, are classes too, unless they all mean a gap."""
    unread = text.filter(numbers.is_null())
    words = infer_meaning(unread).convert(unread)
    if words.null_count() == len(words):
        return numbers
    return as_labels(numbers).scatter(numbers.is_null().arg_true(), as_labels(words))


def is_numeric(cells: pl.Series) -> bool:
    return cells.dtype.is_numeric() or cells.dtype == pl.Boolean


def non_negative(cells: pl.Series, subject: str) -> np.ndarray:
    """Counts, times or sizes as float64, with NaN for missing. `subject` names them in an error."""
    if cells.dtype in (pl.Date, pl.Datetime):
        raise InputError(f"{subject} holds dates; subtract each row's start, to give a number such as days.")
    cells = read_cells(unnamed(cells), as_numbers=True)
    if not is_numeric(cells):
        raise InputError(f"{subject} does not hold numbers; give a number from 0 up for each row.")
    numbers = cells.cast(pl.Float64).to_numpy()
    for is_wrong, fault in (numbers < 0, "negative"), (np.isinf(numbers), "infinite"):
        if is_wrong.any():
            raise InputError(
                f"{subject} is {fault} in {is_wrong.sum():,} of the rows; correct or drop them, so that each "
                "is a number from 0 up."
            )
    return numbers


def ordered_labels(cells: pl.Series) -> tuple[tuple[str, ...], np.ndarray]:
    """The distinct labels in order, and each row's position among them."""
    distinct = cells.unique().sort()
    if cells.dtype == pl.String:
        # Whether "Yes" or "no" is the positive class must not turn on how they were typed.
        distinct = pl.Series(sorted(distinct, key=str.casefold))
    labels = tuple(as_labels(distinct))
    if cells.dtype.is_numeric():
        return labels, distinct.search_sorted(cells).to_numpy()
    return labels, as_labels(cells).cast(pl.Enum(labels)).to_physical().to_numpy()


def looks_like_classes(numbers: pl.Series) -> bool:
    # The first rows spare a long column of measurements a full count.
    if numbers.head(100_000).n_unique() > MAX_CLASSES:
        return False
    distinct, counts = np.unique(numbers.cast(pl.Float64).to_numpy(), return_counts=True)
    if len(distinct) <= 2:
        return True
    if len(distinct) > MAX_CLASSES or (distinct != np.round(distinct)).any():
        return False
    if len(distinct) <= MAX_INFERRED_CLASSES:
        return bool(counts.mean() >= 3)
    # Many classes show as labels 0, 1, 2... or 1, 2, 3... of about equal frequency.
    is_numbered = distinct[0] in (0, 1) and distinct[-1] - distinct[0] + 1 == len(distinct)
    return bool(is_numbered and counts.min() >= max(5, counts.max() / 2))
