"""CSV and its kin."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np
import polars as pl

from featsift.errors import InputError
from featsift.io.content import CHUNK_BYTES, Content
from featsift.io.dialect import Dialect, records
from featsift.io.encoding import encoding_name
from featsift.io.layout import HEAD_ROWS, Layout, find_layout
from featsift.io.options import DELIMITER_NAMES, ReadOptions
from featsift.io.table_file import Cells
from featsift.io.trimming import trim, without_rows
from featsift.meaning import Conventions
from featsift.meaning.inference import plain_number_format
from featsift.meaning.numbers import decimal_mark_shown
from featsift.meaning.text import MISSING
from featsift.results import Notice

_HEAD_CELLS = 400_000
_CHECKED_FOR_SHORT_ROWS = 16 << 20


@dataclass(frozen=True)
class _Body:
    """The data rows, in a form that polars can parse."""

    content: Content
    dialect: Dialect
    skip_lines: int
    names: list[str]

    def read(
        self, types: dict[str, type[pl.DataType]], markers: dict[str, str], columns: Sequence[str] = ()
    ) -> pl.DataFrame:
        rows = pl.scan_csv(
            self.content.for_polars(),
            has_header=False,
            separator=self.dialect.delimiter,
            quote_char=self.dialect.quote,
            skip_lines=self.skip_lines,
            schema={name: types.get(name, pl.String) for name in self.names},
            null_values={name: markers[name] for name in markers if name in types} or None,
            missing_columns="insert",
            truncate_ragged_lines=False,
            glob=False,
        )
        return (rows.select(pl.selectors.by_name(columns)) if columns else rows).collect()


def read_delimited(
    content: Content, dialect: Dialect, options: ReadOptions, keep_text: Collection[str]
) -> Cells:
    """`keep_text` names further columns that must not be parsed as numbers."""
    line_numbers, rows = _head(content, dialect, options.header)
    header = options.header
    if header is not None and not isinstance(header, bool):
        if header not in line_numbers:
            raise InputError(f"No row starts on line {header:,}. Give --header the header's line number.")
        header = line_numbers.index(header)
    layout = _with_row_names(find_layout(rows, header), rows, dialect)
    sample = [row for row in rows[layout.first_data :] if any(map(str.strip, row))]
    if not sample:
        raise InputError("The file has a header but no rows. If that one line is data, pass --header no.")
    first_line = line_numbers[layout.first_data]
    names = layout.names(_width(layout, sample))
    facts = [
        _form_name(dialect, len(names)),
        encoding_name(dialect.encoding),
        *header_facts(layout, line_numbers, "line", 2 if dialect.sep_line else 1),
    ]

    chosen = options.for_columns(names, strict=False)
    types, markers, decimal = _plain_number_columns(sample, names, options.decimal)
    types = {name: types[name] for name in types if name not in chosen.categorical and name not in keep_text}
    body, frame = _Body(content, dialect, first_line - 1, names), None
    if _suits_polars(content, dialect):
        frame = _parse(body, types, markers)
    if frame is None:
        regular = Content.gather(_rewrite(content, dialect, first_line, len(names)))
        body = _Body(regular, Dialect("\t"), 1, names)
        frame = _parse(body, types, markers)
    if frame is None:
        raise InputError("The rows could not be parsed. Check the file's quotes, or pass --delimiter.")
    trimmed = trim(frame, layout)
    if trimmed.blank_rows and markers:
        # A row of NA is a row, and once parsed it looks like an empty one.
        trimmed = trim(body.read({}, {}), layout)
    notices = layout.notices + trimmed.notices
    if (
        trimmed.frame.width
        and trimmed.frame.to_series(-1).null_count()
        and len(content) < _CHECKED_FOR_SHORT_ROWS
    ):
        width = names.index(trimmed.frame.columns[-1]) + 1
        notices += _short_rows(content, dialect, first_line, width, set(trimmed.left_out))
    left_out = trimmed.left_out

    def as_typed(columns: Sequence[str]) -> pl.DataFrame:
        text = without_rows(body.read({}, {}, columns), left_out)
        return text.with_columns(pl.all().str.strip_chars_start(" ")) if dialect.padded else text

    conventions = Conventions(decimal, likely_decimal="," if dialect.delimiter == ";" else ".")
    return Cells(trimmed.frame, facts, as_typed, dialect=dialect, conventions=conventions, notices=notices)


def header_facts(layout: Layout, numbers: Sequence[int], unit: str, usual: int = 1) -> list[str]:
    """Where the table starts, if that is worth saying."""
    start = numbers[layout.first_data if layout.header is None else layout.header]
    if layout.header is None:
        return ["no header" if start == usual else f"no header, data from {unit} {start}"]
    return [] if start == usual else [f"header on {unit} {start}"]


def _form_name(dialect: Dialect, width: int) -> str:
    name = DELIMITER_NAMES.get(dialect.delimiter, repr(dialect.delimiter))
    return f"{name}-separated" if width > 1 else "text"


def _head(content: Content, dialect: Dialect, header: object) -> tuple[list[int], list[list[str]]]:
    """The first rows and their line numbers. A run of blank rows counts as one."""
    numbers: list[int] = []
    rows: list[list[str]] = []
    size, was_blank = 0, False
    start = header if type(header) is int else 1
    for number, fields in records(content, dialect):
        blank = not any(map(str.strip, fields))
        is_sep_line = dialect.sep_line and not size and not blank
        size += 0 if blank else len(fields) + sum(map(len, fields)) // 50
        if number >= start and not is_sep_line and not (blank and was_blank):
            numbers.append(number)
            rows.append(fields)
        was_blank = blank
        if len(rows) >= HEAD_ROWS or (size > _HEAD_CELLS and len(rows) >= 8):
            break
    return numbers, rows


def _with_row_names(layout: Layout, rows: list[list[str]], dialect: Dialect) -> Layout:
    """R's write.table leaves the column of row names out of the header."""
    below = [row for row in rows[layout.first_data :] if row]
    one_short = all(len(row) == len(layout.cells) + 1 for row in below) and any(row[-1] for row in below)
    if (
        layout.cells
        and dialect.delimiter in " \t"
        and one_short
        and len({row[0] for row in below}) == len(below) > 1
    ):
        return replace(layout, cells=["", *layout.cells])
    return layout


