"""Weka's ARFF, dense or sparse, parsed by the copy of liac-arff that scikit-learn keeps."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from featsift.errors import InputError
from featsift.tables.reading import limits
from featsift.tables.reading.content import Content
from featsift.tables.reading.dialect import lines
from featsift.tables.reading.layout import distinct_names
from featsift.tables.reading.table_file import Cells
from featsift.tables.reading.typed_formats import whole_as_integers
from featsift.tables.sparse_table import SparseTable

_COMMENTS = rb"(?:\xef\xbb\xbf)?(?:\s*+%[^\r\n]*+)*+\s*+"
looks_like_arff = re.compile(_COMMENTS + rb"@(?:relation|attribute)\s", re.IGNORECASE).match
is_only_comments = re.compile(_COMMENTS).fullmatch

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]++)\s*(\{{.*\}}|\w+)\s*(.*)", re.IGNORECASE).match
_BEFORE_COMMENT = re.compile(rf"""(?:{_QUOTED}|[^'"%]|(?<=\S)%)*+(?=%)""").match
_JAVA_DATE_PARTS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "dd": "%d"}
_JAVA_DATE_PARTS |= {"HH": "%H", "mm": "%M", "ss": "%S", ".SSS": "%.3f", "'": ""}
_CELLS_PER_BATCH = 1 << 20
_FAULTS = {
    "BadNominalValue": "a value is not among those that its @attribute declares",
    "BadNumericalValue": "a numeric attribute holds text",
    "BadDataFormat": "it does not have one value for each attribute",
}


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str  # "numeric", "string", "date", or the values in braces
    date_format: str = ""


class _Parser:
    """Hands the library only the forms that it knows, and keeps the line's number for errors.

    It lacks dates, ranges after a type, comments after a value and tabs after a keyword, and it cuts the
    fraction off a value that is declared an integer.
    """

    def __init__(self, content: Content) -> None:
        self.line_number = 0
        self._lines = self._without_comments(content)
        self.attributes: list[_Attribute] = []
        self._declared_on: list[int] = []
        for line in self._lines:
            if line.lower().startswith("@data"):
                break
            if line.lower().startswith("@attribute"):
                self.attributes.append(self._attribute(line))
                self._declared_on.append(self.line_number)
                limits.check_columns(len(self.attributes), limits.MAX_SPARSE_COLUMNS)
        self._first_row = next(self._lines, "")
        if not self._first_row or not self.attributes:
            raise InputError("The ARFF file has no attributes or no rows. Check that it was saved in full.")
        self.is_sparse = self._first_row.startswith("{")
        self.names = distinct_names([attribute.name for attribute in self.attributes])

    def _without_comments(self, content: Content) -> Iterator[str]:
        for number, line in enumerate(lines(content), 1):
            self.line_number = number
            before_comment = _BEFORE_COMMENT(line) if "%" in line else None
            line = (before_comment[0] if before_comment else line).strip()
            if line:
                yield line

    def _attribute(self, line: str) -> _Attribute:
        found = _ATTRIBUTE(line)
        if not found:
            raise self.fault("an attribute needs a name and a type")
        name, kind, rest = found.groups()
        if name[0] in "'\"":
            name = re.sub(r"\\(.)", r"\1", name[1:-1])
        if kind.startswith("{"):
            return _Attribute(name, kind)
        if kind.lower() in ("numeric", "real", "integer"):
            return _Attribute(name, "numeric")
        if kind.lower() in ("string", "date"):
            return _Attribute(name, kind.lower(), rest.strip("\"' "))
        raise InputError(
            f"The ARFF attribute {name!r} is of the type {kind!r}, which featsift does not read. "
            "Make it numeric, nominal, a string or a date."
        )

    def fault(self, cause: str) -> InputError:
        return InputError(f"Line {self.line_number:,} is not valid ARFF: {cause}. Correct that line.")

    def _plain_lines(self) -> Iterator[str]:
        first_row_line = self.line_number
        yield "@relation table"
        for position, attribute in enumerate(self.attributes):
            self.line_number = self._declared_on[position]
            yield f"@attribute a{position} {'string' if attribute.kind == 'date' else attribute.kind}"
        yield "@data"
        self.line_number = first_row_line
        yield self._first_row
        yield from self._lines

    def decode(self) -> tuple[list[Any], Iterator[Any]]:
        """Each attribute's type or list of values, and the rows: lists if dense, and dicts if sparse."""
        from sklearn.externals import _arff

        form = _arff.LOD_GEN if self.is_sparse else _arff.DENSE_GEN
        decoded = _arff.load(self._plain_lines(), return_type=form)
        return [kind for _, kind in decoded["attributes"]], decoded["data"]


def read_arff(content: Content) -> Cells | SparseTable:
    from sklearn.externals._arff import ArffException

    parser = _Parser(content)
    try:
        if parser.is_sparse:
            return _read_sparse(parser, len(content))
        frame = _read_dense(parser, len(content))
    except InputError:
        raise
    except (ArffException, ValueError, IndexError) as error:
        usual = "values are parted by commas, and one with a space or a quote stands in quotes"
        raise parser.fault(_FAULTS.get(type(error).__name__, usual)) from None
    return Cells(frame, ["ARFF"], lambda names: frame[list(names)], stores_types=True)


def _read_dense(parser: _Parser, file_size: int) -> pl.DataFrame:
    limits.check_columns(len(parser.names))
    _, rows = parser.decode()
    schema = {}
    for name, attribute in zip(parser.names, parser.attributes, strict=True):
        schema[name] = pl.Float64 if attribute.kind == "numeric" else pl.String
    batches = []
    n_rows = 0
    while batch := list(islice(rows, max(100, _CELLS_PER_BATCH // len(schema)))):
        n_rows += len(batch)
        limits.check_cells(n_rows, len(schema), file_size)
        # Not strict, since a sparse row among dense ones has the number 0 for the text that it leaves out.
        cells = dict(zip(schema, zip(*batch, strict=True), strict=True))
        batches.append(pl.DataFrame(cells, schema=schema, strict=False))
    columns = pl.concat(batches, rechunk=True).get_columns()
    return pl.DataFrame(list(map(_typed, columns, parser.attributes)))


def _typed(column: pl.Series, attribute: _Attribute) -> pl.Series:
    name = column.name
    column = column.alias("")
    if attribute.kind == "numeric":
        column = whole_as_integers(column)
    elif attribute.kind.startswith("{"):
        column = column.cast(pl.Categorical)
    elif attribute.kind == "date" and attribute.date_format:
        column = _as_dates(column, attribute.date_format)
    return column.alias(name)


def _as_dates(column: pl.Series, java_format: str) -> pl.Series:
    """Text that this does not fit is left to be read as any other dates are."""
    parts = "|".join(map(re.escape, _JAVA_DATE_PARTS))
    pattern = re.sub(parts, lambda part: _JAVA_DATE_PARTS[part[0]], java_format)
    try:
        return column.str.to_datetime(pattern) if "%H" in pattern else column.str.to_date(pattern)
    except pl.exceptions.PolarsError:
        return column


def _read_sparse(parser: _Parser, file_size: int) -> SparseTable:
    """Numbers, and attributes of the values 0 and 1, stay sparse. The others are held in full."""
    from scipy.sparse import csr_matrix

    kinds, rows = parser.decode()
    in_matrix = [position for position, kind in enumerate(kinds) if kind in ("NUMERIC", ["0", "1"])]
    matrix_column = {position: column for column, position in enumerate(in_matrix)}
    dense: dict[int, list] = {position: [] for position in range(len(kinds)) if position not in matrix_column}
    # A row leaves out what is 0, which for a nominal attribute is its first value.
    left_out = {
        position: kinds[position][0] if isinstance(kinds[position], list) else None for position in dense
    }
    values = array("d")
    indices = array("i")
    row_starts = array("q", [0])
    for row in rows:
        for position, value in row.items():
            if position in matrix_column:
                indices.append(matrix_column[position])
                values.append(np.nan if value is None else float(value))
        limits.check_cells(len(row_starts), len(dense), file_size)
        row_starts.append(len(values))
        for position, cells in dense.items():
            cells.append(row.get(position, left_out[position]))
    matrix = csr_matrix((values, indices, row_starts), shape=(len(row_starts) - 1, len(in_matrix)))
    matrix.sort_indices()
    labels = [
        _typed(pl.Series(parser.names[position], cells, pl.String), parser.attributes[position])
        for position, cells in dense.items()
    ]
    names = [parser.names[position] for position in in_matrix]
    return SparseTable(matrix, names, pl.DataFrame(labels), has_declared_names=True)
