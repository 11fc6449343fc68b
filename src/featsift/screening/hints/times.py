"""Find the order in time of a table that is a series, from a column or from the order of its rows."""

from dataclasses import replace

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.resampling.rows import dense_ranks
from featsift.screening.hints.hint import Hint
from featsift.screening.hints.sample import HintSample
from featsift.screening.hints.wandering import Series, rises_and_falls
from featsift.screening.name_hints import names_birth, names_moment, names_period, names_time

# Fewer times are as well served by a category.
LEAST_TIMES = 20
LEAST_ROWS = 30


def time_hint(dataset: Dataset, sample: HintSample, rng: np.random.Generator, may_act: bool) -> Hint | None:
    """The first likely column along which the table wanders, or else the rows' order, or a mere mention."""
    scores = np.array([_time_score(dataset, sample, position) for position in range(len(sample.columns))])
    likeliest = [position for position in np.argsort(-scores, kind="stable")[:3] if scores[position] > 0]
    if may_act and dataset.n_rows >= LEAST_ROWS:
        for position in likeliest:
            if _wanders_along(dataset, sample, sample.columns[position], rng):
                return _clear_hint(dataset, sample.columns[position])
        if _wanders_in_row_order(dataset, sample):
            return _row_order_hint(dataset, sample)
    if scores.max() < 1:
        return None
    name = dataset.names[sample.columns[likeliest[0]]]
    return Hint(name, repr(name), is_whole_column=True)


def _time_score(dataset: Dataset, sample: HintSample, position: int) -> float:
    """0 for no time. A date comes first, then a number that is named like a time.

    Below 1, the column is worth a mention only if the table wanders along it.
    """
    column = dataset.columns[sample.columns[position]]
    is_named = column.kind == "datetime" or (column.kind == "numeric" and names_time(column.name))
    is_finite = np.isfinite(sample.block[position])
    # A date of birth is a trait of the row, not the time at which it was observed.
    if not is_named or names_birth(column.name) or is_finite.mean() <= 0.9:
        return 0.0
    values = sample.block[position, is_finite]
    n_rises, n_falls = rises_and_falls(values)
    if n_rises + n_falls < 2:
        return 0.0
    sortedness = max(n_rises, n_falls) / (n_rises + n_falls)
    if column.kind == "datetime":
        return 2.0 + sortedness
    distinct = np.unique(values)
    # The name is not enough: `time` is as often a duration, and `hour` comes round again.
    if len(distinct) < 10 or (n_falls > 0 and _spans_a_cycle(distinct)):
        return 0.0
    if sortedness > 0.95 or _is_unix_time(distinct):
        return 1.0 + sortedness
    if names_moment(column.name) and _is_evenly_spaced(distinct):
        return 1.0
    return 0.5 if names_moment(column.name) or names_period(column.name) else 0.0


def _wanders_along(dataset: Dataset, sample: HintSample, column: int, rng: np.random.Generator) -> bool:
    """Whether the target does along with another column, or so much that time would seem to matter."""
    rows = _rows_at_hand(dataset)
    feature = dataset.first_feature[[column]]
    times = dataset.values.keep_features(feature).load(rows).dense([0])[0]
    rows, times = rows[np.isfinite(times)], times[np.isfinite(times)]
    if not _keeps_its_own_order(dataset, rows, times):
        shuffled = rng.permutation(len(rows))
        rows, times = rows[shuffled], times[shuffled]
    order = np.argsort(times, kind="stable")
    if rises_and_falls(times[order])[0] + 1 < LEAST_TIMES:
        return False
    series = Series.create(dataset, sample, rows[order])
    if series.is_sorted_by_target(most_batches=1):
        return False
    if series.target_memory >= series.least_memory:
        return series.target_walks() or series.share_with_memory(series.least_memory) > 0
    return series.target_moves() and series.share_that_walks() >= 0.25


