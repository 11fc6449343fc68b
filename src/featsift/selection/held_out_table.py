"""The user's test table, encoded exactly as the training table was."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from featsift.dataset import Dataset
from featsift.dataset.columns import encode_columns
from featsift.dataset.containers import as_labels, as_table, is_sparse
from featsift.dataset.dataset import take_rows
from featsift.dataset.preparing import checked_weights, normalised_weights, related_rows, row_values
from featsift.dataset.target import Target, interpret_target
from featsift.errors import InputError, quoted
from featsift.results import Notice

LEAST_ROWS = 2


def encode_test(test: Any, like: Dataset, roles: dict[str, Any]) -> Dataset:
    """`test` holds the target column, or is an (X, y) pair. `roles` may name its weight, group and time."""
    is_pair = isinstance(test, tuple | list) and len(test) == 2
    table = as_table(test[0] if is_pair else test)
    position_of = {name: at for at, name in enumerate(table.names)}
    if not is_pair and like.target.name not in position_of:
        raise InputError(
            f"The test table has no column {like.target.name!r}; the proof needs the target, so add it, or "
            "give a pair (X, y)."
        )
    if missing := [name for name in like.names if name not in position_of]:
        raise InputError(f"The test table lacks {quoted(missing)}; give it the training table's columns.")
    numbers = _target_values(
        row_values(table, test[1] if is_pair else like.target.name, "target"), like.target
    )
    named = {
        role: table.series(position_of[name])
        for role, name in roles.items()
        if isinstance(name, str) and name in position_of
    }
    weights = checked_weights(named["weight"]) if "weight" in named else np.ones(table.n_rows)
    rows = np.flatnonzero(np.isfinite(numbers) & (weights > 0))
    if len(rows) < LEAST_ROWS:
        raise InputError(
            f"The test table has {len(rows)} of its {table.n_rows:,} rows with a value of "
            f"{like.target.name!r} like those in training; give it more, with the same labels."
        )
    values = encode_columns(table, [position_of[name] for name in like.names], like.columns)
    if is_sparse(values) != like.is_sparse:
        values = sparse.csc_array(values) if like.is_sparse else values.toarray()
    target = replace(like.target, values=numbers[rows].astype(like.target.values.dtype))
    usable = {role: series.gather(rows) for role, series in named.items()}
    varying = {role: series for role, series in usable.items() if series.n_unique() > 1}
    message = (
        f"Left out {table.n_rows - len(rows):,} of the {table.n_rows:,} test rows, which have no target, a "
        "class that training lacks, or no weight."
    )
    return replace(
        like,
        values=take_rows(values, rows),
        target=target,
        weights=normalised_weights(weights[rows]),
        rows=related_rows(
            len(rows), target.values if target.classes else None, varying.get("group"), varying.get("time")
        ),
        input_rows=None,
        notices=[Notice("test_rows_left_out", message)] if len(rows) < table.n_rows else [],
        _binned=None,
    )


def _target_values(series: pl.Series, like: Target) -> np.ndarray:
    """As floats, with NaN where there is none that training knows."""
    series = interpret_target(series, like.task)
    if like.classes:
        series = as_labels(series).cast(pl.Enum(like.classes), strict=False).to_physical()
    elif not (series.dtype.is_numeric() or series.dtype == pl.Boolean):
        raise InputError(
            f"The test table's {like.name!r} does not hold numbers; give it the same kind of target."
        )
    return series.cast(pl.Float64).to_numpy()
