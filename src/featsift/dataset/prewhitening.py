"""Taking out of a time series what its own past predicts.

Two unrelated series that both wander look related, and no way of holding out rows undoes that. Their
steps do not look related, so a wandering target is scored by its steps.
"""

from dataclasses import replace
from math import ceil

import numpy as np

from featsift.dataset.dataset import Dataset, sampling_notice
from featsift.dataset.resampling.rows import dense_ranks
from featsift.dataset.targets import Numbers, Target
from featsift.dataset.time_filter import TimeFilter, fit_time_filter
from featsift.dataset.values import as_values
from featsift.results.records import Notice
from featsift.runtime.randomness import generator
from featsift.tables.source import held_rows

# Holding out blocks of time copes with a memory that is shorter than this share of the series.
LONG_MEMORY = 1 / 100
# With many rows at each time, their means can follow each other while the rows themselves hardly do.
LEAST_PREDICTED_SHARE = 0.03
# A column made from the target's past correlates this much with its level, and lags by at most so many times.
LEAST_LEVEL_CORRELATION = 0.5
LONGEST_DELAY = 60


def prewhiten(dataset: Dataset, least_memory: float = 0.0) -> Dataset:
    """Take from the target what its past predicts; itself if there is no time or nothing to filter.

    The target becomes a number, and the first few times are lost. Columns keep their values, and a quantity
    gains its filtered self as a second feature. Tied times share a past: the means at earlier times. So do
    the times within one turn of a strong cycle, such as the hours of a day.
    `least_memory` is the share of the series that the target must remember for anything to be done.
    """
    time = dataset.rows.time
    if time is None or dataset.target.is_prewhitened or not dataset.target.can_wander:
        return dataset
    numbers = _as_numbers(dataset.target, time)
    # Within a cycle, the last few values mostly tell the hour, and a filter on them would erase real effects.
    time = time // _cycle_length(means_by_time(numbers, time))
    means = means_by_time(numbers, time)
    time_filter = fit_time_filter(means)
    if time_filter.span and _some_column_follows(dataset, time, means, time_filter):
        # The level is what that column has to offer, and a model without it would lose the level.
        time_filter = fit_time_filter(means, level_may_move=False)
    n_lags, n_times = time_filter.n_lags, time.max() + 1
    if n_lags == 0 or time_filter.memory < least_memory * n_times:
        return dataset
    changes = _filtered(numbers, time, time_filter)
    has_past = time >= n_lags
    predicted_share = 1 - changes[has_past].var() / max(numbers[has_past].var(), np.finfo(float).tiny)
    if predicted_share < LEAST_PREDICTED_SHARE:
        return dataset
    if not dataset.target.n_classes:
        # Back in the target's units, short of overflow.
        changes *= min(
            np.abs(dataset.target.values).max(), np.finfo(float).max / max(1, np.abs(changes).max())
        )

    if dataset.is_streamed:
        rows, has_past = _stretches(time, held_rows(len(dataset.columns)), n_lags)
        notice = sampling_notice("The filter for changes over time", int(has_past.sum()), len(time))
        dataset = dataset.take(rows).loaded().with_notice(notice)
        changes, time = changes[rows], dense_ranks(time[rows])
    if not dataset.is_sparse:
        dataset = _with_filtered_features(dataset, time, time_filter)
    name = dataset.target.name
    dataset = replace(
        dataset,
        target=Numbers(name, changes, is_prewhitened=True),
        rows=replace(dataset.rows, strata=None),
        _binned=None,
    )
    message = (
        f"{name!r} wanders: its own past predicts {predicted_share:.0%} of its variation, so unrelated "
        "columns that also wander would seem to matter. Columns are judged by how well they explain its "
        "changes."
    )
    return dataset.with_notice(Notice("target_filtered", message)).take(np.flatnonzero(has_past))


def _some_column_follows(
    dataset: Dataset, time: np.ndarray, means: np.ndarray, time_filter: TimeFilter
) -> bool:
    """Whether a column is made from the target's past, as a lag or a rolling mean is.

    An unrelated walk may resemble the level too, but its steps do not echo the target's earlier surprises.
    """
    if dataset.is_sparse:
        return False
    if dataset.is_streamed:
        rows, _ = _stretches(time, held_rows(len(dataset.columns)), time_filter.n_lags)
        dataset, time = dataset.take(rows).loaded(), time[rows]
    seen, time = np.flatnonzero(np.bincount(time)), dense_ranks(time)
    level = time_filter.predict(means)[seen]
    surprises = means[seen] - level
    level = _standardised(level)
    for feature in np.flatnonzero(dataset.feature_levels == 0):
        course = _standardised(means_by_time(dataset.values.matrix[:, feature], time))
        resemblance = np.mean(course * level)
        if abs(resemblance) >= LEAST_LEVEL_CORRELATION and echoes(np.sign(resemblance) * course, surprises):
            return True
    return False


