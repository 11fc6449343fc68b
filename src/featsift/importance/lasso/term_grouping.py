"""Which terms of a linear model belong to which feature group, and the size of each one's part."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from featsift.dataset import Dataset, FeatureGroups
from featsift.models.linear.model import LinearModel
from featsift.models.linear.terms import QUANTITY, Terms


@dataclass(frozen=True, eq=False)
class TermGrouping:
    """The terms of each feature group, where a lone column counts as one."""

    terms: Terms
    feature_group_of_term: np.ndarray
    n_feature_groups: int
    # Columns whose two terms are a value and its filtered self, which point the same way.
    is_filtered: np.ndarray

    @classmethod
    def create(
        cls, dataset: Dataset, terms: Terms, feature_groups: FeatureGroups | None = None
    ) -> "TermGrouping":
        columns = dataset.column_of_feature[terms.feature]
        if feature_groups is None:
            is_filtered = np.array([column.filtered for column in dataset.columns])
            return cls(terms, columns, len(dataset.columns), is_filtered)
        count = len(feature_groups.names)
        return cls(terms, feature_groups.of_column[columns], count, np.zeros(count, bool))

    @cached_property
    def is_level(self) -> np.ndarray:
        """For each term: whether it is one of several indicators that add up to 1."""
        return (self.terms.level != QUANTITY) & (np.bincount(self.terms.feature)[self.terms.feature] > 1)

    @cached_property
    def n_terms(self) -> np.ndarray:
        return np.bincount(self.feature_group_of_term, minlength=self.n_feature_groups)

    @cached_property
    def last_term(self) -> np.ndarray:
        """Of each feature group, for those that have only one."""
        last = np.zeros(self.n_feature_groups, np.int64)
        last[self.feature_group_of_term] = np.arange(len(self.feature_group_of_term))
        return last

    @cached_property
    def _membership(self) -> Any:
        return _indicators(self.feature_group_of_term, self.n_feature_groups)

    def total(self, by_term: np.ndarray) -> np.ndarray:
        """From (..., terms) to (..., feature groups)."""
        return _summed(by_term, self._membership)

    def term_freedom(self, model: LinearModel) -> np.ndarray:
        """Each term's degrees of freedom. A feature's levels add up to 1, and so have one fewer in all."""
        return np.where(self.is_level, 1 - model.scaling.fill, 1.0)

    def effects(self, model: LinearModel) -> np.ndarray:
        """Outputs by terms: each term's covariance with its own feature's part of the score."""
        effects = model.coefs[..., 1:].copy()
        levels = np.flatnonzero(self.is_level)
        if len(levels):
            frequency = model.scaling.fill[levels]
            scale = model.scaling.scale[levels]
            features = self.terms.feature[levels]
            level_scores = effects[..., levels] * scale
            means = _summed(level_scores * frequency, _indicators(features, features.max() + 1))
            effects[..., levels] = scale * frequency * (level_scores - means[..., features])
        return effects

    def sizes(self, effects: np.ndarray, model: LinearModel) -> np.ndarray:
        """The standard deviation of each feature group's part of the score, over all outputs."""
        return np.sqrt(self.total(np.square(effects).sum(axis=-2) * self.term_freedom(model)))


def _summed(values: np.ndarray, indicators: Any) -> np.ndarray:
    sums = values.reshape(int(np.prod(values.shape[:-1])), values.shape[-1]) @ indicators
    return sums.reshape(*values.shape[:-1], indicators.shape[1])


def _indicators(owners: np.ndarray, count: int) -> Any:
    return sparse.csr_array((np.ones(len(owners)), owners, np.arange(len(owners) + 1)), (len(owners), count))
