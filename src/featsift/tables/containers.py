"""One view of the containers that users pass: arrays, sparse matrices, and pandas, polars or Arrow tables."""

import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from featsift.errors import InputError, quoted
from featsift.tables.arrow_types import from_pyarrow, is_dictionary, is_pyarrow, without_extension
from featsift.tables.cells.text import unnamed
from featsift.tables.sparse_table import SparseTable


class Table(ABC):
    """Named columns, whatever holds them."""

    names: list[str]
    n_rows: int
    is_number: list[bool]
    library = "polars"  # in which results are returned
    index: Any = None  # pandas only
    has_sparse = False

    @abstractmethod
    def series(self, position: int) -> pl.Series: ...

    @abstractmethod
    def numbers(self, positions: list[int], rows: slice = slice(None)) -> Any:
        """Those numeric columns as a matrix, with NaN for missing. It may be the caller's own memory."""


class HandedOver:
    """A table that its owner gives up. It can be taken once, and is freed when the taker is done."""

    def __init__(self, table: Any) -> None:
        self._held = [table]

    def take(self) -> Any:
        return self._held.pop()


def as_table(X: Any) -> Table:
    if isinstance(X, HandedOver):
        X = X.take()
    if isinstance(X, Table):
        return X
    table = _wrap(X)
    _check_names(table.names)
    return table


def _check_names(names: list[str]) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"More than one column is named {quoted(repeated)}; give each its own name.")
    try:
        "".join(names).encode()
    except UnicodeEncodeError as error:
        broken = next(name for name in names if _valid_text(name) != name)
        raise InputError(f"The name {broken!a} is not valid Unicode; rename that column.") from error


def _wrap(X: Any) -> Table:
    if isinstance(X, SparseTable):
        return _MatrixTable(X.matrix, X.names, X.labels)
    if is_sparse(X):
        return _MatrixTable(X)
    if _is_pandas(X, "DataFrame"):
        return _PandasTable(X)
    if is_dask(X):
        return _wrap(X.compute())
    if isinstance(X, pl.LazyFrame):
        return _PolarsTable(X.collect())
    if isinstance(X, pl.DataFrame):
        return _PolarsTable(X)
    if isinstance(X, dict):
        _check_names([str(name) for name in X])
        columns = [as_series(values, f"The column {name!r}").alias(str(name)) for name, values in X.items()]
        return _PolarsTable(pl.DataFrame(columns))
    if hasattr(X, "__arrow_c_stream__") and hasattr(X, "schema"):
        return _wrap_arrow(X)
    array = _as_array(X)
    if array.dtype.names:
        return _wrap({name: array[name] for name in array.dtype.names})
    if array.ndim != 2:
        raise InputError(f"X has shape {array.shape}; give a table of rows and columns.")
    if array.dtype.kind in "biuf":
        return _MatrixTable(array)
    return _wrap({f"x{position}": column for position, column in enumerate(array.T)})


def _wrap_arrow(X: Any) -> Table:
    if not is_pyarrow(X):
        try:
            return _PolarsTable(pl.DataFrame(X))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            reason = str(error).splitlines()[0][:200]
            raise InputError(f"X could not be read ({reason}); pass pyarrow.table(X) instead.") from error
    import pyarrow as pa

    table = pa.table(X)
    _check_names(table.column_names)
    return _PolarsTable(pl.DataFrame(list(map(_from_arrow, table.columns, table.column_names))), "pyarrow")


def _from_arrow(values: Any, name: str) -> pl.Series:
    series = without_extension(from_pyarrow(values, name))
    return as_categories(series) if is_dictionary(values.type) else series


def _as_array(values: Any) -> np.ndarray:
    if isinstance(values, np.ma.MaskedArray):
        fits_float = values.dtype.kind == "f" or (values.dtype.kind in "iu" and not _has_long(values.data))
        gap: Any = np.nan if fits_float else None
        return np.where(np.ma.getmaskarray(values), gap, values.data)
    array = np.asarray(values)
    # NumPy makes text of a list that mixes text with numbers, and floats of one that mixes integers with NaN.
    is_rounded = isinstance(values, list | tuple) and array.dtype.kind == "f" and _has_long(array)
    return np.asarray(values, object) if array.dtype.kind in "US" or is_rounded else array


def _has_long(numbers: np.ndarray) -> bool:
    """Whether any is past the integers that a float holds exactly."""
    return bool((np.abs(numbers) >= 2.0**53).any())


def is_sparse(X: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(X))


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def _is_pandas(value: Any, *classes: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, name) for name in classes))


def pandas_index(values: Any) -> Any:
    return values.index if _is_pandas(values, "Series", "DataFrame") else None


