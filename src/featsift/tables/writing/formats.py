"""Frames into a file, in the format that its extension names."""

import codecs
import gzip
import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl

from featsift.errors import InputError
from featsift.tables.cells.text import unnamed
from featsift.tables.reading.content import PACKED_SUFFIXES, open_packed
from featsift.tables.reading.dialect import Dialect
from featsift.tables.writing.atomic import replacing
from featsift.tables.writing.xlsx import write_xlsx

_SUFFIXES = {
    "csv": ["", ".csv", ".txt", ".data", ".dat", ".psv"],
    "tsv": [".tsv", ".tab"],
    "json": [".json"],
    "jsonl": [".jsonl", ".ndjson"],
    "svmlight": [".svmlight", ".svm", ".libsvm"],
    "parquet": [".parquet", ".pq"],
    "arrow": [".arrow", ".feather", ".ipc"],
    "xlsx": [".xlsx"],
}
_BINARY_FORMS = ("parquet", "arrow", "xlsx")
_CELLS_PER_BATCH = 1 << 21


def output_form(path: str | os.PathLike[str]) -> str:
    """The format that a path's extension names. Raises `InputError` if it cannot be written."""
    file = Path(path)
    is_packed = file.suffix.lower() in PACKED_SUFFIXES
    unpacked = file.with_suffix("") if is_packed else file
    for form, suffixes in _SUFFIXES.items():
        if unpacked.suffix.lower() in suffixes and not (is_packed and form in _BINARY_FORMS):
            return form
    raise InputError(
        f"The extension of {file.name!r} is not one that can be written. "
        "End the name in .csv, .tsv, .csv.gz, .parquet, .xlsx, .arrow, .jsonl or .svmlight."
    )


def write_frames(
    first: pl.DataFrame,
    path: str | os.PathLike[str],
    form: str,
    dialect: Dialect,
    more: Iterator[pl.DataFrame] | None = None,
) -> None:
    """`more` holds further rows, which are written as they come."""
    frames: Iterator[pl.DataFrame] = chain([first], more or ())
    if form not in ("parquet", "arrow"):
        frames = map(_bytes_as_hex, frames)
    if form == "tsv":
        dialect = replace(dialect, delimiter="\t", sep_line=False)

    if form in ("csv", "tsv"):
        write_text(_csv(frames, dialect), path, dialect)
    elif form == "jsonl":
        write_text((batch.write_ndjson() for frame in frames for batch in _batches(frame)), path, Dialect())
    elif form == "json":
        write_text(_json_array(frames), path, Dialect())
    else:
        with replacing(path) as scratch, scratch.open("wb") as file:
            try:
                if more is None or form == "xlsx":
                    _write_whole(pl.concat(frames), form, file)
                else:
                    _write_in_parts(frames, first.schema, form, file)
            except pl.exceptions.ComputeError as error:
                # polars reports a full disk in this way.
                raise OSError(str(error)) from error


def write_text(pieces: Iterable[str], path: str | os.PathLike[str], dialect: Dialect) -> None:
    """In the dialect's encoding, and packed if the extension says so."""
    encoder = codecs.getincrementalencoder(dialect.encoding)()
    packing = PACKED_SUFFIXES.get(Path(path).suffix.lower())
    with replacing(path) as scratch, scratch.open("wb") as raw, _packed(raw, packing) as file:
        # The codecs for UTF-16 and UTF-32 write their own mark.
        if dialect.byte_order_mark and dialect.encoding not in ("utf-16", "utf-32"):
            file.write(encoder.encode("\ufeff"))
        for piece in pieces:
            file.write(encoder.encode(piece))


def _write_whole(frame: pl.DataFrame, form: str, file: IO[bytes]) -> None:
    if form == "parquet":
        frame.write_parquet(file)
    elif form == "arrow":
        frame.write_ipc(file)
    else:
        write_xlsx(frame, file)


def _write_in_parts(frames: Iterator[pl.DataFrame], schema: pl.Schema, form: str, file: IO[bytes]) -> None:
    rows = pl.io.plugins.register_io_source(lambda *_: frames, schema=schema)
    if form == "parquet":
        rows.sink_parquet(file)
    else:
        rows.sink_ipc(file)


def _packed(file: IO[bytes], packing: str | None) -> AbstractContextManager[Any]:
    if packing == "gzip":
        # By default the header holds the scratch file's name, which archive programs unpack to.
        return gzip.GzipFile(filename="", mode="wb", fileobj=file, mtime=0)
    return open_packed(packing, file, "wb") if packing else nullcontext(file)


def _bytes_as_hex(frame: pl.DataFrame) -> pl.DataFrame:
    columns = frame.to_dict()
    for name, column in columns.items():
        if column.dtype == pl.Binary:
            columns[name] = unnamed(column).bin.encode("hex")
    return pl.DataFrame(columns)


def _batches(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    return frame.iter_slices(max(1, _CELLS_PER_BATCH // frame.width))


def _json_array(frames: Iterator[pl.DataFrame]) -> Iterator[str]:
    yield "["
    separator = ""
    for frame in frames:
        yield separator + frame.write_json()[1:-1]
        separator = ","
    yield "]"


def _csv(frames: Iterator[pl.DataFrame], dialect: Dialect) -> Iterator[str]:
    if dialect.sep_line:
        yield f"sep={dialect.delimiter}{dialect.line_end}"
    for number, frame in enumerate(frames):
        frame = pl.DataFrame(
            [column.dt.to_string("iso") if column.dtype == pl.Duration else column for column in frame]
        )
        if number == 0:
            yield _csv_text(frame.clear(), dialect, include_header=True)
        for batch in _batches(frame):
            yield _csv_text(batch, dialect, include_header=False)


def _csv_text(frame: pl.DataFrame, dialect: Dialect, include_header: bool) -> str:
    """Quotes are always double: every program reads those."""
    return frame.write_csv(
        include_header=include_header,
        separator=dialect.delimiter if dialect.delimiter.isascii() else ",",
        line_terminator=dialect.line_end,
        # An empty field would vanish between spaces, or alone on its line.
        null_value='""' if dialect.delimiter == " " or frame.width == 1 else "",
    )
