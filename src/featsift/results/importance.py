"""The result of one importance method."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from featsift.results.display import Displayable
from featsift.results.records import Cluster, Notice, Task


@dataclass(kw_only=True, repr=False, eq=False)
class Importance(Displayable):
    """A score and a 95% interval for each column or feature group, in input order.

    Attributes
    ----------
    names : list of str
        The columns or feature groups.
    values, low, high : ndarray
        The score of each, and the ends of its interval.
    method : str
        A title, such as "Corrected Gini importance".
    unit : str
        What the scores are measured in.
    interval : str
        What the interval is over: "rows", "trees", "folds" or "repeats".
    task : str or None
        The kind of target, such as "regression".
    target_description : str
        How the target was understood, in plain words.
    positive_class : str or None
        With two classes, the one that signs refer to.
    n_rows : int
        The rows that were used.
    clusters : list of Cluster
        Related columns, with their joint scores.
    warnings : list of Notice
        What you should know about the table or the answer.
    frame_library : str
        The kind of table that `to_frame` returns.
    by_target : dict of Importance
        Of several targets, the result for each, by name. The scores above are then their means.

    Examples
    --------
    >>> import featsift as fs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> importance = fs.mda_importance(X, y)
    >>> importance.names
    ['x0', 'x1', 'x2', 'x3']
    >>> bool(importance.values[3] > importance.values[1])
    True
    """

    names: list[str]
    values: np.ndarray
    low: np.ndarray
    high: np.ndarray
    method: str
    unit: str
    interval: str = "rows"
    task: Task | None = None
    target_description: str = ""
    positive_class: str | None = None
    n_rows: int = 0
    clusters: list[Cluster] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    frame_library: str = "polars"
    by_target: dict[str, "Importance"] = field(default_factory=dict)

    def _table(self) -> dict[str, Any]:
        table = {"name": self.names, "value": self.values, "low": self.low, "high": self.high}
        return table | {f"value for {name}": own.values for name, own in self.by_target.items()}
