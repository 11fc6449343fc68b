"""Formats that store their own types: Parquet, Arrow and JSON."""

import json
import re
from collections.abc import Collection

import numpy as np
import polars as pl

from featsift.errors import InputError
from featsift.tables.arrow_types import without_extension
from featsift.tables.cells.text import unnamed
from featsift.tables.containers import as_categories
from featsift.tables.reading import limits
from featsift.tables.reading.columnar import ParquetFile, read_arrow
from featsift.tables.reading.content import Content
from featsift.tables.reading.layout import distinct_names
from featsift.tables.reading.table_file import Cells

_PANDAS_INDEX = re.compile(r"__index_level_\d+__").fullmatch
# Any run of JSON, with its strings passed over whole, and then a word that Python writes but JSON lacks.
_UP_TO_NON_FINITE = re.compile(rb'((?:[^"NI-]++|"(?:[^"\\]++|\\.)*+"?|-(?!I))*+)(NaN|-?Infinity)?')
_AS_VALID_JSON = {None: b"", b"NaN": b"null", b"Infinity": b'"Infinity"', b"-Infinity": b'"-Infinity"'}


def read_typed(content: Content, form: str) -> Cells:
    categories: set[str] = set()
    try:
        if form == "Parquet":
            file = ParquetFile(content)
            limits.check_cells(file.n_rows, len(file.schema), len(content))
            frame = file.read_all()
            categories = file.categories
        elif form.startswith("Arrow"):
            frame, categories = read_arrow(content, is_stream=form == "Arrow stream")
        else:
            frame = _read_json(content, has_lines=form == "JSON Lines")
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).splitlines()[0][:200]
        raise InputError(
            f"The file is not valid {form} ({reason}). Export it again, as a record for each row."
        ) from error
    nested = {column.name: column for column in frame.get_columns() if column.dtype.is_nested()}
    stored_height = frame.height
    frame = flatten(_unwrap(frame))
    limits.check_columns(frame.width)
    if form.startswith("JSON") and content.view.find(b"Infinity", 0) >= 0:
        frame = pl.DataFrame([_with_infinities(column) for column in frame.get_columns()])
    stored = {column.name: column for column in frame.get_columns()}
    if frame.height == stored_height:
        stored |= nested
    return Cells(
        with_categories(frame, categories),
        [form],
        lambda names: pl.DataFrame([stored[name] for name in names]),
        stores_types=True,
    )


def with_categories(frame: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
    if not names:
        return frame
    return pl.DataFrame([as_categories(column) if column.name in names else column for column in frame])


def whole_as_integers(column: pl.Series) -> pl.Series:
    """Where a format stores every number as a float, a count is still written back as 3, not 3.0."""
    if not column.dtype.is_float():
        return column
    numbers = column.drop_nulls().to_numpy()
    is_whole = (np.abs(numbers) <= 2**53).all() and (numbers == np.floor(numbers)).all()
    return column.cast(pl.Int64) if is_whole else column


def _read_json(content: Content, has_lines: bool) -> pl.DataFrame:
    _check_json_size(content)
    text = content.view[:].removeprefix(b"\xef\xbb\xbf")
    read = pl.read_ndjson if has_lines else pl.read_json
    try:
        return read(text, infer_schema_length=None)
    except pl.exceptions.ComputeError:
        if b"NaN" not in text and b"Infinity" not in text:
            raise
    text = _UP_TO_NON_FINITE.sub(lambda found: found[1] + _AS_VALID_JSON[found[2]], text)
    return read(text, infer_schema_length=None)


def _with_infinities(column: pl.Series) -> pl.Series:
    """JSON's parser takes infinity only as text, which makes text of the numbers beside it."""
    if column.dtype != pl.String or not unnamed(column).is_in(["Infinity", "-Infinity"]).any():
        return column
    numbers = column.cast(pl.Float64, strict=False)
    return numbers if numbers.null_count() == column.null_count() else column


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
    """The records inside one such as {"data": [{...}, ...]}. Any other table stays as it is."""
    if frame.height != 1 or not frame.width:
        return frame
    wrapped = []
    for column in frame.get_columns():
        if isinstance(column.dtype, pl.List) and isinstance(column.dtype.inner, pl.Struct):
            wrapped.append(column)
    if len(wrapped) == 1:
        return wrapped[0].item().struct.unnest()
    if all(dtype.is_nested() for dtype in frame.dtypes):
        raise InputError(
            "The file holds one nested object, not a record for each row. "
            'Save it as an array of records; in pandas, pass orient="records".'
        )
    return frame


def flatten(frame: pl.DataFrame) -> pl.DataFrame:
    """Nested records become columns such as `address.city`, and lists become their JSON text."""
    pending = frame.get_columns()[::-1]
    columns = []
    while pending:
        column = without_extension(pending.pop())
        dtype = column.dtype
        if isinstance(dtype, pl.Struct):
            fields = unnamed(column).struct.unnest().get_columns()
            pending += [field.alias(f"{column.name}.{field.name}") for field in reversed(fields)]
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
