"""Read a file of any supported format."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from featsift.docstrings import shared_parameters
from featsift.errors import InputError, counted, find_column
from featsift.runtime.forking import survives_fork
from featsift.tables.cells import Meaning
from featsift.tables.containers import as_categories
from featsift.tables.reading.arff import is_only_comments, looks_like_arff, read_arff
from featsift.tables.reading.content import Content, open_content, unpack
from featsift.tables.reading.delimited import read_delimited
from featsift.tables.reading.dialect import check_line_lengths, first_lines, sniff
from featsift.tables.reading.encoding import to_utf8
from featsift.tables.reading.foreign_formats import refusal
from featsift.tables.reading.interpreting import interpret
from featsift.tables.reading.options import READ_PARAMETERS, ReadOptions
from featsift.tables.reading.returning import returned_table
from featsift.tables.reading.statistical_formats import read_statistical, statistical_form
from featsift.tables.reading.svmlight import looks_like_svmlight, read_svmlight
from featsift.tables.reading.table_file import Cells, TableFile
from featsift.tables.reading.transposing import transposed
from featsift.tables.reading.typed_formats import read_typed
from featsift.tables.reading.workbook import read_workbook
from featsift.tables.sparse_table import SparseTable

_TYPED_MAGIC = {b"PAR1": "Parquet", b"ARROW1": "Arrow", b"\xff\xff\xff\xff": "Arrow stream"}
_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?(?:(?:```|//|#).*\n)*\s*(?:\[\s*[{\[\]]|(?P<record>\{)\s*["}])').match


@survives_fork
@shared_parameters(read_options=READ_PARAMETERS)
def read_table(
    path: str | os.PathLike[str],
    *,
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
) -> pl.DataFrame | SparseTable:
    """Read a table as it was saved: CSV, Excel, Parquet, Arrow, JSON, SPSS, Stata, SAS, ARFF or svmlight.

    Whatever is not given is worked out from the file, and each doubt is a `UserWarning`.

    Parameters
    ----------
    path : str or path
        The file, which may be compressed. `"-"` is standard input.
    $read_options
    $keep_codes

    Returns
    -------
    polars.DataFrame or SparseTable
        A `SparseTable` for svmlight and sparse ARFF, and a DataFrame for every other format.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import featsift as fs
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "sales.csv")
    ...     _ = path.write_text("shop;sales\\n007;1.234,50\\n012;-999\\n")
    ...     fs.read_table(path, na=-999).rows()
    [('007', 1234.5), ('012', None)]
    """
    options = ReadOptions(
        encoding, delimiter, header, na, sheet, categorical, numeric, decimal, date_order, transpose
    )
    file = read_file(path, options)
    return returned_table(file, keep_codes)


def read_file(
    path: str | os.PathLike[str], options: ReadOptions | None = None, like: TableFile | None = None
) -> TableFile:
    """Read a table, and keep what writing it back needs.

    `like` is another part of the same table, such as the training rows. Columns keep the meanings
    that they have there, and options may name columns that this file lacks.
    """
    options = options or ReadOptions()
    known = None if like is None else like.meanings
    source = None if path == "-" else Path(path).expanduser()
    name = "standard input" if source is None else source.name
    try:
        content, packing = unpack(open_content(source))
        cells = _read_cells(content, options, source, like)
    except OSError as error:
        raise InputError(f"Could not read {name}: {error.strerror or error}.") from error
    if source is not None:
        source = source.absolute()
    facts = [packing] if packing else []
    if isinstance(cells, SparseTable):
        table = _with_sparse_options(cells, options, strict=like is None)
        form = "sparse ARFF" if table.has_declared_names else "svmlight"
        return TableFile(table, describe_table(name, table.shape, [*facts, form]), [], source)
    if not cells.frame.height or not cells.frame.width:
        raise InputError(f"There are no rows in {name}. Check that it was saved or exported in full.")
    if options.transpose:
        cells = transposed(cells, options, columns_to_parse_as_text(known))
    return as_table_file(replace(cells, facts=facts + cells.facts), name, source, options, known)


def as_table_file(
    cells: Cells, name: str, path: Path | None, options: ReadOptions, known: Mapping[str, Meaning] | None
) -> TableFile:
    """Give the cells their meanings, and say how they were read."""
    read = interpret(cells, options, known)
    return TableFile(
        table=read.frame,
        description=describe_table(name, read.frame.shape, cells.facts + read.facts),
        notices=cells.notices + read.notices,
        path=path,
        meanings=read.meanings,
        cells=cells.without_frame(),
        inexact=read.inexact,
    )


def columns_to_parse_as_text(known: Mapping[str, Meaning] | None) -> list[str]:
    """Those that held more than bare numbers in another part of the table, as codes such as 007 do."""
    return [name for name, meaning in (known or {}).items() if not meaning.is_plain_number]


def _with_sparse_options(table: SparseTable, options: ReadOptions, strict: bool) -> SparseTable:
    if options.na or options.transpose:
        raise InputError("--na and --transpose do not apply to a sparse file. Leave them out.")
    if not table.has_declared_names and set(options.categorical) - {"label"}:
        raise InputError("svmlight holds only numbers, so --categorical does not apply. Leave it out.")
    if not options.categorical:
        return table
    names = sorted(options.for_columns(table.columns, strict).categorical)
    labels = table.labels.to_dict() | {name: as_categories(table[name]) for name in names}
    return replace(table.drop(*names), labels=pl.DataFrame(labels))


def find_target(text: str | int, names: Sequence[str]) -> str:
    """The column that `text` names or, failing that, counts from 1 or calls `last`."""
    try:
        return find_column(text, names, "target")
    except InputError:
        word = str(text).strip().lower()
        if word == "last" and names:
            return names[-1]
        if not word.isdecimal():
            raise
    if not 1 <= int(word) <= len(names):
        raise InputError(
            f"The target {word} is no column's name or position. Positions run from 1 to {len(names):,}."
        )
    return names[int(word) - 1]


def _read_cells(
    content: Content, options: ReadOptions, path: Path | None, like: TableFile | None
) -> Cells | SparseTable:
    known = None if like is None else like.meanings
    head = content.view[:4096]
    if head.startswith(_WORKBOOK_MAGIC):
        return read_workbook(content, options)
    if options.sheet is not None and known is None:
        raise InputError("--sheet applies only to workbooks, and this file is not one. Leave it out.")
    form = _binary_form(head)
    if form:
        return read_typed(content, form)
    form = statistical_form(head)
    if form:
        like_types = like.table.schema if like is not None and isinstance(like.table, pl.DataFrame) else {}
        return read_statistical(content, form, options, path, like_types)
    error = refusal(head, "" if path is None else path.suffix)
    if error:
        raise error
    text = to_utf8(content, options.encoding)
    content = text.content
    json = None if options.delimiter else _JSON(content.view[:4096])
    if json and not json["record"]:
        return read_typed(content, "JSON")
    check_line_lengths(content)
    lines = first_lines(content, 10)
    if not lines:
        raise InputError("The file is empty. Check that it was saved or exported in full.")
    if looks_like_arff(content.view):
        table = read_arff(content)
        return replace(table, notices=text.notices) if isinstance(table, Cells) else table
    if json:
        return read_typed(content, "JSON Lines" if lines[0].rstrip().endswith("}") else "JSON")
    if not options.delimiter and looks_like_svmlight(lines):
        return read_svmlight(content)
    cells = read_delimited(content, sniff(text, options.delimiter), options, columns_to_parse_as_text(known))
    return replace(cells, notices=text.notices + cells.notices)


def _binary_form(head: bytes) -> str | None:
    for magic, form in _TYPED_MAGIC.items():
        # A CSV header may start with PAR1 too, but has no NUL.
        if head.startswith(magic) and b"\0" in head:
            return form
    return None


def is_delimited(head: bytes, options: ReadOptions) -> bool:
    """Whether a file that starts with these bytes, once unpacked, is read as CSV or its kin."""
    if head.startswith(_WORKBOOK_MAGIC) or _binary_form(head) or statistical_form(head) or refusal(head):
        return False
    if looks_like_arff(head) or (b"%" in head and is_only_comments(head)):
        return False
    if options.delimiter:
        return True
    lines = head.decode(errors="replace").splitlines(keepends=True)[:10]
    return not _JSON(head) and not looks_like_svmlight(lines)


def describe_table(name: str, shape: tuple[int, int], facts: list[str]) -> str:
    n_rows, n_columns = shape
    return f"Read {name}: {counted(n_rows, 'row')}, {counted(n_columns, 'column')} ({', '.join(facts)})."
