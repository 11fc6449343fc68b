"""Sets that are smaller or larger than what the targets need. Each target's skill counts alike."""

from collections.abc import Iterator, Sequence

import numpy as np

from featsift.selection.judges.comparison import Trial
from featsift.selection.search.backward import EVERY_SIZE_UP_TO, SIZES, next_size
from featsift.selection.search.grouping import Grouping
from featsift.selection.several.needs import Need, union_of

# In a small set, each of this many least important feature groups is tried as the one to go.
N_RIVALS = 3


def trials_of(needs: Sequence[Need], columns: np.ndarray) -> list[Trial]:
    """A target is fitted on those of the columns that it has a use for, so most steps refit only one."""
    return [need.trial(columns & (need.columns | need.relevant)) for need in needs]


def importance_in(needs: Sequence[Need], columns: np.ndarray) -> np.ndarray:
    """Each target's skill is shared out among its columns, whatever the unit of the judge's importances."""
    total = np.zeros(len(columns))
    for trial in trials_of(needs, columns):
        importance = trial.importance.clip(0)
        total += max(trial.skill.value, 0) * importance / (importance.sum() or 1)
    return total


def smaller_sets(needs: Sequence[Need], grouping: Grouping, smallest_wanted: float) -> Iterator[np.ndarray]:
    """By backward elimination from all that the targets need, until a set has `smallest_wanted` columns."""
    columns = union_of(needs)
    present = grouping.free(columns)
    while len(present) > 0 and np.count_nonzero(columns) > smallest_wanted:
        importance = importance_in(needs, columns)
        if len(present) > EVERY_SIZE_UP_TO:
            columns = grouping.strongest(importance, columns, next_size(len(present)))
        else:
            weakest = present[np.argsort(grouping.totals(importance)[present], kind="stable")[:N_RIVALS]]
            rivals = [grouping.columns(present[present != spared]) for spared in weakest]
            columns = max(rivals, key=lambda rival: _mean_skill(needs, rival))
        yield columns
        present = grouping.free(columns)


def larger_sets(needs: Sequence[Need], grouping: Grouping, order: np.ndarray) -> Iterator[np.ndarray]:
    """The other columns are added in `order`: by steps while they are relevant or few, and then all."""
    needed = union_of(needs)
    n_needed = len(grouping.free(needed))
    others = list(dict.fromkeys(grouping.of_column[order[~needed[order]]].tolist()))
    n_useful = len(grouping.free(needed | np.any([need.relevant for need in needs], axis=0)))
    sizes = {size for size in SIZES if size <= max(n_useful, EVERY_SIZE_UP_TO)}
    for size in sorted(sizes | {n_useful, n_needed + len(others)}):
        if n_needed < size <= n_needed + len(others):
            yield needed | grouping.columns(others[: size - n_needed])


def _mean_skill(needs: Sequence[Need], columns: np.ndarray) -> float:
    return float(np.mean([trial.skill.value for trial in trials_of(needs, columns)]))
