"""Scores for columns that have near-copies, which would otherwise hide each other.

A cluster is drawn as one candidate and shuffled as one. Its strongest member reports the cluster's whole
score, and the others a part in proportion to their own corrected Gini. So near-copies each score about what
they would alone, and a column that merely tags along scores little.
"""

from dataclasses import dataclass

import numpy as np

from featsift.dataset import Dataset, FeatureGroups
from featsift.dataset.resampling.rows import dense_ranks
from featsift.importance.forest.scores import Estimate, ForestScores
from featsift.results import Cluster, Importance, Score


@dataclass(frozen=True, eq=False)
class Families:
    """What is scored as a whole: each of the user's groups, and each cluster of the other columns."""

    of_column: np.ndarray
    units: FeatureGroups

    @classmethod
    def create(cls, clusters: np.ndarray, units: FeatureGroups) -> "Families":
        grouped = np.bincount(units.of_column)[units.of_column] > 1
        return cls(dense_ranks(np.where(grouped, units.of_column + len(clusters), clusters)), units)

    def as_units(self, names: list[str]) -> FeatureGroups:
        firsts = np.unique(self.of_column, return_index=True)[1]
        return FeatureGroups([names[first] for first in firsts], self.of_column)

    def corrected_gini(self, scores: ForestScores) -> Estimate:
        """Of each family."""
        return scores.estimate(np.array([np.bincount(self.of_column, row) for row in scores.corrected_gini]))

    def parts(self, own_scores: np.ndarray) -> np.ndarray:
        """Of its family's score, from 0 to 1, for each column."""
        own = np.maximum(own_scores, 0)
        best = np.zeros(self.of_column.max() + 1)
        np.maximum.at(best, self.of_column, own)
        best = best[self.of_column]
        return np.divide(own, best, out=np.ones(len(own)), where=best > 0)

    def by_column(self, whole: Estimate, parts: np.ndarray) -> Estimate:
        values, half_widths = whole.take(self.of_column)
        return Estimate(values * parts, half_widths)

    def by_unit(self, whole: Estimate, parts: np.ndarray) -> Estimate:
        values, half_widths = self.by_column(whole, parts)
        order = np.lexsort((-parts, self.units.of_column))
        strongest = order[np.flatnonzero(np.diff(self.units.of_column[order], prepend=-1))]
        return Estimate(values[strongest], half_widths[strongest])

    def described(self, names: list[str], parts: np.ndarray, scores: dict[str, Estimate]) -> list[Cluster]:
        """The families of two or more, strongest member first."""
        order, sizes = np.lexsort((-parts, self.of_column)), np.bincount(self.of_column)
        starts, unit_sizes = np.cumsum(sizes) - sizes, np.bincount(self.units.of_column)
        clusters = []
        for family in np.flatnonzero(sizes > 1).tolist():
            members = order[starts[family] : starts[family] + sizes[family]]
            unit = self.units.of_column[members[0]]
            clusters.append(
                Cluster(
                    members=[names[member] for member in members],
                    representative=names[members[0]],
                    scores={method: as_score(estimate, family) for method, estimate in scores.items()},
                    name=self.units.names[unit] if unit_sizes[unit] > 1 else None,
                )
            )
        return clusters


def as_score(estimate: Estimate, position: int) -> Score:
    value, half_width = float(estimate.values[position]), float(estimate.half_widths[position])
    return Score(value, value - half_width, value + half_width)


def as_importance(
    dataset: Dataset, units: FeatureGroups, estimate: Estimate, method: str, unit: str, **more: object
) -> Importance:
    values, half_widths = estimate
    return Importance(
        names=units.names,
        values=values,
        low=values - half_widths,
        high=values + half_widths,
        method=method,
        unit=unit,
        task=dataset.target.task,
        positive_class=dataset.target.positive_class,
        n_rows=dataset.n_rows,
        frame_library=dataset.frame_library,
        **more,  # type: ignore[arg-type]
    )
