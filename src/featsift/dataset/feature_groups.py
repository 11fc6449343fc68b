"""Columns that are scored, shuffled or kept together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from featsift.errors import InputError
from featsift.tables.naming import column_names

# Lists of column names or positions, with or without a name for each list.
FeatureGroupsLike = Mapping[Any, Sequence[Any]] | Sequence[Sequence[Any]]


@dataclass(frozen=True, eq=False)
class FeatureGroups:
    """Every column is in exactly one. A column that the user did not group is a feature group by itself."""

    names: list[str]
    of_column: np.ndarray  # int32

    @classmethod
    def create(
        cls,
        columns: Sequence[str],
        given: FeatureGroupsLike | None = None,
        find_names: Callable[[Any], list[str]] | None = None,
    ) -> "FeatureGroups":
        """In order of first column. `find_names` reads members if the user's table is wider."""
        position_of = {name: position for position, name in enumerate(columns)}
        # Each feature group is known by its first column.
        first_member, names = np.arange(len(columns)), list(columns)
        grouped: set[int] = set()
        for name, listed in _named_lists(given):
            members = find_names(listed) if find_names else column_names(listed, columns, "group member")
            positions = sorted(position_of[member] for member in members)
            if not positions:
                raise InputError("A feature group is empty; list its columns or remove it.")
            if not grouped.isdisjoint(positions):
                repeated = columns[min(grouped.intersection(positions))]
                raise InputError(f"The column {repeated!r} is in two feature groups; keep it in one.")
            grouped.update(positions)
            first_member[positions] = positions[0]
            names[positions[0]] = name or " + ".join(columns[position] for position in positions)
        firsts, of_column = np.unique(first_member, return_inverse=True)
        return cls([names[first] for first in firsts], of_column.astype(np.int32))

    @cached_property
    def is_grouped(self) -> np.ndarray:
        """For each column, whether others share its feature group."""
        return np.bincount(self.of_column)[self.of_column] > 1

    def keep_columns(self, columns: Sequence[str], kept: Sequence[str]) -> "FeatureGroups":
        """The same feature groups over those of `columns` that are `kept`."""
        wanted = set(kept)
        old_numbers = self.of_column[[name in wanted for name in columns]].tolist()
        new_number = {old: new for new, old in enumerate(dict.fromkeys(old_numbers))}
        names = [self.names[old] for old in new_number]
        return FeatureGroups(names, np.array([new_number[old] for old in old_numbers], np.int32))

    def members(self) -> list[np.ndarray]:
        """The columns of each feature group."""
        ends = np.cumsum(np.bincount(self.of_column))
        return np.split(np.argsort(self.of_column, kind="stable"), ends[:-1])


def _named_lists(given: FeatureGroupsLike | None) -> list[tuple[str, Any]]:
    """A list without a name has an empty one."""
    if given is None:
        return []
    if isinstance(given, Mapping):
        return [(str(name), members) for name, members in given.items()]
    return [("", members) for members in given]
