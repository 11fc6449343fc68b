"""Reading tables as people save them."""

from featsift.tables.reading.options import ReadOptions
from featsift.tables.reading.reading import find_target, read_file, read_table
from featsift.tables.reading.table_file import TableFile

__all__ = ["ReadOptions", "TableFile", "find_target", "read_file", "read_table"]
