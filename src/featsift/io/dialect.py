"""How a text file separates and quotes its fields, and its records read one by one."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

from featsift.errors import InputError
from featsift.io import limits
from featsift.io.content import Content
from featsift.io.encoding import Text, undecodable
from featsift.meaning.cells import cell_type

_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE).fullmatch
_SAMPLE_LINES = 30
_SAMPLE_CHARS = 6000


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


def lines(content: Content, encoding: str = "utf-8") -> Iterator[str]:
    """The lines of UTF-8 content, with their ends. `encoding` is what the file was taken to be."""
    with io.TextIOWrapper(content.open(), "utf-8-sig", "surrogateescape", newline="") as text:
        for number, line in enumerate(text, 1):
            if not line.isascii() and re.search("[\udc80-\udcff]", line):
                raise undecodable(encoding, number)
            yield line


def first_lines(content: Content, count: int) -> list[str]:
    """The first lines that are not blank; fewer, if they are long."""
    found, size = [], 0
    with closing(lines(content)) as every:  # type: ignore[type-var]
        for line in islice(filter(str.strip, every), count):
            found.append(line)
            size += len(line)
            if size > 1 << 20 and len(found) >= 3:
                break
    return found


def sniff(text: Text, delimiter: str | None) -> Dialect:
    head = first_lines(text.content, _SAMPLE_LINES)
    line_end = head[0][len(head[0].rstrip("\r\n")) :] or "\n"
    if sep_line := _SEP_LINE(head[0]):
        delimiter, head = delimiter or sep_line[1], head[1:]
    delimiter, quote, escape = _detect(head, delimiter)
    outside_quotes = re.sub('"[^"]*"', "", "".join(head[len(head) // 2 :]))
    padded = delimiter == " " or 2 * outside_quotes.count(delimiter + " ") > outside_quotes.count(delimiter)
    padded = padded or f'{delimiter} "' in re.sub('"[^"]*"', '""', "".join(head))
    return Dialect(
        delimiter, quote, escape, padded, line_end, text.encoding, text.byte_order_mark, bool(sep_line)
    )


def _detect(head: list[str], delimiter: str | None) -> tuple[str, str, str | None]:
    """The delimiter, quote and escape character."""
    bare = re.split("\r\n|\r|\n", re.sub('"[^"]*"', "_", "".join(head)).rstrip("\r\n"))
    candidates = [char for char in ",;\t|" if 2 * sum(char in line for line in bare) >= max(1, len(bare))]
    candidates = [delimiter] if delimiter else candidates
    if not delimiter and _is_one_column(bare, candidates):
        return ";" if candidates else ",", '"', None
    sample = _sample(head, candidates or [" "]).replace("\0", "")
    # Loading the detector takes longer than reading a small file, so it waits for a choice to make.
    if len(candidates) == 1 and "'" not in sample and '\\"' not in sample:
        return candidates[0], '"', None
    from clevercsv import Detector

    found = Detector().detect(sample, delimiters=candidates or [" "])
    # Double quotes may first appear after the sample, so they hold unless the sample shows another kind.
    single = found is not None and found.quotechar == "'" and '"' not in sample
    escape = "\\" if found is not None and found.escapechar == "\\" and '\\"' in sample else None
    chosen = delimiter or (found and found.delimiter) or next(iter(candidates), ",")
    return chosen, "'" if single else '"', escape


def _is_one_column(bare: list[str], candidates: list[str]) -> bool:
    """Whether the commas or spaces in these lines belong to the values: `1,5` or `New York`."""
    if candidates:
        named = candidates == [","] and not any(char in bare[0] for char in ",;")
        return named and all(cell_type(line) != "word" for line in bare[1:])
    words = [line.split() for line in bare]
    body = words[len(words) // 2 :]
    if not body or any(len(row) != len(body[0]) for row in body) or len(body[0]) < 2:
        return True
    if any(cell_type(" ".join(row)) == "date" for row in body):
        return True
    numbers = any(cell_type(word) == "number" for row in body for word in row[:50])
    headed = all(len(row) >= len(body[0]) - 1 > 1 for row in words)
    return not (headed or (numbers and len(words[0]) > 1))


def _sample(head: list[str], candidates: list[str]) -> str:
    """Whole lines if they are short, and otherwise the start of each."""
    if candidates == [" "]:
        head = [re.sub(" +", " ", line.strip()) + "\n" for line in head]
    if sum(map(len, head)) > _SAMPLE_CHARS:
        mark = max(candidates, key=lambda char: min(line.count(char) for line in head))
        head = [mark.join(line.rstrip("\r\n").split(mark, 20)[:20])[:1000] + "\n" for line in head]
    return "".join(head)


def records(content: Content, dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line number and fields. Slow, but at ease with stray quotes and any line end."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))
    settings: dict = {
        "delimiter": dialect.delimiter,
        "quotechar": dialect.quote,
        "escapechar": dialect.escape,
    }
    settings["skipinitialspace"] = dialect.padded
    spanned: list[str] = []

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
