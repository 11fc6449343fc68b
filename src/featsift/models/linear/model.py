"""One fitted linear model."""

from dataclasses import dataclass

import numpy as np

from featsift.dataset import Dataset
from featsift.errors import InputError
from featsift.models.linear.design import Design
from featsift.models.linear.losses import Loss
from featsift.models.linear.scaling import Scaling
from featsift.models.linear.terms import Terms


@dataclass(frozen=True, eq=False)
class LinearModel:
    terms: Terms
    scaling: Scaling
    coefs: np.ndarray  # (outputs, 1 + terms): the intercept, then standardised terms, in working units
    loss: Loss
    target_centre: float  # these two lead from working units to the target's
    unit: float

    def natural_coefs(self) -> tuple[np.ndarray, np.ndarray]:
        """The intercepts, and the coefficients in the terms' own units."""
        _, centre, scale = self.scaling
        intercepts = self.coefs[..., 0] - self.coefs[..., 1:] @ ((centre + self.terms.shift) * scale)
        # The two units' exponents are added, since either alone may overflow where the result does not.
        term_fractions, term_exponents = np.frexp(self.terms.inverse_unit)
        target_fraction, target_exponent = np.frexp(self.unit)
        with np.errstate(over="ignore"):
            intercepts = self.target_centre + self.unit * intercepts
            fractions = self.coefs[..., 1:] * scale * term_fractions * target_fraction
            coefs = np.ldexp(fractions, term_exponents + target_exponent)
        if self.loss.couples_rows:
            intercepts = np.zeros_like(intercepts)
        if np.isinf(coefs).any() or np.isinf(intercepts).any():
            raise InputError(
                "A coefficient is beyond 1e308, the largest number there is room for; multiply the "
                "smallest columns, or divide the target, by a power of ten."
            )
        return intercepts, coefs

    def scores(self, design: Design) -> np.ndarray:
        """The linear predictor as outputs by rows, in working units."""
        return np.hstack(list(design.map_batches(_batch_scores, None, self)))

    def predict(self, dataset: Dataset) -> np.ndarray:
        """For a Dataset with the same columns, shaped as its target's `outputs()`."""
        scores = self.scores(Design.of_terms(self.terms, dataset.values))
        return self.loss.as_target_outputs(self.loss.predict(self.target_centre + self.unit * scores))


def _batch_scores(design: Design, _: None, model: LinearModel) -> np.ndarray:
    return np.hstack([block.combine(model.coefs) for _, block in design.standardised_blocks(model.scaling)])
