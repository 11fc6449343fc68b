"""Which terms of a linear model belong to which scored unit, and the size of each unit's part."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from featsift.dataset import Dataset, FeatureGroups
from featsift.models.linear.design import QUANTITY, Terms
from featsift.models.linear.model import LinearModel


@dataclass(frozen=True, eq=False)
class Layout:
    """A unit is a column, or a group of columns that is scored as one."""

    terms: Terms
    feature_group_of_term: np.ndarray
    n_feature_groups: int
    # Columns whose two terms are a value and its filtered self, which point the same way.
    is_filtered: np.ndarray | bool = False

    @classmethod
    def create(cls, dataset: Dataset, terms: Terms, units: FeatureGroups | None = None) -> "Layout":
        columns = dataset.column_of_feature[terms.feature]
        if units is None:
            return cls(
                terms,
                columns,
                len(dataset.columns),
                np.array([column.filtered for column in dataset.columns]),
            )
        return cls(terms, units.of_column[columns], len(units.names))

    @cached_property
    def is_level(self) -> np.ndarray:
        """For each term: whether it is one of several indicators that add up to 1."""
        return (self.terms.level != QUANTITY) & (np.bincount(self.terms.feature)[self.terms.feature] > 1)

    @cached_property
    def n_terms(self) -> np.ndarray:
        return np.bincount(self.feature_group_of_term, minlength=self.n_feature_groups)

    @cached_property
    def a_term(self) -> np.ndarray:
        """One of each unit's terms."""
        found = np.zeros(self.n_feature_groups, np.int64)
        found[self.feature_group_of_term] = np.arange(len(self.feature_group_of_term))
        return found

    @cached_property
    def _membership(self) -> Any:
        return _indicators(self.feature_group_of_term, self.n_feature_groups)

    def total(self, by_term: np.ndarray) -> np.ndarray:
        """From (..., terms) to (..., units)."""
        return _summed(by_term, self._membership)

    def redundancy(self, model: LinearModel) -> np.ndarray:
        """The weight with which each term's squared correlation counts toward its feature's."""
        return np.where(self.is_level, 1 - model.scaling.fill, 1.0)

    def effects(self, model: LinearModel) -> np.ndarray:
        """Outputs by terms: each term's covariance with its own feature's part of the score."""
        effects, levels = model.coefs[..., 1:].copy(), np.flatnonzero(self.is_level)
        if len(levels):
            share, scale = model.scaling.fill[levels], model.scaling.scale[levels]
            features, heights = self.terms.feature[levels], effects[..., levels] * scale
            means = _summed(heights * share, _indicators(features, features.max() + 1))
            effects[..., levels] = scale * share * (heights - means[..., features])
        return effects

    def sizes(self, effects: np.ndarray, model: LinearModel) -> np.ndarray:
        """The standard deviation of each unit's part of the score, over all its features and outputs."""
        return np.sqrt(self.total(np.square(effects).sum(axis=-2) * self.redundancy(model)))


def _summed(values: np.ndarray, indicators: Any) -> np.ndarray:
    sums = values.reshape(int(np.prod(values.shape[:-1])), values.shape[-1]) @ indicators
    return sums.reshape(*values.shape[:-1], indicators.shape[1])


def _indicators(owners: np.ndarray, count: int) -> Any:
    return sparse.csr_array((np.ones(len(owners)), owners, np.arange(len(owners) + 1)), (len(owners), count))
