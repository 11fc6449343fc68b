"""The target as a solver sees it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from featsift.models.linear.design import inverse_units
from featsift.models.linear.loss_codes import Loss


@dataclass(frozen=True, eq=False)
class Response:
    """Numbers are centred and scaled: the user's target is `offset + unit * values`."""

    loss: Loss
    values: np.ndarray  # or class numbers
    weights: np.ndarray
    n_outputs: int = 1
    offset: float = 0.0
    unit: float = 1.0

    @classmethod
    def of_numbers(cls, values: np.ndarray, weights: np.ndarray | None = None) -> "Response":
        weights = np.ones(len(values)) if weights is None else weights
        inverse_unit = float(inverse_units(np.abs(values).max()))
        values = values * inverse_unit
        mean = np.average(values, weights=weights)
        values = values - mean
        spread = np.sqrt(np.average(values * values, weights=weights)) or 1.0
        return cls("squared", values / spread, weights, 1, mean / inverse_unit, spread / inverse_unit)

    @classmethod
    def of_classes(
        cls, codes: np.ndarray, n_classes: int, weights: np.ndarray | None = None, most_multinomial: int = 100
    ) -> "Response":
        """Past `most_multinomial` classes, each one's indicator is fitted by squared loss."""
        weights = np.ones(len(codes)) if weights is None else weights
        if n_classes == 2:
            return cls("logistic", codes, weights)
        return cls("multinomial" if n_classes <= most_multinomial else "squared", codes, weights, n_classes)

    def read(self, rows: Any) -> np.ndarray:
        """Outputs by rows."""
        if self.n_outputs == 1:
            return self.values[None, rows].astype(np.float64, order="C")
        return (self.values[rows] == np.arange(self.n_outputs)[:, None]).astype(np.float64)

    def shares(self, rows: np.ndarray) -> np.ndarray:
        """Every row's share of the weight of `rows`, which may repeat."""
        weights = np.bincount(rows, minlength=len(self.weights)) * self.weights
        return weights / weights.sum()
