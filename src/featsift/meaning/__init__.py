"""What a column of text means: numbers, dates or categories, and which cells are missing."""

from featsift.meaning.inference import Conventions, Meaning
from featsift.meaning.labels import merge_labels
from featsift.meaning.readings import Reading, infer_meaning, read_columns, reread_columns

__all__ = [
    "Conventions",
    "Meaning",
    "Reading",
    "infer_meaning",
    "merge_labels",
    "read_columns",
    "reread_columns",
]
