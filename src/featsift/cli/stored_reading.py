"""Read a new file with the reading options of a stored selection, as far as they fit it."""

import codecs
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import polars as pl

from featsift.cli.files import matching_names
from featsift.cli.options import ReadingFlags
from featsift.cli.recorded_command import REPEATING_OPTIONS, Options, reading_options_in
from featsift.errors import InputError
from featsift.results import Selection
from featsift.runtime.parallel import Runner
from featsift.tables.cells.numbers import NumberFormat
from featsift.tables.reading import ReadOptions, TableFile
from featsift.tables.reading.content import open_content, unpack
from featsift.tables.streaming.listing import list_files, names_many
from featsift.tables.streaming.opening import open_table

# These may not suit another file. Earlier ones are given up first.
_MAY_NOT_FIT = (
    "sheet",
    "header",
    "transpose",
    "delimiter",
    "encoding",
    "decimal",
    "numeric",
    "categorical",
    "na",
)


class Attempt(NamedTuple):
    file: TableFile
    options: Options  # the stored ones with which it was read


def stored_options(result: Selection, given: ReadingFlags) -> Options:
    """The reading options of the result's command, less those that `given` overrules."""
    stored = reading_options_in(result.command or "")
    columns_of_given_kind = [*(given.categorical or []), *(given.numeric or [])]
    for name in stored.keys() & {"categorical", "numeric"}:
        overruled = matching_names(stored[name], columns_of_given_kind)
        stored[name] = [column for column in stored[name] if column not in overruled]
    return {name: value for name, value in stored.items() if value and not getattr(given, name)}


def read_fitting(path: str, given: ReadingFlags, stored: Options, kept: list[str], runner: Runner) -> Attempt:
    """Read the file with the most of `stored` under which it shows the `kept` columns.

    If it never shows them all, the first attempt that could be read is returned, to name those that it lacks.
    """
    if "encoding" in stored and _shows_it_is_unicode(path):
        stored = {name: value for name, value in stored.items() if name != "encoding"}
    own_options = ReadOptions(**vars(given))
    errors: list[InputError] = []
    first_readable: Attempt | None = None
    for options in _ever_fewer(stored):
        # If the sheet is there, no other may stand in for it.
        if first_readable and "sheet" in first_readable.options and "sheet" not in options:
            continue
        try:
            file = _read_with(path, given, options, kept, runner)
        except InputError as error:
            errors.append(error)
            continue
        if _is_misread(file, options):
            continue
        present = list(file.table.columns)
        if file.leaves_out_zero_columns or len(matching_names(kept, present)) == len(kept):
            # Unlike the stored options, those typed now may name no column that the file lacks.
            own_options.for_columns(present, strict=not file.leaves_out_zero_columns)
            return Attempt(file, options)
        if first_readable is None:
            first_readable = Attempt(file, options)
    if first_readable is None:
        raise errors[-1]
    return first_readable


def _read_with(
    path: str, given: ReadingFlags, options: Options, kept: list[str], runner: Runner
) -> TableFile:
    like = None
    if options.keys() & REPEATING_OPTIONS:
        # Read as another part of a table, a file may lack columns that options name, such as the target.
        like = TableFile(pl.DataFrame(), "", [], None)
    return open_table(path, ReadOptions(**vars(given) | options, wanted=tuple(kept)), runner, like)


def _is_misread(file: TableFile, options: Options) -> bool:
    """Whether a stored option that does not fit was taken without an error."""
    if options.get("decimal") in ("comma", ",") and _has_decimal_points(file):
        return True
    return "header" in options and _first_row_is_names(file)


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
            pipe = sys.stdin.buffer if path == "-" else source.open("rb")
            with pipe, copy.open("wb") as file:
                shutil.copyfileobj(pipe, file)
        except OSError as error:
            raise InputError(f"Could not hold {copy.name}: {error.strerror}. Name a file instead.") from error
        yield str(copy)


def _ever_fewer(stored: Options) -> Iterator[Options]:
    """All of the options, then all but one, all but two, and so on."""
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
