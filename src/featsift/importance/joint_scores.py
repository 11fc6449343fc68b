"""Scores for columns that are scored jointly, as near-copies must be, or they would hide each other.

The strongest member reports the joint score, and each other a share of it in proportion to its own strength.
So near-copies each score about what they would alone, and a column that merely tags along scores little.
"""

from dataclasses import dataclass

import numpy as np

from featsift.dataset import FeatureGroups
from featsift.dataset.resampling.rows import dense_ranks
from featsift.importance.estimate import Estimate
from featsift.results import Cluster


def with_clusters(feature_groups: FeatureGroups, clusters: np.ndarray, names: list[str]) -> FeatureGroups:
    """The user's feature groups, and one more for each cluster of the other columns."""
    keys = np.where(feature_groups.is_grouped, feature_groups.of_column + len(clusters), clusters)
    of_column = dense_ranks(keys)
    _, first_columns = np.unique(of_column, return_index=True)
    return FeatureGroups([names[column] for column in first_columns], of_column)


@dataclass(frozen=True, eq=False)
class Sharing:
    joint: FeatureGroups  # what is scored as one
    shares: np.ndarray  # of each column, from 0 to 1

    @classmethod
    def by_strength(cls, joint: FeatureGroups, strength: np.ndarray) -> "Sharing":
        strength = np.maximum(strength, 0)
        greatest = np.zeros(len(joint.names))
        np.maximum.at(greatest, joint.of_column, strength)
        greatest = greatest[joint.of_column]
        return cls(joint, np.divide(strength, greatest, out=np.ones(len(strength)), where=greatest > 0))

    def by_column(self, joint_scores: Estimate) -> Estimate:
        """An interval moves with its value, and keeps its width."""
        values, low, high = joint_scores.take(self.joint.of_column)
        withheld = values * (1 - self.shares)
        return Estimate(values * self.shares, low - withheld, high - withheld)

    def by_feature_group(self, joint_scores: Estimate, feature_groups: FeatureGroups) -> Estimate:
        """Each of the user's feature groups has the score of its strongest column."""
        order = np.lexsort((-self.shares, feature_groups.of_column))
        _, firsts = np.unique(feature_groups.of_column[order], return_index=True)
        return self.by_column(joint_scores).take(order[firsts])

    def joint_by_column(self, joint_scores: Estimate) -> Estimate:
        """The whole joint score, for each column that is scored with others; NaN for the rest."""
        whole = joint_scores.take(self.joint.of_column)
        return Estimate(*(np.where(self.joint.is_grouped, part, np.nan) for part in whole))


def describe_clusters(
    sharing: Sharing, feature_groups: FeatureGroups, names: list[str], scores: dict[str, Estimate]
) -> list[Cluster]:
    """The joint groups of two or more columns, strongest member first. `scores` is from `joint_by_column`."""
    order = np.lexsort((-sharing.shares, sharing.joint.of_column))
    order = order[sharing.joint.is_grouped[order]]
    starts = np.flatnonzero(np.diff(sharing.joint.of_column[order], prepend=-1))
    clusters = []
    for members in np.split(order, starts)[1:]:
        strongest = members[0]
        is_users = feature_groups.is_grouped[strongest]
        clusters.append(
            Cluster(
                members=[names[member] for member in members],
                representative=names[strongest],
                scores={
                    key: estimate.score(strongest)
                    for key, estimate in scores.items()
                    if not np.isnan(estimate.values[strongest])
                },
                name=feature_groups.names[feature_groups.of_column[strongest]] if is_users else None,
            )
        )
    return clusters
