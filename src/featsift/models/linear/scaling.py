"""How the terms of one training set are filled, centred and scaled."""

from typing import NamedTuple

import numpy as np


class Scaling(NamedTuple):
    """Learnt on training rows. A term is standardised as `(value or fill - centre) * scale`."""

    fill: np.ndarray
    centre: np.ndarray
    scale: np.ndarray  # 0 for a constant term

    @classmethod
    def from_sums(cls, sums: np.ndarray, squares: np.ndarray, missing: np.ndarray) -> "Scaling":
        """From sums over the values that are there, with weights that add up to 1 over all rows."""
        means = sums / np.maximum(1 - missing, 1e-12)
        mean_squares = squares + missing * means * means
        variances = mean_squares - means * means
        varies = variances > 1e-12 * mean_squares + 1e-280
        scale = np.zeros(len(means))
        scale[varies] = 1 / np.sqrt(variances[varies])
        return cls(means, means, scale)

    def centring_only(self, n_terms: int) -> "Scaling":
        """With only the first `n_terms` centred, so that the sparse terms after them stay sparse."""
        centre = self.centre.copy()
        centre[n_terms:] = 0
        return self._replace(centre=centre)

    def unstandardise(self, coefs: np.ndarray) -> np.ndarray:
        """From (..., 1 + terms) coefficients of standardised terms to those of filled terms."""
        raw = coefs * np.r_[1.0, self.scale]
        raw[..., 0] -= raw[..., 1:] @ self.centre
        return raw


def inverse_units(magnitudes: np.ndarray) -> np.ndarray:
    """Powers of two, which scale without rounding; 1 for everyday magnitudes."""
    exponents = np.frexp(magnitudes)[1].clip(-1000, 1000)
    return np.ldexp(1.0, np.where(np.abs(exponents) < 40, 0, -exponents))
