"""Read a new file with the reading options of a stored selection, as far as they fit it."""

import codecs
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from itertools import combinations
from pathlib import Path
from typing import Any

import polars as pl

from featsift.cli.files import matching_names
from featsift.cli.options import Reading
from featsift.errors import InputError
from featsift.results import Selection
from featsift.runtime.parallel import Runner
from featsift.tables.cells.numbers import NumberFormat
from featsift.tables.reading import ReadOptions, TableFile
from featsift.tables.reading.content import open_content, unpack
from featsift.tables.streaming.listing import list_files, names_many
from featsift.tables.streaming.opening import open_table

Options = dict[str, Any]

_FLAGS = {field.name: "--" + field.name.replace("_", "-") for field in fields(Reading)}
_REPEATING = ("na", "categorical", "numeric")
# These may not suit another file. Earlier ones are given up first.
_MAY_NOT_FIT = ("sheet", "header", "delimiter", "encoding", "decimal", "numeric", "categorical", "na")
_SPELT_OUT_CONTROL = re.compile(r"\\x([01][0-9a-f])")
# Reading a file as another part of a table lets options name columns that it lacks, such as the target.
_OTHER_PART = TableFile(pl.DataFrame(), "", [], None)


def stored_options(result: Selection, given: Reading) -> Options:
    """The reading options of the result's command, less those that `given` overrules."""
    try:
        words = iter(shlex.split(result.command or ""))
    except ValueError:
        return {}
    name_of = {flag: name for name, flag in _FLAGS.items()}
    stored: Options = {}
    for word in words:
        if name := name_of.get(word):
            value = _SPELT_OUT_CONTROL.sub(lambda code: chr(int(code[1], 16)), next(words, ""))
            stored[name] = [*stored.get(name, []), value] if name in _REPEATING else value
    settled = [*(given.categorical or []), *(given.numeric or [])]
    for name in stored.keys() & {"categorical", "numeric"}:
        overruled = matching_names(stored[name], settled)
        stored[name] = [column for column in stored[name] if column not in overruled]
    return {name: value for name, value in stored.items() if value and not getattr(given, name)}


def as_flags(options: Options) -> str:
    words = []
    for name, value in options.items():
        for item in value if name in _REPEATING else [value]:
            words += [_FLAGS[name], item]
    return shlex.join(words)


def read_fitting(
    path: str, given: Reading, stored: Options, kept: list[str], runner: Runner
) -> tuple[TableFile, Options]:
    """The file, and the most of `stored` with which it can be read and shows the `kept` columns."""
    if "encoding" in stored and _shows_it_is_unicode(path):
        stored = {name: value for name, value in stored.items() if name != "encoding"}
    own_options = ReadOptions(**vars(given))
    errors: list[InputError] = []
    lacking: tuple[TableFile, Options] | None = None
    for options in _ever_fewer(stored):
        # If the sheet is there, no other may stand in for it.
        if lacking and "sheet" in lacking[1] and "sheet" not in options:
            continue
        like = _OTHER_PART if options.keys() & _REPEATING else None
        try:
            file = open_table(path, ReadOptions(**vars(given) | options), runner, like)
        except InputError as error:
            errors.append(error)
            continue
        if options.get("decimal") in ("comma", ",") and _has_decimal_points(file):
            continue
        if "header" in options and _first_row_is_names(file):
            continue
        present = list(file.table.columns)
        if file.cells is None or len(matching_names(kept, present)) == len(kept):
            own_options.for_columns(present, strict=file.cells is not None)
            return file, options
        lacking = lacking or (file, options)
    if lacking is None:
        raise errors[-1]
    return lacking


@contextmanager
def readable_again(path: str) -> Iterator[str]:
    """A pipe can be read only once, so it is copied to a scratch file."""
    source = Path(path).expanduser()
    if path != "-" and not source.is_fifo():
        yield path
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copy = Path(folder, "standard input" if path == "-" else source.name)
        try:
            with copy.open("wb") as file, sys.stdin.buffer if path == "-" else source.open("rb") as pipe:
                shutil.copyfileobj(pipe, file)
        except OSError as error:
            raise InputError(f"Could not hold {copy.name}: {error.strerror}. Name a file instead.") from error
        yield str(copy)


def _ever_fewer(stored: Options) -> Iterator[Options]:
    doubtful = [name for name in _MAY_NOT_FIT if name in stored]
    for count in range(len(doubtful) + 1):
        for left_out in combinations(doubtful, count):
            yield {name: value for name, value in stored.items() if name not in left_out}


def _shows_it_is_unicode(path: str) -> bool:
    """A code page would read such a file without any error, but garbled."""
    file = list_files(path)[0] if names_many(path) else Path(path).expanduser()
    with suppress(OSError, UnicodeDecodeError):
        for chunk in unpack(open_content(file))[0].chunks():
            if chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                return True
            if not chunk.isascii():
                codecs.getincrementaldecoder("utf-8")().decode(chunk)
                return True
    return False


def _first_row_is_names(file: TableFile) -> bool:
    """A table without a header is written out with one, of the names `x0`, `x1` and so on."""
    first = list(file.table.columns)[:1]
    if file.cells is None or first != ["x0"]:
        return False
    cells = next(file.in_parts(first)).cells
    return cells is not None and re.fullmatch(r"x\d+", str(cells.as_typed(first)[0, 0])) is not None


def _has_decimal_points(file: TableFile) -> bool:
    """Of a workbook or a comma-separated file, where a decimal comma is not to be expected."""
    if file.cells is None or (file.cells.dialect and file.cells.dialect.delimiter != ","):
        return False
    for name, dtype in file.table.schema.items():  # type: ignore[union-attr]
        chosen = file.meanings[name].format if name in file.meanings else NumberFormat()
        if dtype.is_float() and isinstance(chosen, NumberFormat) and chosen.decimal == ".":
            return True
    return False