def as_series(values: Any, role: str) -> pl.Series:
    """One value for each row, from any container."""
    if isinstance(values, pl.Series):
        return without_extension(values)
    if is_dask(values):
        return as_series(values.compute(), role)
    if _is_pandas(values, "Series", "Index", "Categorical"):
        return _from_pandas(sys.modules["pandas"].Series(values))
    if hasattr(values, "columns"):
        table = as_table(values)
        if len(table.names) != 1:
            raise InputError(f"{role} has {len(table.names)} columns; give one at a time.")
        return table.series(0)
    if is_pyarrow(values):
        # A table's column remembers its name, though only privately; polars reads it there too.
        return _from_arrow(values, getattr(values, "_name", None) or "")
    array = _as_array(values.toarray() if is_sparse(values) else values)
    if array.dtype.names:
        raise InputError(
            f"{role} has several fields, as survival data does; give one column of classes or numbers."
        )
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{role} has shape {array.shape}; give one column, with a value for each row.")
    return _from_numpy(array, role)


def _from_numpy(array: np.ndarray, role: str = "A column") -> pl.Series:
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported; split it into real and imaginary columns.")
    if array.dtype.kind in "Mm":
        fine = np.datetime_data(array.dtype)[0] == "ns"
        return pl.Series(array if fine else array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind == "f":
        return pl.Series(array.astype(float_type([array.dtype]), copy=False))
    if array.dtype.kind != "O":
        return pl.Series(array.astype(array.dtype.newbyteorder("="), copy=False))
    return _from_objects(array, role)


def _from_objects(array: np.ndarray, role: str) -> pl.Series:
    """Python objects as the one type that they share, or else as text."""
    pandas = sys.modules.get("pandas")
    gaps = pandas.isna(array) if pandas else [value is None or value != value for value in array]
    items = [None if gap else value for value, gap in zip(array, gaps, strict=True)]
    types = {type(item) for item in items} - {type(None)}
    if types and types <= {bool, np.bool_}:
        return pl.Series([None if item is None else bool(item) for item in items], dtype=pl.Boolean)
    if all(issubclass(kind, Real | Decimal) for kind in types):
        return _from_numbers(items, types, role)
    if any(all(issubclass(kind, moment) for kind in types) for moment in (datetime, date, time, timedelta)):
        return pl.Series(items, strict=False)
    return _from_text([None if item is None else str(item) for item in items])


def _from_numbers(items: list[Any], types: set[type], role: str) -> pl.Series:
    """Integers stay exact, since they may name groups, moments or classes."""
    try:
        floats = pl.Series([None if item is None else float(item) for item in items], dtype=pl.Float64)
    except OverflowError as error:
        raise InputError(
            f"{role} holds a number above 1e308, too large to compute with; "
            "scale it down, or convert it to text if it is a label."
        ) from error
    if not _has_long(floats.to_numpy()) or not all(issubclass(kind, Integral | Decimal) for kind in types):
        return floats
    if floats.is_infinite().any() or any(item != int(item) for item in items if item is not None):
        return floats
    digits = _from_text([None if item is None else str(int(item)) for item in items])
    for dtype in (pl.Int64, pl.UInt64):
        integers = digits.cast(dtype, strict=False)
        if integers.null_count() == digits.null_count():
            return integers
    return digits


def _from_text(items: list[str | None]) -> pl.Series:
    try:
        return pl.Series(items, dtype=pl.String)
    except UnicodeEncodeError:
        return pl.Series([item and _valid_text(item) for item in items], dtype=pl.String)


def _valid_text(text: str) -> str:
    """Python keeps undecodable bytes as lone surrogates. As escapes, different ones stay different."""
    return text.encode(errors="backslashreplace").decode()


def _from_pandas(column: Any) -> pl.Series:
    """Without pyarrow, which pandas does not require."""
    dtype = column.dtype
    name = "" if column.name is None else _valid_text(str(column.name))
    if hasattr(dtype, "pyarrow_dtype"):
        series = _from_arrow(column.array.__arrow_array__(), name)
    elif dtype.name == "category":
        labels = _from_pandas(dtype.categories.to_series())
        codes = pl.Series(column.cat.codes.to_numpy()).cast(pl.Int64).replace(-1, None)
        levels = as_labels(labels)
        categories = pl.Enum(levels.unique(maintain_order=True)) if dtype.ordered else pl.Categorical
        series = levels.gather(codes).cast(categories)
    elif dtype.name.startswith("period"):
        series = _from_numpy(column.dt.to_timestamp().to_numpy())
    elif getattr(dtype, "tz", None) is not None:
        series = _from_numpy(column.dt.tz_localize(None).to_numpy())
    elif isinstance(dtype, np.dtype):
        series = _from_numpy(column.to_numpy(), f"The column {name!r}")
    elif dtype.name in ("str", "string"):
        series = _from_text(column.to_numpy(object, na_value=None).tolist())
    elif dtype.kind in "iu" and hasattr(dtype, "numpy_dtype"):
        series = pl.Series(column.to_numpy(dtype.numpy_dtype, na_value=0, copy=True))
        series = series.scatter(np.flatnonzero(column.isna()), None)
    else:
        series = _from_numpy(column.to_numpy(object))
    return series.alias(name)


def as_labels(series: pl.Series) -> pl.Series:
    """Values as text, with 1.0 written as 1 so that a gap in a column does not rename its levels."""
    series = unnamed(series)
    if series.dtype.is_float():
        return series.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if series.dtype == pl.Boolean:
        return series.cast(pl.String).str.to_titlecase()
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series([None if item is None else str(item) for item in series.to_list()], dtype=pl.String)
    return series.cast(pl.String)


def as_categories(series: pl.Series) -> pl.Series:
    if series.dtype in (pl.Categorical, pl.Enum):
        return series
    return as_labels(series).cast(pl.Categorical).alias(series.name)


def float_type(dtypes: Sequence[Any]) -> type[np.floating]:
    """float32 only where it loses nothing."""
    return np.float32 if all(np.can_cast(dtype, np.float32) for dtype in dtypes) else np.float64


class _MatrixTable(Table):
    """A dense or sparse matrix of numbers, followed by any named label columns."""

    def __init__(self, matrix: Any, names: list[str] | None = None, labels: pl.DataFrame | None = None):
        if matrix.ndim != 2 or matrix.dtype.kind == "c":
            raise InputError("X must be a table of real numbers, with rows and columns.")
        self.n_rows, self._width = matrix.shape
        if is_sparse(matrix):
            from scipy.sparse import csc_array

            matrix = csc_array(matrix)
            if not matrix.has_canonical_format:
                matrix = matrix.copy()
                matrix.sum_duplicates()
        self._matrix = matrix
        self.has_sparse = is_sparse(matrix)
        self._labels = pl.DataFrame() if labels is None else labels
        names = names or [f"x{position}" for position in range(self._width)]
        self.names = [*names, *self._labels.columns]
        self.is_number = [True] * self._width + [False] * self._labels.width

    def series(self, position: int) -> pl.Series:
        if position >= self._width:
            return self._labels.to_series(position - self._width)
        return as_series(self._matrix[:, [position]], "X").rename(self.names[position])

    def numbers(self, positions: list[int], rows: slice = slice(None)) -> Any:
        matrix = self._matrix if rows == slice(None) else self._matrix[rows]
        if positions != list(range(self._width)):
            matrix = matrix[:, positions]
        return matrix.astype(float_type([matrix.dtype]), copy=False)


class _PolarsTable(Table):
    _SMALL = (pl.Float32, pl.Int8, pl.UInt8, pl.Int16, pl.UInt16)

    def __init__(self, frame: pl.DataFrame, library: str = "polars"):
        self.library = library
        self.names = frame.columns
        self.n_rows = frame.height
        self._columns = frame.get_columns()
        self._dtypes = frame.dtypes
        for position, dtype in enumerate(self._dtypes):
            if isinstance(dtype, pl.BaseExtension):
                self._columns[position] = without_extension(self._columns[position])
                self._dtypes[position] = self._columns[position].dtype
        self.is_number = [dtype.is_numeric() for dtype in self._dtypes]

    def series(self, position: int) -> pl.Series:
        return self._columns[position]

    def numbers(self, positions: list[int], rows: slice = slice(None)) -> Any:
        small = all(dtype in self._SMALL for dtype in {self._dtypes[position] for position in positions})
        n_rows = len(range(self.n_rows)[rows])
        matrix = np.empty((n_rows, len(positions)), np.float32 if small else np.float64, order="F")
        for column, position in enumerate(positions):
            values = self._columns[position] if n_rows == self.n_rows else self._columns[position][rows]
            if self._dtypes[position] in (pl.Decimal, pl.Int128, pl.UInt128):  # which NumPy lacks
                values = values.cast(pl.Float64)
            matrix[:, column] = values.to_numpy()
        return matrix


class _PandasTable(Table):
    library = "pandas"

    def __init__(self, frame: Any):
        self._frame = frame
        self.index = frame.index
        self.n_rows = len(frame)
        self.names = [str(name) for name in frame.columns]
        self._dtypes = list(frame.dtypes)
        self.is_number = [dtype.kind in "iuf" for dtype in self._dtypes]
        self.has_sparse = any(getattr(dtype, "fill_value", None) == 0 for dtype in set(self._dtypes))

    def series(self, position: int) -> pl.Series:
        return _from_pandas(self._frame.iloc[:, position])

    def numbers(self, positions: list[int], rows: slice = slice(None)) -> Any:
        frame = self._frame.iloc[rows]
        if positions != list(range(len(self.names))):
            frame = frame.iloc[:, positions]
        dtypes = {self._dtypes[position] for position in positions}
        if all(isinstance(dtype, np.dtype) for dtype in dtypes):
            return frame.to_numpy(float_type(list(dtypes)))
        if all(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes):
            return _MatrixTable(frame.sparse.to_coo()).numbers(list(range(len(positions))))
        return frame.to_numpy(np.float64, na_value=np.nan)
