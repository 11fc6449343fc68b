"""Checking what the user passed, and finding the columns that the options name."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from featsift.dataset import FeatureGroups, FeatureGroupsLike
from featsift.dataset.resampling import Rows
from featsift.dataset.roles import check_alignment, checked_weights, is_given, related_rows, row_values
from featsift.dataset.targets import target_roles
from featsift.dataset.targets.base import TargetColumns
from featsift.errors import InputError
from featsift.importance.permutation.combined_targets import combined_outcome
from featsift.importance.permutation.model_input import as_model_input
from featsift.importance.permutation.scorers import Outcome
from featsift.tables.containers import Table, as_series, as_table, pandas_index
from featsift.tables.naming import column_name, column_names, names_a_column


class PermutationInputs:
    """The user's table, and the part of it that the model takes. Positions count in the former."""

    def __init__(self, estimator: Any, X: Any, y: Any, sample_weight: Any) -> None:
        self.given = as_model_input(X)
        self.given_names = self.given.names
        self.role_of_name: dict[str, str] = {}  # of the columns that the model does not get
        fitted_names = getattr(estimator, "feature_names_in_", ())
        roles = target_roles(y, None)[0] if isinstance(y, TargetColumns) else {"target": y}
        for role, values in {**roles, "weight": sample_weight}.items():
            if names_a_column(values):
                name = column_name(values, self.given_names, role)
                if name not in fitted_names:
                    self.role_of_name[name] = role
        kept = [position for position, name in enumerate(self.given_names) if name not in self.role_of_name]
        self.names = [self.given_names[position] for position in kept]
        self.table = as_model_input(self.given.select(kept)) if self.role_of_name else self.given
        if isinstance(y, TargetColumns):
            series_of_role = {role: row_values(self._view, given, role) for role, given in roles.items()}
            self.outcome = combined_outcome(y.task, series_of_role, self._weights(sample_weight))
        else:
            self.outcome = Outcome(self._one_for_each_row(y, "y", "target"), self._weights(sample_weight))

    @cached_property
    def _view(self) -> Table:
        return as_table(self.given.X)

    def _one_for_each_row(self, values: Any, argument: str, role: str) -> Any:
        """In the user's own container, since that is what a scorer expects."""
        if values is None:
            return None
        if names_a_column(values):
            return self.given.column(self.given_names.index(column_name(values, self.given_names, role)))
        if not hasattr(values, "shape"):
            values = np.asarray(values)
        n_rows = self.given.n_rows
        if values.shape[:1] != (n_rows,):
            raise InputError(
                f"X has {n_rows:,} rows but {argument} has shape {values.shape}; give a value for each row."
            )
        if pandas_index(values) is not None and pandas_index(self.given.X) is not None:
            check_alignment(self._view, values, n_rows, role)
        return values

    def _weights(self, sample_weight: Any) -> Any:
        values = self._one_for_each_row(sample_weight, "sample_weight", "weight")
        if values is None:
            return None
        series = as_series(values, "The weight")
        numbers = checked_weights(series)
        return values if series.dtype.is_numeric() and len(values.shape) == 1 else numbers

    def related_rows(self, groups: Any, time: Any) -> Rows:
        if not (is_given(groups) or is_given(time)):
            return Rows(self.given.n_rows)
        groups = row_values(self._view, groups, "group") if is_given(groups) else None
        time = row_values(self._view, time, "time") if is_given(time) else None
        return related_rows(self.given.n_rows, None, groups, time)

    def feature_groups(self, given: FeatureGroupsLike | None) -> FeatureGroups:
        return FeatureGroups.create(self.names, given, self._members)

    def wanted_feature_groups(self, columns: Any, feature_groups: FeatureGroups) -> np.ndarray:
        """`columns` holds names, positions or the names of feature groups, or is a mask."""
        if columns is None:
            return np.arange(len(feature_groups.names))
        number_of_name = {name: number for number, name in enumerate(feature_groups.names)}
        number_of_name.update(zip(self.names, feature_groups.of_column.tolist(), strict=True))
        feature_group_names = sorted(set(feature_groups.names) - set(self.names))
        wanted = set()
        for column in self._as_list(columns):
            name = str(column)
            if name not in number_of_name:
                known = self.given_names
                if isinstance(column, str):
                    known = known + feature_group_names
                name = column_name(column, known, "column to score")
                self._refuse_other_role(name, "column to score")
            wanted.add(number_of_name[name])
        if not wanted:
            raise InputError("columns is empty; name the columns to score, or leave it out to score all.")
        return np.array(sorted(wanted))

    def _as_list(self, columns: Any) -> list[Any]:
        if isinstance(columns, Iterable) and not isinstance(columns, str):
            columns = list(columns)
        else:
            columns = [columns]
        is_mask = columns and all(isinstance(column, bool | np.bool_) for column in columns)
        if not is_mask:
            return columns
        if len(columns) != len(self.given_names):
            raise InputError(
                f"X has {len(self.given_names):,} columns but the mask in columns has {len(columns):,}; "
                "give True or False for each."
            )
        return [name for name, is_chosen in zip(self.given_names, columns, strict=True) if is_chosen]

    def _members(self, feature_group: Any) -> list[str]:
        names = column_names(feature_group, self.given_names, "group member")
        for name in names:
            self._refuse_other_role(name, "group member")
        return names

    def _refuse_other_role(self, name: str, role: str) -> None:
        if name in self.role_of_name:
            raise InputError(
                f"The column {name!r} is the {self.role_of_name[name]}, so it cannot be a {role}; "
                "choose one role."
            )
