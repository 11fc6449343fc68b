"""From a survival model's predictions, which only order the rows, to log hazards that can be compared."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from featsift.dataset import Dataset


class RiskScale(NamedTuple):
    """A prediction's normal score among the training rows', times the slope of the log hazard on it."""

    predictions: np.ndarray  # distinct and ascending
    log_hazards: np.ndarray

    @classmethod
    def create(cls, predictions: np.ndarray, train: Dataset) -> "RiskScale":
        """A model that predicts times, and not risks, gets a negative slope."""
        distinct, position, counts = np.unique(predictions[:, 0], return_inverse=True, return_counts=True)
        normal_scores = ndtri((np.cumsum(counts) - counts / 2) / len(position))
        weighted = normal_scores[position] * train.row_weights
        slope = weighted @ train.target.values / (weighted @ normal_scores[position] or 1.0)
        return cls(distinct, slope * normal_scores)

    def as_log_hazards(self, predictions: np.ndarray) -> np.ndarray:
        return np.interp(predictions, self.predictions, self.log_hazards)