def _width(layout: Layout, sample: list[list[str]]) -> int:
    usual = Counter(map(len, sample)).most_common(1)[0][0]
    if layout.header is None:
        return max(usual, len(sample[0]))
    only_separators_beyond = not any(cell.strip() for row in sample for cell in row[len(layout.cells) :])
    return max(usual, len(layout.cells)) if only_separators_beyond else len(layout.cells)


def _plain_number_columns(
    sample: list[list[str]], names: list[str], decimal: str | None
) -> tuple[dict[str, type[pl.DataType]], dict[str, str], str | None]:
    """The columns that polars can parse by itself, their markers for "missing", and the decimal mark."""
    columns = {
        name: {cell.lstrip(" ") for cell in cells}
        for name, cells in zip(names, zip_longest(*sample, fillvalue=""), strict=False)
    }
    commas = decimal == "," or (
        decimal is None
        and any(
            "," in cell and decimal_mark_shown(cell) == "," for cells in columns.values() for cell in cells
        )
    )
    types: dict[str, type[pl.DataType]] = {}
    markers = {}
    for name, cells in columns.items():
        plain = plain_number_format(cells, "," if commas else None)
        found = (cells & MISSING) - {""}
        if plain and plain.decimal == "." and len(found) <= 1:
            types[name] = pl.Int64 if plain.storage == "integer" else pl.Float64
            markers |= dict.fromkeys([name] if found else [], min(found, default=""))
            if (
                decimal is None
                and not commas
                and plain.storage == "float"
                and plain_number_format(cells, ",")
            ):
                decimal = "."
    if markers:
        usual = Counter(markers.values()).most_common(1)[0][0]
        markers = dict.fromkeys(types, usual) | markers
    return types, markers, decimal


