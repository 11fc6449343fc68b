"""What each column is, and how its values become numbers, now and on later rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from featsift.dataset.words import are_sentences, learn_words, mark_words, most_words
from featsift.errors import InputError
from featsift.results.records import Kind
from featsift.tables.cells import Meaning, infer_meaning, reread_columns
from featsift.tables.cells.missing_codes import is_code
from featsift.tables.cells.text import unnamed
from featsift.tables.containers import Table, as_labels, is_sparse
from featsift.tables.source import Source
from featsift.tables.value_counts import add_counts, count_values, typical_cells

# Rarer levels than these share one level.
MAX_LEVELS = 16_383
RARE_LEVELS = "(rare levels)"

# The parts through which a date is scored, with their numbers of levels (0 for a quantity).
DATE_PARTS = {"trend": 0, "month": 12, "day": 0, "weekday": 7, "hour": 24}
# Of a column of words and numbers: its words as levels, with one more for any number; and the number.
MIXED_PARTS = ("word", "number")
ANY_NUMBER = "(a number)"
# Of a column of sentences: 1 unless the cell is missing, and its characters. A feature for each word follows.
TEXT_PARTS = ("present", "length")


# Not frozen, which would triple the time to make one; a wide table has very many.
@dataclass(slots=True)
class Column:
    """A user's column. It becomes one feature, or else one for each of `parts` and then of `words`."""

    name: str
    kind: Kind = "numeric"
    levels: tuple[str, ...] = ()  # sorted; the feature holds positions in this
    parts: tuple[str, ...] = ()  # of a date, "trend" comes first, in seconds since 1970
    words: tuple[str, ...] = ()
    meaning: Meaning | None = None  # how its text is read, if it came as text
    filtered: bool = False  # has a second feature: its values through a time series filter
    missing_codes: tuple[float, ...] = ()  # numbers such as -999 that stand for a gap
    n_strays: int = 0  # cells of text that `meaning` could not read
    declared_order: tuple[str, ...] = ()  # the levels of an ordered category, from the lowest

    @property
    def n_features(self) -> int:
        if self.parts:
            return len(self.parts) + len(self.words)
        return 2 if self.filtered else 1

    @property
    def feature_levels(self) -> list[int]:
        """The number of levels of each feature, 0 for a quantity."""
        if not self.parts:
            return [len(self.levels), 0] if self.filtered else [len(self.levels)]
        if self.kind == "datetime":
            return [DATE_PARTS[part] for part in self.parts]
        if self.kind == "text":
            return [0] * len(self.parts) + [2] * len(self.words)
        return [len(self.levels), 0]


def learn_columns(table: Table, positions: Sequence[int]) -> list[Column]:
    if isinstance(table, Source):
        return _learn_in_parts(table, positions)
    columns = []
    for position in positions:
        if table.is_number[position]:
            columns.append(Column(table.names[position]))
        else:
            columns.append(_learn_column(table.names[position], table.series(position)))
    return columns


def _learn_in_parts(source: Source, positions: Sequence[int]) -> list[Column]:
    """From the counts of values in the whole table, so that a level may first appear in the last part."""
    columns = {position: Column(source.names[position]) for position in positions}
    not_numbers = [position for position in positions if not source.is_number[position]]
    if not not_numbers:
        return list(columns.values())
    totals: dict[int, pl.DataFrame] = {}
    with_text: set[int] = set()
    for part in source.map(_count_part, None, not_numbers, stage="Finding categories"):
        for position, (counts, is_text) in zip(not_numbers, part, strict=True):
            totals[position] = add_counts(totals.get(position), counts)
            if is_text:
                with_text.add(position)
    for position, counts in totals.items():
        meaning = infer_meaning(typical_cells(counts)) if position in with_text else None
        columns[position] = _learn_values(
            source.names[position], counts["value"], meaning, source.n_rows, counts["count"]
        )
    return list(columns.values())


def _count_part(table: Table, _: None) -> list[tuple[pl.DataFrame, bool]]:
    columns = map(table.series, range(len(table.names)))
    return [(count_values(series), series.dtype == pl.String) for series in columns]


def _learn_column(name: str, series: pl.Series) -> Column:
    series = unnamed(series)
    meaning = infer_meaning(series) if series.dtype == pl.String else None
    column = _learn_values(name, series, meaning, len(series))
    if isinstance(series.dtype, pl.Enum):
        column.declared_order = tuple(series.dtype.categories)
    return column


