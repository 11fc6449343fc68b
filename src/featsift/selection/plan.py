"""What is settled about a selection before the rows are divided."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featsift.screening.related.twins import find_twins
from featsift.selection.judges.criterion import Criterion
from featsift.selection.relevance import Strategy
from featsift.study import Study


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    """The options, and the columns that are set apart. Each array has an entry for each column.

    Forced columns are those that the user asks to keep. Suspect ones may leak the target: they are kept and
    flagged, but take no part in the search. A twin is a column that trees cannot tell from an earlier one.
    """

    strategy: Strategy
    fdr: float
    criterion: Criterion
    max_columns: int | None
    n_columns: int | None
    feature_group_of_column: np.ndarray
    forced: np.ndarray
    suspect: np.ndarray  # possible leaks, with the rest of their feature groups
    twin_of: np.ndarray  # a column that is not its own twin shares the other's evidence, and comes last

    @property
    def every_column(self) -> np.ndarray:
        return np.arange(len(self.twin_of))

    @cached_property
    def judged(self) -> np.ndarray:
        """Marks the columns that are tested and searched: all but the suspects and the twins."""
        return ~self.suspect & (self.twin_of == self.every_column)

    @property
    def size_limit(self) -> float:
        return self.n_columns or self.max_columns or np.inf

    @cached_property
    def kept_anyway(self) -> np.ndarray:
        """The positions of the forced columns, and then of the suspect ones."""
        return np.concatenate([np.flatnonzero(self.forced), np.flatnonzero(self.suspect)])

    def with_kept_anyway(self, order: np.ndarray) -> np.ndarray:
        """Those positions, behind the forced and the suspect columns."""
        return np.concatenate([self.kept_anyway, order[~self.forced[order]]])


def whole_feature_groups(study: Study, names: Sequence[str]) -> np.ndarray:
    """Marks the named columns, and the others of their feature groups."""
    wanted, of_column = set(names), study.feature_groups.of_column
    return np.isin(of_column, of_column[[name in wanted for name in study.dataset.names]])


def shared_twins(studies: Sequence[Study], forced: np.ndarray, suspect: np.ndarray) -> np.ndarray:
    """Columns that are twins in the rows of every target."""
    twin_of = np.array([exact_twins(study, forced, suspect) for study in studies])
    return np.where((twin_of == twin_of[0]).all(axis=0), twin_of[0], np.arange(len(forced)))


def exact_twins(study: Study, forced: np.ndarray, suspect: np.ndarray) -> np.ndarray:
    """For each column, the first that trees cannot tell from it. A forced one is always its own."""
    of_column = study.feature_groups.of_column
    is_alone = (np.bincount(of_column) == 1)[of_column]
    order = np.concatenate([np.flatnonzero(forced), np.flatnonzero(is_alone & ~forced & ~suspect)])
    twin_of = find_twins(study.dataset, study.dataset.held_codes(), order)
    return np.where(forced, np.arange(len(forced)), twin_of)
