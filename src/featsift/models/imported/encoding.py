"""From a model's input to codes: a value's rank among the thresholds that the model tests."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from featsift.dataset.binning.codes import Codes, SparseCodes
from featsift.models.imported.models import Unsupported
from featsift.runtime.jit import kernel
from featsift.runtime.parallel import spans

# Sparse input gets dense codes, which are faster to read, while they take no more than this.
DENSE_CODE_BYTES = 2**23


def column_names(X: Any) -> list[Any] | None:
    """None unless it is a data frame."""
    if hasattr(X, "iloc") and X.ndim == 2:
        return list(X.columns)
    return nw.from_native(X, eager_only=True).columns if nw.dependencies.is_into_dataframe(X) else None


def require_fitted_order(fitted: Any, X: Any) -> None:
    """For what we read by position, but which may itself look its columns up by name."""
    names, fitted_names = column_names(X), getattr(fitted, "feature_names_in_", None)
    if names is not None and fitted_names is not None and names != list(fitted_names):
        raise Unsupported("the columns are not those of its fit, in the same order")


def as_numbers(X: Any, dtype: Any = np.float64, levels: Mapping[int, Sequence[Any]] | None = None) -> Any:
    """A dense or sparse matrix. A column with `levels` becomes positions in them, and NaN for any other."""
    if sparse.issparse(X):
        return X.astype(dtype, copy=False)
    if isinstance(X, np.ndarray):
        return np.asarray(X, dtype)
    if hasattr(X, "iloc"):
        return _pandas_numbers(X, dtype, levels or {})
    return _frame_numbers(X, dtype, levels or {})


def _pandas_numbers(X: Any, dtype: Any, levels: Mapping[int, Sequence[Any]]) -> np.ndarray:
    X = X.copy(deep=False)
    for position, known in levels.items():
        codes = X.iloc[:, position].cat.set_categories(known).cat.codes.to_numpy()
        X.isetitem(position, np.where(codes < 0, np.nan, codes))
    if not all(isinstance(kind, np.dtype) for kind in set(X.dtypes)):
        X = X.astype(np.float64)  # turns pandas' own missing value into NaN
    return X.to_numpy(dtype)


def _frame_numbers(X: Any, dtype: Any, levels: Mapping[int, Sequence[Any]]) -> np.ndarray:
    frame = nw.from_native(X, eager_only=True)
    columns = list(frame.iter_columns())
    for position, known in levels.items():
        text = columns[position].cast(nw.String)
        columns[position] = text.replace_strict(list(known), range(len(known)), default=None)
    return np.array([column.cast(nw.Float64).to_numpy() for column in columns], dtype).T


@dataclass(frozen=True, eq=False)
class ThresholdEncoder:
    """A number's code is the count of its feature's cuts below it, so `code <= i` means `x <= cuts[i]`.

    A categorical feature's cuts are the levels that some split names; their codes count from 1, any other
    level is 0, and a missing one comes last.
    """

    read: Callable[[Any], Any]  # the input as the library sees it: a matrix, in its precision
    columns: np.ndarray  # of that matrix, one for each feature
    cuts: np.ndarray
    cut_starts: np.ndarray
    is_categorical: np.ndarray
    missing_values: np.ndarray  # for each feature, a number that also stands for missing, or NaN
    absent_value: float  # of the cells that a sparse matrix leaves out

    @property
    def dtype(self) -> type[np.unsignedinteger]:
        return np.uint16 if np.diff(self.cut_starts).max(initial=0) < 2**16 - 2 else np.uint32

    @property
    def missing_code(self) -> int:
        return min(np.iinfo(self.dtype).max, np.iinfo(np.int32).max)

    def __call__(self, X: Any) -> Codes:
        if sparse.issparse(X):
            return self._encode_sparse(sparse.csc_array(self.read(X))[:, self.columns])
        n_rows, n_columns = X.shape
        codes = np.empty((len(self.columns), n_rows), self.dtype)
        # In blocks, since reading may copy the table.
        block_rows = max(2**18 // n_columns, n_rows // 32, 1)
        for rows in spans(n_rows, block_rows):
            block = self.read(X.iloc[rows] if hasattr(X, "iloc") else X[rows]).T[self.columns]
            starts = np.arange(len(block) + 1) * block.shape[1]
            codes[:, rows] = self._encode(block.ravel(), starts).reshape(block.shape)
        return codes

    def _encode_sparse(self, matrix: Any) -> Codes:
        matrix.sum_duplicates()
        n_rows, n_features = matrix.shape
        starts = matrix.indptr.astype(np.int64)
        stored = self._encode(matrix.data, starts)
        absent = self._encode(np.full(n_features, self.absent_value), np.arange(n_features + 1))
        if n_rows * n_features * stored.itemsize > max(DENSE_CODE_BYTES, matrix.data.nbytes):
            return SparseCodes(starts, matrix.indices.astype(np.uint32), stored, absent)
        codes = np.repeat(absent[:, None], n_rows, axis=1)
        codes[np.repeat(np.arange(n_features), np.diff(starts)), matrix.indices] = stored
        return codes

    def _encode(self, values: np.ndarray, starts: np.ndarray) -> np.ndarray:
        codes = np.empty(len(values), self.dtype)
        _rank_values(
            values.astype(np.float64, copy=False),
            starts,
            self.cuts,
            self.cut_starts,
            self.is_categorical,
            self.missing_values,
            self.missing_code,
            codes,
        )
        return codes


@kernel
def _rank_values(
    values: np.ndarray,
    starts: np.ndarray,
    cuts: np.ndarray,
    cut_starts: np.ndarray,
    is_categorical: np.ndarray,
    missing_values: np.ndarray,
    missing_code: int,
    codes: np.ndarray,
) -> None:
    """Write the code of each value. Those of a feature lie from `starts[feature]` to the next start."""
    positions = np.empty(256, np.uint32)  # in `cuts`, for a block of values
    for feature in range(len(starts) - 1):
        first_cut = cut_starts[feature]
        n_cuts = cut_starts[feature + 1] - first_cut
        is_level = is_categorical[feature]  # a level is a value's whole part
        end = starts[feature + 1]
        for start in range(starts[feature], end, len(positions)):
            count = len(positions) if start + len(positions) < end else end - start
            for offset in range(count):
                positions[offset] = first_cut
            # The binary searches run in step, and multiply where a branch would be mispredicted.
            size = n_cuts
            while size > 1:
                half = size >> 1
                for offset in range(count):
                    value = values[np.uint64(start + offset)]
                    cut = cuts[np.uint64(positions[offset] + half - 1)]
                    positions[offset] += half * (cut < (np.trunc(value) if is_level else value))
                size -= half
            for offset in range(count):
                value = values[np.uint64(start + offset)]
                position = positions[offset]
                if is_level:
                    is_named = n_cuts > 0 and cuts[position] == np.trunc(value)
                    code = position - first_cut + 1 if is_named else 0
                    code_if_missing = n_cuts + 1
                else:
                    code = position - first_cut + (cuts[position] < value)
                    code_if_missing = missing_code
                is_missing = (value != value) | (value == missing_values[feature])
                codes[np.uint64(start + offset)] = code_if_missing if is_missing else code
