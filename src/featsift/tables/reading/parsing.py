"""The data rows of a text file, parsed by polars, with plain numbers typed on the way."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
import polars as pl

from featsift.errors import InputError
from featsift.tables.cells.inference import plain_number_format
from featsift.tables.cells.numbers import decimal_mark_shown
from featsift.tables.cells.text import MISSING
from featsift.tables.reading.content import CHUNK_BYTES, Content
from featsift.tables.reading.dialect import Dialect, records

_SEARCHED_IN_FULL = 64 << 20


@dataclass(frozen=True)
class PlainNumbers:
    """The columns that a sample shows as bare numbers, which are quicker to parse than to convert.

    `markers` is each one's spelling of "missing".
    `decimal` is the decimal mark, if it was given or these columns show it.
    """

    types: dict[str, type[pl.DataType]] = field(default_factory=dict)
    markers: dict[str, str] = field(default_factory=dict)
    decimal: str | None = None


@dataclass(frozen=True)
class Body:
    """The data rows, in a form that polars can parse."""

    content: Content
    dialect: Dialect
    skip_lines: int
    names: list[str]

    def read_text(self, columns: Sequence[str]) -> pl.DataFrame:
        return self.scan({}, {}).select(pl.selectors.by_name(columns)).collect()

    def scan(self, types: Mapping[str, type[pl.DataType]], markers: Mapping[str, str]) -> pl.LazyFrame:
        return pl.scan_csv(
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


def parse_rows(
    content: Content, dialect: Dialect, first_line: int, names: list[str], plain: PlainNumbers
) -> tuple[Body, pl.DataFrame]:
    """The rows from `first_line` on. Irregular text is first written out again in a strict form."""
    body = Body(content, dialect, first_line - 1, names)
    frame = _parse(body, plain) if _suits_polars(body) else None
    if frame is None:
        strict = Content.gather(_rewrite(content, dialect, first_line, len(names)))
        body = Body(strict, Dialect("\t"), 1, names)
        frame = _parse(body, plain)
    if frame is None:
        raise InputError("The rows could not be parsed. Check the file's quotes, or pass --delimiter.")
    return body, frame


def find_plain_numbers(
    sample: list[list[str]], names: list[str], decimal: str | None, keep_text: Collection[str]
) -> PlainNumbers:
    columns = {
        name: {cell.lstrip(" ") for cell in cells}
        for name, cells in zip(names, zip_longest(*sample, fillvalue=""), strict=False)
    }
    if decimal is None:
        every_cell = (cell for cells in columns.values() for cell in cells)
        commas = any("," in cell and decimal_mark_shown(cell) == "," for cell in every_cell)
    else:
        commas = decimal == ","
    types: dict[str, type[pl.DataType]] = {}
    markers = {}
    for name, cells in columns.items():
        plain = plain_number_format(cells, "," if commas else None)
        found = (cells & MISSING) - {""}
        if not plain or plain.decimal != "." or len(found) > 1 or name in keep_text:
            continue
        types[name] = pl.Int64 if plain.storage == "integer" else pl.Float64
        if found:
            markers[name] = found.pop()
        # Numbers that pass even where commas are decimal marks cannot hold thousands points.
        if plain.storage == "float" and decimal is None and not commas and plain_number_format(cells, ","):
            decimal = "."
    if markers:
        usual = Counter(markers.values()).most_common(1)[0][0]
        markers = dict.fromkeys(types, usual) | markers
    return PlainNumbers(types, markers, decimal)


def _suits_polars(body: Body) -> bool:
    """Whether polars can parse the text as it is."""
    content = body.content
    dialect = body.dialect
    head = content.view[: 1 << 16].rstrip(b"\r")
    return not (
        dialect.escape
        or _leaves_a_quote_open(body)
        or dialect.delimiter == " "
        or not dialect.delimiter.isascii()
        or head.count(b"\r") != head.count(b"\r\n")
        # polars takes these two letters for the start of a zlib stream.
        or head.startswith(b"x^")
        or (dialect.padded and content.view.find(f" {dialect.quote}".encode()) >= 0)
    )


def _leaves_a_quote_open(body: Body) -> bool:
    """polars would take a number's last digit for the closing quote. A large file is judged by its end."""
    view = body.content.view
    quote = body.dialect.quote.encode()
    last = view.rfind(quote, max(0, len(view) - CHUNK_BYTES))
    if last >= 0 and view[last + 1 : last + 2] not in b"\r\n" + body.dialect.delimiter.encode():
        return True
    if len(view) > _SEARCHED_IN_FULL:
        return False
    data_rows = view[:].split(b"\n", body.skip_lines)[-1]
    return data_rows.count(quote) % 2 == 1


def _parse(body: Body, plain: PlainNumbers) -> pl.DataFrame | None:
    """The rows, with as many columns typed as the whole file bears out. None if they are irregular."""
    floats = {name: dtype for name, dtype in plain.types.items() if dtype != pl.Int64}
    attempts = []
    has_integers = len(floats) < len(plain.types)
    if has_integers and not _has_leading_zeros(body):
        attempts.append(plain.types)
    if floats:
        attempts.append(floats)
    attempts.append({})  # all as text
    for types in attempts:
        try:
            return body.scan(types, plain.markers).collect()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            if "as dtype `i64`" in str(error) or "as dtype `f64`" in str(error):
                continue
            break
    return None


def _has_leading_zeros(body: Body) -> bool:
    """Whether any field is like `007`, which a parser of integers would read as 7."""
    codes = np.frombuffer(body.content.view, np.uint8)
    is_edge = np.zeros(256, bool)
    is_edge[list(f"{body.dialect.delimiter}{body.dialect.quote}\r\n\t ".encode())] = True
    step = CHUNK_BYTES // 4
    for start in range(0, len(codes), step):
        chunk = codes[start : start + step + 2]
        is_digit = _is_digit(chunk)
        # After a digit or a point, a zero is inside a number; that rules out nearly all.
        opening = (chunk[1:-1] == ord("0")) & is_digit[2:] & ~is_digit[:-2] & (chunk[:-2] != ord("."))
        if opening.any():
            before = start + np.flatnonzero(opening)
            if _digits_reach_an_edge(codes, before[is_edge[codes[before]]] + 1, is_edge):
                return True
    return bytes(codes[:2]).isdigit() and codes[0] == ord("0")


def _digits_reach_an_edge(codes: np.ndarray, starts: np.ndarray, is_edge: np.ndarray) -> bool:
    """Whether any of these runs of digits ends its field. Those of `01/02/2024` and `09:30` do not."""
    positions = starts
    for _ in range(20):  # No integer of 64 bits has more digits.
        if not len(positions):
            return False
        positions = positions + 1
        if positions[-1] == len(codes) or is_edge[codes[positions]].any():
            return True
        positions = positions[_is_digit(codes[positions])]
    return True


def _is_digit(codes: np.ndarray) -> np.ndarray:
    return (codes - np.uint8(ord("0"))) < 10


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
                f"Line {number:,} has {len(fields):,} fields, but the table has {width:,}. Put quotes "
                f"around a value that holds {dialect.delimiter!r}, or pass --delimiter or --header."
            )
        writer.writerow(fields[:width])
        if text.tell() > CHUNK_BYTES:
            yield text.getvalue().encode()
            text.seek(0)
            text.truncate()
    yield text.getvalue().encode()
