"""Whether `y` holds several targets, and which they are."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from featsift.dataset.roles import check_alignment, row_values
from featsift.dataset.targets import target_roles
from featsift.errors import InputError
from featsift.tables.containers import Table, as_table, is_dask, is_sparse
from featsift.tables.naming import column_name, names_a_column


class ListedTarget(NamedTuple):
    name: str
    y: Any  # as it would be given alone
    columns: list[str]  # those of the table that it is made of


def may_be_several(y: Any) -> bool:
    """As far as can be told without the table. A list may hold names, or a label for each row."""
    if isinstance(y, list | tuple | Mapping) or _is_array_of_names(y):
        return True
    if hasattr(y, "columns"):
        return len(y.columns) > 1
    shape: tuple[int, ...] = () if is_dask(y) else getattr(y, "shape", ())
    return len(shape) == 2 and shape[1] > 1


def split_targets(table: Table, y: Any) -> list[ListedTarget]:
    """The targets that `y` lists or holds as columns. Empty if `y` has one label for each row."""
    if isinstance(y, Mapping):
        targets = [_listed(table, member, str(key), is_renamed=True) for key, member in y.items()]
    elif _is_matrix(table, y):
        targets = _columns_of(table, y)
    elif _is_list_of_targets(table, y):
        targets = [_listed(table, member, f"y{position}") for position, member in enumerate(y)]
    else:
        return []
    if not targets:
        raise InputError("There is no target; give y, or the name of its column.")
    return _without_repeats(targets)


def for_each_target(option: Any, names: Sequence[str], subject: str) -> list[Any]:
    """An option that holds for all targets, or is a dict for some of them."""
    if not isinstance(option, Mapping):
        return [option] * len(names)
    by_name = {column_name(str(key), names, f"target with a {subject}"): one for key, one in option.items()}
    return [by_name.get(name) for name in names]


def _is_array_of_names(y: Any) -> bool:
    """Such as `frame.columns[-2:]`."""
    if isinstance(y, np.ndarray):
        return y.ndim == 1 and y.dtype.kind in "OU"
    return type(y).__name__ == "Index"


def _is_matrix(table: Table, y: Any) -> bool:
    if isinstance(y, list | tuple):
        return len(y) == table.n_rows and isinstance(y[0], list | tuple | np.ndarray) and np.ndim(y[0]) == 1
    return not _is_array_of_names(y)


def _is_list_of_targets(table: Table, y: Any) -> bool:
    """Labels of the wrong length are not taken for names, so that they get the error that they deserve."""
    if len(y) == table.n_rows:
        return False
    if len(y) == 0 or not all(np.isscalar(member) or member is None for member in y):
        return True
    if all(isinstance(member, str) and member in table.names for member in y):
        return True
    return len(y) <= len(table.names) and all(map(names_a_column, y)) and len(set(y)) == len(y)


def _columns_of(table: Table, y: Any) -> list[ListedTarget]:
    has_names = hasattr(y, "columns")
    if isinstance(y, list | tuple) and len({np.shape(row) for row in y}) > 1:
        raise InputError("The rows of y differ in length; give each row a value or a gap for every target.")
    own = as_table(y.toarray() if is_sparse(y) else y)
    check_alignment(table, y, own.n_rows, "target")
    targets = []
    for position, name in enumerate(own.names):
        if not has_names:
            name = f"y{position}" if len(own.names) > 1 else "y"
        targets.append(ListedTarget(name, own.series(position).alias(name), []))
    return targets


def _listed(table: Table, member: Any, default_name: str, is_renamed: bool = False) -> ListedTarget:
    """A column of the table keeps its name, by which a test table or another file must be able to give it."""
    roles, task = target_roles(member, None)
    if task is None and not names_a_column(member):
        series = row_values(table, member, "target")
        name = default_name if is_renamed else series.name or default_name
        return ListedTarget(name, series.alias(name), [])
    named = {role: given for role, given in roles.items() if names_a_column(given)}
    columns = {role: column_name(given, table.names, role) for role, given in named.items()}
    own_name = None if is_renamed else getattr(roles["target"], "name", None)
    name = columns.get("target") or own_name or default_name
    return ListedTarget(str(name), member, list(columns.values()))


def _without_repeats(targets: list[ListedTarget]) -> list[ListedTarget]:
    """A column that is named twice is one target."""
    by_name: dict[str, ListedTarget] = {}
    for target in targets:
        first = by_name.setdefault(target.name, target)
        is_same_column = names_a_column(first.y) and names_a_column(target.y)
        if first is not target and not is_same_column:
            raise InputError(
                f"More than one target is named {target.name!r}; give each its own column or name."
            )
    return list(by_name.values())
