"""How a text file separates and quotes its fields, and its records read one by one."""

import csv
import io
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice

from featsift.errors import InputError
from featsift.tables.cells.cells import cell_type
from featsift.tables.reading import limits
from featsift.tables.reading.content import Content
from featsift.tables.reading.encoding import Text, undecodable

_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE).fullmatch
_PADDING = re.compile("(?:^|(?<=[,;\t| ])) +| +$|\0")


@dataclass(frozen=True)
class Dialect:
    """`padded`: spaces follow each delimiter. `sep_line`: a first line names the delimiter for Excel."""

    delimiter: str = ","
    quote: str = '"'
    escape: str | None = None
    padded: bool = False
    line_end: str = "\n"
    encoding: str = "utf-8"
    byte_order_mark: bool = False
    sep_line: bool = False


def check_line_lengths(content: Content) -> None:
    """Hop from line end to line end, as far as the limit allows each time."""
    start = 0
    while start + limits.MAX_LINE_BYTES < len(content):
        end = start + limits.MAX_LINE_BYTES + 1
        start = content.view.rfind(b"\n", start, end) + 1 or content.view.rfind(b"\r", start, end) + 1
        if not start:
            raise limits.line_too_long()


def lines(content: Content, encoding: str = "utf-8") -> Generator[str, None, None]:
    """The lines of UTF-8 content, with their ends. `encoding` is what the file was taken to be."""
    with io.TextIOWrapper(content.open(), "utf-8-sig", "surrogateescape", newline="") as text:
        for number, line in enumerate(text, 1):
            if not line.isascii() and re.search("[\udc80-\udcff]", line):
                raise undecodable(encoding, number)
            yield line


def first_lines(content: Content, count: int) -> list[str]:
    """The first lines that are not blank; fewer, if they are long."""
    found = []
    size = 0
    with closing(lines(content)) as every:
        for line in islice(filter(str.strip, every), count):
            found.append(line)
            size += len(line)
            if size > 1 << 20 and len(found) >= 3:
                break
    return found


def sniff(text: Text, delimiter: str | None) -> Dialect:
    """The dialect that the first lines show. `delimiter` is the user's, if they named one."""
    head = first_lines(text.content, 30)
    line_end = head[0][len(head[0].rstrip("\r\n")) :] or "\n"
    sep_line = _SEP_LINE(head[0])
    if sep_line:
        delimiter = delimiter or sep_line[1]
        head = head[1:]
    dialect = _detect(head, delimiter)
    return replace(
        dialect,
        padded=_is_padded(head, dialect.delimiter),
        line_end=line_end,
        encoding=text.encoding,
        byte_order_mark=text.byte_order_mark,
        sep_line=bool(sep_line),
    )


def _is_padded(head: list[str], delimiter: str) -> bool:
    """Whether a space follows most delimiters below any titles, or stands before any quoted field."""
    if delimiter == " ":
        return True
    outside_quotes = re.sub('"[^"]*"', "", "".join(head[len(head) // 2 :]))
    if 2 * outside_quotes.count(delimiter + " ") > outside_quotes.count(delimiter):
        return True
    return f'{delimiter} "' in re.sub('"[^"]*"', '""', "".join(head))


def _detect(head: list[str], delimiter: str | None) -> Dialect:
    """The delimiter, quote and escape character."""
    from clevercsv import Detector

    # Only the start of each line, since one may be megabytes long.
    sample = "".join(_PADDING.sub("", line[:400].rstrip("\r\n")) + "\n" for line in head)
    # Spaces are in most text, so they are offered only where no usual mark is on most lines.
    marks = [mark for mark in ",;\t|" if 2 * sum(mark in line for line in head) > len(head)]
    found = Detector().detect(sample, delimiters=[delimiter] if delimiter else marks or [" "])
    # Double quotes may first appear after the sample, so they hold unless the sample shows another kind.
    single = found is not None and found.quotechar == "'" and '"' not in sample
    escape = "\\" if found is not None and found.escapechar == "\\" and '\\"' in sample else None
    chosen = delimiter or (found and found.delimiter) or ","
    if not delimiter and _is_part_of_values(chosen, sample.splitlines()):
        chosen = ";" if chosen == "," else ","
    return Dialect(chosen, quote="'" if single else '"', escape=escape)


def _is_part_of_values(mark: str, sample: list[str]) -> bool:
    """Whether this is one column, with a name that lacks the mark, of values such as `1,5` or `New York`."""
    if mark not in ", " or mark in sample[0]:
        return False
    if all(cell_type(line) != "word" for line in sample[1:]):
        return True
    return mark == " " and not all(" " in line for line in sample[len(sample) // 2 :])


def records(content: Content, dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line number and fields. Slow, but at ease with stray quotes and any line end."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))
    settings: dict = {
        "delimiter": dialect.delimiter,
        "quotechar": dialect.quote,
        "escapechar": dialect.escape,
        "skipinitialspace": dialect.padded,
    }
    spanned: list[str] = []  # the lines of the record that is being read

    def watched() -> Iterator[str]:
        for line in lines(content, dialect.encoding):
            spanned.append(line.strip(" \r\n") + "\n" if dialect.delimiter == " " else line)
            yield spanned[-1]

    number = 1
    try:
        for fields in csv.reader(watched(), **settings):
            if len(spanned) > 1:
                # A quote that swallows lines must end as a quoted field does.
                next(csv.reader(spanned, strict=True, **settings))
            limits.check_columns(len(fields))
            yield number, fields
            number += len(spanned)
            spanned.clear()
    except csv.Error:
        raise InputError(
            f"A quote opens on line {number:,} and is never properly closed. Close it, or double it."
        ) from None
