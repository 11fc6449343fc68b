"""Which pairs of columns are so closely associated that chance cannot explain it.

Two quantities: the larger of Pearson's and Spearman's correlation. For a category, see `categories`.
For two yes/no columns these agree.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from featsift.dataset.values import TILE_CELLS, SparseValues, Values
from featsift.dataset.vectors import Vectors, mid_ranks, normalised_rows
from featsift.runtime.parallel import Runner, spans
from featsift.screening.related.categories import Neighbours
from featsift.screening.related.similar_pairs import SKETCH_FROM, distinct_pairs, similar_pairs

# The chance of any false link in a whole table.
FALSE_LINK_CHANCE = 0.005


class Links(NamedTuple):
    pairs: np.ndarray  # two rows of columns
    strengths: np.ndarray

    def take(self, links: np.ndarray) -> "Links":
        return Links(self.pairs[:, links], self.strengths[links])


@dataclass(frozen=True, eq=False)
class Associations:
    values: Vectors  # zero for categories, as are the ranks
    ranks: Vectors
    codes: np.ndarray | None  # rows by columns, equal where values are; only if there are categories
    is_category: np.ndarray

    @classmethod
    def create(cls, values: Values, levels: np.ndarray, runner: Runner) -> "Associations":
        """From rows in random order, with one feature for each column."""
        n_rows, n_columns = values.shape
        is_category = levels > 2
        if isinstance(values, SparseValues) and n_rows * n_columns > 8 * TILE_CELLS:
            # Ranks would not be sparse. Signs are, and tell nearly the same of a column of mostly zeros.
            return cls(Vectors.create(values), Vectors.from_sparse(values.matrix.sign()), None, is_category)
        vectors = np.empty((2, n_columns, n_rows), np.float32)
        codes = np.empty((n_rows, n_columns), np.int32) if is_category.any() else None
        tiles = spans(n_columns, max(1, TILE_CELLS // 8 // n_rows))
        for tile, (tile_vectors, ranks) in zip(
            tiles, runner.local.map(_tile_vectors, tiles, values), strict=True
        ):
            vectors[:, tile] = tile_vectors
            if codes is not None:
                # A middle rank is a whole number or a half.
                codes[:, tile] = np.where(np.isnan(ranks), 2 * n_rows, 2 * ranks).T
        vectors[:, is_category] = 0
        return cls(
            Vectors.from_normalised(vectors[0]), Vectors.from_normalised(vectors[1]), codes, is_category
        )

    def links(self, columns: np.ndarray, least: float, runner: Runner, rng: np.random.Generator) -> Links:
        """The pairs among `columns` with an association of `least` or more, each once."""
        found = self._correlation_links(columns, least, runner, rng)
        if self.codes is not None:
            found.append(self._category_links(self.codes, columns, least, runner, rng))
        pairs = np.hstack([links.pairs for links in found])
        strengths = np.concatenate([links.strengths for links in found])
        strongest_first = np.argsort(-strengths, kind="stable")
        keys = pairs.min(axis=0) * len(self.is_category) + pairs.max(axis=0)
        _, first_of_pair = np.unique(keys[strongest_first], return_index=True)
        return Links(pairs, strengths).take(strongest_first[first_of_pair])

    def _beats_chance(self, strengths: np.ndarray | float, log_arrangements: np.ndarray) -> np.ndarray:
        """A perfect match is one of all arrangements of a column; a looser one is less evidence."""
        n_pairs = len(self.is_category) ** 2 / 2
        return strengths**3 * log_arrangements >= np.log(n_pairs / FALSE_LINK_CHANCE)

    def _correlation_links(
        self, columns: np.ndarray, least: float, runner: Runner, rng: np.random.Generator
    ) -> list[Links]:
        """By values, and by ranks."""
        value_arrangements = _log_arrangements(self.values)[columns]
        rank_arrangements = _log_arrangements(self.ranks)[columns]
        search_values = self._beats_chance(1.0, value_arrangements)
        search_ranks = self._beats_chance(1.0, rank_arrangements)
        least_searched = least
        if len(columns) > SKETCH_FROM and self.values.is_dense:
            # Where values are much like their ranks, as a normal column's are at 0.98, one slightly wider
            # search finds the pairs of both.
            is_like_ranks = np.einsum("ij,ij->i", self.values.matrix, self.ranks.matrix)[columns] > 0.95
            search_values &= ~(is_like_ranks & search_ranks)
            least_searched -= 0.03

        candidates = [np.empty((2, 0), np.int64)]
        for vectors, is_searched in ((self.values, search_values), (self.ranks, search_ranks)):
            searched = np.flatnonzero(is_searched)
            if len(searched) > 1:
                some = vectors if len(searched) == len(vectors) else vectors.take(columns[searched])
                candidates.append(searched[similar_pairs(some, least_searched, runner, rng)])
        pairs = distinct_pairs(np.hstack(candidates), len(columns))

        found = []
        for vectors, arrangements in ((self.values, value_arrangements), (self.ranks, rank_arrangements)):
            strengths = np.abs(vectors.correlations(*columns[pairs]))
            is_link = (strengths >= least) & self._beats_chance(strengths, arrangements[pairs].min(axis=0))
            found.append(Links(columns[pairs], strengths).take(is_link))
        return found

    def _category_links(
        self, codes: np.ndarray, columns: np.ndarray, least: float, runner: Runner, rng: np.random.Generator
    ) -> Links:
        quantities = np.stack([self.values.matrix[columns].T, self.ranks.matrix[columns].T], axis=2)
        neighbours = Neighbours(codes[:, columns], quantities, self.is_category[columns])
        pairs, strengths = [], []
        for category, partner, strength in neighbours.associated_pairs(least, runner, rng):
            if self._beats_chance(strength, _log_partitions(neighbours.level_sizes[category])):
                pairs.append([columns[category], columns[partner]])
                strengths.append(strength)
        return Links(np.array(pairs, np.int64).reshape(-1, 2).T, np.array(strengths))


def _tile_vectors(tile: slice, values: Values) -> tuple[np.ndarray, np.ndarray]:
    """The normalised values and ranks of some columns, and the plain ranks."""
    block = values.dense(tile)
    ranks = mid_ranks(block)
    vectors = np.array([normalised_rows(block), normalised_rows(ranks)], np.float32)
    # A column with one value and gaps says only where its gaps are.
    flat = np.flatnonzero(~vectors[1].any(axis=1))
    vectors[:, flat] = normalised_rows(np.isnan(block[flat]).astype(np.float64))
    return vectors, ranks


def _log_arrangements(vectors: Vectors) -> np.ndarray:
    """Each column counts as the yes/no column of equal kurtosis: few rows carry a heavy-tailed one."""
    n_rows, kurtosis = vectors.n_rows, vectors.kurtosis()
    n_rare = n_rows * (1 - np.sqrt(1 - 4 / (kurtosis.clip(1) + 3))) / 2
    log_choices = gammaln(n_rows + 1) - gammaln(n_rare + 1) - gammaln(n_rows - n_rare + 1)
    return np.where(kurtosis > 0, log_choices, 0)


def _log_partitions(sizes: np.ndarray) -> np.ndarray:
    """The log of the number of ways to deal the rows into unnamed levels of these sizes."""
    sizes = sizes[sizes > 0]
    return gammaln(sizes.sum() + 1) - gammaln(sizes + 1).sum() - gammaln(np.bincount(sizes) + 1).sum()
