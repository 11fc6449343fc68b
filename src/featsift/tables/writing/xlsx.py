"""Write a workbook in which every value is what it was: text is never a formula, a link or a number."""

import datetime as dt
import math
import tempfile
from decimal import Decimal
from typing import IO, Any

import polars as pl

from featsift.errors import InputError
from featsift.tables.cells.text import unnamed

_MOST_ROWS = 1_048_575
_MOST_COLUMNS = 16_384
_LONGEST_TEXT = 32_767
_MOST_DIGITS = 15
_REMEDY = "End the name in .csv or .parquet instead."


class _AllDigits(float):
    """XlsxWriter formats numbers to 16 digits, one short of what a float may need."""

    def __format__(self, _: str) -> str:
        return repr(float(self))


def check_sheet_size(n_rows: int, n_columns: int) -> None:
    if n_rows > _MOST_ROWS or n_columns > _MOST_COLUMNS:
        raise InputError(
            f"A sheet holds at most {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns. {_REMEDY}"
        )


def write_xlsx(frame: pl.DataFrame, file: IO[bytes]) -> None:
    import xlsxwriter

    check_sheet_size(*frame.shape)
    frame = pl.DataFrame({name: _storable(unnamed(column)) for name, column in frame.to_dict().items()})
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        try:
            with xlsxwriter.Workbook(file, settings) as book:
                _write_sheet(book, frame)
        except xlsxwriter.exceptions.FileCreateError as error:
            raise OSError(str(error)) from error


def _write_sheet(book: Any, frame: pl.DataFrame) -> None:
    sheet = book.add_worksheet()
    sheet.freeze_panes(1, 0)
    layouts = {dt.date: "yyyy-mm-dd", dt.datetime: "yyyy-mm-dd hh:mm:ss", dt.time: "hh:mm:ss"}
    styles = {kind: book.add_format({"num_format": layout}) for kind, layout in layouts.items()}
    for column, (name, dtype) in enumerate(frame.schema.items()):
        least_width = 19 if dtype.is_temporal() else 9
        sheet.set_column(column, column, min(40, max(len(name) + 2, least_width)))
        _write_cell(sheet, 0, column, name, styles)
    for row, values in enumerate(frame.iter_rows(), 1):
        for column, value in enumerate(values):
            if value is not None:
                _write_cell(sheet, row, column, value, styles)


def _storable(column: pl.Series) -> pl.Series:
    """Text for what Excel cannot hold: long numbers, zones, durations, early years, tiny fractions."""
    dtype = column.dtype
    if dtype == pl.Float32:
        return column.cast(pl.String).cast(pl.Float64)
    if dtype.is_numeric() and _has_too_many_digits(column):
        return (column.cast(pl.Int64) if dtype.is_float() else column).cast(pl.String)
    if not dtype.is_temporal():
        return column
    if dtype == pl.Duration or getattr(dtype, "time_zone", None):
        return column.dt.to_string("iso")
    early = dtype != pl.Time and not column.dt.year().is_between(1901, 9999).all()
    fine = dtype != pl.Date and (column.dt.nanosecond() % 1_000_000 != 0).any()
    return column.dt.to_string("iso") if early or fine else column


def _has_too_many_digits(column: pl.Series) -> bool:
    """Excel shows zeros after the 15th digit. That spoils an identifier, but not a measurement."""
    if column.dtype.is_float():
        is_whole = ((column == column.floor()) & (column.abs() < 2.0**63)).all()
        return is_whole and (column.abs() >= 10.0**_MOST_DIGITS).any()
    digits = column.cast(pl.String)
    if column.dtype.is_decimal() and column.dtype.scale:  # type: ignore[attr-defined]
        digits = digits.str.strip_chars_end("0").str.replace(".", "", literal=True)
    return (digits.str.strip_chars_start("-0").str.len_bytes() > _MOST_DIGITS).any()


def _write_cell(sheet: Any, row: int, column: int, value: Any, styles: dict[Any, Any]) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, float) and math.isfinite(value):
        sheet.write_number(row, column, _AllDigits(value))
    elif isinstance(value, int | Decimal):
        sheet.write_number(row, column, float(value))
    elif type(value) in styles:
        sheet.write_datetime(row, column, value, styles[type(value)])
    else:
        _write_string(sheet, row, column, str(value))


def _write_string(sheet: Any, row: int, column: int, text: str) -> None:
    if len(text) > _LONGEST_TEXT:
        raise InputError(
            f"Row {row:,} has more text than a cell holds ({_LONGEST_TEXT:,} characters). {_REMEDY}"
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup, unless it comes in pieces.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)
