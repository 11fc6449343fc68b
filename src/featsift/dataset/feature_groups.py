"""Columns that are scored, shuffled or kept together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from featsift.errors import InputError
from featsift.tables.naming import column_names

# Lists of column names or positions, with or without a name for each list.
FeatureGroupsLike = Mapping[Any, Sequence[Any]] | Sequence[Sequence[Any]]


@dataclass(frozen=True, eq=False)
class FeatureGroups:
    """Each group is one unit and each other column is its own, in order of first column."""

    names: list[str]
    of_column: np.ndarray  # int32

    @classmethod
    def create(
        cls,
        columns: Sequence[str],
        groups: FeatureGroupsLike | None = None,
        find_names: Callable[[Any], list[str]] | None = None,
    ) -> "FeatureGroups":
        """`find_names` reads a group's members where `columns` are not the whole of the user's table."""
        names = list(columns)
        leaders = np.arange(len(columns))
        position_of = {name: position for position, name in enumerate(columns)}
        taken: set[int] = set()
        named = groups.items() if isinstance(groups, Mapping) else [(None, group) for group in groups or ()]
        for name, group in named:
            members = find_names(group) if find_names else column_names(group, columns, "group member")
            positions = sorted(position_of[member] for member in members)
            if not positions:
                raise InputError("A feature group is empty; list its columns or remove it.")
            if shared := taken.intersection(positions):
                raise InputError(
                    f"The column {columns[min(shared)]!r} is in two feature groups; keep it in one."
                )
            taken.update(positions)
            leaders[positions] = positions[0]
            names[positions[0]] = " + ".join(columns[at] for at in positions) if name is None else str(name)
        firsts, of_column = np.unique(leaders, return_inverse=True)
        return cls([names[first] for first in firsts], of_column.astype(np.int32))

    def keep_columns(self, columns: Sequence[str], kept: Sequence[str]) -> "FeatureGroups":
        """The same units over those of `columns` that are `kept`."""
        wanted = set(kept)
        old = self.of_column[[name in wanted for name in columns]].tolist()
        number_of = {unit: number for number, unit in enumerate(dict.fromkeys(old))}
        return FeatureGroups(
            [self.names[unit] for unit in number_of], np.array([number_of[unit] for unit in old], np.int32)
        )

    def members(self) -> list[np.ndarray]:
        """The columns of each unit."""
        return np.split(
            np.argsort(self.of_column, kind="stable"), np.cumsum(np.bincount(self.of_column))[:-1]
        )
