"""From a file's cells to the table: meanings, the user's options, and what to tell the user."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import polars as pl

from featsift.errors import InputError, quoted
from featsift.results import Notice
from featsift.tables.cells import Conventions, ConvertedColumn, Meaning, read_columns, reread_columns
from featsift.tables.cells.clock import ClockFormat
from featsift.tables.cells.dates import DateFormat
from featsift.tables.cells.inference import sample_counts
from featsift.tables.cells.numbers import NumberFormat
from featsift.tables.cells.text import PADDING, Categories, fold_cell, infer_categories, unnamed
from featsift.tables.reading.options import ColumnOptions, ReadOptions
from featsift.tables.reading.table_file import Cells

_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_MOST_STRAY_NOTICES = 10


@dataclass(frozen=True)
class Interpreted:
    """A table of typed columns. See `TableFile` for `meanings` and `inexact`."""

    frame: pl.DataFrame
    meanings: dict[str, Meaning]
    inexact: frozenset[str]
    facts: list[str]
    notices: list[Notice]
    readings: dict[str, ConvertedColumn]


def interpret(
    cells: Cells, options: ReadOptions, known: Mapping[str, Meaning] | None, is_part: bool = False
) -> Interpreted:
    """`known` holds meanings that were learnt from another part of the same table.

    `is_part` says that these rows are one of many runs, in which text stays text.
    """
    chosen = options.for_columns(cells.frame.columns, strict=known is None)
    columns = {
        name: _prepare(unnamed(column), name, chosen).alias(name)
        for name, column in cells.frame.to_dict().items()
    }
    settled = {name: meaning for name, meaning in (known or {}).items() if name in columns}
    for name in chosen.categorical - settled.keys():
        settled[name] = Meaning(infer_categories({fold_cell(cell) for cell in sample_counts(columns[name])}))
    conventions = replace(
        cells.conventions, decimal=options.decimal or cells.conventions.decimal, date_order=options.date_order
    )
    readings = _convert_text(columns, settled, conventions, chosen.numeric)

    as_categories = chosen.categorical if is_part else settled
    for name, column in columns.items():
        if name in readings:
            column = readings[name].values
        if column.dtype == pl.String and name in as_categories:
            column = column.cast(pl.Categorical)
        columns[name] = _without_missing_numbers(unnamed(column), chosen.missing_in(name)).alias(name)

    inexact = frozenset(name for name, reading in readings.items() if _is_inexact(reading))
    meanings = {name: reading.meaning for name, reading in readings.items()}
    for name in chosen.numeric & meanings.keys():
        meanings[name] = replace(meanings[name], declared_numeric=True)
    # Where commas part the fields, a quoted 1,234 is a thousand and more.
    commas_part_fields = cells.dialect is not None and cells.dialect.delimiter == ","
    notices = stray_notices(readings) + meaning_notices(meanings, commas_part_fields)
    return Interpreted(
        pl.DataFrame(list(columns.values())), meanings, inexact, _facts(meanings), notices, readings
    )


def _convert_text(
    columns: dict[str, pl.Series], settled: dict[str, Meaning], conventions: Conventions, numeric: set[str]
) -> dict[str, ConvertedColumn]:
    """Each column of text, by its settled meaning or else by the one that its cells show."""
    text = [column for column in columns.values() if column.dtype == pl.String]
    open_columns = [column for column in text if column.name not in settled]
    settled_columns = [column for column in text if column.name in settled]
    found = read_columns(open_columns, conventions, numeric)
    found += reread_columns(settled_columns, [settled[column.name] for column in settled_columns])
    readings = {reading.values.name: reading for reading in found}
    for name, reading in readings.items():
        if name in numeric and reading.n_strays and reading.values.null_count() == len(reading.values):
            examples = quoted(list(reading.strays), most=3)
            raise InputError(f"{name!r} holds no numbers, only text such as {examples}. Leave out --numeric.")
    return readings


def _is_inexact(reading: ConvertedColumn) -> bool:
    """Whether the values tell less than the text did, or rest on a guess."""
    chosen = reading.meaning.format
    if reading.n_strays or isinstance(chosen, ClockFormat):
        return True
    return isinstance(chosen, DateFormat) and chosen.guessed


def _prepare(column: pl.Series, name: str, chosen: ColumnOptions) -> pl.Series:
    """Turn a column whose kind the user settled back into text, and blank the user's markers."""
    dtype = column.dtype
    labelled = isinstance(dtype, pl.Categorical | pl.Enum)
    if name in chosen.numeric and (dtype == pl.Boolean or dtype.is_temporal()):
        return column.cast(pl.Int64)
    if name in chosen.categorical and dtype.is_float():
        column = column.cast(pl.String).str.strip_suffix(".0")
    elif name in chosen.categorical or (labelled and name in chosen.numeric) or dtype == pl.Null:
        column = column.cast(pl.String)
    markers = chosen.missing_in(name)
    if markers and (labelled or column.dtype == pl.String):
        is_marker = column.cast(pl.String).str.strip_chars(PADDING).is_in(sorted(markers))
        column = column.clone().scatter(is_marker.arg_true(), None)
    return column


