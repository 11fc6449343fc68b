"""Which rows belong together, and the bags, folds and shuffles that respect it."""

from featsift.dataset.resampling.buckets import Buckets
from featsift.dataset.resampling.folds import Split
from featsift.dataset.resampling.rows import Rows

__all__ = ["Buckets", "Rows", "Split"]
