"""Formats that store their own types: Parquet, Arrow and JSON."""

import json
import re
from collections.abc import Callable

import polars as pl

from featsift.errors import InputError
from featsift.io import limits
from featsift.io.content import Content
from featsift.io.layout import distinct_names
from featsift.io.table_file import Cells

_READERS: dict[str, Callable[..., pl.DataFrame]] = {
    "Parquet": lambda source: pl.read_parquet(source, glob=False, hive_partitioning=False),
    "Arrow": lambda source: pl.scan_ipc(source, glob=False, hive_partitioning=False).collect(),
    "Arrow stream": pl.read_ipc_stream,
    "JSON Lines": lambda source: pl.read_ndjson(source, infer_schema_length=None),
    "JSON": lambda source: pl.read_json(source, infer_schema_length=None),
}
_PANDAS_INDEX = re.compile(r"__index_level_\d+__").fullmatch


def read_typed(content: Content, form: str) -> Cells:
    try:
        if form == "Parquet":
            stored_rows = pl.scan_parquet(content.for_polars(), glob=False, hive_partitioning=False)
            width = len(stored_rows.collect_schema())
            limits.check_cells(stored_rows.select(pl.len()).collect().item(), width, len(content))
        if form.startswith("JSON"):
            _check_json_size(content)
            with content.open() as file:
                if content.view[:3] == b"\xef\xbb\xbf":
                    file.seek(3)
                frame = _READERS[form](file.read())
        else:
            frame = _READERS[form](content.for_polars())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).splitlines()[0][:200]
        raise InputError(
            f"The file is not valid {form} ({reason}). Export it again, as a record for each row."
        ) from error
    nested = {column.name: column for column in frame.get_columns() if column.dtype.is_nested()}
    stored_height = frame.height
    frame = flatten(_unwrap(frame))
    limits.check_columns(frame.width)
    stored = {column.name: column for column in frame.get_columns()}
    stored |= nested if frame.height == stored_height else {}
    return Cells(
        frame, [form], lambda names: pl.DataFrame([stored[name] for name in names]), stores_types=True
    )


def _check_json_size(content: Content) -> None:
    """Records that each bring new keys would fill a huge table with nulls."""
    keys: set[str] = set()
    records = 0
    for chunk in content.chunks():
        text = pl.Series([chunk.decode(errors="ignore")])
        keys.update(text.str.extract_all(r'"[^"]*"\s*:')[0].unique())
        records += chunk.count(b"{")
        limits.check_cells(records, len(keys), len(content))


def _unwrap(frame: pl.DataFrame) -> pl.DataFrame:
    if frame.height == 1 and frame.width:
        # {"data": [{...}, ...]} wraps its records.
        wrapped = [c for c in frame if isinstance(c.dtype, pl.List) and isinstance(c.dtype.inner, pl.Struct)]
        if len(wrapped) == 1:
            frame = wrapped[0][0].struct.unnest()
        elif all(dtype.is_nested() for dtype in frame.dtypes):
            raise InputError(
                "The file holds one nested object, not a record for each row. "
                'Save it as an array of records; in pandas, pass orient="records".'
            )
    return frame


def flatten(frame: pl.DataFrame) -> pl.DataFrame:
    """Nested records become columns such as `address.city`, and lists become their JSON text."""
    pending, columns = frame.get_columns()[::-1], []
    while pending:
        column = pending.pop()
        dtype = column.dtype
        if isinstance(dtype, pl.Struct):
            pending += [part.alias(f"{column.name}.{part.name}") for part in column.struct.unnest()][::-1]
        elif dtype.is_nested():
            texts = [
                None if cell is None else json.dumps(cell, ensure_ascii=False, default=str)
                for cell in column.to_list()
            ]
            columns.append(pl.Series(column.name, texts, pl.String))
        elif not (_PANDAS_INDEX(column.name) and dtype.is_integer()):
            columns.append(column)
    names = distinct_names([column.name for column in columns])
    return pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])
