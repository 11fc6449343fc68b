"""Finding the columns that an option names."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

from featsift.errors import InputError, find_column


def is_position(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def names_a_column(value: Any) -> bool:
    """As against holding a value for each row."""
    return isinstance(value, str) or is_position(value)


def column_name(wanted: Any, table_names: Sequence[str], role: str) -> str:
    """By name, or by position in the user's table. A number that labels a column means that column."""
    if not is_position(wanted) or str(wanted) in table_names:
        return find_column(wanted, table_names, role)
    if not -len(table_names) <= wanted < len(table_names):
        raise InputError(
            f"The {role} is at position {wanted}, but the table has {len(table_names):,} columns; "
            "count from 0, or give its name."
        )
    return table_names[wanted]


def column_names(wanted: Any, table_names: Sequence[str], role: str) -> list[str]:
    """From None, one column or several, without repeats."""
    if wanted is None:
        return []
    if isinstance(wanted, str) or not isinstance(wanted, Iterable):
        wanted = [wanted]
    wanted = list(wanted)
    # Among many, a set spares a search through a wide table for each.
    known = set(table_names) if len(wanted) > 10 else set()
    names = [str(one) if str(one) in known else column_name(one, table_names, role) for one in wanted]
    return list(dict.fromkeys(names))
