"""What a column of text means: numbers, dates or categories, and which cells are missing."""

from featsift.tables.cells.inference import Conventions, Meaning
from featsift.tables.cells.labels import merge_labels
from featsift.tables.cells.readings import ConvertedColumn, infer_meaning, read_columns, reread_columns

__all__ = [
    "Conventions",
    "ConvertedColumn",
    "Meaning",
    "infer_meaning",
    "merge_labels",
    "read_columns",
    "reread_columns",
]
