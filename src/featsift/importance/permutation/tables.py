"""Copies of the user's table with values moved between rows, in the container that the model expects."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from featsift.errors import InputError

# For some columns, the row of the table that each row of a copy takes its value from.
Moves = Mapping[int, np.ndarray]


class ModelInput(ABC):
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
    def moved(self, copy: Any, moves: Moves) -> Any:
        """A context that gives `copy` with those moves, and leaves it as it was."""

    @abstractmethod
    def mix(self, rows: np.ndarray, way_of_column: np.ndarray) -> Any:
        """A table in which each column holds its values of `rows[way_of_column[column]]`."""


def as_model_input(X: Any) -> ModelInput:
    if hasattr(X, "iloc") and X.ndim == 2:
        table: ModelInput = _Pandas(X)
    elif sparse.issparse(X) and X.ndim == 2:
        table = _Sparse(X)
    elif nw.dependencies.is_into_dataframe(X):
        table = _Frame(X)
    else:
        try:
            table = _Array(check_array(X, ensure_all_finite=False, dtype=None))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"X must be a table of rows and columns, as the model takes it. {error}"
            ) from error
    if not table.n_rows or not table.n_columns:
        raise InputError(f"X has shape {X.shape}; give at least one row and one column.")
    return table


class _Array(ModelInput):
    @property
    def n_bytes(self) -> int:
        return self.X.nbytes

    def take(self, rows: np.ndarray) -> Any:
        return self.X[rows]

    def column(self, position: int) -> Any:
        return self.X[:, position]

    def is_intact(self, copy: Any) -> bool:
        return not ((copy != self.X) & ((copy == copy) | (self.X == self.X))).any()

    @contextmanager
    def moved(self, copy: Any, moves: Moves) -> Iterator[Any]:
        before = {column: copy[:, column].copy() for column in moves}
        for column, rows in moves.items():
            copy[:, column] = before[column][rows]
        yield copy
        for column, values in before.items():
            copy[:, column] = values

    def mix(self, rows: np.ndarray, way_of_column: np.ndarray) -> Any:
        return np.ascontiguousarray(self.X[rows.T[:, way_of_column], np.arange(self.n_columns)])


class _Sparse(ModelInput):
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
        columns = np.array(list(moves))
        chosen = self.X[:, columns].tocsc()
        parts = [chosen[:, [at]].tocsr()[rows].tocoo() for at, rows in enumerate(moves.values())]
        is_kept = np.ones(self.n_columns, bool)
        is_kept[columns] = False
        own = copy.tocoo()
        kept = is_kept[own.col]
        cells = [
            (part.data, part.row, np.full_like(part.col, to)) for part, to in zip(parts, columns, strict=True)
        ]
        yield self._from_cells([(own.data[kept], own.row[kept], own.col[kept]), *cells], copy.shape[0])

    def mix(self, rows: np.ndarray, way_of_column: np.ndarray) -> Any:
        cells = []
        for way, chosen in enumerate(rows):
            part = self.X[chosen].tocoo()
            kept = way_of_column[part.col] == way
            cells.append((part.data[kept], part.row[kept], part.col[kept]))
        return self._from_cells(cells, rows.shape[1])

    def _from_cells(self, cells: list[Any], n_rows: int) -> Any:
        """Not by arithmetic, which would drop stored zeros: XGBoost tells them from absent cells."""
        values, rows, columns = map(np.concatenate, zip(*cells, strict=True))
        return type(self.X)((values, (rows, columns)), shape=(n_rows, self.n_columns))


class _Pandas(ModelInput):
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

    def mix(self, rows: np.ndarray, way_of_column: np.ndarray) -> Any:
        import pandas

        index = self.X.index[rows[0]]
        parts = [
            self.X.take(chosen).iloc[:, way_of_column == way].set_axis(index)
            for way, chosen in enumerate(rows)
        ]
        return pandas.concat(parts, axis=1).iloc[:, np.argsort(np.argsort(way_of_column, kind="stable"))]


class _Frame(ModelInput):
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

    def mix(self, rows: np.ndarray, way_of_column: np.ndarray) -> Any:
        parts = [self.frame[chosen] for chosen in rows]
        columns = {name: parts[way][name] for name, way in zip(self.names, way_of_column, strict=True)}
        return nw.from_dict(columns).to_native()
