"""Notice columns that look like a subject or a time, but were not named as one."""

from dataclasses import dataclass

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.vectors import mid_ranks, normalised_rows
from featsift.results.records import Notice
from featsift.screening import name_hints as naming
from featsift.screening.phrases import option
from featsift.screening.related.predictors import Lookup

SAMPLE_ROWS = 3_000
# Columns whose values are looked at; on a wider table, the first of them and those with telling names.
MOST_COLUMNS = 64
MOST_NAMES = 5_000
MOST_WITNESSES = 32
MOST_CLASSES = 8
LEAST_SUBJECTS = 4
LEAST_UNNAMED_SUBJECTS = 8
LEAST_TIMES = 10
# Seconds since 1970, from the year 1990 to 2050.
EPOCH_SECONDS = (6.3e8, 2.5e9)


@dataclass(frozen=True, eq=False)
class _Sample:
    """Some rows in their order, of the columns that are looked at."""

    columns: np.ndarray
    block: np.ndarray  # columns by rows
    witnesses: np.ndarray  # positions in `block` of quantities
    ranks: np.ndarray  # of the witnesses, as vectors of length one
    target: np.ndarray  # outputs by rows, whose squares sum to one


def find_hints(dataset: Dataset, rng: np.random.Generator) -> list[Notice]:
    sample = _sample(dataset, rng)
    found = [
        _group_hint(dataset, sample) if dataset.rows.groups is None else None,
        _time_hint(dataset, sample) if dataset.rows.time is None else None,
    ]
    return [notice for notice in found if notice]


def _sample(dataset: Dataset, rng: np.random.Generator) -> _Sample:
    telling = [
        at
        for at, column in enumerate(dataset.columns[MOST_COLUMNS:MOST_NAMES], MOST_COLUMNS)
        if column.kind == "datetime" or naming.names_subject(column.name) or naming.names_moment(column.name)
    ]
    count = len(dataset.columns)
    columns = np.array([*range(min(count, MOST_COLUMNS)), *telling[:MOST_COLUMNS]])
    rows = np.sort(dataset.rows.draw(SAMPLE_ROWS, rng))
    features = dataset.first_feature[columns]
    block = dataset.values.load(rows).dense(features)
    witnesses = np.flatnonzero(dataset.feature_levels[features] <= 2)[:MOST_WITNESSES]
    target = dataset.target.values[rows][None]
    if dataset.target.classes:
        outputs = normalised_rows(1.0 * (target == np.argsort(-np.bincount(target[0]))[:MOST_CLASSES, None]))
    else:
        outputs = normalised_rows(mid_ranks(target))
    outputs /= max(1.0, float(np.linalg.norm(outputs)))
    return _Sample(columns, block, witnesses, normalised_rows(mid_ranks(block[witnesses])), outputs)


def _group_hint(dataset: Dataset, sample: _Sample) -> Notice | None:
    best, name = 0.0, ""
    for at, position in enumerate(sample.columns):
        column = dataset.columns[position]
        if column.kind != "datetime" and (score := _subject_score(dataset, sample, at)) > best:
            best, name = score, column.name
    if not best:
        return None
    message = (
        f"{name!r} looks like a subject: several rows share each of its values. Related rows make noise look "
        f"important. If the model is meant for new subjects, add {option('--group', [name])} "
        f"(groups={name!r} in Python)."
    )
    return Notice("possible_group", message, [name])


