"""What the methods found, on its way into a Ranking."""

from dataclasses import dataclass, field

import numpy as np

from featsift.importance.forest.scores import Estimate
from featsift.results import Cluster, LassoCurve, ModelScore, Notice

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

    def add_estimate(self, method: str, unit: str, estimate: Estimate) -> None:
        values, half_widths = estimate
        self.add(method, unit, values, values - half_widths, values + half_widths)
