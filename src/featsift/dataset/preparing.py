"""From what the user passed to a checked Dataset."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from featsift.dataset.columns import Column, encode_columns, learn_columns
from featsift.dataset.dataset import Dataset
from featsift.dataset.resampling import Rows
from featsift.dataset.resampling.rows import dense_ranks
from featsift.dataset.targets import create_target, target_cells
from featsift.dataset.values import DenseValues, StreamedValues, Values, as_values
from featsift.errors import InputError
from featsift.results.records import Exclusion, Notice
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator
from featsift.tables.cells import infer_meaning
from featsift.tables.cells.text import unnamed
from featsift.tables.containers import Table, as_labels, as_series, as_table, pandas_index
from featsift.tables.naming import column_name, column_names, names_a_column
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
    runner: Runner | None = None,
) -> Dataset:
    """`y`, `sample_weight`, `groups` and `time` each hold a value for every row, or name a column of X.

    With a `runner`, a long table is read in parts and never copied: its `values` are `StreamedValues`.
    """
    table = as_table(X)
    if isinstance(table, Source):
        table = table.run_by(runner or Runner())
        if table.n_rows and (runner is None or is_small(*table.shape, runner.budget)):
            table = table.collect()
    if y is None:
        raise InputError("There is no target; give y, or the name of its column.")
    if table.n_rows == 0:
        raise InputError("The table has no rows; check that the right one was given.")
    roles = {"target": y, "weight": sample_weight, "group": groups, "time": time}
    given = {role: row_values(table, values, role) for role, values in roles.items() if values is not None}
    # A target passed by value stays among the columns, where the leak check will point it out.
    used = {
        series.name: role
        for role, series in given.items()
        if names_a_column(roles[role]) or (role != "target" and _is_column_of(table, series))
    }
    dropped = column_names(drop, table.names, "column to drop")
    left_out = {*dropped, *used}
    positions = [at for at, name in enumerate(table.names) if name not in left_out]
    if not positions:
        raise InputError("There are no columns to score; give at least one besides the target.")

    target_name = given["target"].name or "y"
    role_names = _role_names(table, given, used)
    given = {role: unnamed(series) for role, series in given.items()}
    labels = target_cells(given["target"], task)
    weights = checked_weights(given["weight"]) if "weight" in given else None
    kept, notices = _usable_rows(labels, weights, target_name)
    columns = learn_columns(table, positions)
    if kept is not None:
        labels = labels.gather(kept)
        weights = None if weights is None else weights[kept]
        given = {role: series.gather(kept) for role, series in given.items()}
    target = create_target(labels, target_name, task)
    rows = related_rows(len(labels), target.strata, given.get("group"), given.get("time"))
    del given, labels
    values, rows = _features(table, positions, columns, kept, rows, runner)
    return Dataset(
        columns=columns,
        values=values,
        target=target,
        weights=normalised_weights(weights),
        rows=rows,
        input_rows=kept,
        n_input_rows=table.n_rows,
        input_names=table.names,
        role_names=role_names,
        notices=notices,
        excluded=[Exclusion(name, f"the {role} column") for name, role in used.items() if role != "target"]
        + [Exclusion(name, "dropped on request") for name in dropped if name not in used],
        carried=[name for name, role in used.items() if role != "target"],
        frame_library=table.library,
    )


def _role_names(table: Table, given: dict[str, pl.Series], used: dict[str, str]) -> dict[str, str]:
    """A series that shares its name with another column, as `1 / X.size` does, counts as unnamed."""
    return {
        role: series.name if series.name in used or series.name not in table.names else ""
        for role, series in given.items()
        if role != "target"
    }


def _features(
    table: Table,
    positions: list[int],
    columns: list[Column],
    kept: np.ndarray | None,
    rows: Rows,
    runner: Runner | None,
) -> tuple[Values, Rows]:
    """The values of the `kept` rows, and `rows` with the mark of those that are held."""
    most = held_rows(len(columns))
    if not isinstance(table, Source):
        if runner is None or table.has_sparse or rows.count <= most:
            values = as_values(encode_columns(table, positions, columns))
            return values.load(kept), rows
        table = MemorySource(table).run_by(runner)
    held = rows.sample(most, generator(0, "held rows"))[0]
    long = StreamedValues.read(table, positions, columns, kept, held)
    if rows.count <= most:
        return DenseValues(long.held.values.view(0, rows.count)), rows
    is_held = np.zeros(rows.count, bool)
    is_held[held] = True
    return long, replace(rows, is_held=is_held)


def row_values(table: Table, values: Any, role: str) -> pl.Series:
    """The named column, or the given values once they are known to match the table's rows."""
    if names_a_column(values):
        return table.series(table.names.index(column_name(values, table.names, role)))
    series = as_series(values, f"The {role}")
    check_alignment(table, values, len(series), role)
    return series


