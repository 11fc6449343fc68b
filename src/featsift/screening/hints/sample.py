"""The few rows and columns in which subjects and times are looked for."""

from dataclasses import dataclass

import numpy as np

from featsift.dataset import Dataset, Target
from featsift.dataset.columns import Column
from featsift.dataset.vectors import mid_ranks, normalised_rows
from featsift.screening.name_hints import names_moment, names_subject

MOST_COLUMNS = 64


@dataclass(frozen=True, eq=False)
class HintSample:
    """The rows keep their order. Ranks are centred and of length one, so a sum of squares is a share."""

    columns: np.ndarray  # positions in the dataset
    block: np.ndarray  # those columns by rows
    quantities: np.ndarray  # positions in `block`
    quantity_ranks: np.ndarray
    target_ranks: np.ndarray  # outputs by rows

    @classmethod
    def draw(cls, dataset: Dataset, rng: np.random.Generator) -> "HintSample":
        columns = _examined_columns(dataset)
        features = dataset.first_feature[columns]
        rows = np.sort(dataset.rows.draw(most=3_000, rng=rng))
        block = dataset.values.load(rows).dense(features)
        quantities = np.flatnonzero(dataset.feature_levels[features] <= 2)[: MOST_COLUMNS // 2]
        ranks = normalised_rows(mid_ranks(block[quantities]))
        return cls(columns, block, quantities, ranks, target_ranks(dataset.target, rows))

    def ranks_of_others(self, position: int) -> np.ndarray:
        """Of the quantities that vary, other than the one at this position of `block`."""
        return self.quantity_ranks[(self.quantities != position) & self.quantity_ranks.any(axis=1)]

    def measurements(self) -> np.ndarray:
        """The positions in `block` of the quantities that have more values than a calendar or a scale."""
        ordered = np.sort(self.block[self.quantities], axis=1)
        n_distinct = 1 + np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1)
        lower, upper = ordered[:, ordered.shape[1] // 4], ordered[:, 3 * ordered.shape[1] // 4]
        return self.quantities[(n_distinct > 12) & (lower < upper) & np.isfinite(lower) & np.isfinite(upper)]


def target_ranks(target: Target, rows: np.ndarray) -> np.ndarray:
    """Outputs by rows, each centred and of length one."""
    return normalised_rows(mid_ranks(target.take(rows).contrasts(most=8)))


def in_runs(count: int, most: int, run_length: int) -> np.ndarray:
    """All positions, or `most` of them in evenly spaced runs."""
    if count <= most:
        return np.arange(count)
    starts = np.linspace(0, count - run_length, most // run_length).astype(np.int64)
    return np.add.outer(starts, np.arange(run_length)).ravel()


def _examined_columns(dataset: Dataset) -> np.ndarray:
    """The first columns, and of a wide table also later ones whose type or name suggests a role."""
    columns = []
    # Even reading names is slow on a table of a million columns.
    for position, column in enumerate(dataset.columns[:5_000]):
        if position < MOST_COLUMNS or _suggests_a_role(column):
            columns.append(position)
    return np.array(columns[: 2 * MOST_COLUMNS])


def _suggests_a_role(column: Column) -> bool:
    name = column.name
    return column.kind == "datetime" or names_subject(name) or names_moment(name) or len(column.levels) > 20


def autocorrelations(vectors: np.ndarray) -> np.ndarray:
    """At a lag of one step, from the squared steps of centred vectors of length one; 0 for a constant."""
    return np.where(vectors.any(axis=1), 1 - np.square(np.diff(vectors)).sum(axis=1) / 2, 0)
