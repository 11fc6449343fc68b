"""What a strategy is asked, and what it answers."""

from dataclasses import dataclass, field

import numpy as np

from featsift.results import CurvePoint, Notice
from featsift.selection.judges.criterion import Criterion


@dataclass(frozen=True, eq=False)
class Question:
    """Each array has an entry for each column of the dataset that comes with it."""

    fdr: float
    forced: np.ndarray  # bool: kept whatever is found; the others are judged by what they add to these
    feature_group_of_column: np.ndarray  # counts from 0; a lone column is a feature group too
    criterion: Criterion


@dataclass(frozen=True, eq=False)
class Evidence:
    """Each array has an entry for each column. Those of forced columns are ignored."""

    relevant: np.ndarray  # bool; one relevant member makes its whole feature group relevant
    q_values: np.ndarray  # above 0 and at most 1; NaN where the method has none
    strength: np.ndarray  # higher is stronger; it also orders the columns that are not relevant
    notices: list[Notice] = field(default_factory=list)
    # The relevant columns are the method's own compact set, and are kept with no further elimination.
    is_final: bool = False
    curve: list[CurvePoint] = field(default_factory=list)  # in the judge's metric, if it is final

    @classmethod
    def none(cls, n_columns: int) -> "Evidence":
        return cls(np.zeros(n_columns, bool), np.ones(n_columns), np.zeros(n_columns))
