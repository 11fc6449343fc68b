"""The few functions of each feature from which one column is predicted by others."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from featsift.dataset.vectors import mid_ranks, normalised_rows

# A level or gap that is rarer than this could match another by chance.
LEAST_ROWS = 3


class TermKind(IntEnum):
    VALUE = 0
    RANK = 1
    GAP = 2
    LEVEL = 3
    SPLINE = 4
    PRODUCT = 5


@dataclass(frozen=True, eq=False)
class Basis:
    """Terms: centred vectors of length one, in order of feature."""

    vectors: np.ndarray  # terms by rows
    feature: np.ndarray
    kind: np.ndarray
    weight: np.ndarray  # the term's part in its feature's variation

    @classmethod
    def create(cls, block: np.ndarray, levels: np.ndarray, most_levels: int, splines: bool = True) -> "Basis":
        """From features by rows, and the number of levels of each. Splines let an effect be curved."""
        is_gap = np.isnan(block)
        quantities = np.flatnonzero(levels <= 2)
        known_shares = 1 - is_gap.mean(axis=1)[quantities]
        ranks = mid_ranks(block[quantities])
        parts = _value_and_rank_terms(block[quantities], ranks, quantities, known_shares)
        parts.append(_gap_terms(is_gap, levels))
        if splines:
            parts += _spline_terms(ranks, quantities, known_shares)
        for feature in np.flatnonzero(levels > 2).tolist():
            parts.append(_level_terms(block[feature], feature, most_levels))

        vectors = np.concatenate([part.vectors for part in parts])
        features = np.concatenate([part.feature for part in parts])
        kinds = np.concatenate([part.kind for part in parts])
        weights = np.concatenate([part.weight for part in parts])
        order = np.argsort(features, kind="stable")
        order = order[np.count_nonzero(vectors, axis=1)[order] > 0]
        return cls(vectors[order], features[order], kinds[order], weights[order])

    def terms_of(self, features: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(self.feature, features))

    def as_outputs(self, features: np.ndarray) -> list[np.ndarray]:
        """The features as something to predict: by value, and for a skewed one also by rank.

        A few extreme rows rule the values of a skewed feature, and hide how well the rest is predicted.
        """
        terms = self.terms_of(features)
        rank_terms = terms[self.kind[terms] == TermKind.RANK]
        by_value = terms[(self.kind[terms] != TermKind.RANK) & (self.kind[terms] != TermKind.SPLINE)]
        if len(by_value) == 0:
            return []
        outputs = [self._weighted(by_value)]
        # A rank directly follows its value.
        value_terms = rank_terms - 1
        correlations = np.einsum("ij,ij->i", self.vectors[rank_terms], self.vectors[value_terms])
        if (correlations < 0.95).any():
            outputs.append(self._weighted(np.where(np.isin(by_value, value_terms), by_value + 1, by_value)))
        return outputs

    def _weighted(self, terms: np.ndarray) -> np.ndarray:
        """Their vectors, scaled so that each feature counts the same and the squares sum to one."""
        features = self.feature[terms] - self.feature[terms[0]]
        shares = self.weight[terms] / np.bincount(features, self.weight[terms])[features]
        return self.vectors[terms] * np.sqrt(shares / shares.sum())[:, None]


def _terms(kind: TermKind, vectors: np.ndarray, features: np.ndarray, weights: np.ndarray) -> Basis:
    return Basis(vectors, features, np.full(len(features), kind), weights)


def _value_and_rank_terms(
    block: np.ndarray, ranks: np.ndarray, features: np.ndarray, known_shares: np.ndarray
) -> list[Basis]:
    value_vectors = normalised_rows(block)
    rank_vectors = normalised_rows(ranks)
    # Infinities have a rank but no value, and may be all that varies.
    is_flat = ~value_vectors.any(axis=1)
    value_vectors[is_flat] = rank_vectors[is_flat]
    differs = np.abs(value_vectors - rank_vectors).max(axis=1, initial=0) > 1e-9
    return [
        _terms(TermKind.VALUE, value_vectors, features, known_shares),
        _terms(TermKind.RANK, rank_vectors[differs], features[differs], known_shares[differs]),
    ]


def _gap_terms(is_gap: np.ndarray, levels: np.ndarray) -> Basis:
    features = np.flatnonzero(is_gap.sum(axis=1) >= LEAST_ROWS)
    indicators = is_gap[features].astype(np.float64)
    # A category's gap is one more level. A quantity's, at its most varied, counts as a whole value does.
    shares = indicators.mean(axis=1)
    weights = np.where(levels[features] > 2, 1, 4) * shares * (1 - shares)
    return _terms(TermKind.GAP, normalised_rows(indicators), features, weights)


def _spline_terms(ranks: np.ndarray, features: np.ndarray, known_shares: np.ndarray) -> list[Basis]:
    """A linear spline with knots at the quintiles, for each feature of more than two values."""
    lowest = np.fmin.reduce(ranks, axis=1, keepdims=True)
    highest = np.fmax.reduce(ranks, axis=1, keepdims=True)
    can_curve = ((ranks > lowest) & (ranks < highest)).any(axis=1)
    quantiles = ranks[can_curve] / (known_shares[can_curve, None] * ranks.shape[1])
    parts = []
    for knot in (0.2, 0.4, 0.6, 0.8):
        vectors = normalised_rows(np.abs(quantiles - knot))
        parts.append(_terms(TermKind.SPLINE, vectors, features[can_curve], known_shares[can_curve]))
    return parts


def _level_terms(codes: np.ndarray, feature: int, most_levels: int) -> Basis:
    """Indicators of a category's commonest levels."""
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.int64))
    common = np.argsort(-counts, kind="stable")[:most_levels]
    common = common[counts[common] >= LEAST_ROWS]
    shares = counts[common] / len(codes)
    variances = shares * (1 - shares)
    indicators = codes == common[:, None]
    lengths = np.sqrt(variances.clip(1e-300) * len(codes))
    vectors = (indicators - shares[:, None]) / lengths[:, None]
    return _terms(TermKind.LEVEL, vectors, np.full(len(common), feature), variances)
