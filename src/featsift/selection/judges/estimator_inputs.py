"""The forms in which the user's estimator can be given the table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any, Protocol

import numpy as np
import polars as pl
from scipy import sparse

from featsift.dataset import Dataset
from featsift.dataset.columns import Column

MOST_INDICATORS = 32


class Inputs(Protocol):
    """Learnt on a fold's training rows."""

    @property
    def features(self) -> np.ndarray:
        """The feature behind each of the estimator's inputs; -1 for a blank one."""

    def of(self, matrix: Any) -> Any:
        """What the estimator is given for these rows of the features."""


@dataclass(frozen=True)
class InputForm:
    library: str | None  # "pandas" or "polars" for a table with names and categories; None for a matrix
    keeps_gaps: bool  # otherwise they hold the training rows' median, or commonest level
    # For an estimator that counts on every column, by name or by position: all that the user gave. Those
    # that are out of a set are then blank, with one value in every row.
    all_columns: Sequence[Column] | None = None

    def learn(self, train: Dataset) -> Inputs:
        if train.is_sparse:
            position_of = {name: position for position, name in enumerate(train.names)}
            columns = self.all_columns or train.columns
            return _SparseInputs(np.array([position_of.get(column.name, -1) for column in columns]))
        fills = None if self.keeps_gaps else _typical_values(train)
        if self.library is None:
            return _MatrixInputs.create(train, fills)
        if self.all_columns is None:
            return _NamedInputs.create(train, self.library, train.columns, fills)
        # The further features of a date or a text would shift the positions.
        columns = [replace(column, parts=column.parts[:1], words=()) for column in self.all_columns]
        return _NamedInputs.create(train, self.library, columns, fills)


def named_forms(all_columns: Sequence[Column]) -> Iterator[InputForm]:
    """From the most like the user's own table. More estimators take pandas than polars."""
    library = "pandas" if find_spec("pandas") else "polars"
    for keeps_gaps in True, False:
        yield InputForm(library, keeps_gaps)
        yield InputForm(library, keeps_gaps, all_columns)


def _feature_labels(column: Column) -> list[str]:
    """Words go by number, since some estimators refuse names with punctuation."""
    words = [f"word{number}" for number in range(len(column.words))]
    return [*column.parts, *words] or [""]


def _typical_values(train: Dataset) -> np.ndarray:
    matrix = train.values.matrix
    typical = np.ma.filled(np.ma.median(np.ma.masked_invalid(matrix), axis=0), 0)
    for feature in np.flatnonzero(train.feature_levels).tolist():
        typical[feature] = _level_counts(train, feature).argmax()
    return typical


def _level_counts(dataset: Dataset, feature: int) -> np.ndarray:
    levels = dataset.feature(feature)
    return np.bincount(
        levels[np.isfinite(levels)].astype(np.int64), minlength=dataset.feature_levels[feature]
    )


def _filled(matrix: np.ndarray, fills: np.ndarray | None) -> np.ndarray:
    """Infinities count as gaps."""
    return np.where(np.isfinite(matrix), matrix, np.nan if fills is None else fills)


@dataclass(frozen=True, eq=False)
class _SparseInputs:
    features: np.ndarray

    def of(self, matrix: Any) -> Any:
        # Feature -1, a blank, takes the empty column at the end.
        empty = sparse.csc_array((matrix.shape[0], 1), dtype=matrix.dtype)
        return sparse.hstack([matrix, empty], "csc")[:, self.features].tocsr()


@dataclass(frozen=True, eq=False)
class _MatrixInputs:
    """Quantities as they are, and a category's commonest levels as indicators."""

    features: np.ndarray
    levels: np.ndarray  # -1 for a quantity
    fills: np.ndarray | None

    @classmethod
    def create(cls, train: Dataset, fills: np.ndarray | None) -> "_MatrixInputs":
        features, levels = [], []
        for feature, n_levels in enumerate(train.feature_levels):
            shown = [-1]
            if n_levels > 2:
                shown = np.argsort(-_level_counts(train, feature), kind="stable")[:MOST_INDICATORS].tolist()
            features += [feature] * len(shown)
            levels += shown
        return cls(np.array(features), np.array(levels), None if fills is None else fills[features])

    def of(self, matrix: np.ndarray) -> np.ndarray:
        inputs, is_level = matrix[:, self.features], self.levels >= 0
        inputs[:, is_level] = inputs[:, is_level] == self.levels[is_level]
        return _filled(inputs, self.fills)


@dataclass(frozen=True, eq=False)
class _NamedInputs:
    """The user's names and categories. A date is its seconds since 1970, followed by its other parts.

    A column of sentences is followed by a 0 or 1 for each of its words.
    """

    features: np.ndarray
    names: list[str]
    levels: list[tuple[str, ...]]  # empty for numbers
    library: str
    fills: np.ndarray | None

    @classmethod
    def create(
        cls, train: Dataset, library: str, columns: Sequence[Column], fills: np.ndarray | None
    ) -> "_NamedInputs":
        feature_of = {}
        for column, feature in zip(train.columns, train.first_feature, strict=True):
            # Where the target is its changes over time, so is a quantity: that is its second feature.
            first = feature + 1 if column.filtered and not column.levels else feature
            for offset, part in enumerate(_feature_labels(column)):
                feature_of[column.name, part] = first + offset
        features, names, levels = [], [], []
        for column in columns:
            is_boolean = {level.lower() for level in column.levels} == {"false", "true"}
            for offset, part in enumerate(_feature_labels(column)):
                features.append(feature_of.get((column.name, part), -1))
                names.append(f"{column.name}_{part}" if offset > 0 else column.name)
                levels.append(() if is_boolean or offset > 0 else column.levels)
        return cls(np.array(features), names, levels, library, fills)

    def of(self, matrix: np.ndarray) -> Any:
        numbers = np.where(self.features >= 0, _filled(matrix, self.fills)[:, self.features], 0)
        codes = {}
        for position, levels in enumerate(self.levels):
            if levels:
                codes[position] = np.nan_to_num(numbers[:, position], nan=-1).astype(np.int64)
        if self.library == "pandas":
            import pandas as pd

            frame = pd.DataFrame(numbers, columns=self.names)
            for position, own in codes.items():
                frame[self.names[position]] = pd.Categorical.from_codes(own, self.levels[position])
            return frame
        categories = []
        for position, own in codes.items():
            # Code -1, a gap, takes the last entry.
            labels = pl.Series(
                self.names[position], [*self.levels[position], None], pl.Enum(self.levels[position])
            )
            categories.append(labels.gather(own))
        return pl.DataFrame(numbers, self.names, orient="row").with_columns(categories)
