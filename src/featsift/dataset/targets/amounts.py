"""Amounts so skewed that a few rows would decide their R2, and the logarithm that tames them."""

from math import ceil

import numpy as np

LEAST_ROWS = 100
# Of the variance, in the hundredth of the rows that lie furthest out. A normal variable has 0.08 there, an
# exponential one 0.22, and a log-normal one with a sigma of 1 has 0.5.
DECIDING_SHARE = 1 / 3


def suitable_shift(values: np.ndarray) -> float | None:
    """The shift of a logarithm that tames these values; None if they need none, or it would not help."""
    values = values[:: ceil(len(values) / 1_000_000)]
    if len(values) < LEAST_ROWS or np.mean(values < 0) > 0.05 or values.max() <= 0:
        return None
    share = _share_of_extremes(values)
    if share < DECIDING_SHARE:
        return None
    # Differences among the smallest amounts, and between them and zero, should not outweigh the rest.
    shift = float(np.quantile(values[values > 0], 0.25))
    return shift if _share_of_extremes(shifted_log(values, shift)) < share / 1.5 else None


def shifted_log(values: np.ndarray, shift: float) -> np.ndarray:
    """log(1 + value / shift), mirrored for the odd refund."""
    return np.sign(values) * (np.log(np.abs(values) + shift) - np.log(shift))


def _share_of_extremes(values: np.ndarray) -> float:
    values = values / np.abs(values).max()
    squares = np.square(values - values.mean())
    n_extremes = len(values) // 100
    return float(np.partition(squares, -n_extremes)[-n_extremes:].sum() / (squares.sum() or 1))
