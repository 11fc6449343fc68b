"""The order in which feature groups can be spared: little used, or used only for what others also say."""

import numpy as np

from featsift.models.linear.term_matrix import TermMatrix, summing_matrix

MOST_ROWS = 4_000
# A feature group stands in for another if it predicts this share of it alone.
STAND_IN = 0.8
TERMS_PER_FEATURE_GROUP = 12


class Overlap:
    """The correlations among some feature groups' terms."""

    def __init__(self, terms: TermMatrix, owners: np.ndarray) -> None:
        """`owners` is the feature group of each term."""
        listed = _fullest_terms(terms, owners)
        step = -(-terms.n_rows // MOST_ROWS)
        if step > 1:
            terms = TermMatrix(terms.dense[:, ::step], terms.sparse[:, ::step], terms.column)
        vectors = terms.gather(listed).astype(np.float64)
        owners = owners[listed]
        # A feature group's terms are made orthonormal, so that its levels do not explain one another.
        for feature_group in np.flatnonzero(np.bincount(owners) > 1):
            own = owners == feature_group
            variances, directions = np.linalg.eigh(vectors[own] @ vectors[own].T)
            vectors[own] = np.where(variances > 1e-3, directions, 0).T @ vectors[own]
        lengths = np.linalg.norm(vectors, axis=1)
        varies = lengths > 0
        vectors = vectors[varies] / lengths[varies, None]
        self.owners = owners[varies]
        self.correlations = vectors @ vectors.T
        self.n_rows = terms.n_rows

    def least_needed(
        self, present: np.ndarray, importance: np.ndarray, strength: np.ndarray, count: int
    ) -> list[int]:
        """`count` of the feature groups `present`, each judged as if the earlier ones were gone.

        Importance counts as far as the others cannot predict the feature group. Which of two stand-ins a
        model uses is chance, so the one with less `strength` of its own goes, and the other inherits.
        """
        used = np.isin(self.owners, present)
        positions = np.searchsorted(present, self.owners[used])
        correlations = self.correlations[np.ix_(used, used)]
        # The ridge keeps columns from predicting each other by chance where rows are few.
        ridge = 1e-3 + (len(positions) / self.n_rows) ** 2
        precision = np.linalg.inv(correlations + ridge * np.eye(len(positions)))
        n_terms = np.bincount(positions, minlength=len(present))
        # Feature groups by terms: the share of the term that the feature group predicts alone.
        likeness = summing_matrix(positions, len(present)) @ np.square(correlations)
        likeness[positions, np.arange(len(positions))] = 0

        importance, strength = importance[present], strength[present]
        is_left = np.ones(len(present), bool)
        spared = []
        for _ in range(count):
            # A linear model can rebuild a term from many others; a tree needs one that is like it.
            unlike_any = (1 + ridge - likeness.max(axis=0, initial=0)).clip(0)
            unexplained = np.sqrt(unlike_any / precision.diagonal().clip(1e-9))
            unique_share = np.bincount(positions, unexplained, len(present)) / n_terms.clip(1)
            worth = np.where((n_terms > 0) & (importance > 0), importance * unique_share, importance)
            # Of equals, the later goes first.
            least = int(np.flatnonzero(is_left & (worth <= worth[is_left].min()))[-1])
            closeness = np.bincount(positions, likeness[least], len(present)) / n_terms.clip(1)
            partner = int(np.argmax(np.where(is_left, closeness, -1)))
            if closeness[partner] > STAND_IN:
                if strength[partner] < strength[least]:
                    least, partner = partner, least
                importance[partner] += max(importance[least], 0)
            spared.append(int(present[least]))
            is_left[least] = False
            likeness[least] = 0
            for term in np.flatnonzero(positions == least):
                precision -= np.outer(precision[term], precision[term] / precision[term, term])
        return spared


def _fullest_terms(terms: TermMatrix, owners: np.ndarray) -> np.ndarray:
    """Those of each feature group that have the most values, such as its commonest levels."""
    n_values = np.concatenate([np.full(len(terms.dense), terms.n_rows), np.diff(terms.sparse.indptr)])
    order = np.lexsort((-n_values, owners))
    places = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
    return order[places < TERMS_PER_FEATURE_GROUP]
