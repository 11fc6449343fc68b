"""Write a workbook in which every value is what it was: text is never a formula, a link or a number."""

import datetime as dt
import math
from decimal import Decimal
from typing import IO, Any

import polars as pl

from featsift.errors import InputError

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_575, 16_384, 32_767
_REMEDY = "End the name in .csv or .parquet instead."


class _AllDigits(float):
    """XlsxWriter formats numbers to 16 digits, one short of what a float may need."""

    def __format__(self, _: str) -> str:
        return repr(float(self))


def write_xlsx(frame: pl.DataFrame, file: IO[bytes]) -> None:
    import tempfile

    import xlsxwriter

    if frame.height > _MOST_ROWS or frame.width > _MOST_COLUMNS:
        raise InputError(
            f"A sheet holds at most {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns. {_REMEDY}"
        )
    frame = pl.DataFrame([_storable(column) for column in frame.get_columns()])
    with tempfile.TemporaryDirectory() as scratch:
        try:
            with xlsxwriter.Workbook(
                file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
            ) as book:
                sheet = book.add_worksheet()
                sheet.freeze_panes(1, 0)
                layouts = {dt.date: "yyyy-mm-dd", dt.datetime: "yyyy-mm-dd hh:mm:ss", dt.time: "hh:mm:ss"}
                styles = {kind: book.add_format({"num_format": layout}) for kind, layout in layouts.items()}
                for column, (name, dtype) in enumerate(frame.schema.items()):
                    sheet.set_column(
                        column, column, min(40, max(len(name) + 2, 19 if dtype.is_temporal() else 9))
                    )
                    _write_cell(sheet, 0, column, name, styles)
                for row, values in enumerate(frame.iter_rows(), 1):
                    for column, value in enumerate(values):
                        if value is not None:
                            _write_cell(sheet, row, column, value, styles)
        except xlsxwriter.exceptions.FileCreateError as error:
            raise OSError(str(error)) from error


def _storable(column: pl.Series) -> pl.Series:
    """Text for a column that Excel's dates cannot hold: zones, durations, early years, tiny fractions."""
    dtype = column.dtype
    if dtype == pl.Float32:
        return column.cast(pl.String).cast(pl.Float64)
    if not dtype.is_temporal():
        return column
    if dtype == pl.Duration or getattr(dtype, "time_zone", None):
        return column.dt.to_string("iso")
    early = dtype != pl.Time and not column.dt.year().is_between(1901, 9999).all()
    fine = dtype != pl.Date and (column.dt.nanosecond() % 1_000_000 != 0).any()
    return column.dt.to_string("iso") if early or fine else column


def _write_cell(sheet: Any, row: int, column: int, value: Any, styles: dict[Any, Any]) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, float) and math.isfinite(value):
        sheet.write_number(row, column, _AllDigits(value))
    elif isinstance(value, int | Decimal) and len(Decimal(value).as_tuple().digits) <= 15:
        sheet.write_number(row, column, float(value))
    elif type(value) in styles:
        sheet.write_datetime(row, column, value, styles[type(value)])
    elif len(text := str(value)) > _LONGEST_TEXT:
        raise InputError(
            f"Row {row:,} has more text than a cell holds ({_LONGEST_TEXT:,} characters). {_REMEDY}"
        )
    elif text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup, unless it comes in pieces.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)
