"""Notice a column that tells which rows belong to the same subject."""

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.vectors import normalised_rows
from featsift.results.records import Notice
from featsift.screening.hints.sample import HintSample, autocorrelations
from featsift.screening.name_hints import names_grouping, names_quantity, names_subject
from featsift.screening.phrases import option
from featsift.screening.related.level_means import LevelMeans


def subject_hint(dataset: Dataset, sample: HintSample) -> Notice | None:
    """A `possible_group` notice for the likeliest column, if there is one."""
    scores = [_subject_score(dataset, sample, position) for position in range(len(sample.columns))]
    if max(scores) <= 0:
        return None
    name = dataset.names[sample.columns[np.argmax(scores)]]
    message = (
        f"{name!r} looks like a subject: several rows share each of its values. Related rows make noise look "
        f"important. If the model is meant for new subjects, add {option('--group', [name])} "
        f"(groups={name!r} in Python)."
    )
    return Notice("possible_group", message, [name])


def _subject_score(dataset: Dataset, sample: HintSample, position: int) -> float:
    """0 for no subject. The clearer the name, the higher the score and the less the values must show."""
    column = dataset.columns[sample.columns[position]]
    values = sample.block[position]
    has_fractions = (np.floor(values) < values).any()
    if column.kind == "datetime" or has_fractions or np.isnan(values).mean() > 0.1:
        return 0.0
    if names_subject(column.name):
        # A subject's few rows seldom meet in a sample, so the whole column is read.
        whole_column = dataset.feature(dataset.first_feature[sample.columns[position]])
        return 3.0 if _often_repeats(whole_column) else 0.0
    if not _forms_many_groups(values):
        return 0.0
    subjects = LevelMeans.create(values)
    target_r2 = subjects.explained(sample.target_ranks).sum()
    if names_grouping(column.name) and target_r2 > 0.1:
        return 2.0 + target_r2
    # A month or an age also goes with other columns, but new rows will have the same ones.
    if target_r2 < 0.2 or names_quantity(column.name):
        return 0.0
    return _share_fixed_within(subjects, sample.ranks_of_others(position), column.kind == "numeric")


def _often_repeats(values: np.ndarray) -> bool:
    """Whether there are enough values to hold some out, and a quarter of the rows share theirs."""
    _, sizes = np.unique(values, return_counts=True)
    return bool(len(sizes) >= 4 and sizes[sizes > 1].sum() > len(values) / 4)


def _forms_many_groups(values: np.ndarray) -> bool:
    """Whether most rows share their value, among more values than an ordinary category has."""
    _, sizes = np.unique(values, return_counts=True)
    repeated = sizes[sizes > 1]
    return bool(len(repeated) >= 8 and repeated.sum() >= len(values) / 2 and sizes.max() <= len(values) / 4)


def _share_fixed_within(subjects: LevelMeans, others: np.ndarray, is_numeric: bool) -> float:
    """The mean R2 of the other columns on the subject; 0 unless it is high overall, or near 1 for a few."""
    others = others[others.any(axis=1)]
    if len(others) < 2:
        return 0.0
    r2 = subjects.explained(others)
    if is_numeric:
        # Means that change smoothly with the number are the effect of a quantity, such as horsepower.
        is_smooth = autocorrelations(normalised_rows(subjects.sums(others) / subjects.sizes)) >= 0.5
        r2[is_smooth] = 0
    if r2.mean() > 0.45 or np.count_nonzero(r2 > 0.9) >= 3:
        return float(r2.mean())
    return 0.0