def _suits_polars(content: Content, dialect: Dialect) -> bool:
    head = content.view[: 1 << 16].rstrip(b"\r")
    tail = content.view[-(1 << 16) :].rstrip()
    return not (
        dialect.escape
        # polars would take the last digit of a number in an unclosed quote for the closing quote.
        or (tail.rpartition(b"\n")[2].count(dialect.quote.encode()) % 2 and b'"' not in tail[-1:])
        or dialect.delimiter == " "
        or not dialect.delimiter.isascii()
        or head.count(b"\r") != head.count(b"\r\n")
        # polars takes these two letters for the start of a zlib stream.
        or head.startswith(b"x^")
        or (dialect.padded and content.view.find(f" {dialect.quote}".encode()) >= 0)
    )


def _parse(body: _Body, types: dict[str, type[pl.DataType]], markers: dict[str, str]) -> pl.DataFrame | None:
    """The rows, with as many columns typed as the whole file bears out. None if they are irregular."""
    floats = {name: dtype for name, dtype in types.items() if dtype is pl.Float64}
    attempts = [floats, {}] if floats else [{}]
    if len(floats) < len(types) and not _has_leading_zeros(body):
        attempts.insert(0, types)
    for attempt in attempts:
        try:
            return body.read(attempt, markers)
        except pl.exceptions.PolarsError as error:
            if "as dtype `i64`" not in str(error) and "as dtype `f64`" not in str(error):
                break
    return None


def _has_leading_zeros(body: _Body) -> bool:
    """Whether any field starts like `007`, which a parser of integers would read as 7."""
    codes = np.frombuffer(body.content.view, np.uint8)
    openers = [ord(body.dialect.delimiter), ord("\n"), ord(body.dialect.quote)]
    openers += [ord(" ")] if body.dialect.padded else []
    step = CHUNK_BYTES // 4
    for start in range(0, len(codes), step):
        chunk = codes[start : start + step + 2]
        is_digit = (chunk - np.uint8(ord("0"))) < 10
        # After a digit or a point, a zero is inside a number; that rules out nearly all.
        opening = (chunk[1:-1] == ord("0")) & is_digit[2:] & ~is_digit[:-2] & (chunk[:-2] != ord("."))
        if opening.any() and np.isin(chunk[:-2][opening], openers).any():
            return True
    return bytes(codes[:2]).isdigit() and codes[0] == ord("0")


def _rewrite(content: Content, dialect: Dialect, first_line: int, width: int) -> Iterator[bytes]:
    """The data rows as strict, tab-separated text, after one spare line."""
    text = io.StringIO("rows\n")
    text.seek(0, io.SEEK_END)
    writer = csv.writer(text, delimiter="\t")
    for number, fields in records(content, dialect):
        if number < first_line:
            continue
        if len(fields) > width and any(map(str.strip, fields[width:])):
            raise InputError(
                f"Line {number:,} has {len(fields):,} fields, but the table has {width:,} columns. Put quotes "
                f"around a value that holds {dialect.delimiter!r}, or pass --delimiter or --header."
            )
        writer.writerow(fields[:width])
        if text.tell() > CHUNK_BYTES:
            yield text.getvalue().encode()
            text.seek(0)
            text.truncate()
    yield text.getvalue().encode()


def _short_rows(
    content: Content, dialect: Dialect, first_line: int, width: int, left_out: set[int]
) -> list[Notice]:
    body = ((number, fields) for number, fields in records(content, dialect) if number >= first_line)
    short = [
        number for row, (number, fields) in enumerate(body) if len(fields) < width and row not in left_out
    ]
    if not short:
        return []
    message = (
        f"Line {short[0]:,} has fewer than {width:,} fields{f', as do {len(short) - 1:,} more' * (len(short) > 1)}. "
        "The last columns were read as missing there; check that no value has shifted."
    )
    return [Notice("short_rows", message)]
