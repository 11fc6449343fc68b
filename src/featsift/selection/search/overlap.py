"""The order in which units can be spared: little used, or used only for what others also say."""

from collections.abc import Iterator

import numpy as np

from featsift.models.linear.term_matrix import TermMatrix, summing_matrix

MOST_ROWS = 4_000
MOST_DIRECTIONS = 1_200
TERMS_PER_UNIT = 12


class Overlap:
    """The correlations among some units."""

    def __init__(self, terms: TermMatrix, feature_group_of_column: np.ndarray, units: np.ndarray) -> None:
        owners = feature_group_of_column[terms.column]
        filled = np.concatenate([np.full(len(terms.dense), terms.n_rows), np.diff(terms.sparse.indptr)])
        listed = np.flatnonzero(np.isin(owners, units))
        listed = listed[np.lexsort((-filled[listed], owners[listed]))]
        listed = listed[
            np.arange(len(listed)) - np.searchsorted(owners[listed], owners[listed]) < TERMS_PER_UNIT
        ]
        # Too many to compare: all count as unlike.
        listed = listed[: len(listed) * (len(listed) <= MOST_DIRECTIONS)]
        self.owners, self.n_feature_groups = owners[listed], int(feature_group_of_column.max()) + 1
        step = -(-terms.n_rows // MOST_ROWS)
        rows = (
            TermMatrix(terms.dense[:, ::step], terms.sparse[:, ::step], terms.column) if step > 1 else terms
        )
        vectors = rows.gather(listed).astype(np.float64)
        # Within a unit the terms are made orthonormal, so that its levels do not explain one another.
        for own in np.split(np.arange(len(listed)), np.flatnonzero(np.diff(self.owners)) + 1):
            sizes, directions = np.linalg.eigh(vectors[own] @ vectors[own].T)
            vectors[own] = (directions * (sizes > 1e-3) / np.sqrt(sizes.clip(1e-3))).T @ vectors[own]
        real = vectors.any(1)
        self.owners, self.gram = self.owners[real], vectors[real] @ vectors[real].T
        self.n_rows = rows.n_rows

    def spare_first(self, present: np.ndarray, free: np.ndarray, importance: np.ndarray) -> Iterator[int]:
        """The `free` units from the most dispensable on, each judged as if the earlier ones were gone.

        All three have an entry for each unit. Importance counts as far as the others cannot predict the unit.
        """
        used = present[self.owners]
        owners, free = self.owners[used], free.copy()
        # The ridge keeps columns from predicting each other by chance where rows are few.
        ridge = 1e-3 + (len(owners) / self.n_rows) ** 2
        gram = self.gram[np.ix_(used, used)]
        precision = np.linalg.inv(gram + ridge * np.eye(len(owners)))
        counts = np.bincount(owners, minlength=self.n_feature_groups)
        units, positions = np.unique(owners, return_inverse=True)
        # Units by terms: the share of the term that the unit predicts alone.
        likeness = summing_matrix(positions, len(units)) @ np.square(gram)
        likeness[positions, np.arange(len(owners))] = 0
        while free.any():
            # A linear model can rebuild a term from many others; a tree needs one that is like it.
            left = np.sqrt((1 + ridge - likeness.max(0, initial=0)) / precision.diagonal().clip(1e-9))
            unique = np.bincount(owners, left, self.n_feature_groups) / counts.clip(1)
            worth = importance * np.where((counts > 0) & (importance > 0), unique, 1)
            # Of equals, the later goes first.
            unit = int(
                self.n_feature_groups - 1 - np.argmin(np.where(free, worth.astype(np.float32), np.inf)[::-1])
            )
            yield unit
            free[unit], likeness[units == unit] = False, 0
            for term in np.flatnonzero(owners == unit):
                precision -= np.outer(precision[term], precision[term] / precision[term, term])