def echoes(course: np.ndarray, surprises: np.ndarray) -> bool:
    """Whether a series clearly steps up some time after the target was higher than its past predicted."""
    steps, surprises = _standardised(np.diff(course, prepend=course[0])), _standardised(surprises)
    sums = [steps[delay:] @ surprises[:-delay] for delay in range(1, min(LONGEST_DELAY + 1, len(steps)))]
    # Surprises are uncorrelated, so by chance each sum has a variance of the number of times.
    return bool(max(sums, default=0) > 5 * np.sqrt(len(steps)))


def _standardised(series: np.ndarray) -> np.ndarray:
    centred = series - series.mean()
    return centred / (centred.std() or 1)


def _with_filtered_features(dataset: Dataset, time: np.ndarray, time_filter: TimeFilter) -> Dataset:
    """Each quantity, or category of two levels, is followed by its filtered self."""
    columns = [
        replace(column, filtered=not column.parts and len(column.levels) <= 2) for column in dataset.columns
    ]
    repeated = dataset.first_feature[[column.filtered for column in columns]]
    sources = np.sort(np.concatenate([np.arange(dataset.values.shape[1]), repeated]))
    matrix = np.asfortranarray(dataset.values.matrix[:, sources])
    with np.errstate(invalid="ignore", over="ignore"):
        for feature in np.flatnonzero(np.diff(sources, prepend=-1) == 0):
            matrix[:, feature] = _filtered(matrix[:, feature].astype(np.float64), time, time_filter)
    return replace(dataset, columns=columns).with_values(as_values(matrix))


def _filtered(values: np.ndarray, time: np.ndarray, time_filter: TimeFilter) -> np.ndarray:
    return values - time_filter.predict(means_by_time(values, time))[time]


def _stretches(time: np.ndarray, most: int, n_lags: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `most` rows from 100 evenly spaced runs of times, and which have their past within the run."""
    n_times = int(time.max()) + 1
    period = max(1, n_times // 100)
    length = max(ceil(period * most / len(time)), 10 * n_lags)
    rows = np.flatnonzero(time % period < length)
    if len(rows) > most:
        rows = np.sort(generator(0, "stretches").choice(rows, most, replace=False, shuffle=False))
    time_in_run = time[rows] % period if length < period else time[rows]
    return rows, time_in_run >= n_lags


def _as_numbers(target: Target, time: np.ndarray) -> np.ndarray:
    """Centred and of moderate size."""
    if target.n_classes > 2:
        numbers = _slowest_class_scores(target, time)[target.values]
    else:
        numbers = target.values.astype(np.float64)
    numbers = numbers / max(np.abs(numbers).max(), np.finfo(float).tiny)
    return numbers - numbers.mean()


def _slowest_class_scores(target: Target, time: np.ndarray) -> np.ndarray:
    """A number for each class, such that the series changes most slowly: its chain's second eigenvector."""
    in_order = target.values[np.argsort(time, kind="stable")]
    transitions = np.zeros((target.n_classes, target.n_classes))
    np.add.at(transitions, (in_order[:-1], in_order[1:]), 1)
    transitions = transitions + transitions.T
    root_totals = np.sqrt(np.maximum(transitions.sum(axis=0), 1))
    _, eigenvectors = np.linalg.eigh(transitions / np.outer(root_totals, root_totals))
    return eigenvectors[:, -2] / root_totals


def means_by_time(values: np.ndarray, time: np.ndarray) -> np.ndarray:
    """A time with no finite value takes the last mean before it, or else the first of all."""
    finite = np.isfinite(values)
    counts = np.bincount(time, finite)
    means = np.bincount(time, np.where(finite, values, 0)) / np.maximum(counts, 1)
    first_known = np.argmax(counts > 0)
    return means[np.maximum.accumulate(np.where(counts > 0, np.arange(len(counts)), first_known))]


def _cycle_length(series: np.ndarray) -> int:
    """The lag at which the autocorrelation has clearly risen again after a dip; 1 if there is none."""
    series = series[:50_000] - series[:50_000].mean()
    longest = min(400, len(series) // 20)
    if longest < 4 or not series.any():
        return 1
    covariances = np.fft.irfft(np.square(np.abs(np.fft.rfft(series, 2 * len(series)))))[: longest + 2]
    rises = (covariances - np.minimum.accumulate(covariances)) / covariances[0]
    # The shortest of the high peaks, since a day's multiples are peaks too.
    is_high = rises[1:-1] >= max(0.3, 5 / np.sqrt(len(series)), 0.8 * rises.max())
    peaks = 1 + np.flatnonzero(is_high & (rises[1:-1] >= rises[2:]))
    return int(peaks[0]) if len(peaks) and peaks[0] >= 4 else 1
