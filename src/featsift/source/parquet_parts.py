"""Parquet files, a run of rows at a time."""

from pathlib import Path

import polars as pl

from featsift.dataset.source import part_spans
from featsift.errors import InputError
from featsift.io import limits
from featsift.io.table_file import Cells
from featsift.io.typed_formats import flatten
from featsift.parallel import Runner
from featsift.source.parts import Parts, check_same_columns, reading


class ParquetParts(Parts):
    def __init__(self, files: list[Path], runner: Runner) -> None:
        described = zip(files, runner.local.map(describe, files), strict=True)
        # A file with no rows may have been written with any types.
        filled = [(at, file, *found) for at, (file, found) in enumerate(described) if found[0]]
        schemas = {tuple(schema.items()): file for _, file, _, schema in reversed(filled)}
        empties = (
            [pl.DataFrame(schema=dict(schema)) for schema in [tuple(filled[0][3].items()), *schemas]]
            if filled
            else []
        )
        for schema, file in schemas.items():
            check_same_columns(filled[0][1], empties[0].columns, file, list(dict(schema)))
        try:
            stored = pl.concat(empties or [pl.DataFrame()], how="diagonal_relaxed")
        except pl.exceptions.PolarsError as error:
            reason = str(error).splitlines()[0][:200]
            raise InputError(
                f"The files disagree on a column's type ({reason}). Give it one type."
            ) from error
        self._stored, self.schema = dict(stored.schema), dict(flatten(stored).schema)
        self._runs = [
            (file, span) for _, file, n_rows, _ in filled for span in part_spans(n_rows, len(self.schema))
        ]
        number_of = {file: at for at, file, _, _ in filled}
        self.file_of_part = [number_of[file] for file, _ in self._runs]
        self.sizes = [span.stop - span.start for _, span in self._runs]
        self.cells = Cells(pl.DataFrame(), ["Parquet"], pl.DataFrame, stores_types=True)

    def frame(self, part: int, names: list[str]) -> pl.DataFrame:
        if all(self._stored.get(name) == self.schema[name] for name in names):
            return self._read(part, names)
        flat = flatten(self._read(part, list(self._stored)))
        return pl.DataFrame([flat.get_column(name) for name in names])

    def as_typed(self, part: int, names: list[str]) -> pl.DataFrame:
        """Lists stay lists."""
        stored = [name for name in names if name in self._stored]
        derived = [name for name in names if name not in self._stored]
        columns = self._read(part, stored).to_dict() | (
            self.frame(part, derived).to_dict() if derived else {}
        )
        return pl.DataFrame([columns[name] for name in names])

    def _read(self, part: int, names: list[str]) -> pl.DataFrame:
        file, span = self._runs[part]
        with reading(file):
            # With the slice last, polars decodes only the pages that it needs of a large row group.
            rows = _scan(file).select(pl.selectors.by_name(names)).slice(span.start, span.stop - span.start)
            return with_types(rows.collect(), self._stored)


def with_types(frame: pl.DataFrame, schema: dict[str, pl.DataType]) -> pl.DataFrame:
    if all(dtype == schema[name] for name, dtype in frame.schema.items()):
        return frame
    return pl.DataFrame([c.alias("cells").cast(schema[c.name]).alias(c.name) for c in frame.get_columns()])


def describe(file: Path) -> tuple[int, dict[str, pl.DataType]]:
    """The number of rows and the schema. Each file's Enum may list other levels."""
    with reading(file):
        schema = _scan(file).collect_schema()
        limits.check_columns(len(schema))
        types = {
            name: pl.Categorical() if isinstance(dtype, pl.Enum) else dtype for name, dtype in schema.items()
        }
        return _scan(file).select(pl.len()).collect().item(), types


def _scan(file: Path) -> pl.LazyFrame:
    return pl.scan_parquet(file, glob=False, hive_partitioning=False)
