"""Which pairs of columns are so closely associated that chance cannot explain it.

Two quantities: the larger of Pearson's and Spearman's correlation. A category and anything else: how much
more alike rows that are neighbours in one column are in the other, in the weaker direction. For two yes/no
columns these agree.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaln

from featsift.dataset.values import TILE_CELLS, as_values
from featsift.dataset.vectors import Vectors, mid_ranks, normalised_rows
from featsift.runtime.parallel import Runner, spans
from featsift.screening.related.similar_pairs import SKETCH_FROM, distinct_pairs, similar_pairs

# The chance of any false link in a whole table.
FALSE_LINK_CHANCE = 0.005
DENSE_CELLS = 1 << 23
# Up to this many comparisons of cells, each category meets every column.
EXHAUSTIVE_CELLS = 1 << 27
SIGNATURE_ROWS = 512
SIGNATURE_DRAWS = 8
# A normal column correlates with its ranks at 0.98.
LIKE_RANKS = 0.95
LIKE_RANKS_SLACK = 0.03


@dataclass(frozen=True, eq=False)
class Associations:
    views: list[Vectors]  # the values and the ranks; zero for categories
    codes: np.ndarray | None  # rows by columns, equal where values are; only if there are categories
    is_category: np.ndarray
    needed_evidence: float  # in nats

    @classmethod
    def create(cls, values: Any, levels: np.ndarray, runner: Runner) -> "Associations":
        """From rows, in random order, by one feature for each column."""
        n_rows, count = values.shape
        needed = float(np.log(count * count / 2 / FALSE_LINK_CHANCE))
        is_category = levels > 2
        if not isinstance(values, np.ndarray) and n_rows * count > DENSE_CELLS:
            views = [Vectors.from_sparse(values), Vectors.from_sparse(values.sign())]
            return cls(views, None, is_category, needed)
        units = np.empty((2, count, n_rows), np.float32)
        codes = np.empty((n_rows, count), np.int32) if is_category.any() else None
        tiles = spans(count, max(1, TILE_CELLS // 8 // n_rows))
        for tile, (own, ranks) in zip(tiles, runner.local.map(_tile_views, tiles, values), strict=True):
            units[:, tile] = own
            if codes is not None:
                codes[:, tile] = np.where(np.isnan(ranks), 2 * n_rows, 2 * ranks).T
        units[:, is_category] = 0
        return cls([Vectors.from_dense(view) for view in units], codes, is_category, needed)

    def links(
        self, columns: np.ndarray, least: float, runner: Runner, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pairs among `columns` with an association of `least` or more, as two rows, and their strengths."""
        found = self._correlated(columns, least, runner, rng)
        if self.codes is not None:
            found.append(self._alike(columns, least, runner, rng))
        pairs, strengths = (np.concatenate(part, axis=-1) for part in zip(*found, strict=True))
        order = np.argsort(-strengths, kind="stable")
        _, best = np.unique((pairs.min(0) * len(self.is_category) + pairs.max(0))[order], return_index=True)
        return pairs[:, order[best]], strengths[order[best]]

    def _beats_chance(self, strengths: np.ndarray, arrangements: np.ndarray) -> np.ndarray:
        """A perfect match is one of exp(arrangements); a looser one keeps part of that evidence."""
        return strengths**3 * arrangements >= self.needed_evidence

    def _correlated(
        self, columns: np.ndarray, least: float, runner: Runner, rng: np.random.Generator
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """By values, and by ranks."""
        arrangements = np.array([_log_arrangements(view)[columns] for view in self.views])
        is_searched, slack = arrangements >= self.needed_evidence, 0.0
        values, ranks = (view.matrix for view in self.views)
        if len(columns) > SKETCH_FROM and isinstance(values, np.ndarray):
            # Where values are much like their ranks, one search finds the pairs of both.
            is_plain = np.einsum("ij,ij->i", values, ranks)[columns] > LIKE_RANKS
            is_searched[0] &= ~(is_plain & is_searched[1])
            slack = LIKE_RANKS_SLACK
        found = [np.empty((2, 0), np.int64)]
        for view, searched in zip(self.views, map(np.flatnonzero, is_searched), strict=True):
            if len(searched) > 1:
                some = view if len(searched) == len(view) else view.take(columns[searched])
                found.append(searched[similar_pairs(some, least - slack, runner, rng)])
        pairs, links = distinct_pairs(np.hstack(found), len(columns)), []
        for view, own in zip(self.views, arrangements, strict=True):
            strengths = np.abs(view.correlations(*columns[pairs]))
            kept = (strengths >= least) & self._beats_chance(strengths, own[pairs].min(0))
            links.append((columns[pairs[:, kept]], strengths[kept]))
        return links

    def _alike(
        self, columns: np.ndarray, least: float, runner: Runner, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        assert self.codes is not None
        codes, is_category = self.codes[:, columns], self.is_category[columns]
        n_rows = len(codes)
        sizes = [np.bincount(column) for column in codes.T]
        by_chance = np.array([size @ (size - 1) for size in sizes]) / (n_rows * (n_rows - 1))
        quantities = np.stack([view.matrix[columns].T for view in self.views], axis=2)
        neighbours = _Neighbours(codes, quantities, by_chance, is_category)
        found = []
        for category, partners in self._candidates(codes, is_category, runner, rng):
            forward = neighbours.explained(category, partners)
            for at in np.flatnonzero(forward >= least**2):
                partner = np.arange(len(columns))[partners][at]
                if partner != category:
                    backward = neighbours.explained(partner, slice(category, category + 1))[0]
                    strength = np.sqrt(np.clip(backward, 0, forward[at]))
                    if strength >= least and self._beats_chance(strength, _log_partitions(sizes[category])):
                        found.append((columns[category], columns[partner], strength))
        table = np.array(found).reshape(-1, 3).T
        return table[:2].astype(np.int64), table[2]

    def _candidates(
        self, codes: np.ndarray, is_category: np.ndarray, runner: Runner, rng: np.random.Generator
    ) -> list[tuple[int, Any]]:
        categories = np.flatnonzero(is_category)
        if len(categories) * codes.size <= EXHAUSTIVE_CELLS:
            return [(int(category), slice(None)) for category in categories]
        pairs = similar_pairs(Vectors.from_dense(_signatures(codes[:SIGNATURE_ROWS], rng)), 0.6, runner, rng)
        first, second = distinct_pairs(pairs[:, is_category[pairs].any(0)], len(is_category))
        first, second = np.where(is_category[first], [first, second], [second, first])
        order = np.argsort(first, kind="stable")
        owners, starts = np.unique(first[order], return_index=True)
        return list(zip(owners, np.split(second[order], starts)[1:], strict=True))


@dataclass(frozen=True, eq=False)
class _Neighbours:
    codes: np.ndarray
    quantities: np.ndarray  # rows by columns by views
    by_chance: np.ndarray  # that two rows are equal in a column
    is_category: np.ndarray

    def explained(self, column: int, others: Any) -> np.ndarray:
        """The share of each other column's variation that vanishes between neighbours in `column`."""
        order = np.argsort(self.codes[:, column], kind="stable")
        paired = np.ones(len(order) - 1, np.float32)
        if self.is_category[column]:
            paired[np.diff(self.codes[order, column]) != 0] = 0
        paired /= max(1, paired.sum())
        codes, chance = self.codes[:, others][order], self.by_chance[others]
        shares = (paired @ (codes[1:] == codes[:-1]).astype(np.float32) - chance) / (1 - chance).clip(1e-9)
        shares[chance == 1] = 0
        if not self.is_category[others].all():
            quantities = self.quantities[:, others][order].reshape(len(order), -1)
            steps = paired @ np.square(quantities[1:] - quantities[:-1])
            closeness = 1 - (len(order) - 1) / 2 * steps.reshape(-1, 2).min(1)
            shares = np.where(self.is_category[others] | (chance == 1), shares, np.maximum(shares, closeness))
        return shares * paired.any()


def _tile_views(tile: slice, values: Any) -> tuple[np.ndarray, np.ndarray]:
    block = as_values(values).dense(tile)
    ranks = mid_ranks(block)
    units = np.array([normalised_rows(block), normalised_rows(ranks)], np.float32)
    # A column with one value and gaps says only where its gaps are.
    flat = np.flatnonzero(~units[1].any(1))
    units[:, flat] = normalised_rows(np.isnan(block[flat]).astype(np.float64))
    return units, ranks


def _log_arrangements(view: Vectors) -> np.ndarray:
    """Each column counts as the yes/no column of equal kurtosis: few rows carry a heavy-tailed one."""
    kurtosis = view.kurtosis()
    rare = view.n_rows * (1 - np.sqrt(1 - 4 / (kurtosis.clip(1) + 3))) / 2
    return (kurtosis > 0) * (gammaln(view.n_rows + 1) - gammaln(rare + 1) - gammaln(view.n_rows - rare + 1))


def _log_partitions(sizes: np.ndarray) -> np.ndarray:
    """The log of the number of ways to deal the rows into unnamed levels of these sizes."""
    sizes = sizes[sizes > 0]
    return gammaln(sizes.sum() + 1) - gammaln(sizes + 1).sum() - gammaln(np.bincount(sizes) + 1).sum()


def _signatures(codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Short vectors that are alike for columns that part the rows alike, whatever their labels."""
    from scipy.sparse import csc_array

    n_rows = len(codes)
    probes = rng.standard_normal((n_rows, 2 * SIGNATURE_DRAWS), np.float32)
    probes -= probes.mean(0)
    left, right = probes[:, :SIGNATURE_DRAWS], probes[:, SIGNATURE_DRAWS:]
    own = (left.T @ right).ravel()
    signatures = np.empty((codes.shape[1], SIGNATURE_DRAWS**2))
    ones, starts = np.ones(n_rows, np.float32), np.arange(n_rows + 1)
    for at, column in enumerate(codes.T):
        sums = csc_array((ones, column, starts)) @ probes
        # A sum over the pairs of different rows that share a level.
        signatures[at] = (sums[:, :SIGNATURE_DRAWS].T @ sums[:, SIGNATURE_DRAWS:]).ravel() - own
        if len(np.unique(column)) > 0.9 * n_rows:
            signatures[at] = 0
    return normalised_rows(signatures).astype(np.float32)
