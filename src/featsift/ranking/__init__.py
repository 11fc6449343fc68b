"""`rank`: the importances side by side, after screening for identifiers and leaks."""

from featsift.ranking.ranking import rank, rank_dataset

__all__ = ["rank", "rank_dataset"]
