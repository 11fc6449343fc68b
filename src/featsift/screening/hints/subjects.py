"""Find a column that tells which rows belong to the same subject.

Related rows mislead only where both the target and other columns are alike within a group. The clearer the
column's name, the less its values must show.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.columns import MAX_LEVELS, Column
from featsift.screening.hints.hint import Hint
from featsift.screening.hints.likeness import Likeness, group_codes
from featsift.screening.hints.prefixes import prefixes_of_levels
from featsift.screening.hints.sample import HintSample
from featsift.screening.name_hints import names_grouping, names_identifier, names_quantity, names_subject


class _Alike(NamedTuple):
    """The intraclass correlations within some groups."""

    n_groups: int
    target: float
    columns: np.ndarray

    @property
    def mean_of_columns(self) -> float:
        return float(self.columns.mean()) if len(self.columns) else 0.0

    @property
    def strength(self) -> float:
        return self.target + self.mean_of_columns


def subject_hint(dataset: Dataset, sample: HintSample) -> Hint | None:
    """The clearest. Among equals, one named like a subject, then the one whose rows are most alike."""
    found: list[tuple[float, Hint]] = []
    for position in range(len(sample.columns)):
        if np.isnan(sample.block[position]).mean() <= 0.1:
            found += _whole_column_hints(dataset, sample, position)
            found += _prefix_hints(dataset, sample, position)
    if not found:
        return None
    return max(found, key=lambda scored: (scored[1].is_clear, scored[0]))[1]


def _whole_column_hints(dataset: Dataset, sample: HintSample, position: int) -> Iterator[tuple[float, Hint]]:
    column, values = dataset.columns[sample.columns[position]], sample.block[position]
    if column.kind == "datetime" or (np.floor(values) < values).any():
        return
    name = column.name
    is_subject = names_subject(name)
    is_named = is_subject or names_grouping(name) or names_identifier(name)
    # A month or an age also goes with other columns, but new rows will have the same ones.
    if not is_named and names_quantity(name):
        return
    may_be_quantity = column.kind == "numeric" and not (is_subject or names_grouping(name))
    alike = _alike_within(values, sample, position, may_be_quantity)
    if not is_subject and not _looks_like_groups(alike, names_grouping(name)):
        return
    labels = _labels(dataset, sample, position)
    codes = group_codes(labels)
    if codes is None and not (is_subject and _often_repeats(labels)):
        return
    is_clear = codes is not None and _can_be_held_out(alike, dataset) and _is_clear(alike, name)
    hint = Hint(
        name,
        repr(name),
        codes if alike.target > 0 else None,
        is_clear,
        is_whole_column=True,
        is_only_a_label=is_named or not may_be_quantity,
        may_recur=not is_subject,
    )
    # What the name says counts first, and then how alike the rows are.
    priority = 0
    if is_subject:
        priority = 6
    elif is_named:
        priority = 2
    yield priority + alike.strength, hint


def _looks_like_groups(alike: _Alike, is_named: bool) -> bool:
    if is_named:
        return alike.target > 0.1
    has_fixed_traits = np.count_nonzero(alike.columns > 0.9) >= 3
    is_alike_overall = len(alike.columns) >= 2 and alike.mean_of_columns > 0.45
    return alike.target > 0.2 and bool(has_fixed_traits or is_alike_overall)


def _is_clear(alike: _Alike, name: str) -> bool:
    """Otherwise the column may as well be a predictor, such as a shop or a species."""
    if names_subject(name):
        return alike.target > 0.05 and (alike.n_groups >= 12 or alike.mean_of_columns > 0.2)
    if alike.n_groups < 15:
        return False
    if names_identifier(name) and alike.mean_of_columns > 0.2:
        return True
    # Where a group has one outcome, any of its traits seems to predict it.
    return alike.mean_of_columns > 0.45 or (alike.target > 0.8 and alike.mean_of_columns > 0.1)


def _can_be_held_out(alike: _Alike, dataset: Dataset) -> bool:
    """Not if the groups are little more than the classes under other names."""
    return alike.target < 0.8 or alike.n_groups >= 3 * dataset.target.n_classes


def _prefix_hints(dataset: Dataset, sample: HintSample, position: int) -> Iterator[tuple[float, Hint]]:
    column = dataset.columns[sample.columns[position]]
    for n_cuts, prefix_of_level in enumerate(_prefixes(column, dataset.n_rows, sample.block[position])):
        alike = _alike_within(_cut(sample.block[position], prefix_of_level), sample, position, False)
        if alike.target < 0.1 or alike.mean_of_columns < 0.1 or not _can_be_held_out(alike, dataset):
            continue
        codes = group_codes(_cut(_labels(dataset, sample, position), prefix_of_level))
        if codes is not None:
            source = f"the first part of {column.name!r}"
            # A shorter prefix that does about as well is the subject, and the longer one its visit.
            score = 2 + alike.strength + 0.2 * n_cuts
            yield score, Hint(column.name, source, codes, is_clear=True, is_only_a_label=True)


def _prefixes(column: Column, n_rows: int, values: np.ndarray) -> Iterator[np.ndarray | None]:
    """For text, the prefix of each level. None stands for the whole part of a number such as 104.3."""
    if len(column.levels) >= min(n_rows / 4, 10_000):
        yield from prefixes_of_levels(column.levels)
    elif column.kind == "numeric" and names_identifier(column.name) and (np.floor(values) < values).any():
        # As with text, labels of single measurements seldom repeat. A percentage or a price does.
        n_distinct = len(np.unique(values))
        if n_distinct >= len(values) / 4:
            yield None


def _cut(labels: np.ndarray, prefix_of_level: np.ndarray | None) -> np.ndarray:
    if prefix_of_level is None:
        return np.floor(labels)
    is_known = ~np.isnan(labels)
    prefixes = labels.copy()
    prefixes[is_known] = prefix_of_level[labels[is_known].astype(np.int64)]
    return prefixes


def _labels(dataset: Dataset, sample: HintSample, position: int) -> np.ndarray:
    """Of every row. Levels that were merged for being rare are gaps, since they are not one subject."""
    column = sample.columns[position]
    labels = dataset.feature(dataset.first_feature[column])
    if len(dataset.columns[column].levels) == MAX_LEVELS:
        labels[labels == MAX_LEVELS - 1] = np.nan
    return labels


def _alike_within(labels: np.ndarray, sample: HintSample, position: int, may_be_quantity: bool) -> _Alike:
    likeness = Likeness.create(labels)
    if likeness is None:
        return _Alike(0, 0.0, np.zeros(0))
    target = float(likeness.correlations(sample.target_ranks).mean())
    others = sample.ranks_of_others(position)
    if target == 0 or len(others) == 0:
        return _Alike(likeness.n_groups, target, np.zeros(0))
    columns = likeness.correlations(others)
    if may_be_quantity:
        # Means that change smoothly with the number are the effect of a quantity, such as horsepower.
        columns[likeness.are_smooth(others)] = 0
    return _Alike(likeness.n_groups, target, columns)


def _often_repeats(labels: np.ndarray) -> bool:
    """Whether there are enough values to hold some out, and a quarter of the rows share theirs."""
    _, sizes = np.unique(labels, return_counts=True)
    return bool(len(sizes) >= 4 and sizes[sizes > 1].sum() > len(labels) / 4)
