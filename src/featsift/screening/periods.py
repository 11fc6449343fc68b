"""Score a column period by period, and decide whether its effect fades or reverses.

A column's contribution is the prediction with it less the prediction without it. In each period, what the
other columns leave unexplained is regressed on that contribution. The slope is 1 where the model is right.
Unlike the loss that the column saves, it stays 1 where the column merely varies less, as snow does in summer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featsift.dataset.resampling import Rows
from featsift.dataset.resampling.buckets import t_quantile
from featsift.dataset.resampling.rows import dense_ranks
from featsift.results import EffectOverTime, Notice, PeriodScore

MOST_PERIODS = 12
LEAST_PERIOD_ROWS = 30
# The share of tables with only stable effects in which some column may be called unstable.
FALSE_ALARMS = 0.03


@dataclass(frozen=True, eq=False)
class Periods:
    """Runs of rows of about equal size that never part tied times."""

    of_row: np.ndarray
    weights: np.ndarray
    related: list[np.ndarray]  # ways in which rows share their luck: by short blocks of time, and by group

    @classmethod
    def create(cls, rows: Rows, weights: np.ndarray | None = None) -> "Periods | None":
        """None without a time, or with too few rows or times for three periods."""
        count = min(MOST_PERIODS, rows.count // LEAST_PERIOD_ROWS)
        if rows.time is None or count < 3:
            return None
        of_row = rows.time_blocks(count)
        if of_row.max() < 2:
            return None
        related = [rows.time_blocks(4 * count)]
        if rows.groups is not None:
            related.append(rows.groups)
        return cls(of_row, np.ones(rows.count) if weights is None else weights, related)

    @property
    def count(self) -> int:
        return int(self.of_row.max()) + 1

    def totals(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.of_row, values)

    def centred(self, values: np.ndarray) -> np.ndarray:
        """Rows by outputs, less each period's mean: a shift in the target's level is no column's doing."""
        sums = np.column_stack([self.totals(self.weights * output) for output in values.T])
        return values - (sums / self.totals(self.weights)[:, None])[self.of_row]


class _Slopes(NamedTuple):
    """Of each part into which the rows were divided."""

    values: np.ndarray
    variances: np.ndarray
    degrees_of_freedom: int


def effect_over_time(
    column: str,
    periods: Periods,
    outcomes: np.ndarray,
    with_column: np.ndarray,
    without_column: np.ndarray,
    n_columns: int = 1,
) -> EffectOverTime:
    """From the outcomes and both predictions of them, each as rows by outputs, or one number for each row.

    For classes, give one-hot outcomes and probabilities. `n_columns` is how many columns are being checked,
    which makes the test of each stricter.
    """
    residuals = (outcomes - without_column).reshape(len(outcomes), -1).astype(np.float64)
    contributions = (with_column - without_column).reshape(residuals.shape).astype(np.float64)
    scale = max(np.abs(residuals).max(), np.abs(contributions).max(), np.finfo(float).tiny)
    residuals, contributions = periods.centred(residuals / scale), periods.centred(contributions / scale)
    products = periods.weights * (residuals * contributions).sum(axis=1)
    squares = periods.weights * np.square(contributions).sum(axis=1)
    errors = periods.totals(periods.weights * np.square(residuals).sum(axis=1))
    scores = _period_scores(periods, products, squares, errors)

    first_late = _first_weaker_period(periods, products, squares, FALSE_ALARMS / n_columns)
    if first_late is None:
        return EffectOverTime(column, scores)
    slopes = _slopes(periods, periods.of_row >= first_late, products, squares)
    later = float(slopes.values[1])
    is_reversed = later + 2 * np.sqrt(slopes.variances[1]) < 0
    return EffectOverTime(
        column, scores, "reverses" if is_reversed else "fades", scores[first_late].start, later
    )


def _slopes(periods: Periods, part_of_row: np.ndarray, products: np.ndarray, squares: np.ndarray) -> _Slopes:
    """With sandwich variances, raised by as much as related rows are seen to err together."""
    part_of_row = part_of_row.astype(np.int64)
    totals = np.bincount(part_of_row, squares).clip(1e-100)
    values = np.bincount(part_of_row, products) / totals
    influence = products - values[part_of_row] * squares
    by_rows = np.bincount(part_of_row, np.square(influence))
    inflation, degrees_of_freedom = 1.0, len(products)
    for blocks in periods.related:
        sums = np.bincount(dense_ranks(blocks.astype(np.int64) * len(totals) + part_of_row), influence)
        n_free = len(sums) - len(totals)
        if n_free >= 8:
            ratio = np.square(sums).sum() / max(by_rows.sum(), 1e-300) * len(sums) / n_free
            inflation, degrees_of_freedom = max(inflation, ratio), min(degrees_of_freedom, n_free)
    return _Slopes(values, inflation * by_rows / totals**2, degrees_of_freedom)


def _period_scores(
    periods: Periods, products: np.ndarray, squares: np.ndarray, errors: np.ndarray
) -> list[PeriodScore]:
    slopes = _slopes(periods, periods.of_row, products, squares)
    half_widths = t_quantile(slopes.degrees_of_freedom) * np.sqrt(slopes.variances)
    gains = periods.totals(2 * products - squares) / errors.clip(1e-100)
    sizes = np.bincount(periods.of_row)
    edges = np.append(0, sizes.cumsum()) / sizes.sum()
    return [
        PeriodScore(
            start=float(edges[period]),
            end=float(edges[period + 1]),
            n_rows=int(sizes[period]),
            value=float(value),
            low=float(value - half_widths[period]),
            high=float(value + half_widths[period]),
            gain=float(gains[period]),
        )
        for period, value in enumerate(slopes.values)
    ]


def _first_weaker_period(
    periods: Periods, products: np.ndarray, squares: np.ndarray, level: float
) -> int | None:
    """The period from which the effect is most clearly weaker than before, if it is under half as large."""
    best, best_t = None, 0.0
    for first_late in range(1, periods.count):
        is_late = periods.of_row >= first_late
        # Where the column hardly varies, its effect cannot be seen.
        if min(squares[is_late].mean(), squares[~is_late].mean()) <= 0.05 * squares.mean():
            continue
        slopes = _slopes(periods, is_late, products, squares)
        earlier, later = slopes.values
        t = (earlier - later) / np.sqrt(slopes.variances.sum() + 1e-300)
        was_real = earlier > 2 * np.sqrt(slopes.variances[0])
        is_beyond_chance = t > t_quantile(slopes.degrees_of_freedom, level / (periods.count - 1))
        if was_real and is_beyond_chance and t > best_t:
            best_t = t
            best = first_late if later < earlier / 2 else None
    return best


def unstable_effect_notices(effects: Sequence[EffectOverTime], remedy: str = "") -> list[Notice]:
    """One notice for all the columns whose effect does not last, if there are any."""
    unstable = [effect for effect in effects if effect.since is not None]
    if not unstable:
        return []
    changes = []
    for effect in unstable[:5]:
        later_share = 1 - (effect.since or 0)
        changes.append(f"that of {effect.column!r} {effect.course} in the last {later_share:.0%} of the rows")
    if len(unstable) > len(changes):
        changes.append(f"{len(unstable) - len(changes):,} more do not last either")
    remedy = remedy or "A model that relies on such a column will do worse on later rows."
    message = f"An effect changes over time: {'; '.join(changes)}. {remedy}"
    return [Notice("unstable_effect", message, [effect.column for effect in unstable])]
