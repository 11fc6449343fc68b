"""Write a file's own columns, or a table of results: which values go out, and as what."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from featsift.errors import InputError, find_column, quoted
from featsift.tables.cells.text import unnamed
from featsift.tables.reading.dialect import Dialect
from featsift.tables.reading.svmlight import column_index, svmlight_lines
from featsift.tables.reading.table_file import TableFile
from featsift.tables.sparse_table import SparseTable
from featsift.tables.writing.atomic import check_output
from featsift.tables.writing.exactness import columns_to_keep_as_text
from featsift.tables.writing.formats import output_form, write_frames, write_text
from featsift.tables.writing.xlsx import check_sheet_size

_MOST_DENSE_CELLS = 500_000_000
_FORMULA_START = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"


def results_form(path: str | os.PathLike[str]) -> str:
    """`output_form` for a table of results."""
    form = output_form(path)
    if form == "svmlight":
        raise InputError("Results cannot be written as svmlight. End the name in .csv, .parquet or .xlsx.")
    return form


def check_rows_fit(source: TableFile, target: str, out_path: str | os.PathLike[str]) -> None:
    """Refuse a format that cannot hold this table, whichever of its columns are kept."""
    form = output_form(out_path)
    if form == "xlsx":
        check_sheet_size(source.table.shape[0], 1)
    elif form == "svmlight" and isinstance(source.table, pl.DataFrame):
        _check_svmlight(source.table, [], target)


def write_columns(
    source: TableFile, names: Sequence[str], out_path: str | os.PathLike[str], *, target: str | None = None
) -> list[str]:
    """Write these columns of a file, in this order, for every row, with their values as typed.

    svmlight needs to know the `target`, which is otherwise "label" or the last of `names`.
    Returns the columns of numbers or dates that were written as text, so as to lose nothing.
    """
    form = output_form(out_path)
    check_output(out_path, source.path)
    names = _find_all(names, source)
    parts = source.in_parts(names)
    if form == "svmlight":
        lines = (line for part in parts for line in _svmlight(part.table, names, target))
        write_text(lines, out_path, Dialect())
        return []
    as_text = columns_to_keep_as_text(source, names, form)
    frames = (_as_written(part, names, form, as_text) for part in parts)
    first = next(frames)
    if source.cells and source.cells.dialect:
        dialect = source.cells.dialect
    else:
        dialect = _plain_dialect(first)
    write_frames(first, out_path, form, dialect, None if source.parts is None else frames)
    return [name for name in names if name in as_text]


def _as_written(source: TableFile, names: list[str], form: str, as_text: set[str]) -> pl.DataFrame:
    """These columns with the values that go to the file: as it stored or typed them, where `form` allows."""
    table = source.table
    cells = source.cells
    if not isinstance(table, pl.DataFrame):
        return _dense(table, names)
    if cells is None:
        return table[names]
    columns = {name: table[name] for name in names}
    if cells.stores_types or form in ("csv", "tsv"):
        for name, stored in cells.as_typed(names).to_dict().items():
            # Where a list cannot be written, the table's JSON text stands for it.
            if not stored.dtype.is_nested() or _holds_nested(form, stored.dtype):
                columns[name] = unnamed(stored).cast(pl.String) if name in as_text else stored
    else:
        labels = [name for name in names if columns[name].dtype in (pl.String, pl.Categorical)]
        wanted = list(as_text.union(labels))
        typed = cells.as_typed(wanted).to_dict() if wanted else {}
        for name, column in typed.items():
            text = unnamed(column).cast(pl.String)
            if name not in as_text:
                values = unnamed(columns[name])
                text = text.set(values.is_null(), None).cast(values.dtype)
            columns[name] = text
    return pl.DataFrame(columns)


def _holds_nested(form: str, dtype: Any) -> bool:
    if form in ("json", "jsonl"):
        if isinstance(dtype, pl.Struct):
            return all(_holds_nested(form, field.dtype) for field in dtype.fields)
        if isinstance(dtype, pl.List | pl.Array):
            return _holds_nested(form, dtype.inner)
        return dtype != pl.Binary
    return form in ("parquet", "arrow")


def write_table(frame: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a table of results. In CSV, text that a spreadsheet would run as a formula gets a leading `'`."""
    form = results_form(path)
    if form in ("csv", "tsv", "xlsx"):
        frame = frame.with_columns(pl.selectors.list().cast(pl.List(pl.String)).list.join(", "))
    if form in ("csv", "tsv"):
        text = pl.selectors.by_dtype(pl.String) | pl.selectors.categorical() | pl.selectors.enum()
        frame = frame.with_columns(text.cast(pl.String).str.replace(_FORMULA_START, "'${1}"))
        names = pl.Series(frame.columns, dtype=pl.String)
        frame.columns = names.str.replace(_FORMULA_START, "'${1}").to_list()
    write_frames(frame, path, form, _plain_dialect(frame))


