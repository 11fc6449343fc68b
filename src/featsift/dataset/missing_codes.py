"""Find the missing-value codes of an encoded table, whatever held it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from featsift.dataset.columns import Column
from featsift.dataset.values import DenseValues, StreamedValues, Values
from featsift.tables.cells.missing_codes import Codes, find_codes, may_hold_codes, settle_codes


def find_column_codes(values: Values, columns: Sequence[Column]) -> dict[str, Codes]:
    """By name, for the columns of numbers that hold any. A streamed table is not read again for this."""
    lowest, highest = _extremes(values)
    candidates = np.flatnonzero(may_hold_codes(lowest, highest)).tolist()
    if not candidates:
        return {}
    column_of_feature = [column for column in columns for _ in range(column.n_features)]
    found = {}
    for feature in candidates:
        column = column_of_feature[feature]
        if column.kind != "numeric":
            continue
        if isinstance(values, StreamedValues):
            held = values.keep_features(np.array([feature])).spaced_rows(values.shape[0]).dense([0])[0]
            cells = np.append(held, np.setdiff1d([lowest[feature], highest[feature]], held))
        else:
            cells = values.dense([feature])[0]
        found[column.name] = find_codes(cells)
    return settle_codes(found)


def _extremes(values: Values) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(values, StreamedValues):
        return values.summary.low, values.summary.high
    matrix = values.matrix
    if isinstance(values, DenseValues):
        return np.fmin.reduce(matrix), np.fmax.reduce(matrix)
    lowest = np.zeros(values.shape[1])
    highest = np.zeros(values.shape[1])
    filled = np.flatnonzero(np.diff(matrix.indptr))
    lowest[filled] = np.fmin.reduceat(matrix.data, matrix.indptr[filled])
    highest[filled] = np.fmax.reduceat(matrix.data, matrix.indptr[filled])
    return lowest, highest


def with_codes(columns: list[Column], codes: Mapping[str, tuple[float, ...]]) -> list[Column]:
    """Columns that read these codes as missing, now and in later rows."""
    if not codes:
        return columns
    return [
        replace(column, missing_codes=codes[column.name]) if column.name in codes else column
        for column in columns
    ]


def certain_codes(found: Mapping[str, Codes]) -> dict[str, tuple[float, ...]]:
    return {name: codes.certain for name, codes in found.items() if codes.certain}
