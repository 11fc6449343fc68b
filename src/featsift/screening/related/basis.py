"""The few functions of each feature from which one column is predicted by others."""

from dataclasses import dataclass

import numpy as np

from featsift.dataset.vectors import mid_ranks, normalised_rows

KNOTS = (0.2, 0.4, 0.6, 0.8)
# A level or gap that is rarer than this could match another by chance.
LEAST_ROWS = 3
# Values and ranks that correlate less than this are tried in turn as the thing to predict.
SKEWED = 0.95

# What a term is.
VALUE, RANK, GAP, LEVEL, BEND = range(5)


@dataclass(frozen=True, eq=False)
class Basis:
    """Centred vectors of length one, in order of feature."""

    vectors: np.ndarray  # terms by rows
    feature: np.ndarray
    kind: np.ndarray
    weight: np.ndarray  # the term's part in its feature's variation

    @classmethod
    def create(cls, block: np.ndarray, levels: np.ndarray, most_levels: int, bends: bool = True) -> "Basis":
        """From features by rows. A bend lets a quantity's effect be curved."""
        gaps = np.isnan(block)
        gap_share = gaps.mean(1)
        quantities = np.flatnonzero(levels <= 2)
        ranks = mid_ranks(block[quantities])
        values, unit_ranks = normalised_rows(block[quantities]), normalised_rows(ranks)
        # Infinities have a rank but no value, and may be all that varies.
        is_flat = ~values.any(1)
        values[is_flat] = unit_ranks[is_flat]
        # A quantity with two values has nothing but its value.
        curved = np.flatnonzero(np.abs(values - unit_ranks).max(1, initial=0) > 1e-9)
        known = 1 - gap_share[quantities]
        gappy = np.flatnonzero(gaps.sum(1) >= LEAST_ROWS)
        gap_weight = np.where(levels > 2, 1, 4) * gap_share * (1 - gap_share)
        parts = [
            (values, quantities, VALUE, known),
            (unit_ranks[curved], quantities[curved], RANK, known[curved]),
            (normalised_rows(gaps[gappy].astype(np.float64)), gappy, GAP, gap_weight[gappy]),
        ]
        if bends:
            bent = np.flatnonzero(
                (
                    (ranks > ranks.min(1, where=ranks >= 0, initial=np.inf)[:, None])
                    & (ranks < ranks.max(1, where=ranks >= 0, initial=0)[:, None])
                ).any(1)
            )
            shares = ranks[bent] / (known[bent, None] * block.shape[1])
            for knot in KNOTS:
                parts.append((normalised_rows(np.abs(shares - knot)), quantities[bent], BEND, known[bent]))
        for feature in np.flatnonzero(levels > 2):
            counts = np.bincount(block[feature, ~gaps[feature]].astype(np.int64))
            common = np.argsort(-counts, kind="stable")[:most_levels]
            common = common[counts[common] >= LEAST_ROWS]
            share = counts[common] / block.shape[1]
            weight = share * (1 - share)
            lengths = np.sqrt(weight.clip(1e-300) * block.shape[1])
            members = ((block[feature] == common[:, None]) - share[:, None]) / lengths[:, None]
            parts.append((members, np.full(len(common), feature), LEVEL, weight))
        vectors, features, weights = (np.concatenate([part[at] for part in parts]) for at in (0, 1, 3))
        kinds = np.concatenate([np.full(len(part[1]), part[2]) for part in parts])
        order = np.argsort(features, kind="stable")
        order = order[np.count_nonzero(vectors, axis=1)[order] > 0]
        return cls(vectors[order], features[order], kinds[order], weights[order])

    def of(self, features: np.ndarray) -> np.ndarray:
        starts, ends = (np.searchsorted(self.feature, features, side) for side in ("left", "right"))
        return np.concatenate([np.arange(start, end) for start, end in zip(starts, ends, strict=True)])

    def descriptions(self, features: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Terms that stand for the features, and their scales: by value, then by rank if that differs."""
        terms = self.of(features)
        terms = terms[self.kind[terms] != BEND]
        ranks = terms[self.kind[terms] == RANK]
        by_value = terms[self.kind[terms] != RANK]
        found = [by_value] if len(by_value) else []
        # A rank directly follows its value.
        if len(ranks) and np.einsum("ij,ij->i", self.vectors[ranks], self.vectors[ranks - 1]).min() < SKEWED:
            found.append(by_value + np.isin(by_value, ranks - 1))
        return [(terms, self._scales(terms)) for terms in found]

    def _scales(self, terms: np.ndarray) -> np.ndarray:
        """Such that each feature counts the same and the squares sum to one."""
        owners = self.feature[terms] - self.feature[terms[0]]
        shares = self.weight[terms] / np.bincount(owners, self.weight[terms])[owners]
        return np.sqrt(shares / shares.sum())
