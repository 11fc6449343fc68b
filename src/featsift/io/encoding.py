"""Bytes into UTF-8."""

import codecs
import re
from collections.abc import Iterator

import numpy as np

from featsift.errors import InputError
from featsift.io.content import CHUNK_BYTES, Content

# cp932 and cp950 are Shift-JIS and Big5 as Windows writes them.
_LIKELY = [
    "utf_8",
    "utf_16",
    "utf_16_le",
    "utf_16_be",
    "utf_32",
    "gb18030",
    "cp950",
    "cp932",
    "cp1252",
    "cp1251",
]
_SHOWN_AS = {"cp950": "Big5", "cp932": "Shift-JIS", "cp1252": "Windows-1252", "cp1251": "Windows-1251"}
_SAMPLE_BYTES = 1 << 14
# No encoding here uses these separators as part of a character.
_FIELD = re.compile(rb'[^\r\n\t,;"]+')


def encoding_name(encoding: str) -> str:
    return _SHOWN_AS.get(encoding, encoding.upper())


def to_utf8(content: Content, encoding: str | None) -> tuple[Content, str, bool]:
    """The content as UTF-8, its encoding, and whether it starts with a byte-order mark."""
    encoding = (encoding or _detect(content)).removesuffix("-sig")
    if encoding != "utf-8":
        marked = encoding in ("utf-16", "utf-32")
        content = Content.gather(_recode(content, encoding))
        if marked:
            return content, encoding, True
    return content, encoding, content.view[:3] == codecs.BOM_UTF8


def undecodable(encoding: str, line: int) -> InputError:
    return InputError(
        f"Line {line:,} is not {encoding_name(encoding)} text. Name the file's encoding with --encoding, "
        "such as gb18030, big5, shift-jis or cp1252."
    )


def _detect(content: Content) -> str:
    sample = _telling_bytes(content)
    if not sample:
        return "utf-8"
    from charset_normalizer import from_bytes

    match = from_bytes(sample, cp_isolation=_LIKELY, preemptive_behaviour=False).best()
    if match is None:
        raise InputError(
            "The file is not a table in a known format or encoding. If it is text, name its encoding with "
            "--encoding, such as gb18030, big5, shift-jis or cp1252."
        )
    return codecs.lookup(match.encoding).name


def _telling_bytes(content: Content) -> bytes:
    """The fields that are not ASCII, wherever they are: a sea of digits says nothing of an encoding."""
    head = content.view[:_SAMPLE_BYTES]
    if head.count(0) > len(head) // 20 or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return head
    codes = np.frombuffer(content.view, np.uint8)
    fields: dict[bytes, None] = {}
    end = scanned = 0
    while end < len(codes) and scanned < 8 * CHUNK_BYTES and sum(map(len, fields)) < _SAMPLE_BYTES:
        start, end = end, end + CHUNK_BYTES // 4
        last = _FIELD.match(content.view, end, end + CHUNK_BYTES)  # type: ignore[call-overload]
        end = last.end() if last else end
        if codes[start:end].max() > 127:
            scanned += end - start
            fields |= {
                field: None for field in _FIELD.findall(content.view[start:end]) if not field.isascii()
            }
    return b"\n".join(fields)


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
