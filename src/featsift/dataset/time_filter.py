"""Predicting a series from its own past: an autoregression, around a fixed mean or a moving level.

In a noisy random walk, a few lags are a poor guess of the level, so their coefficients sum to less than 1.
That leaves part of the level in the residuals, where any column that drifts can explain it. A moving level
takes all of it out.
"""

from math import ceil, inf, log, sqrt
from typing import NamedTuple

import numpy as np
import polars as pl

HIGHEST_ORDER = 10
# Enough times to tell a moving level from a fixed mean.
MOST_COMPARED_TIMES = 50_000


class TimeFilter(NamedTuple):
    coefficients: np.ndarray  # of lag 1, 2... of the deviations from the level
    span: float = 0.0  # about how many times the moving level averages; 0 for a fixed mean

    @property
    def n_lags(self) -> int:
        """How many times must pass before the prediction is of use."""
        return len(self.coefficients) + ceil(self.span)

    @property
    def memory(self) -> float:
        """About how many times a shock lasts. A moving level keeps it for good."""
        fading = 1 - self.coefficients.sum()
        return inf if self.span or fading <= 0 else 1 / fading

    def predict(self, series: np.ndarray) -> np.ndarray:
        """Each value from those before it, up to a constant."""
        level = _moving_level(series, self.span) if self.span else 0.0
        return level + np.convolve(series - level, np.append(0, self.coefficients))[: len(series)]


class _Autoregression(NamedTuple):
    coefficients: np.ndarray
    bic: float


def fit_time_filter(series: np.ndarray, level_may_move: bool = True) -> TimeFilter:
    """The filter that BIC prefers. It has no lags if the past tells nothing, or everything."""
    highest_order = min(HIGHEST_ORDER, len(series) // 10)
    if highest_order == 0:
        return TimeFilter(np.zeros(0))
    around_mean = _autoregression(series, highest_order)
    best, least_bic = TimeFilter(around_mean.coefficients), around_mean.bic
    if not level_may_move:
        return best
    if len(series) > MOST_COMPARED_TIMES:
        series = series[:MOST_COMPARED_TIMES]
        least_bic = _autoregression(series, highest_order).bic
    # A level that averages over a tenth of the series is little more than its mean.
    for span in _spans(longest=len(series) / 10):
        # The span is fitted in place of the mean, so both kinds pay alike for their parameters.
        around_level = _autoregression(series - _moving_level(series, span), highest_order)
        if around_level.bic < least_bic:
            best, least_bic = TimeFilter(around_level.coefficients, span), around_level.bic
    return best


def _spans(longest: float) -> list[float]:
    """From 1 up, each the root of 2 times the last."""
    n_spans = 1 + int(log(longest, sqrt(2)))
    return [2 ** (step / 2) for step in range(n_spans)]


def _moving_level(series: np.ndarray, span: float) -> np.ndarray:
    """The exponentially weighted mean of the values before each one. The first is its own level."""
    smoothed = pl.Series(series).ewm_mean(alpha=1 / span).to_numpy()
    return np.append(series[0], smoothed[:-1])


def _autoregression(series: np.ndarray, highest_order: int) -> _Autoregression:
    """At the order that BIC prefers."""
    lagged = [series[highest_order - lag : len(series) - lag] for lag in range(highest_order + 1)]
    count = len(lagged[0])
    means = np.array([values.mean() for values in lagged])
    products = np.empty((len(lagged), len(lagged)))
    for lag, values in enumerate(lagged):
        products[lag, lag:] = products[lag:, lag] = [values @ other for other in lagged[lag:]]
    products -= count * np.outer(means, means)
    total_squares = products[0, 0]
    fits, residual_squares = [], []
    for order in range(highest_order + 1):
        lags = slice(1, order + 1)
        fits.append(np.linalg.lstsq(products[lags, lags], products[lags, 0])[0])
        residual_squares.append(
            max(total_squares - fits[-1] @ products[lags, 0], 1e-12 * total_squares, 1e-300)
        )
    bics = count * np.log(residual_squares) + np.log(count) * np.arange(highest_order + 1)
    best = int(np.argmin(bics))
    # A target that its past fixes entirely, such as a count or a cycle, would leave nothing to explain.
    if residual_squares[best] <= 1e-9 * total_squares:
        return _Autoregression(np.zeros(0), -inf)
    return _Autoregression(fits[best], bics[best])
