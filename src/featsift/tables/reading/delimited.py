"""CSV and its kin."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from featsift.errors import InputError
from featsift.results import Notice
from featsift.tables.cells import Conventions
from featsift.tables.reading.content import Content
from featsift.tables.reading.dialect import Dialect, records
from featsift.tables.reading.encoding import encoding_name
from featsift.tables.reading.layout import HEAD_ROWS, HeaderLayout, find_layout, first_cells
from featsift.tables.reading.options import DELIMITER_NAMES, ReadOptions
from featsift.tables.reading.parsing import Body, PlainNumbers, find_plain_numbers, parse_rows
from featsift.tables.reading.table_file import Cells
from featsift.tables.reading.trimming import Trimmed, trim, without_rows

_CHECKED_FOR_SHORT_ROWS = 16 << 20


@dataclass(frozen=True)
class Head:
    """What a file's first rows say about the rest."""

    layout: HeaderLayout
    names: list[str]
    first_line: int  # of the data
    plain: PlainNumbers
    facts: list[str]
    first_cells: list[str]  # of the rows above the data


def read_delimited(
    content: Content, dialect: Dialect, options: ReadOptions, keep_text: Collection[str]
) -> Cells:
    """`keep_text` names further columns that must not be parsed as numbers."""
    head = find_head(content, dialect, options, keep_text)
    if options.transpose:
        return _every_cell(content, dialect, head)
    body, trimmed = read_rows(content, dialect, head)
    return Cells(
        trimmed.frame,
        head.facts + trimmed.facts,
        partial(text_as_typed, body, dialect, trimmed.left_out),
        dialect=dialect,
        conventions=conventions_of(dialect, head),
        notices=trimmed.notices,
        labels=head.layout.labels_by_name(head.names),
        first_cells=head.first_cells,
    )


def _every_cell(content: Content, dialect: Dialect, head: Head) -> Cells:
    """As text, with the header as the first row."""
    _, rows = parse_rows(content, dialect, head.first_line, head.names, PlainNumbers())
    header = head.layout.cells + [""] * (rows.width - len(head.layout.cells))
    grid = pl.concat([pl.DataFrame([header], schema=rows.schema, orient="row"), rows])
    if dialect.padded:
        grid = grid.with_columns(pl.all().str.strip_chars_start(" "))
    return Cells(grid, head.facts, lambda names: grid[list(names)], dialect=dialect)


def find_head(
    content: Content,
    dialect: Dialect,
    options: ReadOptions,
    keep_text: Collection[str],
    names: list[str] | None = None,
) -> Head:
    """`names` stand in for the file's own."""
    line_numbers, rows = _first_rows(content, dialect, options.header)
    header = options.header
    if header is not None and not isinstance(header, bool):
        if header not in line_numbers:
            raise InputError(f"No row starts on line {header:,}. Give --header the header's line number.")
        header = line_numbers.index(header)
    layout = _with_row_names(find_layout(rows, header, options.transpose), rows, dialect)
    sample = [row for row in rows[layout.first_data :] if any(map(str.strip, row))]
    if not sample:
        raise InputError("The file has a header but no rows. If that one line is data, pass --header no.")
    first_line = line_numbers[layout.first_data]
    names = names or layout.names(_width(layout, sample))
    facts = [
        _form_name(dialect, len(names)),
        encoding_name(dialect.encoding),
        *header_facts(layout, line_numbers, "line", 2 if dialect.sep_line else 1),
    ]

    chosen = options.for_columns(names, strict=False)
    as_text = {*chosen.categorical, *chosen.numeric, *keep_text}
    plain = find_plain_numbers(sample, names, options.decimal, as_text)
    return Head(layout, names, first_line, plain, facts, first_cells(rows[: layout.first_data]))


def read_rows(content: Content, dialect: Dialect, head: Head, has_foot: bool = True) -> tuple[Body, Trimmed]:
    """The data rows: as text that can be parsed again, and parsed, without what is not data."""
    body, frame = parse_rows(content, dialect, head.first_line, head.names, head.plain)
    trimmed = trim(frame, head.layout, has_foot)
    if trimmed.blank_rows and head.plain.markers:
        # A row of NA is a row, and once parsed it looks like an empty one.
        trimmed = trim(body.read_text(head.names), head.layout, has_foot)
    notices = head.layout.notices + trimmed.notices
    last_column_has_gaps = trimmed.frame.width and trimmed.frame.to_series(-1).null_count()
    if last_column_has_gaps and len(content) < _CHECKED_FOR_SHORT_ROWS:
        width = head.names.index(trimmed.frame.columns[-1]) + 1
        notices += _short_rows(content, dialect, head.first_line, width, set(trimmed.left_out))
    return body, replace(trimmed, notices=notices)


