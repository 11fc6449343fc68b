"""From what the user passed to a checked Dataset."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from featsift.dataset.columns import Column, encode_columns, learn_columns
from featsift.dataset.dataset import Dataset
from featsift.dataset.missing_codes import certain_codes, find_column_codes, with_codes
from featsift.dataset.reading_notices import column_notices, target_notices
from featsift.dataset.resampling import Rows
from featsift.dataset.roles import (
    Role,
    checked_weights,
    holds_dates,
    is_given,
    related_rows,
    target_weights,
)
from featsift.dataset.targets import Target, create_target, target_cells, target_roles, usable_cells
from featsift.dataset.targets.events import ends_follow_up
from featsift.dataset.values import DenseValues, StreamedValues, Values, as_values
from featsift.errors import InputError, counted
from featsift.results.records import Exclusion, Notice, without_repeats
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator
from featsift.tables.cells.missing_codes import Codes, code_notices, find_codes_in_series, without_codes
from featsift.tables.containers import Table, as_table
from featsift.tables.naming import column_names
from featsift.tables.reading.returning import reading_decisions
from featsift.tables.source import MemorySource, Source, held_rows, is_small

MIN_ROWS = 5


def prepare(
    X: Any,
    y: Any,
    *,
    task: str | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    drop: Any = (),
    keep_codes: bool = False,
    keep_date: bool = False,
    runner: Runner | None = None,
) -> Dataset:
    """`y`, `sample_weight`, `groups` and `time` each hold a value for every row, or name a column of X.

    `groups` and `time` may also be False, so that screening does not look for them. With `keep_date`, a time
    column of dates stays among the columns, for screening to take its cycles from.

    With a `runner`, a long table is read in parts and never copied: its `values` are `StreamedValues`.
    """
    table = _opened(X, runner)
    earlier = reading_decisions(X, table)
    of_target, task = target_roles(y, task)
    given = {**of_target, "weight": sample_weight, "group": groups, "time": time}
    # A plain target that is passed by value stays among the columns, where the leak check will point it out.
    roles = {
        role: Role.find(table, values, role, is_scored_too=role == "target" and values is y)
        for role, values in given.items()
        if is_given(values)
    }
    positions, excluded = _scored_columns(table, roles, drop, keep_date)
    role_names = {role: found.name for role, found in roles.items() if role != "target"}
    carried = [found.name for role, found in roles.items() if role != "target" and found.is_column]

    look_for_target_codes = not keep_codes and roles["target"].name not in earlier.codes
    target, weights, rows, usable_rows, notices, target_codes = _describe_rows(
        roles, task, look_for_target_codes
    )
    notices += target_notices(roles["target"].cells, target.name)
    del roles  # in a long table, their cells are large
    columns = with_codes(learn_columns(table, positions), earlier.codes)
    values, marked_rows = _encode(table, positions, columns, usable_rows, rows, runner)
    found = {} if keep_codes else find_column_codes(values, columns)
    found = {name: codes for name, codes in found.items() if name not in earlier.codes}
    if certain_codes(found):
        del values
        columns = with_codes(columns, certain_codes(found))
        values, marked_rows = _encode(table, positions, columns, usable_rows, rows, runner)
    notices += earlier.notices + code_notices(found) + column_notices(columns)
    return Dataset(
        columns=columns,
        values=values,
        target=target,
        weights=weights,
        rows=marked_rows,
        target_codes=earlier.codes.get(target.name, target_codes),
        input_rows=usable_rows,
        n_input_rows=table.n_rows,
        input_names=table.names,
        column_labels=earlier.labels,
        role_names=role_names,
        declined_roles=tuple(role for role in ("group", "time") if given[role] is False),
        excluded=excluded,
        carried=list(dict.fromkeys(carried)),
        frame_library=table.library,
        notices=without_repeats(notices),
    )


def _opened(X: Any, runner: Runner | None) -> Table:
    table = as_table(X)
    if table.n_rows == 0:
        raise InputError("The table has no rows; check that the right one was given.")
    if not isinstance(table, Source):
        return table
    source = table.run_by(runner or Runner())
    if runner is None or is_small(*source.shape, runner.budget):
        return source.collect()
    return source


def _scored_columns(
    table: Table, roles: dict[str, Role], drop: Any, keep_date: bool
) -> tuple[list[int], list[Exclusion]]:
    """Their positions in the table, and why the others, but for the target, are not scored."""
    role_of_name = {found.name: role for role, found in roles.items() if found.is_column}
    unwanted = column_names(drop, table.names, "column to drop")
    dropped = [name for name in unwanted if name not in role_of_name]
    left_out = {*role_of_name, *dropped}
    positions = [position for position, name in enumerate(table.names) if name not in left_out]
    if not positions:
        raise InputError("There are no columns to score; give at least one besides the target.")
    date = _date_column(roles) if keep_date else None
    if date is not None and date not in unwanted:
        del role_of_name[date]
        positions = sorted([*positions, table.names.index(date)])
    excluded = [
        Exclusion(name, f"the {role} column") for name, role in role_of_name.items() if role != "target"
    ]
    excluded += [Exclusion(name, "dropped on request") for name in dropped]
    return positions, excluded


def _date_column(roles: dict[str, Role]) -> str | None:
    """The name of the time column, if it holds dates and has no other role."""
    time = roles.get("time")
    if time is None or not time.is_column or not holds_dates(time.cells):
        return None
    return time.name if [found.name for found in roles.values()].count(time.name) == 1 else None


class _DescribedRows(NamedTuple):
    target: Target
    weights: np.ndarray | None
    rows: Rows
    usable_rows: np.ndarray | None  # of the user's table; None if all are
    notices: list[Notice]
    target_codes: tuple[float, ...]


def _describe_rows(roles: dict[str, Role], task: str | None, look_for_codes: bool) -> _DescribedRows:
    target_name = roles["target"].name or "y"
    cells = {role: found.cells for role, found in roles.items()}
    cells["target"] = target_cells(cells["target"], task)
    codes = find_codes_in_series(cells["target"]) if look_for_codes else Codes()
    if "event" in cells and codes.certain and min(codes.certain) > 0:
        is_coded = without_codes(cells["target"], codes.certain).is_null() & cells["target"].is_not_null()
        if ends_follow_up(is_coded.to_numpy(), cells["event"].alias(roles["event"].name)):
            codes = Codes()
    cells["target"] = without_codes(cells["target"], codes.certain)
    part_roles = [role for role in cells if role not in ("target", "weight", "group", "time")]
    for role in part_roles:
        if roles[role].is_column and roles["target"].is_column and roles[role].name == target_name:
            raise InputError(
                f"The column {target_name!r} is both the target and the {role}; name two columns."
            )
    parts = {role: cells.pop(role).alias(roles[role].name) for role in part_roles}
    cells["target"] = usable_cells(cells["target"], parts, target_name, task)
    weights = checked_weights(cells.pop("weight")) if "weight" in cells else None
    usable_rows, notices = _usable_rows(cells["target"], weights, target_name, part_roles)
    if usable_rows is not None:
        cells = {role: series.gather(usable_rows) for role, series in cells.items()}
        parts = {role: series.gather(usable_rows) for role, series in parts.items()}
        weights = None if weights is None else weights[usable_rows]
    target = create_target(cells["target"], target_name, task, parts)
    rows = related_rows(len(target.values), target.strata, cells.get("group"), cells.get("time"))
    notices = code_notices({target_name: codes}) + notices
    return _DescribedRows(target, target_weights(weights, target), rows, usable_rows, notices, codes.certain)


def _usable_rows(
    target: pl.Series, weights: np.ndarray | None, name: str, part_roles: list[str]
) -> tuple[np.ndarray | None, list[Notice]]:
    """Those that have a target and a weight; None if all do."""
    is_usable = target.is_not_null().to_numpy()
    notices = []
    if target.null_count():
        lacking = " or no ".join([f"value for {name!r}", *part_roles])
        message = f"Left out {counted(target.null_count(), 'row')} with no {lacking}."
        notices.append(Notice("missing_target", message, [name]))
    if weights is not None:
        # Beside the largest weight, these would be lost in any sum, and their squares would underflow.
        is_negligible = is_usable & (weights <= np.finfo(float).eps * weights.max(where=is_usable, initial=0))
        if is_negligible.any():
            message = f"Left out {counted(is_negligible.sum(), 'row')} of weight 0, or too small to count."
            notices.append(Notice("zero_weight", message))
            is_usable = is_usable & ~is_negligible
    if is_usable.sum() < MIN_ROWS:
        needs = "a target" if weights is None else "a target and a weight"
        raise InputError(
            f"Too few rows: {counted(is_usable.sum(), 'row')} with {needs}, where at least {MIN_ROWS} are "
            "needed; add more."
        )
    return None if is_usable.all() else np.flatnonzero(is_usable), notices


def _encode(
    table: Table,
    positions: list[int],
    columns: list[Column],
    usable_rows: np.ndarray | None,
    rows: Rows,
    runner: Runner | None,
) -> tuple[Values, Rows]:
    """The values of the usable rows, and `rows` with a mark on those that a streamed table holds."""
    n_held = held_rows(len(columns) + sum(len(column.words) for column in columns))
    if not isinstance(table, Source):
        if runner is None or table.has_sparse or rows.count <= n_held:
            return as_values(encode_columns(table, positions, columns)).load(usable_rows), rows
        table = MemorySource(table).run_by(runner)
    held, _ = rows.sample(n_held, generator(0, "held rows"))
    streamed = StreamedValues.read(table, positions, columns, usable_rows, held)
    if rows.count <= n_held:
        return DenseValues(streamed.held.values.view(0, rows.count)), rows
    is_held = np.zeros(rows.count, bool)
    is_held[held] = True
    return streamed, replace(rows, is_held=is_held)
