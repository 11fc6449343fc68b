"""Parquet and Arrow files. polars reads them, and pyarrow the few whose types or names polars cannot take."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from featsift.errors import InputError
from featsift.tables.arrow_types import MOST_DECIMAL_DIGITS, from_pyarrow, is_dictionary, without_extension
from featsift.tables.reading import limits
from featsift.tables.reading.content import Content
from featsift.tables.reading.layout import distinct_names

# A zone such as +05:30, as a serialised Arrow schema holds it: its length, its text and a NUL.
_ODD_ZONE = re.compile(rb"[\x05\x06]\0\0\0[+-]\d\d:?(?!00)\d\d\0").search


class ParquetFile:
    """`categories` names the columns that pandas held as categories, which Parquet marks only for text."""

    def __init__(self, source: Path | Content) -> None:
        self._source = source
        metadata = pl.read_parquet_metadata(self._for_polars())
        self.categories = _pandas_categories(metadata.get("pandas"))
        self._obstacle = self._find_obstacle(metadata)
        if self._obstacle:
            with self._open_with_pyarrow() as file:
                self.n_rows = file.metadata.num_rows
                self.schema = dict(_from_pyarrow_table(self._empty_table(file)).schema)
        else:
            self.n_rows = self._scan().select(pl.len()).collect().item()
            self.schema = dict(self._scan().collect_schema())
            if any(isinstance(dtype, pl.BaseExtension) for dtype in self.schema.values()):
                self.schema = dict(_without_extensions(pl.DataFrame(schema=self.schema)).schema)
        limits.check_columns(len(self.schema))

    def read_all(self) -> pl.DataFrame:
        if self._obstacle:
            with self._open_with_pyarrow() as file:
                return _from_pyarrow_table(file.read())
        return _without_extensions(self._scan().collect())

    def read(self, names: list[str], rows: slice) -> pl.DataFrame:
        if self._obstacle:
            return self._read_with_pyarrow(names, rows)
        # With the slice last, polars decodes only the pages that it needs of a large row group.
        chosen = self._scan().select(pl.selectors.by_name(names)).slice(rows.start, rows.stop - rows.start)
        return _without_extensions(chosen.collect())

    def _find_obstacle(self, metadata: dict[str, str]) -> str | None:
        """What keeps polars from reading the file, if anything does."""
        # On such a zone polars would panic, and print that it did.
        if _ODD_ZONE(base64.b64decode(metadata.get("ARROW:schema", ""))):
            return "a time zone is not a whole number of hours from UTC"
        try:
            schema = self._scan().collect_schema()
        except pl.exceptions.DuplicateError:
            return "two columns have one name"
        if any(map(_has_wide_decimal, schema.values())):
            return f"decimals have over {MOST_DECIMAL_DIGITS} digits"
        return None

    def _for_polars(self) -> Any:
        return self._source if isinstance(self._source, Path) else self._source.for_polars()

    def _scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self._for_polars(), glob=False, hive_partitioning=False)

    @contextmanager
    def _open_with_pyarrow(self) -> Iterator[Any]:
        if not find_spec("pyarrow"):
            raise InputError(f"Reading this file needs pyarrow ({self._obstacle}). Run: pip install pyarrow")
        import pyarrow.parquet as pq

        stream = self._source.open("rb") if isinstance(self._source, Path) else self._source.open()
        with stream, _pyarrow_errors():
            yield pq.ParquetFile(stream)

    @staticmethod
    def _empty_table(file: Any) -> Any:
        """With text for wide decimals, since any later row may need all their digits."""
        import pyarrow as pa

        types = [field.type for field in file.schema_arrow]
        arrays = [pa.nulls(0, pa.string() if pa.types.is_decimal256(type_) else type_) for type_ in types]
        return pa.table(arrays, names=file.schema_arrow.names)

    def _read_with_pyarrow(self, names: list[str], rows: slice) -> pl.DataFrame:
        import pyarrow as pa

        batches = []
        row_group_end = 0
        with self._open_with_pyarrow() as file:
            is_renamed = file.schema_arrow.names != list(self.schema)
            columns = None if is_renamed else names
            for row_group in range(file.num_row_groups):
                start = row_group_end
                row_group_end += file.metadata.row_group(row_group).num_rows
                if row_group_end <= rows.start or start >= rows.stop:
                    continue
                for batch in file.iter_batches(row_groups=[row_group], columns=columns):
                    if start + len(batch) > rows.start:
                        batches.append(batch[max(0, rows.start - start) : rows.stop - start])
                    start += len(batch)
                    if start >= rows.stop:
                        break
            frame = _from_pyarrow_table(pa.Table.from_batches(batches))
        return pl.DataFrame([frame.get_column(name) for name in names])


def read_arrow(content: Content, is_stream: bool) -> tuple[pl.DataFrame, set[str]]:
    """The table, and the names of its categories. Only pyarrow can say which types polars would panic on."""
    if not find_spec("pyarrow"):
        if is_stream:
            return _without_extensions(pl.read_ipc_stream(content.for_polars())), set()
        frame = pl.scan_ipc(content.for_polars(), glob=False, hive_partitioning=False).collect()
        return _without_extensions(frame), set()
    import pyarrow as pa

    with content.open() as stream, _pyarrow_errors():
        reader = pa.ipc.open_stream(stream) if is_stream else pa.ipc.open_file(stream)
        table = reader.read_all()
        table.validate(full=True)
    frame = _from_pyarrow_table(table)
    types = zip(frame.columns, table.schema.types, strict=True)
    return frame, {name for name, arrow_type in types if is_dictionary(arrow_type)}


@contextmanager
def _pyarrow_errors() -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, UnicodeDecodeError) as error:
        raise pl.exceptions.ComputeError(str(error)) from error


def _has_wide_decimal(dtype: Any) -> bool:
    if isinstance(dtype, pl.Struct):
        return any(_has_wide_decimal(field.dtype) for field in dtype.fields)
    if isinstance(dtype, pl.List | pl.Array):
        return _has_wide_decimal(dtype.inner)
    return isinstance(dtype, pl.Decimal) and dtype.precision > MOST_DECIMAL_DIGITS


def _from_pyarrow_table(table: Any) -> pl.DataFrame:
    columns = zip(table.columns, distinct_names(table.column_names), strict=True)
    return pl.DataFrame([without_extension(from_pyarrow(values, name)) for values, name in columns])


def _without_extensions(frame: pl.DataFrame) -> pl.DataFrame:
    if not any(isinstance(dtype, pl.BaseExtension) for dtype in frame.dtypes):
        return frame
    return pl.DataFrame([without_extension(column) for column in frame.get_columns()])


def _pandas_categories(metadata: str | None) -> set[str]:
    try:
        columns = json.loads(metadata or "{}")["columns"]
        return {column["field_name"] for column in columns if column["pandas_type"] == "categorical"}
    except (ValueError, KeyError, TypeError):  # Other writers leave these notes out, or write them in part.
        return set()
