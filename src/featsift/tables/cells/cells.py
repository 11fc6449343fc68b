"""What one cell looks like, before anything is known of its column."""

from typing import Literal

from featsift.tables.cells.clock import looks_like_clock
from featsift.tables.cells.dates import date_parts
from featsift.tables.cells.numbers import looks_like_number
from featsift.tables.cells.text import fold_cell, is_missing_number


def cell_type(cell: str) -> Literal["missing", "number", "date", "word"]:
    """Times of day count as dates."""
    folded = fold_cell(cell)
    if is_missing_number(folded):
        return "missing"
    if looks_like_number(folded):
        return "number"
    return "date" if date_parts(folded) or looks_like_clock(folded) else "word"
