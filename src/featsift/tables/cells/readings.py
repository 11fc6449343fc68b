"""Whole columns, read: a sample proposes each meaning, and every cell then tests it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from featsift.tables.cells.dates import DateFormat
from featsift.tables.cells.inference import SAMPLE_ROWS, Conventions, Meaning, choose_meaning, sample_counts
from featsift.tables.cells.numbers import NumberFormat, decimal_mark_shown
from featsift.tables.cells.text import Categories, fold_cell, is_missing_number, unnamed

# Columns that share a meaning are converted end to end, up to this many cells in one query.
_CELLS_PER_QUERY = 1 << 20


@dataclass
class ConvertedColumn:
    """A converted column. `strays` counts the cells that were lost, by their commonest spellings.

    `misfits` holds cells that a meaning learnt from other rows did not expect, even if they were converted.
    """

    meaning: Meaning
    values: pl.Series
    n_strays: int = 0
    strays: dict[str, int] = field(default_factory=dict)
    misfits: list[str] = field(default_factory=list)


def infer_meaning(series: pl.Series) -> Meaning:
    """What a String column means. For many columns, `read_columns` is quicker."""
    return read_columns([series])[0].meaning


def read_columns(
    columns: Sequence[pl.Series], conventions: Conventions | None = None, numeric: Collection[str] = ()
) -> list[ConvertedColumn]:
    """Learn the meaning of each String column and convert it. Those named in `numeric` must be numbers.

    A column that leaves its decimal mark or date order open follows `conventions`, or else its neighbours.
    """
    given = conventions or Conventions()
    readings = _read(columns, given, numeric)
    if not any(_could_change(reading, Conventions(decimal=",")) for reading in readings):
        return readings
    shared = replace(
        given,
        decimal=given.decimal or _shared_decimal(columns, readings),
        date_order=given.date_order or _shared_order(readings),
    )
    if shared != given:
        doubtful = [position for position, reading in enumerate(readings) if _could_change(reading, shared)]
        second_readings = _read([columns[position] for position in doubtful], shared, numeric)
        for position, reading in zip(doubtful, second_readings, strict=True):
            readings[position] = reading
    return readings


def reread_columns(columns: Sequence[pl.Series], meanings: Sequence[Meaning]) -> list[ConvertedColumn]:
    """Apply meanings that were learnt before: `Meaning.convert` for many columns, in few queries."""
    readings = []
    for text, meaning, values in zip(columns, meanings, _parse_stacked(columns, meanings), strict=True):
        reading = _with_strays(text, meaning, values)
        if reading.n_strays:
            widened = _with_strays(text, meaning, meaning.convert(text))
            # Those that only a wider type reads, such as 007 among integers, tell the most.
            misfits = sorted(reading.strays, key=lambda cell: cell in widened.strays)
            reading = replace(widened, misfits=misfits)
        readings.append(reading)
    return readings


def _read(
    columns: Sequence[pl.Series], conventions: Conventions, numeric: Collection[str]
) -> list[ConvertedColumn]:
    meanings = [choose_meaning(sample_counts(text), conventions, text.name in numeric) for text in columns]
    readings = []
    for text, meaning, values in zip(columns, meanings, _parse_stacked(columns, meanings), strict=True):
        reading = _with_strays(text, meaning, values)
        if len(text) > SAMPLE_ROWS:
            reading = _learn_from_strays(text, reading, conventions, text.name in numeric)
            reading = _confirm_guess(text, reading)
        readings.append(reading)
    return readings


def _learn_from_strays(
    text: pl.Series, reading: ConvertedColumn, conventions: Conventions, is_numeric: bool
) -> ConvertedColumn:
    """The sample may have missed a late decimal, a leading zero, or the one day past the 12th."""
    strays: dict[str, float] = {}
    while reading.strays.keys() - strays.keys():
        scale = reading.n_strays / sum(reading.strays.values())
        strays |= {cell: count * scale for cell, count in reading.strays.items()}
        sample = {cell: count for cell, count in sample_counts(text).items() if fold_cell(cell) not in strays}
        meaning = choose_meaning(sample | strays, conventions, is_numeric)
        if meaning == reading.meaning:
            # Equal meanings may differ in whether they are a guess.
            return replace(reading, meaning=meaning)
        reading = _with_strays(text, meaning, meaning.format.parse(unnamed(text)).alias(text.name))
    return reading


def _confirm_guess(text: pl.Series, reading: ConvertedColumn) -> ConvertedColumn:
    """A date order that the sample left open is no guess if the other order fails on some cell."""
    chosen = reading.meaning.format
    if isinstance(chosen, DateFormat) and chosen.guessed and chosen.order != "ymd":
        other = chosen.with_day_and_month_swapped()
        if other.parse(unnamed(text)).null_count() > reading.values.null_count():
            reading.meaning = Meaning(DateFormat(chosen.order, chosen.unit, chosen.zoned, order_shown=True))
    return reading


def _with_strays(text: pl.Series, meaning: Meaning, values: pl.Series) -> ConvertedColumn:
    if isinstance(meaning.format, Categories) or values.null_count() == text.null_count():
        return ConvertedColumn(meaning, values)
    lost = unnamed(text).filter(unnamed(values).is_null()).drop_nulls()
    strays: Counter[str] = Counter()
    for cell, count in Counter(lost.to_list()).items():
        folded = fold_cell(cell)
        if not is_missing_number(folded):
            strays[folded] += count
    return ConvertedColumn(meaning, values, strays.total(), dict(strays.most_common(SAMPLE_ROWS)))


def _parse_stacked(columns: Sequence[pl.Series], meanings: Sequence[Meaning]) -> list[pl.Series]:
    parsed = list(columns)
    for meaning, positions in _stacks(columns, meanings):
        stack = [unnamed(columns[position]) for position in positions]
        values = meaning.format.parse(pl.concat(stack, rechunk=True) if len(stack) > 1 else stack[0])
        start = 0
        for position, text in zip(positions, stack, strict=True):
            parsed[position] = values.slice(start, len(text)).alias(columns[position].name)
            start += len(text)
    return parsed


def _stacks(columns: Sequence[pl.Series], meanings: Sequence[Meaning]) -> Iterator[tuple[Meaning, list[int]]]:
    sharing = defaultdict(list)
    for position, meaning in enumerate(meanings):
        sharing[meaning].append(position)
    for meaning, positions in sharing.items():
        step = max(1, _CELLS_PER_QUERY // max(1, len(columns[positions[0]])))
        for start in range(0, len(positions), step):
            yield meaning, positions[start : start + step]


def _shared_decimal(columns: Sequence[pl.Series], readings: Sequence[ConvertedColumn]) -> str | None:
    """The decimal mark, if all the columns that show one agree."""
    marks = set()
    for text, reading in zip(columns, readings, strict=True):
        chosen = reading.meaning.format
        if isinstance(chosen, NumberFormat) and chosen.decimal not in marks and not chosen.guessed:
            cells = unnamed(text).drop_nulls().head(50).to_list()
            if chosen.decimal == "," or any(decimal_mark_shown(fold_cell(cell)) == "." for cell in cells):
                marks.add(chosen.decimal)
    return marks.pop() if len(marks) == 1 else None


def _shared_order(readings: Sequence[ConvertedColumn]) -> str | None:
    formats = [reading.meaning.format for reading in readings]
    orders = {chosen.order for chosen in formats if isinstance(chosen, DateFormat) and chosen.order_shown}
    return orders.pop() if len(orders) == 1 else None


def _could_change(reading: ConvertedColumn, shared: Conventions) -> bool:
    chosen = reading.meaning.format
    if isinstance(chosen, NumberFormat):
        # 1.234 raises no doubt by itself, but beside decimal commas it is a thousand and more.
        has_points = chosen.decimal == "." and chosen.storage == "float"
        return chosen.guessed or (has_points and shared.decimal == ",")
    return isinstance(chosen, DateFormat) and chosen.guessed
