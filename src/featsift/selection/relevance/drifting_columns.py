"""Keeping a column that drifts from serving as a clock.

The value of a random walk tells early rows from late ones. Wherever another column's effect changes over
time, the two then seem to interact, and a shadow, whose course is shifted, tells the time less well.
"""

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.prewhitening import echoes, means_by_time
from featsift.dataset.values import as_values

# Nearly every random walk of n steps has an autocorrelation above 1 - this / n.
RANDOM_WALK_BOUND = 25
# In a short series, nearly any column would be within that bound.
LEAST_AUTOCORRELATION = 0.75


def without_clocks(table: Dataset, is_forced: np.ndarray) -> Dataset:
    """In a prewhitened table, a drifting quantity trades its value for its value times its change.

    That product does not tell the time, yet shows a curved effect, whose slope depends on the value.
    A column that is made from the target's past keeps its value, which is the target's level.
    """
    time = table.rows.time
    quantities = np.array([column.filtered and not column.levels for column in table.columns])
    if time is None or not quantities.any():
        return table
    matrix = table.values.matrix
    features = table.first_feature[quantities & ~is_forced]
    drifting = [feature for feature in features if _drifts(matrix[:, feature], time)]
    surprises = means_by_time(_centred(table.target.values), time)
    clocks = [
        feature for feature in drifting if not echoes(means_by_time(matrix[:, feature], time), surprises)
    ]
    if not clocks:
        return table
    matrix = matrix.copy(order="F")
    for feature in clocks:
        matrix[:, feature] = _centred(matrix[:, feature]) * _centred(matrix[:, feature + 1])
    return table.with_values(as_values(matrix))


def _drifts(values: np.ndarray, time: np.ndarray) -> bool:
    """Whether its steps are as small beside its spread as those of a random walk (von Neumann's ratio)."""
    values = _centred(values)
    means = means_by_time(values, time)
    usable = np.isfinite(values) & (time > time.min())
    if not usable.any():
        return False
    steps = values[usable] - means[time[usable] - 1]
    bound = min(RANDOM_WALK_BOUND / len(means), 1 - LEAST_AUTOCORRELATION)
    return bool(steps.var() < 2 * bound * values[usable].var())


def _centred(values: np.ndarray) -> np.ndarray:
    """And of moderate size. What is not finite is missing."""
    is_finite = np.isfinite(values)
    centred = np.full(len(values), np.nan)
    if is_finite.any():
        finite = values[is_finite].astype(np.float64)
        finite /= np.abs(finite).max() or 1
        centred[is_finite] = finite - finite.mean()
    return centred
