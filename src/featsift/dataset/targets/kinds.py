"""Which kind of target a column is."""

from typing import Any

import numpy as np
import polars as pl

from featsift.dataset.targets.base import Parts, Target, TargetColumns
from featsift.dataset.targets.cells import read_cells
from featsift.dataset.targets.classes import Classes
from featsift.dataset.targets.counts import Rates
from featsift.dataset.targets.numbers import Numbers
from featsift.dataset.targets.survival import Hazards, survival_from_records
from featsift.errors import InputError, quoted
from featsift.tables.containers import as_labels

# With no task given, the first kind that suits the cells is taken.
KINDS: list[type[Target]] = [
    Classes,
    Numbers,
    Rates,
    Hazards,
]


def target_roles(y: Any, task: str | None) -> tuple[dict[str, Any], str | None]:
    """What was given for the "target" and for any of its parts, and the task if either argument names one."""
    if isinstance(y, np.ndarray) and y.dtype.names:
        y = survival_from_records(y)
    if not isinstance(y, TargetColumns):
        roles = {"target": y}
    elif task in (None, y.task):
        roles, task = y._by_role(), y.task
    else:
        raise InputError(f"The task is {task}, but the target is given for {y.task}; leave the task out.")
    if roles["target"] is None:
        raise InputError("There is no target; give y, or the name of its column.")
    return {role: given for role, given in roles.items() if given is not None}, task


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


def usable_cells(cells: pl.Series, parts: Parts, name: str, task: str | None) -> pl.Series:
    """From `target_cells`, with null also in each row that the target's parts make useless."""
    return cells if task is None else kind_of_task(task).usable_cells(cells, parts, name)


def create_target(cells: pl.Series, name: str, task: str | None, parts: Parts | None = None) -> Target:
    """From `usable_cells`, without gaps."""
    if cells.dtype.is_float() and not cells.is_finite().all():
        raise InputError(f"The target {name!r} has infinite values; drop those rows or cap them.")
    if (cells == cells.head(1)).all():
        raise InputError(
            f"The target {name!r} has a single value, {as_labels(cells.head(1))[0]!r}, so there is nothing "
            "to predict; give rows of at least two classes or values."
        )
    if task is not None:
        return kind_of_task(task).from_parts(cells, parts or {}, name)
    suitable = (kind for kind in KINDS if kind.suits(cells))
    return next(suitable).from_cells(cells, name)
