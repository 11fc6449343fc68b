"""Tables that are read a part at a time, any number of times."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from featsift.errors import InputError
from featsift.runtime.parallel import Runner, spans
from featsift.tables.containers import Table, as_table

PART_CELLS = 1 << 23
MOST_PART_ROWS = 1 << 19
# What a thread holds while it reads and encodes a part.
PART_BYTES = 16 * PART_CELLS

# The sample of a long table whose exact values are kept in memory.
HELD_CELLS = 1 << 25
LEAST_HELD_ROWS = 100_000
MOST_HELD_ROWS = 1_000_000


def held_rows(n_columns: int) -> int:
    """How many rows' exact values are kept. It depends on neither the memory nor where the rows are."""
    return int(np.clip(HELD_CELLS // n_columns, LEAST_HELD_ROWS, MOST_HELD_ROWS))


def is_small(n_rows: int, n_columns: int, budget: int) -> bool:
    """Whether every row would be held anyway, and there is room for a copy and for work on it."""
    return n_rows <= held_rows(n_columns) and 8 * n_rows * n_columns <= budget // 4


def part_rows(n_columns: int) -> int:
    """How many rows of a table this wide are read at once."""
    return int(np.clip(PART_CELLS // max(1, n_columns), 256, MOST_PART_ROWS))


def part_spans(n_rows: int, n_columns: int) -> list[slice]:
    return spans(n_rows, part_rows(n_columns))


class Source(Table):
    """A streamed table: one that is read again in parts whenever it is needed, and never held whole.

    `scan_table` returns one for a large table. `table[name]` reads a column, and `table[names]` several.

    Attributes
    ----------
    columns : list of str
        The names of the columns.
    shape : tuple of int
        The numbers of rows and of columns.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import polars as pl
    >>> import featsift as fs
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pl.DataFrame({"size": range(50_000)}).write_parquet(pathlib.Path(folder, "part-0.parquet"))
    ...     fs.scan_table(folder, memory="1MB")
    <table of 50,000 rows and 1 columns, read in parts>
    """

    starts: np.ndarray  # the first row of each part, and last the number of rows
    runner = Runner()
    is_remote = True  # whether Dask's workers can read the parts by themselves

    @abstractmethod
    def read(self, part: int, positions: list[int]) -> Table:
        """Those columns of one part."""

    def set_sizes(self, sizes: Sequence[int]) -> None:
        self.starts = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
        self.n_rows = int(self.starts[-1])

    def run_by(self, runner: Runner) -> Self:
        bound = copy(self)
        bound.runner = runner
        return bound

    def map(
        self,
        task: Callable[..., Any],
        items: dict[int, Any] | None,
        positions: list[int],
        *shared: Any,
        stage: str = "",
    ) -> Iterator[Any]:
        """Yield `task(rows of the part, its item, *shared)` for each part in `items`, or for all."""
        runner = reading_runner(self.runner if self.is_remote else self.runner.local)
        return runner.map(_on_part, self.listed(items), self, positions, task, shared, stage=stage)

    def listed(self, items: dict[int, Any] | None) -> list[tuple[int, Any]]:
        """Each part's number with its item. None stands for every part."""
        if items is None:
            return [(part, None) for part in range(len(self.starts) - 1)]
        return list(items.items())

    def frame(self, positions: list[int]) -> pl.DataFrame:
        """Those columns for all rows."""
        parts = list(self.map(_as_frame, None, positions))
        return pl.concat(parts, how="vertical_relaxed", rechunk=True)

    def collect(self) -> Table:
        table = as_table(self.frame(list(range(len(self.names)))))
        table.library = self.library
        return table

    def series(self, position: int) -> pl.Series:
        return self.frame([position]).to_series()

    def numbers(self, positions: list[int], rows: slice = slice(None)) -> Any:
        return as_table(self.frame(positions)).numbers(list(range(len(positions))), rows)

    @property
    def columns(self) -> list[str]:
        return self.names

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.names)

    def __getitem__(self, names: str | list[str]) -> Any:
        if isinstance(names, str):
            return self.series(self.names.index(names))
        return self.frame([self.names.index(name) for name in names])

    def __repr__(self) -> str:
        return f"<table of {self.n_rows:,} rows and {len(self.names):,} columns, read in parts>"


def reading_runner(runner: Runner) -> Runner:
    """With no more threads than the budget has room for parts."""
    return replace(runner, n_threads=max(1, min(runner.n_threads, runner.budget // (2 * PART_BYTES))))


def changed_table() -> InputError:
    return InputError(
        "The table gave other rows when it was read again. Wait until its files are written; "
        "if it is the result of a shuffle, a join or a random draw, persist or save it first."
    )


def _on_part(job: tuple[int, Any], source: Source, positions: list[int], task: Any, shared: tuple) -> Any:
    part, item = job
    table = source.read(part, positions)
    if table.n_rows != source.starts[part + 1] - source.starts[part]:
        raise changed_table()
    return task(table, item, *shared)


def _as_frame(table: Table, _: None) -> pl.DataFrame:
    return pl.DataFrame([table.series(position).alias(name) for position, name in enumerate(table.names)])


class MemorySource(Source):
    """A table in memory, in parts, so that it is never copied whole."""

    is_remote = False

    def __init__(self, table: Table) -> None:
        self.names = table.names
        self.is_number = table.is_number
        self.library = table.library
        self.table = table
        self._converted: dict[int, pl.Series] = {}
        # Smaller than a file's parts, as each costs nothing to open.
        parts = part_spans(table.n_rows, 4 * len(table.names))
        self.set_sizes([span.stop - span.start for span in parts])

    def read(self, part: int, positions: list[int]) -> Table:
        return _Window(self, slice(*self.starts[part : part + 2].tolist()), positions)

    def series(self, position: int) -> pl.Series:
        """Converted whole, so that every part agrees on its type."""
        if position not in self._converted:
            self._converted[position] = self.table.series(position)
        return self._converted[position]


def rows_of(table: Table, rows: slice) -> Table:
    """A run of the rows of a table in memory."""
    if rows == slice(0, table.n_rows):
        return table
    return _Window(MemorySource(table), rows, list(range(len(table.names))))


class _Window(Table):
    def __init__(self, source: MemorySource, rows: slice, positions: list[int]) -> None:
        self._source = source
        self._rows = rows
        self._positions = positions
        self.names = [source.names[position] for position in positions]
        self.is_number = [source.is_number[position] for position in positions]
        self.n_rows = rows.stop - rows.start

    def series(self, position: int) -> pl.Series:
        return self._source.series(self._positions[position])[self._rows]

    def numbers(self, positions: list[int], rows: slice = slice(None)) -> Any:
        return self._source.table.numbers([self._positions[position] for position in positions], self._rows)[
            rows
        ]