def check_alignment(table: Table, values: Any, length: int, role: str) -> None:
    if length != table.n_rows:
        raise InputError(f"X has {table.n_rows:,} rows but the {role} has {length:,}; give one for each row.")
    index = pandas_index(values)
    if index is not None and table.index is not None and not index.equals(table.index):
        raise InputError(
            f"The pandas index of the {role} differs from that of X, so rows may be mismatched; "
            "align them with .loc[X.index], or pass .to_numpy() if the order is already right."
        )


def _is_column_of(table: Table, series: pl.Series) -> bool:
    return series.name in table.names and table.series(table.names.index(series.name)).equals(series)


def _interpreted(series: pl.Series) -> pl.Series:
    series = infer_meaning(series).convert(series) if series.dtype == pl.String else series
    return series.fill_nan(None) if series.dtype.is_float() else series


def checked_weights(values: pl.Series | np.ndarray) -> np.ndarray:
    series = _interpreted(pl.Series(values))
    if not (series.dtype.is_numeric() or series.dtype == pl.Boolean):
        raise InputError("The weights are not numbers; give a number from 0 up for each row.")
    weights = series.cast(pl.Float64).to_numpy()
    if not np.isfinite(weights).all():
        raise InputError("Some weights are missing or infinite; give a number from 0 up for each row.")
    if (weights < 0).any():
        raise InputError(
            f"{(weights < 0).sum():,} of the weights are negative; give a number from 0 up for each row."
        )
    if not weights.any():
        raise InputError("Every weight is zero; give some rows a positive weight.")
    return weights


def normalised_weights(weights: np.ndarray | None) -> np.ndarray | None:
    """Scaled to a mean of 1; None where all are equal."""
    if weights is None or weights.min() == weights.max():
        return None
    weights = weights / weights.max()
    return weights / weights.mean()


def _usable_rows(
    labels: pl.Series, weights: np.ndarray | None, name: str
) -> tuple[np.ndarray | None, list[Notice]]:
    usable = labels.is_not_null().to_numpy()
    notices = []
    if not usable.all():
        notices.append(
            Notice("missing_target", f"Left out {_rows(~usable)} with no value for {name!r}.", [name])
        )
    if weights is not None and (weightless := usable & _is_negligible(weights, usable)).any():
        notices.append(
            Notice("zero_weight", f"Left out {_rows(weightless)} of weight 0, or too small to count.")
        )
        usable = usable & ~weightless
    if usable.sum() < MIN_ROWS:
        raise InputError(
            f"Too few rows: {_rows(usable)} with a target{'' if weights is None else ' and a weight'}, "
            f"where at least {MIN_ROWS} are needed; add more."
        )
    return None if usable.all() else np.flatnonzero(usable), notices


def _is_negligible(weights: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Beside the largest weight these would be lost in any sum, and their squares would underflow."""
    return weights <= np.finfo(float).eps * weights.max(where=usable, initial=0)


def _rows(marked: np.ndarray) -> str:
    return "1 row" if marked.sum() == 1 else f"{marked.sum():,} rows"


def related_rows(
    count: int, strata: np.ndarray | None, groups: pl.Series | None, time: pl.Series | None
) -> Rows:
    if groups is not None and not groups.dtype.is_integer():
        groups = as_labels(groups)
    if time is not None:
        time = _interpreted(time.cast(pl.String) if time.dtype == pl.Categorical else time)
        if time.dtype == pl.String:
            raise InputError(
                "The times are neither numbers nor dates, so their order is unknown; convert them."
            )
    return Rows(count, strata, _ranks(groups, "group"), _ranks(time, "time"))


def _ranks(series: pl.Series | None, role: str) -> np.ndarray | None:
    if series is None:
        return None
    if series.null_count():
        raise InputError(
            f"The {role} is missing in {_rows(series.is_null().to_numpy())}; fill it in or drop those rows."
        )
    if series.dtype in (pl.Int32, pl.Int64):
        ranks = dense_ranks(series.to_numpy())
    else:
        ranks = series.rank("dense").to_numpy().astype(np.int32) - 1
    if ranks.max() < 1:
        raise InputError(
            f"Every row has the same {role}, so none can be held out; give another {role} column or none."
        )
    return ranks
