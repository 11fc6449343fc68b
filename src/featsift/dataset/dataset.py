"""The encoded table that every method works on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from featsift.dataset.binning.bins import Binned, bin_features
from featsift.dataset.binning.streamed import StreamedBinned
from featsift.dataset.columns import Column
from featsift.dataset.feature_groups import FeatureGroups, FeatureGroupsLike
from featsift.dataset.resampling import Rows, Split
from featsift.dataset.resampling.splits import make_splits
from featsift.dataset.roles import target_weights
from featsift.dataset.targets import Target
from featsift.dataset.values import SparseValues, StreamedValues, Values
from featsift.errors import InputError
from featsift.results.records import Exclusion, Notice
from featsift.runtime.parallel import Runner
from featsift.tables.naming import column_names


class RecurringGroups(NamedTuple):
    """A column, such as a shop, whose values in later rows may be either new or known."""

    column: str
    codes: np.ndarray
    are_held_out: bool  # whether the analysis takes them for groups


@dataclass(kw_only=True, eq=False)
class Dataset:
    """A column is what the user named; a feature is a column of `values`. A date has several.

    Work whose cost grows with the rows should take `sample(...)` before it touches `values`.
    """

    columns: list[Column]
    values: Values
    target: Target
    weights: np.ndarray | None  # positive, with a mean of about 1; None where all are equal
    rows: Rows
    # How it relates to the user's table.
    input_rows: np.ndarray | None = None  # where each row was, if some are left out
    n_input_rows: int = 0
    target_codes: tuple[float, ...] = ()  # numbers such as -999 that stood for a missing target
    input_names: list[str] = field(default_factory=list)
    column_labels: dict[str, str] = field(default_factory=dict)  # what the file says of its columns
    # For each role that was given, such as "weight" or "event": its column's name, or "" if it has none.
    role_names: dict[str, str] = field(default_factory=dict)
    declined_roles: tuple[str, ...] = ()  # of "group" and "time", those that are not to be looked for
    recurring_groups: RecurringGroups | None = None  # subsets of the rows have none
    excluded: list[Exclusion] = field(default_factory=list)
    carried: list[str] = field(default_factory=list)  # columns that travel with the rows, not for training
    frame_library: str = "polars"
    notices: list[Notice] = field(default_factory=list)  # on all that was done to it so far
    _binned: Binned | None = None

    @property
    def n_rows(self) -> int:
        return self.rows.count

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.values, SparseValues)

    @property
    def is_streamed(self) -> bool:
        return isinstance(self.values, StreamedValues)

    @property
    def row_weights(self) -> np.ndarray:
        """`weights`, or a 1 for each row."""
        return np.ones(self.n_rows) if self.weights is None else self.weights

    @property
    def has_given_weights(self) -> bool:
        """As against none, or only the target's own."""
        return self.weights is not None and (self.target.own_weights is None or "weight" in self.role_names)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def feature_levels(self) -> np.ndarray:
        """The number of levels of each feature, 0 for a quantity."""
        return np.array([levels for column in self.columns for levels in column.feature_levels], np.int32)

    @cached_property
    def column_of_feature(self) -> np.ndarray:
        widths = [column.n_features for column in self.columns]
        return np.repeat(np.arange(len(widths), dtype=np.int32), widths)

    @cached_property
    def first_feature(self) -> np.ndarray:
        """Of each column: the column itself, or a date's trend."""
        return np.searchsorted(self.column_of_feature, np.arange(len(self.columns)))

    def feature(self, feature: int) -> np.ndarray:
        """One feature's values as dense float64."""
        return self.values.dense([feature])[0]

    def missing_shares(self) -> np.ndarray:
        """Of each column."""
        return self.values.missing_counts()[self.first_feature] / self.n_rows

    def binned(self, runner: Runner | None = None) -> Binned:
        """The one-byte codes that trees use. They are made once, and inherited by subsets."""
        if self._binned is not None:
            return self._binned
        if isinstance(self.values, StreamedValues):
            self._binned = StreamedBinned.encode(self.values)
        else:
            self._binned = bin_features(self.values.matrix, self.feature_levels, runner or Runner())
        return self._binned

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

    def feature_groups(self, given: FeatureGroupsLike | None) -> FeatureGroups:
        return FeatureGroups.create(self.names, given, lambda group: self.scored_names(group, "group member"))

    def splits(self, cv: Any, seed: int) -> list[Split]:
        """From a count (None is 5), a scikit-learn splitter, or pairs of rows of the user's table."""
        rows = self.rows
        if hasattr(cv, "split") and "time" not in self.role_names:
            # A splitter is shown the rows in order of time, which only a time that the user named may change.
            rows = replace(rows, time=None)
        y = self.target.values if self.target.strata is None else self.target.strata
        return make_splits(cv, rows, y, self.input_rows, self.n_input_rows, seed)

    def with_notice(self, notice: Notice) -> "Dataset":
        return replace(self, notices=[*self.notices, notice])

    def with_target(self, target: Target) -> "Dataset":
        """Another target for the same rows, which brings its own weights and strata."""
        if target is self.target:
            return self
        weights = self.weights
        if target.own_weights is not self.target.own_weights:
            own_weights = self.target.own_weights
            weights = target_weights(
                weights if own_weights is None else self.row_weights / own_weights, target
            )
        # The held rows of a streamed table were drawn by stratum, and samples of them must undo that.
        rows = self.rows if self.is_streamed else replace(self.rows, strata=target.strata)
        return replace(self, target=target, weights=weights, rows=rows)

    def with_values(self, values: Values) -> "Dataset":
        """Other values of the same shape, which trees will bin afresh."""
        return replace(self, values=values, _binned=None)

    def keep_columns(self, columns: Sequence[int] | np.ndarray) -> "Dataset":
        """Only those columns, in input order."""
        features = np.flatnonzero(np.isin(self.column_of_feature, columns))
        if len(features) == len(self.column_of_feature):
            return self
        return replace(
            self,
            columns=[self.columns[column] for column in np.unique(np.asarray(columns, np.int64))],
            values=self.values.keep_features(features),
            _binned=None if self._binned is None else self._binned.keep_features(features),
        )

    def take(self, rows: np.ndarray) -> "Dataset":
        """Of a streamed table, many rows stay streamed; a few cost a pass over it, unless they are held."""
        return self._with_rows(rows, self.values.take(rows))

    def sample(self, most: int, rng: np.random.Generator, purpose: str | None = None) -> "Dataset":
        """In memory: all rows if they are at most `most`, otherwise about that many with rare classes kept.

        Where rows are left out, a notice says how many `purpose`, such as "The Lasso", used. A streamed
        table gives rows that it holds, even if those are somewhat fewer, and is read again only for a much
        larger sample.
        """
        if self.n_rows <= most:
            return self.loaded()
        rows, class_factors = self.rows.sample(most, rng, prefer_held=True)
        sample = self._with_rows(rows, self.values.load(rows))
        sample.weights = reweighted(sample.weights, class_factors)
        if purpose is not None:
            sample.notices = [*self.notices, sampling_notice(purpose, sample.n_rows, self.n_rows)]
        return sample

    def sample_of_columns(self, columns: Sequence[int], most: int, rng: np.random.Generator) -> "Dataset":
        """`keep_columns` and `sample`, in whichever order copies less."""
        n_features = np.count_nonzero(np.isin(self.column_of_feature, columns))
        if self.is_streamed or n_features * self.n_rows <= self.values.shape[1] * most:
            return self.keep_columns(columns).sample(most, rng)
        return self.sample(most, rng).keep_columns(columns)

    def loaded(self) -> "Dataset":
        """With every row in memory, for which a streamed table may have no room."""
        if not self.is_streamed:
            return self
        rows = np.arange(self.n_rows)
        return self._with_rows(rows, self.values.load(rows))

    def held(self) -> "Dataset":
        """Itself; or of a streamed table, the rows whose values are at hand, with no weights to undo that."""
        if self.rows.is_held is None:
            return self
        return self.take(np.flatnonzero(self.rows.is_held))

    def held_for_sampling(self) -> "Dataset":
        """Itself; or a streamed table's held rows, weighted to stand for all, and still not in memory.

        Nothing in it grows with the table, so tasks that draw their own samples can take it anywhere.
        """
        if self.rows.is_held is None or not isinstance(self.values, StreamedValues):
            return self
        self.binned()
        rows = np.flatnonzero(self.rows.is_held)
        held = self._with_rows(rows, self.values.held_only(rows))
        held.weights = reweighted(held.weights, self.rows.class_factors(rows))
        return held

    def held_codes(self) -> Binned:
        """Those of `held()`, without a copy of its values."""
        if self.rows.is_held is None:
            return self.binned()
        return self.binned().take(np.flatnonzero(self.rows.is_held))

    def _with_rows(self, rows: np.ndarray, values: Values) -> "Dataset":
        related = self.rows.take(rows)
        if related.is_held is not None and not isinstance(values, StreamedValues):
            related = replace(related, is_held=None)
        if isinstance(self._binned, StreamedBinned):
            binned: Binned | None = self._binned.take_with_values(rows, values)
        else:
            binned = None if self._binned is None else self._binned.take(rows)
        part = replace(
            self,
            values=values,
            target=self.target.take(rows),
            weights=None if self.weights is None else self.weights[rows],
            rows=related,
            recurring_groups=None,
            input_rows=rows if self.input_rows is None else self.input_rows[rows],
            _binned=binned,
        )
        # The columns are the same, and these cost a step of Python for each.
        part.feature_levels, part.column_of_feature = self.feature_levels, self.column_of_feature
        return part


def sampling_notice(purpose: str, n_used: int, n_rows: int) -> Notice:
    return Notice("rows_sampled", f"{purpose} used {n_used:,} of the {n_rows:,} rows.")


def reweighted(weights: np.ndarray | None, class_factors: np.ndarray | None) -> np.ndarray | None:
    """The weights of sampled rows, with the factors by which `Rows.sample` restores each class's share."""
    if class_factors is None:
        return weights
    weights = class_factors if weights is None else class_factors * weights
    return weights / weights.mean()
