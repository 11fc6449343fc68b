"""Whether the target and the other columns wander when the rows are put in some order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.vectors import mid_ranks, normalised_rows
from featsift.screening.hints.likeness import Likeness
from featsift.screening.hints.sample import HintSample, autocorrelations, in_runs, target_ranks
from featsift.screening.name_hints import names_identifier, names_time


@dataclass(frozen=True, eq=False)
class Series:
    """Runs of consecutive rows.

    A memory is an autocorrelation around a smooth trend, since independent rows may well follow a trend.
    """

    dataset: Dataset
    sample: HintSample
    rows: np.ndarray
    trend_basis: np.ndarray  # orthonormal, rows by terms
    target: np.ndarray  # ranks, as outputs by rows

    @classmethod
    def create(cls, dataset: Dataset, sample: HintSample, ordered_rows: np.ndarray) -> "Series":
        places = in_runs(len(ordered_rows), 3_000, 100)
        basis, _ = np.linalg.qr(np.vander(2 * places / len(ordered_rows) - 1, 4))
        rows = ordered_rows[places]
        return cls(dataset, sample, rows, basis, target_ranks(dataset.target, rows))

    @property
    def least_memory(self) -> float:
        """Where both a column and the target have this memory, variances are 28% too small.

        Classes show less of the memory that lies behind them.
        """
        return max(0.3 if self.dataset.target.n_classes else 0.4, 3 / np.sqrt(len(self.rows)))

    @cached_property
    def target_memory(self) -> float:
        return float(self._memories(self.target).mean())

    def target_walks(self) -> bool:
        return self.target_memory > 0.5 and bool(_steps_add_up(self.target).all())

    def target_moves(self) -> bool:
        """Whether its level differs between periods at all, be it by a trend or under much noise."""
        periods = Likeness.create(np.arange(len(self.rows)) * 10 // len(self.rows))
        return periods is not None and periods.correlations(self.target).mean() > 0.03

    def is_sorted_by_target(self, most_batches: int) -> bool:
        numbers = self.target[0]
        if self.dataset.target.n_classes:
            # Numbered as they first appear, classes rise however they were sorted.
            classes = self.dataset.target.values[self.rows]
            _, first_rows, codes = np.unique(classes, return_index=True, return_inverse=True)
            numbers = first_rows[codes]
        steps = rises_and_falls(numbers)
        return min(steps) < max(most_batches, 0.1 * sum(steps))

    def share_with_memory(self, least: float) -> float:
        """Of the measurements."""
        return float(np.sum(self._memories(self._measurements) >= least) / max(1, len(self._measurements)))

    def share_that_walks(self) -> float:
        """Of the measurements."""
        has_long_memory = self._memories(self._measurements) >= max(0.7, self.least_memory)
        walks = has_long_memory & _steps_add_up(self._measurements)
        return float(walks.sum() / max(1, len(walks)))

    @cached_property
    def _measurements(self) -> np.ndarray:
        """Their ranks, but for those that only tell the time, as serial numbers also do."""
        dataset = self.dataset
        measured = self.sample.columns[self.sample.measurements()]
        columns = [
            column
            for column in measured
            if not (names_time(dataset.names[column]) or names_identifier(dataset.names[column]))
        ]
        block = np.empty((len(columns), len(self.rows)))
        if not columns:
            return block
        ascending = np.argsort(self.rows)
        values = dataset.values.keep_features(dataset.first_feature[columns]).load(self.rows[ascending])
        block[:, ascending] = values.dense(np.arange(len(columns)))
        goes_both_ways = [min(rises_and_falls(measurement)) > 0 for measurement in block]
        return normalised_rows(mid_ranks(block))[goes_both_ways]

    def _memories(self, ranks: np.ndarray) -> np.ndarray:
        return autocorrelations(normalised_rows(ranks - ranks @ self.trend_basis @ self.trend_basis.T))


def _steps_add_up(vectors: np.ndarray) -> np.ndarray:
    """As a random walk's do, whose four steps have four times the square of one.

    Noise around a curve has once that square, and a bare curve sixteen times.
    """
    of_four = np.square(vectors[:, 4:] - vectors[:, :-4]).sum(axis=1)
    of_one = np.square(np.diff(vectors)).sum(axis=1)
    return (1.8 * of_one < of_four) & (of_four < 8 * of_one)


def rises_and_falls(values: np.ndarray) -> tuple[int, int]:
    return int(np.count_nonzero(values[1:] > values[:-1])), int(np.count_nonzero(values[1:] < values[:-1]))
