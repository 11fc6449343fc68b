"""Input, checked and encoded once."""

from featsift.dataset.columns import Column
from featsift.dataset.dataset import Dataset
from featsift.dataset.preparing import prepare
from featsift.dataset.target import Target
from featsift.dataset.units import FeatureGroups, Units

__all__ = ["Column", "Dataset", "FeatureGroups", "Target", "Units", "prepare"]
