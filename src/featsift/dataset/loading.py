"""From anything that users pass as a table to a Dataset."""

import os
from collections.abc import Sequence
from typing import Any

import polars as pl

from featsift.dataset import Dataset, prepare
from featsift.dataset.values import StreamedValues
from featsift.results import Notice
from featsift.results.disclosure import without_cells
from featsift.runtime.parallel import Runner
from featsift.tables.containers import HandedOver, is_dask
from featsift.tables.source import Source
from featsift.tables.streaming.frames import DaskSource, lazy_source


def load(X: Any, y: Any, runner: Runner, *, for_trees: bool = True, **roles: Any) -> Dataset:
    """`prepare`, with `X` also a path, a LazyFrame or a Dask DataFrame, none of which need fit in memory.

    `for_trees` encodes a long table's held rows at once, so that all its subsets share their codes.
    Without it, a table that is in memory is used whole, however long.
    """
    wanted = [y] if isinstance(y, str) else []
    table, notices, labels = as_source(X.take() if isinstance(X, HandedOver) else X, runner, wanted)
    dataset = prepare(table, y, runner=runner if for_trees or isinstance(table, Source) else None, **roles)
    dataset.notices += map(without_cells, notices)
    dataset.column_labels = dataset.column_labels | labels
    if isinstance(dataset.values, StreamedValues) and for_trees:
        message = (
            f"The trees, and whatever else needs only some of the {dataset.n_rows:,} rows, drew on one "
            f"sample of {len(dataset.values.held.rows):,}, taken from the whole table."
        )
        dataset.notices.append(Notice("rows_sampled", message))
        dataset.binned(runner)
    return dataset


def as_source(X: Any, runner: Runner, wanted: Sequence[str] = ()) -> tuple[Any, list[Notice], dict[str, str]]:
    """The table, and a file's notices and column labels. `wanted` columns choose a workbook's sheet."""
    if isinstance(X, str | os.PathLike):
        from featsift.tables.reading import ReadOptions
        from featsift.tables.streaming.opening import open_table

        file = open_table(X, ReadOptions(wanted=tuple(wanted)), runner)
        return file.table, file.notices, file.labels
    if isinstance(X, pl.LazyFrame):
        return lazy_source(X, runner), [], {}
    if is_dask(X) and hasattr(X, "columns"):
        return DaskSource(X, runner), [], {}
    return X, [], {}