def text_as_typed(body: Body, dialect: Dialect, left_out: list[int], columns: Sequence[str]) -> pl.DataFrame:
    text = without_rows(body.read_text(columns), left_out)
    return text.with_columns(pl.all().str.strip_chars_start(" ")) if dialect.padded else text


def conventions_of(dialect: Dialect, head: Head) -> Conventions:
    return Conventions(head.plain.decimal, likely_decimal="," if dialect.delimiter == ";" else ".")


def header_facts(layout: HeaderLayout, numbers: Sequence[int], noun: str, usual: int = 1) -> list[str]:
    """Where the table starts, if that is worth saying. `numbers` holds each row's line or row number."""
    if layout.header is None:
        start = numbers[layout.first_data]
        return ["no header" if start == usual else f"no header, data from {noun} {start}"]
    start = numbers[layout.header]
    if len(layout.stacked_rows) > 1:
        return [f"header on {noun}s {start} to {numbers[layout.first_data - 1]}"]
    return [] if start == usual else [f"header on {noun} {start}"]


def _form_name(dialect: Dialect, width: int) -> str:
    name = DELIMITER_NAMES.get(dialect.delimiter, repr(dialect.delimiter))
    return f"{name}-separated" if width > 1 else "text"


def _first_rows(content: Content, dialect: Dialect, header: object) -> tuple[list[int], list[list[str]]]:
    """The first rows' line numbers, and those rows: fewer if they are wide. A run of blank rows is one."""
    numbers: list[int] = []
    rows: list[list[str]] = []
    n_cells = 0
    was_blank = False
    start = header if type(header) is int else 1
    for number, fields in records(content, dialect):
        is_blank = not any(map(str.strip, fields))
        is_sep_line = dialect.sep_line and not n_cells and not is_blank
        if not is_blank:
            # Long text counts as several cells.
            n_cells += len(fields) + sum(map(len, fields)) // 50
        if number >= start and not is_sep_line and not (is_blank and was_blank):
            numbers.append(number)
            rows.append(fields)
        was_blank = is_blank
        if len(rows) >= HEAD_ROWS or (n_cells > 400_000 and len(rows) >= 8):
            break
    return numbers, rows


def _with_row_names(layout: HeaderLayout, rows: list[list[str]], dialect: Dialect) -> HeaderLayout:
    """R's write.table leaves the column of row names out of the header."""
    if not layout.cells or dialect.delimiter not in " \t":
        return layout
    below = [row for row in rows[layout.first_data :] if row]
    one_short = all(len(row) == len(layout.cells) + 1 for row in below) and any(row[-1] for row in below)
    names_differ = len(below) > 1 and len({row[0] for row in below}) == len(below)
    if one_short and names_differ:
        return replace(layout, cells=["", *layout.cells])
    return layout


def _width(layout: HeaderLayout, sample: list[list[str]]) -> int:
    usual = Counter(map(len, sample)).most_common(1)[0][0]
    if layout.header is None:
        return max(usual, len(sample[0]))
    only_separators_beyond = not any(cell.strip() for row in sample for cell in row[len(layout.cells) :])
    return max(usual, len(layout.cells)) if only_separators_beyond else len(layout.cells)


def _short_rows(
    content: Content, dialect: Dialect, first_line: int, width: int, left_out: set[int]
) -> list[Notice]:
    body = ((number, fields) for number, fields in records(content, dialect) if number >= first_line)
    short = [
        number for row, (number, fields) in enumerate(body) if len(fields) < width and row not in left_out
    ]
    if not short:
        return []
    others = f", as do {len(short) - 1:,} more" if len(short) > 1 else ""
    message = (
        f"Line {short[0]:,} has fewer than {width:,} fields{others}. "
        "The last columns were read as missing there; check that no value has shifted."
    )
    return [Notice("short_rows", message)]
