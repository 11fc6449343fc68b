"""A date that orders the rows is scored by its cycles alone: later rows repeat those, but not its trend."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from featsift.dataset import Dataset
from featsift.results.records import Exclusion

DAY = 86_400
# A cycle that does not come round about twice cannot be told from a trend.
LEAST_SECONDS = {"month": 690 * DAY, "weekday": 13 * DAY, "hour": 1.9 * DAY}


def with_cycles_only(dataset: Dataset, included: Collection[str]) -> Dataset:
    """Each date that tells the rows' time loses its trend. If it has no cycle, it is left out."""
    if dataset.rows.time is None:
        return dataset
    dates = [column.name for column in dataset.columns if column.parts[:1] == ("trend",)]
    for name in dates:
        position = dataset.names.index(name)
        seconds = _span_if_the_time(dataset, position)
        if seconds is None or name in included:
            continue
        parts = dataset.columns[position].parts
        cycles = tuple(part for part in parts if seconds >= LEAST_SECONDS.get(part, np.inf))
        if cycles:
            dataset = _keep_parts(dataset, position, cycles)
        elif len(dataset.columns) > 1:
            others = np.delete(np.arange(len(dataset.columns)), position)
            excluded = [*dataset.excluded, Exclusion(name, "the time column")]
            dataset = replace(dataset.keep_columns(others), excluded=excluded)
        dataset = replace(dataset, carried=list(dict.fromkeys([*dataset.carried, name])))
    return dataset


def _span_if_the_time(dataset: Dataset, position: int) -> float | None:
    """The seconds from its first value to its last; None unless it never falls as time goes on."""
    assert dataset.rows.time is not None
    rows = np.sort(dataset.rows.draw(3_000, np.random.default_rng(0)))
    seconds = dataset.values.keep_features(dataset.first_feature[[position]]).load(rows).dense([0])[0]
    is_known = np.isfinite(seconds)
    seconds, time = seconds[is_known], dataset.rows.time[rows[is_known]]
    if len(seconds) == 0 or (np.diff(seconds[np.lexsort((-seconds, time))]) < 0).any():
        return None
    return float(np.ptp(seconds))


def _keep_parts(dataset: Dataset, position: int, parts: tuple[str, ...]) -> Dataset:
    date = dataset.columns[position]
    is_kept = dataset.column_of_feature != position
    is_kept[~is_kept] = [part in parts for part in date.parts]
    columns = dataset.columns.copy()
    columns[position] = replace(date, parts=parts)
    return replace(dataset, columns=columns).with_values(
        dataset.values.keep_features(np.flatnonzero(is_kept))
    )
