"""A file, a folder or a pattern as one table: read whole if it is small, and otherwise in parts."""

import os
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from featsift.errors import InputError
from featsift.runtime.forking import survives_fork
from featsift.runtime.memory import Memory
from featsift.runtime.parallel import Runner
from featsift.tables.reading import ReadOptions, TableFile, read_file
from featsift.tables.reading.content import open_packed, packing_of
from featsift.tables.reading.interpreting import interpret
from featsift.tables.reading.reading import describe_table, is_delimited
from featsift.tables.source import is_small, reading_runner
from featsift.tables.streaming.file_source import FileSource, KeyedParts, all_cells
from featsift.tables.streaming.listing import is_parquet, list_files, names_many, partition_keys
from featsift.tables.streaming.parquet_parts import ParquetParts, open_parquet
from featsift.tables.streaming.parts import Parts
from featsift.tables.streaming.text_parts import TextParts

# Text takes about this many times its size in memory while it is parsed and encoded.
_TEXT_GROWTH = 4
_PACKING_RATIO = 5


@survives_fork
def scan_table(
    path: str | os.PathLike[str],
    *,
    memory: Memory = None,
    n_jobs: int | None = None,
    client: Any = None,
    **options: Any,
) -> Any:
    """`read_table` for a folder or a pattern of Parquet or CSV files, or for a file too large to hold.

    It takes the same options. A small table comes back as a polars DataFrame, and a large one as an object
    that `rank`, `select` and the importance functions read in parts.
    """
    file = open_table(path, ReadOptions(**options), Runner.create(n_jobs, client, memory=memory))
    for notice in file.notices:
        warnings.warn(notice.message, stacklevel=2)
    return file.table


def open_table(
    path: str | os.PathLike[str], options: ReadOptions | None, runner: Runner, like: TableFile | None = None
) -> TableFile:
    """As `read_file`, but the `table` of a large one is a `FileSource`."""
    options, place = options or ReadOptions(), Path(path).expanduser()
    is_many = names_many(path)
    if not is_many and (path == "-" or not _is_large(place, options, runner.budget)):
        return read_file(path, options, like)
    name, known = place.name or str(path), None if like is None else like.meanings
    try:
        files = list_files(path) if is_many else [place.absolute()]
        parts = _parts(files, options, [n for n, m in (known or {}).items() if not m.is_plain_number], runner)
    except OSError as error:
        raise InputError(f"Could not read {error.filename or name}: {error.strerror or error}.") from error
    if not parts.sizes or not parts.schema:
        raise InputError(f"There are no rows in {name}. Check that it was saved or exported in full.")
    if is_many and (keys := partition_keys(path, files)).width:
        parts = KeyedParts(parts, keys)
    cells, shape = parts.cells, (sum(parts.sizes), len(parts.schema))
    facts = [f"{len(files):,} file{'s' * (len(files) > 1)}"] * is_many + cells.facts
    if is_small(*shape, runner.budget):
        cells = all_cells(parts, runner)
        read = interpret(cells, options, known)
        description, notices = describe_table(name, shape, facts + read.facts), cells.notices + read.notices
        return TableFile(
            read.frame, description, notices, place, read.meanings, cells.without_frame(), read.inexact
        )
    source: Any = FileSource(parts, options, known, runner).run_by(runner.local)
    description = describe_table(name, shape, [*facts, *source.facts, "streamed"])
    notices = cells.notices + source.notices
    return TableFile(
        source, description, notices, place, source.meanings, cells, source.inexact, source.part_files
    )


def _parts(files: list[Path], options: ReadOptions, keep_text: list[str], runner: Runner) -> Parts:
    kinds = {is_parquet(file): file for file in reversed(files)}
    if len(kinds) > 1:
        raise InputError(
            f"{kinds[True].name} is Parquet, but {kinds[False].name} is not. "
            "Pick the files of one table with a pattern in quotes, such as 'data/*.parquet'."
        )
    if options.sheet is not None:
        raise InputError("--sheet applies only to a single workbook. Leave it out.")
    if True in kinds:
        return ParquetParts(files, runner)
    if not is_delimited(_start_of(files[0]), options):
        raise InputError(
            f"{files[0].name} is neither Parquet nor CSV, so it must be read alone. Name one file."
        )
    return TextParts(files, options, keep_text, reading_runner(runner))


def _is_large(file: Path, options: ReadOptions, budget: int) -> bool:
    """Of the files that can be read in parts. Whatever is wrong with one, `read_file` says it best."""
    with suppress(OSError, InputError):
        if not file.is_file():
            return False
        if is_parquet(file):
            parquet = open_parquet(file)
            return not is_small(parquet.n_rows, max(1, len(parquet.schema)), budget)
        size = file.stat().st_size * _TEXT_GROWTH
        if size * _PACKING_RATIO > budget:
            with file.open("rb") as stream:
                size *= _PACKING_RATIO if packing_of(stream.read(16)) else 1
        return size > budget and is_delimited(_start_of(file), options)
    return False


def _start_of(file: Path) -> bytes:
    """Whole lines, unpacked. A zip archive stays packed, and so counts as a workbook."""
    with file.open("rb") as stream:
        start = stream.read(1 << 16)
    if (packing := packing_of(start)) not in (None, "zip"):
        try:
            with open_packed(str(packing), file, "rb") as stream:
                start = stream.read(1 << 16)
        except Exception as error:  # Each decompressor has errors of its own.
            raise InputError(
                f"{file.name} could not be unpacked ({error}). Copy or save it again."
            ) from error
    return start[: start.rfind(b"\n") + 1] or start
