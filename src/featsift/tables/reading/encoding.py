"""Bytes into UTF-8."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from featsift.errors import InputError, quoted
from featsift.results import Notice
from featsift.tables.reading.content import CHUNK_BYTES, Content

_ENCODINGS = ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_ENCODINGS += ["gb18030", "big5", "cp932", "cp1252", "cp1251"]
_SHOWN_AS = {"cp950": "Big5", "cp932": "Shift-JIS", "cp1252": "Windows-1252", "cp1251": "Windows-1251"}
_REMEDY = "--encoding, such as gb18030, big5, shift-jis, cp1252 or cp1251"
_SAMPLE_BYTES = 1 << 14
# None of these encodings uses a separator as part of a character.
_FIELD = re.compile(rb'[^\r\n\t,;"]+')


@dataclass(frozen=True)
class Text:
    """Content in UTF-8, and how the file had it."""

    content: Content
    encoding: str
    byte_order_mark: bool
    notices: list[Notice]


def encoding_name(encoding: str) -> str:
    return _SHOWN_AS.get(encoding, encoding.upper())


def to_utf8(content: Content, encoding: str | None) -> Text:
    """Recode from `encoding`, or from the one that chardet finds."""
    notices: list[Notice] = []
    if encoding is None:
        sample = _sample(content)
        encoding = _detect(sample)
        notices = _guess_notices(sample, encoding)
    encoding = encoding.removesuffix("-sig")
    if encoding != "utf-8":
        content = Content.gather(_recode(content, encoding))
    has_mark = encoding in ("utf-16", "utf-32") or content.view[:3] == codecs.BOM_UTF8
    return Text(content, encoding, has_mark, notices)


def undecodable(encoding: str, line: int) -> InputError:
    return InputError(
        f"Line {line:,} is not {encoding_name(encoding)} text. Name the encoding with {_REMEDY}."
    )


def is_wide(head: bytes) -> bool:
    """Whether text that starts so is UTF-16 or UTF-32."""
    return 20 * head.count(0) > len(head) or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def _detect(sample: bytes) -> str:
    if not sample:
        return "utf-8"
    import chardet

    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False, no_match_encoding=None)
    if found["encoding"] is None:
        raise InputError(
            "The file is not a table in a known format or encoding. "
            f"If it is text, name its encoding with {_REMEDY}."
        )
    # chardet's Big5 is Hong Kong's. Spreadsheets are saved in that of Windows, which has the euro sign.
    return codecs.lookup(found["encoding"]).name.replace("big5hkscs", "cp950")


def _sample(content: Content) -> bytes:
    """The fields that are not ASCII, each once.

    A sea of digits says nothing of an encoding, and chardet rules out Chinese and Japanese where a few
    characters repeat, as categories do.
    """
    head = content.view[:_SAMPLE_BYTES]
    if is_wide(head):
        return head
    if head.startswith(codecs.BOM_UTF8):
        return b""  # The mark settles it, so a bad byte is an error and no sign of a code page.
    codes = np.frombuffer(content.view, np.uint8)
    fields: dict[bytes, None] = {}
    start = searched = 0
    while start < len(codes) and searched < CHUNK_BYTES and sum(map(len, fields)) < _SAMPLE_BYTES:
        end = start + CHUNK_BYTES // 4
        cut_field = _FIELD.match(content.view, end)
        if cut_field:
            end = cut_field.end()
        if codes[start:end].max() > 127:
            searched += end - start
            found = _FIELD.findall(content.view[start:end])
            fields |= dict.fromkeys(field for field in found if not field.isascii())
        start = end
    # A space comes first, or a name such as "ID3 Größe" would pass for the signature of a sound file.
    return b" " + b" ".join(fields) + b" " if fields else b""


def _guess_notices(sample: bytes, encoding: str) -> list[Notice]:
    """Show the user how a few words were read, since so few can fit several code pages."""
    if encoding.startswith("utf") or len(sample) > 40:
        return []
    words = sample.decode(encoding, errors="replace").split()
    message = (
        f"Little of the text shows its encoding. As {encoding_name(encoding)}, it reads "
        f"{quoted(words, most=3)}. If that is garbled, pass {_REMEDY}."
    )
    return [Notice("encoding_guessed", message)]


def _recode(content: Content, encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    try:
        for chunk in content.chunks():
            text = decoder.decode(chunk)
            line += text.count("\n")
            yield text.encode()
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        raise undecodable(encoding, line + before.count(b"\n")) from None
