"""The table that `read_table` returns, and what a later result may say of how it was read."""

import warnings
import weakref
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from featsift.results import Notice
from featsift.results.disclosure import without_cells
from featsift.tables.cells.missing_codes import (
    code_notices,
    find_codes_in_series,
    settle_codes,
    without_codes,
)
from featsift.tables.cells.text import unnamed
from featsift.tables.containers import Table
from featsift.tables.reading.table_file import TableFile


@dataclass
class Decisions:
    notices: list[Notice] = field(default_factory=list)
    # By column: the codes that were read as missing. There are none where the user kept them.
    codes: dict[str, tuple[float, ...]] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)


# A data frame has no room for notes, so they are kept here, by its `id`, for as long as it lives.
_returned: dict[int, tuple[weakref.ref, Decisions]] = {}


def returned_table(file: TableFile, keep_codes: bool) -> Any:
    """With missing-value codes as null, and a warning for each notice."""
    table = file.table
    notices = list(file.notices)
    codes: dict[str, tuple[float, ...]] = {}
    if isinstance(table, pl.DataFrame):
        found = settle_codes({column.name: find_codes_in_series(column) for column in table})
        if keep_codes:
            codes = dict.fromkeys(found, ())
        elif found:
            codes = {name: of_column.certain for name, of_column in found.items()}
            table = pl.DataFrame([without_codes(column, codes.get(column.name, ())) for column in table])
            notices += code_notices(found)
    elif keep_codes:
        codes = dict.fromkeys(table.columns, ())
    for notice in notices:
        warnings.warn(notice.message, stacklevel=4)
    if notices or codes or file.labels:
        key = id(table)
        reference = weakref.ref(table, lambda _: _returned.pop(key, None))
        _returned[key] = (
            reference,
            Decisions([without_cells(notice) for notice in notices], codes, file.labels),
        )
    return table


def reading_decisions(X: Any, table: Table) -> Decisions:
    """Of a table that `read_table` returned; or of the columns that `X` took unchanged from one."""
    found = Decisions()
    for reference, decisions in list(_returned.copy().values()):
        original = reference()
        if original is X:
            return decisions
        if not isinstance(original, pl.DataFrame) or original.height != table.n_rows:
            continue
        wanted = {name for notice in decisions.notices for name in notice.columns} | decisions.codes.keys()
        wanted |= decisions.labels.keys()
        shared = _unchanged_columns(original, table, wanted)
        found.codes |= {name: codes for name, codes in decisions.codes.items() if name in shared}
        found.labels |= {name: label for name, label in decisions.labels.items() if name in shared}
        found.notices += [notice for notice in decisions.notices if shared.intersection(notice.columns)]
    return found


def _unchanged_columns(original: pl.DataFrame, table: Table, wanted: set[str]) -> set[str]:
    columns = original.to_dict()
    unchanged = set()
    for position, name in enumerate(table.names):
        if name in wanted and name in columns:
            series = unnamed(table.series(position))
            if series.dtype.is_float():
                series = series.fill_nan(None)
            # pandas gives other types, such as floats for integers with gaps.
            with suppress(pl.exceptions.PolarsError):
                if series.cast(columns[name].dtype).equals(unnamed(columns[name])):
                    unchanged.add(name)
    return unchanged
