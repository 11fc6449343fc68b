"""The encoded table that every method works on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from featsift.dataset.binning.bins import Binned, bin_features
from featsift.dataset.binning.streamed import StreamedBinned
from featsift.dataset.columns import Column
from featsift.dataset.feature_groups import FeatureGroups, FeatureGroupsLike
from featsift.dataset.resampling import Rows, Split
from featsift.dataset.targets.reading import Target
from featsift.dataset.values.streamed import StreamedValues
from featsift.dataset.values.streamed import take_rows as take_rows
from featsift.errors import InputError
from featsift.results.records import Exclusion, Notice
from featsift.runtime.parallel import Runner, spans
from featsift.runtime.randomness import generator
from featsift.tables.containers import is_sparse
from featsift.tables.naming import column_names


@dataclass(kw_only=True, eq=False)
class Dataset:
    """A column is what the user named; a feature is a column of `values`. A date has several.

    Work whose cost grows with the rows should take `sample(...)` before it touches `values`.
    """

    columns: list[Column]
    # Rows by features: float32 or float64, dense in any order or SciPy CSC. NaN is missing, and there
    # may be infinities. Categories are level numbers. It may be the caller's memory: never write to it.
    # In a long table it is `StreamedValues`, which reads the rows when they are asked for.
    values: Any
    target: Target
    weights: np.ndarray | None  # positive, with a mean of about 1
    rows: Rows
    input_rows: np.ndarray | None = None  # where each row was in the user's table, if some are left out
    n_input_rows: int = 0
    input_names: list[str] = field(default_factory=list)  # every column of the user's table
    # For each of "weight", "group" and "time" that was given: its column's name, or "" if it has none.
    role_names: dict[str, str] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    excluded: list[Exclusion] = field(default_factory=list)
    carried: list[str] = field(default_factory=list)  # columns that travel with the rows, not for training
    frame_library: str = "polars"
    _binned: Binned | None = None

    @property
    def n_rows(self) -> int:
        return self.rows.count

    @property
    def is_sparse(self) -> bool:
        return is_sparse(self.values)

    @property
    def is_streamed(self) -> bool:
        return isinstance(self.values, StreamedValues)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def feature_levels(self) -> np.ndarray:
        """The number of levels of each feature, 0 for a quantity."""
        return np.array([levels for column in self.columns for levels in column.feature_levels], np.int32)

    @cached_property
    def column_of_feature(self) -> np.ndarray:
        widths = [len(column.parts) or 1 + column.filtered for column in self.columns]
        return np.repeat(np.arange(len(widths), dtype=np.int32), widths)

    @cached_property
    def first_feature(self) -> np.ndarray:
        """Of each column: the column itself, or a date's trend."""
        return np.searchsorted(self.column_of_feature, np.arange(len(self.columns)))

    def scored_names(self, wanted: Any, role: str) -> list[str]:
        """The columns that an option names, none of which may have another role."""
        names = column_names(wanted, self.input_names, role)
        for name in names:
            if name not in self._name_set:
                reasons = {exclusion.name: exclusion.reason for exclusion in self.excluded}
                raise InputError(
                    f"The column {name!r} is {reasons.get(name, 'the target')}, so it cannot be a {role}; "
                    "choose one role."
                )
        return names

    @cached_property
    def _name_set(self) -> set[str]:
        return set(self.names)

    def units(self, groups: FeatureGroupsLike | None) -> FeatureGroups:
        """Each of the user's feature groups, and each column that is in none."""
        return FeatureGroups.create(
            self.names, groups, lambda group: self.scored_names(group, "group member")
        )

    def feature(self, feature: int) -> np.ndarray:
        """One feature's values as dense float64."""
        values = self.values[:, [feature]].toarray()[:, 0] if self.is_sparse else self.values[:, feature]
        return np.asarray(values, np.float64)

    def missing_shares(self) -> np.ndarray:
        """Of each column."""
        if self.is_sparse:
            gaps = (
                np.searchsorted(self.values.indptr, np.flatnonzero(np.isnan(self.values.data)), "right") - 1
            )
            counts = np.bincount(gaps, minlength=self.values.shape[1])
        elif self.is_streamed:
            counts = self.values.summary.n_missing
        else:
            blocks = spans(self.n_rows, max(1, 2**22 // self.values.shape[1]))
            counts = np.sum([np.isnan(self.values[rows]).sum(0) for rows in blocks], axis=0)
        return counts[self.first_feature] / self.n_rows

    def binned(self, runner: Runner | None = None) -> Binned:
        """The one-byte codes that trees use. They are made once, and inherited by subsets."""
        if self._binned is None and self.is_streamed:
            self._binned = StreamedBinned.encode(self.values, self.values.source.runner)
        elif self._binned is None:
            self._binned = bin_features(self.values, self.feature_levels, runner or Runner())
        return self._binned

    def take(self, rows: np.ndarray) -> "Dataset":
        """Of a long table, many rows are a view; a few cost a pass over it, unless they are held."""
        return self._with_rows(
            rows, self.values.take(rows) if self.is_streamed else take_rows(self.values, rows)
        )

    def _with_rows(self, rows: np.ndarray, values: Any) -> "Dataset":
        related = self.rows.take(rows)
        if related.is_held is not None and not isinstance(values, StreamedValues):
            related = replace(related, is_held=None)
        part = replace(
            self,
            values=values,
            target=self.target.take(rows),
            weights=None if self.weights is None else self.weights[rows],
            rows=related,
            input_rows=rows if self.input_rows is None else self.input_rows[rows],
            _binned=None if self._binned is None else self._binned.take(rows),
        )
        # The columns are the same, and these cost a step of Python for each.
        part.feature_levels, part.column_of_feature = self.feature_levels, self.column_of_feature
        return part

    def sample(self, most: int, rng: np.random.Generator) -> "Dataset":
        """All rows if they are at most `most`; otherwise about that many, with rare classes kept.

        Its `values` are always a real matrix. A long table gives rows that it holds, even if those are
        somewhat fewer, and is read again only for a much larger sample.
        """
        if self.n_rows <= most and not self.is_streamed:
            return self
        rows, factors = self.rows.sample(most, rng, prefer_held=True)
        sample = self._with_rows(rows, take_rows(self.values, rows))
        sample.weights = reweighted(sample.weights, factors)
        return sample

    def loaded(self) -> "Dataset":
        """With `values` as a real matrix, which for a long table may not fit in memory."""
        return self._with_rows(np.arange(self.n_rows), np.asarray(self.values)) if self.is_streamed else self

    def held(self) -> "Dataset":
        """Itself; or of a long table, all the rows whose values are at hand, with no weights to undo that."""
        return self if self.rows.is_held is None else self.take(np.flatnonzero(self.rows.is_held))

    def held_codes(self) -> Binned:
        """Those of `held()`, without a copy of its values."""
        marks = self.rows.is_held
        return self.binned() if marks is None else self.binned().take(np.flatnonzero(marks))

    def keep_columns(self, columns: Sequence[int] | np.ndarray) -> "Dataset":
        """Only those columns, in input order."""
        features = np.flatnonzero(np.isin(self.column_of_feature, columns))
        if len(features) == len(self.column_of_feature):
            return self
        return replace(
            self,
            columns=[self.columns[column] for column in np.unique(np.asarray(columns, np.int64))],
            values=self.values.keep_features(features) if self.is_streamed else self.values[:, features],
            _binned=None if self._binned is None else self._binned.keep_features(features),
        )

    def splits(self, cv: Any, seed: int) -> list[Split]:
        """From a count (None is 5), a scikit-learn splitter, or pairs of rows of the user's table."""
        if cv is None or isinstance(cv, Integral):
            if cv is not None and int(cv) < 2:
                raise InputError(f"cv is {cv}; give at least 2 folds.")
            return self.rows.folds(int(cv or 5), generator(seed, "folds"))
        if hasattr(cv, "split") and not isinstance(cv, str):
            # Splitters for time series take the rows' order for their order in time.
            time, groups = self.rows.time, self.rows.groups
            order = np.arange(self.n_rows) if time is None else np.argsort(time, kind="stable")
            try:
                found = cv.split(
                    order[:, None], self.target.values[order], None if groups is None else groups[order]
                )
                splits = [(order[train], order[test]) for train, test in found]
            except (ValueError, TypeError, IndexError) as error:
                remedy = "give groups=" if groups is None and "groups" in str(error) else "give another cv"
                raise InputError(
                    f"{type(cv).__name__} cannot split these rows; {remedy}. It said: {error}"
                ) from error
        else:
            splits = self._own_rows(cv)
        if not splits or any(len(train) < 2 or len(test) == 0 for train, test in splits):
            raise InputError("cv must give at least one split, each with training rows and held-out rows.")
        return [(np.sort(train), np.sort(test)) for train, test in splits]

    def _own_rows(self, pairs: Any) -> list[Split]:
        position = np.full(max(self.n_input_rows, self.n_rows), -1)
        position[slice(None) if self.input_rows is None else self.input_rows] = np.arange(self.n_rows)
        try:
            found = [(position[train], position[test]) for train, test in pairs]
        except (TypeError, ValueError, IndexError) as error:
            raise InputError(
                "cv must be a number of folds, a splitter, or pairs of row positions."
            ) from error
        return [(train[train >= 0], test[test >= 0]) for train, test in found]


def reweighted(weights: np.ndarray | None, factors: np.ndarray | None) -> np.ndarray | None:
    """The weights of sampled rows, with the factors by which `Rows.sample` restores each class's share."""
    if factors is None:
        return weights
    weights = factors if weights is None else factors * weights
    return weights / weights.mean()
