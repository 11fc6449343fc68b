"""A table, with all that was learnt in reading it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from featsift.results import Notice
from featsift.tables.cells import Conventions, Meaning
from featsift.tables.reading.dialect import Dialect
from featsift.tables.sparse_table import SparseTable


@dataclass(frozen=True, eq=False)
class Cells:
    """What a format's reader hands over: columns that are typed already, or still text.

    `as_typed` gives the named columns, for the same rows, exactly as the file has them.
    `stores_types` says that those are typed values, as in Parquet, and not text.
    `labels` describe the columns, by name. `first_cells` start the rows above the data.
    """

    frame: pl.DataFrame
    facts: list[str]
    as_typed: Callable[[Sequence[str]], pl.DataFrame]
    stores_types: bool = False
    dialect: Dialect | None = None
    conventions: Conventions = field(default_factory=Conventions)
    notices: list[Notice] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    first_cells: list[str] = field(default_factory=list)

    def without_frame(self) -> Cells:
        """What writing back needs, without holding on to text that has been converted."""
        return replace(self, frame=pl.DataFrame())


@dataclass(frozen=True, eq=False)
class TableFile:
    """`description` says in one line how the file was read. `path` is None for standard input.

    `meanings` says how text became each column. `inexact` names the columns whose values
    do not tell all that their text did, such as numbers with stray words.
    """

    table: pl.DataFrame | SparseTable
    description: str
    notices: list[Notice]
    path: Path | None
    meanings: dict[str, Meaning] = field(default_factory=dict)
    cells: Cells | None = field(default=None, repr=False)
    inexact: frozenset[str] = frozenset()
    # For a table that is too large to hold: the named columns of each run of rows, as a file of its own.
    parts: Callable[[Sequence[str]], Iterator[TableFile]] | None = field(default=None, repr=False)

    @property
    def leaves_out_zero_columns(self) -> bool:
        """svmlight does not mention a column that is all zero."""
        return isinstance(self.table, SparseTable) and not self.table.has_declared_names

    @property
    def labels(self) -> dict[str, str]:
        """What the file says of its columns beyond their names, such as a survey's questions."""
        labels = {} if self.cells is None else self.cells.labels
        return {name: label for name, label in labels.items() if label != name}

    def in_parts(self, names: Sequence[str]) -> Iterator[TableFile]:
        """Runs of rows that have at least these columns. A table in memory is one run."""
        return iter([self]) if self.parts is None else self.parts(names)
