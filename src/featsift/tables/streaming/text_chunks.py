"""A text file cut between its rows, into chunks that can be parsed each by itself."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from featsift.results import Notice
from featsift.runtime.memory import ScratchBytes
from featsift.tables.reading import ReadOptions, limits
from featsift.tables.reading.content import Content, open_content, packing_of, unpack
from featsift.tables.reading.delimited import Head, find_head
from featsift.tables.reading.dialect import Dialect, first_lines, sniff
from featsift.tables.reading.encoding import is_wide, to_utf8
from featsift.tables.streaming.parts import reading

CHUNK_BYTES = 1 << 25
_HEAD_BYTES = 1 << 20
# A quote that stays open for longer is taken for a stray one, as in 5" disk.
_LONGEST_FIELD = 1 << 20


@dataclass(frozen=True, eq=False)
class Chunk:
    file: Path
    store: ScratchBytes | None  # holds the bytes, if the file had to be unpacked
    span: slice
    line: int  # the file's line on which it starts
    encoding: str
    dialect: Dialect
    head: Head
    is_last: bool

    def content(self) -> Content:
        if self.store is not None:
            content = self.store.view(self.span).tobytes()
        else:
            with self.file.open("rb") as stream:
                stream.seek(self.span.start)
                content = stream.read(self.span.stop - self.span.start)
        return to_utf8(Content(content), self.encoding).content


def needs_unpacking(file: Path) -> bool:
    """Whether its rows cannot be found without reading it from the start."""
    with reading(file), file.open("rb") as stream:
        head = stream.read(1 << 14)
    return packing_of(head) is not None or is_wide(head)


def cut_file(
    file: Path, options: ReadOptions, keep_text: list[str], first: Chunk | None, store: ScratchBytes | None
) -> tuple[list[Chunk], list[Notice]]:
    """`first` is the table's first chunk. Files that need unpacking go to the `store`."""
    store = store if needs_unpacking(file) else None
    with reading(file):
        content, _ = unpack(open_content(file))
        encoding, saved_as = options.encoding, None
        if is_wide(content.view[: 1 << 14]):
            wide = to_utf8(content, encoding)
            content, encoding, saved_as = wide.content, "utf-8", wide
        with content.open() as stream:
            start = stream.read(_HEAD_BYTES) + stream.readline(limits.MAX_LINE_BYTES)
            text = to_utf8(Content(start), encoding)
            # A file with no rows adds nothing.
            if len(first_lines(text.content, 2)) < (1 if first and first.head.layout.header is None else 2):
                return [], []
            dialect = sniff(text, options.delimiter or (first and first.dialect.delimiter) or None)
            # The start may end inside a quoted field.
            stream.seek(0)
            start = next(_blocks(stream, dialect, _HEAD_BYTES))
            head = _find_head(
                to_utf8(Content(start), text.encoding).content, dialect, options, keep_text, first
            )
            stream.seek(0)
            spans: list[slice] = []
            lines, notices = [1], []
            for block in _blocks(stream, dialect, max(CHUNK_BYTES, len(start) * (head.first_line > 50))):
                if encoding is None and not block.isascii():
                    found = to_utf8(Content(block), None)
                    encoding, notices = found.encoding, found.notices
                end = spans[-1].stop if spans else 0
                spans.append(slice(end, end + len(block)) if store is None else store.append(block))
                lines.append(lines[-1] + block.count(dialect.line_end[-1].encode()))
    encoding = encoding or "utf-8"
    dialect = replace(dialect, encoding=encoding.removesuffix("-sig"))
    if saved_as:
        dialect = replace(dialect, encoding=saved_as.encoding, byte_order_mark=saved_as.byte_order_mark)
    later = replace(head, first_line=1)
    return [
        Chunk(file, store, span, line, encoding, dialect, later if at else head, at == len(spans) - 1)
        for at, (span, line) in enumerate(zip(spans, lines, strict=False))
    ], notices


def _find_head(
    content: Content, dialect: Dialect, options: ReadOptions, keep_text: list[str], first: Chunk | None
) -> Head:
    """Later files follow the first: they have its header, or like the output of `split` they have none."""
    if first is not None and first.head.layout.header is None:
        options = replace(options, header=False)
    head = find_head(content, dialect, options, keep_text)
    if first is None or set(head.names) == set(first.head.names):
        return head
    headed = find_head(content, dialect, replace(options, header=options.header or True), keep_text)
    if set(headed.names) & set(first.head.names) or head.layout.header is not None:
        return headed
    if len(head.names) != len(first.head.names):
        return head
    return replace(
        find_head(content, dialect, options, keep_text, first.head.names), layout=first.head.layout
    )


def _blocks(stream: IO[bytes], dialect: Dialect, size: int) -> Iterator[bytes]:
    """Of about `size` bytes, each ending with a line on which no quote is left open."""
    rest = b""
    while block := rest + stream.read(size + _LONGEST_FIELD - len(rest)):
        if len(block) < size + _LONGEST_FIELD:
            yield block
            return
        while (end := _end_of_row(block, size, dialect)) == 0:
            if len(block) > size + limits.MAX_LINE_BYTES:
                raise limits.line_too_long()
            if not (more := stream.read(8 * _LONGEST_FIELD)):
                yield block
                return
            block += more
        yield block[:end]
        rest = block[end:]
        while len(rest) > size + _LONGEST_FIELD and (end := _end_of_row(rest, size, dialect)):
            yield rest[:end]
            rest = rest[end:]


def _end_of_row(block: bytes, start: int, dialect: Dialect) -> int:
    """The first from `start` on, or 0."""
    line_end, quote = dialect.line_end[-1].encode(), dialect.quote.encode()

    def quotes(start: int, stop: int) -> int:
        escaped = block.count(dialect.escape.encode() + quote, start, stop) if dialect.escape else 0
        return block.count(quote, start, stop) - escaped

    first = end = block.find(line_end, start) + 1
    n_quotes = quotes(0, end) if quote in block else 0
    while n_quotes % 2:
        if not (following := block.find(line_end, end) + 1):
            return first
        n_quotes, end = n_quotes + quotes(end, following), following
    return end
