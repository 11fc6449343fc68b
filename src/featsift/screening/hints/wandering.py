"""Whether the target and the other columns wander when the rows are put in some order."""

from dataclasses import dataclass

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.vectors import mid_ranks, normalised_rows
from featsift.screening.hints.sample import HintSample, autocorrelations, in_runs, target_ranks
from featsift.screening.name_hints import names_time


@dataclass(frozen=True, eq=False)
class Series:
    """Runs of consecutive rows. A smooth trend is taken out, as independent rows may well follow one."""

    dataset: Dataset
    rows: np.ndarray
    trend_basis: np.ndarray  # orthonormal, rows by terms
    target: np.ndarray  # ranks, as outputs by rows

    @classmethod
    def create(cls, dataset: Dataset, ordered_rows: np.ndarray) -> "Series":
        places = in_runs(len(ordered_rows), 3_000, 100)
        basis, _ = np.linalg.qr(np.vander(2 * places / len(ordered_rows) - 1, 4))
        rows = ordered_rows[places]
        return cls(dataset, rows, basis, target_ranks(dataset.target, rows))

    @property
    def least_memory(self) -> float:
        """Where both a column and the target have this autocorrelation, variances are 28% too small.

        Classes show less of the memory that lies behind them.
        """
        return max(0.3 if self.dataset.target.n_classes else 0.4, 3 / np.sqrt(len(self.rows)))

    def target_memory(self, most_batches: int = 1) -> float:
        """Its autocorrelation; 0 if slight, or if the table is sorted by the target in a few batches."""
        memory = float(self._memory(self.target).mean())
        if memory < self.least_memory:
            return 0.0
        steps = rises_and_falls(self._target_as_one_number())
        return 0.0 if min(steps) < max(most_batches, 0.1 * sum(steps)) else memory

    def target_walks(self) -> bool:
        """Whether its steps add up, as a random walk's do.

        Four steps then have four times the square of one. Noise around a curve has once, and a bare curve
        sixteen times.
        """
        of_four = np.square(self.target[:, 4:] - self.target[:, :-4]).mean()
        of_one = np.square(np.diff(self.target)).mean()
        return bool(1.8 * of_one < of_four < 8 * of_one)

    def column_memories(self, sample: HintSample) -> np.ndarray:
        """The autocorrelation of each measurement, but for those that only tell the time."""
        dataset = self.dataset
        measured = sample.columns[sample.measurements()]
        columns = [column for column in measured if not names_time(dataset.names[column])]
        if not columns:
            return np.zeros(0)
        ascending = np.argsort(self.rows)
        block = np.empty((len(columns), len(self.rows)))
        block[:, ascending] = dataset.values.load(self.rows[ascending]).dense(dataset.first_feature[columns])
        goes_both_ways = [min(rises_and_falls(values)) > 0 for values in block]
        return self._memory(normalised_rows(mid_ranks(block)))[goes_both_ways]

    def _target_as_one_number(self) -> np.ndarray:
        """Classes are numbered as they first appear, so that any sorting by class makes them rise."""
        if not self.dataset.target.n_classes:
            return self.target[0]
        classes = self.dataset.target.values[self.rows]
        _, first_rows, codes = np.unique(classes, return_index=True, return_inverse=True)
        return first_rows[codes]

    def _memory(self, ranks: np.ndarray) -> np.ndarray:
        return autocorrelations(normalised_rows(ranks - ranks @ self.trend_basis @ self.trend_basis.T))


def rises_and_falls(values: np.ndarray) -> tuple[int, int]:
    return int(np.count_nonzero(values[1:] > values[:-1])), int(np.count_nonzero(values[1:] < values[:-1]))
