"""Excel and OpenDocument workbooks."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import polars as pl

from featsift.errors import InputError, matching_name, quoted
from featsift.tables.cells import Conventions
from featsift.tables.cells.text import unnamed
from featsift.tables.reading import limits
from featsift.tables.reading.content import CHUNK_BYTES, Content
from featsift.tables.reading.delimited import header_facts
from featsift.tables.reading.layout import HEAD_ROWS, find_layout, first_cells
from featsift.tables.reading.options import ReadOptions
from featsift.tables.reading.sheet_times import with_elapsed_times
from featsift.tables.reading.table_file import Cells
from featsift.tables.reading.trimming import trim

_CELL_ADDRESS = re.compile(rb""" r=["']([A-Z]{1,3})([0-9]+)["'][^>/]*>""")


def read_workbook(content: Content, options: ReadOptions) -> Cells:
    import fastexcel

    with _parser_errors():
        if content.view[:2] == b"PK":
            _check_size(content)
        book = fastexcel.read_excel(bytes(content.view))
        names = book.sheet_names if options.sheet is None else [_find_sheet(options.sheet, book.sheet_names)]
        first = _first_with_a_table(book, names)
    if len(names) == 1 or not options.wanted:
        return _read_sheet(book, first, options)
    return _read_sheet_with_wanted_columns(book, first, options)


def _read_sheet_with_wanted_columns(book: Any, first: Any, options: ReadOptions) -> Cells:
    """The first sheet if it has them, or else the only one that does, as after a sheet of notes."""
    cells = _cells_if_wanted(book, first, options)
    if cells is not None:
        return cells
    candidates = {}
    for name in book.sheet_names:
        if name == first.name:
            continue
        with suppress(InputError), _parser_errors():  # A chart is a sheet too.
            sheet = _load_as_text(book, name)
            cells = _cells_if_wanted(book, sheet, options) if sheet.visible == "visible" else None
            if cells is not None:
                candidates[name] = cells
    if len(candidates) > 1:
        raise InputError(
            f"The sheet {first.name!r} lacks {quoted(options.wanted, most=3)}, but the sheets "
            f"{quoted(list(candidates))} do not. Choose one with --sheet."
        )
    if candidates:
        return next(iter(candidates.values()))
    return _read_sheet(book, first, options)


def _cells_if_wanted(book: Any, sheet: Any, options: ReadOptions) -> Cells | None:
    try:
        cells = _read_sheet(book, sheet, options)
    except InputError:
        return None
    names = cells.frame.columns
    if options.transpose:
        names = cells.frame.to_series().drop_nulls().to_list()
        # A sheet that describes the columns lists them too, but with words beside them.
        numbers = cells.frame.to_series(-1).cast(pl.Float64, strict=False)
        if cells.frame.width < 5 or numbers.null_count() == len(numbers):
            return None
    has_all = all(matching_name(name, names) for name in options.wanted[:100])
    return cells if has_all and cells.frame.height else None


def _read_sheet(book: Any, sheet: Any, options: ReadOptions) -> Cells:
    name = sheet.name
    with _parser_errors():
        grid = _exact_text(book, sheet)
    header = options.header
    if header is not None and not isinstance(header, bool):
        if int(header) > grid.height:
            raise InputError(f"The sheet has no row {header}. Give --header the header's row number.")
        skipped = int(header) - 1
        header = 0
    else:
        used = [column for column in grid if column.null_count() < len(column)]
        skipped = min(column.is_not_null().arg_max() or 0 for column in used)
    rows = [[cell or "" for cell in row] for row in grid.slice(skipped, HEAD_ROWS).iter_rows()]
    layout = find_layout(rows, header, options.transpose)
    first_row = skipped + layout.first_data
    if options.transpose:
        first_row -= 1
    with _parser_errors():
        frame = with_elapsed_times(grid.slice(first_row), book, name, first_row)
    sheets = len(book.sheet_names)
    facts = [f"workbook, sheet {name!r}" + (f" of {sheets}" if sheets > 1 else "")]
    facts += header_facts(layout, range(skipped + 1, grid.height + 2), "row")
    if options.transpose:
        filled = pl.DataFrame([column for column in frame if column.null_count() < len(column)])
        return Cells(filled, facts, lambda names: filled[list(names)])
    frame.columns = layout.names(frame.width)
    trimmed = trim(frame, layout)
    facts += trimmed.facts
    text = _plain_dates(trimmed.frame)
    return Cells(
        text,
        facts,
        lambda names: text[list(names)],
        conventions=Conventions(decimal="."),
        notices=layout.notices + trimmed.notices,
        labels=layout.labels_by_name(frame.columns),
        first_cells=first_cells(rows[: layout.first_data]),
    )


@contextmanager
def _parser_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A damaged file can make the parser panic, which is no Exception.
        reason = str(error).partition("\n")[0][:200]
        raise InputError(
            f"The workbook could not be opened ({reason}). Save it again as xlsx, with no password."
        ) from error


def _check_size(content: Content) -> None:
    """The parser lays each sheet out in full, so one far-off cell could exhaust the memory."""
    import zipfile

    with content.open() as file, zipfile.ZipFile(file) as archive:
        limits.check_unpacked(sum(member.file_size for member in archive.infolist()), len(content))
        for name in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                continue
            height = width = 0
            with archive.open(name) as sheet:
                while chunk := sheet.read(CHUNK_BYTES) + sheet.readline(200):
                    cells = _CELL_ADDRESS.findall(chunk)
                    if cells:
                        letters, rows = zip(*cells, strict=True)
                        height = max(height, *map(int, set(rows)))
                        width = max(width, *map(_column_number, set(letters)))
            if height * width > limits.MAX_SHEET_CELLS:
                raise InputError(
                    f"A sheet spans {height:,} rows and {width:,} columns, past the limit of "
                    f"{limits.MAX_SHEET_CELLS:,} cells. Delete any stray cell far from the table, "
                    "or save it as CSV."
                )


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _load_as_text(book: Any, name: str) -> Any:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")


def _exact_text(book: Any, sheet: Any) -> pl.DataFrame:
    text = sheet.to_polars()
    if all(column.null_count() == len(column) for column in text):
        raise InputError(f"There is nothing on {sheet.name!r}. Name a sheet with data with --sheet.")
    numbers = book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    return _with_all_digits(text, numbers)


def _first_with_a_table(book: Any, names: list[str]) -> Any:
    """The first visible sheet with two rows and two columns, or else the first that is not empty."""
    filled = []
    for name in names:
        sheet = _load_as_text(book, name)
        if sheet.visible == "visible" and min(sheet.height, sheet.width) >= 2:
            return sheet
        if sheet.height and sheet.width:
            filled.append(sheet)
    if not filled:
        raise InputError(f"There is nothing on {quoted(names)}. Name a sheet with data with --sheet.")
    return filled[0]


def _with_all_digits(text: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """As text, the parser rounds numbers to nine decimals, and spells huge ones out in full."""
    cells = pl.concat(text.get_columns(), rechunk=True)
    exact = pl.concat(numbers.get_columns(), rechunk=True)
    is_rounded = cells.cast(pl.Float64, strict=False) != exact
    is_huge = exact.abs().is_between(1e19, 1e309) & (cells.str.len_bytes() > 38)
    cells = exact.cast(pl.String).zip_with((is_rounded | is_huge).fill_null(False), cells)
    return pl.DataFrame(
        {str(position): cells.slice(position * text.height, text.height) for position in range(text.width)}
    )


def _find_sheet(wanted: str | int, names: list[str]) -> str:
    text = str(wanted)
    if isinstance(wanted, str):
        if wanted in names:
            return wanted
        for name in names:
            if name.strip().casefold() == text.strip().casefold():
                return name
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return names[int(text) - 1]
    raise InputError(
        f"The workbook has no sheet {text!r}. Give --sheet {quoted(names, 'or')}, or a number from 1."
    )


def _plain_dates(frame: pl.DataFrame) -> pl.DataFrame:
    """Excel stores a date as its midnight."""
    columns = frame.get_columns()
    for position, column in enumerate(map(unnamed, columns)):
        if any(":" in cell for cell in column.drop_nulls().head(20).to_list()):
            is_timed = column.str.contains(r"^\d{4}-\d\d-\d\d \d") & ~column.str.ends_with(" 00:00:00")
            if not is_timed.any():
                columns[position] = column.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}")
    return pl.DataFrame(dict(zip(frame.columns, columns, strict=True)))