def _learn_values(
    name: str, series: pl.Series, meaning: Meaning | None, n_rows: int, repeats: pl.Series | None = None
) -> Column:
    """Each value stands for one row, or for as many as `repeats` says."""
    if meaning and meaning.numbers:
        labels, _ = _words_and_numbers(series, meaning)
        return Column(name, "categorical", _learn_levels(labels, repeats), MIXED_PARTS, meaning=meaning)
    n_strays = 0
    if meaning:
        (converted,) = reread_columns([series], [meaning])
        series, n_strays = converted.values, converted.n_strays
    if series.dtype in (pl.Date, pl.Datetime):
        varying = [
            part
            for part in DATE_PARTS
            if part == "trend" or _date_part(series, part).drop_nulls().n_unique() > 1
        ]
        return Column(name, "datetime", parts=tuple(varying), meaning=meaning, n_strays=n_strays)
    if series.dtype.is_numeric() or series.dtype in (pl.Duration, pl.Time, pl.Null):
        return Column(name, meaning=meaning, n_strays=n_strays)
    levels = _learn_levels(as_labels(series), repeats)
    words = _learn_words(series, repeats, levels, n_rows) if meaning else ()
    if words:
        return Column(name, "text", parts=TEXT_PARTS, words=words, meaning=meaning)
    return Column(name, "categorical", levels, meaning=meaning)


