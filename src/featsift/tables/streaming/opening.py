"""A file, a folder or a pattern as one table: read whole if it is small, and otherwise in parts."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from featsift.docstrings import shared_parameters
from featsift.errors import InputError, counted
from featsift.runtime.forking import survives_fork
from featsift.runtime.memory import Memory
from featsift.runtime.parallel import Runner
from featsift.tables.reading import ReadOptions, TableFile, read_file
from featsift.tables.reading.content import open_packed, packing_of
from featsift.tables.reading.options import READ_PARAMETERS
from featsift.tables.reading.reading import (
    as_table_file,
    columns_to_parse_as_text,
    describe_table,
    is_delimited,
)
from featsift.tables.reading.returning import returned_table
from featsift.tables.reading.transposing import check_not_turned
from featsift.tables.source import Source, is_small, reading_runner
from featsift.tables.sparse_table import SparseTable
from featsift.tables.streaming.file_source import FileSource, KeyedParts, all_cells
from featsift.tables.streaming.listing import is_parquet, list_files, names_many, partition_keys
from featsift.tables.streaming.parquet_parts import ParquetParts, open_parquet
from featsift.tables.streaming.parts import FileParts
from featsift.tables.streaming.text_parts import TextParts


@survives_fork
@shared_parameters(read_options=READ_PARAMETERS)
def scan_table(
    path: str | os.PathLike[str],
    *,
    memory: Memory = None,
    n_jobs: int | None = None,
    client: Any = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header: bool | int | str | None = None,
    na: str | float | Iterable[str | float] | Mapping[str, object] = (),
    sheet: str | int | None = None,
    categorical: str | Iterable[str] = (),
    numeric: str | Iterable[str] = (),
    decimal: str | None = None,
    date_order: str | None = None,
    transpose: bool = False,
    keep_codes: bool = False,
) -> pl.DataFrame | SparseTable | Source:
    """`read_table` for a folder or a pattern of Parquet or CSV files, or for a file too large to hold.

    Parameters
    ----------
    path : str or path
        A file, a folder, or a pattern such as `"data/part-*.csv"`.
    $memory
    $n_jobs
    $client
    $read_options
    $keep_codes

    Returns
    -------
    polars.DataFrame, SparseTable or Source
        A small table as `read_table` gives it. A large one is a `Source`, which `rank`, `select` and the
        importance functions read in parts.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import featsift as fs
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "1.csv").write_text("shop,sales\\nnorth,12\\n")
    ...     _ = pathlib.Path(folder, "2.csv").write_text("shop,sales\\nsouth,30\\n")
    ...     fs.scan_table(folder).rows()
    [('north', 12), ('south', 30)]
    """
    options = ReadOptions(
        encoding, delimiter, header, na, sheet, categorical, numeric, decimal, date_order, transpose
    )
    file = open_table(path, options, Runner.create(n_jobs, client, memory=memory))
    return returned_table(file, keep_codes)


def open_table(
    path: str | os.PathLike[str], options: ReadOptions | None, runner: Runner, like: TableFile | None = None
) -> TableFile:
    """As `read_file`, but the `table` of a large one is a `FileSource`."""
    options = options or ReadOptions()
    if options.transpose:
        if names_many(path):
            raise InputError("--transpose applies only to a single file. Name one.")
        return read_file(path, options, like)
    if names_many(path) or (path != "-" and _is_large(Path(path).expanduser(), options, runner.budget)):
        file = _open_in_parts(path, options, runner, like)
    else:
        file = read_file(path, options, like)
    check_not_turned(file, options.wanted)
    return file


def _open_in_parts(
    path: str | os.PathLike[str], options: ReadOptions, runner: Runner, like: TableFile | None
) -> TableFile:
    place = Path(path).expanduser()
    is_many = names_many(path)
    name = place.name or str(path)
    known = None if like is None else like.meanings
    try:
        files = list_files(path) if is_many else [place.absolute()]
        parts = _parts(files, options, columns_to_parse_as_text(known), runner)
    except OSError as error:
        raise InputError(f"Could not read {error.filename or name}: {error.strerror or error}.") from error
    if not parts.sizes or not parts.schema:
        raise InputError(f"There are no rows in {name}. Check that it was saved or exported in full.")
    facts = parts.cells.facts
    if is_many:
        facts = [counted(len(files), "file"), *facts]
        keys = partition_keys(path, files)
        if keys.width:
            parts = KeyedParts(parts, keys)

    shape = (sum(parts.sizes), len(parts.schema))
    if is_small(*shape, runner.budget):
        return as_table_file(replace(all_cells(parts, runner), facts=facts), name, place, options, known)
    source: Any = FileSource(parts, options, known, runner).run_by(runner.local)
    return TableFile(
        table=source,
        description=describe_table(name, shape, [*facts, *source.facts, "streamed"]),
        notices=parts.cells.notices + source.notices,
        path=place,
        meanings=source.meanings,
        cells=parts.cells,
        inexact=source.inexact,
        parts=source.part_files,
    )


def _parts(files: list[Path], options: ReadOptions, keep_text: list[str], runner: Runner) -> FileParts:
    parquet = {file for file in files if is_parquet(file)}
    others = [file for file in files if file not in parquet]
    if parquet and others:
        raise InputError(
            f"{min(parquet).name} is Parquet, but {others[0].name} is not. "
            "Pick the files of one table with a pattern in quotes, such as 'data/*.parquet'."
        )
    if options.sheet is not None:
        raise InputError("--sheet applies only to a single workbook. Leave it out.")
    if parquet:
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
        # Text takes about four times its size while it is parsed and encoded, and packs to about a fifth.
        size = 4 * file.stat().st_size
        with file.open("rb") as stream:
            if packing_of(stream.read(16)):
                size *= 5
        return size > budget and is_delimited(_start_of(file), options)
    return False


def _start_of(file: Path) -> bytes:
    """Whole lines, unpacked. A zip archive stays packed, and so counts as a workbook."""
    with file.open("rb") as stream:
        start = stream.read(1 << 16)
    packing = packing_of(start)
    if packing is not None and packing != "zip":
        try:
            with open_packed(packing, file, "rb") as stream:
                start = stream.read(1 << 16)
        except Exception as error:  # Each decompressor has errors of its own.
            raise InputError(
                f"{file.name} could not be unpacked ({error}). Copy or save it again."
            ) from error
    return start[: start.rfind(b"\n") + 1] or start
