"""A set of any size, from the best sets of some sizes."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

Member = TypeVar("Member", bound=Hashable)


def best_columns(
    sets: Sequence[Sequence[Member]], size: int, feature_group_of: Mapping[Member, Hashable]
) -> list[Member]:
    """The largest set that fits, filled up with the most important columns of the larger ones.

    `sets` ascend in size, and each lists its most important column first. A column that is not in
    `feature_group_of` is alone. Feature groups are taken whole, so fewer than `size` columns may come back.
    """
    fitting = [columns for columns in sets if len(columns) <= size]
    chosen = dict.fromkeys(fitting[-1] if fitting else [])
    members: dict[Hashable, list[Member]] = {}
    for column, feature_group in feature_group_of.items():
        members.setdefault(feature_group, []).append(column)
    for columns in sets[len(fitting) :]:
        for column in columns:
            if len(chosen) == size:
                break
            together = members[feature_group_of[column]] if column in feature_group_of else [column]
            if column not in chosen and len(chosen) + len(together) <= size:
                chosen.update(dict.fromkeys(together))
    return list(chosen)
