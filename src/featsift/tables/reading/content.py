"""A file's bytes, wherever they come from and however they are packed."""

import io
import mmap
import os
import sys
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from featsift.errors import InputError, quoted
from featsift.tables.reading import limits

CHUNK_BYTES = 1 << 20
_HELD_IN_MEMORY = 64 << 20
_PACKINGS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zXZ\0": "xz", b"PK\x03\x04": "zip"}
_PACKINGS |= {b"BZh%d1AY&SY" % level: "bzip2" for level in range(1, 10)}
# A skippable frame, with which pzstd starts its files.
_PACKINGS |= {bytes([first]) + b"\x2a\x4d\x18": "zstd" for first in range(0x50, 0x60)}
PACKED_SUFFIXES = {".gz": "gzip", ".zst": "zstd", ".bz2": "bzip2", ".xz": "xz"}


class Content:
    """Bytes in a named file, in memory, or in a scratch file that vanishes with this object."""

    def __init__(self, holder: Path | bytes | IO[bytes]) -> None:
        self._holder = holder
        self.view: bytes | mmap.mmap
        if isinstance(holder, bytes):
            self.view = holder
        elif isinstance(holder, Path):
            with holder.open("rb") as file:
                self.view = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        else:
            self.view = mmap.mmap(holder.fileno(), 0, access=mmap.ACCESS_READ)
            weakref.finalize(self, holder.close)

    @classmethod
    def gather(cls, chunks: Iterable[bytes]) -> "Content":
        """In memory if the chunks are few, and otherwise in a scratch file."""
        held = []
        size = 0
        rest = iter(chunks)
        for chunk in rest:
            held.append(chunk)
            size += len(chunk)
            if size > _HELD_IN_MEMORY:
                break
        else:
            return cls(b"".join(held))
        scratch = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            scratch.writelines(held)
            scratch.writelines(rest)
            scratch.flush()
        except BaseException:
            scratch.close()
            raise
        return cls(scratch)

    def __len__(self) -> int:
        return len(self.view)

    def chunks(self) -> Iterator[bytes]:
        return (self.view[start : start + CHUNK_BYTES] for start in range(0, len(self), CHUNK_BYTES))

    def open(self) -> IO[bytes]:
        """A new stream, at the start."""
        if isinstance(self._holder, bytes):
            return io.BytesIO(self._holder)
        if isinstance(self._holder, Path):
            return self._holder.open("rb")
        os.lseek(self._holder.fileno(), 0, os.SEEK_SET)
        return open(self._holder.fileno(), "rb", closefd=False)

    def for_polars(self) -> Any:
        if not isinstance(self._holder, Path | bytes):
            os.lseek(self._holder.fileno(), 0, os.SEEK_SET)
        return self._holder


def open_content(path: Path | None) -> Content:
    """The bytes of a file, or of standard input if `path` is None."""
    if path is None:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Pipe a table in, or name a file.")
        return Content.gather(_chunks_of(sys.stdin.buffer))
    if path.is_dir():
        raise InputError(f"{str(path)!r} is a folder. Name a file in it, or use scan_table.")
    if not path.exists():
        raise InputError(f"The file {str(path)!r} does not exist. Check its name and folder.")
    if path.is_file() and path.stat().st_size:
        return Content(path.absolute())
    with path.open("rb") as stream:
        return Content.gather(_chunks_of(stream))


def _chunks_of(stream: IO[bytes], packed_size: int | None = None) -> Iterator[bytes]:
    size = 0
    while chunk := stream.read(CHUNK_BYTES):
        size += len(chunk)
        if packed_size is not None:
            limits.check_unpacked(size, packed_size)
        yield chunk


def open_packed(packing: str, file: Any, mode: str) -> IO[bytes]:
    zstd = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    modules = {"gzip": "gzip", "bzip2": "bz2", "xz": "lzma", "zstd": zstd}
    return import_module(modules[packing]).open(file, mode)


def packing_of(head: bytes) -> str | None:
    return next((name for magic, name in _PACKINGS.items() if head.startswith(magic)), None)


def unpack(content: Content) -> tuple[Content, str | None]:
    """The content without its packing, and the packing's name. A workbook stays as it is."""
    packing = packing_of(content.view[:16])
    if packing is None:
        return content, None
    try:
        with content.open() as packed:
            member = _open_zip_member(packed) if packing == "zip" else open_packed(packing, packed, "rb")
            if member is None:
                return content, None
            with member:
                return Content.gather(_chunks_of(member, len(content))), packing
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each decompressor has errors of its own.
        raise InputError(
            f"The {packing} file could not be unpacked ({error}). Copy or save it again."
        ) from error


def _open_zip_member(packed: IO[bytes]) -> IO[bytes] | None:
    import zipfile

    archive = zipfile.ZipFile(packed)
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        return None
    files = [
        name for name in archive.namelist() if not name.endswith("/") and not Path(name).name.startswith(".")
    ]
    tables = [name for name in files if not Path(name).name.lower().startswith(("readme", "licen"))] or files
    if len(tables) != 1:
        held = f"{len(tables):,} files, {quoted(tables)}" if tables else "no file"
        raise InputError(f"The zip archive holds {held}. Unpack it, and name the table to read.")
    return archive.open(tables[0])
