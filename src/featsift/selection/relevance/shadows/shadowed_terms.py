"""The terms of a linear model beside their shadows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featsift.models.linear.term_matrix import TermMatrix, summing_matrix


@dataclass(frozen=True, eq=False)
class ShadowedTerms:
    """The terms, then their shadows. Those are never stored: the other side of a product is moved instead."""

    real: TermMatrix
    donors: np.ndarray  # for each row, the row whose values its shadows hold

    def __len__(self) -> int:
        return 2 * len(self.real)

    @property
    def squared(self) -> "ShadowedTerms":
        return ShadowedTerms(self.real.squared, self.donors)

    def products(self, vectors: np.ndarray) -> np.ndarray:
        """From (vectors, rows) to (vectors, terms and shadows)."""
        vectors = vectors.astype(np.float32, copy=False)
        if self._receivers is None:
            moved = (summing_matrix(self.donors, len(self.donors)) @ vectors.T).T
        else:
            moved = vectors.take(self._receivers, axis=1)
        products = self.real.products(np.vstack([vectors, moved]))
        return np.hstack([products[: len(vectors)], products[len(vectors) :]])

    def gather(self, terms: np.ndarray) -> np.ndarray:
        """Those terms by rows, dense and centred."""
        values = self.real.gather(terms % len(self.real))
        is_shadow = terms >= len(self.real)
        values[is_shadow] = values[is_shadow].take(self.donors, axis=1)
        return values

    @cached_property
    def _receivers(self) -> np.ndarray | None:
        """The row that each row gives its values to, unless some give to several."""
        receivers = np.full(len(self.donors), -1)
        receivers[self.donors] = np.arange(len(receivers))
        return None if receivers.min() < 0 else receivers
