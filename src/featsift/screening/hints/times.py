"""Notice a column that tells when each row was observed."""

import numpy as np

from featsift.dataset import Dataset
from featsift.results.records import Notice
from featsift.screening.hints.sample import HintSample, autocorrelations
from featsift.screening.name_hints import names_birth, names_moment, names_time
from featsift.screening.phrases import option


def time_hint(dataset: Dataset, sample: HintSample) -> Notice | None:
    """A `possible_time` notice for the likeliest column, if there is one."""
    scores = [_time_score(dataset, sample, position) for position in range(len(sample.columns))]
    if max(scores) == 0:
        return None
    name = dataset.names[sample.columns[np.argmax(scores)]]
    message = (
        f"{name!r} looks like a time. Rows that are close in time are alike, which makes noise look "
        f"important. If the model is meant for later rows, add {option('--time', [name])} "
        f"(time={name!r} in Python)."
    )
    return Notice("possible_time", message, [name])


def _time_score(dataset: Dataset, sample: HintSample, position: int) -> float:
    """0 for no time. A date comes first, then a number that is named like a time, then a mere counter."""
    column = dataset.columns[sample.columns[position]]
    is_finite = np.isfinite(sample.block[position])
    # A date of birth is a trait of the row, not the time at which it was observed.
    if column.kind == "categorical" or names_birth(column.name) or is_finite.mean() <= 0.9:
        return 0.0
    values = sample.block[position, is_finite]
    n_rises = np.count_nonzero(values[1:] > values[:-1])
    n_falls = np.count_nonzero(values[1:] < values[:-1])
    if n_rises + n_falls < 2:
        return 0.0
    sortedness = max(n_rises, n_falls) / (n_rises + n_falls)
    if column.kind == "datetime":
        return 2.0 + sortedness
    is_named = names_time(column.name)
    if not is_named and sortedness < 1:
        return 0.0
    distinct = np.unique(values)
    if len(distinct) < 10:
        return 0.0
    if is_named:
        # The name is not enough: `time` is as often a duration, and `hour` comes round again.
        is_cycle = n_falls > 0 and _spans_a_cycle(distinct)
        if (sortedness > 0.95 and not is_cycle) or _is_unix_time(distinct):
            return 1.0 + sortedness
        if names_moment(column.name) and _is_evenly_spaced(distinct):
            return 1.0
    is_counter = len(distinct) == len(values) and (distinct == np.floor(distinct)).all()
    # Tables are often sorted by class, which would look like drift.
    if is_counter and not dataset.target.n_classes and _table_drifts_along(sample, position):
        return 0.5
    return 0.0


def _spans_a_cycle(distinct: np.ndarray) -> bool:
    """The months of a year, the hours of a day or the days of a month."""
    return distinct[0] in (0, 1) and len(distinct) in (12, 24, 31) and np.ptp(distinct) == len(distinct) - 1


def _is_unix_time(distinct: np.ndarray) -> bool:
    """From 1990 to 2050, in anything from seconds to nanoseconds."""
    return any(6.3e8 * unit < distinct[0] and distinct[-1] < 2.5e9 * unit for unit in (1, 1e3, 1e6, 1e9))


def _is_evenly_spaced(distinct: np.ndarray) -> bool:
    # Halves cannot overflow when they are subtracted.
    steps = np.diff(distinct / 2)
    return bool(np.ptp(steps) <= 1e-6 * steps[0])


def _table_drifts_along(sample: HintSample, position: int) -> bool:
    """Whether the target and most other columns are autocorrelated in the order of this one."""
    order = np.argsort(sample.block[position], kind="stable")
    others = sample.ranks_of_others(position)[:, order]
    target = sample.target_ranks[:, order]
    steps = np.diff(target[0])
    is_sorted_by_target = (steps >= 0).all() or (steps <= 0).all()
    if len(others) == 0 or is_sorted_by_target:
        return False
    return bool(autocorrelations(target)[0] > 0.8 and np.median(autocorrelations(others)) > 0.6)
