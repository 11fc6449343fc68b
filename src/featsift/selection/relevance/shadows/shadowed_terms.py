"""The terms of a linear model beside their shadows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featsift.models.linear.term_matrix import TermMatrix, summing_matrix
from featsift.selection.relevance.shadows.schedules import Donors


@dataclass(frozen=True, eq=False)
class ShadowedTerms:
    """The terms, then their shadows. Those are never stored: the other side of a product is moved instead."""

    real: TermMatrix
    donors: Donors

    def __len__(self) -> int:
        return 2 * len(self.real)

    @property
    def squared(self) -> "ShadowedTerms":
        return ShadowedTerms(self.real.squared, self.donors)

    def products(self, vectors: np.ndarray) -> np.ndarray:
        """From (vectors, rows) to (vectors, terms and shadows)."""
        vectors, donors = vectors.astype(np.float32, copy=False), self.donors
        if self._receivers is None:
            moved = _summed_by_donor(vectors, donors.usual)
        else:
            moved = vectors.take(self._receivers, axis=1)
        products = self.real.products(np.vstack([vectors, moved]))
        of_real, of_shadows = products[: len(vectors)], products[len(vectors) :]
        if donors.is_scheduled is not None and donors.rotated is not None:
            of_rotated = self.real.products(_summed_by_donor(vectors, donors.rotated).astype(np.float32))
            of_shadows = np.where(donors.is_scheduled[self.real.column], of_rotated, of_shadows)
        return np.hstack([of_real, of_shadows])

    def gather(self, terms: np.ndarray) -> np.ndarray:
        """Those terms by rows, dense and centred."""
        originals, donors = terms % len(self.real), self.donors
        values = self.real.gather(originals)
        is_shadow = terms >= len(self.real)
        if donors.is_scheduled is not None and donors.rotated is not None:
            is_rotated = is_shadow & donors.is_scheduled[self.real.column[originals]]
            values[is_rotated] = values[is_rotated].take(donors.rotated, axis=1)
            is_shadow &= ~is_rotated
        values[is_shadow] = values[is_shadow].take(donors.usual, axis=1)
        return values

    @cached_property
    def _receivers(self) -> np.ndarray | None:
        """The row that each row gives its values to, unless some give to several."""
        receivers = np.full(len(self.donors.usual), -1)
        receivers[self.donors.usual] = np.arange(len(receivers))
        return None if receivers.min() < 0 else receivers


def _summed_by_donor(vectors: np.ndarray, donors: np.ndarray) -> np.ndarray:
    return (summing_matrix(donors, len(donors)) @ vectors.T).T
