"""A text file cut between its rows, into chunks that can be parsed each by itself."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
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
        encoding = options.encoding
        wide = None
        if is_wide(content.view[: 1 << 14]):
            # UTF-16 cannot be cut at a line end's byte.
            wide = to_utf8(content, encoding)
            content = wide.content
            encoding = "utf-8"
        with content.open() as stream:
            dialect = _find_dialect(stream, encoding, options, first)
            if dialect is None:
                return [], []
            stream.seek(0)
            start = next(_blocks(stream, dialect, _HEAD_BYTES))
            text = to_utf8(Content(start), dialect.encoding)
            head = _find_head(text.content, dialect, options, keep_text, first)
            # The first chunk must hold all the lines above the data.
            size = max(CHUNK_BYTES, len(start)) if head.first_line > 50 else CHUNK_BYTES
            stream.seek(0)
            cuts = _find_cuts(_blocks(stream, dialect, size), dialect, encoding, store)

    encoding = cuts.encoding or "utf-8"
    if wide:
        dialect = replace(dialect, encoding=wide.encoding, byte_order_mark=wide.byte_order_mark)
    else:
        dialect = replace(dialect, encoding=encoding.removesuffix("-sig"))
    chunks = []
    for span, line in zip(cuts.spans, cuts.lines, strict=True):
        chunks.append(Chunk(file, store, span, line, encoding, dialect, head, is_last=span is cuts.spans[-1]))
        head = replace(head, first_line=1)
    return chunks, cuts.notices


@dataclass
class _Cuts:
    """Where a file's chunks lie. `encoding` is None while all its bytes are ASCII."""

    encoding: str | None
    spans: list[slice] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


def _find_cuts(
    blocks: Iterator[bytes], dialect: Dialect, encoding: str | None, store: ScratchBytes | None
) -> _Cuts:
    cuts = _Cuts(encoding)
    offset = 0
    line = 1
    for block in blocks:
        if cuts.encoding is None and not block.isascii():
            text = to_utf8(Content(block), None)
            cuts.encoding = text.encoding
            cuts.notices = text.notices
        cuts.spans.append(slice(offset, offset + len(block)) if store is None else store.append(block))
        cuts.lines.append(line)
        offset += len(block)
        line += block.count(dialect.line_end[-1].encode())
    return cuts


def _find_dialect(
    stream: IO[bytes], encoding: str | None, options: ReadOptions, first: Chunk | None
) -> Dialect | None:
    """None for a file with no rows."""
    start = stream.read(_HEAD_BYTES) + stream.readline(limits.MAX_LINE_BYTES)
    text = to_utf8(Content(start), encoding)
    is_headless = first is not None and first.head.layout.header is None
    least_lines = 1 if is_headless else 2
    if len(first_lines(text.content, 2)) < least_lines:
        return None
    delimiter = options.delimiter
    if delimiter is None and first is not None:
        delimiter = first.dialect.delimiter
    return sniff(text, delimiter)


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
    renamed = find_head(content, dialect, options, keep_text, first.head.names)
    return replace(renamed, layout=first.head.layout)


def _blocks(stream: IO[bytes], dialect: Dialect, size: int) -> Iterator[bytes]:
    """Of about `size` bytes, each ending with a line on which no quote is left open."""
    wanted = size + _LONGEST_FIELD
    block = b""
    while True:
        block += stream.read(max(0, wanted - len(block)))
        if len(block) < wanted:
            break
        end = _end_of_row(block, size, dialect)
        if end:
            yield block[:end]
            block = block[end:]
            continue
        if len(block) > size + limits.MAX_LINE_BYTES:
            raise limits.line_too_long()
        more = stream.read(8 * _LONGEST_FIELD)
        if not more:
            break
        block += more
    if block:
        yield block


def _end_of_row(block: bytes, start: int, dialect: Dialect) -> int:
    """The first from `start` on, or 0."""
    line_end = dialect.line_end[-1].encode()
    quote = dialect.quote.encode()

    def quotes(start: int, stop: int) -> int:
        escaped = block.count(dialect.escape.encode() + quote, start, stop) if dialect.escape else 0
        return block.count(quote, start, stop) - escaped

    first = end = block.find(line_end, start) + 1
    n_quotes = quotes(0, end) if quote in block else 0
    while n_quotes % 2:
        following = block.find(line_end, end) + 1
        if not following:
            return first
        n_quotes += quotes(end, following)
        end = following
    return end
