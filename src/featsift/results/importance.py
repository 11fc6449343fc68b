"""The result of one importance method."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from featsift.results.display import Displayable
from featsift.results.records import Cluster, Notice, Task


@dataclass(kw_only=True, repr=False, eq=False)
class Importance(Displayable):
    """A score and a 95% interval for each column, or group of columns, in input order."""

    names: list[str]
    values: np.ndarray
    low: np.ndarray
    high: np.ndarray
    method: str  # a title, such as "Corrected Gini importance"
    unit: str
    interval: str = "rows"  # what the interval is over: "rows", "trees", "folds" or "repeats"
    task: Task | None = None
    positive_class: str | None = None
    n_rows: int = 0
    clusters: list[Cluster] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    frame_library: str = "polars"

    def _table(self) -> dict[str, Any]:
        return {"name": self.names, "value": self.values, "low": self.low, "high": self.high}
