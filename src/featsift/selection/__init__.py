"""`select`: a verdict for every column, and held-out proof."""

from featsift.selection.api import select

__all__ = ["select"]
