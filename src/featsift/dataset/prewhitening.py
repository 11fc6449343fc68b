"""Taking out of a time series what its own past predicts.

Two unrelated series that both wander look related, and no way of holding out rows undoes that. Their
steps do not look related, so a wandering target is scored by its steps.
"""

from dataclasses import replace

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.dataset.resampling.rows import dense_ranks
from featsift.dataset.targets import Numbers, Target
from featsift.dataset.values import as_values
from featsift.results.records import Notice
from featsift.runtime.randomness import generator
from featsift.tables.source import held_rows

MAX_ORDER = 10
# Holding out blocks of time copes with a memory that is shorter than this share of the series.
LONG_MEMORY = 1 / 100
# A long table is filtered in this many runs of times.
N_STRETCHES = 100


def prewhiten(dataset: Dataset, least_memory: float = 0.0) -> Dataset:
    """Pass the target through its autoregressive filter; itself if there is no time or nothing to filter.

    The target becomes a number, and the first few times are lost. Columns keep their values, and a quantity
    gains its filtered self as a second feature. Tied times share a past: the means at earlier times.
    `least_memory` is the share of the series that the target must remember for anything to be done.
    """
    time = dataset.rows.time
    if time is None or dataset.target.is_prewhitened:
        return dataset
    numbers = _as_numbers(dataset.target, time)
    lags = _autoregression(_means_by_time(numbers, time))
    if len(lags) == 0 or (1 - lags.sum()) * least_memory * (time.max() + 1) > 1:
        return dataset

    changes, has_past, notices = _filtered(numbers, time, lags), time >= len(lags), dataset.notices
    if not dataset.target.classes:
        # Back in the target's units, short of overflow.
        changes *= min(
            np.abs(dataset.target.values).max(), np.finfo(float).max / max(1, np.abs(changes).max())
        )
    if dataset.is_streamed:
        rows, has_past = _stretches(time, held_rows(len(dataset.columns)), len(lags))
        message = f"Changes over time were judged on runs of {has_past.sum():,} of the {len(time):,} rows."
        dataset, changes = dataset.take(rows).loaded(), changes[rows]
        time, notices = dense_ranks(time[rows]), [*notices, Notice("rows_sampled", message)]
    columns, values = dataset.columns, dataset.values.matrix
    if not dataset.is_sparse:
        columns = [
            replace(column, filtered=not column.parts and len(column.levels) <= 2) for column in columns
        ]
        sources = dataset.first_feature[[column.filtered for column in columns]]
        order = np.sort(np.concatenate([np.arange(values.shape[1]), sources]))
        values = np.asfortranarray(values[:, order])
        with np.errstate(invalid="ignore", over="ignore"):
            for feature in np.flatnonzero(np.diff(order, prepend=-1) == 0):
                values[:, feature] = _filtered(values[:, feature].astype(np.float64), time, lags)
    message = (
        f"{dataset.target.name!r} follows its own past closely, and unrelated columns that also wander would "
        "seem to predict it. Columns are judged by how well they explain its changes."
    )
    return replace(
        dataset,
        columns=columns,
        values=as_values(values),
        target=Numbers(dataset.target.name, changes, is_prewhitened=True),
        rows=replace(dataset.rows, strata=None),
        notices=[*notices, Notice("target_filtered", message)],
        _binned=None,
    ).take(np.flatnonzero(has_past))


def _filtered(values: np.ndarray, time: np.ndarray, lags: np.ndarray) -> np.ndarray:
    return values - np.convolve(_means_by_time(values, time), np.append(0, lags))[time]


def _stretches(time: np.ndarray, most: int, n_lags: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `most` rows from evenly spaced runs of times, and which have their past within the run."""
    n_times = int(time.max()) + 1
    period = max(1, n_times // N_STRETCHES)
    length = max(-(-period * most // len(time)), 10 * n_lags)
    rows = np.flatnonzero(time % period < length)
    if len(rows) > most:
        rows = np.sort(generator(0, "stretches").choice(rows, most, replace=False, shuffle=False))
    return rows, (time[rows] % period if length < period else time[rows]) >= n_lags


def _as_numbers(target: Target, time: np.ndarray) -> np.ndarray:
    """Centred and of moderate size. Classes are scored by the contrast that changes most slowly."""
    numbers = target.values.astype(np.float64)
    if len(target.classes) > 2:
        in_order = target.values[np.argsort(time, kind="stable")]
        steps = np.zeros((len(target.classes),) * 2)
        np.add.at(steps, (in_order[:-1], in_order[1:]), 1)
        roots = np.sqrt(np.maximum((steps + steps.T).sum(0), 1))
        numbers = (np.linalg.eigh((steps + steps.T) / np.outer(roots, roots))[1][:, -2] / roots)[
            target.values
        ]
    numbers = numbers / max(np.abs(numbers).max(), np.finfo(float).tiny)
    return numbers - numbers.mean()


def _means_by_time(values: np.ndarray, time: np.ndarray) -> np.ndarray:
    """A time with no finite value takes the last mean before it."""
    finite = np.isfinite(values)
    counts = np.bincount(time, finite)
    means = np.bincount(time, np.where(finite, values, 0)) / np.maximum(counts, 1)
    return means[np.maximum.accumulate(np.where(counts > 0, np.arange(len(counts)), 0))]


def _autoregression(series: np.ndarray) -> np.ndarray:
    """The coefficients of lag 1, 2... at the order that BIC prefers."""
    most = min(MAX_ORDER, len(series) // 10)
    if most == 0:
        return np.zeros(0)
    windows = [series[most - lag : len(series) - lag] for lag in range(most + 1)]
    count, means = len(windows[0]), np.array([window.mean() for window in windows])
    products = np.array([[a @ b for b in windows] for a in windows]) - count * np.outer(means, means)
    fits = [
        np.linalg.lstsq(products[1 : order + 1, 1 : order + 1], products[1 : order + 1, 0])[0]
        for order in range(most + 1)
    ]
    errors = [
        max(products[0, 0] - fit @ products[1 : len(fit) + 1, 0], 1e-12 * products[0, 0], 1e-300)
        for fit in fits
    ]
    best = int(np.argmin(count * np.log(errors) + np.log(count) * np.arange(most + 1)))
    # A target that its past fixes entirely, such as a count or a cycle, would leave nothing to explain.
    return fits[best] if errors[best] > 1e-9 * products[0, 0] else np.zeros(0)
