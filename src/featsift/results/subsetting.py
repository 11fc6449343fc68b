"""Cutting a user's table down to some of its columns."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np

from featsift.errors import InputError, quoted
from featsift.runtime.forking import survives_fork


def take_named(X: Any, names: Sequence[str], n_columns: int) -> Any:
    """Those columns, in the same kind of table. An array must have at least `n_columns`."""
    if isinstance(X, dict):
        labels = list(X)
        return {labels[position]: X[labels[position]] for position in _positions(labels, names)}
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.DataFrame | nw.LazyFrame):
        return take_positions(X, _positions(frame.collect_schema().names(), names))
    if hasattr(X, "columns"):
        return _take_from_file_table(X, names)
    if not hasattr(X, "shape"):
        X = np.asarray(X)
    if X.ndim != 2 or X.shape[1] < n_columns:
        raise InputError(f"X has shape {X.shape}; give an array with all {n_columns:,} columns, in order.")
    return take_positions(X, _positions([f"x{position}" for position in range(X.shape[1])], names))


def take_positions(X: Any, positions: list[int]) -> Any:
    """With no positions, the table still has its rows."""
    frame = nw.from_native(X, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        # Not every format of sparse matrix can be sliced.
        if hasattr(X, "format") and X.format not in ("csr", "csc"):
            X = X.tocsr()
        return X[:, positions]
    if frame.implementation.is_pandas():
        return X.iloc[:, positions]
    if frame.implementation.is_polars():
        return _take_from_polars(X, positions)
    labels = frame.collect_schema().names()
    if positions:
        return frame.select([labels[position] for position in positions]).to_native()
    return frame.drop(labels).to_native()


@survives_fork
def _take_from_polars(X: Any, positions: list[int]) -> Any:
    import polars.selectors as selectors

    # Selecting nothing would lose the rows, and a name such as `^c$` would be read as a pattern.
    if not positions:
        return X.drop(selectors.all())
    return X.select(selectors.by_index(positions))


@survives_fork
def _take_from_file_table(X: Any, names: Sequence[str]) -> Any:
    """What `read_table` gives for svmlight, and `scan_table` for any file."""
    _positions(X.columns, names)
    if hasattr(X, "drop"):
        return X.drop(*set(X.columns).difference(names))
    return X[list(names)]


def _positions(labels: Sequence[Any], names: Sequence[str]) -> list[int]:
    """A result holds names as text, while pandas also labels columns with numbers and tuples."""
    position_of = {str(label): position for position, label in enumerate(labels)}
    missing = [name for name in names if name not in position_of]
    if missing:
        raise InputError(f"X lacks {quoted(missing)}; give a table with the columns that were kept.")
    return [position_of[name] for name in names]