def _learn_words(
    texts: pl.Series, repeats: pl.Series | None, levels: tuple[str, ...], n_rows: int
) -> tuple[str, ...]:
    """None unless the cells are sentences, of which too many are rare to serve as categories."""
    if len(levels) <= 20 or not are_sentences(pl.Series(levels[:: len(levels) // 500 + 1])):
        return ()
    if repeats is None:
        counts = count_values(texts)
    else:
        counts = pl.DataFrame({"value": texts, "count": repeats}).drop_nulls().group_by("value").sum()
    sizes = counts["count"].to_numpy()
    if sizes[sizes < 10].sum() < 0.05 * sizes.sum():
        return ()
    return learn_words(typical_cells(counts), most_words(n_rows))


def _words_and_numbers(series: pl.Series, meaning: Meaning) -> tuple[pl.Series, pl.Series]:
    assert meaning.numbers is not None
    text = meaning.convert(as_labels(series))
    numbers = meaning.numbers.parse(text)
    return text.set(numbers.is_not_null(), ANY_NUMBER), numbers


def _learn_levels(labels: pl.Series, repeats: pl.Series | None) -> tuple[str, ...]:
    labels = labels.rename("label")
    levels = labels.unique().drop_nulls()
    if len(levels) > MAX_LEVELS:
        counts = labels.to_frame().with_columns(count=1 if repeats is None else repeats).drop_nulls()
        counts = counts.group_by("label").sum().sort("count", "label", descending=[True, False])
        frequent = counts["label"].filter(counts["label"] != RARE_LEVELS).head(MAX_LEVELS - 1)
        return (*frequent.sort(), RARE_LEVELS)
    # Where most values are new, as in a note, a new one in later rows is no gap: it needs a level to go to.
    n_values = labels.count() if repeats is None else repeats.sum()
    if max(20, n_values / 2) <= len(levels) < MAX_LEVELS and RARE_LEVELS not in levels:
        return (*levels.sort(), RARE_LEVELS)
    return tuple(levels.sort())


def encode_columns(table: Table, positions: Sequence[int], columns: Sequence[Column]) -> Any:
    """The matrix of features, with NaN for missing values and for levels that were never seen."""
    matrix = _encode_cells(table, positions, columns)
    if any(column.missing_codes for column in columns):
        return _with_codes_missing(matrix, columns)
    return matrix


def _with_codes_missing(matrix: Any, columns: Sequence[Column]) -> Any:
    """A copy, as the matrix may be the caller's own."""
    matrix = matrix.copy() if is_sparse(matrix) else matrix.copy(order="F")
    feature = 0
    for column in columns:
        if column.missing_codes:
            if is_sparse(matrix):
                values = matrix.data[matrix.indptr[feature] : matrix.indptr[feature + 1]]
            else:
                values = matrix[:, feature]
            values[is_code(values, column.missing_codes)] = np.nan
        feature += column.n_features
    return matrix


def _encode_cells(table: Table, positions: Sequence[int], columns: Sequence[Column]) -> Any:
    is_plain = [
        table.is_number[position] and column.kind == "numeric"
        for position, column in zip(positions, columns, strict=True)
    ]
    if all(is_plain):
        return table.numbers(list(positions))
    widths = np.array([column.n_features for column in columns])
    first_features = np.cumsum(widths) - widths
    matrix = np.empty((table.n_rows, widths.sum()), order="F")
    if any(is_plain):
        numbers = table.numbers(np.compress(is_plain, positions).tolist())
        matrix[:, first_features[is_plain]] = numbers.toarray() if is_sparse(numbers) else numbers
    for index in np.flatnonzero(np.logical_not(is_plain)).tolist():
        series = table.series(positions[index])
        block = matrix[:, first_features[index] : first_features[index] + widths[index]]
        if columns[index].kind == "text":
            _encode_text(series, columns[index], block)
            continue
        for feature, values in enumerate(_features(series, columns[index])):
            block[:, feature] = values.cast(pl.Float64).to_numpy()
    return matrix


def _encode_text(series: pl.Series, column: Column, block: np.ndarray) -> None:
    assert column.meaning is not None
    texts = column.meaning.convert(as_labels(series))
    block[:, 0] = np.where(texts.is_null().to_numpy(), np.nan, 1)
    block[:, 1] = texts.str.len_chars().fill_null(0).to_numpy()
    mark_words(texts, column.words, block[:, len(TEXT_PARTS) :])


def _features(series: pl.Series, column: Column) -> list[pl.Series]:
    series = unnamed(series)
    if column.meaning and column.meaning.numbers:
        words, numbers = _words_and_numbers(series, column.meaning)
        return [_level_codes(words, column), numbers]
    if series.dtype == pl.String and column.kind == "categorical":
        # Levels are tidy already, so cells that all match one need no tidying, which costs far more.
        codes = series.cast(pl.Enum(column.levels), strict=False)
        if codes.null_count() == series.null_count():
            return [codes.to_physical()]
    if series.dtype == pl.String and (column.meaning or column.kind != "categorical"):
        series = (column.meaning or infer_meaning(series)).convert(series)
    if series.null_count() == len(series) or (series.dtype.is_float() and not series.is_not_nan().any()):
        return [pl.Series([None] * len(series))] * column.n_features
    if column.kind == "categorical":
        return [_level_codes(series, column)]
    if column.kind == "datetime" and series.dtype in (pl.Date, pl.Datetime):
        return [_date_part(series, part) for part in column.parts]
    if column.kind == "numeric" and series.dtype in (pl.Duration, pl.Time):
        return [series.cast(pl.Duration("us")).to_physical() / 1e6]
    if column.kind == "numeric" and (series.dtype.is_numeric() or series.dtype == pl.Boolean):
        return [series]
    raise InputError(
        f"The column {column.name!r} was {column.kind} in training; give it the same kind of values."
    )


def _level_codes(series: pl.Series, column: Column) -> pl.Series:
    labels = as_labels(series)
    codes = labels.cast(pl.Enum(column.levels), strict=False).to_physical()
    has_unknown_labels = codes.null_count() > labels.null_count()
    if has_unknown_labels and (series.dtype.is_numeric() or series.dtype == pl.Boolean):
        codes = codes.fill_null(_codes_by_value(series, column).cast(codes.dtype))
    if column.levels[-1:] == (RARE_LEVELS,):
        codes = codes.fill_null(len(column.levels) - 1).set(labels.is_null(), None)
    return codes


def _codes_by_value(series: pl.Series, column: Column) -> pl.Series:
    """Another reader may give 1 for the level `True`, or 7 for `007`."""
    levels = pl.Series(column.levels, dtype=pl.String).str.to_lowercase().replace({"false": "0", "true": "1"})
    numbered = levels.cast(pl.Float64, strict=False).is_not_null().arg_true().to_list()
    if not numbered:
        raise InputError(f"The column {column.name!r} was text in training; give it the same kind of values.")
    # As floats, long integers would match their neighbours.
    if series.dtype.is_integer():
        code_of: dict[Any, int] = {Decimal(levels[code]): code for code in numbered}
    else:
        code_of = {float(levels[code]): code for code in numbered}
        series = series.cast(pl.Float64)
    values = series.drop_nulls().unique()
    codes = pl.Series([code_of.get(value) for value in values], dtype=pl.Int64)
    return series.replace_strict(values, codes, default=None)


def _date_part(series: pl.Series, part: str) -> pl.Series:
    moments = (series.cast(pl.Datetime("us")) if series.dtype == pl.Date else series).dt
    if part == "trend":
        return moments.epoch("us") / 1e6
    values = getattr(moments, part)()
    # Levels count from 0, while polars counts these two from 1.
    return values - 1 if part in ("month", "weekday") else values
