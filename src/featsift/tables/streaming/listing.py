"""The files that a folder or a pattern stands for."""

import glob
import os
import re
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from featsift.errors import InputError
from featsift.tables.reading.content import PACKED_SUFFIXES

_PARQUET = {".parquet", ".pq", ".parq"}
_TEXT = {".csv", ".tsv", ".tab", ".psv"}
# These count only in a folder that has no others. Dask names its CSV files 0.part, 1.part...
_MAYBE_TEXT = {".txt", ".data", ".dat", ".part", ""}
# These keep superseded files beside the current ones, and only their log says which is which.
# For each: what marks the table's folder, and a call that reads it.
_LOGGED_TABLES = {
    "a Delta Lake": ("_delta_log", "polars.scan_delta"),
    "an Iceberg": ("metadata/*.metadata.json*", "polars.scan_iceberg"),
    "a Hudi": (".hoodie", "Hudi's own reader"),
}


def names_many(path: str | os.PathLike[str]) -> bool:
    """Whether it is a folder or a pattern. A file's own name never counts as a pattern."""
    place = Path(path).expanduser()
    return place.is_dir() or (not place.exists() and _is_pattern(str(path)))


def list_files(path: str | os.PathLike[str]) -> list[Path]:
    """In the order of their names, with numbers compared as numbers."""
    place = Path(path).expanduser()
    matches = [place] if place.is_dir() else [Path(name) for name in glob.glob(str(place), recursive=True)]
    matches = [match for match in matches if not _is_hidden_from(place, match)]
    files = {match for match in matches if match.is_file()}
    # With **, a pattern has already said which files it wants from the folders that it matches.
    folders = [match for match in matches if match.is_dir() and "**" not in place.name]
    inside = [file for folder in folders for file in _files_in(folder)]
    tables = [file for file in inside if _suffix(file) in _PARQUET | _TEXT]
    files.update(tables or (file for file in inside if _suffix(file) in _MAYBE_TEXT))
    found = sorted((file.absolute() for file in files if file.stat().st_size), key=_natural)
    if not found:
        raise InputError(f"There is no Parquet or CSV file in {str(path)!r}. Check the name.")
    _refuse_logged_tables(found)
    return found


def is_parquet(file: Path) -> bool:
    with file.open("rb") as stream:
        head = stream.read(4096)
    return file.suffix.lower() in _PARQUET or (head.startswith(b"PAR1") and b"\0" in head)


def partition_keys(path: str | os.PathLike[str], files: list[Path]) -> pl.DataFrame:
    """A row for each file, and a column for each key of folders such as `year=2024` below `path`."""
    depth = 0
    for name in Path(path).expanduser().absolute().parts:
        if _is_pattern(name):
            break
        depth += 1
    rows = [_keys_in(file.parts[depth:-1]) for file in files]
    columns = []
    for key in dict.fromkeys(key for row in rows for key in row):
        values = pl.Series(key, [row.get(key) for row in rows], pl.String)
        numbers = values.cast(pl.Int64, strict=False)
        columns.append(numbers if numbers.cast(pl.String).equals(values) else values)
    return pl.DataFrame(columns)


def _keys_in(folders: tuple[str, ...]) -> dict[str, str | None]:
    keys: dict[str, str | None] = {}
    for folder in folders:
        key, sign, value = folder.partition("=")
        if key and sign:
            keys[unquote(key)] = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
    return keys


def _is_pattern(name: str) -> bool:
    return any(char in name for char in "*?[")


def _refuse_logged_tables(files: list[Path]) -> None:
    folders = {file.resolve().parent for file in files if _suffix(file) not in _TEXT}
    for folder in sorted(folders.union(*(folder.parents for folder in folders))):
        for kind, (mark, reader) in _LOGGED_TABLES.items():
            if any(glob.iglob(mark, root_dir=folder)):
                raise InputError(
                    f"{str(folder)!r} is {kind} table, whose files may hold deleted and replaced rows. "
                    f"Read it with {reader}, then pass that table or save it as plain Parquet."
                )


def _is_hidden(name: str) -> bool:
    """Writers keep their notes and unfinished files under names that start with a dot or an underscore."""
    is_partition = name.startswith("_") and "=" in name
    return name.startswith((".", "_")) and not is_partition


def _is_hidden_from(pattern: Path, match: Path) -> bool:
    """A hidden name counts only where the pattern spells out its dot or underscore."""
    asked_for = [part for part in pattern.parts if _is_hidden(part)]
    hidden = [name for name in match.parts if _is_hidden(name) and name not in asked_for]
    return not all(any(fnmatch(name, part) for part in asked_for) for name in hidden)


def _files_in(folder: Path) -> list[Path]:
    found = []
    for entry in folder.iterdir():
        if _is_hidden(entry.name):
            continue
        if entry.is_dir() and not entry.is_symlink():
            found += _files_in(entry)
        elif entry.is_file() and not entry.name.lower().startswith(("readme", "licen")):
            found.append(entry)
    return found


def _suffix(file: Path) -> str:
    return (file.with_suffix("") if file.suffix.lower() in PACKED_SUFFIXES else file).suffix.lower()


def _natural(file: Path) -> tuple[list, str]:
    """A key by which part-2 comes before part-10."""
    pieces: list = re.split(r"([0-9]+)", str(file))
    pieces[1::2] = [int(digits) for digits in pieces[1::2]]
    return pieces, str(file)
