"""Input, checked and encoded once."""

from featsift.dataset.columns import Column
from featsift.dataset.dataset import Dataset
from featsift.dataset.feature_groups import FeatureGroups, FeatureGroupsLike
from featsift.dataset.preparing import prepare
from featsift.dataset.targets import Target

__all__ = ["Column", "Dataset", "FeatureGroups", "FeatureGroupsLike", "Target", "prepare"]
