"""The column that says whether a time ended in the event or was censored."""

import numpy as np
import polars as pl

from featsift.dataset.targets.cells import read_cells
from featsift.errors import InputError, quoted
from featsift.tables.cells.text import unnamed
from featsift.tables.containers import as_labels

_HAPPENED = "true yes y t event dead died death deceased failed failure relapse relapsed recurred recurrence"
_HAPPENED += " progressed churned 是 死亡 复发 发生 流失"
_CENSORED = "false no n f censored censor alive living survived active 否 存活 生存 删失 截尾 未发生 未复发"


def read_events(cells: pl.Series) -> pl.Series:
    """As labels, with null for missing. True and false are 1 and 0."""
    cells = read_cells(unnamed(cells), as_classes=True)
    if cells.dtype == pl.Boolean:
        cells = cells.cast(pl.Int8)
    return as_labels(cells).str.to_lowercase()


def ends_follow_up(is_at_time: np.ndarray, cells: pl.Series) -> bool:
    """Whether the rows at some time are all censored, and are most of those that are.

    Such a time, though it be 999, is the end of the study or stands for "never". It is not a gap.
    """
    labels = read_events(cells)
    if labels.drop_nulls().n_unique() != 2:
        return False
    event = event_label(labels.drop_nulls(), repr(cells.name) if cells.name else "the event column")
    is_event = (labels == event).fill_null(False).to_numpy()
    is_censored = (labels != event).fill_null(False).to_numpy()
    return bool(not is_event[is_at_time].any() and is_at_time[is_censored].mean() > 0.5)


def event_label(labels: pl.Series, column: str) -> str:
    """Which of these labels, without gaps, says that the event happened."""
    distinct = sorted(labels.unique())
    if len(distinct) > 2:
        raise InputError(
            f"The events in {column} have {len(distinct):,} values, {quoted(distinct)}; give two, for the "
            "event and for censoring. Of competing events, mark one and count the others as censored."
        )
    # R's survival package codes censoring as 1 and the event as 2.
    if distinct == ["1", "2"]:
        return "2"
    # The words may follow a code, as in "1:deceased".
    words = {label: label.rpartition(":")[2].strip() for label in distinct}
    happened = [label for label in distinct if words[label] in ["1", *_HAPPENED.split()]]
    censored = [label for label in distinct if words[label] in ["0", *_CENSORED.split()]]
    if censored == distinct:
        raise InputError(
            f"There are no events: {column} is {quoted(distinct, 'or')} in every row, so all are censored. "
            "Give some rows in which the event happened."
        )
    if len(happened) == 1:
        return happened[0]
    if censored:
        return next(label for label in distinct if label not in censored)
    raise InputError(
        f"It is not clear whether {quoted(distinct, 'or')} in {column} means that the event happened; "
        "write 1 for the event and 0 for censoring."
    )
