"""Copies of the user's table with values moved between rows, in the container that the model expects."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from featsift.errors import InputError

# For some columns, the row of the table that each row of a copy takes its value from.
Moves = Mapping[int, np.ndarray]


class ModelInput(ABC):
    """The user's table as it was given. One subclass for each kind of container."""

    library = "polars"  # in which results are returned

    def __init__(self, X: Any) -> None:
        self.X = X
        self.n_rows, self.n_columns = X.shape

    @property
    def names(self) -> list[str]:
        return [f"x{position}" for position in range(self.n_columns)]

    @property
    def n_bytes(self) -> int:
        return 8 * self.n_rows * self.n_columns

    @abstractmethod
    def take(self, rows: np.ndarray) -> Any:
        """A copy of those rows."""

    @abstractmethod
    def column(self, position: int) -> Any:
        """Its value for each row."""

    def select(self, positions: list[int]) -> Any:
        """A table of those columns."""
        return self.X[:, positions]

    def copy(self, times: int = 1) -> Any:
        """One that may be written to, and that holds the rows so many times over."""
        return self.take(np.tile(np.arange(self.n_rows), times))

    @abstractmethod
    def is_intact(self, copy: Any) -> bool:
        """Whether `copy()` is still as it was made."""

    @abstractmethod
    def moved(self, copy: Any, moves: Moves) -> AbstractContextManager[Any]:
        """A context that gives `copy` with those moves, and leaves it as it was."""

    @abstractmethod
    def mix(self, rows: np.ndarray, draw_of_column: np.ndarray) -> Any:
        """From several draws of rows, a table whose columns each hold `rows[draw_of_column[column]]`."""


def as_model_input(X: Any) -> ModelInput:
    if hasattr(X, "iloc") and X.ndim == 2:
        table: ModelInput = _PandasInput(X)
    elif sparse.issparse(X) and X.ndim == 2:
        table = _SparseInput(X)
    elif nw.dependencies.is_into_dataframe(X):
        table = _FrameInput(X)
    else:
        try:
            table = _ArrayInput(check_array(X, ensure_all_finite=False, dtype=None))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"X must be a table of rows and columns, as the model takes it. {error}"
            ) from error
    if not table.n_rows or not table.n_columns:
        raise InputError(f"X has shape {X.shape}; give at least one row and one column.")
    return table


class _ArrayInput(ModelInput):
    @property
    def n_bytes(self) -> int:
        return self.X.nbytes

    def take(self, rows: np.ndarray) -> Any:
        return self.X[rows]

    def column(self, position: int) -> Any:
        return self.X[:, position]

    def is_intact(self, copy: Any) -> bool:
        # NaN differs from itself. This also finds it among objects, which `np.isnan` refuses.
        both_missing = (copy != copy) & (self.X != self.X)
        return bool(((copy == self.X) | both_missing).all())

    @contextmanager
    def moved(self, copy: Any, moves: Moves) -> Iterator[Any]:
        before = {column: copy[:, column].copy() for column in moves}
        for column, rows in moves.items():
            copy[:, column] = before[column][rows]
        yield copy
        for column, values in before.items():
            copy[:, column] = values

    def mix(self, rows: np.ndarray, draw_of_column: np.ndarray) -> Any:
        return np.ascontiguousarray(self.X[rows.T[:, draw_of_column], np.arange(self.n_columns)])


class _StoredCells(NamedTuple):
    values: np.ndarray
    rows: np.ndarray
    columns: np.ndarray


def _cells_in_columns(matrix: Any, is_wanted: np.ndarray) -> _StoredCells:
    cells = matrix.tocoo()
    kept = is_wanted[cells.col]
    return _StoredCells(cells.data[kept], cells.row[kept], cells.col[kept])


