"""What the methods found, on its way into a Ranking."""

from dataclasses import dataclass, field

import numpy as np

from featsift.dataset import FeatureGroups
from featsift.importance.forest.scores import Estimate
from featsift.results import Cluster, LassoCurve, ModelScore, Notice, Score

METHODS = ("gini", "mda", "lasso")


@dataclass(eq=False)
class Findings:
    strength: np.ndarray = field(default_factory=lambda: np.zeros(0))  # of each column: the order
    order: str = ""
    # By method: columns by (value, low, high), with NaN for a column that was not scored.
    scores: dict[str, np.ndarray] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    lasso_signs: np.ndarray | None = None
    lasso_path: LassoCurve | None = None
    clusters: list[Cluster] = field(default_factory=list)
    model: ModelScore | None = None
    notices: list[Notice] = field(default_factory=list)

    def add(self, method: str, unit: str, values: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
        self.scores[method], self.units[method] = np.column_stack([values, low, high]), unit

    def add_by_unit(
        self, method: str, unit: str, by_unit: np.ndarray, units: FeatureGroups, parts: np.ndarray
    ) -> None:
        """From (value, low, high) for each unit. A feature group's members each report their part of it."""
        values, low, high = by_unit[units.of_column].T
        others = values * (1 - parts)
        self.add(method, unit, values - others, low - others, high - others)
        unit_of_name = {name: at for at, name in enumerate(units.names)}
        for cluster in self.clusters:
            if cluster.name is not None and not np.isnan(by_unit[unit_of_name[cluster.name], 0]):
                cluster.scores[method] = Score(*by_unit[unit_of_name[cluster.name]].tolist())

    def add_estimate(self, method: str, unit: str, estimate: Estimate) -> None:
        values, half_widths = estimate
        self.add(method, unit, values, values - half_widths, values + half_widths)
