"""The association of a category with any other column.

Rows that are neighbours in one column should be alike in the other. The strength is the root of the share of
variation that vanishes between neighbours, in the weaker of the two directions.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featsift.dataset.vectors import Vectors, normalised_rows
from featsift.runtime.parallel import Runner
from featsift.screening.related.similar_pairs import distinct_pairs, similar_pairs


@dataclass(frozen=True, eq=False)
class Neighbours:
    codes: np.ndarray  # rows by columns, in the order of the values
    quantities: np.ndarray  # rows by columns by two: the normalised values and ranks
    is_category: np.ndarray

    @cached_property
    def level_sizes(self) -> list[np.ndarray]:
        return [np.bincount(column) for column in self.codes.T]

    @cached_property
    def _chance_agreement(self) -> np.ndarray:
        """For each column, the chance that two rows are equal in it."""
        n_rows = len(self.codes)
        return np.array([sizes @ (sizes - 1) for sizes in self.level_sizes]) / (n_rows * (n_rows - 1))

    def associated_pairs(
        self, least: float, runner: Runner, rng: np.random.Generator
    ) -> Iterator[tuple[int, int, float]]:
        """A category, its partner and the strength, for each pair that reaches `least`."""
        all_columns = np.arange(len(self.is_category))
        for category, partners in self._candidates(runner, rng).items():
            forward = self._explained(category, partners)
            is_close = forward >= least**2
            for partner, forward_share in zip(
                all_columns[partners][is_close], forward[is_close], strict=True
            ):
                if partner == category:
                    continue
                backward_share = self._explained(partner, slice(category, category + 1))[0]
                strength = np.sqrt(np.clip(backward_share, 0, forward_share))
                if strength >= least:
                    yield category, partner, strength

    def _candidates(self, runner: Runner, rng: np.random.Generator) -> dict[int, np.ndarray | slice]:
        """The columns to compare with each category: all if that is quick, or those of a like signature."""
        categories = np.flatnonzero(self.is_category).tolist()
        if len(categories) * self.codes.size <= 2**27:
            return dict.fromkeys(categories, slice(None))
        signatures = Vectors.from_normalised(_signatures(self.codes[:512], rng))
        pairs = similar_pairs(signatures, least=0.6, runner=runner, rng=rng)
        pairs = distinct_pairs(pairs[:, self.is_category[pairs].any(axis=0)], len(self.is_category))
        owners, partners = np.where(self.is_category[pairs[0]], pairs, pairs[::-1])
        order = np.argsort(owners, kind="stable")
        distinct_owners, starts = np.unique(owners[order], return_index=True)
        return dict(zip(distinct_owners.tolist(), np.split(partners[order], starts)[1:], strict=True))

    def _explained(self, column: int, others: np.ndarray | slice) -> np.ndarray:
        """The share of each other column's variation that vanishes between neighbours in `column`."""
        n_rows = len(self.codes)
        chance = self._chance_agreement[others]
        order = np.argsort(self.codes[:, column], kind="stable")
        pair_weights = np.ones(n_rows - 1, np.float32)
        if self.is_category[column]:
            # Levels have no order, so only rows of the same level are neighbours.
            pair_weights[np.diff(self.codes[order, column]) != 0] = 0
        if not pair_weights.any():
            return np.zeros(len(chance))
        pair_weights /= pair_weights.sum()

        # Cohen's kappa of neighbours' codes.
        codes = self.codes[:, others][order]
        agreement = pair_weights @ (codes[1:] == codes[:-1]).astype(np.float32)
        shares = (agreement - chance) / (1 - chance).clip(1e-9)
        if not self.is_category[others].all():
            # Half the squared step between neighbours estimates the variance that is left in a quantity.
            quantities = self.quantities[:, others][order].reshape(n_rows, -1)
            squared_steps = pair_weights @ np.square(quantities[1:] - quantities[:-1])
            r2 = 1 - (n_rows - 1) / 2 * squared_steps.reshape(-1, 2).min(axis=1)
            shares = np.where(self.is_category[others], shares, np.maximum(shares, r2))
        is_constant = chance == 1
        return np.where(is_constant, 0, shares)


def _signatures(codes: np.ndarray, rng: np.random.Generator, n_draws: int = 8) -> np.ndarray:
    """Short vectors that are alike for columns that part the rows alike, whatever their labels.

    Each is a random projection of the matrix that says which pairs of different rows share a level.
    """
    from scipy.sparse import csc_array

    n_rows, n_columns = codes.shape
    probes = rng.standard_normal((n_rows, 2 * n_draws), np.float32)
    probes -= probes.mean(axis=0)
    of_each_row_with_itself = probes[:, :n_draws].T @ probes[:, n_draws:]
    signatures = np.zeros((n_columns, n_draws, n_draws))
    for column, levels in enumerate(codes.T):
        if len(np.unique(levels)) <= 0.9 * n_rows:
            indicators = csc_array((np.ones(n_rows, np.float32), levels, np.arange(n_rows + 1)))
            sums = indicators @ probes
            signatures[column] = sums[:, :n_draws].T @ sums[:, n_draws:] - of_each_row_with_itself
    return normalised_rows(signatures.reshape(n_columns, -1)).astype(np.float32)
