"""Columns that are scored, shuffled or kept together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from featsift.errors import InputError, find_column

# Lists of column names or positions, with or without a name for each list.
FeatureGroups = Mapping[Any, Sequence[Any]] | Sequence[Sequence[Any]]


@dataclass(frozen=True, eq=False)
class Units:
    """Each group is one unit and each other column is its own, in order of first column."""

    names: list[str]
    of_column: np.ndarray  # int32

    @classmethod
    def create(cls, columns: Sequence[str], groups: FeatureGroups | None = None) -> "Units":
        names = list(columns)
        leaders = np.arange(len(columns))
        position_of = {name: position for position, name in enumerate(columns)}
        taken: set[int] = set()
        named = groups.items() if isinstance(groups, Mapping) else [(None, group) for group in groups or ()]
        for name, group in named:
            members = [group] if isinstance(group, str | Integral) else group
            positions = sorted({_position(member, columns, position_of) for member in members})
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

    def keep_columns(self, columns: Sequence[str], kept: Sequence[str]) -> "Units":
        """The same units over those of `columns` that are `kept`."""
        wanted = set(kept)
        old = self.of_column[[name in wanted for name in columns]].tolist()
        number_of = {unit: number for number, unit in enumerate(dict.fromkeys(old))}
        return Units(
            [self.names[unit] for unit in number_of], np.array([number_of[unit] for unit in old], np.int32)
        )

    def members(self) -> list[np.ndarray]:
        """The columns of each unit."""
        return np.split(
            np.argsort(self.of_column, kind="stable"), np.cumsum(np.bincount(self.of_column))[:-1]
        )


def _position(member: Any, columns: Sequence[str], position_of: dict[str, int]) -> int:
    if str(member) in position_of:
        return position_of[str(member)]
    if isinstance(member, Integral) and 0 <= int(member) < len(columns):
        return int(member)
    return position_of[find_column(member, columns, "feature group's column")]
