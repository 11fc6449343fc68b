"""How often each value of a column occurs, added up over a table's parts in bounded memory."""

import numpy as np
import polars as pl

from featsift.tables.containers import as_labels

MOST_VALUES = 100_000
TYPICAL_CELLS = 20_000


def count_values(series: pl.Series) -> pl.DataFrame:
    """The columns `value` and `count`, without missing values."""
    keeps_type = series.dtype.is_temporal() or series.dtype.is_numeric() or series.dtype == pl.Null
    values = series.alias("value") if keeps_type else as_labels(series.alias("value")).alias("value")
    return _commonest(values.drop_nulls().value_counts().cast({"count": pl.Int64}))


def add_counts(total: pl.DataFrame | None, more: pl.DataFrame) -> pl.DataFrame:
    if total is None:
        return more
    return _commonest(pl.concat([total, more], how="vertical_relaxed").group_by("value").sum())


def typical_cells(counts: pl.DataFrame) -> pl.Series:
    """A short column with the values in about their true shares, and each at least once if they are few."""
    counts = counts.sort("value")
    scale = max(1.0, float(counts["count"].sum()) / TYPICAL_CELLS)
    if counts.height > TYPICAL_CELLS:
        ends = (pl.col("count").cum_sum() / scale).floor()
        repeats = ends - ends.shift(fill_value=0)
    else:
        repeats = (pl.col("count") / scale).round().clip(lower_bound=1)
    times = counts.select(repeats.cast(pl.Int64)).to_series().to_numpy()
    return counts["value"].gather(np.repeat(np.arange(counts.height), times))


def _commonest(counts: pl.DataFrame) -> pl.DataFrame:
    """Ties go by a hash, so that the values that stay are a fair sample."""
    if counts.height <= MOST_VALUES:
        return counts
    return counts.top_k(MOST_VALUES, by=[pl.col("count"), pl.col("value").hash(0)])