def _keeps_its_own_order(dataset: Dataset, rows: np.ndarray, times: np.ndarray) -> bool:
    """Whether the file's order can settle ties: it is sorted by time, and not by the target within a time."""
    if min(rises_and_falls(times)) > 0:
        return False
    first_rows, is_tied = rows[:3_000], times[1:3_000] == times[:-1][:2_999]
    target = dataset.target.take(first_rows).contrasts(1)[0]
    return bool((target[1:] > target[:-1])[is_tied].any() and (target[1:] < target[:-1])[is_tied].any())


def _wanders_in_row_order(dataset: Dataset, sample: HintSample) -> bool:
    """With no time to vouch for the order, the target and a good part of the columns must wander clearly."""
    series = Series.create(dataset, sample, _rows_at_hand(dataset))
    least_memory = max(0.5, series.least_memory)
    has_memory = series.target_memory >= least_memory
    if not (has_memory or series.target_moves()):
        return False
    if series.is_sorted_by_target(most_batches=3) or _is_sorted_by_a_column(dataset, sample):
        return False
    if series.target_memory < 0.9 and _comes_in_batches(sample):
        return False
    if has_memory:
        return series.share_with_memory(least_memory) >= 0.25
    return series.share_that_walks() >= 0.5


def _is_sorted_by_a_column(dataset: Dataset, sample: HintSample) -> bool:
    """By a category or a measurement, which makes neighbours alike without any time. A counter is neither."""
    for column, values in zip(sample.columns, sample.block, strict=True):
        if dataset.columns[column].kind == "datetime" or names_time(dataset.names[column]):
            continue
        known = values[np.isfinite(values)]
        distinct = np.unique(known)
        n_rises, n_falls = rises_and_falls(known)
        if len(distinct) == len(known):
            is_sorted = min(n_rises, n_falls) == 0 and len(known) > 2 and not _counts_steps(distinct)
        else:
            is_sorted = len(distinct) > 3 and n_rises + n_falls < len(distinct)
        if is_sorted or (not _counts_steps(distinct) and _is_sorted_in_batches(known)):
            return True
    return False


def _is_sorted_in_batches(values: np.ndarray) -> bool:
    """Nearly every step goes one way, and the few others go most of the way back. A trend does not."""
    steps = np.diff(values / 2)
    rises, falls = steps[steps > 0], -steps[steps < 0]
    usual, unusual = (rises, falls) if len(rises) > len(falls) else (falls, rises)
    return len(unusual) <= 0.1 * len(usual) and unusual.sum() > usual.sum() / 3


def _comes_in_batches(sample: HintSample) -> bool:
    """Whether some measurement mostly repeats the row before, as where rows are listed town by town."""
    block = sample.block[sample.measurements()]
    return bool((np.mean(block[:, 1:] == block[:, :-1], axis=1) > 0.5).any())


def _counts_steps(distinct: np.ndarray) -> bool:
    return bool((distinct == np.floor(distinct)).all()) or _is_evenly_spaced(distinct)


def _rows_at_hand(dataset: Dataset) -> np.ndarray:
    is_held = dataset.rows.is_held
    return np.arange(dataset.n_rows) if is_held is None else np.flatnonzero(is_held)


def _clear_hint(dataset: Dataset, column: int) -> Hint:
    """A row without a time counts as one of the earliest, so it is only ever trained on."""
    times = dataset.feature(dataset.first_feature[column])
    times[~np.isfinite(times)] = times[np.isfinite(times)].min()
    name = dataset.names[column]
    return Hint(name, repr(name), dense_ranks(times), True, is_whole_column=True, is_only_a_label=True)


def _row_order_hint(dataset: Dataset, sample: HintSample) -> Hint:
    """It names the column that counts the rows, if there is one."""
    for column, values in zip(sample.columns, sample.block, strict=True):
        if dataset.columns[column].kind == "numeric" and (values[1:] > values[:-1]).all():
            return replace(_clear_hint(dataset, column), is_row_order=True)
    codes = np.arange(dataset.n_rows, dtype=np.int32)
    return Hint(None, "the order of the rows", codes, is_clear=True, is_row_order=True)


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
