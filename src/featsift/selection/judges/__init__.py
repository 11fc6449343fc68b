"""The models by which sets of columns are compared."""

from featsift.selection.judges.judge import Bench, Judge, Trial

__all__ = ["Bench", "Judge", "Trial"]