def _subject_score(dataset: Dataset, sample: _Sample, at: int) -> float:
    """0 for a column that is no subject; otherwise higher for a likelier one."""
    column, values = dataset.columns[sample.columns[at]], sample.block[at]
    if (np.floor(values) < values).any() or np.isnan(values).mean() > 0.1:
        return 0.0
    is_subject = naming.names_subject(column.name)
    sizes = np.unique(values, return_counts=True)[1]
    if is_subject:
        whole = np.unique(dataset.feature(dataset.first_feature[sample.columns[at]]), return_counts=True)[1]
        return 3.0 if len(whole) >= LEAST_SUBJECTS and whole[whole > 1].sum() > dataset.n_rows / 4 else 0.0
    repeated = sizes[sizes > 1]
    if (
        len(repeated) < LEAST_UNNAMED_SUBJECTS
        or repeated.sum() < len(values) / 2
        or sizes.max() > len(values) / 4
    ):
        return 0.0
    subjects = Lookup.create(values)
    of_target = subjects.explained(sample.target).sum()
    if naming.names_grouping(column.name) and of_target > 0.1:
        return 2.0 + of_target
    if of_target < 0.2 or naming.names_quantity(column.name):
        return 0.0
    # An unnamed subject shows in other columns that are nearly constant within it, in no smooth way.
    others = sample.ranks[(sample.witnesses != at) & sample.ranks.any(1)]
    shares = subjects.explained(others)
    if column.kind == "numeric":
        means = np.add.reduceat(others[:, subjects.order], np.cumsum(subjects.sizes) - subjects.sizes, 1)
        shares *= _persistence(normalised_rows(means / subjects.sizes)) < 0.5
    is_marked = len(shares) >= 2 and (shares.mean() > 0.45 or np.count_nonzero(shares > 0.9) >= 3)
    return float(shares.mean()) if is_marked else 0.0


def _persistence(units: np.ndarray) -> np.ndarray:
    """About the correlation of each vector with itself one step later."""
    return np.where(units.any(1), 1 - np.square(np.diff(units)).sum(1) / 2, 0)


def _time_hint(dataset: Dataset, sample: _Sample) -> Notice | None:
    scores = [_time_score(dataset, sample, at) for at in range(len(sample.columns))]
    if max(scores) == 0:
        return None
    name = dataset.names[sample.columns[np.argmax(scores)]]
    message = (
        f"{name!r} looks like a time. Rows that are close in time are alike, which makes noise look "
        f"important. If the model is meant for later rows, add {option('--time', [name])} "
        f"(time={name!r} in Python)."
    )
    return Notice("possible_time", message, [name])


def _time_score(dataset: Dataset, sample: _Sample, at: int) -> float:
    """0 for a column that is no time; otherwise higher for a likelier one."""
    column, values = dataset.columns[sample.columns[at]], sample.block[at] / 2
    if (
        column.kind == "categorical"
        or naming.names_birth(column.name)
        or not np.isfinite(values).mean() > 0.9
    ):
        return 0.0
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    ordered = max(rises, falls) / max(1, rises + falls)
    if column.kind == "datetime":
        return 2.0 + ordered if rises + falls >= 2 else 0.0
    is_named = naming.names_time(column.name)
    if not is_named and ordered < 1:
        return 0.0
    distinct = np.unique(values) * 2
    if len(distinct) < LEAST_TIMES:
        return 0.0
    if is_named:
        low, high = EPOCH_SECONDS
        is_epoch = any(low * unit < distinct[0] and distinct[-1] < high * unit for unit in (1, 1e3, 1e6, 1e9))
        is_regular = np.ptp(np.diff(distinct / 2)) <= 1e-6 * (distinct[1] / 2 - distinct[0] / 2)
        if (ordered > 0.95 and not _is_cycle(distinct, falls)) or is_epoch:
            return 1.0 + ordered
        if is_regular and naming.names_moment(column.name):
            return 1.0
    # A mere counter is a time if the target and the other columns drift along it.
    order = np.argsort(sample.block[at], kind="stable")
    others, target = sample.ranks[sample.witnesses != at][:, order], sample.target[:, order]
    if dataset.target.classes or len(others) == 0 or (distinct != np.floor(distinct)).any():
        return 0.0
    if len(distinct) < len(values):
        return 0.0
    turns = np.diff(target[0])
    drifts = _persistence(target)[0] > 0.8 and np.median(_persistence(others)) > 0.6
    return 0.5 if drifts and (turns > 0).any() and (turns < 0).any() else 0.0


def _is_cycle(distinct: np.ndarray, falls: int) -> bool:
    """An hour, weekday, day or month, which comes round again."""
    return (
        falls > 0
        and distinct[0] in (0, 1)
        and (len(distinct), distinct[-1] - distinct[0]) in ((12, 11), (24, 23), (31, 30))
    )
