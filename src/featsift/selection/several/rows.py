"""The rows of all targets as one table, so that a row is held out with all its targets."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from featsift.dataset import Dataset
from featsift.dataset.loading import as_source
from featsift.dataset.resampling import Rows
from featsift.dataset.resampling.rows import dense_ranks
from featsift.dataset.target_lists import may_be_several, split_targets
from featsift.dataset.targets import Classes
from featsift.dataset.values import DenseValues
from featsift.errors import InputError, quoted
from featsift.selection.proof.held_out_table import encode_test
from featsift.studies import Studies
from featsift.tables.containers import as_table
from featsift.tables.source import Source

ROWS_PER_STRATUM = 20


def rows_to_split(studies: Studies) -> Dataset:
    """For several targets, a table without columns, whose classes are the strata of all of them."""
    datasets = [study.dataset for study in studies.each]
    if studies.rows is None:
        return datasets[0]
    positions, n_rows = studies.positions(), studies.n_rows
    groups, time = studies.rows.groups, studies.rows.time
    for dataset, own in zip(datasets, positions, strict=True):
        if dataset.rows.groups is not None:
            groups = _with_groups(groups, dataset.rows.groups, own, n_rows)
    if time is None:
        time = _detected_time(datasets, positions, n_rows)
    strata = _strata(datasets, positions, n_rows)
    return Dataset(
        columns=[],
        values=DenseValues(np.empty((n_rows, 0))),
        target=Classes("strata", strata),
        weights=None,
        rows=Rows(n_rows, strata, groups, time),
        input_rows=studies.input_rows,
        n_input_rows=datasets[0].n_input_rows,
        role_names=datasets[0].role_names,
    )


def encode_tests(test: Any, studies: Studies) -> list[Dataset]:
    """The test rows of each target. Those of an (X, y) pair are matched by name, or else by position."""
    runner, names = studies.each[0].runner, studies.names
    if len(names) == 1:
        return [encode_test(test, studies.each[0].dataset, runner)]
    is_pair = isinstance(test, tuple | list) and len(test) == 2
    table = as_table(as_source(test[0] if is_pair else test, runner, [] if is_pair else names)[0])
    if isinstance(table, Source):
        table = table.collect()
    if not is_pair:
        return [encode_test(table, study.dataset, runner) for study in studies.each]
    given = split_targets(table, test[1]) if may_be_several(test[1]) else []
    if {target.name for target in given}.issuperset(names):
        by_name = {target.name: target for target in given}
        given = [by_name[name] for name in names]
    if len(given) != len(names):
        raise InputError(f"The test rows need a value for each of {quoted(names)}; give y in the same form.")
    pairs = zip(given, studies.each, strict=True)
    return [encode_test((table, target.y), study.dataset, runner) for target, study in pairs]


def _strata(datasets: list[Dataset], positions: list[np.ndarray], n_rows: int) -> np.ndarray:
    """The combinations of classes and of missing targets, the rarest first, while they are large enough."""
    of_targets = []
    for dataset, own in zip(datasets, positions, strict=True):
        codes = np.zeros(n_rows, np.int64)
        codes[own] = 1 if dataset.rows.strata is None else 1 + dataset.rows.strata
        of_targets.append(dense_ranks(codes))
    strata, *others = sorted(of_targets, key=lambda codes: np.bincount(codes).min())
    for codes in others:
        finer = dense_ranks(strata.astype(np.int64) * (codes.max() + 1) + codes)
        if ROWS_PER_STRATUM * finer.max() < n_rows:
            strata = finer
    return strata


def _with_groups(
    groups: np.ndarray | None, own_groups: np.ndarray, own: np.ndarray, n_rows: int
) -> np.ndarray:
    """Also keep one target's groups whole, unless they cross the others so that little could be held out."""
    before = np.arange(n_rows) if groups is None else groups
    n_before = int(before.max()) + 1
    n_nodes = n_before + int(own_groups.max()) + 1
    links = sparse.coo_array(
        (np.ones(len(own), bool), (before[own], n_before + own_groups)), (n_nodes, n_nodes)
    )
    merged = dense_ranks(connected_components(links, directed=False)[1][before])
    if groups is not None and np.bincount(merged).max() > max(n_rows / 3, np.bincount(groups).max()):
        return groups
    return merged


def _detected_time(datasets: list[Dataset], positions: list[np.ndarray], n_rows: int) -> np.ndarray | None:
    """The order that was found for the target with the most rows, with the other rows placed within it."""
    timed = []
    for dataset, own in zip(datasets, positions, strict=True):
        if dataset.rows.time is not None:
            timed.append((own, dataset.rows.time))
    if not timed:
        return None
    timed.sort(key=lambda pair: -len(pair[0]))
    time = np.full(n_rows, np.nan)
    time[timed[0][0]] = timed[0][1]
    # The file's order places whatever rows no target's time does.
    for own, own_time in [*timed[1:], (np.arange(n_rows), np.arange(n_rows))]:
        is_placed = ~np.isnan(time[own])
        if is_placed.any():
            order = np.argsort(own_time[is_placed], kind="stable")
            known, placed = own_time[is_placed][order], time[own[is_placed]][order]
            rest = own_time[~is_placed]
            beyond = rest - rest.clip(known[0], known[-1])
            time[own[~is_placed]] = np.interp(rest, known, placed) + beyond
    return dense_ranks(time)