def _without_missing_numbers(column: pl.Series, markers: set[str]) -> pl.Series:
    """Null for NaN and for the user's codes, however the file spells them: -200 is also -200,0."""
    dtype = column.dtype
    # A sum is the cheapest test for NaN.
    if dtype.is_float() and math.isnan(column.sum()):
        column = column.fill_nan(None)
    if markers and dtype.is_numeric():
        for marker in markers:
            code = _as_number(marker)
            if code is None:
                continue
            rows = (column == code).arg_true()
            if len(rows):
                column = column.clone().scatter(rows, None)
    return column


def _as_number(marker: str) -> int | float | None:
    try:
        number = float(marker.replace(",", "."))
    except ValueError:
        return None
    return int(marker) if marker.lstrip("-").isdecimal() and abs(number) < 2**63 else number


def stray_notices(readings: Mapping[str, ConvertedColumn]) -> list[Notice]:
    names = [name for name, reading in readings.items() if reading.n_strays]
    notices = []
    for name in names[:_MOST_STRAY_NOTICES]:
        reading = readings[name]
        kind = "dates" if reading.meaning.kind == "datetime" else "numbers"
        if reading.n_strays == 1:
            count = "1 cell is not, and was"
        else:
            count = f"{reading.n_strays:,} cells are not, and were"
        examples = quoted([cell[:40] for cell in reading.strays], most=4)
        message = (
            f"{name!r} holds {kind}; {count} read as missing: {examples}. "
            f'To keep the text, pass --categorical "{name}".'
        )
        notices.append(Notice("stray_text", message, [name]))
    rest = names[_MOST_STRAY_NOTICES:]
    if rest:
        total = sum(readings[name].n_strays for name in rest)
        message = f"{total:,} more stray cells were read as missing, in {quoted(rest, most=4)}."
        notices.append(Notice("stray_text", message, rest))
    return notices


def meaning_notices(meanings: Mapping[str, Meaning], commas_part_fields: bool = False) -> list[Notice]:
    """What was guessed, and what was read as other than it stands. They quote no cell."""
    guesses: dict[str, list[str]] = {}  # the columns for each guessed date order or decimal mark
    mixed = []
    bounded = []
    for name, meaning in meanings.items():
        chosen = meaning.format
        if isinstance(chosen, NumberFormat) and chosen.bounds:
            bounded.append(name)
        if isinstance(chosen, DateFormat) and chosen.guessed:
            guesses.setdefault(chosen.order, []).append(name)
        elif isinstance(chosen, NumberFormat) and chosen.guessed and not commas_part_fields:
            guesses.setdefault(chosen.decimal, []).append(name)
        elif isinstance(chosen, Categories) and chosen.mixed_dates:
            mixed.append(name)
    notices = []
    for guess, names in guesses.items():
        if guess in _ORDER_NAMES:
            notices.append(_date_order_notice(guess, names))
        else:
            notices.append(_decimal_mark_notice(guess, names))
    if bounded:
        message = (
            f"Some cells of {quoted(bounded, most=4)} give a bound, with <, > or a trailing +. They were "
            "read as numbers at that limit, or just past it."
        )
        notices.append(Notice("bounded_values", message, bounded))
    if mixed:
        message = (
            f"{quoted(mixed)} mixes day-first and month-first dates, and was read as categories. "
            "Write its dates in one order."
        )
        notices.append(Notice("mixed_dates", message, mixed))
    return notices


def _date_order_notice(order: str, names: list[str]) -> Notice:
    other = "mdy" if order == "dmy" else "dmy"
    message = (
        f"The dates in {quoted(names)} make sense in more than one order, and were read "
        f"{_ORDER_NAMES[order]}. If that is wrong, pass --date-order {other}, or in a data frame "
        "convert the column."
    )
    return Notice("ambiguous_dates", message, names)


def _decimal_mark_notice(mark: str, names: list[str]) -> Notice:
    if mark == ",":
        outcome = "a decimal mark. If that is wrong, pass --decimal point"
    else:
        outcome = "a thousands separator. If that is wrong, pass --decimal comma"
    message = (
        f"In {quoted(names)}, the comma of numbers like 1,234 was read as {outcome}, or in a data frame "
        "convert the column."
    )
    return Notice("ambiguous_numbers", message, names)


def _facts(meanings: Mapping[str, Meaning]) -> list[str]:
    facts = set()
    for meaning in meanings.values():
        chosen = meaning.format
        if isinstance(chosen, NumberFormat) and chosen.decimal == ",":
            facts.add("decimal commas")
        elif isinstance(chosen, DateFormat) and (chosen.order_shown or chosen.guessed):
            facts.add(f"dates {_ORDER_NAMES[chosen.order]}")
    return sorted(facts)
