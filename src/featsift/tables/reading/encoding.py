"""Bytes into UTF-8."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from featsift.errors import InputError, quoted
from featsift.results import Notice
from featsift.tables.reading.content import CHUNK_BYTES, Content

# The likeliest first. cp950 and cp932 are Big5 and Shift-JIS as Windows writes them.
_NARROW = ["utf_8", "gb18030", "cp950", "cp932", "cp1252", "cp1251"]
_WIDE = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]
_SHOWN_AS = {"cp950": "Big5", "cp932": "Shift-JIS", "cp1252": "Windows-1252", "cp1251": "Windows-1251"}
_REMEDY = "--encoding, such as gb18030, big5, shift-jis, cp1252 or cp1251"
_SAMPLE_BYTES = 1 << 14
_FEW_BYTES = 40
# No encoding here uses these separators as part of a character.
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
    encoding, notices = (encoding.removesuffix("-sig"), []) if encoding else _detect(content)
    if encoding != "utf-8":
        content = Content.gather(_recode(content, encoding))
    marked = encoding in ("utf-16", "utf-32") or content.view[:3] == codecs.BOM_UTF8
    return Text(content, encoding, marked, notices)


def undecodable(encoding: str, line: int) -> InputError:
    return InputError(
        f"Line {line:,} is not {encoding_name(encoding)} text. Name the encoding with {_REMEDY}."
    )


def is_wide(head: bytes) -> bool:
    """Whether text that starts so is UTF-16 or UTF-32."""
    return 20 * head.count(0) > len(head) or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def _detect(content: Content) -> tuple[str, list[Notice]]:
    head = content.view[:_SAMPLE_BYTES]
    wide = is_wide(head)
    telling = head if wide else b"" if head.startswith(codecs.BOM_UTF8) else _fields_beyond_ascii(content)
    if not telling:
        return "utf-8", []
    from charset_normalizer import from_bytes

    likely = _WIDE if wide else _NARROW
    # The library's measures need some length to bite, so a few words are repeated.
    sample = telling if wide else telling * (1 + 200 // len(telling))
    # No threshold: symbols and emoji count as mess, yet bytes that are valid UTF-8 are UTF-8.
    found = from_bytes(sample, cp_isolation=likely, threshold=1e9, preemptive_behaviour=False)
    matches = sorted(
        found,
        key=lambda match: (match.encoding != "utf_8", round(match.chaos, 2), likely.index(match.encoding)),
    )
    if not matches or (matches[0].encoding != "utf_8" and matches[0].chaos > 1):
        raise InputError(
            f"The file is not a table in a known format or encoding. "
            f"If it is text, name its encoding with {_REMEDY}."
        )
    encoding, notices = codecs.lookup(matches[0].encoding).name, []
    if not wide and encoding != "utf-8" and len(telling) < _FEW_BYTES and len(matches) > 1:
        words = quoted(telling.decode(encoding).split(), most=3)
        message = (
            f"Little of the text shows its encoding. As {encoding_name(encoding)}, it reads {words}. "
            f"If that is garbled, pass {_REMEDY}."
        )
        notices.append(Notice("encoding_guessed", message))
    return encoding, notices


def _fields_beyond_ascii(content: Content) -> bytes:
    """The fields that are not ASCII, wherever they are: a sea of digits says nothing of an encoding."""
    codes = np.frombuffer(content.view, np.uint8)
    fields: dict[bytes, None] = {}
    end = scanned = 0
    while end < len(codes) and scanned < CHUNK_BYTES and sum(map(len, fields)) < _SAMPLE_BYTES:
        start, end = end, end + CHUNK_BYTES // 4
        last = _FIELD.match(content.view, end)
        end = last.end() if last else end
        if codes[start:end].max() > 127:
            scanned += end - start
            found = _FIELD.findall(content.view[start:end])
            fields |= {field + b" ": None for field in found if not field.isascii()}
    return b"".join(fields)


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