def _plain_dialect(frame: pl.DataFrame) -> Dialect:
    """Commas and UTF-8, which Excel takes for the local code page unless it is marked."""
    text = [column.head(1000).to_list() for column in frame.get_columns() if column.dtype == pl.String]
    cells = (cell for cells in [frame.columns, *text] for cell in cells if cell)
    return Dialect(byte_order_mark=not all(map(str.isascii, cells)))


def _find_all(names: Sequence[str], source: TableFile) -> list[str]:
    columns = source.table.columns
    present = set(columns)
    sparse = source.leaves_out_zero_columns
    found = [
        name if name in present or (sparse and column_index(name) is not None) else find_column(name, columns)
        for name in names
    ]
    if not found:
        raise InputError("There is no column to write. Keep at least one.")
    return list(dict.fromkeys(found))


def _sparse_columns(table: SparseTable, names: Sequence[str]) -> Any:
    """These columns as a sparse matrix, with zeros for any that the file does not mention."""
    from scipy.sparse import csc_matrix, hstack

    position = {name: position for position, name in enumerate(table.names)}
    padded = hstack([table.matrix.tocsc(), csc_matrix((len(table), 1))], format="csc")
    return padded[:, [position.get(name, len(position)) for name in names]]


def _dense(table: SparseTable, names: list[str]) -> pl.DataFrame:
    if len(table) * len(names) > _MOST_DENSE_CELLS:
        raise InputError(
            f"{len(names):,} sparse columns are too many to write out in full. End the name in .svmlight."
        )
    features = [name for name in names if name not in table.labels.columns]
    values = _sparse_columns(table, features).toarray(order="F")
    whole = np.abs(values).max(initial=0) < 2**53 and (values % 1 == 0).all()
    if whole:
        values = values.astype(np.int64)
    columns = [
        pl.Series(name, values[:, position], nan_to_null=True) for position, name in enumerate(features)
    ]
    return pl.DataFrame([*columns, *table.labels.get_columns()])[names]


def _check_svmlight(table: pl.DataFrame, names: list[str], target: str) -> None:
    unfit = [name for name in dict.fromkeys([*names, target]) if not table[name].dtype.is_numeric()]
    if unfit or table[target].null_count():
        fault = f"{quoted(unfit)} must be numbers" if unfit else f"{target!r} may have no gaps"
        raise InputError(f"For svmlight, {fault}. End the name in .csv or .parquet instead.")


def _svmlight(table: pl.DataFrame | SparseTable, names: list[str], target: str | None) -> Iterator[str]:
    if isinstance(table, SparseTable) and table.has_declared_names:
        target = target or names[-1]
        features = [name for name in names if name != target]
        others = [name for name in features if name in table.labels.columns]
        dense = _dense(table, [*others, target])
        _check_svmlight(dense, others, target)
        return svmlight_lines(dense[[target]], _sparse_columns(table, features), range(1, len(features) + 1))
    if not isinstance(table, pl.DataFrame):
        features = [name for name in names if name not in table.labels.columns]
        indices = [column_index(name) or 0 for name in features]
        return svmlight_lines(table.labels, _sparse_columns(table, features), indices)
    from scipy.sparse import csr_matrix

    target = target or ("label" if "label" in names else names[-1])
    _check_svmlight(table, names, target)
    features = [name for name in names if name != target]
    values = table[features].cast(pl.Float64).to_numpy().reshape(table.height, len(features))
    return svmlight_lines(table[[target]], csr_matrix(values), range(1, len(features) + 1))
