"""The columns that are not scored but describe the rows: the target, weights, groups and times."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from featsift.dataset.resampling import Rows
from featsift.dataset.resampling.rows import dense_ranks
from featsift.dataset.targets import Target
from featsift.errors import InputError, counted
from featsift.tables.cells import infer_meaning
from featsift.tables.cells.text import unnamed
from featsift.tables.containers import Table, as_labels, as_series, pandas_index
from featsift.tables.naming import column_name, names_a_column


@dataclass(frozen=True, eq=False)
class Role:
    cells: pl.Series
    name: str  # empty if it was given as bare values
    is_column: bool  # of the user's table, in which case it is not scored

    @classmethod
    def find(cls, table: Table, given: Any, role: str, is_scored_too: bool = False) -> "Role":
        """`given` holds a value for each row, or names a column.

        With `is_scored_too`, a column that is passed by value stays among the columns.
        """
        series = row_values(table, given, role)
        name = series.name
        if names_a_column(given):
            return cls(unnamed(series), name, is_column=True)
        if is_scored_too or name not in table.names:
            return cls(unnamed(series), name, is_column=False)
        # A series may have the name of a column without being it, as `1 / X.size` has.
        is_column = table.series(table.names.index(name)).equals(series)
        return cls(unnamed(series), name if is_column else "", is_column)


def is_given(values: Any) -> bool:
    """False, like None, gives no groups or times."""
    return values is not None and values is not False


def holds_dates(cells: pl.Series) -> bool:
    if cells.dtype == pl.Categorical:
        cells = cells.cast(pl.String)
    return _interpreted(cells.head(1_000)).dtype in (pl.Date, pl.Datetime)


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


def target_weights(weights: np.ndarray | None, target: Target) -> np.ndarray | None:
    """The user's weights times the target's own, normalised."""
    if target.own_weights is None:
        return normalised_weights(weights)
    own_weights = target.own_weights / target.own_weights.max()
    return normalised_weights(own_weights if weights is None else weights / weights.max() * own_weights)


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
            f"The {role} is missing in {counted(series.null_count(), 'row')}; fill it in or drop those rows."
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


def _interpreted(series: pl.Series) -> pl.Series:
    """Text as the numbers or dates that it holds, and NaN as null."""
    if series.dtype == pl.String:
        series = infer_meaning(series).convert(series)
    return series.fill_nan(None) if series.dtype.is_float() else series
