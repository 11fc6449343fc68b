"""The files of SPSS, Stata and SAS, with what they declare: labels and missing values."""

import re
import subprocess
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from featsift.errors import InputError
from featsift.tables.cells.text import unnamed
from featsift.tables.reading import limits
from featsift.tables.reading.content import Content
from featsift.tables.reading.options import ReadOptions
from featsift.tables.reading.table_file import Cells
from featsift.tables.reading.typed_formats import whole_as_integers
from featsift.tables.reading.value_labels import ValueLabels, apply_value_labels

# For each format: a pattern for the file's start, and pyreadstat's function.
_FORMATS = {
    "SPSS": (rb"\$FL[23].{60}[\0\x02\x03]", "read_sav"),
    "SPSS portable": (rb".{40}ASCII SPSS PORT FILE", "read_por"),
    "Stata": (rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01", "read_dta"),
    "SAS": (rb"\0{12}\xc2\xea\x81\x60", "read_sas7bdat"),
    "SAS transport": (rb"HEADER RECORD\*{7}LIB", "read_xport"),
}
_READ_SPSS_DECLARATIONS = (
    "import io, sys, pyreadstat; "
    "pyreadstat.read_sav(io.BytesIO(sys.stdin.buffer.read()), metadataonly=True, output_format='dict')"
)


def statistical_form(head: bytes) -> str | None:
    for form, (pattern, _) in _FORMATS.items():
        if re.match(pattern, head, re.DOTALL):
            return form
    return None


def read_statistical(
    content: Content, form: str, options: ReadOptions, path: Path | None, like: Mapping[str, pl.DataType]
) -> Cells:
    """`like` has the types of another part of the same table. Declared missing values come back as null."""
    with _parser_errors(form):
        frame, metadata = _read_within_limits(content, form, options.encoding)
        columns = {name: unnamed(column) for name, column in frame.to_dict().items()}
        columns |= _times_as_seconds(content, form, options.encoding, frame)
        value_labels = metadata.variable_value_labels
        facts = [form]
        catalog = _catalog_beside(path) if form == "SAS" else None
        if catalog is not None:
            value_labels = _labels_in_catalog(catalog, metadata.variable_to_label, options.encoding)
            facts.append(f"labels from {catalog.name}")
    for name, column in columns.items():
        if metadata.readstat_variable_types.get(name) == "float" and column.dtype.is_float():
            column = column.cast(pl.Float32)  # so that 0.1 is not written back as 0.10000000149
        columns[name] = whole_as_integers(column)
    labelled, notices = apply_value_labels(columns, value_labels, options, like)
    frame = pl.DataFrame(columns | labelled)
    return Cells(
        frame,
        facts,
        lambda names: frame[list(names)],
        stores_types=True,
        notices=notices,
        labels={name: label for name, label in metadata.column_names_to_labels.items() if label},
    )


def _read(content: Content, form: str, encoding: str | None, **settings: Any) -> tuple[pl.DataFrame, Any]:
    import pyreadstat

    if encoding is not None and form != "SPSS portable":
        settings["encoding"] = encoding
    with content.open() as file:
        return getattr(pyreadstat, _FORMATS[form][1])(file, output_format="polars", **settings)


def _read_within_limits(content: Content, form: str, encoding: str | None) -> tuple[pl.DataFrame, Any]:
    """The parser makes room for all the rows that the file declares, so those are checked first."""
    if form == "SAS transport" and len(content) % 80:
        raise ValueError("it ends within a record")
    if form == "SPSS" and _crashes_the_parser(content):
        raise ValueError("the declarations of its variables are damaged")
    # This reads the declarations alone, in which a file need not say how many rows it has.
    _, declared = _read(content, form, encoding, metadataonly=True)
    n_rows = declared.number_rows or 0
    n_columns = max(1, declared.number_columns)
    limits.check_cells(n_rows, n_columns, len(content))
    # Eight bytes of padding are stored as one, and never held.
    limits.check_unpacked(n_rows * sum(declared.variable_storage_width.values()) // 8, len(content))
    row_limit = 0 if n_rows else limits.most_cells(len(content)) // n_columns + 1
    frame, metadata = _read(content, form, encoding, row_limit=min(row_limit, 2**31 - 1))
    limits.check_cells(frame.height, frame.width, len(content))
    return frame, metadata


def _crashes_the_parser(content: Content) -> bool:
    """Damaged declarations can crash pyreadstat, and a notebook with it, so another process tries first."""
    # With -P, the working folder's files cannot stand in for a module.
    command = [sys.executable, "-P", "-c", _READ_SPSS_DECLARATIONS]
    declarations = content.view[: 32 << 20]
    status = subprocess.run(command, input=declarations, capture_output=True).returncode
    return status not in (0, 1)  # 1 is an ordinary error, which the reading itself reports.


def _times_as_seconds(
    content: Content, form: str, encoding: str | None, frame: pl.DataFrame
) -> dict[str, pl.Series]:
    """The parser makes a time of day of every duration, so that 25 hours would be 1."""
    names = [name for name, dtype in frame.schema.items() if dtype == pl.Time]
    if not names:
        return {}
    stored, _ = _read(content, form, encoding, usecols=names, disable_datetime_conversion=True)
    per_second = 1000 if form == "Stata" else 1
    return {name: unnamed(stored[name]) / per_second for name in names}


def _catalog_beside(path: Path | None) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    if path is None:
        return None
    for catalog in path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"):
        if catalog.is_file():
            return catalog
    return None


def _labels_in_catalog(
    catalog: Path, format_of_column: dict[str, str], encoding: str | None
) -> dict[str, ValueLabels]:
    import pyreadstat

    with _parser_errors(f"SAS, or {catalog.name} beside it is not"):
        _, metadata = pyreadstat.read_sas7bcat(catalog, encoding=encoding, output_format="dict")
    return {name: metadata.value_labels.get(form, {}) for name, form in format_of_column.items()}


@contextmanager
def _parser_errors(form: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of repeated names, which it numbers
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # The parser's own, and whatever Python makes of damaged values.
        reason = str(error).partition("\n")[0][:200]
        remedy = "Copy or save it again."
        if isinstance(error, UnicodeError) or "encoding" in reason or "character set" in reason:
            remedy = "Name its encoding with --encoding, such as cp1252, utf-8 or gb18030."
        raise InputError(f"The file is not valid {form} ({reason}). {remedy}") from error
