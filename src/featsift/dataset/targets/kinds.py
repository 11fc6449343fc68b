"""Which kind of target a column is."""

import polars as pl

from featsift.dataset.targets.base import Target
from featsift.dataset.targets.cells import read_cells
from featsift.dataset.targets.classes import Classes
from featsift.dataset.targets.numbers import Numbers
from featsift.errors import InputError, quoted
from featsift.tables.containers import as_labels

# With no task given, the first kind that suits the cells is taken.
KINDS: list[type[Target]] = [
    Classes,
    Numbers,
]


def target_cells(series: pl.Series, task: str | None) -> pl.Series:
    """The target's cells as numbers or labels, with null for missing."""
    if task is None:
        return read_cells(series)
    is_classes = issubclass(kind_of_task(task), Classes)
    return read_cells(series, as_numbers=not is_classes, as_classes=is_classes)


def kind_of_task(task: str) -> type[Target]:
    for kind in KINDS:
        if kind.task == task:
            return kind
    raise InputError(f"The task {task!r} is unknown; give {quoted([kind.task for kind in KINDS], 'or')}.")


def create_target(cells: pl.Series, name: str, task: str | None) -> Target:
    """From `target_cells`, without gaps."""
    if cells.dtype.is_float() and not cells.is_finite().all():
        raise InputError(f"The target {name!r} has infinite values; drop those rows or cap them.")
    if (cells == cells.head(1)).all():
        raise InputError(
            f"The target {name!r} has a single value, {as_labels(cells.head(1))[0]!r}, so there is nothing "
            "to predict; give rows of at least two classes or values."
        )
    if task is not None:
        return kind_of_task(task).from_cells(cells, name)
    suitable = (kind for kind in KINDS if kind.suits(cells))
    return next(suitable).from_cells(cells, name)
