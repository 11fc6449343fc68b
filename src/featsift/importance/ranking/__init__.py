"""`rank`: the importances side by side, after screening for identifiers and leaks."""

from featsift.importance.ranking.api import rank, rank_for_selection

__all__ = ["rank", "rank_for_selection"]
