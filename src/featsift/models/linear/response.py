"""The target as a solver sees it."""

from dataclasses import dataclass, replace

import numpy as np

from featsift.models.linear.losses import Loss
from featsift.models.linear.scaling import inverse_units


@dataclass(frozen=True, eq=False)
class Response:
    """The user's target is `centre + unit * values`. Solvers work in the units of `values`."""

    loss: Loss
    values: np.ndarray  # class numbers, where there are several outputs
    weights: np.ndarray
    n_outputs: int = 1
    centre: float = 0.0
    unit: float = 1.0

    def standardised(self) -> "Response":
        """With mean 0 and variance 1, which changes a least-squares fit only in its units."""
        inverse_unit = float(inverse_units(np.abs(self.values).max()))
        values = self.values * inverse_unit
        mean = np.average(values, weights=self.weights)
        values = values - mean
        spread = np.sqrt(np.average(values * values, weights=self.weights)) or 1.0
        return replace(self, values=values / spread, centre=mean / inverse_unit, unit=spread / inverse_unit)

    def take(self, rows: slice) -> "Response":
        return replace(self, values=self.values[rows], weights=self.weights[rows])

    def targets(self, rows: np.ndarray | slice) -> np.ndarray:
        """Outputs by rows."""
        if self.n_outputs == 1:
            return self.values[None, rows].astype(np.float64, order="C")
        return (self.values[rows] == np.arange(self.n_outputs)[:, None]).astype(np.float64)

    def weight_shares(self, rows: np.ndarray) -> np.ndarray:
        """Every row's share of the weight of `rows`, which may repeat."""
        weights = np.bincount(rows, minlength=len(self.weights)) * self.weights
        return weights / weights.sum()
