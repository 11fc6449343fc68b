"""The user's test table, encoded exactly as the training table was."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from featsift.dataset import Dataset
from featsift.dataset.columns import encode_columns
from featsift.dataset.loading import as_source
from featsift.dataset.roles import checked_weights, related_rows, row_values, target_weights
from featsift.dataset.targets import Target, target_roles
from featsift.dataset.targets.cells import read_cells
from featsift.dataset.values import as_values
from featsift.errors import InputError, matching_name, quoted
from featsift.results import Notice
from featsift.runtime.parallel import Runner
from featsift.tables.cells.missing_codes import without_codes
from featsift.tables.cells.text import unnamed
from featsift.tables.containers import as_table, is_sparse
from featsift.tables.source import Source

LEAST_ROWS = 2


def encode_test(test: Any, like: Dataset, runner: Runner) -> Dataset:
    """`test` holds the target column, or is an (X, y) pair. Weights, groups and times are found by name."""
    is_pair = isinstance(test, tuple | list) and len(test) == 2
    wanted = [] if is_pair else [like.target.name]
    table = as_table(as_source(test[0] if is_pair else test, runner, wanted)[0])
    if isinstance(table, Source):
        table = table.collect()
    position_of = _positions(table.names, [like.target.name, *like.names, *like.role_names.values()])
    if not is_pair and like.target.name not in position_of:
        raise InputError(
            f"The test table has no column {like.target.name!r}; the proof needs the target, so add it, or "
            "give a pair (X, y)."
        )
    missing = [name for name in like.names if name not in position_of]
    if missing:
        raise InputError(f"The test table lacks {quoted(missing)}; give it the training table's columns.")
    named = {
        role: unnamed(table.series(position_of[name]))
        for role, name in like.role_names.items()
        if name in position_of
    }
    if is_pair:
        given, _ = target_roles(test[1], like.target.task)
        named |= {role: unnamed(row_values(table, values, role)) for role, values in given.items()}
    else:
        named["target"] = unnamed(table.series(position_of[like.target.name]))
    target = _test_target(named, like)
    weights = checked_weights(named["weight"]) if "weight" in named else np.ones(table.n_rows)
    rows = np.flatnonzero(np.isfinite(target.values) & (weights > 0))
    if len(rows) < LEAST_ROWS:
        raise InputError(
            f"The test table has {len(rows)} of its {table.n_rows:,} rows with a value of "
            f"{like.target.name!r} like those in training; give it more, with the same labels."
        )
    values = encode_columns(table, [position_of[name] for name in like.names], like.columns)
    if is_sparse(values) != like.is_sparse:
        values = sparse.csc_array(values) if like.is_sparse else values.toarray()
    target = target.take(rows)
    target = replace(target, values=target.values.astype(like.target.values.dtype))
    usable = {role: series.gather(rows) for role, series in named.items()}
    varying = {role: series for role, series in usable.items() if series.n_unique() > 1}
    message = (
        f"Left out {table.n_rows - len(rows):,} of the {table.n_rows:,} test rows, which have no target, a "
        "class that training lacks, or no weight."
    )
    notices = [Notice("test_rows_left_out", message)] if len(rows) < table.n_rows else []
    notices += [_role_notice(role, name) for role, name in like.role_names.items() if role not in named]
    return replace(
        like,
        values=as_values(values).take(rows),
        target=target,
        weights=target_weights(weights[rows], target),
        rows=related_rows(len(rows), target.strata, varying.get("group"), varying.get("time")),
        input_rows=None,
        notices=notices,
        _binned=None,
    )


def _test_target(named: dict[str, pl.Series], like: Dataset) -> Target:
    """With NaN for the value of each row that cannot be used."""
    parts = {}
    for role in like.target.part_roles:
        if role in like.role_names:
            if role not in named:
                raise InputError(
                    f"The test table lacks the target's {role}; give it that column, or give a pair (X, y) "
                    "whose y is like the training table's."
                )
            parts[role] = named[role]
    cells = named["target"]
    if like.target_codes:
        cells = without_codes(read_cells(cells), like.target_codes)
    return like.target.of_other_rows(cells, parts)


def _positions(test_names: list[str], wanted: list[str]) -> dict[str, int]:
    """Where the test table has each of the training table's names, in any letter case."""
    exact = {name: position for position, name in enumerate(test_names)}
    wanted_set = set(wanted)
    spare = [name for name in test_names if name not in wanted_set]
    positions = {}
    for name in filter(None, wanted):
        found = name if name in exact else matching_name(name, spare)
        if found is not None:
            positions[name] = exact[found]
    return positions


def _role_notice(role: str, name: str) -> Notice:
    effect = "weighs the test rows equally" if role == "weight" else "takes the test rows for independent"
    if name:
        cause, remedy = f"The test table has no {role} column {name!r}", "Add it"
    else:
        cause, remedy = f"The {role}s were given as bare values", "Give them as a column of both tables"
    return Notice("test_role_missing", f"{cause}, so the proof {effect}. {remedy}.", [name] if name else [])
