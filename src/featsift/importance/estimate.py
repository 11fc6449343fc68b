"""Scores with their intervals."""

from typing import Any, NamedTuple

import numpy as np

from featsift.results import Importance, Score
from featsift.study import Study


class Estimate(NamedTuple):
    """Several values, each with its 95% interval."""

    values: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def around(cls, values: np.ndarray, half_widths: np.ndarray) -> "Estimate":
        return cls(values, values - half_widths, values + half_widths)

    @property
    def half_widths(self) -> np.ndarray:
        return (self.high - self.low) / 2

    def take(self, positions: np.ndarray) -> "Estimate":
        return Estimate(self.values[positions], self.low[positions], self.high[positions])

    def score(self, position: int) -> Score:
        return Score(float(self.values[position]), float(self.low[position]), float(self.high[position]))

    def in_standard_errors(self) -> np.ndarray:
        """One typical error serves all the values, so that their order is kept."""
        half_widths = self.half_widths[self.half_widths > 0]
        if len(half_widths) == 0:
            return self.values
        return self.values / (np.median(half_widths) / 2)


def as_importance(study: Study, estimate: Estimate, method: str, unit: str, **more: Any) -> Importance:
    """From an estimate for each of the study's feature groups."""
    dataset = study.dataset
    return Importance(
        names=study.feature_groups.names,
        values=estimate.values,
        low=estimate.low,
        high=estimate.high,
        method=method,
        unit=unit,
        task=dataset.target.task,
        target_description=dataset.target.description,
        positive_class=dataset.target.positive_class,
        n_rows=dataset.n_rows,
        frame_library=dataset.frame_library,
        **more,
    )
