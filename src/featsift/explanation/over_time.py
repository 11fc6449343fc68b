"""Whether what the model assumes of its leading columns holds in every period."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from featsift.dataset import Dataset
from featsift.explanation.model import ExplainedModel
from featsift.results import EffectOverTime, Notice
from featsift.results.disclosure import LEAST_ROWS
from featsift.runtime.randomness import generator
from featsift.screening.periods import Periods, effect_over_time, unstable_effect_notices
from featsift.tables.cells import infer_meaning

# Each column that is followed costs several predictions of each row.
MOST_FOLLOWED = 10
MOST_ROWS = 10_000


class OverTime(NamedTuple):
    effects: list[EffectOverTime]
    period_labels: list[str]
    notices: list[Notice]


def follow_over_time(
    model: ExplainedModel, dataset: Dataset, y: Any, time: pl.Series, leading: list[int], seed: int
) -> OverTime:
    sample = dataset.sample(MOST_ROWS, generator(seed, "periods"), "The scores by period")
    rows = np.arange(dataset.n_rows) if sample.input_rows is None else sample.input_rows
    periods = Periods.create(sample.rows, sample.weights)
    if periods is None:
        message = "There are no scores by period, which need at least three times and 90 rows."
        return OverTime([], [], [Notice("no_periods", message)])
    outcomes, predicted = model.outcomes(np.asarray(y)[rows]), model.predict(model.table.take(rows))
    followed = leading[:MOST_FOLLOWED]
    effects = []
    for column in followed:
        without = model.predict_without(column, rows, sample)
        effects.append(
            effect_over_time(dataset.names[column], periods, outcomes, predicted, without, len(followed))
        )
    assert sample.rows.time is not None
    by_time = np.argsort(sample.rows.time, kind="stable")
    first_rows = rows[by_time[np.searchsorted(periods.of_row[by_time], np.arange(periods.count))]]
    notices = [*unstable_effect_notices(effects), *sample.notices]
    return OverTime(effects, _period_labels(time, first_rows), notices)


def _period_labels(time: pl.Series, first_rows: np.ndarray) -> list[str]:
    """When each starts, as exactly as tells them apart and is no single row's own time; else its number."""
    if time.dtype in (pl.String, pl.Categorical):
        time = time.cast(pl.String)
        time = infer_meaning(time).convert(time)
    if time.dtype in (pl.Date, pl.Datetime):
        forms = [time.dt.to_string(form) for form in ("%Y-%m-%d", "%Y-%m", "%Y")]
    else:
        forms = [time.cast(pl.String).str.strip_suffix(".0")]
    for labels in forms:
        starts = labels.gather(first_rows).to_list()
        if len(set(starts)) == len(starts) and all((labels == start).sum() >= LEAST_ROWS for start in starts):
            return starts
    return [f"period {number + 1}" for number in range(len(first_rows))]
