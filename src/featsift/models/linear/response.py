"""The target as a solver sees it."""

from dataclasses import dataclass, replace

import numpy as np

from featsift.models.linear.losses import Loss
from featsift.models.linear.scaling import inverse_units


@dataclass(frozen=True, eq=False)
class Response:
    """Solvers work in the units of `values`. In the user's, a score is `centre + unit * score`."""

    loss: Loss
    values: np.ndarray  # class numbers, where there are several outputs
    weights: np.ndarray
    n_outputs: int = 1
    centre: float = 0.0
    unit: float = 1.0
    exposure: np.ndarray | None = None  # of counts; it is a factor of `weights`

    def standardised(self) -> "Response":
        """With mean 0 and variance 1, which changes a least-squares fit only in its units."""
        inverse_unit = float(inverse_units(np.abs(self.values).max()))
        values = self.values * inverse_unit
        mean = np.average(values, weights=self.weights)
        values = values - mean
        spread = np.sqrt(np.average(values * values, weights=self.weights)) or 1.0
        return replace(self, values=values / spread, centre=mean / inverse_unit, unit=spread / inverse_unit)

    def per_mean_exposure(self, exposure: np.ndarray) -> "Response":
        """Rates as counts per mean exposure. The loss is then the mean over rows of a fit with an offset."""
        mean = self.weights.sum() / (self.weights / exposure).sum()
        return replace(self, values=self.values * mean, centre=-np.log(mean), exposure=exposure / mean)

    def expectations(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What was observed in each row and what these scores expect: of a rate, the count."""
        observed, expected = self.loss.expectations(scores, self.targets(slice(None)), self.weights)
        if self.exposure is None:
            return observed, expected
        return observed * self.exposure, expected * self.exposure

    def observation_shares(self) -> np.ndarray:
        """The weights that go with `expectations`. They sum to 1."""
        weights = self.weights if self.exposure is None else self.weights / self.exposure
        return weights / weights.sum()

    def take(self, rows: slice) -> "Response":
        exposure = None if self.exposure is None else self.exposure[rows]
        return replace(self, values=self.values[rows], weights=self.weights[rows], exposure=exposure)

    def targets(self, rows: np.ndarray | slice) -> np.ndarray:
        """Outputs by rows."""
        if self.n_outputs == 1:
            return self.loss.targets_among(self.values[rows])[None].astype(np.float64, order="C")
        return (self.values[rows] == np.arange(self.n_outputs)[:, None]).astype(np.float64)

    def weight_shares(self, rows: np.ndarray) -> np.ndarray:
        """Every row's share of the weight of `rows`, which may repeat."""
        weights = np.bincount(rows, minlength=len(self.weights)) * self.weights
        return weights / weights.sum()
