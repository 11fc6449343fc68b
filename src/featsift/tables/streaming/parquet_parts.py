"""Parquet files, a run of rows at a time."""

from pathlib import Path

import polars as pl

from featsift.errors import InputError
from featsift.runtime.parallel import Runner
from featsift.tables.cells.text import unnamed
from featsift.tables.reading.columnar import ParquetFile
from featsift.tables.reading.table_file import Cells
from featsift.tables.reading.typed_formats import flatten, with_categories
from featsift.tables.source import part_spans
from featsift.tables.streaming.common_types import common_type
from featsift.tables.streaming.parts import FileParts, check_same_columns, reading


class ParquetParts(FileParts):
    def __init__(self, files: list[Path], runner: Runner) -> None:
        opened = zip(files, runner.local.map(open_parquet, files), strict=True)
        # A file with no rows may have been written with any types, and so may a column with no values.
        self._files = {path: file for path, file in opened if file.n_rows}
        types = _types_by_column(self._files)
        disputed = [name for name, of_file in types.items() if len(set(of_file.values())) > 1]
        empty = runner.local.map(_empty_columns, list(self._files.items()), disputed)
        self._empty = dict(zip(self._files, empty, strict=True))
        self._stored = {name: self._type_of(name, of_file) for name, of_file in types.items()}
        self._categories = {name for file in self._files.values() for name in file.categories}
        flat = flatten(pl.DataFrame(schema=self._stored))
        self.schema = dict(with_categories(flat, self._categories).schema)
        self._runs = [
            (path, span)
            for path, file in self._files.items()
            for span in part_spans(file.n_rows, len(self.schema))
        ]
        number_of = {path: position for position, path in enumerate(files)}
        self.file_of_part = [number_of[path] for path, _ in self._runs]
        self.sizes = [span.stop - span.start for _, span in self._runs]
        self.cells = Cells(pl.DataFrame(), ["Parquet"], pl.DataFrame, stores_types=True)

    def _type_of(self, name: str, of_file: dict[Path, pl.DataType]) -> pl.DataType:
        examples = {dtype: path for path, dtype in of_file.items() if name not in self._empty[path]}
        common = common_type(list(examples))
        if common is None:
            found = " and ".join(f"{dtype} in {path.name}" for dtype, path in list(examples.items())[:4])
            raise InputError(f"The files disagree on the type of {name!r}: it is {found}. Give it one type.")
        return common

    def frame(self, part: int, names: list[str]) -> pl.DataFrame:
        if all(name in self._stored and not self._stored[name].is_nested() for name in names):
            return with_categories(self._read(part, names), self._categories)
        flat = flatten(self._read(part, list(self._stored)))
        return with_categories(pl.DataFrame([flat.get_column(name) for name in names]), self._categories)

    def as_typed(self, part: int, names: list[str]) -> pl.DataFrame:
        """Lists stay lists."""
        stored = [name for name in names if name in self._stored]
        derived = [name for name in names if name not in self._stored]
        columns = self._read(part, stored).to_dict()
        if derived:
            columns |= self.frame(part, derived).to_dict()
        return pl.DataFrame([columns[name] for name in names])

    def _read(self, part: int, names: list[str]) -> pl.DataFrame:
        path, span = self._runs[part]
        with reading(path):
            frame = self._files[path].read(names, span)
            empty = self._empty[path].intersection(names)
            if empty:
                nulls = pl.repeat(None, frame.height, eager=True)
                frame = pl.DataFrame(frame.to_dict() | dict.fromkeys(empty, nulls))
            return with_types(frame, self._stored)


def open_parquet(path: Path) -> ParquetFile:
    with reading(path):
        return ParquetFile(path)


def with_types(frame: pl.DataFrame, schema: dict[str, pl.DataType]) -> pl.DataFrame:
    if all(dtype == schema[name] for name, dtype in frame.schema.items()):
        return frame
    # Only a lenient cast gives a record the fields that it lacks.
    return pl.DataFrame(
        [
            unnamed(column).cast(schema[name], strict=not schema[name].is_nested()).alias(name)
            for name, column in frame.to_dict().items()
        ]
    )


def _types_by_column(files: dict[Path, ParquetFile]) -> dict[str, dict[Path, pl.DataType]]:
    types: dict[str, dict[Path, pl.DataType]] = {}
    for path, file in files.items():
        if types:
            check_same_columns(next(iter(files)), list(types), path, list(file.schema))
        for name, dtype in file.schema.items():
            # Each file's Enum may list other levels.
            types.setdefault(name, {})[path] = pl.Categorical() if isinstance(dtype, pl.Enum) else dtype
    return types


def _empty_columns(opened: tuple[Path, ParquetFile], names: list[str]) -> set[str]:
    """Those of `names` that hold only null or NaN. The first rows settle it for most."""
    path, file = opened
    with reading(path):
        for rows in [slice(0, 100), *part_spans(file.n_rows, len(names))]:
            if not names:
                break
            names = [column.name for column in file.read(names, rows) if _is_empty(column)]
    return set(names)


def _is_empty(column: pl.Series) -> bool:
    if column.dtype.is_float():
        column = unnamed(column).fill_nan(None)
    return column.null_count() == len(column)
