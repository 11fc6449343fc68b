"""How alike the rows of one group are."""

from dataclasses import dataclass

import numpy as np

from featsift.dataset.vectors import normalised_rows
from featsift.screening.hints.sample import autocorrelations

# Fewer values are an ordinary category, and too few to hold some out.
LEAST_GROUPS = 8


@dataclass(frozen=True, eq=False)
class Likeness:
    """A one-way analysis of variance, over the rows that share their group with another."""

    rows: np.ndarray  # group by group
    sizes: np.ndarray

    @classmethod
    def create(cls, labels: np.ndarray) -> "Likeness | None":
        """None unless many labels repeat and none dominates. A gap is a label of its own."""
        _, groups, sizes = np.unique(labels, return_inverse=True, return_counts=True, equal_nan=False)
        if np.count_nonzero(sizes > 1) < LEAST_GROUPS or sizes.max() > len(labels) / 4:
            return None
        order = np.argsort(groups, kind="stable")
        return cls(order[sizes[groups[order]] > 1], sizes[sizes > 1])

    @property
    def n_groups(self) -> int:
        return len(self.sizes)

    def correlations(self, vectors: np.ndarray) -> np.ndarray:
        """The intraclass correlation of each vector, or 0 where chance could explain it."""
        from scipy.special import fdtri

        ordered = normalised_rows(vectors[:, self.rows])
        n_rows, n_groups = len(self.rows), self.n_groups
        share_between = (np.square(self._sums(ordered)) / self.sizes).sum(axis=1)
        between = share_between / (n_groups - 1)
        within = (1 - share_between).clip(1e-12) / (n_rows - n_groups)
        typical_size = (n_rows - np.square(self.sizes).sum() / n_rows) / (n_groups - 1)
        correlations = (between - within) / (between + (typical_size - 1) * within)
        is_beyond_chance = between > within * fdtri(n_groups - 1, n_rows - n_groups, 0.999)
        return np.where(is_beyond_chance, correlations, 0)

    def are_smooth(self, vectors: np.ndarray) -> np.ndarray:
        """Whether each vector's means change smoothly from one label to the next."""
        means = self._sums(vectors[:, self.rows]) / self.sizes
        return autocorrelations(normalised_rows(means)) >= 0.5

    def _sums(self, ordered: np.ndarray) -> np.ndarray:
        return np.add.reduceat(ordered, np.cumsum(self.sizes) - self.sizes, axis=1)


def group_codes(labels: np.ndarray) -> np.ndarray | None:
    """Counted from 0, with each gap a group of its own. None unless most rows share their group."""
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True, equal_nan=False)
    if sizes[sizes > 1].sum() < len(labels) / 2 or sizes.max() > len(labels) / 4:
        return None
    return codes.astype(np.int32)