class _SparseInput(ModelInput):
    def __init__(self, X: Any) -> None:
        X = X.tocsr()
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        super().__init__(X)

    @property
    def n_bytes(self) -> int:
        return self.X.data.nbytes + self.X.indices.nbytes

    def take(self, rows: np.ndarray) -> Any:
        return self.X[rows]

    def column(self, position: int) -> Any:
        return self.X[:, [position]].toarray()[:, 0]

    def is_intact(self, copy: Any) -> bool:
        return np.array_equal(copy.data, self.X.data, equal_nan=True)

    @contextmanager
    def moved(self, copy: Any, moves: Moves) -> Iterator[Any]:
        moved_columns = self.X[:, list(moves)].tocsc()
        is_kept = np.ones(self.n_columns, bool)
        is_kept[list(moves)] = False
        cells = [_cells_in_columns(copy, is_kept)]
        for position, (column, rows) in enumerate(moves.items()):
            part = moved_columns[:, [position]].tocsr()[rows].tocoo()
            cells.append(_StoredCells(part.data, part.row, np.full_like(part.col, column)))
        yield self._from_cells(cells, copy.shape[0])

    def mix(self, rows: np.ndarray, draw_of_column: np.ndarray) -> Any:
        cells = [
            _cells_in_columns(self.X[chosen], draw_of_column == draw) for draw, chosen in enumerate(rows)
        ]
        return self._from_cells(cells, rows.shape[1])

    def _from_cells(self, cells: list[_StoredCells], n_rows: int) -> Any:
        """Not by arithmetic, which would drop stored zeros: XGBoost tells them from absent cells."""
        values = np.concatenate([part.values for part in cells])
        rows = np.concatenate([part.rows for part in cells])
        columns = np.concatenate([part.columns for part in cells])
        return type(self.X)((values, (rows, columns)), shape=(n_rows, self.n_columns))


class _PandasInput(ModelInput):
    library = "pandas"

    @property
    def names(self) -> list[str]:
        return [str(name) for name in self.X.columns]

    @property
    def n_bytes(self) -> int:
        return self.n_rows * sum(getattr(dtype, "itemsize", 8) for dtype in self.X.dtypes)

    def take(self, rows: np.ndarray) -> Any:
        # Taking every row in order may return a view.
        return self.X.take(rows).copy()

    def copy(self, times: int = 1) -> Any:
        return self.X.copy() if times == 1 else super().copy(times).reset_index(drop=True)

    def column(self, position: int) -> Any:
        return self.X.iloc[:, position]

    def select(self, positions: list[int]) -> Any:
        return self.X.iloc[:, positions]

    def is_intact(self, copy: Any) -> bool:
        return copy.equals(self.X)

    @contextmanager
    def moved(self, copy: Any, moves: Moves) -> Iterator[Any]:
        frame = copy.copy(deep=False)
        for column, rows in moves.items():
            frame.isetitem(column, self.X.iloc[:, column].take(rows).set_axis(frame.index))
        yield frame

    def mix(self, rows: np.ndarray, draw_of_column: np.ndarray) -> Any:
        import pandas

        index = self.X.index[rows[0]]
        parts = [
            self.X.take(chosen).iloc[:, draw_of_column == draw].set_axis(index)
            for draw, chosen in enumerate(rows)
        ]
        order_in_parts = np.argsort(draw_of_column, kind="stable")
        return pandas.concat(parts, axis=1).iloc[:, np.argsort(order_in_parts)]


class _FrameInput(ModelInput):
    """polars and Arrow tables, which never change in place."""

    def __init__(self, X: Any) -> None:
        super().__init__(X)
        self.frame = nw.from_native(X, eager_only=True)
        self.library = "pyarrow" if self.frame.implementation.is_pyarrow() else "polars"

    @property
    def names(self) -> list[str]:
        return self.frame.columns

    def take(self, rows: np.ndarray) -> Any:
        return self.frame[rows].to_native()

    def column(self, position: int) -> Any:
        return self.frame[:, position].to_numpy()

    def select(self, positions: list[int]) -> Any:
        return self.frame[:, positions].to_native()

    def is_intact(self, copy: Any) -> bool:
        return True

    @contextmanager
    def moved(self, copy: Any, moves: Moves) -> Iterator[Any]:
        columns = [self.frame[:, column][rows] for column, rows in moves.items()]
        yield nw.from_native(copy, eager_only=True).with_columns(columns).to_native()

    def mix(self, rows: np.ndarray, draw_of_column: np.ndarray) -> Any:
        parts = [self.frame[chosen] for chosen in rows]
        columns = {name: parts[draw][name] for name, draw in zip(self.names, draw_of_column, strict=True)}
        return nw.from_dict(columns).to_native()
