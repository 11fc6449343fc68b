"""The meaning of one column, judged from a sample of its cells."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal

import polars as pl

from featsift.tables.cells.bounds import are_labels
from featsift.tables.cells.clock import ClockFormat, infer_clock
from featsift.tables.cells.dates import DateFormat, infer_dates
from featsift.tables.cells.numbers import (
    NumberFormat,
    infer_bounded_numbers,
    infer_numbers,
    thousands_separator_shown,
)
from featsift.tables.cells.text import (
    MISSING,
    Categories,
    FormatMatch,
    fold_cell,
    infer_categories,
    is_missing_number,
    unnamed,
)

SAMPLE_ROWS = 1000

_INTEGER = "-?(?:0|[1-9][0-9]{0,17})"
_FLOAT = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
_ALL_INTEGERS = re.compile(f"(?:{_INTEGER}\n)*+").fullmatch
_ALL_FLOATS = re.compile(f"(?:{_FLOAT}\n)*+").fullmatch
_NO_THOUSANDS_POINT = re.compile(r"\.(?![0-9]{3}\n)|(?<![0-9])0\.").search


@dataclass(frozen=True)
class Conventions:
    """What settles `1,234` and `01/02/2024` where a column's own cells do not.

    `likely_decimal` is the guess when nothing settles the first.
    """

    decimal: str | None = None
    date_order: str | None = None
    likely_decimal: str = "."


@dataclass(frozen=True)
class Meaning:
    """How to read a column of text. Learn it once, and apply it to any later rows."""

    format: Categories | NumberFormat | DateFormat | ClockFormat
    declared_numeric: bool = field(default=False, compare=False)  # by the user
    # Of categories that are partly words and partly a quantity: how to read the numbers among them.
    numbers: NumberFormat | None = None

    @property
    def kind(self) -> Literal["numeric", "categorical", "datetime"]:
        if isinstance(self.format, Categories):
            return "categorical"
        return "datetime" if isinstance(self.format, DateFormat) else "numeric"

    @property
    def is_plain_number(self) -> bool:
        """Whether any CSV parser reads the column alike."""
        chosen = self.format
        if not isinstance(chosen, NumberFormat):
            return False
        return chosen.decimal == "." and not (chosen.affix or chosen.magnitudes or chosen.bounds)

    def convert(self, series: pl.Series) -> pl.Series:
        """Numbers, dates or trimmed text, with null for what is missing or does not fit.

        Integers become floats, and dates become timestamps, if these rows need it.
        """
        text = unnamed(series).cast(pl.String)
        values = self.format.parse(text)
        if isinstance(self.format, NumberFormat | DateFormat) and values.null_count() > text.null_count():
            wider = self.format.widened()
            if wider != self.format:
                wider_values = wider.parse(text)
                if wider_values.null_count() < values.null_count():
                    values = wider_values
        return values.alias(series.name)


def sample_counts(text: pl.Series) -> dict[str, float]:
    """About how often each cell occurs; exactly, in a short column."""
    present = unnamed(text).drop_nulls() if text.null_count() else unnamed(text)
    if len(present) <= SAMPLE_ROWS:
        return dict(Counter(present.to_list()))
    counts = Counter(present.gather(_scattered_rows(len(present))).to_list())
    if all(is_missing_number(fold_cell(cell)) for cell in counts):
        counts = Counter(present.unique(maintain_order=True).head(SAMPLE_ROWS).to_list())
    scale = len(present) / SAMPLE_ROWS
    return {cell: count * scale for cell, count in counts.items()}


@lru_cache(maxsize=8)
def _scattered_rows(n_rows: int) -> pl.Series:
    """Steps of the golden ratio cover the rows evenly and fall in with no period of the data."""
    return pl.Series(sorted(int(step * 0.6180339887498949 % 1 * n_rows) for step in range(SAMPLE_ROWS)))


def plain_number_format(cells: Iterable[str], decimal: str | None) -> NumberFormat | None:
    """A quick answer for cells that are all bare numbers or missing; otherwise None."""
    present = set(cells) - MISSING
    lines = "\n".join(present) + "\n"
    if lines.count("\n") != len(present):
        return None
    if _ALL_INTEGERS(lines):
        return NumberFormat(storage="integer")
    mark = "," if "," in lines else "."
    if mark == "," and "." not in lines:
        lines = lines.replace(",", ".")
    return NumberFormat(mark) if _is_decimal_mark(mark, lines, decimal) and _ALL_FLOATS(lines) else None


def _is_decimal_mark(mark: str, lines: str, decimal: str | None) -> bool:
    """Whether `mark`, which `lines` spell as a point, cannot be a thousands separator."""
    if _NO_THOUSANDS_POINT(lines):
        return True
    if "." not in lines:
        return False
    if decimal:
        return mark == decimal
    return mark == "." and not thousands_separator_shown(lines)


def choose_meaning(
    raw_counts: Mapping[str, float], conventions: Conventions, force_numeric: bool = False
) -> Meaning:
    """The meaning of a column whose cells occur this often."""
    plain = plain_number_format(raw_counts, conventions.decimal)
    if plain:
        return Meaning(plain)
    counts: dict[str, float] = {}
    for cell, count in raw_counts.items():
        folded = fold_cell(cell)
        counts[folded] = counts.get(folded, 0) + count
    present = {cell: count for cell, count in counts.items() if not is_missing_number(cell)}
    numbers = infer_numbers(present, conventions.decimal, conventions.likely_decimal)
    bounded = infer_bounded_numbers(present, conventions.decimal, conventions.likely_decimal)
    if bounded and (force_numeric or not are_labels(bounded.cells)):
        numbers = bounded
    if force_numeric:
        clock = infer_clock(present)
        if clock and numbers and len(clock.cells) > len(numbers.cells):
            return Meaning(clock.format)
        return Meaning(numbers.format if numbers else NumberFormat())
    # Signs such as - and -- beside + are grades, even next to a 0.
    if numbers and "+" not in present and _mostly(numbers.cells, present, may_lose_words=False):
        # Even where the rest are few and whole, a rare bound is a value and no gap.
        return Meaning((bounded or numbers).format)
    dates = infer_dates(present, conventions.date_order)
    if dates and _mostly(dates.cells, present):
        return Meaning(dates.format)
    clock = infer_clock(present)
    if clock and _mostly(clock.cells, present):
        return Meaning(clock.format)
    mixed_dates = False
    if dates and dates.format.order != "ymd":
        other = dates.format.with_day_and_month_swapped()
        cells = pl.Series(list(present))
        mixed_dates = _mostly(dates.cells | set(cells.filter(other.parse(cells).is_not_null())), present)
    categories = replace(infer_categories(counts), mixed_dates=mixed_dates)
    if numbers and _are_words_and_a_quantity(numbers, present):
        return Meaning(categories, numbers=numbers.format.widened())
    return Meaning(categories)


def _are_words_and_a_quantity(numbers: FormatMatch[NumberFormat], counts: Mapping[str, float]) -> bool:
    """As categories alone, so many numbers would lose their order, and with it their signal."""
    n_words = len(counts) - len(numbers.cells)
    return len(numbers.cells) > 10 and n_words <= min(20, len(numbers.cells) / 2)


def _mostly(read: set[str], counts: Mapping[str, float], may_lose_words: bool = True) -> bool:
    """Whether the cells left unread are mere strays."""
    strays = [cell for cell in counts if cell not in read]
    if not read or not strays:
        return bool(read)
    total = sum(counts.values())
    n_strays = sum(counts[cell] for cell in strays)
    if len(read) <= 10 and total - n_strays > 2 * len(read):
        # Beside a few repeated numbers, a word such as "3+" or "other" is one more category.
        return n_strays <= 0.01 * total or (n_strays == 1 and total >= 20)
    if may_lose_words and len(strays) <= 3 and len(read) > 20:
        # As categories, so many dates or times would lose their order, and with it their signal.
        return True
    if len(strays) <= 3 and not any(cell.lstrip("<>")[:1].isdigit() for cell in strays):
        # A few words such as "refused" are ways to say "missing".
        return n_strays <= 0.3 * total
    return n_strays <= 0.1 * total or (n_strays == 1 and total >= 5)
