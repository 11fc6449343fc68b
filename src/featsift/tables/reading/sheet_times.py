"""Times of day and durations in a sheet.

Excel stores them, like dates, as days since its day 0, which is in 1899 or 1904. As text, the parser gives
all three as dates.
"""

from typing import Any

import polars as pl

_MOMENT = r"^\d{4}-\d\d-\d\d \d\d:"
# Only a column with such a date is looked into, since each look parses the sheet again.
_EARLY_MOMENT = r"^(?:18\d\d|19[0-2]\d)-\d\d-\d\d \d\d:"
_MILLISECONDS_IN_DAY = 86_400_000
_LONGEST_DAYS = 10_000


def with_elapsed_times(cells: pl.DataFrame, book: Any, sheet: str, first_row: int) -> pl.DataFrame:
    """`cells`, the sheet's text from `first_row` on, with times and durations written as `36:00:00`."""
    columns = cells.get_columns()
    every_cell = pl.concat(columns, rechunk=True)
    suspects = (every_cell.str.contains(_EARLY_MOMENT).arg_true() // max(1, cells.height)).unique().sort()
    if suspects.is_empty():
        return cells
    durations = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="duration").to_polars()
    has_duration_format: dict[tuple[int, int], bool] = {}
    for position in suspects:
        elapsed = durations.to_series(position).slice(first_row).dt.total_milliseconds()
        elapsed = elapsed.set(~columns[position].str.contains(_MOMENT).fill_null(False), None)
        if elapsed.null_count() == len(elapsed):
            continue  # The dates were typed as text.
        if not _has_time_without_date(elapsed):
            row = first_row + elapsed.is_not_null().arg_max()
            if (row, position) not in has_duration_format:
                has_duration_format |= _duration_formats(book, sheet, row, suspects, durations.columns)
            if not has_duration_format[row, position]:
                continue
        columns[position] = _as_clock(elapsed).fill_null(columns[position]).alias(columns[position].name)
    return pl.DataFrame(columns)


def _has_time_without_date(elapsed: pl.Series) -> bool:
    """Day 0 is no date. At midnight it also stands in for a missing one, so that alone proves nothing."""
    days = elapsed.drop_nulls().abs() / _MILLISECONDS_IN_DAY
    if (days < 1).all():
        return True
    return days.is_between(0, 1, closed="none").any() and (days < _LONGEST_DAYS).all()


def _duration_formats(
    book: Any, sheet: str, row: int, positions: pl.Series, names: list[str]
) -> dict[tuple[int, int], bool]:
    """Whether these cells of a row have a format such as `[h]:mm`. Only a column's type tells."""
    asked = set(positions)
    others = {name: "string" for position, name in enumerate(names) if position not in asked}
    cells = book.load_sheet(sheet, header_row=None, skip_rows=row, n_rows=1, dtypes=others).to_polars()
    return {
        (row, position): dtype == pl.Duration
        for position, dtype in enumerate(cells.dtypes)
        if position in asked
    }


def _as_clock(milliseconds: pl.Series) -> pl.Series:
    size = pl.first().abs()
    clock = pl.format(
        "{}{}:{}:{}.{}",
        pl.when(pl.first() < 0).then(pl.lit("-")).otherwise(pl.lit("")),
        (size // 3_600_000).cast(pl.String).str.zfill(2),
        (size // 60_000 % 60).cast(pl.String).str.zfill(2),
        (size // 1000 % 60).cast(pl.String).str.zfill(2),
        (size % 1000).cast(pl.String).str.zfill(3),
    )
    return milliseconds.to_frame().select(clock.str.strip_suffix(".000")).to_series()
